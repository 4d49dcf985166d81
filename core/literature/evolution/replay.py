"""Running stored questions again under a strategy, and scoring two such runs against the same grades."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec.structs import replace

from provenloop.core.agents.model import Model, Reply, Step
from provenloop.core.literature.channels.channel import Channel
from provenloop.core.literature.channels.local import LocalIndex
from provenloop.core.literature.channels.registry import all_channels
from provenloop.core.literature.deadline import Deadline, TimeUpError
from provenloop.core.literature.evolution import judge, lessons
from provenloop.core.literature.evolution.questions import Question, store_question
from provenloop.core.literature.evolution.strategy import Strategy
from provenloop.core.literature.identifiers import names
from provenloop.core.literature.optional_model import OptionalModel
from provenloop.core.literature.request import SearchRequest
from provenloop.core.literature.stages.evaluate import BATCH, Evaluated, evaluate, numbered
from provenloop.core.literature.stages.prepare import prepare
from provenloop.core.literature.values import Source

GRADE = Step("search-evolve", "grade", "cheap")


@dataclass
class Grade:
    number: int
    grade: int


@dataclass
class Grades:
    grades: list[Grade]


@dataclass(frozen=True)
class QuestionReplay:
    question: Question
    found: Evaluated
    grade: judge.Grader
    scores: dict[str, float]


class Consistent:
    """A model that gives both strategies the same answer where they ask the same."""

    def __init__(self, model: Model) -> None:
        self.name, self._model = model.name, model
        self._answers: dict[tuple[str, str], Any] = {}

    @property
    def is_local(self) -> bool:
        return self._model.is_local

    def ask(self, step: Step, material: str, reply: type[Reply]) -> Reply:
        if (key := (step.instructions, material)) not in self._answers:
            self._answers[key] = self._model.ask(step, material, reply)
        answer: Reply = self._answers[key]
        return answer


class Replayer:
    """Lessons are left out of a replay: they were drawn from these very questions."""

    def __init__(self, model: Model | None) -> None:
        self._model = model and Consistent(model)
        self._adopted = lessons.adopted()
        self._channels: dict[tuple[str, ...], list[Channel]] = {}
        self._found: dict[tuple[object, ...], Evaluated] = {}
        self._grades: dict[str, dict[str, float]] = {}
        self._turn = Lock()

    def channels(self, question: Question) -> list[Channel]:
        with self._turn:
            if question.folders not in self._channels:
                self._channels[question.folders] = all_channels(LocalIndex([Path(one) for one in question.folders]))
        return [channel for channel in self._channels[question.folders] if channel.name in question.channels]

    def replay(
        self, question: Question, strategies: Sequence[Strategy], deadline: Deadline, *, with_model: bool = False
    ) -> list[QuestionReplay]:
        """One for each strategy, or none. A channel that fails for one of them is left out for all."""
        channels = self.channels(question)
        with suppress(TimeUpError):
            while channels:
                runs = [self._run(question, strategy, channels, deadline, with_model) for strategy in strategies]
                failed = {c.name for run in runs for c in run.searched.channels if c.detail or not c.answered}
                if not failed:
                    return self._scored(question, runs, deadline)
                channels = [channel for channel in channels if channel.name not in failed]
        return []

    def _run(
        self, question: Question, strategy: Strategy, channels: Sequence[Channel], deadline: Deadline, with_model: bool
    ) -> Evaluated:
        key = (question.text, strategy.fingerprint, with_model, *(channel.name for channel in channels))
        if key in self._found:
            return self._found[key]
        deadline.check()
        request = SearchRequest(
            question.text, question.depth, strategy, channels, True, question.known, max_age=math.inf
        )
        model = OptionalModel(self._model if with_model else None, deadline)
        queries = prepare(request, model, with_rubrics=False).queries
        found = evaluate(request, request.searcher.run(queries, deadline), model)
        if model.notes or not deadline.left:  # Half a run is no evidence.
            raise TimeUpError
        if not any(channel.detail for channel in found.searched.channels):
            self._found[key] = found
        return found

    def forget_all_but(self, strategy: Strategy) -> None:
        self._found = {key: found for key, found in self._found.items() if key[1] == strategy.fingerprint}

    def _scored(self, question: Question, runs: Sequence[Evaluated], deadline: Deadline) -> list[QuestionReplay]:
        pool = list({names(s)[0]: s for run in runs for s in run.relevant[: judge.ENOUGH_SOURCES]}.values())
        grade = self._grader(question, pool, deadline)
        possible = list(question.labels.values() or map(grade, pool))
        return [
            QuestionReplay(
                question,
                run,
                grade,
                judge.score(question.text, run.searched, run.relevant, grade, possible, self._adopted),
            )
            for run in runs
        ]

    def _grader(self, question: Question, pool: Sequence[Source], deadline: Deadline) -> judge.Grader:
        """The user's labels; else a model's grades, made once under a fixed prompt; else shared words."""
        if question.labels:
            return question.label
        if not self._model:
            return lambda source: judge.grade_by_words(question.text, source)
        grades = self._grades.setdefault(question.text, dict(question.grades))
        # In an order that tells nothing of which strategy found a source, or where it ranked it.
        new = sorted((source for source in pool if names(source)[0] not in grades), key=lambda source: source.title)
        batches = [new[start : start + BATCH] for start in range(0, len(new), BATCH)]
        materials = [{"question": question.text, "results": numbered(batch, 700)} for batch in batches]
        replies = OptionalModel(self._model, deadline).ask_each(GRADE, materials, Grades)
        for batch, reply in zip(batches, replies, strict=True):
            if reply:
                given = {one.number: min(max(one.grade, 0), 3) for one in reply.grades}
                grades |= {names(source)[0]: given.get(number, 0) for number, source in enumerate(batch, 1)}
        if new:
            store_question(replace(question, grades=grades))
        if None in replies:
            raise TimeUpError
        return lambda source: max(grades.get(name, 0.0) for name in names(source))
