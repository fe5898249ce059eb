import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, datasets, trace

X = np.random.default_rng(0).normal(size=(12, 3))


def started(model, y, X=X):
    classes = {"classes": np.unique(y) if y.ndim == 1 else range(y.shape[1])}
    return model.partial_fit(X, y, **classes if isinstance(model, MLPClassifier) else {})


def binary_loss(z, t):
    return (z.exp().log1p() - t * z).sum()


def log_loss(z, t):
    return -(t * z.log_softmax(0)).sum()


@pytest.mark.parametrize(
    ("estimator", "y", "target", "loss"),
    [
        (MLPClassifier, np.array(["a", "b", "c"] * 4), [0, 1, 0], log_loss),
        (MLPClassifier, np.arange(12) % 2, [1], binary_loss),
        (MLPClassifier, np.tile(np.eye(2, dtype=int), (6, 1)), [0, 1], binary_loss),
        (MLPRegressor, X[:, :2] * 2, X[1, :2] * 2, lambda z, t: ((z - t) ** 2).sum() / 2),
    ],
)
def test_every_number_agrees_with_autograd(estimator, y, target, loss):
    torch = pytest.importorskip("torch", reason="PyTorch is the reference")
    options = {"activation": ["tanh", "relu"], "dropout": 0.3, "alpha": 1, "random_state": 0}
    model = started(estimator(hidden_layer_sizes=(4, 5), **options), y)
    before = pickle.dumps(model.coefs_)
    steps = trace(model, X[1], y[1])
    assert pickle.dumps(model.coefs_) == before

    a, found = torch.tensor(X[1]), []
    for w, b, f in zip(
        model.coefs_, model.intercepts_, [torch.tanh, torch.relu, None], strict=True
    ):
        w, b = (torch.tensor(np.array(array), requires_grad=True) for array in (w, b))
        z = a @ w + b
        z.retain_grad()
        found.append((a, w, b, z))
        a = f(z) if f else z
    total = loss(a, torch.tensor(target, dtype=torch.float64))
    total.backward()
    assert steps.loss == pytest.approx(total.item())
    for layer, (a, w, b, z) in zip(steps.layers, found, strict=True):
        assert w.grad.any()
        assert_allclose(layer.inputs, a.detach(), atol=1e-12)
        assert_allclose(layer.pre_activations, z.detach(), atol=1e-12)
        assert_allclose(layer.errors, z.grad, atol=1e-12)
        assert_allclose(layer.weight_gradients, w.grad, atol=1e-12)
        assert_allclose(layer.bias_gradients, b.grad, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_printed_sums_are_true(n_classes):
    model = started(
        MLPClassifier((2,), activation="tanh", random_state=0), np.arange(12) % n_classes
    )
    text = str(trace(model, X[0], 1))
    names = {
        "tanh": np.tanh,
        "exp": np.exp,
        "log": np.log,
        "logistic": lambda z: 1 / (1 + np.exp(-z)),
    }
    sums = re.findall(r"^  \S+ = (.+) = (\S+)$", text, flags=re.MULTILINE)
    assert len(sums) > 15
    for written, result in sums:
        python = re.sub(r"ln ([\d.]+)", r"ln(\1)", written).replace("ln", "log")
        python = python.translate(str.maketrans("×[]", "*()"))
        assert eval(python, names) == pytest.approx(float(result), abs=2e-4)


def test_a_perceptron_step_by_hand():
    model = Perceptron(feature_map="polynomial", penalty="l2").fit(*datasets.logic_gate("xor"))
    model.coef_, model.intercept_ = np.array([[1.0, -2, 0, 0.5, 0]]), np.array([0.25])
    [layer] = (steps := trace(model, [1, 2], 1)).layers
    assert layer.inputs.tolist() == [1, 2, 1, 2, 4]
    assert (layer.pre_activations, layer.activations, steps.loss) == (-1.75, -1, 1.75)
    assert layer.weight_gradients.ravel().tolist() == [-1, -2, -1, -2, -4]
    assert layer.errors == layer.bias_gradients == -1
    assert "z1[0] = 1 × 1 + 2 × (-2) + 1 × 0 + 2 × 0.5 + 4 × 0 + 0.25 = -1.75" in str(steps)
    assert not trace(model, [1, 2], 0).layers[0].weight_gradients.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", [MLPClassifier, Perceptron])
def test_a_row_may_come_in_any_form(estimator):
    frame = pd.DataFrame(X, columns=list("abc"))
    model = estimator(random_state=0).partial_fit(frame, np.arange(12) % 3, classes=[0, 1, 2])
    rows = [X[0], list(X[0]), X[:1], sparse.csr_array(X[:1]), frame.iloc[0], frame[:1]]
    assert len({str(trace(model, row, 2)) for row in rows}) == 1
    assert len(str(trace(model, X[0], 2)).splitlines()) < 200
    with pytest.raises(ValueError, match="one row"):
        trace(model, frame, 2)
    with pytest.raises(ValueError, match="7"):
        trace(model, X[0], 7)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("named", [False, True])
def test_a_pipeline_is_traced_from_its_transformed_row(named):
    frame = pd.DataFrame(X * 50 + 7, columns=list("abc"))
    model = make_pipeline(StandardScaler(), Perceptron(tol=None, max_iter=3))
    model.fit(frame if named else frame.to_numpy(), np.arange(12) % 3)
    cells = frame.iloc[0].to_numpy()
    expected = str(trace(model[-1], (X[0] - X.mean(axis=0)) / X.std(axis=0), 2))
    rows = [cells, list(cells), cells[None], frame.iloc[0]]
    rows += [frame[:1], frame.iloc[0, ::-1].to_dict()] * named
    assert {str(trace(model, row, 2)) for row in rows} == {expected}
    with pytest.raises(ValueError, match="one row"):
        trace(model, frame.to_numpy(), 2)
    with pytest.raises(ValueError, match=r"has 2 (values|features)"):
        trace(model, [1, 2], 2)


def test_a_pipeline_may_pick_columns_by_name():
    frame = pd.DataFrame({"size": [1.0, 3.0] * 3, "town": list("abcabc")})
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["size"]))
    model = make_pipeline(
        columns, MLPRegressor(hidden_layer_sizes=2, solver="lbfgs", random_state=0)
    )
    model.fit(frame, np.arange(6.0))
    for row in (frame[1:2], frame.iloc[1], {"town": "b", "size": 3}, [3, "b"]):
        first, last = trace(model, row, 1.0).layers
        assert first.inputs.tolist() == [0, 1, 0, 1]
        assert_allclose(last.activations, model.predict(frame[1:2]))


def test_a_rate_adds_the_update():
    model = Perceptron().fit(*datasets.logic_gate("and"))
    model.coef_, model.intercept_ = np.array([[1.0, -2]]), np.array([0.25])
    *_, (title, lines) = trace(model, [1, 2], 1).sections(rate=0.5)
    assert title.startswith("Update of layer 1")
    assert lines[1:] == ["w1[1,0] ← (-2) - 0.5 × (-2) = -1", "b1[0] ← 0.25 - 0.5 × (-1) = 0.75"]
