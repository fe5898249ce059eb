"""Situations in which tools for this job have failed their users."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning

from rosenblatt import MLPClassifier, MLPRegressor
from rosenblatt.backends.cpu.engine import CpuEngine

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = make_classification(120, 6, n_informative=4, n_classes=3, random_state=0)
BOTH = pytest.mark.parametrize("cls", [MLPClassifier, MLPRegressor])


def small(cls=MLPClassifier, **parameters):
    return cls(**{"hidden_layer_sizes": 9, "max_iter": 4, "random_state": 0, **parameters})


def weights(model):
    return np.concatenate(model.coefs_ + model.intercepts_, axis=None)


def by_hand(model):
    hidden = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0)
    return softmax(hidden @ model.coefs_[1] + model.intercepts_[1], axis=1)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("warm_start", [False, True])
def test_partial_fit_on_one_class_of_several(warm_start):
    model = small(warm_start=warm_start, learning_rate_init=0.05)
    for _ in range(30):
        model.partial_fit(X, ["b"] * 120, classes=["c", "b", "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba(X)[:, 1].min() > 0.9


@BOTH
def test_partial_fit_continues_an_early_stopped_fit(cls):
    model = small(cls, early_stopping=True).fit(X, Y)
    before, epochs = weights(model), len(model.loss_curve_)
    model.partial_fit(X, Y)
    assert 0 < abs(weights(model) - before).max() < 0.01
    assert len(model.loss_curve_) == epochs + 1


def edit_in_place(model):
    model.coefs_[0] *= -2


def replace_an_array(model):
    model.intercepts_[1] = np.array([3, 0, -3])


def replace_the_list(model):
    model.coefs_ = [np.asfortranarray(matrix[::-1]) for matrix in model.coefs_]


@pytest.mark.parametrize("change", [edit_in_place, replace_an_array, replace_the_list])
def test_changed_weights_are_used(change):
    model = small().fit(X, Y).partial_fit(X[:1], Y[:1])
    before = model.predict_proba(X)
    change(model)
    assert abs(by_hand(model) - before).max() > 0.1
    assert_allclose(model.predict_proba(X), by_hand(model))
    changed = weights(model)
    model.partial_fit(X[:1], Y[:1])
    assert 0 < abs(weights(model) - changed).max() < 0.01


def test_assigned_weights_stay_the_users_and_the_old_ones_can_be_put_back():
    model = small().fit(X, Y)
    old, before = model.coefs_, model.predict_proba(X)
    mine = model.coefs_ = [np.ones_like(matrix) for matrix in old]
    model.predict(X)
    mine[1][:, 0] = 5
    assert_allclose(model.predict_proba(X), by_hand(model))
    model.coefs_ = old
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize(
    "shapes", [[(6, 8), (9, 3)], [(5, 9), (9, 3)], [(6, 9), (8, 3)], [(6, 9)], [(54,), (9, 3)]]
)
def test_assigned_weights_of_a_wrong_shape_are_refused(shapes):
    model = small().fit(X, Y).partial_fit(X, Y)
    model.coefs_ = [np.ones(shape) for shape in shapes]
    for use in (model.predict, lambda x: model.partial_fit(x, Y)):
        with pytest.raises(ValueError, match="coefs_"):
            use(X)


def test_parameters_changed_between_partial_fits_take_effect():
    model = small(solver="sgd", momentum=0).partial_fit(X, Y, classes=[0, 1, 2])
    faster = deepcopy(model)
    faster.partial_fit(X, Y).set_params(learning_rate_init=0.01)
    model.partial_fit(X, Y)
    start = weights(model)
    steps = [weights(each.partial_fit(X, Y)) - start for each in (model, faster)]
    assert_allclose(steps[1], 10 * steps[0], atol=1e-12)
    with pytest.raises(ValueError, match="alpha"):
        model.set_params(alpha=-1).partial_fit(X, Y)
    with pytest.raises(ValueError, match="hidden_layer_sizes is 4"):
        model.set_params(alpha=0, hidden_layer_sizes=4).partial_fit(X, Y)


@BOTH
@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.full((1, 6), np.nan), Y[:1]),
        (np.full((1, 6), -np.inf), Y[:1]),
        (X[:1, :5], Y[:1]),
        (X[0], Y[:1]),
        (X[:0], Y[:0]),
        (X[:1], Y[:2]),
        (X[:2], Y[:1]),
        (X[:1], Y[None, :2]),
        (X[:1], np.array([np.nan])),
        (X[:1], ["a"]),
        (X[:1], None),
        (X[:1], 1),
        (sparse.csr_array(([1.0], [60], [0, 1]), shape=(1, 6)), Y[:1]),
    ],
)
def test_a_bad_batch_changes_nothing(cls, x, y):
    model = small(cls).fit(X, Y).partial_fit(X[:1], Y[:1])
    untouched = deepcopy(model)
    with pytest.raises((ValueError, TypeError)):
        model.partial_fit(x, y)
    assert_array_equal(weights(model.partial_fit(X, Y)), weights(untouched.partial_fit(X, Y)))
    assert model.loss_curve_ == untouched.loss_curve_


@pytest.mark.parametrize("rows", [1, 40_000])
def test_prediction_names_a_missing_value(rows):
    x = np.zeros((rows, 6))
    x[-1, -1] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        small().fit(X, Y).predict(x)


@pytest.mark.parametrize("others", [1, 2])
@pytest.mark.parametrize("seed", range(8))
def test_a_class_of_one_row_stays_in_training(others, seed):
    y = np.array(["rare", *np.array(["a", "b"])[np.arange(39) % others]], object)
    model = small(early_stopping=True, validation_fraction=0.5, random_state=seed, alpha=0)
    x = np.column_stack([X[:40], y == "rare"])
    # Only the rare row has the last feature, so only it can move that feature's weights.
    start = clone(model).set_params(learning_rate_init=1e-30).fit(x, y).coefs_[0][-1]
    assert abs(model.fit(x, y).coefs_[0][-1] - start).max() > 1e-4
    assert len(model.validation_scores_) == 4


@BOTH
def test_early_stopping_on_two_rows_skips_the_hold_out_and_says_so(cls):
    with pytest.warns(UserWarning, match="Too few rows to hold out"):
        model = small(cls, early_stopping=True).fit(X[:2], [0, 1])
    assert model.loss_curve_ == small(cls).fit(X[:2], [0, 1]).loss_curve_
    assert model.validation_scores_ is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_iter", [5, 200], ids=["still finite", "overflowed"])
def test_divergence_is_named_and_the_earlier_model_survives(dtype, max_iter):
    model = small(MLPRegressor, activation="identity").fit(X, Y)
    before, curve = weights(model), list(model.loss_curve_)
    for warm_start in (False, True):
        model.set_params(solver="sgd", learning_rate_init=3.0, max_iter=max_iter)
        with pytest.raises(ValueError, match=r"diverged.*Lower learning_rate_init"):
            model.set_params(warm_start=warm_start).fit(X.astype(dtype), Y)
        assert_array_equal(weights(model), before)
        assert model.loss_curve_ == curve


def test_a_large_loss_is_not_divergence():
    assert small(MLPRegressor).fit(X, Y * 1e9).loss_ > 1e17


def test_divergence_under_early_stopping_keeps_the_best_weights_and_warns():
    model = small(MLPRegressor, solver="sgd", learning_rate_init=3.0, max_iter=200)
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model.set_params(activation="identity", early_stopping=True).fit(X, Y, X_val=X, y_val=Y)
    assert model.score(X, Y) == pytest.approx(np.nanmax(model.validation_scores_))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_in_partial_fit_keeps_the_last_finite_weights(dtype):
    model = small(MLPRegressor, solver="sgd", learning_rate_init=50.0, activation="identity")
    with pytest.raises(ValueError, match="diverged"):
        for row in range(120):
            before = weights(model.partial_fit(X[row : row + 1].astype(dtype), Y[row : row + 1]))
    assert_array_equal(weights(model), before)
    assert np.isfinite(before).all()


def test_lbfgs_names_overflow():
    with pytest.raises(ValueError, match="diverged"):
        small(MLPRegressor, solver="lbfgs").fit(X * 1e200, Y)


def test_a_last_batch_of_one_row_and_a_batch_beyond_the_data():
    stepwise = small(batch_size=119, shuffle=False, max_iter=1).fit(X, Y)
    in_two = small(shuffle=False).partial_fit(X[:119], Y[:119], classes=[0, 1, 2])
    assert_allclose(weights(stepwise), weights(in_two.partial_fit(X[119:], Y[119:])))
    with pytest.warns(UserWarning, match="clipped"):
        assert small(batch_size=10**9).fit(X, Y).loss_curve_ == small().fit(X, Y).loss_curve_


@BOTH
def test_a_column_of_targets(cls):
    with pytest.warns(DataConversionWarning):
        model = small(cls).fit(X, Y[:, None])
    assert_array_equal(model.predict(X), small(cls).fit(X, Y).predict(X), strict=True)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, bool, np.float32, str, object])
def test_labels_come_back_in_their_type(dtype):
    def typed(labels):
        return labels.astype(str).astype(object) if dtype is object else labels.astype(dtype)

    clean, y = small().fit(X, Y % 2), typed(Y % 2)
    assert_array_equal(small().fit(X, y).predict(X), typed(clean.predict(X)), strict=True)


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b"), ("category", "i")])
def test_labels_in_pandas_types(dtype, kind):
    assert small().fit(X, pd.Series(Y % 2).astype(dtype)).predict(X).dtype.kind == kind


@BOTH
@pytest.mark.parametrize("layout", ["fortran", "strided", "reversed", "mapped", "big-endian"])
def test_the_layout_of_an_array_does_not_matter(cls, layout, tmp_path):
    def arranged(array):
        np.save(path := tmp_path / f"{array.ndim}{array.dtype}.npy", array)
        result = {
            "fortran": np.array(array, order="F"),
            "strided": np.repeat(array, 2, axis=-1)[..., ::2],
            "reversed": array[::-1].copy()[::-1],
            "mapped": np.load(path, mmap_mode="r"),
            "big-endian": array.astype(array.dtype.newbyteorder(">")),
        }[layout]
        result.flags.writeable = False
        return result

    def outcome(x, y, weight):
        model = small(cls, batch_size=16).fit(x, y, weight).partial_fit(x, y).partial_fit(x, y)
        return np.append(weights(model), model.predict(x))

    clean = (X, Y, np.linspace(1, 2, 120))
    given = [arranged(array) for array in clean]
    assert_array_equal(outcome(*given), outcome(*clean))
    for array, original in zip(given, clean, strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_and_dense_give_the_same_model(form, solver):
    x = X * (X > 0.5)
    dense, thin = (small(solver=solver).fit(data, Y) for data in (x, form(x)))
    assert_allclose(weights(thin), weights(dense), atol=1e-10)
    assert_allclose(thin.predict_proba(form(x)), dense.predict_proba(x))


def test_sparse_input_is_never_made_dense():
    x = sparse.random_array((6000, 20_000), density=2e-4, format="csr", random_state=0)
    model = small(max_iter=1, early_stopping=True)
    assert peak_bytes(lambda: model.fit(x, np.arange(6000) % 3).predict(x)) < 6000 * 20_000 * 8 / 30


@pytest.mark.parametrize(
    "parameters", [{}, {"early_stopping": True}, {"solver": "lbfgs"}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("classes", [2, 7])
def test_fit_and_predict_add_little_memory(parameters, classes):
    x, y = np.ones((100_000, 54), np.float32), np.arange(100_000) % classes
    model = small(max_iter=1, **parameters).fit(x[:500], y[:500])
    row_indices = y.nbytes
    assert peak_bytes(lambda: model.fit(x, y)) < 0.25 * x.nbytes + row_indices
    assert peak_bytes(lambda: model.predict_proba(x)) < 0.25 * x.nbytes


def interrupt_call(monkeypatch, method, number):
    original, calls = getattr(CpuEngine, method), []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == number:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(CpuEngine, method, counted)


@pytest.mark.parametrize("early_stopping", [False, True])
def test_ctrl_c_keeps_the_best_weights_and_is_raised_again(early_stopping, monkeypatch):
    model = small(early_stopping=early_stopping, learning_rate_init=0.5, max_iter=9)
    reference = clone(model).fit(X, Y)
    interrupt_call(monkeypatch, "run", 10)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(max_iter=100).fit(X, Y)
    assert_array_equal(weights(model), weights(reference))
    assert_array_equal(weights(model.partial_fit(X, Y)), weights(reference.partial_fit(X, Y)))


def test_ctrl_c_during_lbfgs_keeps_the_last_iterate(monkeypatch):
    model = small(solver="lbfgs", max_iter=100)
    interrupt_call(monkeypatch, "gradient", 10)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    reference = small(solver="lbfgs", max_iter=model.n_iter_).fit(X, Y)
    assert_array_equal(weights(model), weights(reference))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_ctrl_c_is_noticed_within_an_epoch(method, monkeypatch):
    monkeypatch.setattr(CpuEngine, "burst_work", 1)
    model = small(MLPRegressor, batch_size=10)
    interrupt_call(monkeypatch, "run", 3)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(X, Y)
    assert model.n_iter_ == 0
    assert np.isfinite(model.predict(X)).all()


def test_dead_units_leave_no_subnormals_and_the_callers_arithmetic_alone():
    model = small(alpha=0, batch_size=1, max_iter=20, tol=0, n_iter_no_change=np.inf)
    x = X.astype(np.float32)
    model.partial_fit(x, Y, classes=[0, 1, 2]).intercepts_[0][:] = -1000
    for _ in range(10):
        model.partial_fit(x, Y)
    # Unflushed, Adam's mean gradient would stick at the least subnormal for ever.
    assert not model._optimizer.moments[0].weights[0].any()
    assert np.finfo(np.float32).tiny * np.float32(0.5) > 0


def test_threads_may_share_a_model():
    model = small().fit(X, Y)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(model.predict_proba, 20 * np.split(X, 120)))
    assert_allclose(np.concatenate(rows), np.tile(by_hand(model), (20, 1)))


def test_a_pickle_holds_plain_data():
    model = small().fit(X, Y).partial_fit(X, Y)
    model.predict(X)
    assert b"backends" not in pickle.dumps(model)
