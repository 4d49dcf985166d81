"""The public API. The console and the commands use nothing else of `core`.

The engine is imported inside the methods that run it, so that `status` starts quickly.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenloop.core import views
from provenloop.core.errors import CheckFailedError, ProvenloopError, SessionBusyError, UsageError
from provenloop.core.files import read_bytes
from provenloop.core.journal import events
from provenloop.core.journal.inbox import Inbox
from provenloop.core.journal.lock import is_held
from provenloop.core.journal.narration import Line, acknowledgement, narrate
from provenloop.core.journal.reader import Reader
from provenloop.core.journal.state import State
from provenloop.core.journal.values import Advice, Baseline, Budget, Level, MessageKind, Plan, Run, Segment, Status
from provenloop.core.journal.writer import Journal, open_journal
from provenloop.core.keys import redact, refuse_keys
from provenloop.core.knowledge import *
from provenloop.core.lab.verdict.words import number
from provenloop.core.library import *  # noqa: F403
from provenloop.core.memory.model import STATES, TRUSTED, Card, Check, Claim, ClaimState, Hit, NewClaim, Verification
from provenloop.core.settings import Settings, revise_settings
from provenloop.core.text import counted, duration, listed, one_line, plain
from provenloop.core.views import ExperimentDetail, ExperimentRow, Interval, SessionStatus, Total
from provenloop.core.watching import *
from provenloop.core.watching import Overview, watch
from provenloop.core.workspace import Workspace

if TYPE_CHECKING:
    from provenloop.core.memory.store import Memory

__all__ = [
    "STATES",
    "TRUSTED",
    "Advice",
    "Baseline",
    "Budget",
    "Card",
    "Check",
    "CheckFailedError",
    "Claim",
    "ClaimState",
    "ExperimentDetail",
    "ExperimentRow",
    "Hit",
    "Interval",
    "Knowledge",
    "Level",
    "Line",
    "MessageKind",
    "NewClaim",
    "Overview",
    "Plan",
    "Progress",
    "ProvenloopError",
    "Run",
    "Segment",
    "Session",
    "SessionBusyError",
    "SessionStatus",
    "Settings",
    "Status",
    "Total",
    "UsageError",
    "Verification",
    "counted",
    "create_demo",
    "duration",
    "listed",
    "number",
    "one_line",
    "plain",
    "read_bytes",
    "redact",
]

ANSWER_SECONDS = 5.0
STOP_SECONDS = 15.0
LONGEST_STEERING = 2000


class Progress:
    """Hears what the engine does, on the engine's thread. Override what you need."""

    def line(self, line: Line) -> None:
        """A line of the session's log."""

    def step(self, text: str) -> None:
        """What runs now, such as '#3 pair 2'."""


