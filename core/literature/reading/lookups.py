"""The two source checks that need a network: the identifier resolves to this title, and it is not retracted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from provenloop.core.literature.channels import arxiv, indexes
from provenloop.core.literature.channels.channel import Channel, tidied
from provenloop.core.literature.deadline import Deadline
from provenloop.core.literature.identifiers import title_key
from provenloop.core.literature.net.http import ChannelError
from provenloop.core.literature.net.service import Service
from provenloop.core.literature.searching import guarded
from provenloop.core.literature.values import Source
from provenloop.core.memory.model import Check

LOOK_UP_SECONDS = 20
SAME_TITLE = 90

_Registry = tuple[Channel, Callable[[Service, str], Source | None], str]


@dataclass(frozen=True)
class Registered:
    """What the registries say of an identifier."""

    name: str = ""
    work: Source | None = None
    unknown: bool = False
    """Every registry answered, and none knows it."""
    problem: str = "the source has no DOI or arXiv id."
    retractions_seen: bool = True


def look_up(doi: str, arxiv_id: str, deadline: Deadline, *, skip: int = 0) -> Registered:
    """From the first registry that knows it, leaving out the first `skip`."""
    registries: list[_Registry] = []
    if doi:
        registries += [
            (indexes.CROSSREF, indexes.look_up_crossref, doi),
            (indexes.OPENALEX, indexes.look_up_openalex, doi),
        ]
    elif arxiv_id:
        by_doi = f"10.48550/arxiv.{arxiv_id}"
        registries += [(arxiv.ARXIV, arxiv.look_up, arxiv_id), (indexes.OPENALEX, indexes.look_up_openalex, by_doi)]
    else:
        return Registered()
    name, problem = f"doi:{doi}" if doi else f"arXiv:{arxiv_id}", ""
    for channel, ask, id in registries[skip:]:
        try:
            work = guarded(partial(_ask, channel, ask, id, deadline.within(LOOK_UP_SECONDS)))
        except ChannelError as error:
            problem = problem or f"{channel.name}: {error.cause}"
            continue
        if work:  # Only arXiv itself tells of a withdrawal from arXiv.
            return Registered(name, work, problem=problem, retractions_seen=bool(doi) or channel is arxiv.ARXIV)
        if channel is arxiv.ARXIV:
            break
    return Registered(name, unknown=not problem, problem=problem)


def _ask(channel: Channel, ask: Callable[[Service, str], Source | None], id: str, deadline: Deadline) -> Source | None:
    work = ask(channel.connect(deadline), id)
    return work and tidied(work, channel.name)


def same_title(one: str, other: str) -> bool:
    """A subtitle may be missing from either."""
    from rapidfuzz import fuzz

    pairs = ((one, other), (one.partition(":")[0], other), (one, other.partition(":")[0]))
    return any(fuzz.ratio(title_key(first), title_key(second)) >= SAME_TITLE for first, second in pairs)


def begins_with_title(text: str, title: str) -> bool:
    from rapidfuzz import fuzz

    wanted, start = title_key(title), title_key(text[:3000])
    return len(start) >= len(wanted) and fuzz.partial_ratio(wanted, start) >= SAME_TITLE


def source_checks(registered: Registered, title: str) -> tuple[Check, Check]:
    """A look-up that failed is 'not run', never 'passed'."""
    work, name = registered.work, registered.name
    if work is None:
        cause = f"No registry knows {name}." if registered.unknown else f"Not run: {registered.problem}"
        unrun = "Not run: the identifier does not resolve." if registered.unknown else cause
        return (
            Check(name="identifier", passed=False if registered.unknown else None, detail=cause),
            Check(name="retraction", passed=None, detail=unrun),
        )
    if not same_title(work.title, title):
        return (
            Check(name="identifier", passed=False, detail=f"{name} is another work: “{work.title}”."),
            Check(name="retraction", passed=None, detail="Not run: the identifier is another work's."),
        )
    if work.retracted:
        retraction = Check(
            name="retraction", passed=False, detail=f"{work.channel} lists it as retracted or withdrawn."
        )
    elif registered.retractions_seen:
        retraction = Check(name="retraction", passed=True, detail=f"{work.channel} lists no retraction.")
    else:
        retraction = Check(name="retraction", passed=None, detail=f"Not run: {registered.problem}")
    return Check(name="identifier", passed=True, detail=f"{name} resolves to this title."), retraction
