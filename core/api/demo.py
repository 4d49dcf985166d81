"""The demo: its repository, and how it is run."""

from pathlib import Path
from typing import Any

from provenloop.core.api.memory import Knowledge
from provenloop.core.base.workspace import Workspace
from provenloop.core.memory.model import NewClaim
from provenloop.core.model.records import Plan
from provenloop.core.model.settings_file import load_settings


def create_demo(folder: Path | None = None) -> tuple[Path, dict[str, Any]]:
    """Make the demo repository with its claims, or find it made. Returns its folder and the settings for `init`."""
    from provenloop.core.commands.demo import create_demo

    def remember(root: Path, claim: NewClaim, source: Path) -> None:
        Knowledge(root).remember(claim, source_file=source, actor="agent:provenloop")

    return create_demo(folder, remember)


def demo_plan(folder: Path) -> Plan:
    """How the demo in that folder is run. A demo that an earlier release made has no knobs."""
    from provenloop.core.commands.demo import demo_plan

    settings = Workspace(folder).settings
    return demo_plan(has_knobs=not settings.exists() or bool(load_settings(settings).knob))
