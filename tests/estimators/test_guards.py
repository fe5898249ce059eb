"""Whatever a user does to an estimator, it gives the right answer or an error, and stays whole."""

import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import train_test_split

import rosenblatt
from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from rosenblatt.training.mlp.holdout import _stratified

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.random.default_rng(0).normal(size=(120, 4))
Y = (X[:, 0] > 0).astype(int)
SMALL = {"effort": "fast", "width": 16, "depth": 1, "n_members": 2, "random_state": 0, "n_jobs": 1}
ARRAY_MODELS = [
    MLPClassifier(8, max_iter=3, random_state=0),
    MLPRegressor(hidden_layer_sizes=8, max_iter=3, random_state=0),
    Perceptron(max_iter=3, pocket=True),
]
MODELS = [*ARRAY_MODELS, TabularClassifier(**SMALL), TabularRegressor(**SMALL)]


def each(models):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


@each(ARRAY_MODELS)
def test_threads_take_turns_at_partial_fit(model):
    model, sizes = clone(model).fit(X, Y), [1, 120, 7, 32] * 50
    seen, interval = model.t_, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: model.partial_fit(X[:n].copy(), Y[:n].copy()), sizes))
    finally:
        sys.setswitchinterval(interval)
    assert model.t_ == seen + sum(sizes)


@each(MODELS)
def test_huge_weights_are_refused_and_large_ones_train(model):
    for weight in (np.full(120, 1e308), np.r_[np.ones(119), 1.7e308]):
        with pytest.raises(ValueError, match=r"sample_weight .* beyond the limit"):
            clone(model).fit(X, Y, sample_weight=weight)
    if "class_weight" in model.get_params():
        with pytest.raises(ValueError, match="class_weight must be at most"):
            clone(model).set_params(class_weight={0: 1e308}).fit(X, Y)
    large, plain = (clone(model).fit(X, Y, sample_weight=np.full(120, w)) for w in (2.0**130, 0.5))
    assert_allclose(large.predict(X), plain.predict(X), atol=1e-3)


