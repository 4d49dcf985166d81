"""One experiment in full: its diff from git, and its raw runs from the journal."""

from collections.abc import Iterator

from msgspec.structs import asdict

from provenloop.core.journal import events
from provenloop.core.journal.reader import entries
from provenloop.core.journal.state import Experiment
from provenloop.core.journal.values import Run
from provenloop.core.lab import output
from provenloop.core.lab.git import Git, GitError
from provenloop.core.text import plain
from provenloop.core.views import ExperimentDetail, row_of
from provenloop.core.workspace import Workspace

LONGEST_DIFF = 2**20


def detail_of(workspace: Workspace, experiment: Experiment) -> ExperimentDetail:
    decision = experiment.decision or experiment.held
    row, log = row_of(experiment), decision.log if decision else None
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
