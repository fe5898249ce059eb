from types import SimpleNamespace

import numpy as np
import pytest

from rosenblatt.inspection.verdict import Findings
from rosenblatt.inspection.wording import held_out_title, score_rows
from rosenblatt.maths.heads import ClassScores, Probabilities, Quantities

TWO, THREE = Probabilities(np.array(["bad", "good"]), positive=0), Probabilities(np.arange(3))
QUANTITY = Quantities(np.zeros(1), np.ones(1))


def findings(head, scores, true=None, predicted=None, rows=1000, **facts):
    found = {"classes": {"true": true, "predicted": predicted or true}} if true else {}
    facts |= {"scores": scores, "diagnostics": found, "validation_rows": rows}
    return Findings.of_fit(head, facts)


def ranked(auc, loss=0.15):
    return {"roc_auc": (auc, 0.5), "log_loss": (loss, 0.2)}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (findings(QUANTITY, {"rmse": (9.9, 10)}), "barely beats guessing: its RMSE is 9.9"),
        (findings(QUANTITY, {"rmse": (11, 10)}), "does not beat guessing"),
        (findings(QUANTITY, {"rmse": (9.5, 10)}), None),
        (findings(QUANTITY, {"rmse": (9.5, 10)}, rows=10), "as far as 10 rows can show"),
        (findings(THREE, {"log_loss": (1.09, 1.1)}), "barely beats"),
        (findings(ClassScores(np.arange(2)), {"balanced_accuracy": (0.5, 0.5)}), "does not beat"),
        (findings(TWO, ranked(0.53), [500, 500]), "barely beats"),
        (findings(TWO, ranked(0.7), [4, 996]), "barely beats"),
        (findings(TWO, ranked(0.7), [50, 950]), None),
        (findings(TWO, ranked(0.8), [50, 950], [0, 1000]), "never predicts 'bad', which 5.0%"),
        (findings(TWO, ranked(0.8), [50, 950], [2, 998]), "hardly ever predicts 'bad'"),
        (findings(THREE, {"log_loss": (0.5, 1)}, [9, 9, 9], [13, 0, 14]), "never predicts '1'"),
        (findings(TWO, ranked(0.8, 0.6), [50, 950]), "probabilities are worse than guessing"),
        (findings(TWO, ranked(0.8, 0.6), [50, 950], balanced=True), None),
    ],
)
def test_warnings(found, expected):
    assert len(found.warnings) == bool(expected)
    assert all(expected in warning for warning in found.warnings)


def test_a_score_in_time_is_said_to_be_for_later_rows():
    found = findings(QUANTITY, {"rmse": (4, 10)}, time_column="day")
    assert held_out_title(found.facts) == "Score for later rows (by 'day'), on 1,000 held-out rows"
    assert "for later rows" in found.verdict()["For which rows"]
    assert "later" not in findings(QUANTITY, {"rmse": (4, 10)}).verdict()["For which rows"]


def test_the_words_follow_the_loss():
    head = SimpleNamespace(classes=None, score_name="r2", loss_name="poisson_deviance")
    scores = {"rmse": (9.99, 10), "poisson_deviance": (0.75, 1.0)}
    told = findings(head, scores).verdict()["How good"]
    assert "Poisson deviance is 0.75, which is 25% less" in told
    assert score_rows(scores, head)[2] == ["Poisson deviance", "0.75", "1", "lower is better"]