@each(MODELS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("signs", [1.0, np.sign(X[:, 1]), np.tanh(X[:, 1])])
def test_huge_values_train_or_are_said_to_diverge(model, signs):
    huge = np.c_[X, np.full(120, 1.7e308) * signs]
    try:
        model = clone(model).fit(huge, Y)
    except ValueError as error:
        assert "diverged" in str(error) and not type(model).__name__.startswith("Tabular")
    else:
        assert np.isfinite(model.predict(huge)).all()


def broken_matrices():
    for form in (sparse.csr_array, sparse.csc_matrix, sparse.bsr_array):
        for array, at, value in [
            ("indptr", -1, 10**8),
            ("indptr", 0, -(10**8)),
            ("indptr", 1, 10**8),
            ("indices", 1, 10**8),
            ("indices", 1, -1),
        ]:
            matrix = form(X.astype(np.float32))
            getattr(matrix, array)[at] = value
            yield matrix
        for array in ("indptr", "indices", "data"):
            matrix = form(X)
            setattr(matrix, array, getattr(matrix, array)[:2])
            yield matrix
    hollow, listed, triplets = sparse.csr_array(X.shape), sparse.lil_array(X), sparse.coo_array(X)
    hollow.indptr[1] = listed.rows[0][0] = triplets.row[0] = 10**8
    yield from (hollow, listed, triplets)


@each(ARRAY_MODELS)
def test_broken_sparse_matrices_are_refused(model):
    model = clone(model).fit(X, Y)
    for matrix in broken_matrices():
        for call, more in ((model.fit, [Y]), (model.partial_fit, [Y]), (model.predict, [])):
            with pytest.raises(ValueError, match="sparse input"):
                call(matrix, *more)


@each(ARRAY_MODELS)
def test_an_edited_feature_count_is_refused(model):
    model = clone(model).fit(X, Y).partial_fit(X, Y)
    model.n_features_in_ = 100_000
    with pytest.raises(ValueError, match=r"100000"):
        model.partial_fit(sparse.eye_array(120, 100_000, k=90_000, format="csr"), Y)


def test_an_edited_output_count_is_refused():
    model = MLPRegressor().partial_fit(X, X[:, :3])
    model.n_outputs_ = 1
    with pytest.raises(ValueError, match="3 outputs"):
        model.partial_fit(X, Y, np.ones(120))


@each(MODELS)
def test_a_refused_refit_changes_nothing(model):
    fresh, fitted = clone(model), clone(model).fit(X, Y)
    wider = pd.DataFrame(np.c_[X, X], columns=list("abcdefgh"))
    refused = [(Y[:-1], {}), (Y, {"sample_weight": np.zeros(120)}), (np.array([{}] * 120), {})]
    for model in (fresh, fitted):
        before = dict(vars(model))
        for y, more in refused:
            with pytest.raises((ValueError, TypeError)):
                model.fit(wider, y, **more)
            assert vars(model).keys() == before.keys()
            assert all(vars(model)[name] is value for name, value in before.items())
    assert_array_equal(model.predict(X), clone(model).fit(X, Y).predict(X))


@pytest.mark.parametrize("name", ["intercepts_", "coefs_"])
def test_an_array_of_one_element_may_be_replaced_by_an_equal_one(name):
    model = MLPRegressor(hidden_layer_sizes=1, activation="tanh", random_state=0).partial_fit(X, Y)
    twin = pickle.loads(pickle.dumps(model))
    getattr(model, name)[-1] = getattr(model, name)[-1].copy()
    model.partial_fit(X, Y), twin.partial_fit(X, Y)
    assert_array_equal(getattr(model, name)[-1], getattr(twin, name)[-1])
    assert_array_equal(model.predict(X), twin.predict(X))


@each([*MODELS, TabularClassifier(model="perceptron")])
def test_ctrl_c_at_any_moment_leaves_a_whole_model(model):
    def refit(model, moment):
        """Interrupt the package's call of that number. Returns how many calls there were."""
        calls = 0

        def interrupt(frame, event, _):
            nonlocal calls
            code = frame.f_code
            if "rosenblatt." in frame.f_globals.get("__name__", "") and not code.co_flags & 0x20:
                calls += 1  # generators are left out, since an error in closing one is dropped
                if calls == moment:
                    raise KeyboardInterrupt

        earlier = sys.gettrace()
        sys.settrace(interrupt)
        try:
            model.fit(X[:, :3], Y)
        finally:
            sys.settrace(earlier)
        return calls

    old = clone(model).fit(X, Y)
    total = min(refit(clone(model), 0) for _ in range(2))  # the first may compile
    for moment in np.geomspace(1, total * 0.9, 25).astype(int):
        model = pickle.loads(pickle.dumps(old))
        with pytest.raises(KeyboardInterrupt):
            refit(model, moment)
        if model.n_features_in_ == 4:
            assert_array_equal(model.predict(X), old.predict(X))
        else:
            assert np.isfinite(model.predict(X[:, :3])).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MLPClassifier(alpha=np.nan), r"'alpha' .* a float in the range \[0, inf\)\. Got nan"),
        (MLPClassifier(max_iter=2.0), r"an int in the range \[1, inf\)"),
        (MLPClassifier(batch_size="all"), r"a str among \{'auto'\} or an int"),
        (Perceptron(shuffle=1), "'shuffle' parameter of Perceptron must be a boolean"),
        (Perceptron(validation_fraction=1), r"\(0, 1\)"),
        (TabularRegressor(random_state=-1), "a RandomState or None"),
    ],
)
def test_a_parameter_out_of_range_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize(("ones", "size"), [(60, 11), (60, 12), (30, 10), (17, 13), (0, 12)])
def test_the_hold_out_is_scikit_learns_even_in_a_tie(ones, size):
    y = np.arange(120) < ones
    for seed in range(5):
        theirs = train_test_split(np.arange(120), test_size=size, stratify=y, random_state=seed)
        ours = _stratified(y, size, np.random.RandomState(seed))
        assert_array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_no_private_name_of_scikit_learns_is_imported():
    imports = re.compile(r"from sklearn\S* import (?:\([^)]*\)|.*)|import sklearn\S*")
    files = Path(rosenblatt.__file__).parent.rglob("*.py")
    found = [line for file in files for line in imports.findall(file.read_text("utf-8"))]
    assert found and [line for line in found if re.search(r"\b_", line)] == []
