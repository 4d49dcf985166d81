"""The screen: one run of the candidate, which decides whether pairs are worth their cost."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from provenloop.core.lab.verdict import noise
from provenloop.core.lab.verdict.values import Pair, Reading, Rule, Sampler

LEAD_ON_PAST_RUNS = 0.5  # in deviations
LEAD_ON_LATEST_RUN = 1.0
LEAD_ON_FRESH_RUN = 0.25
STALE_EXPERIMENTS = 2


class Screen(Struct, frozen=True):
    runs: Pair
    promising: bool


def exceeds(
    runs: Pair, repeated: noise.Repeats, rule: Rule, amount: float, deviations: float, *, harm: bool = False
) -> bool:
    """Whether one run gains (or loses) more than `amount` of the metric's unit plus so many deviations."""
    scale = repeated.scale(rule, runs)
    side = -1 if harm else 1
    excess = side * (scale.gain(*runs) - scale.gain_of(side * amount, runs[0]))
    return excess > deviations * repeated.spread(scale)


def screen(
    sampler: Sampler,
    rule: Rule,
    best: str,
    history: Sequence[Reading],
    repeated: noise.Repeats,
    required: Callable[[float], float],
) -> Screen:
    """`required` gives the gain that a keep must exceed, from the best commit's level."""
    candidate = sampler.candidate()

    def leads(reference: float, deviations: float) -> bool:
        return exceeds((reference, candidate), repeated, rule, required(reference), deviations)

    level = noise.level(history, best)
    if level is not None:
        if leads(level, LEAD_ON_PAST_RUNS):
            return Screen((level, candidate), promising=True)
        # A machine that has slowed down hides a gain. The latest run, of any commit, is the first sign.
        if not leads(history[-1].value, LEAD_ON_LATEST_RUN) and not _is_stale(best, history):
            return Screen((level, candidate), promising=False)
    fresh = sampler.best()
    return Screen((fresh, candidate), promising=leads(fresh, LEAD_ON_FRESH_RUN))


def _is_stale(commit: str, history: Sequence[Reading]) -> bool:
    later: set[int] = set()
    for reading in reversed(history):
        if reading.commit == commit:
            later.discard(reading.experiment)
            break
        later.add(reading.experiment)
    return len(later) >= STALE_EXPERIMENTS
