"""How a suite saves its figures, and shows them in docs/benchmarks.md."""

import json
import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RESULTS = Path(__file__).parent / "results"

Results = dict[str, Any]


def conclude(suite: str, figures: Mapping[str, object], missed: Sequence[str] = ()) -> int:
    """Saves the figures, and returns the exit status: 1 if a target was missed."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}, Python {platform.python_version()}"
    path = RESULTS / f"{suite}.json"
    RESULTS.mkdir(exist_ok=True)
    path.write_text(json.dumps({"machine": machine, "missed": list(missed), **figures}, indent=1) + "\n")
    print(f"Saved in {path}.", f"Missed: {'; '.join(missed)}." if missed else "No target was missed.")
    return 1 if missed else 0


def unmet(targets: Mapping[str, object]) -> list[str]:
    return [target for target, met in targets.items() if not met]


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    first, *rest = (f"| {' | '.join(map(str, row))} |" for row in (head, *rows))
    return "\n".join([first, "|---" * len(head) + "|", *rest])


def folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


@contextmanager
def sheet(path: Path, width: float, height: float) -> Iterator["Axes"]:
    """A small SVG that is the same from run to run."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "provenloop", "font.size": 9}):
        figure = Figure((width, height), layout="constrained")
        axes = figure.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        yield axes
        figure.savefig(path, metadata={"Date": None})
