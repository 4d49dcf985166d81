"""Ranks claims as ideas, and picks the next one. Pure."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from msgspec import Struct

from provenloop.core.ideas.similarity import closeness
from provenloop.core.memory.model import TRUSTED, Claim, ClaimState

CANDIDATE_SHARE = Fraction(3, 10)

_EVIDENCE: dict[ClaimState, float] = {
    "candidate": 0.4,
    "source_verified": 0.7,
    "locally_tested": 0.9,
    "replicated": 1.0,
}
_HEARSAY = 0.55  # the most for a state that rests on an override, or on another tool's word
_LEAST = 0.05  # an estimate of 0 neither rules an idea out nor makes it free


class Factors(Struct, frozen=True, kw_only=True):
    expected_value: float
    feasibility: float
    evidence: float
    novelty: float
    information_gain: float
    cost: float

    @property
    def score(self) -> float:
        gain = self.expected_value * self.feasibility * self.evidence * self.novelty * self.information_gain
        return gain / self.cost


class RankedIdea(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    state: ClaimState
    score: float
    factors: Factors
    claim: Claim


def rank(claims: Sequence[Claim], *, eligible: Callable[[Claim], bool] = lambda _: True) -> list[RankedIdea]:
    """The eligible ideas, best first. Every claim serves as context, so pass dead ends too."""
    tried = {position: 1.0 for position, claim in enumerate(claims) if _was_tried(claim)}
    failed = {position: weight for position in tried if (weight := _failure(claims[position]))}
    proven = {position: 1.0 for position in tried if claims[position].state in ("locally_tested", "replicated")}
    ideas = []
    for claim, *near in zip(claims, *closeness(claims, (tried, failed, proven)), strict=True):
        if _is_idea(claim) and eligible(claim):
            factors = _factors(claim, *near)
            ideas.append(
                RankedIdea(
                    id=claim.id,
                    title=claim.title,
                    state=claim.state,
                    score=factors.score,
                    factors=factors,
                    claim=claim,
                )
            )
    return sorted(ideas, key=lambda idea: (-idea.score, idea.id))


def choose(ranked: Sequence[RankedIdea], *, candidates_tried: int, claims_tried: int) -> RankedIdea | None:
    """The best idea, unless it is a candidate that would go over their share while a trusted idea waits.

    `claims_tried` counts all experiments on claims, those on candidates included.
    """
    if not ranked:
        return None
    if candidates_tried + 1 <= CANDIDATE_SHARE * (claims_tried + 1):
        return ranked[0]
    return next((idea for idea in ranked if idea.state in TRUSTED), ranked[0])


def _is_idea(claim: Claim) -> bool:
    if claim.state == "candidate" and claim.failed_checks and not claim.overridden:
        return False
    return claim.usable and claim.state in _EVIDENCE


def _was_tried(claim: Claim) -> bool:
    settled = claim.state in ("locally_tested", "replicated", "contradicted")
    return settled or any(result.measured for result in claim.results)


def _failure(claim: Claim) -> float:
    """How strongly a tried claim warns against its like."""
    if claim.state == "contradicted":
        return 1.0
    outcomes = {result.outcome for result in claim.results}
    if "win" in outcomes or claim.state in ("locally_tested", "replicated"):
        return 0.0
    if "loss" in outcomes:
        return 0.6
    return 0.0 if any(result.status == "keep" for result in claim.results) else 0.25


def _factors(claim: Claim, near_tried: float, near_failed: float, near_proven: float) -> Factors:
    measured = sum(result.measured for result in claim.results)
    broken = len(claim.results) - measured
    # What became of its neighbours changes what we expect, so a dead end's family sinks with it.
    outlook = (1 - 0.9 * near_failed) * (1 + near_proven)
    evidence = _EVIDENCE[claim.state]
    if claim.foreign or claim.overridden:
        evidence = min(evidence, _HEARSAY)
    return Factors(
        expected_value=_estimate(claim.expected_value, 0.5) * _estimate(claim.belief, 0.5) * outlook,
        feasibility=_estimate(claim.feasibility, 0.9 if claim.has_patch else 0.6) / (1 + broken),
        evidence=evidence * (1 + _estimate(claim.reliability, 0.5)) / 2,
        novelty=1 - 0.4 * near_tried,
        information_gain=_estimate(claim.info_gain, 0.5) / (1 + measured) ** 2,
        cost=_estimate(claim.implementation_cost, 0.2 if claim.has_patch else 0.5),
    )


def _estimate(given: float | None, default: float) -> float:
    return default if given is None else max(_LEAST, given)
