import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenloop.core.memory.store import Memory
from tests.memory.support import edit, new_claim, result, seeded


def stage(memory, title):
    return memory.remember(new_claim(title=title, assertion="It helps.", quote=""), actor="me")


def titles(memory, query, **options):
    return [hit.title for hit in memory.recall(query, include_candidates=True, **options)]


def test_recall_gives_what_is_trusted_and_what_failed(memory):
    good, bad, gone, new = (stage(memory, f"Caching {word}") for word in ("keys", "all", "none", "more"))
    memory.record(result("s-1", good.id, title="Cached the keys"))
    memory.verify(bad.id, decision="contradicted", actor="me")
    memory.verify(gone.id, decision="rejected", actor="me")
    hits = memory.recall("what about caches?")
    expected = {good.id: "locally_tested", bad.id: "contradicted", "experiment:s-1": "win"}
    assert {hit.id: hit.state for hit in hits} == expected and hits[0].score == 1
    assert titles(memory, "cache more", limit=1) == [new.title]


@pytest.mark.parametrize(
    ("title", "query"),
    [
        ("倍精度で計算する", "精度"),
        ("倍精度で計算する", "算"),
        ("Двойная точность", "ТОЧНОСТЬ"),
        ("दोहरी सटीकता", "सटीकता"),
        ("정밀도를 높인다", "정밀도"),
        ("Décroissance", "decroissance"),
        ("Tune weight_decay", "decay"),
    ],
)
def test_any_script(memory, title, query):
    stage(memory, title), stage(memory, "Other")
    assert titles(memory, query) == [title]


def test_any_query_is_only_words():
    with tempfile.TemporaryDirectory() as folder:
        memory = Memory(Path(folder))
        stage(memory, "Needle")

        @seeded
        @given(st.lists(st.sampled_from(['"', "*", " NOT ", "NEAR(", "title:", "\0", "\ud800"]) | st.text()))
        def finds(pieces):
            assert titles(memory, "needle " + "".join(pieces)) == ["Needle"]

        finds()
        assert titles(memory, '"*') == []


@pytest.mark.parametrize(
    ("old", "new"),
    [("- internal_question_answering", "- review"), ("- public_release", "- internal_question_answering")],
)
def test_a_card_that_denies_the_use_is_not_recalled(memory, bundle, old, new):
    edit(bundle / stage(memory, "Secret").path, old, new)
    assert titles(Memory(memory.root), "secret") == []


@pytest.mark.parametrize("damage", ["garbage", "version", "deleted"])
def test_the_index_is_only_a_cache(memory, damage):
    stage(memory, "Needle")
    assert titles(memory, "needle") == ["Needle"]
    memory.close()
    index = memory.root / "cache/index.sqlite"
    if damage == "version":
        with closing(sqlite3.connect(index)) as database:
            database.executescript("DROP TABLE search; PRAGMA user_version = 99")
    elif damage == "garbage":
        index.write_bytes(b"not a database" * 500)
    else:
        index.unlink()
    assert titles(Memory(memory.root), "needle") == ["Needle"]
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("SELECT title FROM search").fetchall() == [("needle",)]
