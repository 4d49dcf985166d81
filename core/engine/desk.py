"""The draft queue. An agent drafts ahead on a worker thread; all else, the journal included, stays on the engine's."""

import os
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from provenloop.core.agents.drafter import Assignment, Drafter, Idea, Proposal
from provenloop.core.agents.ready import PatchDrafter
from provenloop.core.engine.drafts import make_draft
from provenloop.core.engine.pool import Pool
from provenloop.core.journal import events
from provenloop.core.journal.values import Draft, Plan
from provenloop.core.journal.writer import Journal
from provenloop.core.lab import refs
from provenloop.core.lab.git import Git
from provenloop.core.lab.runner import TICK_SECONDS

DRAFTS_AHEAD = 3
REJECTIONS_IN_A_ROW = 5
LONGEST_BACKLOG = 200
# A draft that kept half a core busy, for more than a moment, marks a drafter that loads the machine.
LOUD_SHARE, LOUD_SECONDS = 0.5, 0.2


class _CancelledError(Exception):
    pass


@dataclass
class _InFlight:
    assignment: Assignment
    steering: list[str]
    future: Future[tuple[Proposal, bool]]
    cancel: threading.Event


class Desk:
    def __init__(
        self, journal: Journal, git: Git, pool: Pool, plan: Plan, agent: Drafter | None, brief: Callable[[Idea], str]
    ) -> None:
        self._journal = journal
        self._git = git
        self._pool = pool
        self._plan = plan
        self._agent = agent
        self._brief = brief
        self._patches: Drafter = PatchDrafter(git)
        self._worker = ThreadPoolExecutor(1, "drafter")
        self._in_flight: _InFlight | None = None
        self._loud = False
        self._last_look: Hashable = None
        self._decided_before = len(journal.state.decided)

    @property
    def agent_gave_up(self) -> bool:
        recent = self._journal.state.decided[self._decided_before :][-REJECTIONS_IN_A_ROW:]
        rejected = [e for e in recent if e.decision and e.decision.status == "rejected" and not e.draft.patch]
        return len(rejected) == REJECTIONS_IN_A_ROW

    def next_draft(self, tick: Callable[[], None]) -> Draft | None:
        """Waits for the agent if it must. None when no drafter has anything left."""
        state = self._journal.state
        while True:
            if state.open:
                return next(iter(state.open.values())).draft
            if state.queue:
                return state.queue[0]
            if not self._in_flight:
                idea = self._pool.next_idea(state, has_agent=self._agent is not None and not self.agent_gave_up)
                if idea is None:
                    return None
                if idea.patch:
                    # Applied only now, since a patch of a series may need the one before it to have been kept.
                    return self._from_patch(idea)
                self._start(idea)
            self._journal.append(events.StepStarted("waiting for a draft"))
            self._await_draft(tick)

    def hush(self, tick: Callable[[], None]) -> None:
        """Wait out the draft in progress, and start no other during this experiment."""
        self._await_draft(tick)
        self._loud = True

    def _await_draft(self, tick: Callable[[], None]) -> None:
        awaited = self._in_flight
        while awaited and self._in_flight is awaited:
            wait([awaited.future], TICK_SECONDS)
            tick()
            self._collect()

    def _collect(self) -> None:
        """Queue the agent's draft if it is finished."""
        if not (job := self._in_flight):
            return
        if job.steering != self._journal.state.steering:
            self.cancel()
            self._journal.note("Set aside the draft in progress: it predates the steering.")
        elif job.future.done():
            self._in_flight = None
            proposal, self._loud = job.future.result()
            self._enqueue(job.assignment, proposal)

    def draft_ahead(self) -> None:
        """While something is measured, keep the agent at work if that does no harm."""
        self._collect()
        state = self._journal.state
        if self._in_flight or not self._agent or state.engine.pause_requested or not self._may_overlap():
            return
        look = (len(state.decided), len(state.open), len(state.queue), len(state.steering))
        if look == self._last_look or not self._has_room():
            return
        self._last_look = look
        idea = self._pool.next_idea(state, has_agent=True)
        if idea and not idea.patch:
            self._start(idea)

    def disturbing_cpu(self) -> float:
        watched = self._plan.overlap in (None, "auto") and self._journal.state.segment.settings.noise == "timing"
        return self._agent.cpu_seconds() if self._agent and watched else 0.0

    def cancel(self) -> None:
        if job := self._in_flight:
            self._in_flight, self._last_look = None, None
            job.cancel.set()
            wait([job.future])

    def close(self) -> None:
        self.cancel()
        self._worker.shutdown()
        if self._agent:
            self._agent.close()

    def _from_patch(self, idea: Idea) -> Draft:
        state = self._journal.state
        assert idea.patch
        if not idea.claim and (names := state.settled_patches.get(idea.patch.digest)):
            proposal = Proposal(refusal=f"it repeats {names[0]}, which has a decision")
        else:
            proposal = self._patches.draft(Assignment(idea, state.best, state.segment.settings), lambda: None)
        return make_draft(self._git, self._patches.name, idea, state.best, proposal)

    def _start(self, idea: Idea) -> None:
        state, agent, cancel = self._journal.state, self._agent, threading.Event()
        assert agent
        assignment = Assignment(idea, state.best, state.segment.settings, self._brief(idea))

        def tick() -> None:
            if cancel.is_set():
                raise _CancelledError

        def work() -> tuple[Proposal, bool]:
            started, cpu = time.monotonic(), agent.cpu_seconds()
            proposal = agent.draft(assignment, tick)
            cpu = agent.cpu_seconds() - cpu
            return proposal, cpu > max(LOUD_SHARE * (time.monotonic() - started), LOUD_SECONDS)

        self._in_flight = _InFlight(assignment, list(state.steering), self._worker.submit(work), cancel)

    def _enqueue(self, assignment: Assignment, proposal: Proposal) -> None:
        state = self._journal.state
        assert self._agent
        draft = make_draft(self._git, self._agent.name, assignment.idea, assignment.base, proposal)
        if draft.commit:
            refs.hold(self._git, state.session, f"drafts/{draft.key}", draft.commit)
        self._journal.append(events.DraftQueued(draft))
        for text in proposal.ideas:
            is_new = text not in state.backlog and all(e.draft.idea != text for e in state.decided)
            if is_new and len(state.backlog) < LONGEST_BACKLOG:
                self._journal.append(events.IdeaAdded(text))

    def _has_room(self) -> bool:
        state, most = self._journal.state, self._plan.budget.max_experiments
        spent = (state.campaign.experiments if state.campaign else 0) + len(state.open) + len(state.queue)
        return len(state.queue) < DRAFTS_AHEAD and (most is None or spent < most) and not self.agent_gave_up

    def _may_overlap(self) -> bool:
        if self._plan.overlap in ("on", "off"):
            return self._plan.overlap == "on"
        settings = self._journal.state.segment.settings
        devices = (os.environ | settings.env).get("CUDA_VISIBLE_DEVICES", "all")
        shares_gpu = os.path.exists("/dev/nvidiactl") and devices not in ("", "-1")
        return not shares_gpu and not (self._loud and settings.noise == "timing")
