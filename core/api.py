"""The public API. The console and the commands use nothing else of `core`.

`Session` runs experiments, `Knowledge` is the memory, and `Library` reads the literature.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenloop.core.errors import CheckFailedError, ProvenloopError, SessionBusyError, UsageError
from provenloop.core.files import read_bytes
from provenloop.core.integration.facade import *
from provenloop.core.journal.narration import Line
from provenloop.core.journal.values import (
    NO_MODEL,
    Advice,
    Baseline,
    Budget,
    Level,
    MessageKind,
    Plan,
    Run,
    Segment,
    Status,
)
from provenloop.core.keys import redact
from provenloop.core.knowledge import *
from provenloop.core.lab.verdict.words import number
from provenloop.core.library import *
from provenloop.core.memory.model import (
    STATES,
    TRUSTED,
    Card,
    Check,
    Claim,
    ClaimState,
    Discrepancy,
    Hit,
    NewClaim,
    Verification,
)
from provenloop.core.pages import *
from provenloop.core.peers.facade import *
from provenloop.core.session import Progress, Session
from provenloop.core.settings import Settings
from provenloop.core.text import counted, duration, listed, one_line, plain
from provenloop.core.views import ExperimentDetail, ExperimentRow, Interval, SessionStatus, Total
from provenloop.core.watching import *

if TYPE_CHECKING:
    from provenloop.core.agents.programs.catalog import Detected

__all__ = [
    "NO_MODEL",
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
    "Discrepancy",
    "ExperimentDetail",
    "ExperimentRow",
    "Hit",
    "Interval",
    "Level",
    "Line",
    "MessageKind",
    "NewClaim",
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
    "detect_agents",
    "duration",
    "listed",
    "number",
    "one_line",
    "plain",
    "read_bytes",
    "redact",
]


def create_demo(folder: Path | None = None) -> tuple[Path, dict[str, Any]]:
    """Make the demo repository with its claims, or find it made. Returns its folder and the settings for `init`."""
    from provenloop.core.demo import create_demo

    return create_demo(folder)


def detect_agents(*, versions: bool = False) -> "list[Detected]":
    """The coding agents that `--agent` knows, and whether each is installed. Versions take seconds to ask for."""
    from provenloop.core.agents.programs.catalog import detect

    return detect(versions=versions)
