"""`remember`, `verify`, `recall` and `ideas`."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from provenloop.cli.options import HERE, Common
from provenloop.cli.terminal import print_json, print_table, say, warn
from provenloop.core import api

Prose = Annotated[str, Parameter(allow_leading_hyphen=True)]

_IDENTIFIER = re.compile(r"(?i)https?://|doi:|arxiv:|10\.\d{4,}/|\d{4}\.\d{4,5}(v\d+)?$")
_OUTCOMES = {True: "passed", False: "FAILED", None: "not run"}
_LARGEST_PATCH = 10 * 2**20


def remember(
    *,
    title: Prose,
    assertion: Prose,
    mechanism: Prose = "",
    context: Prose = "",
    recipe: Prose = "",
    source: str = "",
    quote: Prose = "",
    patch: Path | None = None,
    common: Common = HERE,
) -> None:
    """Stage a claim in the project's memory.

    Example: `provenloop remember --title "Cache the regex" --assertion "Compiling it once is faster."`

    Parameters
    ----------
    title
        A short name.
    assertion
        What is claimed.
    mechanism
        Why it should work.
    context
        Where it applies.
    recipe
        How to implement it.
    source
        A text file, whose content is stored; or a URL, which is only recorded.
    quote
        The source's own words for it.
    patch
        A diff that implements it.
    """
    is_file = bool(source) and not _IDENTIFIER.match(source)
    new = api.NewClaim(
        title=title,
        assertion=assertion,
        mechanism=mechanism,
        context=context,
        recipe=recipe,
        quote=quote,
        source="" if is_file else source,
        patch=api.read_bytes(common.path(patch), _LARGEST_PATCH) if patch else None,
    )
    claim = common.knowledge.remember(new, source_file=common.path(source) if is_file else None)
    if common.json:
        print_json(claim)
    else:
        say(f"{claim.id} is {claim.state}. Check it with 'provenloop verify {claim.id}'.")


def verify(
    id: str, /, *, decision: str | None = None, reason: Prose = "", override: bool = False, common: Common = HERE
) -> int:
    """Check a claim against its source and, with a decision, move it. Exits 1 if a check fails.

    Example: `provenloop verify claim:cache --decision source_verified --reason "the passage says so"`

    Parameters
    ----------
    id
        The claim's id, or the start of it.
    decision
        source_verified, contradicted, deprecated, rejected or candidate.
    reason
        Recorded with the decision.
    override
        Verify in spite of the checks; needs a reason, and the card says so.
    """
    result = common.knowledge.verify(id, decision, reason=reason, override=override)
    claim = result.claim
    if common.json:
        print_json(msgspec.to_builtins(claim) | {"checks": result.checks, "moved": result.moved})
    else:
        say(f"{claim.title} ({claim.id})")
        print_table([(f"  {check.name}", _OUTCOMES[check.passed], check.detail) for check in result.checks])
        say(f"It {'is now' if result.moved else 'stays'} {claim.state}, with belief {claim.belief:.2f}.")
    if result.refusal:
        warn(result.refusal)
    return 1 if result.refusal or (result.failed and not decision) else 0


def recall(*query: str, limit: int = 10, include_candidates: bool = False, common: Common = HERE) -> None:
    """Search memory for claims, dead ends and past experiments.

    Example: `provenloop recall "learning rate" --include-candidates`

    Parameters
    ----------
    query
        Words to look for.
    limit
        The most hits to show; 10 by default.
    include_candidates
        Also show claims that nobody has verified.
    """
    knowledge = common.knowledge
    hits = knowledge.recall(" ".join(query), limit=limit, include_candidates=include_candidates)
    for problem in knowledge.problems():
        warn(problem)
    if common.json:
        print_json(hits)
    elif hits:
        print_table([(f"{hit.score:.2f}", hit.state, hit.id, hit.title) for hit in hits])
    else:
        say("Nothing found." + ("" if include_candidates else " --include-candidates also searches unverified claims."))


def ideas(*, common: Common = HERE) -> None:
    """Rank the claims that the loop may still try.

    Example: `provenloop ideas --json`
    """
    ranked = common.knowledge.ideas()
    if common.json:
        print_json(ranked)
    elif not ranked:
        say("No claim is left to try. Add one with 'provenloop remember'.")
    else:
        rows = [
            (f"{idea.score:.3f}", *(f"{f:.2f}" for f in msgspec.structs.astuple(idea.factors)), idea.state, idea.title)
            for idea in ranked
        ]
        print_table([("score", "value", "feasible", "evidence", "novelty", "gain", "cost", "state", "title"), *rows])
