"""The quality of recall, with the Cranfield abstracts loaded as claims, against plain FTS5.

Run as `python -m benchmark.recall`. docs/memory.md explains the method.
"""

import argparse
import csv
import math
import re
import sqlite3
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmark.memory_data import DATA, RESULTS, conclude, records
from provenloop.core.memory import embedding
from provenloop.core.memory.model import NewClaim
from provenloop.core.memory.store import Memory

TARGET = 1.15


def ndcg(ranking: Sequence[str], relevance: Mapping[str, int]) -> float:
    def discounted(gains: Sequence[int]) -> float:
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:10], 1))

    return discounted([relevance.get(doc, 0) for doc in ranking]) / discounted(sorted(relevance.values(), reverse=True))


def baseline(documents: Sequence[dict[str, Any]], queries: Sequence[str]) -> list[list[str]]:
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE VIRTUAL TABLE docs USING fts5(title, text, tokenize = 'porter unicode61')")
        database.executemany("INSERT INTO docs (rowid, title, text) VALUES (:id, :title, :text)", documents)
        search = "SELECT rowid FROM docs WHERE docs MATCH ? ORDER BY bm25(docs) LIMIT 10"
        any_word = (" OR ".join(f'"{w}"' for w in dict.fromkeys(re.findall("[a-z0-9]+", q.lower()))) for q in queries)
        return [[str(row[0]) for row in database.execute(search, (query,))] for query in any_word]


def ours(documents: Sequence[dict[str, Any]], queries: Sequence[str]) -> dict[str, list[list[str]]]:
    with tempfile.TemporaryDirectory() as folder, closing(Memory(Path(folder))) as memory:
        document_of = {}
        for document in documents:
            if document["text"].strip():
                new = NewClaim(title=document["title"][:300], assertion=document["text"])
                document_of[memory.remember(new, actor="benchmark").id] = str(document["id"])
        memory.index_embeddings(lambda done, total: print(f"\rEmbedding {done} of {total}", end="", file=sys.stderr))
        print(file=sys.stderr)
        return {
            name: [
                [document_of[hit.id] for hit in memory.recall(query, include_candidates=True, by_meaning=by_meaning)]
                for query in queries
            ]
            for name, by_meaning in (("words_alone", False), ("recall", True))
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA / "cranfield")
    parser.add_argument("--output", type=Path, default=RESULTS / "recall.json")
    options = parser.parse_args()
    documents, queries = records(options.data / "docs.jsonl"), records(options.data / "queries.jsonl")
    if why := embedding.unavailable():
        raise SystemExit(why)
    relevance: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row in csv.DictReader((options.data / "qrels.tsv").read_text().splitlines(), delimiter="\t"):
        relevance[row["query_id"]][row["doc_id"]] = int(row["relevance"])
    texts = [query["text"] for query in queries]
    scores = {
        name: [ndcg(ranking, relevance[str(query["id"])]) for query, ranking in zip(queries, rankings, strict=True)]
        for name, rankings in ({"baseline": baseline(documents, texts)} | ours(documents, texts)).items()
    }
    gains = [new - old for new, old in zip(scores["recall"], scores["baseline"], strict=True)]
    ratio = sum(scores["recall"]) / sum(scores["baseline"])
    results = {
        "queries": len(queries),
        "ndcg_at_10": {name: round(statistics.fmean(each), 4) for name, each in scores.items()},
        "ratio_to_baseline": round(ratio, 4),
        "paired_gain": round(statistics.fmean(gains), 4),
        "paired_standard_error": round(statistics.stdev(gains) / math.sqrt(len(gains)), 4),
        "queries_better": sum(gain > 0 for gain in gains),
        "queries_worse": sum(gain < 0 for gain in gains),
    }
    return conclude(results, [] if ratio >= TARGET else [f"{TARGET} times the baseline"], options.output)


if __name__ == "__main__":
    raise SystemExit(main())
