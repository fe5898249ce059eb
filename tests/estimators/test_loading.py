"""Saved and pickled MLPs."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError

from rosenblatt import MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor, load
from rosenblatt.model.files import read_model, write_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"
ANSWERS = json.loads((FORMAT_1 / "answers.json").read_text())
X = np.random.default_rng(0).normal(size=(60, 4))
CASES = {
    "names": (MLPClassifier, {}, pd.DataFrame(X).add_prefix("é"), np.array(list("abc") * 20)),
    "float32": (MLPClassifier, {"class_weight": {True: 3}}, X.astype("f4"), X[:, 0] > 0),
    "multilabel": (MLPClassifier, {"dropout": 0.3, "solver": "adamw"}, X, X > 0),
    "sgd": (MLPRegressor, {"solver": "sgd", "learning_rate": "invscaling"}, X, X[:, :2]),
    "stopped": (MLPRegressor, {"early_stopping": True, "activation": ["gelu", "tanh"]}, X, X[:, 0]),
    "generator": (MLPRegressor, {"random_state": np.random.RandomState(1)}, X, X[:, 0]),
}


def through_file(model, folder):
    model.save(folder / "model.safetensors")
    return load(folder / "model.safetensors")


def through_pickle(model, folder):
    return pickle.loads(pickle.dumps(model))


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


@pytest.mark.parametrize("round_trip", [through_file, through_pickle])
@pytest.mark.parametrize("case", CASES)
def test_training_continues_exactly_as_if_uninterrupted(case, round_trip, tmp_path):
    cls, parameters, x, y = CASES[case]
    common = {"hidden_layer_sizes": (7, 5), "max_iter": 3, "batch_size": 8, "random_state": 0}
    model = cls(**common | parameters).fit(x, y)
    copy = round_trip(model, tmp_path)
    for rows in (slice(0, 1), slice(1, 30), slice(30, 33), slice(33, 60)):
        model.partial_fit(x[rows], y[rows])
        copy = round_trip(copy.partial_fit(x[rows], y[rows]), tmp_path)
    assert type(copy) is cls
    assert_equal(fitted_attributes(copy), fitted_attributes(model))
    assert_array_equal(copy.predict(x), model.predict(x), strict=True)


def test_assigned_weights_are_the_ones_saved(tmp_path):
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs").fit(X, X[:, 0])
    model.coefs_, model.intercepts_ = [[[1], [2], [3], [4]]], [[5]]
    assert_allclose(through_file(model, tmp_path).predict(X), X @ [1, 2, 3, 4] + 5)


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        MLPClassifier().save(tmp_path / "model.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_file_that_holds_no_usable_model_is_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    MLPRegressor(max_iter=1).fit(X, X[:, 0]).save(path)
    _, kind, meta, arrays = read_model(path)
    write_model(path, "Forest", meta, arrays)
    with pytest.raises(ValueError, match="unknown kind 'Forest'"):
        load(path)
    write_model(path, kind, meta, arrays | {"network.layers.dense1.weights": np.ones((3, 1))})
    with pytest.raises(ValueError, match=r"not hold a usable MLPRegressor: coefs_\[1\] has 3 rows"):
        load(path)


def test_files_of_format_1_stay_readable():
    folder, corners = FORMAT_1, [[0, 0], [0, 1], [1, 0], [1, 1]]
    classifier = load(folder / "mlp-classifier.safetensors")
    answers = ["same", "differ", "differ", "same"]
    assert classifier.predict(corners).tolist() == answers
    assert classifier.partial_fit(corners, answers).predict(corners).tolist() == answers
    regressor = load(folder / "mlp-regressor.safetensors")
    assert_allclose(regressor.predict(corners), [0, 1, 1, 2], atol=0.01)


@pytest.mark.parametrize("name", ANSWERS["answers"])
def test_table_models_of_format_1_give_the_answers_they_gave(name, tmp_path):
    old = load(FORMAT_1 / f"{name}.safetensors")
    assert old.model == (name.split("-")[1] if name.startswith("plain") else "ensemble")
    assert 0.5 < old.validation_score_ <= 1
    for model in (old, through_file(old, tmp_path)):
        for method, expected in ANSWERS["answers"][name].items():
            found = getattr(model, method)(ANSWERS["rows"])
            if found.dtype.kind == "f":
                assert_allclose(found, expected, atol=2e-6 * np.abs(expected).max())
            else:
                assert found.tolist() == expected


def damaged_arrays(arrays):
    for name, array in arrays.items():
        if array.size:
            yield name, array[..., :-1]
            yield name, array[None]
            yield name, array.astype(np.float16)
            if array.dtype.kind == "i":
                yield from ((name, array + shift) for shift in (10**6, -(10**6)))
            elif "limits" not in name:
                yield name, array * np.nan


@pytest.mark.parametrize("kind", [TabularClassifier, TabularRegressor])
def test_a_table_model_whose_parts_disagree_is_refused(kind, tmp_path):
    table = pd.DataFrame(X).add_prefix("x").assign(town=list("abc") * 20).mask(np.eye(60, 5) > 0)
    path, y = (
        tmp_path / "model.safetensors",
        (X[:, 0] > 0) if kind is TabularClassifier else np.abs(X[:, 0]),
    )
    kind(effort="fast", width=8, n_members=2, random_state=0).fit(table, y).save(path)
    _, name, meta, arrays = read_model(path)
    for part, array in damaged_arrays(arrays):
        write_model(path, name, meta, arrays | {part: array})
        with pytest.raises(ValueError, match="does not hold a usable"):
            load(path)
            pytest.fail(f"{part} was taken")
    text = json.dumps(meta)
    hidden = '"relu"' if '"relu"' in text else '"silu"'
    for old, new in [('"a", ', ""), ('"width": 4', '"width": 3'), (hidden, '"softmax"')]:
        assert old in text
        write_model(path, name, json.loads(text.replace(old, new, 1)), arrays)
        with pytest.raises(ValueError, match="does not hold a usable"):
            load(path)
