"""Ranks claims as ideas, and picks the next one. Pure."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import repeat
from typing import TYPE_CHECKING

from provenloop.core.ideas.playbook import standard_move
from provenloop.core.ideas.standing import counts, credit, failure, was_tried
from provenloop.core.ideas.values import Factors, Neighbour, RankedIdea
from provenloop.core.memory.model import PROVEN, STALE_WEIGHT, TRUSTED, Claim
from provenloop.core.vkf import dates

if TYPE_CHECKING:
    from provenloop.core.memory.vectors import Vectors

__all__ = ["CANDIDATE_SHARE", "Factors", "RankedIdea", "choose", "rank"]

CANDIDATE_SHARE = Fraction(3, 10)

_LEAST = 0.05  # an estimate of 0 neither rules an idea out nor makes it free
_MISFIT = 0.3  # of its feasibility is left to an idea that a model finds foreign to this codebase


def rank(
    claims: Sequence[Claim],
    *,
    eligible: Callable[[Claim], bool] = lambda _: True,
    vectors: "Vectors | None" = None,
    today: str | None = None,
) -> list[RankedIdea]:
    """The eligible ideas, pinned ones first, then the best. Every claim serves as context, so pass dead ends too.

    With `vectors`, from `Memory.vectors`, a paraphrase is as near as a repetition.
    """
    claims, day = sorted(claims, key=lambda claim: claim.id), today or dates.today()
    ideas = [
        _idea(claim, tried, failed, proven, day)
        for claim, tried, failed, proven in zip(claims, *_neighbours(claims, vectors), strict=False)
        if claim.state != "contradicted" and counts(claim) and eligible(claim)
    ]
    ideas.sort(key=lambda idea: -idea.score)
    return sorted(ideas, key=lambda idea: idea.claim.mark != "pinned")


def choose(ranked: Sequence[RankedIdea], *, candidates_tried: int, claims_tried: int) -> RankedIdea | None:
    """The first idea, unless it is an unpinned candidate that would go over their share while a trusted idea waits.

    `claims_tried` counts all experiments on claims, those on candidates included.
    """
    if not ranked:
        return None
    if ranked[0].claim.mark == "pinned" or candidates_tried + 1 <= CANDIDATE_SHARE * (claims_tried + 1):
        return ranked[0]
    return next((idea for idea in ranked if idea.state in TRUSTED), ranked[0])


def _neighbours(claims: Sequence[Claim], vectors: "Vectors | None") -> list[Iterable[Neighbour | None]]:
    """Each claim's nearest among those tried, those that failed and those proven."""
    if not (tried := [position for position, claim in enumerate(claims) if was_tried(claim)]):
        return [repeat(None)] * 3
    import numpy

    from provenloop.core.ideas.similarity import kin, nearest

    # What may not be read still warns against its like, but under no name.
    names = {at: (claims[at].id, claims[at].title) if claims[at].usable else ("", "a restricted claim") for at in tried}
    weights = numpy.zeros((3, len(claims)))
    weights[:, tried] = numpy.array([(1, failure(claims[at]), claims[at].state in PROVEN) for at in tried]).T
    pairs = kin(claims, tried, vectors)
    return [
        [
            Neighbour(id=names[at][0], title=names[at][1], weight=weight) if at >= 0 else None
            for weight, at in zip(*nearest(pairs, row), strict=True)
        ]
        for row in weights
    ]


def _idea(
    claim: Claim, tried: Neighbour | None, failed: Neighbour | None, proven: Neighbour | None, today: str
) -> RankedIdea:
    measured = sum(result.measured for result in claim.results) if claim.results else 0
    broken = len(claim.results) - measured
    # What became of its neighbours changes what we expect, so a dead end's family sinks with it.
    outlook = (1 - 0.9 * failed.weight if failed else 1) * (1 + proven.weight if proven else 1)
    fit = _MISFIT if claim.judgement and claim.judgement.fit == "does_not_fit" else 1
    stale = claim.is_stale(today)
    familiarity, move = standard_move(claim.title)
    recency = 1 if claim.recency is None else 0.9 + 0.2 * claim.recency
    factors = Factors(
        expected_value=_estimate(claim.expected_value, 0.5) * _estimate(claim.belief, 0.5) * outlook,
        feasibility=_estimate(claim.feasibility, 0.9 if claim.has_patch else 0.6) * fit / (1 + broken),
        evidence=credit(claim) * (1 + _estimate(claim.reliability, 0.5)) / 2 * (STALE_WEIGHT if stale else 1),
        novelty=(1 - 0.4 * tried.weight if tried else 1) * (1 - 0.25 * familiarity) * recency,
        information_gain=_estimate(claim.info_gain, 0.5) / (1 + measured) ** 2,
        cost=_estimate(claim.implementation_cost, 0.2 if claim.has_patch else 0.5),
    )
    return RankedIdea(
        id=claim.id,
        title=claim.title,
        state=claim.state,
        score=factors.score,
        factors=factors,
        claim=claim,
        near_tried=tried,
        near_dead_end=failed,
        near_proven=proven,
        standard_move=move,
        stale=stale,
    )


def _estimate(given: float | None, default: float) -> float:
    return default if given is None else max(_LEAST, given)
