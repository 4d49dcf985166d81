"""An experiment's runs as pairs, each with a bar that leans to the side that won."""

from collections.abc import Sequence
from itertools import groupby

from textual.content import Content

from provenloop.core import api
from provenloop.tui.figures import Figures
from provenloop.tui.look import BAD, FAINT, GOOD, MUTED
from provenloop.tui.phrases import join, line

_REACH = 8
_NAMES = {"screen": "screen", "reference": "screen", "pair": "pair"}


def evidence(runs: Sequence[api.Run], base: str, direction: str) -> list[Content]:
    """One line for each seed that was run."""
    pairs: list[tuple[str, float | None, float | None]] = []
    counted = (run for run in runs if run.purpose in _NAMES and run.value is not None)
    for (name, _), group in groupby(counted, key=lambda run: (_NAMES[run.purpose], run.seed)):
        values = {run.commit == base: run.value for run in group}
        number = 1 + sum(label.startswith("pair") for label, _, _ in pairs)
        pairs.append((f"pair {number}" if name == "pair" else name, values.get(True), values.get(False)))
    largest = max((abs(new - best) for _, best, new in pairs if best is not None and new is not None), default=0)
    figures = Figures(next((run.value for run in runs if run.value), 0), largest)
    lines = [_pair(*pair, largest, direction, figures) for pair in pairs]
    title = Content.styled(f"{'':8}{'best':>9}{'candidate':>11}{'change':>11}  {'worse':>{_REACH}} better", MUTED)
    failures = [line(f"✗ {run.purpose}: {run.failure}", BAD) for run in runs if run.failure]
    return [title, *lines, *failures] if lines else failures


def _pair(
    name: str, best: float | None, new: float | None, largest: float, direction: str, figures: Figures
) -> Content:
    shown = ["·" if value is None else figures.value(value) for value in (best, new)]
    values = join((f"{name:<8}", MUTED), f"{shown[0]:>9}{shown[1]:>11}")
    if best is None or new is None:
        return values
    is_better = (new < best) == (direction == "lower")
    length = max(1, round(abs(new - best) / largest * _REACH)) if new != best else 0
    style = MUTED if new == best else GOOD if is_better else BAD
    worse, better = ("", "■" * length) if is_better else ("■" * length, "")
    return join(values, (f"{figures.change(new - best):>11}  {worse:>{_REACH}}", style), ("│", FAINT), (better, style))
