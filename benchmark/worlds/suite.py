"""Every strategy in every world, summed up by cell."""

from collections.abc import Mapping, Sequence
from itertools import compress, product
from typing import Any

from benchmark import figures
from benchmark.reporting import Results, unmet
from benchmark.worlds.generator import DRAFT_COSTS, KINDS, NOISES, ONE_IN, PRIORS, generate
from benchmark.worlds.night import Outcome, spend_night
from benchmark.worlds.strategies import ABLATIONS, OPPONENTS, Provenloop

OURS = "provenloop"
WORLDS, ABLATED = 5 * len(KINDS), 2 * len(KINDS)

Nights = Mapping[str, Sequence[Outcome]]


def measure(first_seed: int, count: int = WORLDS, ablated: int = ABLATED) -> dict[str, Any]:
    worlds = [generate(seed) for seed in range(first_seed, first_seed + count)]
    makers = {OURS: Provenloop, **OPPONENTS}
    nights = {name: [spend_night(world, make(world)) for world in worlds] for name, make in makers.items()}
    without = {part: [spend_night(w, make(w)) for w in worlds[:ablated]] for part, make in ABLATIONS.items()}

    def cell(**traits: object) -> dict[str, Any]:
        inside = [all(getattr(world, name) == value for name, value in traits.items()) for world in worlds]
        return {"traits": traits, **_compare(_among(nights, inside))}

    axes = {"priors": PRIORS, "one_in": ONE_IN, "noise": NOISES, "draft_cost": DRAFT_COSTS}
    whole = nights[OURS][:ablated]
    return {
        "first_seed": first_seed,
        "overall": cell(),
        "margins": [cell(**{axis: value}) for axis, values in axes.items() for value in values],
        "cells": [cell(priors=p, one_in=o, noise=n) for p, o, n in product(PRIORS, ONE_IN, NOISES)],
        "ablated_worlds": len(whole),
        "ablation": {
            part: _summary(each) | {"change": figures.difference(_gains(each), _gains(whole))}
            for part, each in {"nothing": whole, **without}.items()
        },
    }


def missed_targets(results: Results) -> list[str]:
    cells = results["cells"]
    behind = sum(cell["lead"][0] <= 0 for cell in cells)
    return unmet(
        {
            "1.5× blind": results["overall"]["times"]["blind"][0] >= 1.5,
            f"first place, in {behind} of {len(cells)} cells": not behind,
        }
    )


def _among(nights: Nights, inside: Sequence[bool]) -> Nights:
    return {name: list(compress(each, inside)) for name, each in nights.items()}


def _compare(nights: Nights) -> dict[str, Any]:
    ours = _gains(nights[OURS])
    rival = max(OPPONENTS, key=lambda name: sum(_gains(nights[name])))
    return {
        "worlds": len(ours),
        "strategies": {name: _summary(each) for name, each in nights.items()},
        "times": {name: figures.ratio(ours, _gains(nights[name])) for name in OPPONENTS},
        "rival": rival,
        "lead": figures.difference(ours, _gains(nights[rival])),
    }


def _summary(nights: Sequence[Outcome]) -> dict[str, figures.Figure]:
    return {
        "gain": figures.mean(_gains(nights)),
        "junk": figures.ratio([night.junk for night in nights], [night.keeps for night in nights]),
        "junk_keeps": figures.mean([night.junk for night in nights]),
        "overclaimed": figures.difference([night.claimed for night in nights], _gains(nights)),
        "experiments": figures.mean([len(night.gains) - 1 for night in nights]),
    }


def _gains(nights: Sequence[Outcome]) -> list[float]:
    return [night.gain for night in nights]
