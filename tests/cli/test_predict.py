from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, TabularRegressor, load
from rosenblatt.inspection import files


def test_classes_are_spelt_as_in_training_and_match_the_library(command, classifier):
    new = pl.read_csv("new.csv")
    new.select(reversed(new.columns)).write_csv("reordered.csv")
    out = command(f"predict {classifier} reordered.csv --keep ref").table()
    assert out.columns == ["ref", "prediction", "probability_No", "probability_Yes"]
    assert out["ref"].equals(new["ref"])
    assert (out["prediction"] == new["dear"]).mean() > 0.9
    np.testing.assert_allclose(out[:, 2:], load(classifier).predict_proba(new), atol=1e-6)


def test_intervals(command, regressor, classifier):
    command(f"predict {regressor} new.csv --interval 0.9 --out p.parquet")
    out, new = pl.read_parquet("p.parquet"), pl.read_csv("new.csv")
    np.testing.assert_allclose(out["lower", "upper"], load(regressor).predict_interval(new))
    assert 0.78 < new["price"].is_between(out["lower"], out["upper"]).mean() < 0.98
    assert "such as 0.9" in command.refusal(f"predict {regressor} new.csv --strict --interval 90")
    assert "predicts classes" in command.refusal(
        f"predict {classifier} new.csv --strict --interval 0.9"
    )


def test_unseen_categories_and_formulas_are_counted(command, regressor):
    Path("t.csv").write_text("ref,area,town,noise\n=1+1,50,west,-1\n007,,north,2\nx,9,west,0\n")
    result = command(f"predict {regressor} t.csv --keep ref,noise")
    assert "2 in 'town'" in result.err
    assert "Escaped 1 cell" in result.err
    kept = result.table(infer_schema=False)["ref", "noise"]
    assert kept.rows() == [("'=1+1", "-1"), ("007", "2"), ("x", "0")]


def test_a_bad_table_names_the_cause_and_keeps_the_earlier_output(command, regressor):
    Path("p.csv").write_text("earlier")
    for text, expected in {
        "area,noise\n1,2\n": "lacks the column 'town'",
        "area,town,noise\n1,north,2\nbig,north,2\n": "line 3, column 'area'",
        "area,town,noise\n": "no rows",
    }.items():
        Path("t.csv").write_text(text)
        assert expected in command.refusal(f"predict {regressor} t.csv --strict --out p.csv")
    assert Path("p.csv").read_text() == "earlier"
    assert "not a Rosenblatt model" in command.refusal(f"predict new.csv {regressor}")


def test_a_kept_column_cannot_hide_the_prediction(command, regressor, houses):
    houses.rename({"ref": "prediction"}).write_csv("t.csv")
    assert "Cannot keep" in command.refusal(f"predict {regressor} t.csv --strict --keep prediction")


def test_a_table_without_a_header(command, houses):
    houses["price", "area", "town"].write_csv("bare.csv", include_header=False)
    houses["area", "town"].write_csv("inputs.csv", include_header=False)
    command("fit bare.csv --target 1")
    whole, inputs = (command(f"predict bare.safetensors {n}.csv").out for n in ("bare", "inputs"))
    assert whole == inputs
    assert command("evaluate bare.safetensors bare.csv --json").json()["r2"] > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("model", "targets", "measure"),
    [
        (Perceptron(), ["u"], "accuracy"),
        (MLPClassifier(max_iter=30), ["u"], "accuracy"),
        (MLPClassifier(max_iter=30), ["u", "v"], "accuracy"),
        (MLPRegressor(max_iter=30), ["v"], "r2"),
        (MLPRegressor(max_iter=30), ["u", "v"], "r2"),
        (TabularRegressor(effort="fast", width=8), ["u", "v"], "r2"),
    ],
)
def test_models_saved_from_python(command, model, targets, measure, named):
    from sklearn.metrics import get_scorer

    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(90, 2)), ["a", "b"])
    Y = frame.select(u=pl.col("a") > 0, v=pl.col("b") > 0).cast(int)[targets]
    X = frame if named else frame.to_numpy()
    model.fit(X, Y.to_numpy().squeeze()).save("m")
    frame.write_csv("x.csv")
    Y.hstack(frame).write_csv("xy.csv")
    expected = model.predict(X).reshape(90, -1)
    out = command("predict m x.csv").table().select("^prediction.*$")
    np.testing.assert_allclose(out, expected, atol=1e-6)

    assert "Give --target" in command.refusal("evaluate m xy.csv")
    flags = " ".join(f"--target {name}" for name in targets)
    report = "--report r.html" * (named and len(targets) == 1)
    result = command(f"evaluate m xy.csv --json {flags} {report}").json()
    for at, scores in enumerate(result.get("targets", [result])):
        oracle = get_scorer(measure)._score_func(Y[:, at], expected[:, at])
        assert scores[measure] == pytest.approx(oracle)
    assert type(model).__name__ in command("inspect m").out


def test_an_array_model_names_an_empty_cell(command):
    Perceptron().fit([[0, 1], [1, 0]], ["a", "b"]).save("m")
    Path("t.csv").write_text("x0,x1\n1,2\n3,\n")
    assert "line 3, column 'x1'" in command.refusal("predict m t.csv")


def test_splitting_batches_changes_nothing(command, classifier, monkeypatch):
    lines = [f"predict {classifier} new.csv --keep ref", f"evaluate {classifier} new.csv"]
    predicted, scored = map(command, lines)
    monkeypatch.setattr(files, "_MOST_OUTPUTS", 14)
    assert_frame_equal(command(lines[0]).table(), predicted.table(), abs_tol=1e-6)
    assert command(lines[1]).out == scored.out
    Path("t.csv").write_text("area,town,noise\n" + "1,north,2\n" * 20 + "2,north,inf\n")
    assert "line 22" in command.refusal(f"predict {classifier} t.csv --strict")
