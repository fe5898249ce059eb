import math
from dataclasses import replace

import numpy as np
import pytest

from rosenblatt import TabularClassifier, TabularRegressor
from rosenblatt.inspection import shapley
from rosenblatt.inspection.shapley import Shapley
from rosenblatt.maths.heads import Quantities
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.predicting import RawPredictor, TablePredictor


class Formula(RawPredictor):
    def __init__(self, function, columns):
        schema = Schema(tuple(Column(f"x{at}", "number") for at in range(columns)))
        super().__init__("formula", schema, Quantities(np.zeros(1), np.ones(1)), {})
        self.function = function

    def from_features(self, features, n_jobs=None):
        return self.function(features.T)[:, None]


def exact(model, rows, background):
    """By the definition: each column's weighted gain, over every subset of the others."""
    count = rows.shape[1]
    subsets = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    values = np.zeros((len(rows), count, model.head.n_outputs))
    for row, own in zip(rows, values, strict=True):
        mixed = np.where(subsets[:, None], row, background).reshape(-1, count)
        worth = model.from_features(mixed).reshape(2**count, len(background), -1).mean(axis=1)
        for column in range(count):
            without = np.flatnonzero(~subsets[:, column])
            ways = [count * math.comb(count - 1, size) for size in subsets[without].sum(axis=1)]
            own[column] = 1 / np.array(ways) @ (worth[without + 2**column] - worth[without])
    return values


def error(model, rows, background, tolerance=None):
    truth = exact(model, rows, background)
    return (
        np.abs(Shapley(model, background, tolerance)(rows, 2) - truth).sum() / np.abs(truth).sum()
    )


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(1500, 10))


def test_interactions_of_two_columns_are_exact_and_an_unused_column_gets_nothing(X):
    model = Formula(lambda x: x[0] * x[1] + np.sin(x[2]) * x[3] ** 2 + x[4], 6)
    rows, background = X[:5, :6], X[5:12, :6]
    values = Shapley(model, background)(rows, 1)
    np.testing.assert_allclose(values, exact(model, rows, background), atol=1e-12)
    assert (values[:, 5] == 0).all()


def test_one_column_takes_the_whole_difference(X):
    values = Shapley(Formula(lambda x: x[0] ** 3, 1), X[:9, :1])(X[9:12, :1], 1)
    np.testing.assert_allclose(values[:, 0], X[9:12, :1] ** 3 - np.mean(X[:9, 0] ** 3))


@pytest.mark.parametrize("kind", [TabularClassifier, TabularRegressor])
def test_an_ensemble_is_within_a_tenth_of_brute_force(X, kind):
    y = X[:, 0] * X[:, 1] + X[:, 2] - np.maximum(X[:, 3], X[:, 4]) + 0.3 * X[:, 5:].sum(axis=1)
    y = np.digitize(y, [-1.5, 0.5]) if kind is TabularClassifier else y
    model = kind(effort="fast", width=32, n_members=4, random_state=0).fit(X[100:], y[100:]).model_
    shares = np.linspace(0.0, 1.0, len(model.members))
    predictor = TablePredictor(replace(model, shares=shares / shares.sum()))
    assert 0 < error(predictor, X[:6], X[6:30]) < 0.1


def test_strong_interactions_get_more_walks(X):
    steep = Formula(lambda x: np.tanh(3 * x[:5].sum(axis=0) * x[5:].sum(axis=0)), 10)
    counts = [
        sum(map(len, Shapley(model, X[6:30])._walks))
        for model in (steep, Formula(lambda x: x.sum(axis=0), 10))
    ]
    assert counts[0] > 5 * counts[1]
    assert error(steep, X[:6], X[6:30]) < 0.1


def test_a_smaller_tolerance_is_met(X):
    model = Formula(lambda x: np.tanh(x.sum(axis=0)), 10)
    assert error(model, X[:6], X[6:30], 0.015) < 0.025 < error(model, X[:6], X[6:30])
    with pytest.raises(ValueError, match="tolerance must be from"):
        Shapley(model, X, 0)


def test_a_large_background_is_sampled_but_gives_its_whole_mean(X):
    explain = Shapley(Formula(lambda x: 3 * x[0] - x[1], 2), X[:, :2])
    expected = (X[:50, :2] - X[:, :2].mean(axis=0)) * [3, -1]
    np.testing.assert_allclose(explain.base, [np.mean(3 * X[:, 0] - X[:, 1])])
    np.testing.assert_allclose(explain(X[:50, :2], 1)[..., 0], expected, atol=0.1)


def test_the_size_of_a_block_changes_nothing(X, monkeypatch):
    explain = Shapley(Formula(lambda x: np.tanh(x.sum(axis=0)), 10), X[:20])
    whole = explain(X[20:27], 1)
    monkeypatch.setattr(shapley, "_BLOCK_CELLS", 700)
    np.testing.assert_allclose(explain(X[20:27], 2), whole, atol=1e-14)
