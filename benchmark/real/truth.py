"""Ground truth: many runs that no rule saw, made without the product."""

import os
import random
import re
import subprocess
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TypeVar

from benchmark import figures
from benchmark.real.projects import Project
from benchmark.scratch import git

ROUNDS = {"timing": 60, "seed": 12}

Key = TypeVar("Key", bound=Hashable)


def with_candidate(project: Project, candidate: str) -> Path:
    git(root := project.fresh_copy(), "apply", str(project.patch(candidate)))
    return root


def at_commit(project: Project, source: Path, commit: str) -> Path:
    git(root := project.fresh_copy(), "fetch", "-q", str(source), commit)
    git(root, "checkout", "-q", commit)
    return root


def true_gains(project: Project, trees: Mapping[Key, Path]) -> dict[Key, figures.Figure]:
    """In percent of the baseline; a tree that fails is left out. A round runs all in random order, on one seed."""
    chance, baseline = random.Random(0), project.fresh_copy()
    # The first run compiles, and does not count.
    values: dict[Path, list[float]] = {t: [] for t in (baseline, *trees.values()) if _run(project, t, 0) is not None}
    for _ in range(ROUNDS[project.settings.get("noise", "timing")]):
        seed = chance.randrange(2**31)
        for tree in chance.sample(list(values), len(values)):
            value = _run(project, tree, seed)
            assert value is not None, f"{tree} ran at first, and failed later"
            values[tree].append(value)
    return {
        key: figures.ratio(
            [100 * (before - after) for before, after in zip(values[baseline], values[tree], strict=True)],
            values[baseline],
        )
        for key, tree in trees.items()
        if tree in values
    }


def _run(project: Project, tree: Path, seed: int) -> float | None:
    command, env = project.settings["command"], os.environ | {"PROVENLOOP_SEED": str(seed)}
    done = subprocess.run(command, shell=True, cwd=tree, env=env, capture_output=True, text=True, check=False)
    printed = re.search(rf"METRIC {project.settings['metric']}=([\d.]+)", done.stdout)
    return float(printed[1]) if printed and not done.returncode else None
