import datetime
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rosenblatt import TabularRegressor
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.reading import read_table, read_typed
from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import ReadOptions

NAN = np.nan
AMOUNTS = list(range(410, 470))


@pytest.fixture
def save(tmp_path):
    def save(**columns):
        pl.DataFrame(columns, strict=False).write_csv(tmp_path / "t.csv")
        return tmp_path / "t.csv"

    return save


def from_file(path, schema, **options):
    batches = list(read_batches(path, schema, **options))
    return np.vstack([Extractor(schema)(batch.frame) for batch in batches]), batches[-1].notes


@pytest.mark.parametrize(
    ("usual", "odd", "number", "rest"),
    [
        ("{}", "900 - 1040", 900, "- 1040"),
        ("{}", "Ask for price", NAN, "Ask for price"),
        ("{}", "34.5Sq. Meter", 34.5, "Sq. Meter"),
        ("{}", "<5", 5, "<"),
        ("{}M", "640k", 640, "k"),
        ("{} BHK", "4 Bedroom", 4, "Bedroom"),
        ("{} kmpl", "-26.6 km/kg", -26.6, "km/kg"),
        ("{} bhp", "bhp", NAN, "bhp"),
        ("${}", "€1,200.50", 1200.5, "€"),
        ("{},0 kg", "1,5 lb", 1.5, "lb"),
    ],
)
def test_a_cell_is_its_number_and_the_rest_of_its_text(save, usual, odd, number, rest):
    cells = [usual.format(amount) for amount in AMOUNTS] + [odd] * 3 + ["NA"]
    expected = [[amount, 1] for amount in AMOUNTS] + [[number, 2]] * 3 + [[NAN, 1]]
    path = save(x=cells, other=range(64))
    table = read_typed(path)
    schema = infer_schema(table.frame, spellings=table.spellings)
    assert schema.columns[0].levels == ("", rest)
    assert infer_schema(pd.DataFrame({"x": cells})).columns[0] == schema.columns[0]
    extract = Extractor(schema)
    for source in (table.frame, {"x": cells}):
        assert_array_equal(extract(source), expected)
    assert_array_equal(np.vstack([extract({"x": cell}) for cell in cells]), expected)
    features, notes = from_file(path, schema)
    assert_array_equal(features, expected)
    assert notes == []


def test_notes_count_odd_cells_with_examples_and_places(save):
    cells = [*map(str, AMOUNTS), "ask", "1 - 2", "ask"]
    with pytest.warns(UserWarning, match=r"'x', 3 cells .*'ask' \(line 62\), '1 - 2' \(line 63\)"):
        assert read_table(save(x=cells))["x"].to_list() == cells
    infer_schema({"x": cells}, notes=(notes := []))
    assert "3 cells are not simply a number: 'ask' (row 60), '1 - 2' (row 61)" in notes[0]


def test_odd_cells_that_training_never_saw_are_counted_over_all_batches(save, monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", 40)
    path = save(x=["5 lb", *map(str, AMOUNTS), "ask"])
    features, [note] = from_file(path, Schema((Column("x", "number"),)))
    assert_array_equal(features[:, 0], [5, *AMOUNTS, NAN])
    assert "2 cells are not simply a number: '5 lb' (line 2), 'ask' (line 63)." in note
    schema = Schema((Column("x", "number", ("", "lb")),))
    features, [note] = from_file(path, schema)
    assert features[:, 1].tolist() == [2] + [1] * 60 + [0]
    assert "1 cell is not simply a number: 'ask' (line 63)." in note
    Extractor(schema)({"x": ["5 lb", "5 st", "5"]}, tally=(tally := Counter()))
    assert tally == {("x", "unreadable"): 1}


def test_a_few_ranges_do_not_cost_the_fit_its_column():
    area = np.random.default_rng(0).integers(400, 3000, 300)
    cells = [f"{a} - {a + 140}" if at % 60 == 7 else str(a) for at, a in enumerate(area)]
    model = TabularRegressor(effort="fast", random_state=0).fit({"area": cells}, area / 20)
    assert model.score({"area": cells}, area / 20) > 0.99


def test_an_infinite_input_lies_beyond_the_range(save):
    table = {"x": [2, 4, np.inf, -np.inf, 3, NAN]}
    schema, expected = infer_schema(table), [[2], [4], [6], [0], [3], [NAN]]
    assert_array_equal(Extractor(schema)(table), expected)
    assert_array_equal(Extractor(schema)(np.array(table["x"])[:, None]), expected)
    assert Extractor(schema)({"x": np.inf}).tolist() == [[6]]
    features, [note] = from_file(save(**table), schema)
    assert_array_equal(features, expected)
    assert "2 cells are infinite: 'inf' (line 4), '-inf' (line 5)" in note


def test_a_refusal_lists_every_column(save):
    table = {"a": ["1", "2", "x"], "b": ["1", "inf", "3"], "c": ["1 kg", "2 kg", "3 kg"]}
    schema, path = infer_schema(table), save(**table)
    for read in (
        lambda: read_table(path, strict=True),
        lambda: from_file(path, schema, options=ReadOptions(strict=True)),
        lambda: infer_schema(table, strict=True),
        lambda: Extractor(schema, strict=True)(table),
    ):
        with pytest.raises(ValueError, match=r"2 columns.*\n.*'x' is not a number.*\n.*infinite"):
            read()
    with pytest.raises(ValueError, match="'3 lb' is not a number in kg"):
        Extractor(schema, strict=True)({"a": 1, "b": 1, "c": "3 lb"})


def test_problems_can_be_had_as_data(save):
    path = save(day=["01/02/2024"] * 3, a=["1", "2", "x"], b=[1, 2, 3])
    table = read_typed(path, ReadOptions(strict=True), refuse=False)
    assert [problem[:2] for problem in table.problems] == [("day", 2), ("a", 4)]
    assert "--date-order" in table.problems[0].message
    assert table.frame.row(2) == ("01/02/2024", "x", 3)


def test_a_target_cell_without_one_number_is_null_and_mixed_units_are_refused(save):
    amounts = [f"{amount} Lakh" for amount in AMOUNTS]
    schema = Schema((Column("x", "number"),))
    path = save(x=range(62), y=[*amounts, "on request", "4 - 5 Lakh"])
    table = read_typed(path, target="y")
    assert table.frame["y"].to_list() == [*AMOUNTS, None, None]
    assert "2 cells are not a number in Lakh: 'on request' (line 62)" in table.notes[0]
    also = [Column("y", "number", spelling=table.spellings["y"])]
    [batch] = read_batches(path, schema, also=also)
    assert batch.frame["y"].to_list() == [*AMOUNTS, None, None]
    path = save(x=range(61), y=[*amounts, "1.2 Cr"])
    for read in (lambda: read_typed(path, target="y"), lambda: from_file(path, schema, also=also)):
        with pytest.raises(ValueError, match=r"line 62, column 'y': '1\.2 Cr'.*in one unit"):
            read()


def test_a_word_among_dates_is_missing_and_counted(save):
    table = read_typed(save(day=["2024-01-01", "2024-01-02", "soon"]))
    assert table.frame["day"].to_list()[1:] == [datetime.date(2024, 1, 2), None]
    assert "1 cell is not a date: 'soon' (line 4)" in table.notes[0]
