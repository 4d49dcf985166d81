"""Numbers with one precision, so that a column of them lines up."""

import math

from provenloop.core import api

_MOST_DECIMALS = 6


class Figures:
    """Four digits of `level`, and more if `resolution` needs them."""

    def __init__(self, level: float, resolution: float = 0.0) -> None:
        self._decimals = max(_decimals_for(level or resolution or 1, 4), _decimals_for(resolution, 1))

    def value(self, number: float) -> str:
        is_extreme = self._decimals > _MOST_DECIMALS or abs(number) >= 1e9
        return (api.number(number) if is_extreme else f"{number:z,.{self._decimals}f}").replace("-", "−")

    def change(self, number: float) -> str:
        text = self.value(number + 0.0)
        return f"+{text}" if number > 0 and text.strip("0.") else text


def _decimals_for(number: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(number)))) if 0 < abs(number) < math.inf else 0
