"""The decision: a cheap screen, then fresh pairs until a gain is proven or given up."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from provenloop.core.lab.verdict import noise
from provenloop.core.lab.verdict.evidence import Evidence
from provenloop.core.lab.verdict.scale import finite, paired_effect
from provenloop.core.lab.verdict.series import Outcome, Series
from provenloop.core.lab.verdict.values import Effect, Judgement, Pair, Reading, Rule, Sampler, Trial, Verdict
from provenloop.core.text import counted

SCREEN_DEVIATIONS = 0.5
HARM_SCREEN_DEVIATIONS = 1.0
SIMPLER_LINES = 5
SIMPLER_DEVIATIONS = 2.0
SIMPLER_FRACTION = 0.01


def judge(sampler: Sampler, rule: Rule, trial: Trial, history: Sequence[Reading]) -> Judgement:
    """Measures the candidate as often as it takes. `history` is the segment's runs, oldest first."""
    return _Hearing(sampler, rule, trial, history).decide()


def total(pair: Callable[[], Pair], rule: Rule, pairs: int) -> Effect:
    """Best minus baseline, where `pair` gives (baseline, best). A fixed count keeps the interval honest."""
    return paired_effect([pair() for _ in range(max(1, pairs))], rule)


def shows_harm(pair: Callable[[], Pair], rule: Rule) -> Judgement:
    """The holdout's test: `worse` vetoes, and `keep` says that it did not."""
    # Strictness is about keeps; it must not make a veto harder to obtain.
    series = Series(pair, replace(rule, rigor="standard"))
    outcome = series.prove(lambda level: noise.least_effect(rule, level), harm=True)
    count, evidence = len(series.pairs), outcome.evidence
    reason = f"{'harm proven' if outcome.proven else 'no harm shown'} in {counted(count, 'pair')}"
    verdict: Verdict = "worse" if outcome.proven else "inconclusive"
    return Judgement(verdict, not outcome.proven, evidence.effect, count, evidence.bayes_factor, reason)


