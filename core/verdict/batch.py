"""Batches: where runs are what costs, one run carries several undecided changes, and each gets its own effect."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from provenloop.core.base.text import counted
from provenloop.core.model.effects import ComparisonResult, Effect, Rule, Verdict
from provenloop.core.verdict import noise, student
from provenloop.core.verdict.policy import policy_of
from provenloop.core.verdict.scale import Scale

if TYPE_CHECKING:
    from provenloop.core.verdict.regression import Array, Regression

MOST_UNDECIDED, MOST_WINNERS, LONGEST_WAIT, MOST_RUNS = 6, 4, 25, 16
# In standard errors.
WINS, FALLS_SHORT = 2.5, 2.5
# With runs to spare a useless change is run more often, and a timing's jumps make each run a chance to be lucky.
TIMING_WINS_WITH_SPARE_RUNS = 3.4
WORTH_A_PLACE = 0.14  # of the typical effect: the gain that a change must promise
# In deviations. If the typical effect is larger, a new change would drown those that ride with it.
RIDES_BELOW = 3.0
ROWS = 70


class Row(Struct, frozen=True):
    """One run, by how it differs from today's best commit: 1 for a change that it has, -1 for one that it lacks."""

    changes: dict[int, int]
    value: float
    time: int
    confirms: bool = False
    """Whether it is a fresh run of winners that has yet to be judged."""


class Batch(Struct):
    rows: list[Row] = []
    apart: list[tuple[int, ...]] = []
    """Changes that crashed or fell short together."""
    results: dict[int, ComparisonResult] = {}
    """Of the members that are settled, and not decided yet."""

    def add(self, members: Sequence[int], value: float, time: int, *, confirms: bool) -> None:
        self.rows = [*self.rows, Row(dict.fromkeys(members, 1), value, time, confirms)][-ROWS:]

    def judge(self, results: dict[int, ComparisonResult], apart: tuple[int, ...]) -> None:
        self.results |= results
        self.apart += [apart] * bool(apart)
        if (at := next((at for at, row in enumerate(self.rows) if row.confirms), None)) is None:
            return
        self.rows[at] = replace(self.rows[at], confirms=False)
        if len(apart) > 1:
            del self.rows[at]  # The changes may interact, which must not count against each of them.
        # Alone, its earlier runs were luck, or a keep has taken its gain. It starts over from this run.
        for position, row in enumerate(self.rows[:at] if len(apart) == 1 else ()):
            self.rows[position] = replace(
                row, changes={-c if c in apart else c: sign for c, sign in row.changes.items()}
            )

    def remove(self, member: int, *, kept: bool) -> None:
        self.results.pop(member, None)
        self.apart = [apart for apart in self.apart if member not in apart]
        for position, row in enumerate(self.rows if kept else ()):
            changes = row.changes | {member: row.changes.get(member, 0) - 1}
            self.rows[position] = replace(row, changes={change: sign for change, sign in changes.items() if sign})


class BatchRun(Struct, frozen=True):
    """No members is a run of the best commit."""

    members: tuple[int, ...]
    confirms: bool = False


class BatchFindings(Struct, frozen=True):
    results: dict[int, ComparisonResult] = {}
    fell_short: tuple[int, ...] = ()


