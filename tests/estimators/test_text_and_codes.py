"""Columns of words, and categories with too many levels for a vector each."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

from rosenblatt import TabularClassifier, TabularRegressor, words
from rosenblatt.tables.text import murmur3

FAST = {"effort": "fast", "random_state": 0}
SCRIPTS = {
    "Latin": (" ", "lovely awful coat shirt blue wool very quite small warm long soft"),
    "Cyrillic": (" ", "чудесный ужасный пальто рубашка синий шерсть очень весьма тёплый мягкий"),
    "Han": ("", "好 差 衣 服 蓝 毛 很 小 暖 长 软 红"),
}


def reviews(script="Latin", rows=1200):
    """One word in each decides the label."""
    (gap, known), rng = SCRIPTS[script], np.random.default_rng(0)
    known, good = known.split(), rng.random(rows) < 0.5
    each = [[known[not g], *rng.choice(known[2:], 5)] for g in good]
    texts = [gap.join(rng.permutation(some)) for some in each]
    return pd.DataFrame({"review": texts, "x": rng.normal(size=rows)}), good


def kinds(model):
    return {column.name: column.kind for column in model.schema_.used}


@given(st.text())
def test_the_hash_is_scikit_learns(word):
    assert murmur3(word) == murmurhash3_32(word, positive=True)


def test_words_ignore_case_and_punctuation():
    assert words("Très BIEN, n°1! 很好") == ["très", "bien", "n", "1", "!", "很", "好"]


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_are_learnt_in_any_script_and_not_kept(script, tmp_path):
    X, y = reviews(script)
    model = TabularClassifier(**FAST).fit(X[:900], y[:900])
    assert model.score(X[900:], y[900:]) > 0.97
    model.save(tmp_path / "model.safetensors")
    saved = (tmp_path / "model.safetensors").read_bytes()
    for text in X["review"][:20]:
        assert text.encode() not in saved
        assert text.encode("unicode_escape") not in saved


def test_words_that_say_nothing_do_not_flatter():
    rng = np.random.default_rng(0)
    known = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(800)]
    X = {"note": [" ".join(rng.choice(known, 8)) for _ in range(1000)]}
    model = TabularClassifier(**FAST).fit(X, rng.integers(2, size=1000))
    assert kinds(model) == {"note": "text"}
    assert model.validation_loss_ > 0.67


def test_ids_stay_out_and_text_features_overrides():
    X, y = reviews(rows=300)
    X["ref"] = [f"INV {row:05} X{row * 7919:x}" for row in range(300)]
    for wanted, expected in [("auto", ["review"]), (None, []), (["ref"], ["ref"])]:
        found = kinds(TabularClassifier(text_features=wanted, **FAST).fit(X, y))
        assert [name for name, kind in found.items() if kind == "text"] == expected
        assert ("ref" in found) == (wanted == ["ref"])


def test_integer_codes_that_repeat_are_learnt_without_being_declared():
    rng = np.random.default_rng(0)
    code, effect = rng.integers(600, size=8000), rng.normal(size=600)
    X = pd.DataFrame({"postcode": 10_000 + 13 * code, "x": rng.normal(size=8000)})
    y = effect[code] + rng.normal(0, 0.3, 8000)
    assert TabularRegressor(**FAST).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.8


def test_a_signal_in_pairs_of_large_categories_is_found():
    rng = np.random.default_rng(0)
    pairs = rng.integers(100, size=(1500, 2))
    drawn = rng.integers(1500, size=12_000)
    X = pd.DataFrame(pairs[drawn], columns=["user", "item"]).map("c{}".format)
    X["x"], y = rng.normal(size=len(X)), rng.normal(size=1500)[drawn]
    model = TabularRegressor(random_state=0).fit(X[:10_000], y[:10_000])
    assert model.score(X[10_000:], y[10_000:]) > 0.8
    assert model.validation_score_ == pytest.approx(model.score(X[10_000:], y[10_000:]), abs=0.08)


@pytest.mark.parametrize("copies", [1, 2])
def test_short_texts_that_hardly_repeat_stay_out_of_the_file(copies, tmp_path):
    streets = ["Juniper", "Larch", "Rowan", "Alder"]
    numbers = list(range(800)) * copies
    X = {"address": [f"{number} {streets[number % 4]} Street" for number in numbers]}
    model = TabularRegressor(effort="fast", random_state=0).fit(X, np.mod(numbers, 4))
    [column] = model.schema_.columns
    assert (column.kind, column.levels) == ("text", ())
    assert model.predict({"address": "9000 Alder Street"}) == pytest.approx(3, abs=0.3)
    model.save(tmp_path / "model.safetensors")
    assert b"Juniper" not in (tmp_path / "model.safetensors").read_bytes()


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_is_split_as_any_text_is(text):
    assert words(text) == words(text + " é")[:-1]
