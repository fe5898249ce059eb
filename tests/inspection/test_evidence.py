import numpy as np
import pytest

from rosenblatt import TabularRegressor
from rosenblatt.estimators.table_fit import from_arrays
from rosenblatt.inspection.evidence import Evidence, Reservoir
from rosenblatt.inspection.segments import segments
from rosenblatt.maths.heads import Quantities
from rosenblatt.model.schema import Column, Schema
from rosenblatt.report import figures
from rosenblatt.tables.predicting import RawPredictor


def evidence(columns, features, function):
    model = RawPredictor("", Schema(columns), Quantities(np.zeros(1), np.ones(1)), {})
    model.from_features = lambda x: function(x)[:, None]
    y = model.from_features(features)
    return Evidence(features, y, np.ones(len(y)), [(model, np.arange(len(y)))])


def held_out(model, X, y):
    source = model.prepare(from_arrays(X, y, None, None))
    return Evidence.held_out(source.sample.inspected, model.train(source))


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
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 150)), rng.normal(size=200)
    model = TabularRegressor(effort="fast", n_members=6, random_state=0)
    found = held_out(model, X, y)
    seen = model.predict(found.features)
    assert len(found.y) > 40
    assert np.corrcoef(found.outputs[:, 0], found.y[:, 0])[0, 1] < 0.3
    assert np.corrcoef(seen, found.y[:, 0])[0, 1] > 0.5


def test_a_reports_rows_go_through_the_linear_member_too():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6))
    model = TabularRegressor(random_state=0)
    found = held_out(model, X, X @ np.arange(6) + rng.normal(0, 0.1, 120))
    assert found.loss(found.outputs) == pytest.approx(model.validation_loss_, rel=0.05)
    assert model.validation_loss_ < 0.15


def test_a_sample_is_bounded_and_even():
    sample = Reservoir()
    for rows in np.split(np.arange(100_000.0), 10):
        sample.add(rows[:, None], -rows)
    features, y = sample.arrays
    assert len(y) == 20_000
    assert (features[:, 0] == -y).all()
    assert features.mean() == pytest.approx(50_000, rel=0.02)


def test_segments_divide_the_rows_and_find_where_the_errors_are():
    column, x = (
        Column("year", "number"),
        np.append(np.arange(2000.0, 2100).repeat(4), [np.nan] * 30),
    )
    found = evidence((column,), x[:, None], lambda x: np.nan_to_num(x[:, 0]))
    found.y = found.y + 3 * (x >= 2075)[:, None]
    assert [(one.name, one.rows, one.loss) for one in segments(found, column)] == [
        ("2000 to 2024", 100, 0),
        ("2025 to 2049", 100, 0),
        ("2050 to 2074", 100, 0),
        ("2075 to 2099", 100, 3),
        ("missing", 30, 0),
    ]


def test_dependence_plots_share_a_scale_that_outliers_do_not_set(monkeypatch):
    rng, columns = np.random.default_rng(0), tuple(Column(name, "number") for name in "ab")
    x = np.column_stack([rng.integers(0, 5, 2000), rng.lognormal(0, 3, 2000)])
    x[:3, 0] = 98
    found = evidence(columns, x, lambda x: x[:, 0] + 0.01 * np.tanh(x[:, 1]))
    monkeypatch.setattr(figures, "_svg", lambda ax: ax)
    strong, slight = figures.dependences(list(map(found.dependence, columns)), found.head, "y")
    assert strong.get_ylim() == slight.get_ylim() == pytest.approx((0, 4), abs=0.3)
    assert strong.lines[0].get_xdata().tolist() == [0, 1, 2, 3, 4]
    assert np.ptp(np.diff(slight.lines[0].get_xdata())) == 0 and "uneven" in slight.get_xlabel()
