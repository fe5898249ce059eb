import datetime
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema

NAN = np.nan
EVERY_PART = {
    "weekday": (0, 1, 2, 3, 4),
    "month": (1, 2, 12),
    "hour": tuple(range(24)),
    "day of month": (),
    "day of year": (),
}
EXTRACT = Extractor(
    Schema(
        (
            Column("id", "ignored", reason="row counter"),
            Column("n", "number"),
            Column("c", "category", ("3", "a", "", "2.50", "07", "7.0")),
            Column("b", "boolean"),
            Column(
                "d",
                "date",
                spelling=Spelling(date_order="dmy", utc_offset=3600),
                calendar=EVERY_PART,
            ),
        )
    )
)


def one_column(column):
    return Extractor(Schema((column,)))


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("3", 1),
        (3, 1),
        (3.0, 1),
        ("3.0", 1),
        (" a ", 2),
        (None, 3),
        (NAN, 3),
        (2.5, 4),
        ("07", 5),
        ("7.0", 6),
        (7, 0),
        ("new", 0),
        ("NA", 0),
    ],
)
def test_exact_text_first_then_an_unambiguous_value(cell, code):
    extract = one_column(EXTRACT.schema.columns[2])
    assert extract({"c": cell}).tolist() == [[code]]
    assert extract({"c": [cell, cell]}).tolist() == [[code], [code]]


def test_columns_are_selected_by_name():
    table = pd.DataFrame({"extra": [[1], [2]], "d": None, "b": [1, 0], "c": "a", "n": [None, "2"]})
    assert_array_equal(EXTRACT(table)[:, :5], [[NAN, 2, 1, NAN, 0], [2, 2, 0, NAN, 0]])
    for rows in (table, table[:1]):
        with pytest.raises(ValueError, match="lacks the column 'c', which the model needs"):
            EXTRACT(rows.drop(columns="c"))


def test_columns_without_names_are_taken_by_position():
    array = np.array([[1.0, 5, 2], [3, 5, NAN]])
    extract = pickle.loads(pickle.dumps(Extractor(infer_schema(array), "Owner")))
    named = pd.DataFrame(array, columns=["x1", "x2", "x3"])
    for table in (array, array.tolist(), named, pd.DataFrame(array)[[2, 0, 1]]):
        assert_array_equal(extract(table), [[1, 2], [3, NAN]])
        assert_array_equal(extract(table[:1]), [[1, 2]])
    with pytest.raises(ValueError, match="X has 1 features, but Owner is expecting 3 features"):
        extract(array[:, :1])
    with pytest.raises(ValueError, match="'x2', row 1: the number is infinite"):
        Extractor(extract.schema, strict=True)(np.nan_to_num(array, nan=np.inf))


def test_the_schema_decides_how_text_is_read():
    german = one_column(Column("n", "number", spelling=Spelling(decimal=",")))
    assert german({"n": ["1.234", "1,234", 1.234]}).ravel().tolist() == [1234, 1.234, 1.234]
    row = {"n": 1, "c": "a", "b": "yes", "d": "01/02/2024"}
    # Midnight on Thursday 1 February, an hour ahead of UTC.
    assert EXTRACT(row)[0, 3:].tolist() == [1706745600 - 3600, 4, 2, 1, 1, 32]
    with pytest.raises(ValueError, match="'02/13/2024' is not a date with the day first"):
        EXTRACT({**row, "d": "02/13/2024"})
    with pytest.raises(ValueError, match="a number where training had a date"):
        EXTRACT({**row, "d": 20240201})


def test_calendar_features_follow_the_local_day_through_summer_time():
    days = pd.date_range("2024-01-01", "2024-12-31", tz="Europe/Berlin")
    table = pd.DataFrame({"d": days})
    extract = Extractor(infer_schema(table))
    features = extract(table)
    assert_array_equal(features[:, 0], [day.timestamp() for day in days])
    assert_array_equal(features[:, 1], days.day_of_week + 1)
    assert_array_equal(features[:, -1], days.day_of_year)
    assert_array_equal(extract(pl.from_pandas(table)), features)
    assert_array_equal(extract({"d": days.tz_convert("Asia/Tokyo")}), features)


