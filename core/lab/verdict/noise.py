"""What past runs say about the metric: its level, its noise, and the gains that can be seen through it."""

import math
from collections.abc import Sequence

from provenloop.core.lab.verdict.scale import Scale, finite, median, paired_effect
from provenloop.core.lab.verdict.values import Effect, Pair, Reading, Rule

RECENT_REPEATS = 30
DETECTABLE_DEVIATIONS = 3.0


def level(history: Sequence[Reading], commit: str) -> float | None:
    """The commit's current value: the median of its last three runs."""
    values = [reading.value for reading in history if reading.commit == commit]
    return median(values[-3:]) if values else None


def repeats(history: Sequence[Reading]) -> list[Pair]:
    """The latest successive runs of one commit. Discarded candidates may be noisier, and are left out."""
    bests = {reading.commit for reading in history if reading.of_best}
    previous: dict[str, float] = {}
    found = []
    for reading in history:
        if reading.commit in bests:
            if reading.commit in previous:
                found.append((previous[reading.commit], reading.value))
            previous[reading.commit] = reading.value
    return found[-RECENT_REPEATS:]


def spread(repeated: Sequence[Pair], scale: Scale) -> float:
    """The deviation of one run, on the scale. Successive differences are blind to slow drift."""
    if not repeated:
        return 0.0
    return math.sqrt(math.fsum(scale.gain(*runs) ** 2 for runs in repeated) / len(repeated) / 2)


def deviation(history: Sequence[Reading], rule: Rule) -> float:
    """The noise of one run in the metric's unit; zero if no commit has given two different values."""
    repeated = repeats(history)
    if not repeated:
        return 0.0
    scale = Scale.fitting([value for runs in repeated for value in runs], rule)
    size = median(later for _, later in repeated[-3:]) if scale.logarithmic else scale.unit
    return finite(spread(repeated, scale) * size)


def least_effect(rule: Rule, reference: float, lines_added: int = 0) -> float:
    """The change that `min_effect` declares too small to matter, in the metric's unit."""
    flat = finite(rule.min_effect * (abs(reference) if rule.min_effect_relative else 1))
    rate = rule.min_effect_per_100_lines * (abs(reference) if rule.min_effect_per_100_lines_relative else 1)
    return finite(flat + finite(rate) * (max(0, lines_added) / 100))


def smallest_detectable(history: Sequence[Reading], rule: Rule) -> float:
    """The gain, in the metric's unit, that is kept about nine times in ten. It includes `min_effect`."""
    current = next((level(history, reading.commit) for reading in reversed(history) if reading.of_best), None)
    return finite(least_effect(rule, current or 0.0) + DETECTABLE_DEVIATIONS * deviation(history, rule))


def tree_offset(pairs: Sequence[Pair], rule: Rule) -> Effect | None:
    """Second tree minus first, with one commit in both; None unless they clearly measure differently."""
    differences = {second - first for first, second in pairs}
    # A coarse clock repeats one difference by chance, so agreement needs a pair more than spread does.
    needed = 3 if len(differences) > 1 else 2 if rule.noise == "none" else 4
    if len(pairs) < needed:
        return None
    clear = paired_effect(pairs, rule, confidence=0.99)
    if clear.low is None or clear.high is None or clear.low <= 0 <= clear.high:
        return None
    return paired_effect(pairs, rule)
