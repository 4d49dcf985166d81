"""How often the verdict keeps no-ops and real gains, on Gaussian noise and on recorded timings.

Run as `python -m benchmark.verdict`. docs/verdict.md explains the method.
"""

import argparse
import csv
import json
import math
import random
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from provenloop.core.lab.verdict.rule import judge
from provenloop.core.lab.verdict.values import HISTORY, Effect, Pair, Reading, Rule, Trial

ROOT = Path(__file__).resolve().parent.parent
BASELINE_RUNS = 8
EXPERIMENTS = 50
STANDARD, QUICK = Rule("lower"), Rule("lower", rigor="quick")
STRICT, SEEDED = Rule("lower", rigor="strict"), Rule("lower", noise="seed")


@dataclass(frozen=True)
class Change:
    name: str
    gain: float = 0.0  # in deviations
    noisiness: float = 1.0


NO_OP = Change("no-op")
MIXED_NO_OP = Change("no-op, mixed")
HARM_3, HARM_10 = Change("loss of 3", gain=-3), Change("loss of 10", gain=-10)
GAIN_3, GAIN_5 = Change("gain of 3", gain=3), Change("gain of 5", gain=5)
NOISY_3, NOISY_10 = Change("3x noisier", noisiness=3), Change("10x noisier", noisiness=10)
CHANGES = (NO_OP, MIXED_NO_OP, GAIN_3, GAIN_5, HARM_3, NOISY_3, NOISY_10)

# Each kind of session draws its experiments from one of these.
MIXES = (
    (NO_OP,),
    (*[MIXED_NO_OP] * 4, HARM_3, HARM_10, GAIN_3, GAIN_3, GAIN_5, GAIN_5),
    (NOISY_3, NOISY_10),
)


@dataclass(frozen=True)
class Noise:
    """Logarithms of times, each as (slow drift, the rest). Without a trace they are Gaussian."""

    name: str
    deviation: float
    trace: Sequence[tuple[float, float]] = ()

    @classmethod
    def recorded(cls, name: str, seconds: Sequence[float]) -> "Noise":
        logs = [math.log(value) for value in seconds]
        drift = [statistics.median(logs[max(0, at - 10) : at + 11]) for at in range(len(logs))]
        deviation = statistics.stdev(after - before for before, after in pairwise(logs)) / math.sqrt(2)
        return cls(name, deviation, [(slow, log - slow) for slow, log in zip(drift, logs, strict=True)])

    def replay(self, chance: random.Random) -> Iterator[tuple[float, float]]:
        while not self.trace:
            yield 0.0, chance.gauss(0, self.deviation)
        yield from self.trace[chance.randrange(len(self.trace)) :]
        while True:
            yield from self.trace


GAUSSIAN = Noise("Gaussian", deviation=0.02)


@dataclass
class Tally:
    tried: Counter[Change] = field(default_factory=Counter)
    kept: Counter[Change] = field(default_factory=Counter)
    runs: Counter[Change] = field(default_factory=Counter)

    def kept_percent(self, change: Change) -> float:
        return 100 * self.kept[change] / self.tried[change]

    def mean_runs(self, change: Change) -> float:
        return self.runs[change] / self.tried[change]


class Session:
    """A simulated lab. Every run, of either commit, takes the next value of the noise."""

    def __init__(self, noise: Noise, chance: random.Random) -> None:
        self._deviation, self._noise, self._chance = noise.deviation, noise.replay(chance), chance
        self._history: list[Reading] = []
        self._experiment, self._change = 0, NO_OP
        self._best, self._best_level = "0", 0.0
        for _ in range(BASELINE_RUNS):
            self.best()

    def attempt(self, change: Change, rule: Rule, tally: Tally) -> None:
        self._experiment, self._change = self._experiment + 1, change
        before = len(self._history)
        judgement = judge(self, rule, Trial(self._experiment, self._best), self._history[-HISTORY:])
        tally.tried[change] += 1
        tally.runs[change] += len(self._history) - before
        if judgement.keep:
            tally.kept[change] += 1
            self._best = str(self._experiment)
            self._best_level -= change.gain * self._deviation

    def best(self) -> float:
        return self._run(self._best, NO_OP)

    def candidate(self) -> float:
        return self._run(str(self._experiment), self._change)

    def pair(self) -> Pair:
        if self._chance.random() < 0.5:
            return self.best(), self.candidate()
        candidate = self.candidate()
        return self.best(), candidate

    def anchor_pair(self) -> Pair:
        return self.pair()  # no change here removes code, so the best is always a proven one

    def report(self, pairs: int, bayes_factor: float, effect: Effect) -> None:
        """Nobody watches a simulation."""

    def _run(self, commit: str, change: Change) -> float:
        drift, rest = next(self._noise)
        value = math.exp(self._best_level - change.gain * self._deviation + drift + change.noisiness * rest)
        self._history.append(Reading(self._experiment, commit, value, of_best=commit == self._best))
        return value


