"""Memory without the disk, for thousands of nights. States and beliefs come from the product's own lifecycle."""

import threading
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from provenloop.core.memory import lifecycle, naming
from provenloop.core.memory.model import Claim, Finding, NewClaim, Recorded, Result, Verification
from provenloop.core.memory.store import Memory


def common_fields(value: Struct, other: type[Struct]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in value.__struct_fields__ if name in other.__struct_fields__}


class Cards(Memory):
    """Answers what the loop asks of memory. It has no embeddings, like a plain install."""

    def __init__(self) -> None:
        self._held: dict[str, Claim] = {}
        self._priors: dict[str, float] = {}

    def put(self, claim: Claim) -> Claim:
        """Adds or replaces a claim that has no results."""
        self._held[claim.id], self._priors[claim.id] = claim, claim.belief
        return claim

    def new_id(self, title: str) -> str:
        return f"claim:{naming.slug(title)}_{len(self._held):010x}"

    def remember(self, new: NewClaim, *, actor: str) -> Claim:
        # A claim whose assertion is its quotation is verified without a judge.
        state = "source_verified" if new.quote == new.assertion else "candidate"
        return self.put(Claim(**common_fields(new, Claim) | {"id": self.new_id(new.title), "state": state}))

    def verify_unchecked(self, *, actor: str) -> list[Verification]:
        return []

    def record(self, result: Result) -> Recorded:
        claim = self._held[result.claim or ""]
        shared = common_fields(result, Finding)
        finding = Finding(id=naming.experiment_id(result.key), outcome=lifecycle.outcome(result), **shared)
        results = (*claim.results, finding)
        state = lifecycle.established(claim, finding, claim.results, claim.state) or claim.state
        belief = lifecycle.belief(self._priors[claim.id], results)
        self._held[claim.id] = replace(claim, state=state, belief=belief, results=results)
        return Recorded(card=finding.id)

    def claims(self) -> list[Claim]:
        return list(self._held.values())

    def claim(self, id: str) -> Claim:
        return self._held[id]

    def vectors(self) -> None:
        return None

    def index_embeddings(
        self, progress: Callable[[int, int], None] | None = None, until: threading.Event | None = None
    ) -> bool:
        return False
