"""What installing and the doctor give back. These values are public, and are printed as JSON."""

from typing import Literal

from msgspec import Struct

InstallScope = Literal["user", "project"]
Outcome = Literal["added", "updated", "unchanged", "kept", "refused"]
Health = Literal["ok", "note", "warning", "broken"]


class Installed(Struct, frozen=True, kw_only=True):
    """What became of one skill or one MCP entry; in a dry run, what would."""

    kind: Literal["skill", "mcp"]
    name: str
    """The skill's, or the agent's."""
    path: str
    outcome: Outcome
    """`kept`: the user's own version stays. `refused`: the file could not be changed safely."""
    detail: str = ""
    entry: str = ""
    """The text to add by hand, after a refusal."""


class Diagnosis(Struct, frozen=True):
    name: str
    health: Health
    detail: str
    next: str = ""
