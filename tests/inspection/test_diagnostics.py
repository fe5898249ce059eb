import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rosenblatt.inspection.diagnostics import diagnose
from rosenblatt.maths.heads import Probabilities, Quantities


def two_classes(chance, happened, weight=None, positive=1):
    head, weight = Probabilities(np.arange(2), positive=positive), np.ones(len(chance)) * weight
    both = np.column_stack([1 - chance, chance])[:, :: 1 if positive else -1]
    outcomes = head.outcomes(both, np.where(happened, positive, 1 - positive), weight)
    return head.measures(outcomes), diagnose(head, outcomes, chance)


@given(seed=st.integers(0, 1000), positive=st.integers(0, 1))
def test_thresholds_match_scikit_learn_for_either_class(seed, positive):
    rng = np.random.default_rng(seed)
    chance, weight = rng.beta(1, 6, 300).round(2), rng.random(300)
    happened = rng.random(300) < chance
    measures, found = two_classes(chance, happened, weight, positive)
    expected = metrics.average_precision_score(happened, chance, sample_weight=weight)
    assert measures["average_precision"] == pytest.approx(expected)
    assert {0.1, 0.5} <= {row["threshold"] for row in found["thresholds"]}
    for row in found["thresholds"]:
        flagged = chance >= row["threshold"]
        expected = metrics.precision_recall_fscore_support(
            happened, flagged, average="binary", sample_weight=weight, zero_division=0
        )
        assert (row["precision"] or 0, row["recall"], row["f1"]) == pytest.approx(expected[:3])
        assert row["flagged"] == pytest.approx(np.average(flagged, weights=weight))


def test_lift_counts_the_highest_rows_and_ties_earn_nothing():
    chance = np.linspace(0.4, 0.001, 1000)
    happened = np.isin(np.arange(1000), [*range(30), *range(900, 920)])
    tenth = two_classes(chance, happened, 1)[1]["lift"][2]
    assert tenth == pytest.approx({"top": 0.1, "precision": 0.3, "recall": 0.6, "lift": 6})
    tied = two_classes(np.full(1000, 0.05), happened, 1)[1]["lift"]
    assert [row["lift"] for row in tied] == pytest.approx([1] * 5)


def test_a_nearly_empty_calibration_bin_joins_its_neighbour():
    chance = np.repeat([0.03, 0.15, 0.85], [200, 98, 2])
    bins = two_classes(chance, np.arange(300) % 10 == 0, 1, positive=0)[1]["calibration"]
    assert bins["rows"] == [200, 100]
    assert bins["predicted"] == pytest.approx([0.03, 0.164])
    assert bins["observed"] == pytest.approx([0.1, 0.1])


def test_coverage_and_width_are_given_by_fifth_of_the_prediction():
    head, predicted = Quantities(np.zeros(1), np.ones(1)), np.arange(100.0)[::-1, None]
    y, reach = predicted + 50 * (predicted >= 90), 1 + predicted // 20
    bounds = np.hstack([predicted - reach, predicted + reach])
    found = diagnose(head, head.outcomes(predicted, y, np.ones(100)), bounds)["intervals"]
    assert (found["coverage"], found["width"]) == pytest.approx((0.9, 6))
    assert [part["coverage"] for part in found["by_prediction"]] == [1, 1, 1, 1, 0.5]
    assert [part["width"] for part in found["by_prediction"]] == [2, 4, 6, 8, 10]
