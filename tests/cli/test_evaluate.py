import polars as pl
import pytest
from sklearn import metrics

from rosenblatt import load


def test_scores_match_scikit_learn_and_the_baseline_comes_from_training(command, regressor, houses):
    new = pl.read_csv("new.csv")
    result = command(f"evaluate {regressor} new.csv --json --weight area").json()
    for figures, predicted in (
        (result, load(regressor).predict(new)),
        (result["baseline"], [houses["price"].mean()] * len(new)),
    ):
        oracle = metrics.root_mean_squared_error(new["price"], predicted, sample_weight=new["area"])
        assert figures["rmse"] == pytest.approx(oracle)
    assert result["rows"] == 300


def test_labels_match_however_they_are_spelt(command, classifier):
    new, clean = pl.read_csv("new.csv"), command(f"evaluate {classifier} new.csv --json").json()
    for yes, no in (("YES", "no"), ("1", "0"), ("y", "n")):
        new.with_columns(pl.col("dear").replace({"Yes": yes, "No": no})).write_csv("t.csv")
        assert command(f"evaluate {classifier} t.csv --json").json() == clean


def test_new_labels_are_wrong_and_empty_ones_left_out(command, classifier):
    new, clean = pl.read_csv("new.csv"), command(f"evaluate {classifier} new.csv --json").json()
    extra = new[:4].with_columns(dear=pl.Series(["Maybe", "Maybe", None, "NA"]))
    pl.concat([new, extra]).write_csv("t.csv")
    result = command(f"evaluate {classifier} t.csv --json --report r.html")
    assert "'Maybe'" in result.err
    assert (result.json()["rows"], result.json()["rows_left_out"]) == (302, 2)
    assert result.json()["accuracy"] == pytest.approx(clean["accuracy"] * 300 / 302)


def test_the_wrong_column_is_refused(command, classifier, houses):
    assert "right column" in command.refusal(f"evaluate {classifier} new.csv --target ref")
    assert "is an input" in command.refusal(f"evaluate {classifier} new.csv --target town")
    houses.drop("dear").write_csv("t.csv")
    assert "no column 'dear'" in command.refusal(f"evaluate {classifier} t.csv")


def test_scoring_the_training_rows_is_pointed_out(command, regressor):
    assert "rows of training" in command(f"evaluate {regressor} houses.csv").err
    assert "rows of training" not in command(f"evaluate {regressor} new.csv").err


def test_a_row_of_totals_is_not_scored(command, regressor):
    new = pl.read_csv("new.csv")
    total = new.select(pl.lit("Total").alias("ref"), pl.sum("area", "price"))
    pl.concat([new, total], how="diagonal").write_csv("t.csv")
    result = command(f"evaluate {regressor} t.csv --report r.html")
    assert "row of totals" in result.err
    assert result.out == command(f"evaluate {regressor} new.csv").out


def test_an_ordinary_last_row_is_scored_although_it_equals_the_sum_above(command, regressor):
    new = pl.read_csv("new.csv")[:20]
    new[19, "price"] = new["price"][:19].sum()
    new.write_csv("t.csv")
    assert command(f"evaluate {regressor} t.csv --json").json()["rows"] == 20
