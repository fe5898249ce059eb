import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks

from rosenblatt import TabularClassifier, TabularRegressor, load
from rosenblatt.estimators import tabular
from rosenblatt.training import pace, teams

QUICK = {"effort": "fast", "width": 32, "random_state": 0}
SAVED = Path(__file__).parents[1] / "data" / "format-1"


def table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "age": rng.uniform(0, 4, rows),
            "kind": rng.choice(["a", "b", "None"], rows),
            "new": rng.random(rows) < 0.5,
        }
    )
    y = X["size"] * X["new"] + np.sin(2 * X["age"]) + 2 * (X["kind"] == "None")
    return X, y.to_numpy() + 0.1 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def regressor():
    return TabularRegressor(**QUICK).fit(*table())


def quality(change=lambda X: X, scale=lambda y: y):
    (X, y), (X_test, y_test) = table(), table(seed=1)
    model = TabularRegressor(**QUICK).fit(change(X), scale(y))
    return model.score(change(X_test), scale(y_test))


@parametrize_with_checks(
    [TabularClassifier(n_members=2, **QUICK), TabularRegressor(n_members=2, **QUICK)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows change the hold-out"
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_rows_of_zero_weight_have_no_effect():
    (X, y), (junk, _) = table(), table(200, seed=3)
    weight = np.random.default_rng(0).uniform(1, 3, len(y))
    clean = TabularRegressor(**QUICK).fit(X, y, weight)
    both = pd.concat([junk.assign(size=1e9, kind="z"), X])
    mixed = TabularRegressor(**QUICK).fit(
        both, np.r_[np.full(200, 1e6), y], np.r_[[0] * 200, weight]
    )
    np.testing.assert_array_equal(mixed.predict(X), clean.predict(X))


def test_weights_shift_the_probabilities():
    X, y = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) % 10 == 0
    for options, weight, expected in [
        ({}, None, 0.1),
        ({"class_weight": "balanced"}, None, 0.5),
        ({"class_weight": {True: 3}}, None, 0.25),
        ({}, 1 + 2 * y, 0.25),
    ]:
        model = TabularClassifier(**options, **QUICK).fit(X, y, weight)
        assert model.predict_proba(X)[:, 1].mean() == pytest.approx(expected, abs=0.05)


def test_the_same_seed_gives_the_same_model_on_any_threads_and_from_any_frame(regressor):
    X, y = table()
    for frame, n_jobs in [(X, 1), (pl.from_pandas(X), 3), (pa.Table.from_pandas(X), 16)]:
        model = TabularRegressor(n_jobs=n_jobs, **QUICK).fit(frame, y)
        np.testing.assert_array_equal(model.predict(frame), regressor.predict(X))


def test_one_row_and_many_agree(regressor):
    X = table(5000, seed=2)[0]
    expected = regressor.predict(X)[-1]
    assert regressor.predict(X.iloc[-1].to_dict()) == pytest.approx([expected], rel=1e-12)
    assert regressor.predict(X[-1:]) == pytest.approx([expected], rel=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X.assign(flat=3.0, empty=np.nan, blank=None),
        lambda X: X.assign(size=1e9 + X["size"] / 100, age=1.7e9 + X["age"] * 60),
        lambda X: X.assign(age=np.exp(5 * X["age"])),
        lambda X: X.assign(size=X["size"].mask(X.index == 7, 1e300)),
        lambda X: X.assign(id=[f"r{v}" for v in X["age"]], row=range(len(X))),
        lambda X: X.set_axis(["a[1]", 'b"c', "d,e", "размер"], axis=1),
    ],
    ids=["clean", "constant", "offset", "heavy tail", "outlier", "ids", "names"],
)
def test_awkward_columns_cost_no_accuracy(change):
    assert quality(change) > 0.92


def test_awkward_targets_cost_no_accuracy():
    assert quality(scale=lambda y: 1e9 + y / 100) > 0.92
    X, y = table()
    y[5] = 1e12
    assert TabularRegressor(**QUICK).fit(X, y).score(*table(seed=1)) > 0.8
    with pytest.raises(ValueError, match="too large"):
        TabularRegressor().fit(X, y * 1e200)


def test_ids_are_left_out_unless_kept():
    X, y = table(100)
    X = X.assign(id=[f"r{v}" for v in X["age"]], row=range(100))
    for options, expected in [
        ({}, {"id", "row"}),
        ({"keep_features": ["row"], "ignore_features": ["size"]}, {"id", "size"}),
    ]:
        schema = TabularRegressor(**options, **QUICK).fit(X, y).schema_
        assert {column.name for column in schema.columns if column.reason} == expected


def test_a_table_with_nothing_to_learn_from_is_refused():
    with pytest.raises(ValueError, match=r"'flat'.*constant"):
        TabularRegressor(**QUICK).fit({"flat": [1] * 50}, np.arange(50.0))


