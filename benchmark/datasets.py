"""The public data sets that some suites need, and the scoring of a ranking on Cranfield."""

import csv
import json
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

Grades = Mapping[str, Mapping[str, int]]
"""For each question, the relevance of documents."""


def records(path: Path) -> list[dict[str, Any]]:
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Give the folder of the data set with --data.")
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_grades(path: Path) -> Grades:
    grades: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in csv.DictReader(path.read_text().splitlines(), delimiter="\t"):
        grades[row["query_id"]][row["doc_id"]] = int(row["relevance"])
    return grades


def ndcg(ranking: Sequence[str], relevance: Mapping[str, int]) -> float:
    """At rank 10. Written apart from the search judge's, so that a fault there cannot flatter itself."""

    def discounted(gains: Sequence[int]) -> float:
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:10], 1))

    return discounted([relevance.get(doc, 0) for doc in ranking]) / discounted(sorted(relevance.values(), reverse=True))


def plain_fts5(documents: Sequence[dict[str, Any]], queries: Sequence[str]) -> list[list[str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE docs USING fts5(title, text, tokenize = 'porter unicode61')")
        database.executemany("INSERT INTO docs (rowid, title, text) VALUES (:id, :title, :text)", documents)
        search = "SELECT rowid FROM docs WHERE docs MATCH ? ORDER BY bm25(docs) LIMIT 10"
        any_word = (" OR ".join(f'"{w}"' for w in dict.fromkeys(re.findall("[a-z0-9]+", q.lower()))) for q in queries)
        return [[str(row[0]) for row in database.execute(search, (query,))] for query in any_word]