class Session:
    """The session of the repository that holds `folder`.

    `init`, `run` and `try_change` block, and hold the session's lock. Setting their `stop` ends them within
    five seconds. Everything else is safe to call at any time, from any thread or process.
    """

    def __init__(self, folder: str | Path = ".") -> None:
        self._workspace = Workspace.find(Path(folder))
        self.root = self._workspace.root

    def init(
        self,
        settings: Mapping[str, Any],
        *,
        fresh: bool = False,
        progress: Progress | None = None,
        stop: threading.Event | None = None,
    ) -> Segment:
        """Prove the set-up and measure a baseline. `settings` are keys of research.yaml, and add to that file."""
        from provenloop.core.engine.engine import Engine
        from provenloop.core.lab.git import Git

        Git.of_repository(self.root)
        revised = revise_settings(None if fresh else self._workspace.settings, settings)
        with self._journal(progress) as journal:
            return Engine(self._workspace, journal, self._memory(), stop or threading.Event()).init(
                revised, fresh=fresh
            )

    def run(
        self, plan: Plan | None = None, *, progress: Progress | None = None, stop: threading.Event | None = None
    ) -> SessionStatus:
        """Run the loop until it ends. An interrupted run supplies the drafters and budget that `plan` omits."""
        from provenloop.core.loop import Loop

        plan = self.check_plan(plan or Plan())
        with self._journal(progress) as journal:
            Loop(self._workspace, journal, self._memory(), plan, stop or threading.Event()).run()
            return views.status_of(journal.state, alive=False)

    def run_in_background(self) -> None:
        """Resume the interrupted run in a headless process that outlives this one."""
        import subprocess

        command = [sys.executable, "-m", "provenloop", "run", "--headless", "-C", str(self.root)]
        with (self._workspace.logs / "background.log").open("wb") as errors:
            nowhere = subprocess.DEVNULL
            engine = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=errors, start_new_session=True)
        while engine.poll() is None and not self.is_busy():
            time.sleep(0.02)
        if engine.returncode:
            raise ProvenloopError(f"The engine did not start: {Path(errors.name).read_text(errors='replace').strip()}")

    def check_plan(self, plan: Plan) -> Plan:
        """Raise what `run` would raise before it starts; return the plan with its paths made absolute."""
        from provenloop.core.engine.budget import checked_plan
        from provenloop.core.settings import load_settings

        self._state()
        if self._workspace.settings.exists():
            load_settings(self._workspace.settings)
        return checked_plan(plan)

    def try_change(
        self,
        change: str | Path | None = None,
        *,
        claim: str | None = None,
        progress: Progress | None = None,
        stop: threading.Event | None = None,
    ) -> ExperimentRow:
        """One experiment on a patch file (a Path), a git ref (a str), the claim's patch, or the checkout's edits."""
        from provenloop.core.engine.engine import Engine
        from provenloop.core.engine.single import try_once

        self._state()
        with self._journal(progress) as journal:
            memory = self._memory()
            engine = Engine(self._workspace, journal, memory, stop or threading.Event())
            return views.row_of(try_once(engine, memory, change, memory.claim(claim) if claim else None))

    def exists(self) -> bool:
        return bool(Reader(self._workspace.journal).state.segments)

    def is_busy(self) -> bool:
        """Whether an engine, in any process, holds the session."""
        return is_held(self._workspace.lock)

    def status(self) -> SessionStatus:
        was_alive = self.is_busy()
        return views.status_of(self._state(), alive=was_alive or self.is_busy())

    def log(self) -> list[ExperimentRow]:
        """The decided experiments, oldest first."""
        return [views.row_of(experiment) for experiment in self._state().decided]

    def show(self, experiment: int) -> ExperimentDetail:
        from provenloop.core.history import detail_of

        if found := self._state().experiment(experiment):
            return detail_of(self._workspace, found)
        raise UsageError(f"There is no experiment {experiment}.", fix="'provenloop log' lists them.")

    def watch(self, until: threading.Event) -> Iterator[Overview]:
        """The session as it is now, and again after each change, until the event is set."""
        return watch(self._workspace, self._memory(), until)

    def tell(self, kind: MessageKind, text: str = "", *, wait: bool = True) -> str:
        """Send pause, resume, stop, skip or steer to the engine. Returns what came of it, in words."""
        if kind == "steer":
            if not 0 < len(text := plain(text).strip()) <= LONGEST_STEERING:
                raise UsageError(
                    f"Steering takes 1 to {LONGEST_STEERING} characters.", fix="Use --instructions for more."
                )
            refuse_keys(text, "The steering")
        if not self.is_busy():
            self._state()
            if kind == "stop":
                return "No engine is running."
            if kind != "steer":
                raise UsageError("No engine is running.", fix="Start one with 'provenloop run'.")
        inbox = Inbox(self._workspace.inbox)
        message = inbox.send(kind, text)
        deadline = time.monotonic() + (STOP_SECONDS if kind == "stop" else ANSWER_SECONDS)
        while wait and self.is_busy() and (kind == "stop" or inbox.holds(message)):
            if time.monotonic() > deadline:
                return "The engine has not answered yet; the message waits for it."
            time.sleep(0.02)
        if kind == "steer" and not self.is_busy():
            return "No engine is running; the next run will be steered."
        return "Stopped." if kind == "stop" and wait else acknowledgement(message)

    def _state(self) -> State:
        state = Reader(self._workspace.journal).state
        if state.segments:
            return state
        if not (self.root / ".git").exists():
            raise UsageError(f"{self.root} is not in a git repository.", fix="Go to one, or name it with -C.")
        raise UsageError("This repository has no session yet.", fix="Start one with 'provenloop init'.")

    def _memory(self) -> "Memory":
        from provenloop.core.memory.store import Memory

        return Memory(self._workspace.home)

    @contextmanager
    def _journal(self, progress: Progress | None) -> Iterator[Journal]:
        with open_journal(self._workspace, _listener(progress or Progress())) as journal:
            yield journal


def create_demo(folder: Path | None = None) -> tuple[Path, dict[str, Any]]:
    """Make the demo repository with its claims, or find it made. Returns its folder and the settings for `init`."""
    from provenloop.core.demo import create_demo

    return create_demo(folder)


def _listener(progress: Progress) -> Callable[[events.Entry], None]:
    def hear(entry: events.Entry) -> None:
        if isinstance(entry.event, events.StepStarted):
            progress.step(entry.event.text)
        for line in narrate(entry):
            progress.line(line)

    return hear
