import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from rosenblatt import load


@pytest.fixture
def loans(command):
    """About 5% are bad, and none is more likely bad than good."""
    rng = np.random.default_rng(0)
    debt = rng.random(6000)
    status = np.where(rng.random(6000) < 0.25 * debt**4, "bad", "good")
    frame = pl.DataFrame({"debt": debt, "status": status})
    frame[:4000].write_csv("loans.csv")
    frame[4000:].write_csv("later.csv")
    return frame[4000:]


def test_a_rare_class_leads_the_scores_and_a_threshold_names_it(command, loans):
    fitted = command("fit loans.csv --target status --out m")
    lines = fitted.out.splitlines()
    assert "ROC AUC" in lines[2] and "Average precision for 'bad'" in lines[3]
    assert "Precision" in fitted.out and "never predicts 'bad'" in fitted.err
    plain = command("predict m later.csv")
    assert set(plain.table()["prediction"]) == {"good"} and "--threshold" in plain.err

    chance, bad = load("m").predict_proba(loans)[:, 0], loans["status"] == "bad"
    chosen = command("predict m later.csv --threshold 0.1")
    assert (chosen.table()["prediction"] == "bad").to_list() == (chance >= 0.1).tolist()
    assert f"'bad' for {(chance >= 0.1).sum()} rows" in chosen.err
    other = command("predict m later.csv --threshold 0.95 --positive good").table()
    assert (other["prediction"] == "good").to_list() == (chance <= 0.05).tolist()

    scored = command("evaluate m later.csv --json").json()
    assert scored["positive"] == "bad" and "never predicts" in scored["warnings"][0]
    assert scored["average_precision"] == pytest.approx(
        metrics.average_precision_score(bad, chance)
    )
    [row] = [row for row in scored["thresholds"] if row["threshold"] == 0.1]
    assert row["recall"] == pytest.approx(metrics.recall_score(bad, chance >= 0.1))
    assert scored == load("m").evaluate(loans, "status")


def test_the_model_keeps_the_positive_class_that_was_asked_for(command, loans):
    assert "precision for 'good'" in command("fit loans.csv --target status --positive GOOD").out
    scored = command("evaluate loans.safetensors later.csv --json").json()
    assert scored["baseline"]["average_precision"] == (loans["status"] == "good").mean()


def test_balanced_probabilities_are_explained_and_thresholds_stay_real(command, loans):
    assert "overstate" in command("fit loans.csv --target status --balanced --out m").err
    assert "overstate" in command("predict m later.csv").err
    result = command("evaluate m later.csv --json")
    assert result.json()["warnings"] == []
    assert result.json()["baseline"]["accuracy"] == (loans["status"] == "good").mean()
    kept = load("m").model_.facts["diagnostics"]
    assert kept["prevalence"] == pytest.approx(0.05, abs=0.01)


def test_thresholds_need_the_probabilities_of_two_classes(command, regressor, classifier):
    assert "a quantity" in command.refusal(f"predict {regressor} new.csv --threshold 0.2")
    assert "3 classes" in command.refusal("fit houses.csv --target town --positive east")
    assert "'No', 'Yes'" in command.refusal(f"evaluate {classifier} new.csv --positive maybe")
    assert "--threshold" in command.refusal(f"predict {classifier} new.csv --positive No")
    assert "between 0 and 1" in command.refusal(f"predict {classifier} new.csv --threshold 20")


def test_counts_are_predicted_as_a_quantity(command):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    visits = rng.poisson(0.5 * np.exp(0.6 * x)).clip(max=9)
    pl.DataFrame({"x": x, "visits": visits}).write_csv("t.csv")
    assert "like counts" in command("fit t.csv --target visits --out m").err
    total = command("predict m t.csv").table()["prediction"].sum()
    assert total == pytest.approx(visits.sum(), rel=0.1)