class _Hearing:
    """One candidate on its way to a judgement."""

    def __init__(self, sampler: Sampler, rule: Rule, trial: Trial, history: Sequence[Reading]) -> None:
        self.sampler, self.rule, self.trial, self.history = sampler, rule, trial, history
        self.deviation = noise.deviation(history, rule)
        self.removed = trial.lines_removed - trial.lines_added
        repeated = noise.repeats(history)
        self.against_best = Series(sampler.pair, rule, repeated, self._report)
        self.against_anchor = Series(sampler.anchor_pair, rule, repeated, self._report)

    def decide(self) -> Judgement:
        if self.rule.noise == "seed" and self.rule.rigor != "quick":
            # Nothing drifts and a shared seed cancels noise, so the first pair is the best screen there is.
            return self._by_pairs(None)
        candidate = self.sampler.candidate()
        known = noise.level(self.history, self.trial.best)
        screen = (self.sampler.best() if known is None else known, candidate)
        if self.rule.rigor == "quick":
            return self._by_one_run(screen)
        if self.rule.noise == "none" and self._best_is_exact():
            return self._by_repeat(screen) or self._by_pairs(None)
        if known is not None and not self._promising(screen) and self._best_is_stale():
            screen = (self.sampler.best(), candidate)
        return self._by_pairs(screen)

    def _by_one_run(self, screen: Pair) -> Judgement:
        effect = paired_effect([screen], self.rule)
        if self._gain(screen) > self._required(screen[0]):
            return self._judgement("unproven", effect, None, "one run was ahead; nothing is proven")
        return self._judgement("inconclusive", effect, None, self._screened_out(screen))

    def _by_repeat(self, screen: Pair) -> Judgement | None:
        """For an exact metric; None if the repeat shows that it is not exact after all."""
        best, candidate = screen
        verdict: Verdict
        if self._gain(screen) > self._required(best):
            verdict, reason = "better", "an exact gain, repeated"
        elif self.removed >= SIMPLER_LINES and self._exactly_within_margin(screen):
            verdict, reason = "simpler", f"{self.removed} fewer lines and no loss beyond the margin, repeated"
        elif self.trial.test_harm and -self._gain(screen) > self._tolerated(best):
            verdict, reason = "worse", "an exact loss, repeated"
        else:
            effect = paired_effect([screen], self.rule)
            return self._judgement("inconclusive", effect, None, self._screened_out(screen))
        if self.sampler.candidate() != candidate:
            return None
        return self._judgement(verdict, paired_effect([screen, screen], self.rule), None, reason)

    def _by_pairs(self, screen: Pair | None) -> Judgement:
        """Asks in turn: better? simpler? worse? A screening run picks the questions and is no evidence."""
        if screen is None or self._promising(screen):
            outcome = self.against_best.prove(self._required)
            if outcome.proven:
                return self._proven("better", outcome, "gain proven")
        if self.removed >= SIMPLER_LINES and (screen is None or self._might_be_level(screen)):
            series = self.against_anchor if self.trial.anchored else self.against_best
            # Where the margin is zero, a hair's breadth lets an exact tie pass.
            outcome = series.prove(lambda level: -(self._margin(level) or 1e-13 * (abs(level) or 1)))
            if outcome.proven:
                whom = "the last proven best" if self.trial.anchored else "the best"
                return self._proven("simpler", outcome, f"{self.removed} fewer lines and level with {whom}")
        if self.trial.test_harm and (screen is None or self.against_best.pairs or self._alarming(screen)):
            outcome = self.against_best.prove(self._tolerated, harm=True)
            if outcome.proven:
                return self._proven("worse", outcome, "harm proven")
        if screen is not None and not self.against_best.pairs:
            effect = paired_effect([screen], self.rule)
            return self._judgement("inconclusive", effect, None, self._screened_out(screen))
        evidence = self.against_best.weigh(self._required)
        wanted = "gain beyond min_effect" if self._required(evidence.effect.reference) else "gain"
        reason = f"no {wanted} proven in {counted(self._pairs(), 'pair')}"
        return self._judgement("inconclusive", evidence.effect, evidence.bayes_factor, reason)

    def _gain(self, pair: Pair) -> float:
        best, candidate = pair
        return finite(candidate - best if self.rule.direction == "higher" else best - candidate)

    def _required(self, level: float) -> float:
        return noise.least_effect(self.rule, level, -self.removed)

    def _tolerated(self, level: float) -> float:
        return noise.least_effect(self.rule, level)

    def _margin(self, level: float) -> float:
        """What less code may cost. The cap keeps a noisy machine from excusing a large loss."""
        within_noise = min(SIMPLER_DEVIATIONS * self.deviation, SIMPLER_FRACTION * abs(level))
        return max(self._tolerated(level), within_noise)

    def _promising(self, screen: Pair) -> bool:
        return self._gain(screen) > self._required(screen[0]) + SCREEN_DEVIATIONS * self.deviation

    def _alarming(self, screen: Pair) -> bool:
        return -self._gain(screen) > self._tolerated(screen[0]) + HARM_SCREEN_DEVIATIONS * self.deviation

    def _might_be_level(self, screen: Pair) -> bool:
        return -self._gain(screen) <= self._margin(screen[0]) + self.deviation

    def _exactly_within_margin(self, screen: Pair) -> bool:
        if -self._gain(screen) > self._margin(screen[0]):
            return False
        if not self.trial.anchored:
            return True
        pair = self.sampler.anchor_pair()
        self.against_anchor.pairs.append(pair)
        return -self._gain(pair) <= self._margin(pair[0])

    def _best_is_exact(self) -> bool:
        return len({reading.value for reading in self.history if reading.commit == self.trial.best}) <= 1

    def _best_is_stale(self) -> bool:
        """Whether the best commit sat out the last measured experiment; the machine may have drifted."""
        latest = next(reading for reading in reversed(self.history) if reading.commit == self.trial.best)
        return latest.experiment != self.history[-1].experiment

    def _screened_out(self, screen: Pair) -> str:
        if 0 < self._gain(screen) <= self._required(screen[0]):
            return "the first run gained no more than min_effect"
        return "the first run showed no clear gain"

    def _pairs(self) -> int:
        return len(self.against_best.pairs) + len(self.against_anchor.pairs)

    def _report(self, evidence: Evidence) -> None:
        self.sampler.report(self._pairs(), evidence.bayes_factor, evidence.effect)

    def _proven(self, verdict: Verdict, outcome: Outcome, finding: str) -> Judgement:
        reason = f"{finding} in {counted(self._pairs(), 'pair')}"
        return self._judgement(verdict, outcome.evidence.effect, outcome.evidence.bayes_factor, reason)

    def _judgement(self, verdict: Verdict, effect: Effect, factor: float | None, reason: str) -> Judgement:
        keep = verdict in ("better", "simpler", "unproven")
        return Judgement(verdict, keep, effect, self._pairs(), factor, reason)
