"""The memory of one project. Signatures only so far."""

from collections.abc import Hashable
from pathlib import Path

from provenloop.core.memory.model import (
    Card, Check, Claim, Decision, Finding, Hit, NewClaim, Recorded, Result, Verification,
)  # fmt: skip


class Memory:
    def __init__(self, root: Path) -> None:
        self.root = root

    def remember(self, new: NewClaim, *, actor: str) -> Claim: raise NotImplementedError
    def verify(self, id: str, *, decision: Decision | None = None, reason: str = "", override: bool = False, actor: str) -> Verification: raise NotImplementedError
    def check(self, id: str) -> tuple[Check, ...]: raise NotImplementedError
    def verify_unchecked(self, *, actor: str) -> list[Verification]: raise NotImplementedError
    def record(self, result: Result) -> Recorded: raise NotImplementedError
    def has_result(self, key: str) -> bool: raise NotImplementedError
    def claims(self) -> list[Claim]: raise NotImplementedError
    def claim(self, id: str) -> Claim: raise NotImplementedError
    def card(self, id: str) -> Card: raise NotImplementedError
    def patch(self, id: str) -> bytes | None: raise NotImplementedError
    def results(self) -> list[Finding]: raise NotImplementedError
    def recall(self, query: str, *, limit: int = 10, include_candidates: bool = False) -> list[Hit]: raise NotImplementedError
    def problems(self) -> list[str]: raise NotImplementedError
    def revision(self) -> Hashable: raise NotImplementedError
