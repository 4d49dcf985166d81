"""True gain per hour at 1, 2, 4 and 8 slots, in real sessions whose command only waits.

Run with `python -m benchmark.slots [IDEAS]`. Every session gets the same ideas, as patch files. The sessions run
side by side, since they hardly compute.
"""

import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmark.reporting import Results, conclude, table, unmet
from benchmark.scratch import make_repository, save_patch, scratch_folder
from provenloop.core import api

SLOTS = (1, 2, 4, 8)
IDEAS = 150
RUN_SECONDS = 2.0
IDEA_SIZE = 3.0  # in deviations of the noise, which is 1
# Each file in ideas/ holds its true effect. The noise ignores PROVENLOOP_SEED, as a timing's does.
BENCH = f"""sleep {RUN_SECONDS}
awk -v seed=$SRANDOM 'BEGIN {{ srand(seed % 2147483647) }} {{ sum += $1 }}
    END {{ print "METRIC score=" 10000 + sum + sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }}' ideas/*
"""


def true_gains(ideas: int) -> list[float]:
    """A fifth help, two fifths do nothing and two fifths hurt, with exponential sizes."""
    chance = random.Random(0)
    gains = [sign * chance.expovariate(1 / IDEA_SIZE) for sign in (1, 0, 0, -1, -1) * (ideas // 5)]
    chance.shuffle(gains)
    return gains


def session_with(ideas: int, slots: int) -> dict[str, float]:
    gains = true_gains(ideas)
    with scratch_folder() as folder:
        root, patches = folder / "repository", folder / "patches"
        make_repository(root, {"bench.sh": BENCH, "ideas/none": "0\n"})
        for number, gain in enumerate(gains):
            save_patch(root, f"ideas/{number}", f"{gain}\n".encode(), patches / f"{number:04}.patch")
        session = api.Session(root)
        settings = {"goal": "Score", "command": "bash bench.sh", "metric": "score", "direction": "higher"}
        session.init(settings | {"env": {"CUDA_VISIBLE_DEVICES": "-1"}})
        clock = _Clock()
        session.run(api.Plan(patches=str(patches), slots=slots), progress=clock)
        kept = [gains[int(row.title)] for row in session.log() if row.status == "keep"]
    hours = (clock.last_decision - clock.started) / 3600
    return {
        "slots": slots,
        "minutes": 60 * hours,
        "keeps": len(kept),
        "junk_keeps": sum(gain <= 0 for gain in kept),
        "true_gain": sum(kept),
        "gain_per_hour": sum(kept) / hours,
    }


class _Clock(api.Progress):
    """Stops at the last decision: measuring the total afterwards takes the same time with any number of slots."""

    def __init__(self) -> None:
        self.started = self.last_decision = time.monotonic()

    def line(self, line: api.Line) -> None:
        if line.text.startswith("#"):
            self.last_decision = time.monotonic()


def speed_up(results: Results, session: dict[str, float]) -> float:
    return float(session["gain_per_hour"] / results["sessions"][0]["gain_per_hour"])


def section(results: Results) -> str:
    cells = "{slots} {minutes:.1f} {keeps} {junk_keeps} {true_gain:.1f} {gain_per_hour:.0f}"
    rows = [(*cells.format_map(each).split(), f"{speed_up(results, each):.1f}×") for each in results["sessions"]]
    return table(("Slots", "Minutes", "Keeps", "Junk keeps", "True gain", "Gain per hour", "Against one slot"), rows)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else IDEAS
    with ProcessPoolExecutor(len(SLOTS)) as pool:
        sessions = list(pool.map(partial(session_with, count), SLOTS))
    print(section(figures := {"ideas": count, "sessions": sessions}))
    sys.exit(conclude("slots", figures, unmet({"4× at 8 slots": speed_up(figures, sessions[-1]) >= 4})))
