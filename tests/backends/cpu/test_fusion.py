"""A tiny network's steps as one function: the same bits, compiled late, in a bounded cache."""

import itertools
import os
from functools import lru_cache

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rosenblatt import MLPClassifier, MLPRegressor
from rosenblatt.backends.cpu import engine
from rosenblatt.backends.cpu.runtime import fusion, jit
from rosenblatt.maths.activations import ACTIVATIONS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(131, 19))
TASKS = {
    "binary": (MLPClassifier, X[:, 0] > 0, {}),
    "three classes": (MLPClassifier, X[:, :3].argmax(axis=1), {}),
    "eleven classes": (MLPClassifier, X[:, :11].argmax(axis=1), {}),
    "multilabel": (MLPClassifier, X[:, :3] > 0, {}),
    "outputs": (MLPRegressor, X[:, :2], {}),
    "poisson": (MLPRegressor, X[:, 0] ** 2, {"loss": "poisson"}),
    "huber": (MLPRegressor, X[:, 0], {"loss": "huber"}),
}


@pytest.fixture
def loads(monkeypatch, tmp_path):
    """A process that has fused nothing yet. Lists the shape of each fit that then does."""
    names, load, stored = [], jit.load, jit.cache_file

    def spy(name, build):
        names.extend([name] * name.startswith("steps"))
        return load(name, build)

    def cache_file(name):
        return tmp_path / name if name.startswith("steps") else stored(name)

    monkeypatch.setattr(jit, "load", spy)
    monkeypatch.setattr(jit, "cache_file", cache_file)
    monkeypatch.setattr(jit, "_loaded", {k: v for k, v in jit._loaded.items() if "steps-" not in k})
    monkeypatch.setattr(fusion, "_loaded", set())
    monkeypatch.setattr(fusion, "_use", lru_cache(fusion._use.__wrapped__))
    monkeypatch.setattr(fusion, "PATIENCE", 0)
    monkeypatch.setattr(engine, "_FUSED_STEPS", 0)
    return names


def fit(task="binary", x=X[:, :2], weight=None, **options):
    kind, y, own = TASKS[task]
    usual = {"hidden_layer_sizes": (2,), "batch_size": 1, "max_iter": 2, "random_state": 0}
    model = kind(**usual | own | options).fit(x, y, weight)
    return model.loss_curve_, [array.tobytes() for array in model.coefs_ + model.intercepts_]


def unfused(*arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "_FUSED_STEPS", np.inf)
        return fit(*arguments, **options)


@pytest.mark.parametrize("task", TASKS)
@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    inputs=st.integers(1, 19),
    dtype=st.sampled_from([np.float32, np.float64]),
    weight=st.sampled_from([None, np.abs(X[:, 5])]),
    options=st.fixed_dictionaries(
        {
            "hidden_layer_sizes": st.lists(st.integers(1, 19), max_size=2).map(tuple),
            "batch_size": st.integers(1, 8),
            "activation": st.sampled_from(list(ACTIVATIONS)),
            "solver": st.sampled_from(["adam", "adamw", "sgd"]),
            "dropout": st.sampled_from([0.0, 0.2]),
            "alpha": st.sampled_from([0.1, 0.0]),
        }
    ),
)
def test_fused_steps_give_the_same_bits(loads, task, inputs, dtype, weight, options):
    loads.clear()
    arguments = task, X[:, :inputs].astype(dtype), weight
    assert fit(*arguments, **options) == unfused(*arguments, **options)
    assert len(loads) == 1


def test_one_function_serves_any_seed_and_hyperparameters(loads):
    for n in range(1, 6):
        options = {"random_state": n, "alpha": n / 10, "dropout": n / 10, "beta_1": 1 - n / 10}
        assert fit(**options) == unfused(**options)
    assert loads == [loads[0]] * 5


def test_a_shape_is_compiled_only_after_it_has_trained_for_long(loads, monkeypatch):
    monkeypatch.setattr(fusion, "PATIENCE", 0.25)  # for each of about ten calls
    monkeypatch.setattr(fusion, "perf_counter", itertools.count().__next__)  # a second an epoch
    for width in (2, 3, 4):
        fit(hidden_layer_sizes=(width,))
    assert not loads
    assert fit(max_iter=3) == unfused(max_iter=3)  # this one changes over on the way
    assert len(loads) == 1
    fusion._loaded.clear()
    fusion._use.cache_clear()
    fit(max_iter=1)  # as in a later process, which finds the file
    assert len(loads) == 2


def test_larger_steps_are_left_alone(loads):
    fit(batch_size=32)
    fit(hidden_layer_sizes=(50, 50))
    assert not loads


def test_the_cache_is_bounded(loads, monkeypatch, tmp_path):
    monkeypatch.setattr(fusion, "MOST_SHAPES", 2)
    for age, name in enumerate(["steps-recent", "steps-old", "another.kernel"]):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    fit()
    assert {path.name for path in tmp_path.iterdir()} == {*loads, "steps-recent", "another.kernel"}
    for width in (3, 4):
        assert fit(hidden_layer_sizes=(width,)) == unfused(hidden_layer_sizes=(width,))
    assert len(loads) == 2
    assert {path.name for path in tmp_path.iterdir()} == {*loads, "another.kernel"}
