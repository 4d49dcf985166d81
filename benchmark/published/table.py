"""The published table's figures, each counted from the ideas that a policy tried."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, stdev
from typing import Any

from benchmark.published import original
from benchmark.published.original import Row, World
from benchmark.published.ours import provenloop
from benchmark.reporting import Results, table, unmet

SEEDS = 500
POLICIES: dict[str, Callable[[World, int], list[Row]]] = {
    "blind": original.blind,
    "memory": original.memory,
    "provenloop": provenloop,
    "provenloop, charged": partial(provenloop, charged=True),
}


def figures(world: World, seed: int, tried: Sequence[Row]) -> dict[str, float]:
    best = max(0, *(original.shown(row, seed) for row in tried))
    return {
        "Best improvement": best,
        "Unique mechanisms": len({row.mechanism for row in tried}),
        "Wasted experiments": len(tried) - len(set(tried)),
        "Dead ends retried": max(0, len({row for row in tried if row.role == "dead"}) - 1),
        "Synthesised ideas": sum(row.role in ("combo", "dud") for row in tried),
        "Found optimum": best >= world.optimum,
    }


def column(world: World, policy: str, seeds: int = SEEDS) -> dict[str, tuple[float, float]]:
    """Each figure's mean, and half the width of its 95% interval."""
    nights = [figures(world, seed, POLICIES[policy](world, seed)) for seed in range(seeds)]
    series = {name: [float(night[name]) for night in nights] for name in nights[0]}
    return {name: (round(fmean(all), 4), round(1.96 * stdev(all) / seeds**0.5, 4)) for name, all in series.items()}


def measure(seeds: int = SEEDS) -> dict[str, Any]:
    tables = {world.name: {name: column(world, name, seeds) for name in POLICIES} for world in original.worlds()}
    return {"seeds": seeds, "worlds": tables}


def missed_targets(results: Results) -> list[str]:
    targets = {}
    for (world, columns), least in zip(results["worlds"].items(), (0.129, 0.149), strict=True):
        ours = {name: mean for name, (mean, _) in columns["provenloop"].items()}
        targets[f"{world}: {least}"] = ours["Best improvement"] >= least
        targets[f"{world}: no repeats"] = not ours["Wasted experiments"]
        targets[f"{world}: under 1.0 dead ends retried"] = ours["Dead ends retried"] < 1
    return unmet(targets)


def section(results: Results) -> str:
    tables = []
    for world, columns in results["worlds"].items():
        rows = [(name, *(_cell(name, *each[name]) for each in columns.values())) for name in columns["blind"]]
        tables.append(table((f"{world}, {results['seeds']} seeds", *columns), rows))
    return "\n\n".join(tables)


def _cell(name: str, mean: float, margin: float) -> str:
    form = {"Best improvement": ".4f", "Found optimum": ".1%"}.get(name, ".3f")
    return f"{mean:{form}} ± {margin:{form}}" if margin else f"{mean:{form}}"
