"""The two worlds and two policies of pi-autoresearch-vkf 0.6.0 (MIT, Eric Jahns), written anew from their rules."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec

DEVIATION, WIN, FORGETTING = 0.008, 0.005, 0.25

_MASK = 2**32 - 1
_STOP_WORDS = frozenset({"and", "for", "result", "the", "use", "with"})
_PLAYBOOK = """gradient clipping; cosine learning rate schedule; warmup schedule; batch size tuning;
dropout regularization; weight decay tuning; swiglu activation; label smoothing; mixed precision training;
data augmentation; early stopping; layer normalization"""


class Row(msgspec.Struct, frozen=True):
    id: str
    title: str
    mechanism: str
    context: str
    prior: float
    recency: float = 0.5
    reliability: float = 0.5
    gain: float = 0.0
    role: str = ""

    @property
    def text(self) -> str:
        return f"{self.title} {self.mechanism} {self.context}"


@dataclass(frozen=True)
class World:
    name: str
    budget: int
    optimum: float
    pool: tuple[Row, ...]
    combo: Row

    @property
    def parents(self) -> list[Row]:
        return [row for row in self.pool if row.role == "parent"]


def worlds() -> Iterator[World]:
    lines = list(csv.DictReader(Path(__file__).with_name("ideas.csv").read_text().splitlines()))
    for name, budget, optimum in (("Tiny-LM", 10, 0.10), ("Latency", 8, 0.12)):
        *pool, combo = (msgspec.convert(line, Row, strict=False) for line in lines if line["world"] == name)
        yield World(name, budget, optimum, tuple(pool), combo)


def stream(key: str) -> Iterator[float]:
    """Mulberry32, seeded with the key's FNV-1a hash."""
    state = 2166136261
    for character in key:
        state = (state ^ ord(character)) * 16777619 & _MASK
    while True:
        state = (state + 0x6D2B79F5) & _MASK
        mixed = (state ^ state >> 15) * (state | 1) & _MASK
        mixed ^= (mixed + (mixed ^ mixed >> 7) * (mixed | 61)) & _MASK
        yield (mixed ^ mixed >> 14) / 2**32


def shown(row: Row, seed: int) -> float:
    draws = stream(f"{seed}|{row.id}")
    radius = math.sqrt(-2 * math.log(max(next(draws), 1e-9)))
    return row.gain + DEVIATION * radius * math.cos(2 * math.pi * next(draws))


def blind(world: World, seed: int) -> list[Row]:
    draws, untried = stream(f"baseline|{seed}"), sorted(world.pool, key=lambda row: -row.prior)
    tried = [untried.pop(0)]
    while len(tried) < world.budget:
        distinct = list(dict.fromkeys(tried))
        forgets = next(draws) < FORGETTING or not untried
        tried.append(distinct[int(next(draws) * len(distinct))] if forgets else untried.pop(0))
    return tried


class Priorities:
    """The memory policy's choosing and learning."""

    def __init__(self, pool: Sequence[Row]) -> None:
        self.beliefs: dict[Row, float] = {}
        self._tried: list[str] = _PLAYBOOK.split(";")
        self._familiarity: dict[Row, float] = {}
        for row in pool:
            self.add(row)

    def add(self, row: Row) -> None:
        self.beliefs[row] = row.prior
        self._familiarity[row] = max(overlap(row.text, text) for text in self._tried)

    def take(self) -> Row:
        chosen = max(self.beliefs, key=self._priority)
        del self.beliefs[chosen]
        self._tried.append(chosen.text)
        for row in self.beliefs:
            self._familiarity[row] = max(self._familiarity[row], overlap(row.text, chosen.text))
        return chosen

    def note_loss(self, loser: Row) -> None:
        for row in self.beliefs:
            self.beliefs[row] *= 0.25 if overlap(row.context, loser.context) > 0.5 else 1

    def _priority(self, row: Row) -> float:
        novelty = (1 - self._familiarity[row]) * (0.5 + row.recency / 2)
        information = max(0.05, 1 - 2 * abs(self.beliefs[row] - 0.5))
        cost = 0.5 if row.role == "combo" else 0.4
        return row.prior * 0.7 * (0.4 + row.reliability) / 2 * novelty * information / cost


def memory(world: World, seed: int) -> list[Row]:
    priorities, tried = Priorities(world.pool), list[Row]()
    while len(tried) < world.budget:
        tried.append(row := priorities.take())
        if shown(row, seed) <= WIN:
            priorities.note_loss(row)
        one, other = world.parents
        wins = sum(shown(parent, seed) > WIN for parent in world.parents)
        if row.role == "parent" and one in tried and other in tried and _in_tension(one, other, wins):
            priorities.add(world.combo)
    return tried


def _in_tension(one: Row, other: Row, wins: int) -> bool:
    if wins == 2:
        return overlap(one.context, other.context) >= 0.34 and overlap(one.mechanism, other.mechanism) <= 0.2
    return wins == 1 and overlap(one.text, other.text) >= 0.34


def overlap(one: str, other: str) -> float:
    ours, theirs = _words(one), _words(other)
    shared = len(ours & theirs)
    return shared and shared / (len(ours) + len(theirs) - shared)


@cache
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z0-9]{3,}", text.lower())) - _STOP_WORDS
