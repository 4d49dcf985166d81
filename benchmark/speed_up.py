"""The loop on a real library: which of the differences between packaging 25.0 and 26.0 make it faster?

Run with `python -m benchmark.speed_up`. It downloads both source releases with pip. Each changed file is one
candidate, mixed with candidates that change only comments; the checks are the library's own tests.
"""

import random
import shlex
import sys
from collections import Counter
from pathlib import Path

import msgspec

from benchmark.real.libraries import PACKAGING
from benchmark.real.releases import from_pypi, pip
from benchmark.reporting import Results, conclude, table, unmet
from benchmark.scratch import Printing, make_repository, save_patch, scratch_folder
from provenloop.core import api

COMMENTED = ("version.py", "_structures.py", "utils.py", "__init__.py")
THE_SPEED_UP = "version"


def make_candidates(old: Path, new: Path, patches: Path) -> None:
    candidates = []
    for file in sorted((new / "src").rglob("*.py")):
        path = str(file.relative_to(new))
        if not (old / path).exists() or (old / path).read_bytes() != file.read_bytes():
            name = path.removeprefix("src/packaging/").removesuffix(".py").replace("/", "-")
            candidates.append((f"release-{name}", path, file.read_bytes()))
    for name in COMMENTED:
        path = f"src/packaging/{name}"
        for wording in ("faster", "tuned"):
            remark = f"# This module is now {wording}.\n".encode()
            candidates.append((f"comment-{wording}-{name[:-3]}", path, remark + (old / path).read_bytes()))
    random.Random(0).shuffle(candidates)
    for number, (name, path, content) in enumerate(candidates, 1):
        save_patch(old, path, content, patches / f"{number:02}-{name}.patch")


def section(results: Results) -> str:
    rows = results["experiments"]
    kinds = {"a file of the release": "-release-", "a comment": "-comment-"}
    statuses = {kind: Counter(row["status"] for row in rows if mark in row["title"]) for kind, mark in kinds.items()}
    tally = [(kind, ", ".join(f"{n} {status}" for status, n in each.items())) for kind, each in statuses.items()]
    kept = ", ".join(f"`{row['title'].split('-', 2)[2]}`" for row in rows if row["status"] == "keep")
    summary = f"Kept: {kept}. The total on fresh pairs is {results['total']['words']}."
    return f"{table(('Candidate', 'Outcomes'), tally)}\n\n{summary}"


def main() -> int:
    with scratch_folder() as folder:
        old, new = (from_pypi("packaging", version, folder) for version in (PACKAGING.old, PACKAGING.new))
        pip(folder, "install", "--target", "test-tools", "pretend")
        make_repository(old, {"bench.py": PACKAGING.workload, ".gitignore": "__pycache__/\n"})
        make_candidates(old, new, folder / "patches")
        python, session = shlex.quote(sys.executable), api.Session(old)
        settings = {
            "goal": "Parse and sort versions faster",
            "command": f"{python} bench.py",
            "metric": "ms",
            "unit": "ms",
            "direction": "lower",
            "scope": ["src/**"],
            "env": {"PYTHONPATH": f"src:{folder}/test-tools", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            "checks": f"{python} -m pytest -q -x -p no:cacheprovider tests",
        }
        baseline = session.init(settings, progress=Printing()).baseline
        status = session.run(api.Plan(patches=str(folder / "patches")), progress=Printing())
        rows = session.log()

    kept = [row.title[3:] for row in rows if row.status == "keep"]
    comments = [row for row in rows if "-comment-" in row.title]
    holds = {
        "the speed-up is kept": f"release-{THE_SPEED_UP}" in kept,
        "no comment is kept": all(row.status == "discard" for row in comments),
        "the total excludes zero": bool(status.total and status.total.high is not None and status.total.high < 0),
    }
    experiments = [{"title": r.title, "status": r.status, "runs": r.runs, "reason": r.reason} for r in rows]
    figures = {"baseline_ms": baseline.value, "deviation_ms": baseline.deviation, "experiments": experiments}
    return conclude("speed_up", figures | {"total": msgspec.to_builtins(status.total)}, unmet(holds))


if __name__ == "__main__":
    sys.exit(main())
