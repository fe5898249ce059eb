"""The ``device`` parameter, through the public estimators."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse
import torch

from rosenblatt import MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor
from rosenblatt.backends import make_engine
from rosenblatt.backends.torch import cuda, engine
from rosenblatt.training import sources

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(230, 5))
CLASSES, QUANTITY = X[:, :3].argmax(axis=1), X[:, 0] * X[:, 1] + X[:, 2]
TABLE = {
    "a": X[:, 0],
    "b": np.where(X[:, 4] > 1, np.nan, X[:, 1]),
    "c": np.array(["low", "middle", "high"])[np.digitize(X[:, 2], [-0.5, 0.5])],
}
CASES = {
    "adam": (MLPClassifier, CLASSES, {"alpha": 0.5}),
    "binary": (MLPClassifier, CLASSES == 1, {"early_stopping": True}),
    "multilabel": (MLPClassifier, X[:, :3] > 0, {"solver": "sgd", "learning_rate": "invscaling"}),
    "outputs": (MLPRegressor, X[:, :2], {"learning_rate": "cosine", "activation": "gelu"}),
    "poisson": (MLPRegressor, QUANTITY**2, {"loss": "poisson", "hidden_layer_sizes": ()}),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("case", CASES)
def test_loss_curves_match_the_cpus(device, case, dtype, tolerance):
    kind, y, options = CASES[case]
    options = {"hidden_layer_sizes": (12, 7), "batch_size": 32, "max_iter": 8} | options
    ours, theirs = (
        kind(random_state=0, device=name, **options).fit(X.astype(dtype), y, np.abs(X[:, 3]))
        for name in (device, "cpu")
    )
    assert theirs.loss_curve_[-1] < theirs.loss_curve_[0]
    np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_, rtol=tolerance)
    for a, b in zip(ours.coefs_, theirs.coefs_, strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, strict=True)


def test_lbfgs_matches_the_cpus(device):
    ours, theirs = (
        MLPRegressor(solver="lbfgs", max_iter=10, random_state=0, device=name).fit(X, QUANTITY)
        for name in (device, "cpu")
    )
    assert ours.score(X, QUANTITY) > 0.8
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)


def test_partial_fit_carries_on_from_one_device_to_the_other(device):
    moved, stayed = (MLPRegressor(random_state=0, batch_size=50) for _ in range(2))
    for name in (device, "cpu", device, device):
        moved = pickle.loads(pickle.dumps(moved)).set_params(device=name).partial_fit(X, QUANTITY)
        stayed.partial_fit(X, QUANTITY)
    np.testing.assert_allclose(moved.loss_curve_, stayed.loss_curve_, rtol=1e-9)


@pytest.mark.parametrize(
    ("kind", "y"), [(TabularClassifier, CLASSES), (TabularRegressor, QUANTITY)]
)
def test_an_ensembles_loss_curves_match_the_cpus(device, kind, y, monkeypatch):
    def without_dropout(name, learners, recipe, *rest):
        plain = replace(recipe, dropout=0.0, embedding_dropout=0.0)
        return make_engine(name, learners, plain, *rest)

    monkeypatch.setattr(sources, "make_engine", without_dropout)
    curves = []
    for name in (device, "cpu"):
        model = kind(width=16, n_members=3, random_state=0, device=name)
        options = model.options()
        options.overrides |= {"fewest_steps": 60, "epochs": 1}
        model.options = lambda options=options: options
        curves.append(model.fit(TABLE, y).model_.facts["curves"])
    assert curves[1]["held_out"][-1] < 0.95 * curves[1]["held_out"][0]
    for name in ("training", "held_out"):
        np.testing.assert_allclose(curves[0][name], curves[1][name], rtol=1e-3)


def test_models_trained_there_predict_without_pytorch(device, tmp_path):
    mlp = MLPClassifier(max_iter=30, dropout=0.1, learning_rate_init=0.01, random_state=0)
    for model in (mlp, TabularClassifier(effort="fast", width=32, n_members=2, random_state=0)):
        assert model.set_params(device=device).fit(X, CLASSES).score(X, CLASSES) > 0.8
        model.save(tmp_path / type(model).__name__)
        pickled = pickle.dumps((model, X, model.predict_proba(X)))
        (tmp_path / f"{type(model).__name__}.pickle").write_bytes(pickled)
    script = """
import pickle, sys, rosenblatt
for name in "MLPClassifier", "TabularClassifier":
    model, X, expected = pickle.load(open(name + ".pickle", "rb"))
    assert (model.predict_proba(X) == expected).all()
    assert (rosenblatt.load(name).predict_proba(X) == expected).all()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_divergence_is_named(device):
    with pytest.raises(ValueError, match="diverged"):
        MLPRegressor(solver="sgd", learning_rate_init=1e6, device=device).fit(X, QUANTITY)


def test_sparse_input_is_refused(device):
    with pytest.raises(ValueError, match="Sparse input cannot be trained on"):
        MLPRegressor(device=device).fit(scipy.sparse.csr_array(X), QUANTITY)


@pytest.mark.parametrize(
    "fit",
    [
        lambda device: MLPRegressor(device=device).fit(X, QUANTITY),
        lambda device: MLPRegressor(device=device).partial_fit(X, QUANTITY),
        lambda device: MLPRegressor(device=device, solver="lbfgs").fit(X, QUANTITY),
        lambda device: TabularRegressor(device=device).fit(X, QUANTITY),
    ],
)
def test_a_device_that_cannot_be_used_is_an_error(fit, monkeypatch):
    for name in ("gpu", "CUDA", "cuda:", "cuda:-1", "mps", ""):
        with pytest.raises(ValueError, match="device must be 'cpu', 'cuda'"):
            fit(name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ValueError, match="device='cuda:0' cannot be used: PyTorch"):
        fit("cuda:0")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, engine.__name__)
    with pytest.raises(ValueError, match=r"pip install 'rosenblatt\[gpu\]'"):
        fit("cuda")


def test_choosing_among_gpus(monkeypatch):
    for name, answer in {"is_available": True, "device_count": 2, "current_device": 1}.items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    assert [cuda.find_device(name).index for name in ("cuda", "cuda:0")] == [1, 0]
    with pytest.raises(ValueError, match="no device 'cuda:2': the last GPU is 'cuda:1'"):
        cuda.find_device("cuda:2")