def test_long_integer_codes_stay_apart():
    codes = [2**60, 2**60 + 1, None] * 3
    for table in (
        {"c": codes},
        pl.DataFrame({"c": codes}),
        pd.DataFrame({"c": codes}, dtype="Int64"),
    ):
        assert Extractor(infer_schema(table, categorical="c"))(table)[:3, 0].tolist() == [2, 3, 1]


def test_unseen_and_unreadable_cells_are_counted_but_missing_ones_are_not():
    table = {
        "n": ["ask", "NA", "5 kg"],
        "c": ["new", "new", None],
        "b": ["maybe", "NA", "no"],
        "d": [None, "soon", "2024-01-01"],
    }
    expected = {
        ("n", "unreadable"): 2,
        ("c", "unseen"): 2,
        ("b", "unreadable"): 1,
        ("d", "unreadable"): 1,
    }
    features = EXTRACT(table, tally=(tally := Counter()))
    assert tally == expected
    assert_array_equal(features[:, :3], [[NAN, 0, NAN], [NAN, 0, NAN], [5, 3, 0]])
    by_row = Counter()
    for (_, row), known in zip(pd.DataFrame(table).iterrows(), features, strict=True):
        assert_array_equal(EXTRACT(row, tally=by_row), [known])
    assert by_row == expected


def test_a_series_without_names_is_not_taken_for_a_row():
    with pytest.raises(ValueError, match="Reshape your data"):
        one_column(Column("n", "number"))(pd.Series([1.0, 2.0]))


def test_text_is_read_without_polars_whose_threads_do_not_survive_a_fork():
    script = """
import sys
sys.modules["polars"] = None
import pandas as pd, pyarrow as pa
from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.extraction import Extractor
weight = Column("n", "number", ("", "lb"), spelling=Spelling(unit="kg"))
extract = Extractor(Schema((weight, Column("d", "date"))))
table = {"n": ["1,200 kg", "3 lb"], "d": ["2 Jan 1970", "1970-01-01T00:01Z"]}
print({str(extract(kind(table)).tolist()) for kind in (dict, pd.DataFrame, pa.table)})
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "{'[[1200.0, 1.0, 86400.0], [3.0, 2.0, 60.0]]'}\n", printed.stderr


MOMENTS = st.datetimes(datetime.datetime(1700, 1, 1), datetime.datetime(2200, 1, 1))
ZONE = datetime.timezone(datetime.timedelta(hours=-5, minutes=-30))
ZONED = MOMENTS.map(lambda moment: moment.replace(tzinfo=ZONE))
NUMBERS = st.floats() | st.integers(-(2**62), 2**62) | st.booleans()
DATES = MOMENTS | ZONED | MOMENTS.map(datetime.datetime.date)
ROW = st.fixed_dictionaries(
    {
        "n": st.none()
        | NUMBERS
        | st.floats(-1e9, 1e9).map(str)
        | st.sampled_from(["?", " 1,000", "5 kg", "ask", "-inf"]),
        "c": st.sampled_from([None, NAN, 3, 3.0, "3", 2.5, "a", "a ", 7, "07", "", True, "z"]),
        "b": st.sampled_from([None, NAN, True, False, 0, 1.0, 2, "Yes", " f", "maybe", "NA"]),
        "d": st.none() | DATES | DATES.map(lambda moment: moment.isoformat()),
    }
)


@settings(max_examples=100)
@given(ROW)
def test_one_row_gives_what_the_bulk_path_gives(row):
    expected = EXTRACT([row, row])[:1]
    for table in (row, [row], [[0, *map(row.get, "ncbd")]], pd.DataFrame([row])):
        assert_array_equal(EXTRACT(table), expected)
    assert_array_equal(EXTRACT(pd.DataFrame([row, row]))[:1], expected)
    assert_array_equal(EXTRACT(pl.DataFrame([row])), EXTRACT(pl.DataFrame([row, row]))[:1])