def simulate(noise: Noise, rule: Rule, sessions: int, seed: int) -> Tally:
    """Runs `sessions` sessions of each mix."""
    tally = Tally()
    chance = random.Random(f"{seed} {noise.name}")
    for mix in MIXES:
        for _ in range(sessions):
            session = Session(noise, chance)
            for _ in range(EXPERIMENTS):
                session.attempt(chance.choice(mix), rule, tally)
    return tally


def missed_targets(noise: Noise, tally: Tally) -> list[str]:
    most_kept = {NO_OP: 1.5, MIXED_NO_OP: 1.5, NOISY_3: 3, NOISY_10: 3}
    least_kept = {GAIN_3: 85 if noise.trace else 93, GAIN_5: 97}
    return [
        *(f"{c.name} kept over {most}%" for c, most in most_kept.items() if tally.kept_percent(c) > most),
        *(f"{c.name} kept under {least}%" for c, least in least_kept.items() if tally.kept_percent(c) < least),
        *(f"{c.name} over 3.2 runs" for c in (NO_OP, MIXED_NO_OP) if tally.mean_runs(c) > 3.2),
    ]


def recorded_noises(folder: Path) -> list[Noise]:
    noises = []
    for path in sorted(folder.glob("*.csv")):
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        noises += [Noise.recorded(f"{path.stem} {name}", [float(row[name]) for row in rows]) for name in rows[0]]
    return noises


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise-dir", type=Path, default=ROOT.parent / "shared/data/noise")
    parser.add_argument("--sessions", type=int, default=100, help="of each mix, for each row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path, default=ROOT / "benchmark/results/verdict.json")
    options = parser.parse_args()

    recorded = recorded_noises(options.noise_dir)
    if not recorded:
        print(f"No CSV files of timings in {options.noise_dir}, so only Gaussian noise is measured.\n")
    print("| Noise | Rule | " + " | ".join(change.name for change in CHANGES) + " |")
    print("|---" * (len(CHANGES) + 2) + "|")
    plan = [(noise, rule) for rule in (STANDARD, QUICK) for noise in (GAUSSIAN, *recorded)]
    rows, missed = [], []
    for noise, rule in (*plan, (GAUSSIAN, STRICT), (GAUSSIAN, SEEDED)):
        tally = simulate(noise, rule, options.sessions, options.seed)
        name = "seed" if rule == SEEDED else rule.rigor
        cells = (f"{tally.kept_percent(c):.1f}% ({tally.mean_runs(c):.1f})" for c in CHANGES)
        print(f"| {noise.name} | {name} | " + " | ".join(cells) + " |", flush=True)
        counts = {c.name: {"tried": tally.tried[c], "kept": tally.kept[c], "runs": tally.runs[c]} for c in CHANGES}
        rows.append({"noise": noise.name, "deviation": round(noise.deviation, 4), "rule": name, **counts})
        if rule == STANDARD:
            missed += [f"{noise.name}: {target}" for target in missed_targets(noise, tally)]

    print("\nEach cell: kept (mean runs).", f"Missed: {'; '.join(missed)}." if missed else "All targets met.")
    results = {"seed": options.seed, "sessions_per_mix": options.sessions, "missed": missed, "rows": rows}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(json.dumps(results, indent=1) + "\n")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
