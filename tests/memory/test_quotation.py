import pytest
from hypothesis import given
from hypothesis import strategies as st

from provenloop.core.memory.quotation import locate, missing_numbers
from tests.memory.support import seeded

SOURCE = """The ﬁrst “well-known” regu-
larisation—weight decay—cuts the error by 12.5% when p < 0.05. It does not help
small models, and it doesn’t scale. The offset is −3 dB over 3–5 runs of 10² steps with v1.2.
倍精度で計算すると誤差が減る。"""


@pytest.mark.parametrize(
    "quote",
    [
        'the first "well-known" regularisation',
        "regu- larisation -- weight decay -- cuts",
        "“Cuts   the\nerror by 12.5 % when p<0.05.”",
        "It does not help small models.",
        "it doesn't scale",
        "offset is -3 dB over 3-5 runs",
        "計算すると誤差が減る",
    ],
)
def test_typography_is_forgiven(quote):
    assert "weight decay" in locate(quote, SOURCE)


@pytest.mark.parametrize(
    "quote",
    [
        "cuts the error by 12.6%",
        "cuts the error by 125%",
        "cuts the error by 12",
        "5% when p < 0.05",
        "when p > 0.05",
        "It does help small models",
        "help small models",
        "and it does",
        "and it doesn",
        "eight decay",
        "The offset is 3 dB",
        "3 dB over",
        "5 runs",
        "dB over 3",
        "runs of 102 steps",
        "steps with v1",
        "...",
        "",
    ],
)
def test_a_change_of_meaning_is_not(quote):
    assert locate(quote, SOURCE) is None


def test_a_later_clean_occurrence_counts():
    assert locate("faster on CPUs", "It is not faster on CPUs. Ours is faster on CPUs.")


def test_the_passage_is_an_excerpt():
    passage = locate("the needle", "hay " * 500 + "the needle" + " straw" * 500)
    assert passage.startswith("… hay") and "hay the needle straw" in passage and len(passage) < 520


sentences = st.lists(st.from_regex(r"[a-m]{2,8}|[1-9][0-9]{0,3}", fullmatch=True), min_size=2, max_size=8)


@seeded
@given(sentences, st.data())
def test_damaged_text_matches_and_altered_text_does_not(words, data):
    damage = st.sampled_from([str.upper, lambda word: word.replace("fi", "ﬁ"), str])
    breaks = st.sampled_from(["", "-\n", "\u00ad"])
    damaged = [data.draw(damage)(w if w.isdigit() else w[0] + data.draw(breaks) + w[1:]) for w in words]
    source = "Start. " + data.draw(st.sampled_from([" ", "\n", "\u00a0", "\r\n  "])).join(damaged) + " stop."
    assert locate(" ".join(words), source)
    position = data.draw(st.integers(0, len(words) - 1))
    words[position] += "0000" if words[position].isdigit() else "z"
    assert locate(" ".join(words), source) is None


@seeded
@given(st.text(max_size=30))
def test_any_text_with_a_word_is_found_in_itself(text):
    assert locate(f"word {text}", f"word {text}")


@pytest.mark.parametrize(
    ("assertion", "quote", "missing"),
    [
        ("1000 steps at 0.5", "1,000 steps at .50", []),
        ("a rate of 0.001", "a rate of 1e-3", []),
        ("3 layers in float32", "three layers", []),
        ("from 3 to 5", "3–5", []),
        ("40% faster", "4% faster, 140 runs", ["40"]),
        ("by -3", "by 3", ["-3"]),
        ("Python 3.11.2", "Python 3.11", ["3.11.2"]),
    ],
)
def test_numbers(assertion, quote, missing):
    assert missing_numbers(assertion, quote) == missing
