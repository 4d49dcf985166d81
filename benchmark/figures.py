"""Means and ratios, each with a 95% interval."""

from collections.abc import Sequence
from statistics import fmean, stdev

Figure = tuple[float, float]
"""An estimate, and half the width of its interval."""


def mean(values: Sequence[float]) -> Figure:
    return round(fmean(values), 3), round(1.96 * stdev(values) / len(values) ** 0.5, 3)


def difference(ours: Sequence[float], theirs: Sequence[float]) -> Figure:
    return mean([one - other for one, other in zip(ours, theirs, strict=True)])


def ratio(tops: Sequence[float], bottoms: Sequence[float]) -> Figure:
    """Of the sums, with the delta method's interval."""
    if not (bottom := fmean(bottoms)):
        return 0.0, 0.0
    value = fmean(tops) / bottom
    residuals = [(top - value * each) / bottom for top, each in zip(tops, bottoms, strict=True)]
    return round(value, 3), mean(residuals)[1]


def shown(figure: Sequence[float], form: str = ".2f") -> str:
    return f"{figure[0]:{form}} ± {figure[1]:{form.lstrip('+')}}"
