"""The rules themselves: against theory, plain NumPy and scikit-learn's weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_iris, make_classification

from rosenblatt import Perceptron, datasets

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

IN_ORDER = {"shuffle": False, "tol": None}


def weights_of(model):
    return np.column_stack([model.coef_, model.intercept_])


def noisy(n_features, n_classes, seed=0, n_samples=90):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features)) * (rng.random((n_samples, n_features)) < 0.4)
    return X, rng.permutation(n_samples) % n_classes


@pytest.mark.parametrize("gate", ["and", "or", "nand"])
def test_defaults_solve_the_separable_gates_for_every_seed(gate):
    X, y = datasets.logic_gate(gate)
    for seed in range(100):
        model = Perceptron(random_state=seed).fit(X, y)
        assert_array_equal(model.predict(X), y)
        assert model.converged_ and model.mistakes_curve_.index(0) == model.n_iter_ - 1


@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([0.01, 1, 7]))
def test_novikoffs_bound_on_mistakes(seed, shuffle, rate):
    X, y, line = datasets.random_line(200, random_state=seed)
    rows = np.column_stack([X, np.ones(len(X))])
    margins = y * (rows @ line) / np.linalg.norm(line)
    wide = margins > min(0.1, margins[y > 0].max() / 2, margins[y < 0].max() / 2)
    bound = (np.linalg.norm(rows[wide], axis=1).max() / margins[wide].min()) ** 2
    model = Perceptron(shuffle=shuffle, eta0=rate, random_state=seed).fit(X[wide], y[wide])
    assert model.converged_
    assert 0 < sum(model.mistakes_curve_) <= bound


@given(
    n_features=st.integers(1, 70),
    n_classes=st.sampled_from([2, 2, 3, 5, 10, 17, 35]),
    penalty=st.sampled_from([None, "l2", "l1", "elasticnet"]),
    alpha=st.sampled_from([1e-4, 0.02, 0.6, 5]),
    fit_intercept=st.booleans(),
    class_weight=st.sampled_from([None, "balanced", {0: 0.3, 1: 2}]),
    weighted=st.booleans(),
)
def test_weights_match_scikit_learn_dense_or_sparse(n_features, n_classes, weighted, **options):
    X, y = noisy(n_features, n_classes)
    sample_weight = np.random.default_rng(1).uniform(-0.3, 2, len(y)).clip(0) if weighted else None
    options |= {"max_iter": 4, "eta0": 0.7, **IN_ORDER}
    theirs = linear_model.Perceptron(**options).fit(X, y, sample_weight=sample_weight)
    for rows in X, sparse.csr_array(X):
        ours = Perceptron(**options).fit(rows, y, sample_weight=sample_weight)
        assert sum(ours.mistakes_curve_) > 0
        assert_allclose(weights_of(ours), weights_of(theirs), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_scores_that_are_zero_but_for_rounding_fall_as_in_scikit_learn(dtype, n_classes):
    # Sums of tenths often cancel, and the order of addition then decides their sign.
    rng = np.random.default_rng(0)
    X, y = (rng.integers(-2, 3, (500, 40)) / 10).astype(dtype), rng.integers(0, n_classes, 500)
    theirs = linear_model.Perceptron(max_iter=20, **IN_ORDER).fit(X, y)
    for rows in X, sparse.csr_array(X):
        ours = Perceptron(max_iter=20, **IN_ORDER).fit(rows, y)
        assert ours.coef_.dtype == dtype
        assert_array_equal(weights_of(ours), weights_of(theirs))


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_a_penalty_that_wipes_the_weights_leaves_scores_of_exactly_zero(penalty):
    X, y = noisy(3, 2)
    options = {"penalty": penalty, "alpha": 2, "fit_intercept": False, "max_iter": 2, **IN_ORDER}
    for rows in range(4, 30):
        theirs = linear_model.Perceptron(**options).fit(X[:rows], y[:rows])
        ours = Perceptron(**options).fit(sparse.csr_array(X[:rows]), y[:rows])
        assert_allclose(ours.coef_, theirs.coef_)


def test_the_batch_rule_is_gradient_descent_on_the_criterion():
    X, t, _ = datasets.random_line(random_state=1)
    model = Perceptron(rule="batch", eta0=0.02, keep_history=True)
    model.fit(X, t, coef_init=[1, 1], intercept_init=1)
    rows, w = np.column_stack([X, np.ones(len(X))]), np.ones(3)
    for iteration in range(model.n_iter_):
        wrong = t * (rows @ w) <= 0
        assert model.mistakes_curve_[iteration] == wrong.sum()
        assert model.criterion_curve_[iteration] == pytest.approx(-t[wrong] @ rows[wrong] @ w)
        w = w + 0.02 * t[wrong] @ rows[wrong]
        assert_allclose(model.coef_history_[iteration, 0], w[:2])
        assert_allclose(model.intercept_history_[iteration], w[2])
    assert model.n_iter_ > 3 and not wrong.any()


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_penalty_shrinks_the_batch_rules_weights(penalty):
    X, y = np.array([[-1.0, 0], [1, 0]]), [0, 1]
    model = Perceptron(rule="batch", penalty=penalty, alpha=0.1, max_iter=1)
    model.fit(X, y, coef_init=[5, -0.1])
    assert_allclose(model.coef_[0], {"l1": [4.8, 0], "l2": [4.05, -0.081]}[penalty])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("penalty", [None, "l2"])
def test_the_average_is_over_every_step(container, penalty):
    X, y = noisy(5, 3, n_samples=30)
    options = {"penalty": penalty, "alpha": 0.3, **IN_ORDER}
    stepwise, steps = linear_model.Perceptron(**options), []
    for row in [*range(30)] * 3:
        steps.append(weights_of(stepwise.partial_fit(X[[row]], y[[row]], classes=[0, 1, 2])))
    model = Perceptron(average=True, max_iter=2, **options).fit(container(X), y)
    assert_allclose(weights_of(model), np.mean(steps[:60], axis=0), atol=1e-8)
    model.partial_fit(container(X), y)
    assert_allclose(weights_of(model), np.mean(steps, axis=0), atol=1e-8)


def test_the_average_counts_what_the_l1_penalty_takes():
    X, y = sparse.csr_array([[1.0, 0], [-1, 0]]), [1, 0]
    model = Perceptron(average=True, penalty="l1", alpha=0.1, max_iter=2, **IN_ORDER)
    assert_allclose(model.fit(X, y, coef_init=[1, 0.25]).coef_, [[0.75, 0.05]])


def test_averaging_and_the_pocket_help_where_no_line_separates():
    X, y = make_classification(2000, flip_y=0.25, n_clusters_per_class=1, random_state=0)

    def accuracy(**options):
        return np.mean(
            [Perceptron(random_state=s, **options).fit(X, y).score(X, y) for s in range(5)]
        )

    assert min(accuracy(average=True), accuracy(pocket=True)) > accuracy() + 0.02


def test_the_pocket_holds_the_most_accurate_pass():
    X, y = load_iris(return_X_y=True)
    options = {"max_iter": 30, "tol": None}
    passes = Perceptron(keep_history=True, **options).fit(X, y)
    scores = X @ passes.coef_history_.transpose(0, 2, 1) + passes.intercept_history_[:, None]
    accuracies = (scores.argmax(axis=-1) == y).mean(axis=1)
    assert Perceptron(pocket=True, **options).fit(X, y).score(X, y) == accuracies.max()
    assert accuracies.max() > accuracies[-1]


def test_shuffled_training_ignores_the_order_and_storage_of_rows_but_not_the_seed():
    X, y = noisy(12, 4)
    expected = weights_of(Perceptron().fit(X, y))
    assert_array_equal(weights_of(Perceptron().fit(sparse.csr_array(X[::-1]), y[::-1])), expected)
    assert not np.array_equal(weights_of(Perceptron(random_state=1).fit(X, y)), expected)


@pytest.mark.parametrize("heavy", [5, 5.5, 1e6])
def test_heavy_rows_win_and_weightless_rows_do_nothing(heavy):
    X, y = np.array([[1.0], [1], [-1], [-1], [50]]), [1, 0, 0, 1, 0]
    weights = np.array([heavy, 1, heavy, 1, 0])
    model = Perceptron(average=True).fit(X, y, sample_weight=weights)
    assert model.predict([[1], [-1]]).tolist() == [1, 0]
    without = Perceptron(average=True).fit(X[:4], y[:4], sample_weight=weights[:4])
    assert_array_equal(weights_of(model), weights_of(without))


def test_tol_ends_large_noisy_data_after_n_iter_no_change_passes():
    X, y = noisy(100, 2, n_samples=3000)
    assert Perceptron(tol=1e9, n_iter_no_change=3).fit(X, y).n_iter_ == 4
    assert Perceptron().fit(X, y).n_iter_ < 50


@pytest.mark.parametrize("n_classes", [2, 10, 40])
def test_threads_and_slicing_leave_the_weights_unchanged(n_classes, monkeypatch):
    X, y = noisy(200, n_classes, n_samples=3000)
    alone = Perceptron(max_iter=3, n_jobs=1).fit(X, y)
    monkeypatch.setattr("rosenblatt.backends.cpu.perceptron.units._WORK_A_CALL", 100_000)
    monkeypatch.setattr("rosenblatt.backends.cpu.perceptron.units._WORK_FOR_THREADS", 0)
    shared = Perceptron(max_iter=3, n_jobs=3).fit(X, y)
    assert_array_equal(weights_of(shared), weights_of(alone))
    assert shared.mistakes_curve_ == alone.mistakes_curve_
    assert_allclose(shared.criterion_curve_, alone.criterion_curve_)
