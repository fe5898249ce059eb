"""One small network in place of the ensemble."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import (
    log_loss,
    mean_absolute_error,
    mean_gamma_deviance,
    root_mean_squared_error,
)

from rosenblatt import TabularClassifier, TabularRegressor, load
from rosenblatt.training import distillation

pytestmark = pytest.mark.filterwarnings("ignore::rosenblatt.TableWarning")
FAST = {"effort": "fast", "random_state": 0}


@pytest.fixture(autouse=True)
def fewer_lessons(monkeypatch):
    monkeypatch.setattr(distillation, "_ROWS", 30_000)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    town = rng.choice(["Ely", "Rye", "Bath"], rows)
    X = pd.DataFrame({"a": a, "b": np.where(c > 1.5, np.nan, b), "town": town})
    return X, np.tanh(2 * a) + np.abs(b) * (town == "Rye"), rng


def prices(rows, seed):
    X, signal, rng = table(rows, seed)
    return X, np.exp(signal + rng.normal(0, 0.2, rows))


def grades(rows, seed):
    X, signal, rng = table(rows, seed)
    return X, np.array(["low", "mid", "top"])[np.digitize(rng.normal(signal, 0.5), [0, 1])]


def test_classes_keep_their_probabilities(tmp_path):
    (X, y), (new, truth) = grades(3000, 0), grades(5000, 1)
    ensemble = TabularClassifier(**FAST).fit(X, y)
    before = ensemble.predict_proba(new)
    student = ensemble.distill(X)
    assert type(student) is TabularClassifier
    assert len(student.model_.members) == 1
    assert np.abs(student.predict_proba(new) - before).mean() < 0.01
    assert log_loss(truth, student.predict_proba(new)) < 1.02 * log_loss(truth, before)
    assert 1 < student.validation_loss_ / ensemble.validation_loss_ < 1.02
    assert student.validation_score_ <= ensemble.validation_score_
    np.testing.assert_array_equal(ensemble.predict_proba(new), before)

    student.save(tmp_path / "student.safetensors")
    loaded = load(tmp_path / "student.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(new), student.predict_proba(new))
    again = ensemble.set_params(n_jobs=1).distill(X)
    np.testing.assert_array_equal(again.predict_proba(new), student.predict_proba(new))


def test_a_level_that_the_rows_lack_is_learnt():
    X, y = grades(3000, 0)
    ensemble = TabularClassifier(**FAST).fit(X, y)
    student = ensemble.distill(X[X.town != "Rye"])
    for town in ("Rye", "Wells"):
        rows = X.assign(town=town)
        assert np.abs(student.predict_proba(rows) - ensemble.predict_proba(rows)).mean() < 0.03


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        ("squared_error", root_mean_squared_error),
        ("absolute_error", mean_absolute_error),
        ("gamma", mean_gamma_deviance),
    ],
)
def test_quantities_keep_their_total_and_intervals(loss, measure):
    (X, y), (new, truth) = prices(3000, 0), prices(5000, 1)
    ensemble = TabularRegressor(loss=loss, **FAST).fit(X, y)
    student = ensemble.distill(X)
    ours, theirs = student.predict(new), ensemble.predict(new)
    assert measure(truth, ours) < 1.04 * measure(truth, theirs)
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.01)
    low, high = student.predict_interval(new).T
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.9, abs=0.03)


def test_a_poor_student_says_so(monkeypatch):
    monkeypatch.setattr(distillation, "STUDENTS", [replace(distillation.STUDENTS[0], rate=1e-6)])
    (X, y), (new, truth) = prices(3000, 0), prices(5000, 1)
    y, truth = np.log(y), np.log(truth)
    ensemble = TabularRegressor(**FAST).fit(X, y)
    student = ensemble.distill(X)
    models = (student, ensemble)
    real = np.divide(*(root_mean_squared_error(truth, model.predict(new)) for model in models))
    assert real > 1.3
    assert student.validation_loss_ / ensemble.validation_loss_ == pytest.approx(real, rel=0.3)
    low, high = student.predict_interval(new).T
    assert np.mean((low < truth) & (truth < high)) > 0.8


@pytest.mark.parametrize("kind", [TabularClassifier, TabularRegressor])
def test_constraints_hold_against_the_data(kind, tmp_path):
    X, y = prices(2000, 0)
    y = y > np.median(y) if kind is TabularClassifier else y
    kind(monotonic_cst={"b": 1}, **FAST).fit(X, y).save(tmp_path / "model.safetensors")
    student = load(tmp_path / "model.safetensors").distill(X)
    predict = getattr(student, "predict_proba", student.predict)
    curves = [predict(X[:200].assign(b=b)).reshape(200, -1)[:, -1] for b in np.linspace(-9, 9, 60)]
    assert np.diff(curves, axis=0).min() > -1e-5
    assert np.ptp(curves, axis=0).max() > 0.05


def test_a_trend_goes_on_past_the_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (300, 3))
    ensemble = TabularRegressor(**FAST).fit(X, X @ [1, 2, 3] + rng.normal(0, 0.01, 300))
    far = [[2.0, 2.0, 2.0]]
    for model in (ensemble, ensemble.distill(X)):
        assert model.predict(far) == pytest.approx(12, rel=0.05)


def test_several_targets_are_exported(tmp_path):
    X, y = prices(1000, 0)
    X = X[["a", "b"]]
    student = TabularRegressor(**FAST).fit(X, np.column_stack([y, -np.log(y)])).distill(X)
    student.to_onnx(tmp_path / "student.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "student.onnx")
    inputs = {each.name: X[[each.name]].to_numpy() for each in session.get_inputs()}
    np.testing.assert_allclose(session.run(None, inputs)[0], student.predict(X), atol=1e-4)


def test_refusals():
    X, y = grades(1000, 0)
    with pytest.raises(NotFittedError):
        TabularClassifier().distill(X)
    with pytest.raises(ValueError, match="at least 200 rows, but got 50"):
        TabularClassifier(**FAST).fit(X, y).distill(X[:50])
    with pytest.raises(ValueError, match="Only an ensemble"):
        TabularClassifier(model="perceptron").fit(X, y).distill(X)
