"""The console: it wires the session, the screens and the keys together."""

import asyncio
import signal
import threading
from dataclasses import dataclass
from typing import Any, ClassVar

from textual.app import App
from textual.binding import BindingType
from textual.message import Message

from provenloop.core import api
from provenloop.tui import look
from provenloop.tui.attention import Attention
from provenloop.tui.engine_host import EngineHost
from provenloop.tui.errands import Errands
from provenloop.tui.failures import explain
from provenloop.tui.screens.claim import ClaimScreen, VerifyScreen
from provenloop.tui.screens.dialogs import Choice, Field, Form, Option, explained
from provenloop.tui.screens.experiment import ExperimentScreen
from provenloop.tui.screens.help import Help
from provenloop.tui.screens.main import MainScreen
from provenloop.tui.screens.overlay import OverlayScreen
from provenloop.tui.screens.page import Page


@dataclass
class SessionChanged(Message):
    overview: api.Overview

    def can_replace(self, message: Message) -> bool:
        return isinstance(message, SessionChanged)


class Console(App[None], inherit_bindings=False):
    """With `to_prove` it first proves those settings; with `plan` it runs the loop; otherwise it only watches."""

    CSS_PATH = "console.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = []

    def __init__(
        self, session: api.Session, *, plan: api.Plan | None = None, to_prove: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.session = session
        self.overview = api.Overview()
        self.failure: api.ProvenloopError | None = None
        """For the command to print once the terminal is restored."""
        self.errands = Errands(self, api.Knowledge(session.root), self.show_failure)
        self.host = EngineHost(self.errands)
        self.attention = Attention()
        self._plan, self._to_prove = plan, to_prove
        self._closing_down = threading.Event()
        self.animation_level = "none"
        self.register_theme(look.DARK)
        self.register_theme(look.LIGHT)
        self.theme = look.DARK.name

    @property
    def pages(self) -> list[Page]:
        return [screen for screen in self.screen_stack if isinstance(screen, Page)]

    def get_default_screen(self) -> MainScreen:
        return MainScreen()

    def on_mount(self) -> None:
        self.install_screen(OverlayScreen(), "overlay")
        threading.Thread(target=self._follow, daemon=True).start()
        self.set_interval(1, lambda: self.pages[-1].masthead.tick())
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.exit)
        if settings := self._to_prove:
            self.host.start(
                lambda stop: self.session.init(settings, stop=stop), lambda _: self._run(), self._engine_failed
            )
        else:
            self._run()

    def on_unmount(self) -> None:
        self._closing_down.set()
        self.host.stop_and_wait()
        self.errands.finish()

    def _run(self) -> None:
        if (plan := self._plan) is not None:
            self.host.start(lambda stop: self.session.run(plan, stop=stop), lambda _: None, self._engine_failed)

    def _engine_failed(self, error: Exception) -> None:
        self.failure = explain(error)
        self.show_failure(self.failure)

    def _follow(self) -> None:
        for overview in self.session.watch(self._closing_down):
            self.post_message(SessionChanged(overview))

    def on_session_changed(self, message: SessionChanged) -> None:
        self.overview = message.overview
        if (page := self.pages[-1]).is_mounted:
            page.catch_up()
            page.refresh_bindings()

    def show_failure(self, error: Exception) -> None:
        self.push_screen(Choice("Error", explained(explain(error)), [Option("escape", "close")], "error"))

    def warn(self, text: str) -> None:
        self.notify(api.one_line(api.redact(text), 500), severity="warning", markup=False)

    def open_claim(self, claim: api.Claim) -> None:
        self.push_screen(ClaimScreen(claim))

    def open_state(self, state: api.ClaimState) -> None:
        self.push_screen(VerifyScreen())

    def open_experiment(self, number: int) -> None:
        self.push_screen(ExperimentScreen(number))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        state = self.overview.status.state if self.overview.status else None
        return {
            "pause": state == "running",
            "resume": state in ("paused", "pausing"),
            "start": not self.overview.alive,
        }.get(action, True)

    async def action_overlay(self) -> None:
        await (self.pop_screen() if isinstance(self.screen, OverlayScreen) else self.push_screen("overlay"))

    async def action_overlay_too(self) -> None:
        await self.action_overlay()

    async def action_verify(self) -> None:
        await self.push_screen(VerifyScreen())

    async def action_help(self) -> None:
        await self.push_screen(Help(self.pages[-1]))

    def action_pause(self) -> None:
        self.session.tell("pause", wait=False)

    def action_resume(self) -> None:
        self.session.tell("resume", wait=False)

    async def action_steer(self) -> None:
        submit = lambda values: self.session.tell("steer", values["text"], wait=False)  # noqa: E731
        await self.push_screen(Form("Steer", "For the next drafts.", [Field("text", "Steering")], "send", submit))

    def action_leave(self) -> None:
        self.exit()

    def _handle_exception(self, error: Exception) -> None:
        self.failure = explain(error)
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual's own crash screen prints local variables, keys among them. `failure` says what happened."""
