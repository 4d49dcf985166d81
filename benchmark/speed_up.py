"""The loop on a real library: which of the differences between packaging 25.0 and 26.0 make it faster?

Run with `python -m benchmark.real_code`. It downloads both source releases with pip. Each changed file is one
candidate, mixed with candidates that change only comments; the checks are the library's own tests.
"""

import random
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import msgspec

from benchmark.scratch import Printing, make_repository, save_patch, save_result, scratch_folder
from provenloop.core import api

OLD, NEW = "25.0", "26.0"
COMMENTED = ("version.py", "_structures.py", "utils.py", "__init__.py")
THE_SPEED_UP = "version"

BENCH = """\
import random, time
from packaging.version import Version

pick = random.Random(0)
tails = ["", "", "", "a1", "rc2", ".post1", ".dev3", "+local.7"]
texts = [".".join(str(pick.randrange(30)) for _ in range(3)) + pick.choice(tails) for _ in range(30000)]
started = time.process_time()
ordered = sorted(map(Version, texts))
print(f"METRIC ms={(time.process_time() - started) * 1000:.2f}")
print(f"METRIC versions={len(ordered)}")
"""


def download(version: str, folder: Path) -> Path:
    pip(folder, "download", "--no-deps", "--no-binary", "packaging", f"packaging=={version}")
    with tarfile.open(folder / f"packaging-{version}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"packaging-{version}"


def pip(folder: Path, *arguments: str) -> None:
    done = subprocess.run(
        [sys.executable, "-m", "pip", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"pip {arguments[0]} failed; this benchmark needs a package index.\n{done.stderr[-2000:]}")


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


def main() -> int:
    with scratch_folder() as folder:
        old, new = download(OLD, folder), download(NEW, folder)
        pip(folder, "install", "--target", "test-tools", "pretend")
        make_repository(old, {"bench.py": BENCH, ".gitignore": "__pycache__/\n"})
        make_candidates(old, new, folder / "patches")
        python, session = shlex.quote(sys.executable), api.Session(old)
        settings = {
            "goal": "Parse and sort versions faster",
            "command": f"{python} bench.py",
            "metric": "ms",
            "unit": "ms",
            "direction": "lower",
            "scope": ["src/**"],
            "limit": ["versions==baseline"],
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
    figures = {"baseline_ms": baseline.value, "deviation_ms": baseline.deviation, "kept": kept, "holds": holds}
    save_result("real_code", figures | {"total": msgspec.to_builtins(status.total), "experiments": experiments})
    for claim, held in holds.items():
        print(f"{'holds ' if held else 'MISSED'}  {claim}")
    return 0 if all(holds.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
