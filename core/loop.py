"""The research loop: recall, verify, rank, draft, measure, record; until a budget or the ideas run out."""

import threading
from contextlib import closing
from pathlib import Path

from provenloop.core.agents.brief import write_brief
from provenloop.core.agents.command import CommandDrafter
from provenloop.core.agents.drafter import Idea
from provenloop.core.agents.patches import PatchFolder
from provenloop.core.engine import budget
from provenloop.core.engine.desk import REJECTIONS_IN_A_ROW, Desk
from provenloop.core.engine.engine import Engine, HeldUpError
from provenloop.core.engine.pool import Pool, untried
from provenloop.core.files import read_text
from provenloop.core.journal.values import Ending, Plan
from provenloop.core.journal.writer import Journal
from provenloop.core.lab import output
from provenloop.core.memory.store import Memory
from provenloop.core.text import counted
from provenloop.core.workspace import Workspace

ACTOR = "agent:provenloop"
RECALLED = 8


class _OutOfTimeError(Exception):
    pass


class Loop:
    def __init__(
        self, workspace: Workspace, journal: Journal, memory: Memory, plan: Plan, stop: threading.Event
    ) -> None:
        plan, self._resumed = budget.resume_plan(journal.state, plan)
        self._plan = plan
        self._workspace = workspace
        self._journal = journal
        self._memory = memory if plan.memory else None
        self._engine = Engine(workspace, journal, self._memory, stop)
        pool = Pool(self._memory, PatchFolder(Path(plan.patches)) if plan.patches else None)
        agent = CommandDrafter(workspace, plan.agent_command, plan.agent_timeout) if plan.agent_command else None
        self._desk = self._engine.desk = Desk(journal, self._engine.git, pool, plan, agent, self._brief)

    def run(self) -> None:
        engine = self._engine
        with engine.running(self._plan, resumed=self._resumed):
            engine.records.reconcile()
            self._recall()
            with closing(self._desk):
                engine.ending = self._experiments()
            engine.measure_total()
            engine.records.advance_branch()

    def _experiments(self) -> tuple[Ending, str]:
        while not (ending := budget.spent(self._journal.state)):
            try:
                self._engine.gate()
                self._verify_new_claims()
                draft = self._desk.next_draft(self._while_drafting)
                if draft is None:
                    return "exhausted", self._why_exhausted()
                self._engine.experiment(draft)
            except HeldUpError as error:
                self._engine.control.pause(str(error))
            except _OutOfTimeError:
                continue
        return ending

    def _while_drafting(self) -> None:
        self._engine.gate()
        if budget.spent(self._journal.state):
            raise _OutOfTimeError

    def _recall(self) -> None:
        if not self._memory:
            return
        for problem in self._memory.problems():
            self._journal.note(problem, "warning")
        if claims := self._memory.claims():
            waiting = len(untried(claims, self._journal.state))
            dead_ends = sum(claim.state == "contradicted" for claim in claims)
            self._journal.note(
                f"Memory holds {counted(len(claims), 'claim')}: {waiting} to try, {dead_ends} contradicted."
            )

    def _verify_new_claims(self) -> None:
        for result in self._memory.verify_unchecked(actor=ACTOR) if self._memory else ():
            title = result.claim.title
            if result.moved:
                self._journal.note(f"Verified against its source: {title}", "success")
            elif failed := [check.detail for check in result.checks if check.passed is False]:
                self._journal.note(f"Withheld: {title}. {failed[0]}", "warning")

    def _brief(self, idea: Idea) -> str:
        state, settings = self._journal.state, self._journal.state.segment.settings
        instructions = self._workspace.root / settings.instructions
        return write_brief(
            state,
            idea,
            instructions=read_text(instructions) if instructions.is_file() else "",
            recalled=self._memory.recall(f"{settings.goal} {idea.title}", limit=RECALLED) if self._memory else (),
            last_output=output.tail(self._workspace.logs / state.last_log) if state.last_log else "",
        )

    def _why_exhausted(self) -> str:
        if self._desk.agent_gave_up:
            return f"no drafter has anything left: the agent's last {REJECTIONS_IN_A_ROW} drafts were rejected."
        waiting = len(untried(self._memory.claims(), self._journal.state)) if self._memory else 0
        if waiting:
            return f"no drafter has anything left; --agent-command could try {counted(waiting, 'claim')} with no patch."
        if not self._plan.names_a_drafter and not self._journal.state.decided:
            return "no drafter has anything left. Give one: --patches DIR or --agent-command CMD."
        return "no drafter has anything left."
