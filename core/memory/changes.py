"""The transactions that memory's operations make. They read the catalog and write nothing."""

from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from provenloop.core.memory import lifecycle, naming, quotation, writing
from provenloop.core.memory.catalog import Catalog, evidence
from provenloop.core.memory.document import Fields, quoted, tidy
from provenloop.core.memory.model import TRUSTED, Check, Claim, ClaimState, NewClaim, Result
from provenloop.core.memory.reading import Entry, read_entry
from provenloop.core.memory.transaction import Amendment, Transaction
from provenloop.core.text import one_line

ENGINE = "agent:provenloop"

_UNKNOWN = Check(name="", passed=None)
_FOLDERS = frozenset(filing.folder for filing in writing.FILING.values())


def staging(catalog: Catalog, new: NewClaim, digest: str, actor: str) -> tuple[str, Transaction | None]:
    """The claim's id, and the change that stages it unless memory holds it already."""
    files: dict[str, bytes] = {}
    label = one_line(new.source, 2000)
    source = None
    news: Transaction | None = None
    if known := catalog.twin(naming.source_identity(label, digest)) if label or digest else None:
        source, news = known.id, _source_news(catalog, known, new.source_checks, actor)
    elif label or digest:
        title = one_line(new.source_title, 300) or one_line(label, 300) or "Untitled source"
        source = f"paper:{naming.unique_name(title)}"
        files[naming.card_path("staging", source)] = writing.source_card(source, title, label, digest, new).encode()
    name = naming.unique_name(new.title)
    claim = Claim(
        id=f"claim:{name}",
        title=one_line(tidy(new.title), 2000),
        assertion=tidy(new.assertion),
        mechanism=one_line(tidy(new.mechanism), 2000),
        context=one_line(tidy(new.context), 2000),
        recipe=tidy(new.recipe),
        quote=tidy(new.quote),
        source=source,
        derived_from=_claim_ids(catalog, new.derived_from),
        conflicts_with=_claim_ids(catalog, new.conflicts_with),
    )
    if twin := catalog.twin(naming.claim_identity(claim, writing.patch_digest(new))):
        return twin.id, news
    claim = replace(claim, passage=quotation.locate(claim.quote, new.source_text or "") or "")
    patch_path = f"patches/{name}.patch" if new.patch else ""
    if new.patch:
        files["patches/.gitattributes"] = b"* -text\n"  # git must not convert their line ends
        files[patch_path] = new.patch
    files[naming.card_path("staging", claim.id)] = writing.claim_card(claim, new, patch_path).encode()
    details = {"state_after": "candidate", "created_files": [path for path in files if "/." not in path]}
    files |= _trail("created", claim.id, actor, "Staged as a candidate.", details)
    return claim.id, Transaction(files=files) + news


def _claim_ids(catalog: Catalog, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(catalog.find(name, only_claims=True).id for name in names))


def _source_news(catalog: Catalog, source: Entry, checks: tuple[Check, ...], actor: str) -> Transaction | None:
    """A later look-up replaces an earlier one, on the source's card and on those of its claims."""
    known = {check.name: check for check in source.facts}
    changed = {c.name: c for c in checks if c.passed is not None and c.passed != known.get(c.name, _UNKNOWN).passed}
    if not changed:
        return None
    fields = {"checks": writing.check_maps((known | changed).values())}
    amendments = [Amendment(path=source.path, new_path=source.path, fields=fields)]
    for entry in catalog.citing(source.id):
        if entry.claim and entry.claim.checks:
            fields = {"checks": writing.check_maps(changed.get(check.name, check) for check in entry.claim.checks)}
            amendments.append(Amendment(path=entry.path, new_path=entry.path, fields=fields))
    reason = " ".join(f"{check.name}: {check.detail}" for check in changed.values())
    return Transaction(files=_trail("updated", source.id, actor, reason, {}), amendments=tuple(amendments))


