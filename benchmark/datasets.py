"""What the benchmarks of memory share: where their data lies, and where their results go."""

import json
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
RESULTS = ROOT / "benchmark" / "results"


def records(path: Path) -> list[dict[str, Any]]:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Give the folder of the data set with --data.")
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def conclude(results: dict[str, Any], missed: list[str], output: Path) -> int:
    text = json.dumps(results | {"missed": missed}, indent=1)
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text + "\n")
    print(text, f"Missed: {'; '.join(missed)}." if missed else "All targets met.", sep="\n")
    return 1 if missed else 0
