"""What the console remembers of its last use: what the operator had seen, and the theme."""

from contextlib import suppress
from pathlib import Path

import msgspec

from provenloop.core.files import write_atomically
from provenloop.core.workspace import Workspace


class Visit(msgspec.Struct, frozen=True):
    version: int = 1
    time: float = 0.0
    experiments: int = 0
    theme: str = ""

    @classmethod
    def load(cls, root: Path) -> "Visit":
        try:
            return msgspec.json.decode(_path(root).read_bytes().removeprefix(b"\xef\xbb\xbf"), type=cls)
        except (OSError, ValueError):
            return cls()  # Only a convenience: nothing is lost with it.

    def save(self, root: Path) -> None:
        """Makes no session folder where there is none."""
        if _path(root).parent.is_dir():
            with suppress(OSError):
                write_atomically(_path(root), msgspec.json.encode(self), durable=False)


def _path(root: Path) -> Path:
    return Workspace(root).session / "console.json"
