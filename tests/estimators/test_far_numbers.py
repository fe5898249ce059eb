"""Numbers far outside a column's usual ones, in training and in prediction."""

import numpy as np
import pytest

from rosenblatt import TabularRegressor

pytestmark = pytest.mark.filterwarnings("ignore::rosenblatt.TableWarning")
QUICK = {"effort": "fast", "width": 16, "n_members": 2, "random_state": 0}


def assert_export_agrees(model, X, path):
    model.to_onnx(path)
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    found = session.run(None, {f"x{at}": X[:, [at]] for at in range(X.shape[1])})[0]
    np.testing.assert_allclose(found, model.predict(X), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("signs", [[1], [-1], [1, -1]])
@pytest.mark.parametrize("spread", [0, 1])
def test_the_largest_floats_in_an_irrelevant_column_cost_nothing(signs, spread, tmp_path):
    X = np.random.default_rng(0).normal(size=(800, 3))
    y = X[:, 0] + X[:, 1] ** 2
    X[:, 2] *= spread
    X[::50, 2] = 1.7e308 * np.resize(signs, 16)
    without = TabularRegressor(**QUICK).fit(X[:500, :2], y[:500]).score(X[500:, :2], y[500:])
    model = TabularRegressor(**QUICK).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > max(without - 0.02, 0.9)
    assert_export_agrees(model, X[500:], tmp_path / "model.onnx")


def test_a_two_valued_column_levels_off_a_step_outside_its_values(tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 2, 500), rng.normal(size=500)])
    y = rng.poisson(np.exp(1 + X[:, 0] + X[:, 1] / 3))
    model = TabularRegressor(loss="poisson", **QUICK).fit(X, y)
    far = np.outer([2, 1e9, 1.7e308, np.inf, -1, -1e9, -1.7e308, -np.inf], [1, 1])
    far[:, 1] = 0.0
    high, low = model.predict(far).reshape(2, 4)
    assert 0 < low[0] < high[0] < 10 * y.max()
    assert np.ptp(high) == np.ptp(low) == 0
    assert np.isfinite(model.predict_interval(far)).all()
    assert_export_agrees(model, far, tmp_path / "model.onnx")
