"""How alike two claims are, by the words they share. Rare words count most. Pure."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from provenloop.core.memory.model import Claim
from provenloop.core.memory.words import STOP_WORDS, words

# Cosines: unrelated claims share a word or two, and claims about one thing seldom share half.
_UNRELATED, _ALIKE = 0.08, 0.5
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|(?<!s)s)$")


def closeness(claims: Sequence[Claim], groups: Sequence[Mapping[int, float]]) -> list[list[float]]:
    """For each group, how close each claim is to its nearest member other than itself, from 0 to 1.

    A group maps positions in `claims` to a weight, which scales the closeness to that member.
    """
    members = sorted({position for group in groups for position in group})
    if not members:
        return [[0.0] * len(claims) for _ in groups]
    import numpy

    terms = [_terms(f"{claim.title} {claim.mechanism} {claim.context} {claim.assertion}") for claim in claims]
    holders: defaultdict[str, list[int]] = defaultdict(list)
    for position, held in enumerate(terms):
        for term in held:
            holders[term].append(position)
    weight = {term: math.log(1 + len(claims) / len(positions)) ** 2 for term, positions in holders.items()}
    lengths = numpy.sqrt([sum(map(weight.__getitem__, held)) or 1.0 for held in terms])
    postings = {term: numpy.array(holders[term]) for term in {t for member in members for t in terms[member]}}
    nearest = numpy.zeros((len(groups), len(claims)))
    for member in members:
        shared = numpy.zeros(len(claims))
        for term in terms[member]:
            shared[postings[term]] += weight[term]
        shared[member] = 0
        close = numpy.clip((shared / lengths / lengths[member] - _UNRELATED) / (_ALIKE - _UNRELATED), 0, 1)
        for row, group in zip(nearest, groups, strict=True):
            if member in group:
                numpy.maximum(row, close * group[member], out=row)
    return [row.tolist() for row in nearest]


@lru_cache(maxsize=2**17)
def _terms(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_stem(word) for word in words(text) if word not in STOP_WORDS))


@lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)
