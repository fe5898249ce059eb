import numpy as np
import pytest
import scipy.special
from sklearn import metrics

from rosenblatt.maths.heads import Outcomes, Probabilities, Quantities, average


def score(head, outcomes):
    baseline = head.baseline(outcomes.y, outcomes.weight)
    return {name: (value, baseline[name]) for name, value in head.measures(outcomes).items()}


def test_members_are_averaged_and_tempered():
    rng = np.random.default_rng(0)
    each, shares = rng.dirichlet(np.ones(7), (9, 3)).astype(np.float32), rng.dirichlet(np.ones(3))
    expected = scipy.special.softmax(1.7 * np.log(np.average(each, 1, shares)), 1)
    found = Probabilities(np.arange(7), 1.7).read(average(each, shares))
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_matches_scikit_learn(classes):
    rng = np.random.default_rng(classes)
    p = rng.dirichlet(np.ones(classes), 20)[rng.integers(20, size=500)]  # with ties
    y, weight = rng.integers(classes, size=500), rng.random(500)
    head = Probabilities(np.arange(classes))
    halves = [head.outcomes(p[at], y[at], weight[at]) for at in (slice(99), slice(99, None))]
    scores = score(head, Outcomes.joined(halves))
    oracles = {
        "accuracy": (metrics.accuracy_score, p.argmax(axis=1)),
        "balanced_accuracy": (metrics.balanced_accuracy_score, p.argmax(axis=1)),
        "log_loss": (metrics.log_loss, p),
    }
    if classes == 2:
        oracles["roc_auc"] = (metrics.roc_auc_score, p[:, 1])
        oracles["average_precision"] = (metrics.average_precision_score, p[:, 1])
    expected = {name: f(y, given, sample_weight=weight) for name, (f, given) in oracles.items()}
    assert {name: pair[0] for name, pair in scores.items()} == pytest.approx(expected)
    assert scores["accuracy"][1] == pytest.approx(np.bincount(y, weight).max() / weight.sum())


def test_regression_matches_scikit_learn_far_from_zero():
    rng = np.random.default_rng(0)
    y, weight = 1e9 + rng.normal(size=200), rng.random(200)
    predicted = y + rng.normal(0, 0.5, 200)
    head = Quantities(np.zeros(1), np.ones(1))
    scores = score(head, head.outcomes(predicted[:, None], y[:, None], weight))
    assert scores["r2"] == pytest.approx((metrics.r2_score(y, predicted, sample_weight=weight), 0))
    mae = metrics.mean_absolute_error(y, predicted, sample_weight=weight)
    assert scores["mae"][0] == pytest.approx(mae)
