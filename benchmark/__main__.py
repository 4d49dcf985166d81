"""Runs the suites one after another, then fills docs/benchmarks.md from their saved figures."""

import argparse
import subprocess
import sys

from benchmark import page

parser = argparse.ArgumentParser(prog="python -m benchmark", description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"by default all: {', '.join(page.suites())}")
parser.add_argument("--page-only", action="store_true", help="measure nothing")
options = parser.parse_args()
if unknown := set(options.suites) - set(page.suites()):
    parser.error(f"there is no suite {', '.join(sorted(unknown))}")

troubled = []
for suite in [] if options.page_only else options.suites or page.suites():
    print(f"\n== {suite}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmark.{suite}"], check=False).returncode:
        troubled.append(suite)
page.draw_plots()
page.PATH.write_text(page.filled())
print(f"\nFilled {page.PATH}.")
if troubled:
    sys.exit(f"Missed a target, or could not run: {', '.join(troubled)}.")
