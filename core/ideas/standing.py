"""What a claim's record says about it as an idea. Pure."""

from provenloop.core.memory.model import PROVEN, Claim, ClaimState

_CREDIT: dict[ClaimState, float] = {
    "candidate": 0.4,
    "source_verified": 0.7,
    "locally_tested": 0.9,
    "replicated": 1.0,
    "contradicted": 0.9,
}
_HEARSAY = 0.55  # for what rests on an override, on another tool's word, or on another project's results


def credit(claim: Claim) -> float:
    """How far its state can be relied on."""
    if claim.adopted_from and claim.state == "candidate":
        return _HEARSAY
    earned = _CREDIT.get(claim.state, 0.0)
    return min(earned, _HEARSAY) if claim.foreign or claim.overridden else earned


def counts(claim: Claim) -> bool:
    """Whether ideas may be built on it. A dead end counts; a misquoted or discarded claim does not."""
    if not claim.usable or claim.state not in _CREDIT or claim.mark == "dropped":
        return False
    if claim.state != "candidate":
        return True
    misread = claim.judgement and claim.judgement.support == "contradicts" and claim.mark != "pinned"
    return not misread and (claim.overridden or not claim.checks or not claim.failed_checks)


def was_tried(claim: Claim) -> bool:
    settled = claim.state in PROVEN or claim.state == "contradicted"
    return settled or (bool(claim.results) and any(result.measured for result in claim.results))


def failure(claim: Claim) -> float:
    """How strongly a claim warns against its like."""
    if claim.state == "contradicted":
        return 1.0
    results = [result for result in claim.results if result.measured]
    if claim.state in PROVEN or not results:
        return 0.0
    if any(result.outcome == "loss" for result in results):
        return 0.6
    return 0.0 if all(result.status == "keep" or result.outcome == "win" for result in results) else 0.25
