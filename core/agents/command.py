"""`--agent-command`: any program that reads a brief and edits the tree that it runs in."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from provenloop.core.agents.drafter import Assignment, Proposal
from provenloop.core.agents.workshop import collect, open_workshop
from provenloop.core.errors import UsageError
from provenloop.core.lab import output
from provenloop.core.lab.bench import new_log
from provenloop.core.lab.runner import Job, LocalRunner
from provenloop.core.text import one_line
from provenloop.core.workspace import Workspace

DEFAULT_TIMEOUT = 1200.0
IDEAS_A_DRAFT = 20
_SHELL_CANNOT_START = (126, 127)


class CommandDrafter:
    name = "agent-command"

    def __init__(self, workspace: Workspace, command: str, timeout: float | None) -> None:
        self._workspace = workspace
        self._command = command
        self._timeout = timeout or DEFAULT_TIMEOUT
        self._runner = LocalRunner()

    def draft(self, assignment: Assignment, tick: Callable[[], None]) -> Proposal:
        tree = open_workshop(self._workspace, assignment, self._runner, tick)
        log = self._workspace.logs / new_log("agent")
        errors = log.with_suffix(".errors.log")
        # Away from the session's folder, so that the path does not lead the agent to the journal.
        with tempfile.TemporaryDirectory(prefix="provenloop-") as folder:
            brief = Path(folder, "brief.md")
            brief.write_text(assignment.brief, encoding="utf-8")
            env = tree.environment(model_keys=True) | {"PROVENLOOP_BRIEF": str(brief)}
            ended = self._runner.run(Job(self._command, tree.path, env, log, self._timeout, brief, errors), tick)
        title, ideas = read_reply(log)
        output.shorten(log)
        output.shorten(errors)
        proposal = collect(tree, assignment.base)
        unchanged = proposal.tree is not None and proposal.tree == tree.git.tree_of(assignment.base)
        if ended.status in _SHELL_CANNOT_START and unchanged:
            raise UsageError(
                f"The agent command could not start ({output.tail(errors, 1) or ended.failure}).",
                fix="It runs in a drafting tree, so give a script outside git by its absolute path.",
            )
        # An agent that was cut off leaves half a change.
        if ended.failure and (unchanged or ended.ending != "exited"):
            last_words = output.tail(errors, 1)
            proposal = Proposal(
                refusal=f"the agent {ended.failure}" + (f" ({one_line(last_words)})" if last_words else "")
            )
        return replace(proposal, title=title, ideas=ideas)

    def cpu_seconds(self) -> float:
        return self._runner.cpu_seconds()

    def close(self) -> None:
        self._runner.close()


def read_reply(log: Path) -> tuple[str, tuple[str, ...]]:
    """The title, which is the last line that is no idea, and the ideas."""
    title, ideas = "", []
    for block in output.blocks(log):
        for line in map(str.strip, block.split("\n")):
            if line.startswith("IDEA:"):
                ideas.append(one_line(line.removeprefix("IDEA:"), 300))
            elif line:
                title = line
    return one_line(title), tuple(filter(None, dict.fromkeys(ideas)))[:IDEAS_A_DRAFT]
