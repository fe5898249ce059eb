"""Quantiles and losses, against distributions whose answers are known."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from rosenblatt import TabularRegressor
from rosenblatt.training import regression

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def prices(rows, seed):
    """Log-normal, so that the spread grows with the size and the mean is above the median."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 3, (rows, 2))
    return X, np.exp(X[:, 0] + 0.6 * rng.normal(size=rows))


def claims(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows, 2))
    return X, (rng.random(rows) < 0.6 * X[:, 0]) * rng.gamma(2, 500, rows)


@pytest.fixture(scope="module")
def priced():
    return TabularRegressor(random_state=0).fit(*prices(6000, 0))


def test_quantiles_follow_each_rows_spread_and_skew(priced):
    X, y = prices(10_000, 1)
    exact = np.exp(X[:, :1] + 0.6 * stats.norm.ppf(LEVELS))
    assert np.abs(np.log(priced.predict_quantiles(X, LEVELS) / exact)).mean(axis=0).max() < 0.12
    low, high = priced.predict_interval(X).T
    for fifth in np.array_split(((low <= y) & (y <= high))[X[:, 0].argsort()], 5):
        assert fifth.mean() == pytest.approx(0.9, abs=0.05)


def test_quantiles_never_cross_or_turn_negative_even_far_from_training(priced):
    X = np.random.default_rng(0).standard_cauchy((2000, 2)) * 3
    found = priced.predict_quantiles(X, np.linspace(0.01, 0.99, 50))
    assert (np.diff(found) >= 0).all()
    assert min(found.min(), priced.predict(X).min()) >= 0


def test_a_mass_at_zero_is_followed():
    model = TabularRegressor(random_state=0).fit(*claims(6000, 0))
    safe, risky = model.predict_quantiles([[0.05, 0.5], [0.95, 0.5]], [0.05, 0.25, 0.8])
    assert safe.max() < 30
    assert risky[0] == 0
    assert risky[1] < 30
    assert risky[2] == pytest.approx(stats.gamma(2, scale=500).isf(0.2 / 0.57), rel=0.25)


def test_intervals_go_past_the_training_range_with_the_mean():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(400, 1))
    model = TabularRegressor(random_state=0).fit(x, 10 * x[:, 0] + rng.normal(0, 0.2, 400))
    [[low, high]] = model.predict_interval([[3.0]])
    assert 15 < low < model.predict([[3.0]])[0] < high < 40


@pytest.mark.parametrize(
    ("loss", "factor", "metric"),
    [
        ("absolute_error", 1.0, metrics.mean_absolute_error),
        ("poisson", np.exp(0.18), metrics.mean_poisson_deviance),
        ("gamma", np.exp(0.18), metrics.mean_gamma_deviance),
        ("tweedie", np.exp(0.18), lambda y, p: metrics.mean_tweedie_deviance(y, p, power=1.5)),
    ],
)
def test_a_loss_aims_at_its_own_figure_and_is_reported(loss, factor, metric):
    model = TabularRegressor(loss=loss, effort="fast", random_state=0).fit(*prices(8000, 0))
    X, y = prices(10_000, 1)
    assert np.median(model.predict(X) / np.exp(X[:, 0])) == pytest.approx(factor, abs=0.06)
    assert model.validation_loss_ == pytest.approx(metric(y, model.predict(X)), rel=0.2)


@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("tweedie", -1), ("gamma", 0)])
def test_a_target_outside_a_losses_range_is_refused(loss, value):
    X, y = prices(50, 0)
    y[7] = value
    with pytest.raises(ValueError, match=loss):
        TabularRegressor(loss=loss).fit(X, y)


@pytest.mark.parametrize("levels", [[0], [1.5], [np.nan]])
def test_impossible_levels_are_refused(priced, levels):
    with pytest.raises(ValueError, match="between 0 and 1"):
        priced.predict_quantiles([[1, 1]], levels)


def test_errors_learnt_by_heart_are_restored_where_new_rows_show_them():
    rng = np.random.default_rng(0)
    predictions, held, known = rng.uniform(1, 9, 8000), np.arange(2000), np.arange(2000, 8000)
    sizes = rng.exponential(size=8000)
    sizes[held] *= predictions[held]
    found = regression._optimism(predictions, sizes, held, known)
    inner = np.abs(predictions[known] - 5) < 3
    np.testing.assert_allclose(found[inner], predictions[known][inner], rtol=0.25)
