"""What needs the operator."""

from textual.content import Content

from provenloop.core import api
from provenloop.tui.look import BAD, WARY
from provenloop.tui.phrases import hint, join, line, separated


class Attention:
    def __init__(self) -> None:
        self._claims: tuple[api.Claim, ...] | None = None
        self._candidates = 0

    def notice(self, overview: api.Overview) -> Content:
        if overview.claims is not self._claims:
            self._claims = overview.claims
            self._candidates = sum(claim.state == "candidate" for claim in overview.claims or ())
        status, notes = overview.status, []
        if status and status.state in ("interrupted", "failed"):
            notes.append(join(line("✗ No engine is running", f"bold {BAD}"), " ", hint("r", "resumes")))
        if self._candidates:
            notes.append(join(line(f"○ {api.counted(self._candidates, 'claim')} to verify", WARY), " ", hint("v", "")))
        return separated(notes)
