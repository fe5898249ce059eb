import numpy as np
import polars as pl
import pytest

import rosenblatt
from rosenblatt.inspection import explain


def test_explain_writes_values_that_add_up_to_the_prediction(command, classifier):
    frame = command(f"explain {classifier} new.csv --keep ref").table()
    assert frame.columns == ["ref", "class", "base_value", "area", "town", "noise"]
    predicted = command(f"predict {classifier} new.csv --keep ref").table()
    assert frame["ref"].equals(predicted["ref"]) and set(frame["class"]) == {"No"}  # the rarer
    np.testing.assert_allclose(frame[:, 2:].sum_horizontal(), predicted[:, -2], atol=1e-6)


def test_reasons_and_values_are_for_the_positive_class(command):
    command("fit houses.csv --target dear --ignore price --positive Yes --out yes.safetensors")
    assert set(command("explain yes.safetensors new.csv").table()["class"]) == {"Yes"}
    frame = command("predict yes.safetensors new.csv --explain 1").table()
    sure = frame.filter((pl.col("probability_Yes") - 0.5).abs() > 0.45)
    assert ((sure["effect_1"] > 0) == (sure["prediction"] == "Yes")).all() and len(sure) > 100


def test_each_of_several_classes_has_a_line(command, monkeypatch):
    monkeypatch.setattr(explain, "_PART_VALUES", 1000)
    command("fit houses.csv --target town --out town.safetensors")
    frame = command("explain town.safetensors new.csv --keep ref").table()
    assert frame["row"].to_list() == np.repeat(np.arange(1, 301), 3).tolist()
    assert frame.row(-1)[:3] == ("H1-299", 300, "south")
    assert "such a column" in command.refusal("explain town.safetensors new.csv --keep area")


def test_predict_adds_the_largest_values_as_reasons(command, regressor, monkeypatch):
    monkeypatch.setattr(explain, "_PART_VALUES", 1000)
    values = command(f"explain {regressor} new.csv").table().drop("base_value")
    frame = command(f"predict {regressor} new.csv --explain 2").table()
    assert frame.columns == ["prediction", "reason_1", "effect_1", "reason_2", "effect_2"]
    for row, own in zip(frame.rows(), values.to_dicts(), strict=True):
        first, second, _ = sorted(own.items(), key=lambda pair: -abs(pair[1]))
        assert row[1:] == pytest.approx((*first, *second))
    assert command(f"predict {regressor} new.csv --explain 9").table().columns[-1] == "effect_3"


def test_an_mlp_needs_a_background(command, houses):
    model = rosenblatt.MLPRegressor(solver="lbfgs", tol=1e9, random_state=0)
    model.fit(houses["area", "noise"], houses["price"]).save("mlp.safetensors")
    assert "Give a background" in command.refusal("explain mlp.safetensors new.csv")
    assert "no summaries" in command.refusal("drift mlp.safetensors new.csv")
    assert "--explain" in command.refusal("predict mlp.safetensors new.csv --background new.csv")
    line = "explain mlp.safetensors new.csv --background houses.csv"
    assert "would change the input" in command.refusal(f"{line} --out houses.csv")
    base = command(line).table()["base_value"][0]
    assert base == pytest.approx(model.predict(houses["area", "noise"]).mean())


def test_drift_and_predict_name_a_column_that_has_moved(command, regressor):
    assert command(f"drift {regressor} new.csv").out == "No drift in 3 columns, on 300 rows.\n"
    assert command(f"predict {regressor} new.csv").err == ""
    changes = pl.col("area") * 1000, pl.col("town").replace("east", "Est"), pl.col("noise") + 1
    pl.read_csv("new.csv").with_columns(changes).write_csv("moved.csv")
    lines = command(f"drift {regressor} moved.csv").out.splitlines()
    assert lines[0] == "Drift in 3 of 3 columns, on 300 rows:"
    assert [line.split()[0] for line in lines[2:]] == ["area", "town", "noise"]
    result = command(f"drift {regressor} moved.csv --json").json()
    assert (result["rows"], result["columns"][0]["outside"]) == (300, 1.0)
    said = command(f"predict {regressor} moved.csv").err
    assert "'area' has moved: 100% outside the range" in said and "noise" not in said


def test_predict_names_emptied_columns(command, regressor):
    pl.read_csv("new.csv").with_columns(area=None, town=None).write_csv("empty.csv")
    said = command(f"predict {regressor} empty.csv").err
    assert "'area' has moved: 100% missing" in said and "'town' has moved: 100% missing" in said
