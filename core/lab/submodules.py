"""Submodules in a tree, taken from the user's copies of them: no network, and nothing written there."""

import shutil
from pathlib import Path

from provenloop.core.lab.git import Git

_GITLINK = "160000"


def place_submodules(checkout: Path, tree: Path) -> None:
    """Each one that the user has checked out, at the commit that the tree's own commit names."""
    if not (tree / ".gitmodules").exists():
        return
    for entry in Git(tree).paths("ls-files", "--stage"):
        details, _, path = entry.partition("\t")
        mode, commit, _ = details.split()
        source, place = checkout / path, tree / path
        if mode != _GITLINK or not (source / ".git").exists() or not Git(source).resolve(commit):
            continue
        if not (place / ".git").exists():
            shutil.rmtree(place, ignore_errors=True)
            Git(tree)("clone", "--quiet", "--shared", "--no-checkout", str(source), str(place))
        Git(place)("checkout", "--quiet", "--force", "--detach", commit)
        place_submodules(source, place)
