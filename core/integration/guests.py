"""The session and the memory as an outside agent may use them: with less say than the operator has."""

from typing import Any

from msgspec.structs import replace

from provenloop.core.errors import UsageError
from provenloop.core.journal.reader import Reader
from provenloop.core.journal.values import Segment
from provenloop.core.knowledge import Knowledge
from provenloop.core.memory.model import PROVEN, Claim, NewClaim, Promotion, Verification, parse_decision
from provenloop.core.session import Session
from provenloop.core.settings import revise_settings

AGENT = "agent:mcp"


class GuestSession(Session):
    def segment(self) -> Segment | None:
        """The set-up in force; None if there is no session, or it is closed."""
        state = Reader(self._workspace.journal).state
        return state.segment if state.segments and not state.closed else None

    def is_set_up_as(self, settings: dict[str, Any]) -> bool:
        """Whether `init` with these would change no setting."""
        segment = self.segment()
        return segment is not None and revise_settings(self._workspace.settings, settings) == segment.settings

    def checkout_lacks_keeps(self) -> bool:
        """Whether the best commit has a keep that was made outside the checkout, and has not been brought into it."""
        from provenloop.core.lab.git import Git

        made_elsewhere = [keep.decision for keep in self._state().keeps if not keep.draft.checkout]
        commit = made_elsewhere and made_elsewhere[-1] and made_elsewhere[-1].commit
        return bool(commit and not Git(self.root).is_ancestor(commit, "HEAD"))

    def has_unmeasured_edits(self) -> bool:
        """Whether the checkout has new edits, and they are not those of the held verdict."""
        from provenloop.core.engine.single import from_checkout

        self._open_state()
        with self._engine(None, None) as engine:
            try:
                snapshot = from_checkout(engine.git, engine.state, None).checkout
            except UsageError as error:
                if "no new edits" in error.cause:
                    return False
                raise
            held = (each.draft.checkout for each in engine.state.open.values() if each.held)
            return all(engine.git.tree_of(str(snapshot)) != engine.git.tree_of(str(each)) for each in held)

    def record_failure(self) -> None:
        """Record a held failure and restore nothing, since the agent has mended those very edits."""
        with self._engine(None, None) as engine:

            def conclude() -> None:
                for each in list(engine.state.open.values()):
                    if each.held and each.held.status != "keep":
                        engine.conclude(each.id, each.held)

            engine.do(conclude)


class GuestKnowledge(Knowledge):
    """Every change is signed as an agent's, and no check can be overridden."""

    def share(self, id: str) -> Promotion:
        return self.promote(id, actor=AGENT)

    def stage(self, claim: NewClaim) -> Claim:
        origin = claim.origin if claim.origin != "operator" else "literature" if claim.source else "model"
        return self.remember(replace(claim, origin=origin), actor=AGENT)

    def review(self, id: str, decision: str | None = None, reason: str = "") -> Verification:
        """Run the checks. A decision moves the claim only as far as a model's word can."""
        if not (claim := self.claim(id)).usable:
            raise UsageError(f"The access rules of {claim.id} keep it from models.", fix="Leave it to the operator.")
        checked = self.verify(claim.id, actor=AGENT)
        if not decision:
            return checked
        if refusal := self._objection(checked, parse_decision(decision)):
            return replace(checked, refusal=refusal)
        if not reason.strip():
            raise UsageError("A decision needs a reason.", fix="Say in one sentence what you checked.")
        return self.verify(claim.id, decision, reason=reason, actor=AGENT)

    def _objection(self, checked: Verification, decision: str) -> str:
        from provenloop.core.memory.checks import may_be_judged, objection
        from provenloop.core.memory.document import Document

        claim = checked.claim
        if decision == "candidate":
            return "Only the operator can reopen a claim."
        if claim.state in PROVEN:
            return "A measurement established it; only another one, or the operator, can change that."
        if decision != "source_verified" or claim.state != "candidate":
            return ""
        if Document(self.card(claim.id).text).fields.flag("sent_back"):
            return "The operator sent it back, so only the operator can verify it."
        if not may_be_judged(claim, checked.checks):
            why = objection(claim, checked.checks) or "The source's text is not stored, so the quotation is unchecked."
            return f"{why} Only the operator can override that."
        return ""
