"""How alike texts are: by the words they share, rare ones counting most, and by their embeddings. Pure."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from provenloop.core.memory.model import Claim
from provenloop.core.memory.vectors import RELATED, Vectors
from provenloop.core.memory.words import terms

Positions = NDArray[numpy.intp]
Shares = NDArray[numpy.float64]

# Cosines of words: unrelated claims share one or two, and claims about one thing seldom share half.
_UNRELATED, _ALIKE = 0.08, 0.5
_SAME_MEANING = 0.7  # cosine of embeddings
_COMMON = 400  # a word in more texts than this says nothing of kinship, and would make the work quadratic
_BATCH = 64  # members at a time, to bound the memory
_NUMBERS: defaultdict[str, int] = defaultdict(count().__next__)


class Pairs(NamedTuple):
    """Positions of related texts, and their closeness from 0 to 1. A pair may occur more than once."""

    members: Positions
    others: Positions
    closeness: Shares


def kin(claims: Sequence[Claim], members: Sequence[int], vectors: Vectors | None = None) -> Pairs:
    """What is related to each of the claims at `members`, in words or in meaning."""
    texts = [f"{claim.title} {claim.mechanism} {claim.context} {claim.assertion}" for claim in claims]
    return _joined([related(texts, members), *([_in_meaning(claims, members, vectors)] if vectors else [])])


def related(texts: Sequence[str], members: Sequence[int]) -> Pairs:
    encoded = [_numbered(text) for text in texts]
    sizes = numpy.fromiter(map(len, encoded), numpy.intp, len(texts)) // 4
    held = numpy.frombuffer(b"".join(encoded), numpy.int32).astype(numpy.intp)
    holders = numpy.repeat(numpy.arange(len(texts)), sizes)
    frequency = numpy.bincount(held)[held]
    telling = frequency <= _COMMON
    held, holders, frequency = held[telling], holders[telling], frequency[telling]
    weight = numpy.log1p(len(texts) / frequency) ** 2
    lengths = numpy.sqrt(numpy.bincount(holders, weight, len(texts)))
    size = len(texts)
    # Two numbers are packed into one and sorted, which is several times quicker than an argsort.
    terms_in_order, postings = numpy.divmod(numpy.sort(held * size + holders), size)
    is_member = numpy.zeros(size, bool)
    is_member[list(members)] = True
    of_members = numpy.flatnonzero(is_member[holders])
    found = []
    for asked in numpy.split(of_members, numpy.searchsorted(holders[of_members], sorted(members)[_BATCH::_BATCH])):
        if not len(asked):
            continue
        spans = frequency[asked]
        slots = numpy.repeat(numpy.arange(len(asked)), spans)
        starts = numpy.searchsorted(terms_in_order, held[asked]) - (numpy.cumsum(spans) - spans)
        pairs = holders[asked][slots] * size + postings[starts[slots] + numpy.arange(len(slots))]
        pairs, slots = numpy.divmod(numpy.sort(pairs * len(asked) + slots), len(asked))
        firsts = numpy.flatnonzero(numpy.diff(pairs, prepend=-1))
        shared = numpy.add.reduceat(weight[asked][slots], firsts)
        ours, theirs = numpy.divmod(pairs[firsts], size)
        found.append(_scaled(ours, theirs, shared / lengths[ours] / lengths[theirs], _UNRELATED, _ALIKE))
    return _joined(found)


def closeness_table(texts: Sequence[str]) -> Shares:
    """Of every two texts. For a few hundred at most."""
    pairs, table = related(texts, range(len(texts))), numpy.eye(len(texts))
    table[pairs.members, pairs.others] = pairs.closeness
    return table


def closeness_to(text: str, texts: Sequence[str]) -> Shares:
    pairs, row = related([*texts, text], [len(texts)]), numpy.zeros(len(texts))
    row[pairs.others] = pairs.closeness
    return row


def nearest(pairs: Pairs, weights: Shares) -> tuple[list[float], list[int]]:
    """For each text, its greatest closeness to a member times that member's weight, and which member; or -1."""
    weighed = pairs.closeness * weights[pairs.members]
    best, which = numpy.zeros(len(weights)), numpy.full(len(weights), -1)
    numpy.maximum.at(best, pairs.others, weighed)
    wins = (weighed > 0) & (weighed == best[pairs.others])
    numpy.maximum.at(which, pairs.others[wins], pairs.members[wins])
    return best.tolist(), which.tolist()


def _in_meaning(claims: Sequence[Claim], members: Sequence[int], vectors: Vectors) -> Pairs:
    rows = numpy.array([vectors.rows.get(claim.id, -1) for claim in claims])
    embedded = [member for member in members if rows[member] >= 0]
    if not (near := vectors.near(rows[embedded].tolist())):
        return _joined([])
    position = numpy.full(len(vectors.ids), -1)
    position[rows[rows >= 0]] = numpy.flatnonzero(rows >= 0)
    ours = numpy.repeat(embedded, [len(others) for others, _ in near])
    theirs = position[numpy.concatenate([others for others, _ in near])]
    cosines = numpy.concatenate([cosines for _, cosines in near]).astype(numpy.float64)
    return _scaled(ours, theirs, cosines, RELATED, _SAME_MEANING)


def _scaled(members: Positions, others: Positions, cosines: Shares, least: float, most: float) -> Pairs:
    kept = (cosines > least) & (members != others) & (others >= 0)
    return Pairs(members[kept], others[kept], numpy.minimum(1, (cosines[kept] - least) / (most - least)).round(6))


def _joined(parts: Sequence[Pairs]) -> Pairs:
    nothing = Pairs(numpy.empty(0, numpy.intp), numpy.empty(0, numpy.intp), numpy.empty(0))
    return Pairs(*map(numpy.concatenate, zip(nothing, *parts, strict=True)))


@lru_cache(maxsize=2**18)
def _numbered(text: str) -> bytes:
    return array("i", map(_NUMBERS.__getitem__, terms(text))).tobytes()
