"""The memory of one project: the only class that the rest of the engine calls."""

import re
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

from provenloop.core.errors import UsageError
from provenloop.core.files import read_bytes, read_text
from provenloop.core.memory import changes, limits, naming
from provenloop.core.memory.bundle import CARD_LIMIT, Bundle
from provenloop.core.memory.catalog import Catalog, chronological
from provenloop.core.memory.changes import Revision
from provenloop.core.memory.checks import needs_no_judge, run_checks
from provenloop.core.memory.deciding import decide, heed, is_due
from provenloop.core.memory.document import Document
from provenloop.core.memory.model import (
    TRUSTED,
    Card,
    Check,
    Claim,
    Decision,
    Finding,
    Hit,
    Judgement,
    NewClaim,
    Recorded,
    Result,
    Verification,
    parse_decision,
)
from provenloop.core.memory.reading import Entry
from provenloop.core.memory.sources import SourceTexts
from provenloop.core.memory.transaction import is_inside
from provenloop.core.text import one_line, plain


class Memory:
    """`root` is the `.autoresearch-vkf` folder. Threads may share an instance, and processes a bundle."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._bundle = Bundle(root)
        self._texts = SourceTexts(root / "sources")
        self._catalog = Catalog(self._bundle)
        self._turn = threading.Lock()
        self._all_checked_at = -1  # the catalog's generation

    def remember(self, new: NewClaim, *, actor: str) -> Claim:
        """Stages a candidate, or returns the claim that it repeats."""
        limits.check_claim(new)
        with self._writing() as catalog:
            digest = "" if new.source_text is None else self._texts.store(new.source_text)
            claim_id, change = changes.staging(catalog, new, digest, actor)
            if change:
                catalog.commit(change)
            return self._claim(claim_id)

    def verify(
        self,
        id: str,
        *,
        decision: Decision | None = None,
        reason: str = "",
        override: bool = False,
        actor: str,
    ) -> Verification:
        """Runs and records the source checks. With a decision, moves the claim if they allow it."""
        decision = None if decision is None else parse_decision(decision)
        limits.check_length("reason", reason)
        if override and decision is None:
            raise UsageError("An override needs a decision.", fix="Add --decision source_verified.")
        if override and not one_line(reason):
            raise UsageError("An override needs a reason, which the card will show.", fix="Add --reason TEXT.")
        claim_id = self.claim(id).id
        with self._writing():
            revision = self._revise(claim_id)
            if revision is None:
                raise UsageError(f"The card of {claim_id} is gone or broken.", fix="Restore it, or repair it.")
            checks, passage = self._run_checks(revision.claim)
            revision.note_checks(checks, passage)
            refusal = ""
            if decision:
                refusal = decide(revision, checks, decision, reason=reason, override=override, actor=actor)
            return self._conclude(revision, checks, actor, refusal)

    def note_judgement(self, judged: Claim, judgement: Judgement) -> Verification:
        """Records what a model made of `judged`, and verifies the claim if that and the checks allow it."""
        with self._writing() as catalog:
            revision, entry = self._revise(judged.id), catalog.get(judged.id)
            if not revision or not entry:
                raise UsageError(f"The card of {judged.id} is gone or broken.", fix="Restore it, or repair it.")
            checks, passage = self._run_checks(revision.claim)
            revision.note_checks(checks, passage)
            refusal = "The claim was edited while the model read it."
            if naming.checked_fingerprint(judged) == naming.checked_fingerprint(revision.claim):
                refusal = heed(revision, checks, judgement, sent_back=entry.sent_back)
            return self._conclude(revision, checks, f"model:{judgement.model}", refusal)

    def check(self, id: str) -> tuple[Check, ...]:
        """The source checks, recording nothing."""
        with self._reading():
            return self._run_checks(self._claim(id))[0]

    def verify_unchecked(self, *, actor: str) -> list[Verification]:
        """Checks new and edited candidates, and promotes those whose assertion is the quotation."""
        with self._reading() as catalog:
            generation = catalog.generation
            if generation == self._all_checked_at:
                return []
            due = [entry.id for entry in catalog.cards() if is_due(entry)]
        done = []
        for claim_id in due:
            with self._writing() as catalog:
                revision, entry = self._revise(claim_id), catalog.get(claim_id)
                if not revision or not entry or not is_due(entry):
                    continue
                checks, passage = self._run_checks(revision.claim)
                revision.note_checks(checks, passage)
                if not entry.sent_back and needs_no_judge(revision.claim, checks):
                    reason = "The assertion is the quotation."
                    decide(revision, checks, "source_verified", reason=reason, override=False, actor=actor)
                before = catalog.generation
                verification = self._conclude(revision, checks, actor)
                if catalog.generation != before:
                    done.append(verification)
        self._all_checked_at = generation
        return done

    def record(self, result: Result) -> Recorded:
        """Writes the experiment's card and updates its claim. A key seen before changes nothing."""
        if not one_line(result.key):
            raise UsageError("The result has no key.", fix="Give it one that no other experiment has.")
        card_id = naming.experiment_id(result.key)
        with self._writing() as catalog:
            revision = self._revise(result.claim) if result.claim else None
            if not catalog.holds(card_id):
                catalog.commit(changes.recording(result, revision))
            if revision is None:
                return Recorded(card=card_id)
            before, after = revision.claim, self._claim(revision.claim.id)
            return Recorded(
                card=card_id,
                claim=after.id,
                state_before=before.state,
                state_after=after.state,
                belief_before=before.belief,
                belief_after=after.belief,
            )

    def has_result(self, key: str) -> bool:
        with self._reading() as catalog:
            return catalog.holds(naming.experiment_id(key))

    def claims(self) -> list[Claim]:
        with self._reading() as catalog:
            return list(catalog.claims())

    def claim(self, id: str) -> Claim:
        with self._reading():
            return self._claim(id)

    def card(self, id: str) -> Card:
        with self._reading() as catalog:
            is_transaction = re.fullmatch(r"transaction:[\w-]{1,200}", id)
            entry = self._bundle.read(naming.transaction_path(id)) if is_transaction else None
            entry = entry or catalog.find(id, only_claims=False)
            state, belief = self._standing(entry)
            text = plain(read_text(self._bundle.folder / entry.path, CARD_LIMIT))
        return Card(
            id=entry.id,
            type=entry.type,
            title=entry.title,
            state=state,
            belief=belief,
            path=entry.path,
            text=text,
        )

    def patch(self, id: str) -> bytes | None:
        with self._reading() as catalog:
            entry = catalog.find(id, only_claims=True)
        if not entry.patch:
            return None
        if not is_inside(entry.patch):
            raise UsageError(f"The patch of {entry.id} lies outside the bundle.", fix=f"Correct {entry.path}.")
        return read_bytes(self._bundle.folder / entry.patch, limits.PATCH_BYTES)

    def results(self) -> list[Finding]:
        """Every experiment card, oldest first."""
        with self._reading() as catalog:
            return chronological(catalog.cards())

    def recall(self, query: str, *, limit: int = 10, include_candidates: bool = False) -> list[Hit]:
        """Trusted claims, contradicted ones and experiments. The best hit scores 1."""
        if limit < 1:
            raise UsageError(f"The limit is {limit}.", fix="Give 1 or more.")
        states = TRUSTED | {"contradicted"} | ({"candidate"} if include_candidates else set())

        def wanted(entry: Entry) -> bool:
            return entry.usable and (entry.claim is None or entry.claim.state in states)

        with self._reading() as catalog:
            found = catalog.search(query, wanted, limit)
            return [self._hit(entry, score / found[0][1]) for entry, score in found]

    def problems(self) -> list[str]:
        """Cards that are broken or were read leniently, each as 'path:line: what is wrong'."""
        with self._reading() as catalog:
            return catalog.problems()

    def revision(self) -> Hashable:
        """Differs from this instance's last answer if any card has changed since."""
        with self._reading() as catalog:
            return catalog.generation

    def close(self) -> None:
        """Releases the index. Further use opens it again."""
        with self._turn:
            self._catalog.close()

    @contextmanager
    def _reading(self) -> Iterator[Catalog]:
        with self._turn:
            self._catalog.refresh()
            yield self._catalog

    @contextmanager
    def _writing(self) -> Iterator[Catalog]:
        try:
            with self._turn, self._bundle.locked(writing=True):
                self._catalog.refresh_locked()
                yield self._catalog
        except OSError as error:
            raise UsageError(
                f"Cannot write to the memory in {self.root}: {error.strerror or error}.",
                fix="Check the folder's permissions and the free space, then try again.",
            ) from error

    def _claim(self, id: str) -> Claim:
        return self._catalog.claim(self._catalog.find(id, only_claims=True))

    def _revise(self, claim_id: str) -> Revision | None:
        known = self._catalog.get(claim_id)
        entry = known and self._catalog.reread(known)
        if not entry or not entry.claim:
            return None
        written = Document(read_text(self._bundle.folder / entry.path, CARD_LIMIT)).fields
        return Revision(entry, self._catalog.claim(entry), written)

    def _run_checks(self, claim: Claim) -> tuple[tuple[Check, ...], str]:
        source = self._catalog.get(claim.source or "")
        return run_checks(claim, self._texts.load(source.digest if source else ""), source.facts if source else ())

    def _conclude(self, revision: Revision, checks: tuple[Check, ...], actor: str, refusal: str = "") -> Verification:
        if change := revision.transaction(actor):
            self._catalog.commit(change)
        claim = self._claim(revision.claim.id)
        return Verification(claim=claim, checks=checks, moved=claim.state != revision.claim.state, refusal=refusal)

    def _standing(self, entry: Entry) -> tuple[str, float | None]:
        if entry.claim:
            return entry.claim.state, self._catalog.claim(entry).belief
        return entry.finding.outcome if entry.finding else entry.state, None

    def _hit(self, entry: Entry, score: float) -> Hit:
        state, belief = self._standing(entry)
        summary = entry.claim.assertion if entry.claim else entry.finding.summary if entry.finding else ""
        return Hit(
            id=entry.id,
            title=entry.title,
            state=state,
            score=round(score, 4),
            type=entry.type,
            belief=belief,
            summary=one_line(summary, 300),
        )
