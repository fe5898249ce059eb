"""The perceptron as a scikit-learn estimator: its contract, its inputs and its files."""

import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from rosenblatt import Perceptron, datasets, load

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = load_iris(return_X_y=True)


@parametrize_with_checks([Perceptron(), Perceptron(rule="batch", average=True, max_iter=200)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_scikit_learns_own_tests(monkeypatch):
    monkeypatch.setattr(linear_model, "Perceptron", Perceptron)
    spec = importlib.util.find_spec("sklearn.linear_model.tests.test_perceptron")
    theirs = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(theirs)
    assert theirs.Perceptron is Perceptron
    tests = [test for name, test in vars(theirs).items() if name.startswith("test_")]
    assert tests
    for test in tests:
        marks = [mark for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
        for arguments in [(value,) for mark in marks for value in mark.args[1]] or [()]:
            test(*arguments)


def test_every_parameter_has_scikit_learns_default():
    assert linear_model.Perceptron().get_params().items() <= Perceptron().get_params().items()


def test_a_score_of_zero_is_a_mistake_but_predicts_the_first_class():
    model = Perceptron(shuffle=False, fit_intercept=False).fit([[1, 0], [0, 1]], ["no", "yes"])
    assert model.mistakes_curve_ == [2, 0]
    assert model.decision_function([[1, 1]]) == 0
    assert model.predict([[1, 1]]) == ["no"]


def test_the_warning_says_what_to_try():
    with pytest.warns(ConvergenceWarning, match="may not be linearly separable.*feature_map"):
        model = Perceptron().fit(*datasets.logic_gate("xor"))
    assert not model.converged_


@pytest.mark.parametrize("kind", [np.int32, bool, float, str])
def test_predictions_come_back_in_the_labels_type(kind):
    labels = (y == 2).astype(kind)
    with pytest.warns(UserWarning, match="column-vector"):
        model = Perceptron().fit(X, labels[:, None])
    assert model.predict(X).dtype == labels.dtype
    assert_array_equal(model.coef_, Perceptron().fit(X, (y == 2).astype(int)).coef_)


def test_memory_layout_changes_nothing_and_the_callers_arrays_are_not_written(tmp_path):
    np.save(tmp_path / "X.npy", X)
    start = np.ones((3, 4))
    expected = Perceptron().fit(X, y, coef_init=start).coef_
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for rows in np.asfortranarray(X), strided, np.load(tmp_path / "X.npy", mmap_mode="r"):
        assert_array_equal(Perceptron().fit(rows, y, coef_init=start).coef_, expected)
        assert_array_equal(rows, X)
    assert (start == 1).all()


def test_sparse_rows_may_be_unsorted_and_repeat_a_column():
    halves = np.hstack([X, X]).ravel() / 2
    messy = sparse.csr_array((halves, np.tile(np.arange(4), 300), np.arange(151) * 8))
    assert_array_equal(Perceptron().fit(messy, y).coef_, Perceptron().fit(X, y).coef_)
    assert messy.nnz == 1200


def test_a_sparse_matrix_with_a_column_out_of_range_is_refused():
    broken = sparse.csr_array(X)
    broken.indices[-1] = 10**6
    with pytest.raises(ValueError, match="ind"):
        Perceptron().fit(broken, y)


def test_sparse_input_is_never_made_dense():
    wide = sparse.eye_array(20_000, 2_000_000, format="csr")
    labels = np.arange(20_000) % 2
    assert Perceptron(fit_intercept=False).fit(wide, labels).score(wide, labels) == 1


def test_partial_fit_takes_batches_that_lack_classes():
    ours, theirs = Perceptron(shuffle=False), linear_model.Perceptron(shuffle=False)
    for rows in np.array_split(np.arange(150), [1, 70, 149]):
        for model in ours, theirs:
            model.partial_fit(X[rows], y[rows], classes=[2, 1, 0])
    assert_array_equal(ours.coef_, theirs.coef_)
    assert ours.t_ == theirs.t_ and len(ours.mistakes_curve_) == 4
    with pytest.raises(ValueError, match="7"):
        ours.partial_fit(X[:1], [7])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"average": True, "penalty": "l2"},
        {"pocket": True, "keep_history": True, "class_weight": {"setosa": 2}},
        {"feature_map": "rbf", "random_state": np.random.RandomState(0)},
        {"feature_map": "polynomial", "early_stopping": True},
    ],
)
def test_training_continues_exactly_after_saving_or_pickling(options, tmp_path):
    frame, names = pd.DataFrame(X, columns=list("abcd")), load_iris().target_names[y]
    model = Perceptron(max_iter=3, **options).fit(frame, names)
    model.save(tmp_path / "model.safetensors")
    copies = [load(tmp_path / "model.safetensors"), pickle.loads(pickle.dumps(model))]
    for each in model, *copies:
        each.partial_fit(frame, names).partial_fit(frame, names)
    for copy in copies:
        assert vars(copy).keys() == vars(model).keys()
        assert_array_equal(copy.decision_function(frame), model.decision_function(frame))
        assert_array_equal(copy.predict(frame), model.predict(frame))
        assert copy.criterion_curve_ == model.criterion_curve_


