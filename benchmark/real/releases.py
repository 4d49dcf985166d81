"""Public releases, fetched at run time."""

import subprocess
import sys
import tarfile
from pathlib import Path


def pip(folder: Path, *arguments: str) -> None:
    _fetch(folder, sys.executable, "-m", "pip", *arguments)


def from_pypi(name: str, version: str, folder: Path) -> Path:
    """The source release."""
    pip(folder, "download", "--no-deps", "--no-binary", name, f"{name}=={version}")
    with tarfile.open(folder / f"{name}-{version}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"{name}-{version}"


def from_npm(name: str, version: str, folder: Path) -> Path:
    _fetch(folder, "npm", "pack", f"{name}@{version}")
    with tarfile.open(folder / f"{name}-{version}.tgz") as archive:
        archive.extractall(folder, filter="data")
    return (folder / "package").rename(folder / f"{name}-{version}")


def _fetch(folder: Path, *command: str) -> None:
    try:
        subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    except FileNotFoundError:
        sys.exit(f"{command[0]} is not installed, and this benchmark needs it.")
    except subprocess.CalledProcessError as failure:
        sys.exit(f"A download failed; this benchmark needs a package index.\n{failure.stderr[-2000:]}")
