"""Recall by meaning, with the real model."""

import json
import subprocess
import sys
import threading

import pytest

from provenloop.cli.app import run
from provenloop.core.ideas.scoring import rank
from provenloop.core.memory.model import NewClaim
from provenloop.core.memory.store import Memory
from tests.memory.support import edit, new_claim, result

CACHE = NewClaim(title="Cache the regex", assertion="Compiling the pattern once is faster.")
AGAIN = NewClaim(
    title="Precompile regular expressions", assertion="Avoid rebuilding a regular expression on every call."
)
OTHER = NewClaim(title="Label smoothing", assertion="Soft targets reduce overconfidence.")


def titles(memory, query, **options):
    return [hit.title for hit in memory.recall(query, include_candidates=True, **options)]


def test_recall_finds_other_words_once_indexed_and_follows_edits(memory, embeddings):
    cache, _ = (memory.remember(new, actor="me") for new in (CACHE, OTHER))
    query, steps, stopped = "regular expression speed", [], threading.Event()
    stopped.set()
    assert not memory.index_embeddings(until=stopped) and titles(memory, query, by_meaning=True) == []
    assert memory.index_embeddings(lambda *step: steps.append(step)) and steps == [(0, 2), (2, 2)]
    assert titles(Memory(memory.root), query, by_meaning=True) == [CACHE.title] and titles(memory, query) == []
    assert titles(memory, "medieval poetry", by_meaning=True) == []
    memory.edit(cache.id, title="Eat well", assertion="Soup is nourishing.", actor="me")
    assert titles(memory, query, by_meaning=True) == [] and titles(memory, "soup", by_meaning=True) == ["Eat well"]
    memory.index_embeddings()
    assert titles(memory, "healthy food", by_meaning=True) == ["Eat well"]


def test_damaged_vectors_are_made_again(memory, embeddings):
    memory.remember(CACHE, actor="me")
    memory.index_embeddings()
    next(memory.root.glob("cache/vectors*")).write_bytes(b"not a database" * 500)
    assert Memory(memory.root).index_embeddings() and len(Memory(memory.root).vectors().rows) == 1


def test_a_paraphrase_of_a_dead_end_ranks_as_one(memory, embeddings):
    dead, again, other = (memory.remember(new, actor="me") for new in (CACHE, AGAIN, OTHER))
    memory.verify(dead.id, decision="contradicted", actor="me")
    assert {idea.near_dead_end for idea in rank(memory.claims())} == {None}
    memory.index_embeddings()
    first, last = rank(memory.claims(), vectors=memory.vectors())
    assert (first.id, last.id, last.near_dead_end.id) == (other.id, again.id, dead.id) and last.score < first.score / 3
    late = memory.remember(NewClaim(title="Reuse regexes", assertion="Keep compiled patterns around."), actor="me")
    memory.index_embeddings()
    assert next(idea for idea in rank(memory.claims(), vectors=memory.vectors()) if idea.id == late.id).near_dead_end


def test_remember_points_out_a_paraphrase(tmp_path, embeddings, capsys):
    found = []
    for new in (CACHE, OTHER, AGAIN):
        run(["remember", "--title", new.title, "--assertion", new.assertion, "--json", "-C", str(tmp_path)])
        found.append([each["title"] for each in json.loads(capsys.readouterr().out)["paraphrases"]])
    assert found == [[], [], [CACHE.title]]


@pytest.mark.parametrize("setting", ["off", "/no/such/folder"])
def test_without_the_model_recall_goes_by_words_and_says_so(memory, monkeypatch, capsys, setting):
    monkeypatch.setenv("PROVENLOOP_EMBEDDINGS", setting)
    memory.remember(CACHE, actor="me")
    assert run(["recall", "regex", "--include-candidates", "--json", "-C", str(memory.root.parent)]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)[0]["kind"] == "candidate" and "by words alone" in printed.err


@pytest.mark.parametrize("spelling", ["2020-01-25", "25 Jan 2020", "2020/01/25", "1/25/2020"])
def test_a_stale_claim_loses_weight(memory, bundle, spelling):
    old, new = (memory.remember(new_claim(title=f"Ramp {word}"), actor="me") for word in ("aa", "bb"))
    edit(bundle / old.path, "valid_until: null", f"Valid_Until: {spelling}")
    memory = Memory(memory.root)
    hits, ideas = memory.recall("ramp", include_candidates=True), rank(memory.claims())
    assert [(hit.id, hit.stale, hit.score) for hit in hits] == [(new.id, False, 1), (old.id, True, 0.5)]
    assert ideas[0].id == new.id and ideas[1].score == ideas[0].score / 2


def test_an_ambiguous_date_is_reported(memory, bundle):
    edit(bundle / memory.remember(new_claim(), actor="me").path, "valid_until: null", "valid_until: 01/02/2020")
    assert ":12: valid_until '01/02/2020' could be 2020-01-02 or 2020-02-01" in Memory(memory.root).problems()[0]


def test_the_experiments_of_a_restricted_claim_are_not_recalled(memory, bundle):
    claim = memory.remember(new_claim(), actor="me")
    memory.record(result("s-1", claim.id))
    edit(bundle / memory.claim(claim.id).path, "- internal_question_answering", "- review")
    assert titles(Memory(memory.root), "warm") == []


def test_the_loops_calls_load_nothing_heavy(memory):
    memory.remember(CACHE, actor="me")
    script = f"""
import pathlib, sys
from provenloop.core.ideas import scoring, synthesis, tournament, judging
memory = synthesis.Memory(pathlib.Path({str(memory.root)!r}))
assert scoring.rank(memory.claims(), vectors=memory.vectors()) and memory.recall("regex", include_candidates=True)
memory.verify_unchecked(actor="me")
print([name for name in ("numpy", "onnxruntime", "tokenizers", "jinja2") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
