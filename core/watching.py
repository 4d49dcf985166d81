"""Following a session from outside, as it changes."""

import threading
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from provenloop.core.journal.lock import is_held
from provenloop.core.journal.narration import Line
from provenloop.core.journal.reader import Reader
from provenloop.core.memory.model import Claim
from provenloop.core.views import ExperimentRow, SessionStatus, row_of, status_of
from provenloop.core.workspace import Workspace

if TYPE_CHECKING:
    from provenloop.core.memory.store import Memory

__all__ = ["Overview"]

POLL_SECONDS = 0.25


class Overview(Struct, frozen=True, kw_only=True):
    """Everything that the console shows, at one moment."""

    status: SessionStatus | None
    experiments: tuple[ExperimentRow, ...]
    lines: tuple[Line, ...]
    claims: tuple[Claim, ...]


def watch(workspace: Workspace, memory: "Memory", until: threading.Event) -> Iterator[Overview]:
    """An overview now, and another whenever the journal, memory or the engine's life changes."""
    reader = Reader(workspace.journal)
    rows: list[ExperimentRow] = []
    claims: tuple[Claim, ...] = ()
    seen: Hashable = None
    revision: Hashable = object()
    while True:
        # The lock first: an engine writes its stop before it lets go, so a clean end never looks like a death.
        alive = is_held(workspace.lock)
        reader.catch_up()
        state = reader.state
        alive = alive or (state.engine.running and is_held(workspace.lock))
        if revision != (revision := memory.revision()):
            claims = tuple(memory.claims())
        if seen != (seen := (state.seq, alive, revision)):
            rows += map(row_of, state.decided[len(rows) :])
            status = status_of(state, alive=alive) if state.segments else None
            yield Overview(status=status, experiments=tuple(rows), lines=tuple(state.lines), claims=claims)
        if until.wait(POLL_SECONDS):
            return