def test_surprises_at_prediction(regressor):
    X = table(50, seed=1)[0]
    by_kind = [regressor.predict(X.assign(kind=kind)).mean() for kind in ("a", "b", "None")]
    assert min(by_kind) - 0.2 < regressor.predict(X.assign(kind="other")).mean() < max(by_kind)
    for column in X:
        assert np.isfinite(regressor.predict(X.assign(**{column: None}))).all()
    assert np.isfinite(regressor.predict(X.assign(size=1e308, age=-1e308))).all()
    shuffled = X.assign(extra=1)[["extra", *reversed(X.columns)]]
    np.testing.assert_array_equal(regressor.predict(shuffled), regressor.predict(X))
    with pytest.raises(ValueError, match="age"):
        regressor.predict(X.drop(columns="age"))


def test_predictions_may_go_beyond_the_targets_seen():
    x = np.linspace(0, 1, 2000)[:, None]
    assert TabularRegressor(**QUICK).fit(x, x[:, 0]).predict([[2.0]])[0] > 1.05


def test_a_small_linear_table_is_followed_past_its_range_but_not_for_ever():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(size=300), rng.integers(4, size=300)])
    model = TabularRegressor(random_state=0).fit(X, X @ [3, -1] + rng.normal(0, 0.01, 300))
    new = np.array([[0.5, 1], [3, 1], [-2, 1], [0.5, 9], [0.5, -6]])
    np.testing.assert_allclose(model.predict(new), new @ [3, -1], atol=0.05, rtol=0.1)
    assert 3 < model.predict([[1e12, 0]])[0] < 40


def test_integer_codes_match_in_any_spelling():
    codes = np.arange(300) % 5
    model = TabularClassifier(categorical_features=["code"], **QUICK)
    model.fit({"code": codes.astype(str)}, codes == 3)
    answers = [model.predict_proba({"code": code})[0, 1] for code in ("3", 3, 3.0)]
    assert answers[0] == answers[1] == answers[2] > 0.9


def test_a_level_matches_in_another_case_unless_that_is_ambiguous():
    words = ["Ely", "ab", "AB"] * 100
    model = TabularClassifier(**QUICK).fit({"word": words}, words)
    chances = model.predict_proba({"word": ["Ely", "ELY", "Ab", "other"]})
    np.testing.assert_array_equal(chances[0], chances[1])
    np.testing.assert_array_equal(chances[2], chances[3])
    assert model.predict({"word": ["ELY", "ab", "AB"]}).tolist() == words[:3]


def test_dates_give_trend_and_calendar():
    days = pd.Series(pd.date_range("2020-01-01", periods=900))
    y = np.arange(900) / 300 + 2 * (days.dt.day_of_week == 5).to_numpy()
    model = TabularRegressor(**QUICK).fit(days[::2].to_frame("day"), y[::2])
    assert model.score(days[1::2].to_frame("day"), y[1::2]) > 0.95


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [7, 3], [1.0, 2.0]])
def test_labels_keep_their_type_and_sorted_rows_are_shuffled(labels):
    X, y = table()
    X, y = X.iloc[y.argsort()], np.repeat(labels, 300)
    model = TabularClassifier(**QUICK).fit(X, y)
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_an_empty_target_is_named(gap):
    y = pd.Series(["a", "b", gap, "a", gap], dtype=object)
    with pytest.raises(ValueError, match="2, 4"):
        TabularClassifier().fit(np.eye(5), y)


def test_two_rows_or_a_class_of_one_row_still_train():
    model = TabularClassifier(**QUICK).fit([[0.0], [5.0]], ["a", "b"])
    assert model.predict([[0.0], [5.0]]).tolist() == ["a", "b"]
    assert np.isnan(model.validation_score_)


def test_held_out_figures_probabilities_and_intervals_hold_on_new_rows():
    (X, y), (X_test, y_test) = table(4000), table(20_000, seed=1)
    rng = np.random.default_rng(2)
    y, y_test = y + rng.normal(size=len(y)), y_test + rng.normal(size=len(y_test))
    options = QUICK | {"n_members": 6}
    model = TabularRegressor(**options).fit(X, y)
    low, high = model.predict_interval(X_test).T
    assert ((low < y_test) & (y_test < high)).mean() == pytest.approx(0.9, abs=0.02)
    assert model.validation_score_ == pytest.approx(model.score(X_test, y_test), abs=0.04)
    error = root_mean_squared_error(y_test, model.predict(X_test))
    assert model.validation_loss_ == pytest.approx(error, rel=0.05)
    model = TabularClassifier(**options).fit(X, y > 1)
    p = model.predict_proba(X_test)[:, 1]
    assert model.validation_loss_ == pytest.approx(log_loss(y_test > 1, p), rel=0.1)
    for part in np.array_split(p.argsort(), 5):
        assert p[part].mean() == pytest.approx((y_test[part] > 1).mean(), abs=0.05)


def test_impossible_intervals_are_refused(regressor):
    for coverage, message in [(90, "between 0 and 1"), (0.9999, "9999 held-out rows")]:
        with pytest.raises(ValueError, match=message):
            regressor.predict_interval(table(3)[0], coverage)


