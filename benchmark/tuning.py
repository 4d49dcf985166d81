"""`run --tune` beside plain Optuna and random search, on two real training jobs.

Run as `python -m benchmark.tuning`. docs/benchmarks.md has the method.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import optuna

from benchmark.libraries.library import PYTHON
from benchmark.libraries.releases import cached, pip
from benchmark.reporting import Results, conclude, table
from benchmark.scratch import compile_as_installed, git, make_repository, scratch_folder
from provenloop.core import api
from provenloop.core.model.knobs import Knob
from provenloop.core.verdict import student

RUNS, FRESH_SEEDS = 100, 20
EXPERIMENTS = 80  # Proofs and the total take the rest of the runs.
OURS, OPTUNA, RANDOM = "provenloop", "plain Optuna", "random search"
SESSIONS = 10
SAMPLERS = {OPTUNA: optuna.samplers.TPESampler, RANDOM: optuna.samplers.RandomSampler}


@dataclass(frozen=True)
class Job:
    folder: str
    script: str
    metric: str
    file: str
    ranges: tuple[str, ...]

    @property
    def knobs(self) -> list[str]:
        return [f"{self.file}:{each}" for each in self.ranges]


JOBS = {
    "demo": Job(
        "demo/project",
        "evaluate.py",
        "val_bpc",
        "model.py",
        ("LEARNING_RATE=0.01..3.0:log", "CONTEXT=2..8", "EMBEDDING=4..24:log", "HIDDEN=16..96:log"),
    ),
    "digits": Job(
        "digits",
        "train.py",
        "val_loss",
        "config.toml",
        ("learning_rate=0.003..1.0:log", "momentum=0.0..0.98", "weight_decay=0.00001..0.1:log", "hidden=8..128:log"),
    ),
}


def _fetch_digits(name: str, version: str, folder: Path) -> Path:
    pip(folder, "install", "--target", "packages", "scikit-learn")
    script, env = Path(__file__).with_name("digits") / "get_data.py", os.environ | {"PYTHONPATH": "packages"}
    subprocess.run([sys.executable, script], cwd=folder, env=env, check=True)
    return folder / "data"


def loss(job: Job, root: Path, seed: int) -> float:
    env = os.environ | {"PROVENLOOP_SEED": str(seed), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, job.script], cwd=root, env=env, capture_output=True, text=True, check=False)
    return math.nan if done.returncode else float(re.findall(rf"METRIC {job.metric}=(\S+)", done.stdout)[-1])


def true_loss(job: Job, root: Path, number: int) -> float:
    """Each session has its own seeds, or their luck would shift the truth of all sessions alike."""
    return fmean(loss(job, root, 10**6 * (number + 1) + seed) for seed in range(FRESH_SEEDS))


def by_provenloop(job: Job, root: Path, start: float, number: int) -> Results:
    session, links = api.Session(root), ["data"] * (root / "data").exists()
    settings = {"goal": "Lower the loss", "command": f"{PYTHON} {job.script}", "metric": job.metric, "link": links}
    session.init(settings | {"direction": "lower", "noise": "seed", "scope": [job.file], "knob": job.knobs})
    status = session.run(api.Plan(tune=True, budget=api.Budget(max_experiments=EXPERIMENTS)))
    (root / job.file).write_bytes(git(root, "show", f"{status.branch}:{job.file}"))
    truth, total = true_loss(job, root, number), status.total
    return {
        "truth": truth,
        "claimed": status.best,
        "runs": sum(row.runs for row in session.log()) + (total.runs if total else 0),
        "covered": bool(total and total.low <= truth - start <= total.high),
    }


def by_sampler(job: Job, root: Path, method: str, number: int) -> Results:
    """As people use it: one run a trial, the defaults as the first trial, and the best trial as the result."""
    knobs, text = [*map(Knob.parse, job.knobs)], (root / job.file).read_text()

    def write(values: Mapping[str, float]) -> None:
        line = rf"(?m)^({'|'.join(values)}) = \S+"
        (root / job.file).write_text(re.sub(line, lambda found: f"{found[1]} = {values[found[1]]}", text))

    def objective(trial: optuna.Trial) -> float:
        for knob in knobs:
            suggest = trial.suggest_int if knob.is_integer else trial.suggest_float
            suggest(knob.name, knob.low, knob.high, log=knob.log)
        write(trial.params)
        return loss(job, root, RUNS * number + trial.number)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=SAMPLERS[method](seed=number))
    study.enqueue_trial({knob.name: float(re.findall(rf"(?m)^{knob.name} = (\S+)", text)[0]) for knob in knobs})
    study.optimize(objective, RUNS)
    write(study.best_params)
    return {"truth": true_loss(job, root, number), "claimed": study.best_value, "runs": RUNS}


def sessions(name: str, number: int) -> list[Results]:
    job, found = JOBS[name], []
    with scratch_folder() as folder:
        source, root = Path(__file__).parent / job.folder, folder / name
        shutil.copytree(source, root, ignore=shutil.ignore_patterns("__pycache__"))
        make_repository(root, {})
        if name == "digits":
            shutil.copytree(cached(_fetch_digits, "digits", "1998"), root / "data")
        start = true_loss(job, root, number)
        for method in (OURS, *SAMPLERS):
            if method == OURS:
                result = by_provenloop(job, root, start, number)
            else:
                result = by_sampler(job, root, method, number)
            git(root, "checkout", "-q", job.file)
            found.append({"job": name, "method": method, "start": start, **result})
            print(found[-1], flush=True)
    return found


def _of(results: Results, job: str, method: str, figure: str) -> list[float]:
    return [each[figure] for each in results["sessions"] if (each["job"], each["method"]) == (job, method)]


def _mean(values: Sequence[float]) -> tuple[float, float]:
    return fmean(values), student.critical(0.95, len(values) - 1) * stdev(values) / math.sqrt(len(values))


def _difference(these: Sequence[float], those: Sequence[float]) -> tuple[float, float]:
    return _mean([one - other for one, other in zip(these, those, strict=True)])


def missed_targets(results: Results) -> Iterator[str]:
    for job in JOBS:
        ours, by_optuna, by_chance = (_of(results, job, method, "truth") for method in (OURS, *SAMPLERS))
        if len(ours) < SESSIONS:
            yield f"{job}: {SESSIONS} sessions measured (only {len(ours)})"
        behind, error = _difference(ours, by_optuna)
        if behind > error:
            yield f"{job}: as good as {OPTUNA}"
        if fmean(ours) >= fmean(by_chance):
            yield f"{job}: better than {RANDOM}"
        if fmean(_of(results, job, OURS, "covered")) < 0.8:
            yield f"{job}: the truth within the claimed interval"


def section(results: Results) -> str:
    rows = []
    for job in JOBS:
        for method in (OURS, *SAMPLERS):
            start, truth, claimed, runs = (_of(results, job, method, f) for f in ("start", "truth", "claimed", "runs"))
            covered = f"{sum(_of(results, job, method, 'covered'))} of {len(truth)}" if method == OURS else ""
            figures = "{:.4f} ± {:.4f}".format(*_mean(truth)), "{:+.4f} ± {:.4f}".format(*_difference(claimed, truth))
            rows.append((job, method, f"{fmean(runs):.0f}", f"{fmean(start):.4f}", *figures, covered))
    head = ("Job", "Method", "Runs", "Loss before", "True loss after", "Claimed less true", "Truth in the interval")
    return table(head, rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=SESSIONS, help="of each method, on each job")
    options = parser.parse_args()
    compile_as_installed()
    cached(_fetch_digits, "digits", "1998")
    plan = [(name, number) for number in range(options.sessions) for name in JOBS]
    with ProcessPoolExecutor() as pool:
        results = {"sessions": [each for found in pool.map(sessions, *zip(*plan, strict=True)) for each in found]}
    print(section(results))
    return conclude("tuning", results, list(missed_targets(results)))


if __name__ == "__main__":
    raise SystemExit(main())
