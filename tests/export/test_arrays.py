"""Exported MLPs and perceptrons, run by onnxruntime."""

import json

import numpy as np
import pytest

from rosenblatt import MLPClassifier, MLPRegressor, Perceptron
from rosenblatt.maths.activations import ACTIVATIONS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])

X = np.random.default_rng(0).normal(size=(200, 4))
THREE = X[:, :3].argmax(axis=1)
LABELS = {
    "booleans": X[:, 0] > X[:, 1],
    "integers": np.array([-5, 2, 2**40])[THREE],
    "bytes-wide": THREE.astype(np.uint8),
    "floats": THREE * 2.0,
    "text": np.array(["é", "b c", "猫"])[THREE],
    "objects": np.array(["no", "yes"], object)[THREE % 2],
    "multilabel": (X[:, :3] > 0).astype(int),
}


def check(session, rows, **expected):
    assert [port.name for port in session.get_outputs()] == list(expected)
    for found, (name, wanted) in zip(session.run(None, {"X": rows}), expected.items(), strict=True):
        assert found.shape == wanted.shape
        assert len(np.unique(wanted)) > 1
        if name == "label":
            assert found.tolist() == wanted.tolist()
        else:
            tolerance = 1e-5 if rows.dtype == np.float32 else 1e-12
            assert found.dtype == rows.dtype
            assert np.abs(found - wanted).max() < tolerance * np.abs(wanted).max()


def mlp(kind, **options):
    options = {"hidden_layer_sizes": (9,), "learning_rate_init": 0.03} | options
    return kind(max_iter=20, random_state=0, **options)


@both_precisions
@pytest.mark.parametrize("labels", LABELS)
def test_classifiers(exported, labels, dtype):
    rows = X.astype(dtype)
    model = mlp(MLPClassifier).fit(rows, LABELS[labels])
    session = exported(model)
    check(session, rows, label=model.predict(rows), probabilities=model.predict_proba(rows))
    listed = session.get_modelmeta().custom_metadata_map["classes"]
    assert json.loads(listed) == model.classes_.tolist()


@both_precisions
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
@pytest.mark.parametrize("y", [X[:, 0] ** 2, X[:, :3] ** 2], ids=["one", "several"])
def test_regressors(exported, y, loss, dtype):
    rows = X.astype(dtype)
    model = mlp(MLPRegressor, loss=loss).fit(rows, y)
    check(exported(model), rows, prediction=model.predict(rows))


@both_precisions
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_also_far_from_the_training_rows(exported, name, dtype):
    rows = X.astype(dtype)
    model = mlp(MLPRegressor, hidden_layer_sizes=(8, 6), activation=[name, "silu"])
    session = exported(model.fit(rows, X[:, 0]))
    for scaled in (rows, rows * 1000):
        check(session, scaled, prediction=model.predict(scaled))


def test_edited_weights_are_the_ones_exported(exported):
    model = mlp(MLPRegressor, hidden_layer_sizes=()).fit(X, X[:, 0])
    model.coefs_, model.intercepts_ = [np.ones((4, 1))], [np.array([2.0])]
    check(exported(model), X, prediction=X.sum(axis=1) + 2)


def test_a_classifier_that_has_seen_one_class(exported):
    model = mlp(MLPClassifier).fit(X, ["only"] * len(X))
    assert set(exported(model).run(["label"], {"X": X * 100})[0]) == {"only"}


@both_precisions
@pytest.mark.parametrize("labels", ["booleans", "text"])
@pytest.mark.parametrize("feature_map", [None, "polynomial", "rbf"])
def test_perceptrons(exported, feature_map, labels, dtype):
    rows = (X + 1e4 * (feature_map == "rbf")).astype(dtype)
    model = Perceptron(feature_map=feature_map, degree=3, max_iter=10).fit(rows, LABELS[labels])
    check(exported(model), rows, label=model.predict(rows), scores=model.decision_function(rows))


def test_a_sparsified_perceptron_gives_a_zero_score_to_the_first_class(exported):
    model = Perceptron(fit_intercept=False).fit(X, np.where(X[:, 0] > 0, "b", "a")).sparsify()
    assert exported(model).run(["label"], {"X": np.zeros((1, 4))})[0].tolist() == ["a"]


def test_a_feature_map_that_is_code_is_refused(tmp_path):
    model = Perceptron(feature_map=np.tanh, max_iter=2).fit(X, THREE)
    with pytest.raises(ValueError, match="feature_map is code, which cannot be exported"):
        model.to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
