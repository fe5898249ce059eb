import numpy as np
import pytest
from sklearn import metrics

from rosenblatt.report.scores import Outcomes, score


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_matches_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    p = rng.dirichlet(np.ones(classes), 20)[rng.integers(20, size=500)]  # with ties
    y, weight = rng.integers(classes, size=500), rng.random(500)
    halves = [Outcomes.of(p[at], y[at], weight[at], True) for at in (slice(99), slice(99, None))]
    scores = score(Outcomes.joined(halves))
    oracles = {
        "accuracy": (metrics.accuracy_score, p.argmax(axis=1)),
        "balanced_accuracy": (metrics.balanced_accuracy_score, p.argmax(axis=1)),
        "log_loss": (metrics.log_loss, p),
    } | ({"roc_auc": (metrics.roc_auc_score, p[:, 1])} if classes == 2 else {})
    expected = {name: f(y, given, sample_weight=weight) for name, (f, given) in oracles.items()}
    assert {name: pair[0] for name, pair in scores.items()} == pytest.approx(expected)
    assert scores["accuracy"][1] == pytest.approx(np.bincount(y, weight).max() / weight.sum())


def test_regression_matches_scikit_learn_far_from_zero():
    rng = np.random.default_rng(0)
    y, weight = 1e9 + rng.normal(size=200), rng.random(200)
    predicted = y + rng.normal(0, 0.5, 200)
    scores = score(Outcomes.of(predicted, y, weight, False))
    assert scores["r2"] == pytest.approx((metrics.r2_score(y, predicted, sample_weight=weight), 0))
    mae = metrics.mean_absolute_error(y, predicted, sample_weight=weight)
    assert scores["mae"][0] == pytest.approx(mae)
