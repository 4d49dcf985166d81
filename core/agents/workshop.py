"""The tree in which an agent drafts, and taking its work from there."""

from collections.abc import Callable
from dataclasses import dataclass

from provenloop.core.agents.drafter import Assignment, Proposal
from provenloop.core.errors import ProvenloopError
from provenloop.core.lab import output
from provenloop.core.lab.bench import Bench, CommandFailedError
from provenloop.core.lab.git import GitError
from provenloop.core.lab.runner import Runner
from provenloop.core.lab.snapshot import LARGEST_NEW_FILE, is_small, untracked_files
from provenloop.core.lab.tree import Tree
from provenloop.core.text import one_line
from provenloop.core.workspace import Workspace


@dataclass
class _Unseen:
    """Drafting runs beside the measurement, whose steps are the ones on show."""

    tick: Callable[[], None]

    def step(self, text: str, log: str | None = None) -> None:
        pass


def open_workshop(workspace: Workspace, assignment: Assignment, runner: Runner, tick: Callable[[], None]) -> Tree:
    """A clean tree at the assignment's base, with the project's environment and data."""
    bench = Bench(workspace, assignment.settings, runner, _Unseen(tick))
    tree = bench.tree("d")
    try:
        tree.hold(assignment.base, lambda stage: bench.run_stage(stage, tree, assignment.base), build=False)
    except CommandFailedError as failure:
        raise ProvenloopError(
            f"In the drafting tree, {failure.reason}.",
            fix="Mend the setup command and run again.",
            output=output.tail(workspace.logs / str(failure.log), 12),
        ) from None
    return tree


def collect(tree: Tree, base: str) -> Proposal:
    """Whatever differs from `base` on disk, whether or not the agent committed it."""
    try:
        (tree.path / ".git").stat()
        tree.git("read-tree", "--reset", base)
        not_its_work = (*tree.links, *tree.made_by_setup)
        folders = tuple(path for path in not_its_work if path.endswith("/"))
        new = [path for path in untracked_files(tree.git) if path not in not_its_work and not path.startswith(folders)]
        if large := [path for path in new if not is_small(tree.path / path)]:
            for path in large:
                (tree.path / path).unlink()
            return Proposal(refusal=f"it leaves {one_line(large[0])}, over the limit of {LARGEST_NEW_FILE >> 20} MB")
        tree.git.stage([*tree.git.paths("diff-files", "--name-only"), *new])
        return Proposal(tree=tree.git("write-tree"))
    except (GitError, OSError) as error:
        tree.remove()
        return Proposal(refusal=f"it broke its worktree ({one_line(getattr(error, 'message', str(error)))})")
