"""How a claim may move between states, and what results say about it. Pure."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

from provenloop.core.memory.model import STATES, TRUSTED, ClaimState, Decision, Finding, Outcome, Result

Cause = Decision | Literal["gain", "gain_again", "harm", "edit"]

_ANY = frozenset(STATES)

# cause: (the states it applies to, the state it leads to)
MOVES: dict[Cause, tuple[frozenset[ClaimState], ClaimState]] = {
    "source_verified": (frozenset({"candidate"}), "source_verified"),
    "contradicted": (TRUSTED | {"candidate"}, "contradicted"),
    "deprecated": (_ANY - {"retired"}, "deprecated"),
    "rejected": (_ANY, "retired"),
    "candidate": (_ANY, "candidate"),
    "gain": (frozenset({"candidate", "source_verified", "locally_tested", "contradicted"}), "locally_tested"),
    "gain_again": (frozenset({"locally_tested", "replicated"}), "replicated"),
    "harm": (TRUSTED | {"candidate", "contradicted"}, "contradicted"),
    "edit": (TRUSTED, "candidate"),
}

LEAST_BELIEF, MOST_BELIEF = 0.02, 0.98


def move(state: ClaimState, cause: Cause) -> ClaimState | None:
    """Where `cause` takes a claim, or None if it does not apply."""
    sources, target = MOVES[cause]
    return target if state in sources else None


def outcome(result: Result) -> Outcome:
    if result.status == "keep" and result.verdict == "better":
        return "win"
    if result.status == "discard" and result.verdict == "worse":
        return "loss"
    return "inconclusive"


def established(state: ClaimState, finding: Finding, earlier: Sequence[Finding]) -> ClaimState | None:
    """The state that a new finding proves, given the earlier ones on the same assertion."""
    if finding.outcome == "win":
        again = any(other.outcome == "win" for other in earlier)
        return (move(state, "gain_again") if again else None) or move(state, "gain")
    if finding.outcome == "loss":
        # One harmful implementation may be the implementer's fault.
        changes = {other.change for other in (*earlier, finding) if other.outcome == "loss" and other.change}
        if finding.own_patch or len(changes) >= 2:
            return move(state, "harm")
    return None


def belief(prior: float, findings: Iterable[Finding]) -> float:
    """The prior's odds times each finding's weight. Order plays no part, so merged bundles agree."""
    evidence = math.fsum(math.log(_weight(finding)) for finding in findings)
    if evidence == 0:
        return prior
    start = _clamp(prior)
    log_odds = math.log(start / (1 - start)) + evidence
    return round(_clamp((1 + math.tanh(log_odds / 2)) / 2), 4)


def _weight(finding: Finding) -> float:
    if finding.outcome == "win":
        return 5
    if finding.outcome == "loss":
        return 0.2 if finding.own_patch else 0.4
    if not finding.measured or finding.verdict not in ("inconclusive", "unproven"):
        return 1
    return 1.25 if finding.status == "keep" and finding.verdict == "unproven" else 0.8


def _clamp(probability: float) -> float:
    return min(MOST_BELIEF, max(LEAST_BELIEF, probability))