def test_several_targets():
    X, y = table()
    both = np.c_[y, 1e6 - 1000 * y]
    model = TabularRegressor(**QUICK).fit(X, both)
    widths = np.diff(model.predict_interval(X), axis=2)[0, :, 0]
    assert model.score(X, both) > 0.92
    assert widths[1] / widths[0] == pytest.approx(1000, rel=0.3)


def test_given_validation_rows_are_scored_exactly():
    (X, y), (X_val, y_val) = table(), table(300, seed=1)
    model = TabularRegressor(**QUICK).fit(X, y, X_val=X_val, y_val=y_val)
    assert model.validation_score_ == pytest.approx(model.score(X_val, y_val), abs=1e-5)


def test_groups_stop_similar_rows_from_flattering_the_score():
    rng, groups = np.random.default_rng(0), np.arange(800) % 80
    X, y = rng.normal(size=(80, 6))[groups], rng.normal(size=80)[groups]
    X += rng.normal(0, 0.01, X.shape)
    assert TabularRegressor(**QUICK).fit(X, y).validation_score_ > 0.8
    assert TabularRegressor(**QUICK).fit(X, y, groups=groups).validation_score_ < 0.2


def test_a_small_linear_table_is_predicted_about_as_well_as_by_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2150, 8))
    y = X @ rng.normal(size=8) + 2 * rng.normal(size=2150)
    ours, ridge = (m.fit(X[:150], y[:150]) for m in (TabularRegressor(random_state=0), RidgeCV()))
    errors = [root_mean_squared_error(y[150:], m.predict(X[150:])) for m in (ours, ridge)]
    assert errors[0] < 1.03 * errors[1]


def test_a_time_limit_or_given_validation_rows_keep_the_linear_member():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1180, 6))
    y = X @ np.arange(6) + rng.normal(0, 0.1, len(X))
    given = {"X_val": X[120:180], "y_val": y[120:180]}
    for options, more in [({"time_limit": 3600}, {}), ({}, given)]:
        model = TabularRegressor(random_state=0, **options).fit(X[:120], y[:120], **more)
        assert root_mean_squared_error(y[180:], model.predict(X[180:])) < 0.15


def test_a_time_limit_shortens_the_schedule_and_still_decays_it(monkeypatch):
    """On a clock that ticks once a step."""
    rates, real = [], pace.Pace.rates
    monkeypatch.setattr(pace.Pace, "rates", lambda *a: rates.extend(real(*a)) or real(*a))
    monkeypatch.setattr(pace, "clock", lambda: float(len(rates)))
    monkeypatch.setattr(tabular, "clock", pace.clock)
    model = TabularRegressor(time_limit=300, width=32, random_state=0).fit(*table(4000))
    assert 280 < len(rates) <= 301
    assert rates[-1] < 1e-3 * max(rates)
    assert model.score(*table(seed=1)) > 0.9


def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch):
    rounds = iter(range(4, -1, -1))

    def interrupted(change):
        if not next(rounds):
            raise KeyboardInterrupt

    monkeypatch.setattr(teams, "clearly_worse", interrupted)
    model = TabularRegressor(**QUICK)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*table())
    assert model.score(*table(seed=1)) > 0.7


def test_progress_goes_to_standard_error(capsys):
    TabularRegressor(verbose=True, **QUICK).fit(*table(50))
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


def test_saving_and_pickling(regressor, tmp_path):
    X = table(40)[0]
    regressor.save(tmp_path / "model.safetensors")
    for copy in (load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(regressor))):
        assert copy.get_params() == regressor.get_params()
        assert copy.validation_score_ == regressor.validation_score_
        np.testing.assert_array_equal(copy.predict_interval(X), regressor.predict_interval(X))


def test_files_of_format_version_1_still_open():
    rows = {
        "size": [0.5, None],
        "age": [1.0, 9.0],
        "kind": ["None", "other"],
        "new": [True, False],
        "day": ["2020-03-01", "2031-07-04"],
    }
    classifier, regressor = (
        load(SAVED / f"tabular-{kind}.safetensors") for kind in ("classifier", "regressor")
    )
    assert classifier.classes_.tolist() == ["high", "low"]
    np.testing.assert_allclose(
        classifier.predict_proba(rows), [[0.94118, 0.05882], [0.3299, 0.6701]], atol=1e-4
    )
    np.testing.assert_allclose(
        regressor.predict_interval(rows), [[1.64854, 3.67181], [0.45147, 2.47473]], atol=1e-4
    )


def test_members_that_add_nothing_are_dropped(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 3))
    y = rng.normal(X[:, 0], 2) > 0

    def fit():
        return TabularClassifier(random_state=0).fit(X[:6000], y[:6000])

    few = fit()
    monkeypatch.setattr("rosenblatt.training.race._NEGLIGIBLE", -1)
    many = fit()
    assert len(few.model_.members) < len(many.model_.members)
    losses = [model.evaluate(X[6000:], y[6000:])["log_loss"] for model in (few, many)]
    assert losses[0] == pytest.approx(losses[1], rel=0.002)
