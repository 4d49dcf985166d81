"""Looking at a session from outside: one experiment in full, and all of it as it changes."""

import threading
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from msgspec.structs import asdict

from provenloop.core.journal import events
from provenloop.core.journal.lock import is_held
from provenloop.core.journal.reader import Reader, entries
from provenloop.core.journal.state import Experiment
from provenloop.core.journal.values import Run
from provenloop.core.lab import output
from provenloop.core.lab.git import Git, GitError
from provenloop.core.memory.model import Claim
from provenloop.core.text import plain
from provenloop.core.views import ExperimentDetail, ExperimentRow, Overview, row_of, status_of
from provenloop.core.workspace import Workspace

if TYPE_CHECKING:
    from provenloop.core.memory.store import Memory

POLL_SECONDS = 0.25
LONGEST_DIFF = 2**20


def detail_of(workspace: Workspace, experiment: Experiment) -> ExperimentDetail:
    row, log = row_of(experiment), experiment.decision.log if experiment.decision else None
    try:
        diff = Git(workspace.root).diff(row.base, row.commit) if row.commit else b""
    except GitError:
        diff = b"(The commit is no longer in the repository.)"
    return ExperimentDetail(
        **asdict(row),
        hypothesis=experiment.draft.hypothesis,
        diff=plain(diff[:LONGEST_DIFF].decode(errors="replace")) + ("\n(cut)" if len(diff) > LONGEST_DIFF else ""),
        measurements=tuple(_runs_of(workspace, experiment)),
        output=output.tail(workspace.logs / log) if log else "",
    )


def _runs_of(workspace: Workspace, experiment: Experiment) -> Iterator[Run]:
    for entry, _ in entries(workspace.journal, experiment.offset):
        match entry.event:
            case events.RunMeasured(experiment.id, run):
                yield run
            case events.ExperimentDecided(experiment.id):
                return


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
