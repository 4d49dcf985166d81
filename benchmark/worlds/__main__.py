import argparse

from benchmark.reporting import conclude
from benchmark.worlds.generator import FIRST_REPORTED
from benchmark.worlds.report import section
from benchmark.worlds.suite import WORLDS, measure, missed_targets

parser = argparse.ArgumentParser(prog="python -m benchmark.worlds")
parser.add_argument("--first-seed", type=int, default=FIRST_REPORTED, help="lower seeds are for tuning, and not saved")
parser.add_argument("--worlds", type=int, default=WORLDS)
options = parser.parse_args()
print(section(results := measure(options.first_seed, options.worlds)))
if options.first_seed >= FIRST_REPORTED:
    raise SystemExit(conclude("worlds", results, missed_targets(results)))
