import numpy as np
import pandas as pd
import pytest

from rosenblatt.tables import inference
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema

N = 60
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "constant": 1.0,
        "empty": np.nan,
        "blank": " ",
        "counter": np.arange(N),
        "PassengerId": RANDOM.permutation(2 * N)[:N],
        "name": [f"person {n}" for n in range(N)],
        "price": RANDOM.permutation(N) + 100,
        "year": np.arange(N) + 1960,
        "when": pd.date_range("2024-01-01", periods=N),
        "ticked": [1.0, np.nan] * (N // 2),
        "code": [1, 2, 3] * (N // 3),
        "veneer": ["None", "NA", "Brick"] * (N // 3),
        "zip": ["01234", "90210"] * (N // 2),
        "amount": ["1,5", "NA", "2"] * (N // 3),
        "member": ["Yes", "no"] * (N // 2),
        "grade": pd.Categorical([1, 2] * (N // 2)),
    }
)


def readings(**options):
    return {c.name: c.reason or c.kind for c in infer_schema(TABLE, **options).columns}


def test_each_column_is_typed_or_left_out_with_a_reason():
    assert readings() == {
        "constant": "constant",
        "empty": "empty",
        "blank": "empty",
        "counter": "row counter",
        "PassengerId": "row counter",
        "name": "near-unique text, such as an ID",
        "price": "number",
        "year": "number",
        "when": "date",
        "ticked": "number",
        "code": "number",
        "veneer": "category",
        "zip": "category",
        "amount": "number",
        "member": "boolean",
        "grade": "category",
    }


def test_the_user_overrides():
    chosen = readings(categorical=["name", 10], keep="counter", ignore=TABLE.columns == "price")
    assert [chosen[name] for name in ("name", "code", "counter", "price")] == [
        "category",
        "category",
        "number",
        "on request",
    ]
    with pytest.raises(ValueError, match=r"no column 'prize'. Did you mean 'price'\?"):
        readings(ignore=["prize"])
    with pytest.raises(ValueError, match="mask has 2 entries for 16 columns"):
        readings(categorical=[True, False])


def test_levels_are_the_commonest_and_missing_is_one(monkeypatch):
    table = {"c": ["b"] * 4 + [" a", "a ", "a"] + [None] * 5 + ["rare"] * 2}
    assert infer_schema(table).columns[0].levels == ("", "b", "a")
    monkeypatch.setattr(inference, "MAX_LEVELS", 2)
    assert infer_schema(table).columns[0].levels == ("", "b")


def test_a_rare_spelling_in_another_case_joins_the_common_one():
    table = {"sex": ["male"] * 50 + ["Male"] * 4 + ["F"] * 6, "gene": ["AA", "Aa", "aa"] * 20}
    schema = infer_schema(table)
    assert [column.levels for column in schema.columns] == [("male", "F"), ("AA", "Aa", "aa")]
    assert Extractor(schema)({"sex": "Male", "gene": "aa"}).tolist() == [[1, 3]]


def test_a_counter_is_kept_when_there_is_nothing_else():
    assert len(infer_schema(np.arange(100.0).reshape(-1, 1)).features) == 1
    with pytest.raises(ValueError, match="No column is left to learn from in 1 sample"):
        infer_schema([[1, 2]])


def test_only_calendar_features_that_vary():
    mondays = {"d": pd.date_range("2024-01-01", periods=5, freq="7D")}
    names = [feature.name for feature in infer_schema(mondays).features]
    assert names == ["d", "d (day of month)", "d (day of year)"]


def test_faulty_cells_are_named():
    with pytest.raises(ValueError, match="'x', row 1: the number is infinite"):
        infer_schema({"x": [1, np.inf]}, strict=True)
    with pytest.raises(ValueError, match=r"'x', row 3: 'oops' is not a number.*categorical_feat"):
        infer_schema({"x": [1, 1, 2.5, "oops", 4]}, strict=True)
