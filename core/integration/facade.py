"""The part of the API for coding agents that drive us, for installing into them, and for checking the set-up."""

from collections.abc import Sequence
from pathlib import Path

from provenloop.core.errors import UsageError
from provenloop.core.integration.guests import GuestKnowledge, GuestSession
from provenloop.core.integration.values import Diagnosis, Installed, InstallScope
from provenloop.core.workspace import Workspace

__all__ = ["Diagnosis", "GuestKnowledge", "GuestSession", "InstallScope", "Installed", "diagnose", "install_skills"]


def install_skills(
    folder: str | Path = ".",
    *,
    agents: Sequence[str] = (),
    scope: InstallScope = "user",
    unattended: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> list[Installed]:
    """Copy the skills and add the MCP entry for these agents; by default, for those that are installed."""
    from provenloop.core.integration.configs import add_server
    from provenloop.core.integration.hosts import chosen, host
    from provenloop.core.integration.skills import copy_skills

    if scope not in ("user", "project"):
        raise UsageError(f"There is no scope '{scope}'.", fix="Use user or project.")
    project = Workspace.find(Path(folder)).root if scope == "project" else None
    hosts = [host(name, project, unattended=unattended) for name in chosen(agents)]
    folders = {each.skills.resolve(): each.skills for each in hosts}.values()
    skills = [skill for each in folders for skill in copy_skills(each, force=force, dry_run=dry_run)]
    return [*skills, *(add_server(each, force=force, dry_run=dry_run) for each in hosts)]


def diagnose(folder: str | Path = ".", *, probe: bool = False) -> list[Diagnosis]:
    """Check the set-up. Only `probe` uses the network, to ask each literature channel."""
    from provenloop.core.integration.doctor import Doctor

    return Doctor(Workspace.find(Path(folder)), probe).examine()
