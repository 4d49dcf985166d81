"""Effects and values as the operator reads them."""

import math

from provenloop.core.lab.verdict.scale import finite
from provenloop.core.lab.verdict.values import Direction, Effect

_SMALLEST_PERCENTAGE = 0.05


def number(value: float, unit: str = "") -> str:
    """Four significant digits, or all the digits before the point: "0.9979", "1,048,576 bytes"."""
    text = f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value + 0.0:.4g}"
    return f"{text}{unit}" if unit in ("", "%") else f"{text} {unit}"


def describe(effect: Effect, direction: Direction, unit: str = "", *, timing: bool) -> str:
    """Such as "4.1% faster (2.9 to 5.3)" or "0.031 bpc lower (0.022 to 0.040)".

    The interval counts in the direction of the words, so a negative end means that the opposite may be true.
    """
    if effect.estimate == 0 and not effect.low and not effect.high:
        return "no change"
    sign = -1 if effect.estimate < 0 else 1
    ends = () if effect.low is None or effect.high is None else (effect.low, effect.high)
    amounts = [sign * effect.estimate, *sorted(sign * end for end in ends)]
    word = "lower" if effect.estimate < 0 else "higher"
    if timing and effect.relative is not None and not 0 < abs(effect.relative) * 100 < _SMALLEST_PERCENTAGE:
        amounts, unit = [finite(amount / effect.reference * 100) for amount in amounts], "%"
        word = "faster" if word == direction else "slower"
    size, *interval = _rounded_alike(amounts)
    text = f"{size}{unit} {word}" if unit in ("", "%") else f"{size} {unit} {word}"
    if effect.estimate == 0:
        text = "no change"
    return f"{text} ({interval[0]} to {interval[1]})" if ends and ends[0] != ends[1] else text


def _rounded_alike(amounts: list[float]) -> list[str]:
    """To two significant digits of the first, but not finer than is useful for the largest."""
    largest = max(map(abs, amounts))
    if not 1e-6 <= largest < 1e12:
        return [f"{amount + 0.0:.2g}" for amount in amounts]
    if all(math.isclose(amount, round(amount), rel_tol=1e-9) for amount in amounts):
        return [f"{round(amount):,}" for amount in amounts]
    decimals = max(0, 1 - math.floor(math.log10(max(abs(amounts[0]), largest / 20))))
    size, *ends = amounts
    # A tight interval gets up to two more, so that its ends differ from the estimate.
    finer = (more for more in range(decimals, decimals + 3) if all(round(e, more) != round(size, more) for e in ends))
    decimals = next(finer, decimals)
    return [f"{round(amount, decimals) + 0.0:,.{decimals}f}" for amount in amounts]