def test_a_file_of_format_version_1_still_loads():
    model = load(Path(__file__).parents[1] / "data" / "format-1" / "perceptron.safetensors")
    corners, _ = datasets.logic_gate("xor")
    assert model.predict(corners).tolist() == ["same", "differ", "differ", "same"]


@pytest.mark.parametrize("options", [{}, {"average": True}, {"pocket": True}])
def test_edited_weights_are_used(options):
    inputs, outputs = datasets.logic_gate("and")
    model = Perceptron(**options).fit(inputs, outputs)
    model.coef_[:] = 100
    model.intercept_ = np.array([-50.0])
    assert model.predict(inputs).tolist() == [0, 1, 1, 1]
    model.partial_fit(inputs, [0, 1, 1, 1])
    assert_allclose(model.coef_, 100)


def test_partial_fit_notices_changed_parameters_and_bad_rows():
    model = Perceptron(pocket=True).partial_fit(X, y, classes=[0, 1, 2])
    latest = model.coef_
    right = model.decision_function(X) * np.where(y[:, None] == range(3), 1, -1) > 0
    easy = right.all(axis=1)
    model.set_params(pocket=False, average=True).partial_fit(X[easy], y[easy])
    assert_allclose(model.coef_, latest)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[:1] * np.nan, y[:1])
    with pytest.raises(ValueError, match="eta0"):
        model.set_params(eta0=-1).partial_fit(X, y)


def test_warm_start_carries_on():
    options = {"shuffle": False, "tol": None}
    twice = Perceptron(max_iter=4, warm_start=True, **options).fit(X, y).fit(X, y)
    assert_array_equal(twice.coef_, Perceptron(max_iter=8, **options).fit(X, y).coef_)


def test_early_stopping_works_with_text_labels_and_a_class_of_one_row():
    labels = np.array(["rare", *(["a"] * 49), *(["b"] * 100)])
    rows = np.column_stack([X, 20 * (labels == "rare")])
    model = Perceptron(early_stopping=True).fit(rows, labels)
    assert len(model.validation_scores_) == model.n_iter_
    assert model.predict(rows[:1]) == ["rare"]


def test_early_stopping_on_two_rows_says_that_it_holds_none_out():
    with pytest.warns(UserWarning, match="too few"):
        model = Perceptron(early_stopping=True).fit([[0], [1]], ["a", "b"])
    assert model.converged_


def test_overflow_is_named_and_leaves_no_weights():
    model = Perceptron(eta0=1e30)
    with pytest.raises(ValueError, match=r"diverged.*Lower eta0"):
        model.fit(X.astype(np.float32) * 1e10, y)
    assert not hasattr(model, "coef_")


def test_an_interrupt_keeps_the_weights_so_far(monkeypatch):
    def interrupt_at_the_third(line, **options):
        if line.startswith("Pass 3"):
            raise KeyboardInterrupt

    model = Perceptron(verbose=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("builtins.print", interrupt_at_the_third)
        model.fit(X, y)
    assert_array_equal(model.coef_, Perceptron(max_iter=3).fit(X, y).coef_)
