"""The score that a fit reports is the one that new rows give, and Python says what it sees."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from rosenblatt import TableWarning, TabularClassifier, TabularRegressor

FAST = {"effort": "fast", "random_state": 0}


def wandering(days=500, each=8):
    """A level that drifts from day to day, so that a date gives a random row's target away."""
    rng = np.random.default_rng(3)
    day = np.repeat(np.arange(days), each)
    level = np.convolve(rng.normal(size=days + 7), np.ones(8), "valid")[day] / 2
    X = pd.DataFrame({"date": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")})
    X["x"] = rng.normal(size=len(X))
    return X, 2 * X["x"].to_numpy() + level + 0.2 * rng.normal(size=len(X))


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_dated_table_is_scored_for_later_rows(shuffled):
    X, y = wandering()
    rows = np.random.default_rng(0).permutation(3000) if shuffled else np.arange(3000)
    model = TabularRegressor(random_state=0).fit(X.iloc[rows], y[rows])
    later = root_mean_squared_error(y[3000:], model.predict(X[3000:]))
    assert model.model_.facts["time_column"] == "date"
    assert 0.7 < later / model.validation_loss_ < 1.3
    assert later < 1.15 * np.std((y - 2 * X["x"])[3000:])
    low, high = model.predict_interval(X[3000:]).T
    assert np.mean((low < y[3000:]) & (y[3000:] < high)) > 0.8


def test_the_time_column_can_be_named_or_turned_off():
    X, y = wandering()
    timed = TabularRegressor(**FAST).fit(X, y)
    random = TabularRegressor(time_column=None, **FAST).fit(X, y)
    assert "time_column" not in random.model_.facts
    assert random.validation_loss_ < 0.9 * timed.validation_loss_
    counted = pd.DataFrame({"batch": X.index // 8, "x": X["x"]})
    named = TabularRegressor(time_column="batch", **FAST).fit(counted, y)
    assert named.validation_loss_ == pytest.approx(timed.validation_loss_, rel=0.15)
    with pytest.raises(ValueError, match="'kind' must hold dates or numbers"):
        TabularRegressor(time_column="kind").fit(X.assign(kind=["a", "b"] * 2000), y)


def test_the_latest_rows_teach_the_model():
    X, _ = wandering()
    y = X["x"] + 4 * (X.index >= 3000) + np.random.default_rng(0).normal(0, 0.2, len(X))
    model = TabularRegressor(random_state=0).fit(X[:3800], y[:3800])
    assert np.mean(model.predict(X[3800:]) - X["x"][3800:]) == pytest.approx(4, abs=1)


def test_a_date_of_birth_is_an_attribute():
    rng = np.random.default_rng(0)
    age = rng.uniform(18, 80, 3000)
    X = pd.DataFrame({"dob": pd.Timestamp("2020-01-01") - pd.to_timedelta(age * 365, "D")})
    y = np.sin(age / 5)
    model = TabularRegressor(**FAST).fit(X[:2000], y[:2000])
    assert "time_column" not in model.model_.facts
    assert model.score(X[2000:], y[2000:]) > 0.95


@pytest.mark.parametrize("name", ["day", "Week", "t"])
def test_a_counter_of_time_carries_its_trend_on(name):
    day = np.arange(400)
    X = pd.DataFrame({name: day, "noise": np.random.default_rng(0).normal(size=400)})
    model = TabularRegressor(random_state=0).fit(X[:320], 2.0 * day[:320])
    assert model.score(X[320:], 2.0 * day[320:]) > 0.9


def test_copies_of_coin_flips_do_not_flatter():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 6)), rng.integers(2, size=400)
    rows = rng.permutation(np.repeat(np.arange(400), 5))
    assert TabularClassifier(random_state=0).fit(X[rows], y[rows]).validation_loss_ > 0.65


def test_rows_that_repeat_because_they_must_are_scored_as_new_ones_will_be():
    rng = np.random.default_rng(0)
    X, answers = rng.integers(3, size=(3000, 3)), rng.integers(2, size=(3, 3, 3))
    assert TabularClassifier(random_state=0).fit(X, answers[*X.T]).validation_score_ > 0.97


def test_a_few_true_large_targets_count_in_the_score_and_the_total():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    y = 100 + 10 * X[:, 0] + rng.normal(size=len(X))
    y[:10] = 50_000
    model = TabularRegressor(**FAST).fit(X, y)
    assert model.validation_score_ < 0.05
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)


def test_an_unseen_value_of_a_two_level_column_is_neutral():
    side = np.array(["left", "right"] * 300)
    y = 10.0 * (side == "left") + np.random.default_rng(0).normal(size=600)
    model = TabularRegressor(**FAST).fit({"side": side}, y)
    with pytest.warns(TableWarning, match="unseen.*'side'"):
        assert model.predict({"side": "middle"}) == pytest.approx([5], abs=2)


@pytest.fixture
def plain():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    return X, X["a"] + rng.normal(size=300)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.assign(ref=[f"R{i}" for i in X.index]), y), "Left out .*ref"),
        (lambda X, y: (X.assign(twice=2 * y), y), "twice"),
        (lambda X, y: (X, y[::-1]), "index|indices"),
    ],
    ids=["left out", "leak", "misaligned"],
)
def test_fit_warns(plain, change, message):
    with pytest.warns(TableWarning, match=message):
        TabularRegressor(**FAST).fit(*change(*plain))


def test_only_unreadable_cells_warn_at_prediction(plain):
    with warnings.catch_warnings(action="error", category=TableWarning):
        model = TabularRegressor(**FAST).fit(*plain)
        model.predict(plain[0])
    with pytest.warns(TableWarning, match="'b'"):
        model.predict({"a": 1.0, "b": "twelve"})
