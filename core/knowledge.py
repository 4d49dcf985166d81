"""The part of the API that needs no session: a project's memory."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from provenloop.core.errors import UsageError
from provenloop.core.files import decode, read_bytes
from provenloop.core.journal.reader import Reader
from provenloop.core.memory.embedding import embed
from provenloop.core.memory.model import Card, Check, Claim, Hit, NewClaim, Verification, parse_decision
from provenloop.core.workspace import Workspace

if TYPE_CHECKING:
    from provenloop.core.agents.model import Model
    from provenloop.core.ideas.scoring import RankedIdea
    from provenloop.core.memory.store import Memory

__all__ = ["Knowledge", "embed"]

OPERATOR = "human:operator"
LARGEST_SOURCE = 10 * 2**20


class Knowledge:
    """The claims of the project that holds `folder`."""

    def __init__(self, folder: str | Path = ".") -> None:
        self._workspace = Workspace.find(Path(folder))

    @cached_property
    def _memory(self) -> "Memory":
        from provenloop.core.memory.store import Memory

        return Memory(self._workspace.home)

    def remember(self, claim: NewClaim, *, source_file: Path | None = None, actor: str = OPERATOR) -> Claim:
        """Stage a claim. The text of `source_file` is stored, so that the quotation can be checked."""
        if source_file:
            content = read_bytes(source_file, LARGEST_SOURCE)
            text = decode(content)
            if content.startswith(b"%PDF") or "\0" in text:
                raise UsageError(f"{source_file} is not a text file.", fix="Save its text, and give that file.")
            path, root = source_file.resolve(), self._workspace.root
            # Cards are shared, so they name no folder of this machine.
            label = str(path.relative_to(root)) if path.is_relative_to(root) else path.name
            claim = replace(claim, source=claim.source or label, source_text=text)
        return self._memory.remember(claim, actor=actor)

    def verify(
        self, id: str, decision: str | None = None, *, reason: str = "", override: bool = False, actor: str = OPERATOR
    ) -> Verification:
        """Run the source checks and, with a decision, move the claim if they allow it."""
        parsed = parse_decision(decision) if decision else None
        return self._memory.verify(id, decision=parsed, reason=reason, override=override, actor=actor)

    def judge(self, id: str, model: "Model") -> Verification:
        """Run the checks, ask the model about support and fit, and verify the claim if all of them allow it."""
        from provenloop.core.ideas.judging import judge

        return judge(self._memory, id, model, self._about_project())

    def _about_project(self) -> str:
        state = Reader(self._workspace.journal).state
        if not state.segments:
            return ""
        settings = state.segment.settings
        return f"Goal: {settings.goal}\nMetric: {settings.metric}\nCommand: {settings.command}\nFiles: {settings.scope}"

    def check(self, id: str) -> tuple[Check, ...]:
        """The source checks, recording nothing."""
        return self._memory.check(id)

    def recall(self, query: str, *, limit: int = 10, include_candidates: bool = False) -> list[Hit]:
        return self._memory.recall(query, limit=limit, include_candidates=include_candidates)

    def ideas(self) -> "list[RankedIdea]":
        """The claims that the loop may still try, best first."""
        from provenloop.core.engine.pool import untried

        return untried(self._memory.claims(), Reader(self._workspace.journal).state)

    def claims(self) -> list[Claim]:
        return self._memory.claims()

    def claim(self, id: str) -> Claim:
        return self._memory.claim(id)

    def card(self, id: str) -> Card:
        return self._memory.card(id)

    def problems(self) -> list[str]:
        """Cards that could not be read whole, each with its file and line."""
        return self._memory.problems()
