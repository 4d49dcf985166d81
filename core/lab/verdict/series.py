"""The sequential test: pairs are drawn until the evidence is strong enough, too weak, or too dear."""

from collections.abc import Callable

from msgspec import Struct

from provenloop.core.lab.verdict.evidence import Evidence, weigh
from provenloop.core.lab.verdict.noise import Repeats
from provenloop.core.lab.verdict.scale import median
from provenloop.core.lab.verdict.values import Pair, Rigor, Rule

FEWEST_PAIRS = 3
GIVE_UP = 0.6
GIVE_UP_AT_FIRST_PAIR = 0.45  # a tie gives up, and little more
THRESHOLD: dict[Rigor, float] = {"quick": 10.0, "standard": 10.0, "strict": 100.0}
UNSCREENED_FACTOR = 2.5  # under `noise: seed` no screen stops no-ops first, so the pairs must stop more
MOST_PAIRS: dict[Rigor, int] = {"quick": 10, "standard": 10, "strict": 20}


class Outcome(Struct, frozen=True):
    proven: bool
    evidence: Evidence


class Series:
    """The pairs of one comparison. A later question about the same two commits reuses them."""

    def __init__(
        self,
        draw: Callable[[], Pair],
        rule: Rule,
        repeated: Repeats | None = None,
        report: Callable[[Evidence], None] = lambda _: None,
    ) -> None:
        self.pairs: list[Pair] = []
        self._draw = draw
        self._rule = rule
        self._repeated = repeated or Repeats()
        self._report = report
        self._answers: dict[tuple[int, float, bool], Evidence] = {}

    def weigh(self, beyond: Callable[[float], float], *, harm: bool = False) -> Evidence:
        """The evidence so far for a gain, or harm, of more than `beyond(the best commit's level)`."""
        amount = beyond(median(best for best, _ in self.pairs))
        if (question := (len(self.pairs), amount, harm)) not in self._answers:
            self._answers[question] = weigh(self.pairs, self._repeated, self._rule, beyond=amount, harm=harm)
        return self._answers[question]

    def prove(self, beyond: Callable[[float], float], *, harm: bool = False) -> Outcome:
        """Draws pairs until that evidence settles the question."""
        evidence = self.weigh(beyond, harm=harm) if self.pairs else None
        while evidence is None or not self._settled(evidence):
            self.pairs.append(self._draw())
            evidence = self.weigh(beyond, harm=harm)
            self._report(evidence)
        return Outcome(self._proven(evidence), evidence)

    def _proven(self, evidence: Evidence) -> bool:
        threshold = THRESHOLD[self._rule.rigor] * (UNSCREENED_FACTOR if self._rule.noise == "seed" else 1)
        return len(self.pairs) >= FEWEST_PAIRS and evidence.bayes_factor >= threshold

    def _settled(self, evidence: Evidence) -> bool:
        spent = len(self.pairs) >= MOST_PAIRS[self._rule.rigor]
        hopeless = evidence.bayes_factor <= (GIVE_UP if len(self.pairs) > 1 else GIVE_UP_AT_FIRST_PAIR)
        return spent or hopeless or self._proven(evidence)
