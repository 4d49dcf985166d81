"""What the engine adds to a discarded experiment, and how long `provenloop status` takes.

Run with `python -m benchmark.overhead`. Overhead is the time from one experiment's start to the next one's,
less the time for which the measured command ran; so it includes git, the journal, memory and the pages.
"""

import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmark.reporting import Results, conclude, table, unmet
from benchmark.scratch import compile_as_installed, make_repository, save_patch, scratch_folder
from provenloop.core import api

EXPERIMENTS = 30
TARGETS_MS = {"20 files": 200, "20,000 files": 1000, "status": 400}


def discard_overheads(root: Path, files: int) -> list[float]:
    filler = {f"lib/{number // 100}/{number}.py": f"VALUE = {number}\n" for number in range(files - 2)}
    make_repository(root, filler | {"value": "100\n", "bench.sh": 'echo "METRIC ms=$(cat value)"\n'})
    patches = root.with_suffix(".patches")
    for number in range(EXPERIMENTS + 1):
        save_patch(root, "value", f"{101 + number}\n".encode(), patches / f"{number}.patch")
    session = api.Session(root)
    session.init({"goal": "Overhead", "command": "sh bench.sh", "metric": "ms", "direction": "lower"})
    session.run(api.Plan(patches=str(patches)))
    details = [session.show(row.id) for row in session.log()]
    assert {detail.status for detail in details} == {"discard"}
    return [
        1000 * (following.time - detail.time - sum(run.seconds for run in detail.measurements))
        for detail, following in pairwise(details)
    ]


def status_times(root: Path) -> list[float]:
    times = []
    for _ in range(15):
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "provenloop", "status"], cwd=root, capture_output=True, check=True)
        times.append(1000 * (time.perf_counter() - started))
    return times


def section(results: Results) -> str:
    names = {name: "`provenloop status`" if name == "status" else f"a discard, in {name}" for name in TARGETS_MS}
    return table(("ms", "Median", "Worst", "Target"), [(names[key], *results[key].values()) for key in names])


def main() -> int:
    compile_as_installed()
    with scratch_folder() as folder:
        samples = {
            "20 files": discard_overheads(folder / "small", 20),
            "20,000 files": discard_overheads(folder / "large", 20_000),
            "status": status_times(folder / "small"),
        }
    figures = {
        name: {"median_ms": round(median(times)), "worst_ms": round(max(times)), "target_ms": TARGETS_MS[name]}
        for name, times in samples.items()
    }
    met = {name: figure["median_ms"] < figure["target_ms"] for name, figure in figures.items()}
    return conclude("overhead", figures, unmet(met))


if __name__ == "__main__":
    sys.exit(main())
