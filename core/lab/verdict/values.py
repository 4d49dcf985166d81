"""What the verdict is given and what it returns. The journal stores these values."""

from typing import Literal, Protocol

from msgspec import Struct

Direction = Literal["lower", "higher"]
Noise = Literal["timing", "seed", "none"]
Rigor = Literal["quick", "thrifty", "standard", "strict"]
Verdict = Literal["better", "worse", "inconclusive", "simpler", "unproven"]

Pair = tuple[float, float]
"""The best commit's value and the candidate's, measured back to back with one seed."""

HISTORY = 120
"""How many of a segment's latest readings the verdict needs."""


class Effect(Struct, frozen=True):
    """Candidate minus best in the metric's unit, with a 95% interval where one is known. Always finite."""

    estimate: float
    low: float | None = None
    high: float | None = None
    reference: float = 0.0
    """The best commit's level in the same runs."""

    @property
    def relative(self) -> float | None:
        """The estimate as a fraction of the reference; None where a percentage would mean nothing."""
        if self.reference <= 0 or abs(self.estimate) > 1e6 * self.reference:
            return None
        return self.estimate / self.reference


class Reading(Struct, frozen=True):
    """One counted run. `experiment` is 0 for the baseline's runs, which are `of_best`."""

    experiment: int
    commit: str
    value: float
    of_best: bool
    seed: int | None = None


class Rule(Struct, frozen=True):
    """The session's settings. A relative amount is a fraction of the best commit's level: 0.01 is 1%."""

    direction: Direction
    noise: Noise = "timing"
    rigor: Rigor = "standard"
    min_effect: float = 0.0
    min_effect_relative: bool = False
    min_effect_per_100_lines: float = 0.0
    min_effect_per_100_lines_relative: bool = False


class Trial(Struct, frozen=True):
    """The candidate to be judged. Lines are lines of code, without comments and blanks."""

    experiment: int
    best: str
    lines_added: int = 0
    lines_removed: int = 0
    test_harm: bool = False
    """Whether proving harm is worth further runs."""
    anchored: bool = False
    """Whether the best commit was kept as `simpler`, and so differs from the last proven best."""
    bundle: bool = False
    """Whether it joins several near misses from the shelf."""


class Judgement(Struct, frozen=True):
    verdict: Verdict
    keep: bool
    effect: Effect
    pairs: int
    bayes_factor: float | None
    reason: str


class Sampler(Protocol):
    """Runs the command. Values are finite; a crash is an exception, which the verdict lets through."""

    def candidate(self, seed: int | None = None) -> float:
        """On a fresh seed, unless one is given."""

    def best(self) -> float:
        """On the seed of the latest call of `candidate`."""

    def pair(self) -> Pair:
        """Best and candidate, run in random order with the same fresh seed."""

    def anchor_pair(self) -> Pair:
        """Like `pair`, with the last proven best in place of the best."""

    def report(self, pairs: int, bayes_factor: float, effect: Effect) -> None:
        """Hears of progress after each pair."""
