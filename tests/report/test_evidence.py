import numpy as np
import polars as pl
import pytest

from rosenblatt import TabularRegressor
from rosenblatt.model.schema import Column, Schema
from rosenblatt.report.evidence import Evidence, Sample, held_out_evidence


def evidence(columns, features, function):
    y, rows = function(features), np.arange(len(features))
    judges = [(lambda x: function(x)[:, None], rows)]
    return Evidence(Schema(columns), None, False, features, y, np.ones(len(y)), judges)


def test_a_linear_function_has_known_importances_and_slopes():
    columns = tuple(Column(name, "number") for name in "abc")
    x = np.random.default_rng(0).normal(size=(4000, 3))
    found = evidence(columns, x, lambda x: x @ [1, 0, -3])
    ranked = found.importances()
    assert [one.column.name for one in ranked] == ["c", "a", "b"]
    assert [one.rise for one in ranked] == pytest.approx(np.array([3, 1, 0]) * 2**0.5, rel=0.05)
    curve = found.dependence(columns[2])
    np.testing.assert_allclose(np.diff(curve.outputs[:, 0]), -3 * np.diff(curve.values))


def test_a_date_is_shown_by_the_part_that_matters():
    day = Column("day", "date", calendar={"weekday": tuple(range(7))})
    x = np.column_stack([np.arange(700) * 86400.0, np.arange(700) % 7 + 1])
    curve = evidence((day,), x, lambda x: 1.0 * (x[:, 1] > 5)).dependence(day)
    assert curve.feature.part == "weekday"
    assert curve.outputs[:, 0].tolist() == [0, 0, 0, 0, 0, 1, 1]


def test_each_row_goes_only_through_members_that_never_trained_on_it():
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)))
    y = np.arange(200.0)  # which names the row
    model = TabularRegressor(effort="fast", width=8, n_members=3, random_state=0)
    model._train(fit := model._prepare(X, y))
    found = held_out_evidence(model._fitted(), X, y, np.ones(200), fit.unseen)
    each = [model._fitted().member(member)(X)[:, 0] for member in range(3)]
    assert len(found.y) > 10
    for row, output in zip(found.y.astype(int), found.outputs[:, 0], strict=True):
        strangers = [each[member][row] for member in range(3) if row in fit.unseen[member]]
        assert output == pytest.approx(np.mean(strangers), rel=1e-4)


def test_a_sample_is_bounded_and_even():
    sample = Sample()
    for rows in np.split(np.arange(100_000.0), 10):
        sample.add(rows[:, None], -rows)
    features, y = sample.arrays
    assert len(y) == 20_000
    assert (features[:, 0] == -y).all()
    assert features.mean() == pytest.approx(50_000, rel=0.02)
