"""The questions that an evolve step replays: those of earlier searches, and those that a user has labelled."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from provenloop.core.errors import UsageError
from provenloop.core.files import read_text, write_atomically
from provenloop.core.literature import cache
from provenloop.core.literature.evolution.strategy import strategy_folder
from provenloop.core.literature.values import Depth, Source
from provenloop.core.text import one_line

MOST_REPLAYED = 200
LARGEST_FILE = 20 * 2**20


class Question(Struct, frozen=True, kw_only=True):
    version: int = 1
    text: str
    depth: Depth = "standard"
    channels: tuple[str, ...]
    folders: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    failed_rubrics: tuple[str, ...] = ()
    labels: dict[str, float] = {}  # the user's; a source that they leave out is not relevant
    grades: dict[str, float] = {}  # a model's, by the source's first name

    def label(self, source: Source) -> float:
        file = PurePosixPath(unquote(source.url) if source.url.startswith("file:") and not source.record else "")
        ids = (source.record, source.doi, source.arxiv, source.url, file.name, file.stem)
        return max(self.labels.get(id.lower(), 0.0) for id in ids)


def store_question(question: Question) -> None:
    """Asking a question again does not lose its labels or grades."""
    name = hashlib.sha256(" ".join(question.text.lower().split()).encode()).hexdigest()[:16]
    path = strategy_folder() / "state" / "questions" / f"{name}.json"
    if old := cache.load(path, Question):
        question = replace(old if old.labels and not question.labels else question, grades=old.grades | question.grades)
    write_atomically(path, msgspec.json.encode(question), durable=False)


def stored_questions() -> list[Question]:
    paths = sorted((strategy_folder() / "state" / "questions").glob("*.json"), key=lambda path: path.stat().st_mtime)
    return [question for path in sorted(paths[-MOST_REPLAYED:]) if (question := cache.load(path, Question))]


def read_labelled(
    questions: Path, judgements: Path, channels: Sequence[str], folders: Sequence[Path]
) -> list[Question]:
    """JSONL of `{id, text}`, and qrels as TREC or BEIR write them."""
    labels, found = _judgements(judgements), []
    for number, line in enumerate(read_text(questions, LARGEST_FILE).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = {key.lower(): value for key, value in json.loads(line).items()}
            id, text = str(record["id" if "id" in record else "_id"]), one_line(record["text"], 1000)
        except (ValueError, KeyError, AttributeError, RecursionError):
            fix = 'Write each line like {"id": "1", "text": "the question"}.'
            raise UsageError(f"Line {number} of {questions} is not a question.", fix=fix) from None
        if any(gain > 0 for gain in labels[id].values()):
            found.append(Question(text=text, channels=(*channels,), folders=(*map(str, folders),), labels=labels[id]))
    if not found:
        raise UsageError(f"{judgements} names no relevant source for any question.", fix="Check that the ids agree.")
    return found


def _judgements(path: Path) -> dict[str, dict[str, float]]:
    labels: dict[str, dict[str, float]] = defaultdict(dict)
    for number, line in enumerate(read_text(path, LARGEST_FILE).split("\n"), 1):
        separator = next((mark for mark in "\t;," if mark in line), None)
        cells = [bare for cell in line.split(separator) if (bare := cell.strip(" \"'\xa0"))]
        if len(cells) in (3, 4) and re.fullmatch(r"[+-]?[0-9]{1,3}([.,][0-9]+)?", cells[-1]):
            labels[cells[0]][cells[-2].lower()] = max(float(cells[-1].replace(",", ".")), 0.0)
        elif cells and labels and not line.startswith("#"):  # Before the first row, it is a title or the header.
            fix = "Give a question's id, a source's id and a grade."
            raise UsageError(f"Line {number} of {path} is not a judgement.", fix=fix)
    return labels
