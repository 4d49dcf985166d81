"""One claim beside its source, with the checks beneath; and the queue of candidates, decided one key each."""

from collections import deque
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content

from provenloop.core import api
from provenloop.tui import claim_text
from provenloop.tui.look import MUTED, WARY, mark
from provenloop.tui.phrases import join, line, spread
from provenloop.tui.screens.dialogs import Field, Form
from provenloop.tui.screens.page import Page, key
from provenloop.tui.widgets.rows import Document, Rows

_DECISIONS = {"verify": "source_verified", "reject": "rejected", "contradict": "contradicted"}
_CHECKED_AHEAD = 3


class ClaimScreen(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("y", "decide('verify')", "verify it", "Verify the claim: its source supports it"),
        key("n", "decide('reject')", "reject", "Reject the claim"),
        key("c", "decide('contradict')", "contradict", "Mark the claim as contradicted"),
        key("Y", "explain('verify')", "", "Verify the claim, with a reason"),
        key("N", "explain('reject')", "", "Reject the claim, with a reason"),
        key("C", "explain('contradict')", "", "Contradict the claim, with a reason"),
    ]
    AUTO_FOCUS = "#statement"
    KEY_BAR = ("verify it", "reject", "contradict", "skip", "edit", "undo", "back")

    def __init__(self, claim: api.Claim | None, place: str = "claim") -> None:
        super().__init__(place)
        self.claim = claim
        self._checked: set[str] = set()
        self._statement = Document(
            "Claim", about="What is claimed. Judge whether the source supports it.", id="statement"
        )
        self._source = Document("Source", about="The passage of the source, with the quotation marked.", id="source")
        self._checks = Document(
            "Checks", about="The mechanical checks. They catch invention, but not misreading.", id="checks"
        )

    def body(self) -> ComposeResult:
        with Vertical(id="body"):
            yield Horizontal(self._statement, self._source, id="upper")
            yield self._checks

    def on_mount(self) -> None:
        self.present(self.claim)

    def present(self, claim: api.Claim | None) -> None:
        self.claim = claim
        self._statement.replace(claim_text.statement(claim) if claim else [])
        self._source.replace(claim_text.source(claim) if claim else [])
        self._checks.empty = "Checking…" if claim and claim.source else "No check has been run." if claim else ""
        self._checks.replace(claim_text.check_lines(claim.checks) if claim else [])
        if claim:
            self.check(claim)

    def check(self, claim: api.Claim) -> None:
        if claim.source and not claim.checks and claim.state == "candidate" and claim.id not in self._checked:
            self._checked.add(claim.id)
            self.console.errands.on_memory(lambda memory: memory.verify(claim.id).claim, self.renew)

    def renew(self, claim: api.Claim) -> None:
        """Takes up a newer state of a claim."""
        if self.claim and claim.id == self.claim.id:
            self.present(claim)

    async def action_decide(self, verb: str) -> None:
        if self.claim and verb == "verify" and _objection(self.claim):
            await self.action_explain(verb)
        elif self.claim:
            self.decide(self.claim, verb, "")

    async def action_explain(self, verb: str) -> None:
        if not (claim := self.claim):
            return
        objection = _objection(claim) if verb == "verify" else ""

        def submit(values: dict[str, str]) -> None:
            if objection and not values["reason"]:
                raise api.UsageError("An override needs a reason, which the card will show.")
            self.decide(claim, verb, values["reason"], override=bool(objection))

        title = "Override the checks" if objection else f"{verb.capitalize()} with a reason"
        await self.app.push_screen(Form(title, objection or claim.title, [Field("reason", "Reason")], verb, submit))

    def decide(self, claim: api.Claim, verb: str, reason: str, *, override: bool = False) -> None:
        self.console.errands.on_memory(
            lambda memory: memory.verify(claim.id, _DECISIONS[verb], reason=reason, override=override), self.decided
        )

    def decided(self, result: api.Verification) -> None:
        if result.refusal:
            self.console.warn(f"Not verified: {api.one_line(result.claim.title, 60)}. {_objection(result.claim)}")
        self.renew(result.claim)


class VerifyScreen(ClaimScreen):
    """Moves on at once; the decisions are written behind it, in order."""

    BINDINGS: ClassVar[list[BindingType]] = [key("space", "skip", "skip", "Leave the claim for later")]

    def __init__(self) -> None:
        super().__init__(None, "verify")
        self._queue: deque[api.Claim] = deque()
        self._taken: set[str] = set()
        self._done = 0
        self._claims: tuple[api.Claim, ...] | None = None
        self._coming: Rows[api.Claim] = Rows("Queue", _queue_row, about="The candidates in their order.", id="queue")
        self._coming.can_focus = False

    def body(self) -> ComposeResult:
        with Horizontal(id="frame"):
            yield self._coming
            yield from super().body()

    def show(self, overview: api.Overview) -> None:
        if overview.claims is None or overview.claims is self._claims:
            return
        self._claims = overview.claims
        candidates = {claim.id: claim for claim in overview.claims if claim.state == "candidate"}
        # The claim on screen stays, whatever became of it: the next key is meant for it.
        current = [self._queue.popleft()] if self._queue else []
        waiting = (candidates[claim.id] for claim in self._queue if claim.id in candidates)
        self._queue = deque([*current, *waiting, *(c for id, c in candidates.items() if id not in self._taken)])
        self._taken |= candidates.keys()
        self._advance()

    def action_skip(self) -> None:
        self._queue.rotate(-1)
        self._advance()

    def decide(self, claim: api.Claim, verb: str, reason: str, *, override: bool = False) -> None:
        super().decide(claim, verb, reason, override=override)
        self._queue.popleft()
        self._done += 1
        done = mark({"verify": "source_verified", "reject": "retired"}.get(verb, "contradicted"))
        self._checks.border_subtitle = join(done.label, ": ", line(api.one_line(claim.title, 45), MUTED))
        self._advance()

    def decided(self, result: api.Verification) -> None:
        super().decided(result)
        if result.refusal:
            self._done -= 1
            self._queue.append(result.claim)
            self._advance()

    def renew(self, claim: api.Claim) -> None:
        for position in range(min(len(self._queue), _CHECKED_AHEAD + 1)):
            if self._queue[position].id == claim.id:
                self._queue[position] = claim
        self._advance()

    def _advance(self) -> None:
        queue = self._queue
        self._statement.empty = "No candidate is waiting. New ones appear here as they are found; Esc goes back."
        self._statement.retitle(f"Claim {self._done + 1} of {self._done + len(queue)}" if queue else "Claim")
        self._coming.show([queue[position] for position in range(min(len(queue), 100))])
        if (first := queue[0] if queue else None) is not self.claim or not first:
            self.present(first)
        for position in range(min(len(queue), _CHECKED_AHEAD)):
            self.check(queue[position])


def _queue_row(claim: api.Claim, width: int) -> Content:
    return spread(line(claim.title, MUTED), line("✗" if claim.failed_checks else "", WARY), width)


def _objection(claim: api.Claim) -> str:
    """Why verifying it is an override; empty if it is not."""
    if claim.failed_checks:
        return " ".join(f"The {check.name} check failed. {check.detail}" for check in claim.failed_checks)
    return "" if claim.source and claim.quote else "The claim has no quotation from a source."