class Planner:
    """Pure. `members` are the open changes, oldest first, each with the lines that it adds."""

    def __init__(
        self, batch: Batch, members: dict[int, int], rule: Rule, merge: Callable[[int, int], bool], *, spare_runs: bool
    ) -> None:
        self._batch, self._members, self._rule, self._merge = batch, members, rule, merge
        self._rows, self._drifts = batch.rows, policy_of(rule).drifts
        self._wins = TIMING_WINS_WITH_SPARE_RUNS if spare_runs and self._drifts else WINS
        self._scale = Scale.fitting([row.value for row in self._rows], rule)
        self._origin = self._rows[-1].value
        self._columns = sorted({change for row in self._rows for change in row.changes})
        self._runs = {member: [row for row in self._rows if row.changes.get(member) == 1] for member in members}
        self._tried = [member for member in members if self._runs[member]]
        self._fit = self._regress(self._rows)
        self._level = self._origin + self._scale.change(self._fit.level, self._origin)

    def findings(self, *, is_last: bool) -> BatchFindings | None:
        """`is_last`: no new change is coming, so runs are no longer scarce."""
        fit = self._fit
        if confirming := next((row for row in self._rows if row.confirms), None):
            return self._judge_confirmation(confirming)
        least = WORTH_A_PLACE * (min(fit.deviation, fit.typical_effect) if is_last else fit.typical_effect)
        hopeless = [
            member
            for member in self._tried
            if (len(self._runs[member]) >= MOST_RUNS and self._lead(member) < self._wins)
            or (self._of(member, fit.expected_gains) - self._required(member) < least and self._lead(member) < 2 * WINS)
        ]
        return (
            BatchFindings({member: self._result(member, "inconclusive") for member in hopeless}) if hopeless else None
        )

    def has_room(self) -> bool:
        winners = self._winners()
        return (
            len(self._tried) == len(self._members)
            and len(self._tried) - len(winners) < MOST_UNDECIDED
            and not self._is_due(winners)
        )

    def next_run(self, *, may_ride: bool) -> BatchRun | None:
        """`may_ride`: whether a change's first run may carry others."""
        winners = self._winners()
        undecided = [member for member in self._tried if member not in winners]
        if new := next((member for member in self._members if not self._runs[member]), None):
            rides = may_ride and self._fit.typical_effect < RIDES_BELOW * self._fit.deviation
            rides &= not any(new in apart for apart in self._batch.apart)  # It may be what crashed that run.
            return BatchRun(self._most_telling(self._tried if rides else [], new))
        if winners and (self._is_due(winners) or len(undecided) < MOST_UNDECIDED):
            together: tuple[int, ...] = ()
            for winner in winners:
                together += (winner,) * self._go_together((*together, winner))
            return BatchRun(together, confirms=True)
        return BatchRun(self._most_telling(undecided, None)) if undecided else None

    def _judge_confirmation(self, row: Row) -> BatchFindings:
        before = self._regress([other for other in self._rows if other is not row])
        members = [member for member in self._members if row.changes.get(member) == 1]
        expected = before.level + sum(self._of(member, before.estimates) for member in members)
        places = [*map(self._columns.index, members), -1]
        error = math.sqrt(before.deviation**2 + max(0.0, before.covariance[places][:, places].sum()))
        if self._scale.gain(self._origin, row.value) < expected - FALLS_SHORT * error:
            return BatchFindings(fell_short=tuple(members))
        return BatchFindings({m: self._result(m, "better") for m in members if self._lead(m) >= self._wins})

    def _winners(self) -> list[int]:
        return sorted((m for m in self._tried if self._lead(m) >= self._wins), key=self._lead, reverse=True)

    def _is_due(self, winners: Sequence[int]) -> bool:
        waited = max((self._rows[-1].time - self._runs[winner][0].time for winner in winners), default=0)
        return len(winners) >= MOST_WINNERS or waited >= LONGEST_WAIT

    def _most_telling(self, undecided: Sequence[int], new: int | None) -> tuple[int, ...]:
        """The choice of them whose run removes most of the uncertainty about their effects."""
        import numpy as np

        undecided, fit = undecided[: MOST_UNDECIDED + 1], self._fit
        choices = [c for size in range(len(undecided) + 1) for c in combinations(undecided, size)]
        if not self._go_together((*undecided, new) if new else tuple(undecided)) or self._batch.apart:
            choices = [c for c in choices if self._go_together((*c, new) if new else c)]
        places = [*map(self._columns.index, undecided), -1]
        covariance = fit.covariance[places][:, places]
        designs = np.array([[*(member in choice for member in undecided), True] for choice in choices], float)
        shared = designs @ covariance
        variances = (shared * designs).sum(1) + fit.deviation**2 + (fit.typical_effect**2 if new else 0)
        best = choices[int(np.argmax((shared[:, :-1] ** 2).sum(1) / variances))]
        return (*best, new) if new else best

    def _go_together(self, members: tuple[int, ...]) -> bool:
        is_apart = any(
            len(apart) > 1 and 2 * len(set(apart).intersection(members)) > len(apart) + len(apart) % 2
            for apart in self._batch.apart
        )
        return not is_apart and all(self._merge(one, other) for one, other in combinations(sorted(members), 2))

    def _regress(self, rows: Sequence[Row]) -> "Regression":
        runs = tuple(
            (frozenset(row.changes.items()), self._scale.gain(self._origin, row.value), row.time) for row in rows
        )
        return _regress(runs, tuple(self._columns), drifts=self._drifts)

    def _of(self, member: int, values: "Array") -> float:
        return float(values[self._columns.index(member)])

    def _required(self, member: int) -> float:
        return self._scale.gain_of(noise.least_effect(self._rule, self._level, self._members[member]), self._level)

    def _lead(self, member: int) -> float:
        return (self._of(member, self._fit.estimates) - self._required(member)) / self._of(member, self._fit.errors)

    def _result(self, member: int, verdict: Verdict) -> ComparisonResult:
        runs = self._runs[member]
        half_width = student.critical(0.95, max(3, len(self._rows) // 4)) * self._of(member, self._fit.errors)
        effect: Effect = self._scale.effect(self._of(member, self._fit.estimates), half_width, self._level)
        shared = sum(sum(each == 1 for each in row.changes.values()) > 1 for row in runs)
        reason = f"{'gain' if verdict == 'better' else 'no gain'} proven in {counted(len(runs), 'run')}"
        reason += f", {shared} of them shared with other changes" * bool(shared)
        return ComparisonResult(
            verdict, verdict == "better", effect, reason, promise=None if verdict == "better" else self._lead(member)
        )


@lru_cache(maxsize=4)
def _regress(
    runs: tuple[tuple[frozenset[tuple[int, int]], float, int], ...], columns: tuple[int, ...], *, drifts: bool
) -> "Regression":
    import numpy as np

    from provenloop.core.verdict.regression import regress

    design, places = np.zeros((len(runs), len(columns))), {change: at for at, change in enumerate(columns)}
    latest: dict[frozenset[tuple[int, int]], float] = {}
    steps = []
    for at, (changes, value, _) in enumerate(runs):
        for change, sign in changes:
            design[at, places[change]] = sign
        steps += [value - latest[changes]] if changes in latest else []
        latest[changes] = value
    _, values, times = zip(*runs, strict=True)
    guess = math.sqrt(sum(step**2 for step in steps) / max(1, len(steps)) / 2)
    # Far below the values' range, the fit would lose its precision.
    return regress(design, values, times, max(guess, (max(values) - min(values)) / 300, 1e-12), drifts=drifts)
