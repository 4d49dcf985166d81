"""Ranks claims as ideas. Pure."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from provenloop.core.memory.model import Claim, ClaimState


class Factors(Struct, frozen=True, kw_only=True):
    expected_value: float
    feasibility: float
    evidence: float
    novelty: float
    information_gain: float
    cost: float


class RankedIdea(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    state: ClaimState
    score: float
    factors: Factors
    claim: Claim


def rank(claims: Sequence[Claim], *, eligible: Callable[[Claim], bool] = lambda _: True) -> list[RankedIdea]:
    raise NotImplementedError


def choose(ranked: Sequence[RankedIdea], *, candidates_tried: int, claims_tried: int) -> RankedIdea | None:
    raise NotImplementedError