class Revision:
    """Collects what one transaction does to a claim's card."""

    def __init__(self, entry: Entry, claim: Claim, written: Fields) -> None:
        assert entry.claim
        self.claim = claim
        self._entry, self._written = entry, written
        self._prior = entry.claim.belief
        self._state, self._belief = entry.state, claim.belief
        self._fields: dict[str, Any] = {}
        self._sections: dict[str, str] = {}
        self._reasons: list[str] = []
        if claim.state != entry.state:
            self.move(claim.state, "The assertion was edited.")

    def move(self, state: ClaimState, reason: str) -> None:
        self._state = state
        self._reasons.append(reason)
        self._fields |= writing.state_fields(state, self.claim.assertion)
        for key in ("override_reason", "override_by", "sent_back"):
            if self._written.text(key):
                self._fields[key] = None
        # VKF wants an owner on a trusted card, and a successor only on one that is out of use.
        if state in TRUSTED and not self._written.texts("owners"):
            self._fields["owners"] = writing.OWNERS
        if state not in ("deprecated", "retired") and self._written.text("superseded_by"):
            self._fields["superseded_by"] = None

    def mark(self, **fields: Any) -> None:
        self._fields |= fields

    def note(self, reason: str) -> None:
        self._reasons.append(reason)

    def note_checks(self, checks: tuple[Check, ...], passage: str) -> None:
        was_known = {check.name for check in self.claim.checks if check.passed is not None}
        forgets = any(check.passed is None and check.name in was_known for check in checks)
        if checks == self.claim.checks or forgets:
            return
        self._fields |= writing.check_fields(self.claim, checks)
        words = {True: "passed", False: "failed", None: "not run"}
        self._reasons.append(f"Checks: {', '.join(f'{check.name} {words[check.passed]}' for check in checks)}.")
        if passage and tidy(passage) != self.claim.passage:
            self._sections["Passage"] = quoted(passage)

    def note_result(self, card: Entry) -> None:
        assert card.finding
        earlier = evidence(self.claim, self.claim.results)
        if not evidence(self.claim, [card.finding]):
            self._reasons.append(f"{card.id} tested an earlier wording.")
            return
        self._belief = lifecycle.belief(self._prior, [*earlier, card.finding])
        reason = f"{card.id}: {card.finding.summary}"
        if state := lifecycle.established(self.claim.state, card.finding, earlier):
            self.move(state, reason)
        else:
            self._reasons.append(reason)

    def transaction(self, actor: str, files: dict[str, bytes] | None = None) -> Transaction | None:
        """None if nothing would change."""
        if not self._fields and not files:
            return None
        fields = {"prior_belief": self._prior} | writing.belief_fields(self._belief) | self._fields
        amendment = Amendment(path=self._entry.path, new_path=self._new_path(), fields=fields, sections=self._sections)
        details = {
            "state_before": self._entry.state,
            "state_after": self._state,
            "belief_before": self.claim.belief,
            "belief_after": self._belief,
            "changed_fields": list(fields),
            "created_files": list(files or {}),
        }
        trail = _trail(self._action(), self.claim.id, actor, "\n".join(self._reasons), details)
        return Transaction(files=(files or {}) | trail, amendments=(amendment,))

    def _action(self) -> str:
        if self._state == self._entry.state or self._state == "candidate":
            return "updated"
        return "verified" if self._state in TRUSTED else "deprecated"

    def _new_path(self) -> str:
        """A card stays where it is if its owner filed it elsewhere, or if its path is its only id."""
        path = PurePosixPath(self._entry.path)
        if str(path.parent) in _FOLDERS and self._written.text("id"):
            return f"{writing.FILING[self._state].folder}/{path.name}"
        return self._entry.path


def recording(result: Result, revision: Revision | None) -> Transaction:
    """The experiment's card and what follows from it for the claim, as one change."""
    card_id = naming.experiment_id(result.key)
    path = naming.card_path("verified", card_id)
    text = writing.experiment_card(result, revision.claim if revision else None)
    files = {path: text.encode()}
    if revision:
        revision.note_result(read_entry(path, text))
        if change := revision.transaction(ENGINE, files):
            return change
    reason = result.summary[:2000] or result.status
    return Transaction(files=files | _trail("created", card_id, ENGINE, reason, {"created_files": [path]}))


def _trail(action: str, target: str, actor: str, reason: str, details: dict[str, Any]) -> dict[str, bytes]:
    path, text = writing.transaction_card(action=action, target=target, actor=actor, reason=reason, details=details)
    return {path: text.encode()}
