"""The fixed judge. It scores what the engine recorded, against grades that the strategy cannot write. Pure."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, timedelta
from types import MappingProxyType

from provenloop.core.literature import terms
from provenloop.core.literature.identifiers import names
from provenloop.core.literature.searching import Searched
from provenloop.core.literature.values import Source

# Relevance outweighs the rest together, since they can all be raised without answering the question.
WEIGHTS = MappingProxyType(
    {
        "relevance": 0.60,
        "quantity": 0.08,
        "knowledge_growth": 0.08,
        "adoption": 0.08,
        "diversity": 0.04,
        "freshness": 0.04,
        "efficiency": 0.04,
        "latency": 0.04,
    }
)
TOP = 10
ENOUGH_SOURCES = 30
FRESH_DAYS = 730
TIME_BUDGET = 120

Grader = Callable[[Source], float]


def grade_by_words(question: str, source: Source) -> float:
    """From 0 to 3, for want of a person's or a model's grade."""
    return max(0, math.floor(4 * terms.coverage(question, source.text) + 1e-9) - 1)


def ndcg(gains: Sequence[float], possible: Iterable[float]) -> float:
    def discounted(ordered: Sequence[float]) -> float:
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(ordered[:TOP], 1))

    best = discounted(sorted(possible, reverse=True))
    return min(discounted(gains) / best, 1.0) if best else 0.0


def score(
    question: str,
    searched: Searched,
    ranked: Sequence[Source],
    grade: Grader,
    possible: Iterable[float],
    adopted: Collection[str],
) -> dict[str, float]:
    """Each dimension and the `total`, from 0 to 1. A source that no channel returned counts for nothing."""
    recorded = {source.url for hits in searched.hits for source in hits.sources}
    distinct = list({source.url: source for source in ranked}.values())[:ENOUGH_SOURCES]
    gains = [grade(source) if source.url in recorded else 0.0 for source in distinct]
    relevant = [source for source, gain in zip(distinct, gains, strict=True) if gain > 0]
    if not (count := len(relevant)):
        return dict.fromkeys((*WEIGHTS, "total"), 0.0)

    def is_adopted(source: Source) -> bool:
        return any(name in adopted for name in names(source))

    today = date.today()
    fresh_since = (today - timedelta(FRESH_DAYS)).isoformat()
    alike = sum(n * (n - 1) for n in Counter(source.channel for source in relevant).values())
    seconds = max(sum(h.seconds for h in searched.hits if h.query.channel == c.name) for c in searched.channels)
    found_before = {source.url for hits in searched.hits for source in hits.sources if is_adopted(source)}
    new = sum(not is_adopted(source) for source in relevant)
    scores = {
        "relevance": ndcg(gains, possible),
        "quantity": count / ENOUGH_SOURCES,
        "knowledge_growth": (terms.coverage(question, " ".join(s.text for s in relevant)) + min(new / TOP, 1)) / 2,
        "adoption": min(sum(map(is_adopted, distinct[:TOP])) / len(found_before), 1) if found_before else 0.5,
        "diversity": 1 - alike / (count * (count - 1)) if count > 1 else 0.0,
        "freshness": sum(fresh_since <= source.date <= today.isoformat() for source in relevant) / count,
        "efficiency": min(count / (3 * sum(channel.queries for channel in searched.channels)), 1),
        "latency": 1 - min(round(seconds) / TIME_BUDGET, 1),
    }
    return scores | {"total": sum(WEIGHTS[name] * value for name, value in scores.items())}


def score_by_words(
    question: str, searched: Searched, ranked: Sequence[Source], adopted: Collection[str]
) -> dict[str, float]:
    """For one search by itself, against ten sources that have every word of the question."""
    return score(question, searched, ranked, lambda source: grade_by_words(question, source), [3] * TOP, adopted)
