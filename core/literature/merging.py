"""One entry for each work, however many channels and queries found it, ranked by their votes. Pure."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from provenloop.core.literature.channels.channel import LOCAL
from provenloop.core.literature.identifiers import names, title_key
from provenloop.core.literature.searching import Hits
from provenloop.core.literature.values import Source

# Reciprocal rank fusion. The usual 60 suits lists of a thousand; ours have ten or twenty entries.
RANK_OFFSET = 5
SHORTEST_TELLING_TITLE = 4


def merge(searches: Sequence[Hits], channel_weights: Mapping[str, float]) -> list[Source]:
    """Best first."""
    found = [(hits.query, rank, source) for hits in searches for rank, source in enumerate(hits.sources, 1)]
    merged = []
    for group in _groups([source for _, _, source in found]):
        votes = {
            query: query.weight * channel_weights.get(query.channel, 1.0) / (RANK_OFFSET + rank)
            for query, rank, _ in (found[index] for index in reversed(group))
        }
        merged.append(_combined([found[index][2] for index in group], sum(votes.values())))
    return sorted(merged, key=lambda source: (-source.score, source.url))


def _groups(sources: Sequence[Source]) -> list[list[int]]:
    """By DOI, arXiv id or address; then by title, where nothing speaks against it."""
    groups = {index: [index] for index in range(len(sources))}
    owner = list(range(len(sources)))

    def join(one: int, other: int) -> None:
        kept, gone = sorted((owner[one], owner[other]))
        for member in groups.pop(gone) if kept != gone else ():
            owner[member] = kept
            groups[kept].append(member)

    def compatible(one: int, other: int) -> bool:
        first, second = ([sources[member] for member in groups[owner[index]]] for index in (one, other))
        if any(len({getattr(s, field) for s in first + second} - {""}) > 1 for field in ("doi", "arxiv")):
            return False
        # One channel would not list a work twice: these are two issues, or two parts of a report.
        return not {source.channel for source in first} & {source.channel for source in second}

    first_with: dict[str, int] = {}
    for index, source in enumerate(sources):
        for name in names(source):
            if not name.startswith("record:"):  # unique within one file only
                join(index, first_with.setdefault(name, index))
    for index, source in enumerate(sources):
        title = title_key(source.title)
        earlier = first_with.setdefault(f"title:{title}", index)
        if (
            owner[earlier] != owner[index]
            and len(title.split()) >= SHORTEST_TELLING_TITLE
            and compatible(index, earlier)
        ):
            join(index, earlier)
    return [sorted(group) for group in groups.values()]


def _combined(copies: Sequence[Source], score: float) -> Source:
    """The user's own copy leads, then one with an identifier, then the fullest."""
    ordered = sorted(copies, key=lambda s: (s.channel != LOCAL, not (s.doi or s.arxiv), -len(s.snippet)))
    fields = ("snippet", "authors", "date", "venue", "doi", "arxiv", "pdf", "retracted")
    filled = {name: value for name in fields for copy in reversed(ordered) if (value := getattr(copy, name))}
    return replace(ordered[0], channels=tuple(dict.fromkeys(s.channel for s in copies)), score=score, **filled)
