import argparse
import json
import random

from benchmark.real import truth
from benchmark.real.projects import NAMES, NO_OP, make_project
from benchmark.real.report import section
from benchmark.real.rules import RULES, Outcome
from benchmark.reporting import RESULTS, Results, conclude
from benchmark.scratch import scratch_folder

ORDERS = 3


def compare(name: str, orders: int) -> Results:
    with scratch_folder() as folder:
        project = make_project(name, folder)
        outcomes: dict[str, list[Outcome]] = {rule: [] for rule in RULES}
        for seed in range(orders):
            order = random.Random(seed).sample(project.candidates, len(project.candidates))
            for rule, session in RULES.items():
                outcomes[rule].append(outcome := session(project, order))
                print(f"{name}, {rule}: {outcome.runs} runs, kept {', '.join(outcome.kept) or 'nothing'}", flush=True)
        ends = {_effective(outcome.kept): outcome for each in outcomes.values() for outcome in each}
        trees = {kept: truth.at_commit(project, each.root, each.commit) for kept, each in ends.items() if kept}
        trees |= {kept: truth.with_candidate(project, c) for c in project.candidates if (kept := _effective([c]))}
        gains = truth.true_gains(project, trees) | {frozenset[str](): (0.0, 0.0)}
        return {
            "candidates": {candidate: gains.get(_effective([candidate])) for candidate in project.candidates},
            "sessions": {
                rule: [
                    {"kept": o.kept, "true": gains[_effective(o.kept)], "claimed": 100 * o.claimed, "runs": o.runs}
                    for o in each
                ]
                for rule, each in outcomes.items()
            },
        }


def _effective(kept: list[str]) -> frozenset[str]:
    return frozenset(candidate for candidate in kept if not candidate.startswith(NO_OP))


parser = argparse.ArgumentParser(prog="python -m benchmark.real")
parser.add_argument("--project", choices=NAMES, action="append", help="the others keep their saved figures")
parser.add_argument("--orders", type=int, default=ORDERS, help="sessions of each rule")
options = parser.parse_args()
measured = {name: compare(name, options.orders) for name in options.project or NAMES}
saved = RESULTS / "real.json"
projects = (json.loads(saved.read_text())["projects"] if saved.exists() else {}) | measured
print(section(results := {"projects": {name: projects[name] for name in NAMES if name in projects}}))
conclude("real", results)
