"""Refilling the pool of ideas: when it runs dry, and when the loop stalls."""

from collections.abc import Callable

from provenloop.core.agents.brief import STALL, is_stalled, write_situation
from provenloop.core.agents.drafter import Idea
from provenloop.core.agents.excerpt import excerpt
from provenloop.core.agents.model import BadReplyError, Model
from provenloop.core.agents.proposals import propose_ideas
from provenloop.core.engine.briefing import Briefing
from provenloop.core.engine.pool import Pool
from provenloop.core.engine.worker import Sequel, Worker
from provenloop.core.ideas.judging import judge_waiting
from provenloop.core.journal.state import State
from provenloop.core.lab.git import Git
from provenloop.core.memory.store import Memory
from provenloop.core.text import counted

EXPERIMENTS_BETWEEN_REFILLS = 3


class Research:
    def __init__(
        self,
        state: State,
        git: Git,
        memory: Memory | None,
        *,
        pool: Pool,
        briefing: Briefing,
        worker: Worker,
        model: Model | None,
        eager: bool,
        literature: bool,
    ) -> None:
        """Unless `eager`, an empty pool is left to the drafter's own ideas, and the model is asked only at a stall."""
        self._state = state
        self._git = git
        self._memory = memory
        self._pool = pool
        self._briefing = briefing
        self._worker = worker
        self._model = model
        self._eager = eager and model is not None
        self._literature = literature
        self._last: int | None = None

    def due(self, upcoming: Idea | None) -> Callable[[], Sequel] | None:
        """A job for the worker, if this is the time for one."""
        state, memory = self._state, self._memory
        if memory is None:
            return None
        drafted = len(state.decided) + len(state.open) + len(state.queue)
        since = drafted - self._last if self._last is not None else STALL
        is_dry = upcoming == Idea()
        stalled = is_stalled(state) and since >= STALL
        if not stalled and not (self._eager and is_dry and since >= EXPERIMENTS_BETWEEN_REFILLS):
            return None
        self._last = drafted
        # The worker must not read the state, which this thread goes on changing.
        situation = write_situation(state, self._briefing.circumstances(Idea()))
        best, files = state.best, self._briefing.files()

        def job() -> Sequel:
            if self._model:
                judge_waiting(memory, self._model, situation[:2000])
                self._propose(memory, self._model, situation, excerpt(self._git, best, files))
            return lambda: None

        return job

    def _propose(self, memory: Memory, model: Model, situation: str, code: str) -> None:
        known = {claim.id for claim in memory.claims()}
        try:
            staged = {
                memory.remember(new, actor=f"model:{model.name}").id for new in propose_ideas(model, situation, code)
            }
        except BadReplyError as error:
            self._worker.note(f"No ideas were proposed: {error.cause}", "warning")
        else:
            self._worker.note(f"{model.name} proposed {counted(len(staged - known), 'idea')}, staged as candidates.")
