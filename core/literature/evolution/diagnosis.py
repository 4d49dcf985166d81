"""From replays to the rubrics that failed, their likely cause, and changes that might help. Pure."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from provenloop.core.literature.evolution.changes import Cause, StrategyChange
from provenloop.core.literature.evolution.judge import TOP
from provenloop.core.literature.evolution.replay import QuestionReplay
from provenloop.core.literature.evolution.strategy import Strategy
from provenloop.core.literature.searching import Query

# The same for every question, so that a failure means the same thing a month later.
RUBRICS: dict[Cause, str] = {
    "missing_query": "The queries find what is relevant, and the report passes its rubrics.",
    "found_but_unused": "Relevant sources that were found rank in the order of their grades.",
    "wrong_channel": "Each channel with results has a relevant one.",
    "noise": "Each query with results has a relevant one.",
}
BROADER = ("{core} {feedback}", "{core} benchmark", "{core} limitations")
SHARPER = ("{keywords} {phrases}", "{phrases}")


@dataclass(frozen=True)
class Weakness:
    failures: Counter[Cause]
    """How many questions fail each rubric."""
    pattern_yields: dict[str, float]
    """The mean grade of the first ten results."""
    channel_yields: dict[str, float]


def diagnose(replays: Sequence[QuestionReplay]) -> Weakness:
    return Weakness(
        Counter(cause for replay in replays for cause in _failed(replay)),
        _yields(replays, lambda query: query.pattern),
        _yields(replays, lambda query: query.channel),
    )


def _failed(replay: QuestionReplay) -> Iterator[Cause]:
    question, gains = replay.question, [replay.grade(source) for source in replay.found.relevant]
    wanted = sum(gain > 0 for gain in question.labels.values()) or TOP
    if sum(gain > 0 for gain in gains) < wanted or question.failed_rubrics:
        yield "missing_query"
    if gains[:TOP] != sorted(gains, reverse=True)[:TOP]:
        yield "found_but_unused"
    by_channel = _yields([replay], lambda query: query.channel).values()
    if any(by_channel) and not all(by_channel):
        yield "wrong_channel"
    if not all(_yields([replay], lambda query: query.pattern).values()):
        yield "noise"


def _yields(replays: Sequence[QuestionReplay], key: Callable[[Query], str]) -> dict[str, float]:
    gains: dict[str, list[float]] = defaultdict(list)
    for replay in replays:
        for hits in replay.found.searched.hits:
            gains[key(hits.query)] += [replay.grade(source) for source in hits.sources[:TOP]]
    return dict(sorted(((name, fmean(own)) for name, own in gains.items() if own), key=lambda item: item[1]))


def remedies(
    diagnosis: Weakness, strategy: Strategy, weights: Mapping[str, float], misses: Counter[str]
) -> Iterator[StrategyChange]:
    """For the commonest cause first. One whose changes were reverted (`misses`) makes way for the others."""
    patterns = [pattern for pattern in diagnosis.pattern_yields if pattern in strategy.patterns]  # worst first
    channels = list(diagnosis.channel_yields)
    half = (len(patterns) + 1) // 2

    def weighed(cause: Cause, pattern: str, factor: float) -> StrategyChange:
        return StrategyChange(cause, "pattern", pattern, round(strategy.patterns[pattern] * factor, 3), "")

    def channel(name: str, factor: float) -> StrategyChange:
        return StrategyChange("wrong_channel", "weight", name, round(weights[name] * factor, 3), "")

    def added(cause: Cause, new: Sequence[str]) -> list[StrategyChange]:
        return [
            StrategyChange(cause, "pattern", pattern, 0.5, "") for pattern in new if pattern not in strategy.patterns
        ]

    changes: dict[Cause, list[StrategyChange]] = {
        "missing_query": added("missing_query", BROADER),
        "found_but_unused": added("found_but_unused", SHARPER)
        + [weighed("found_but_unused", pattern, 2) for pattern in patterns[::-1][:half]],
        "wrong_channel": [channel(c, 0.5) for c in channels[:-1][:3]] + [channel(c, 2) for c in channels[-1:]],
        "noise": [weighed("noise", pattern, factor) for factor in (0, 0.5) for pattern in patterns[:half]],
    }
    for cause in sorted(diagnosis.failures, key=lambda cause: -diagnosis.failures[cause] / (1 + misses[cause])):
        yield from changes[cause]
