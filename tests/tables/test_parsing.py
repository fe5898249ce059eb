"""No text crashes a parser, and a Polars column reads as its cells do one by one."""

import contextlib

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.dates import read_dates
from rosenblatt.tables.errors import CellError
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.numbers import read_number
from rosenblatt.tables.parsing import parse_dates, parse_numbers


def cells_of(pieces):
    cell = st.lists(st.sampled_from(pieces.split("|")), min_size=1, max_size=7).map("".join)
    text = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=4)
    return st.lists((cell | text).map(str.strip).filter(bool), min_size=1, max_size=8)


NUMBERS = cells_of("0|1|25|300|999|,|.|'| |-|+|(|)|e|e999|%|$|€|kg|m|h|:|inf|NA|−|１|٣|²|\u00a0|pm")
DAYS = ["2024-01-31", "2024-02-30", "13/1/24", "1/2/0000", "20240131", "45322", "Jan 3, 1999"]
TIMES = ["T10:00:00", " 24:00:00", " 99:00:00", "T1030", " 1:05 pm", "+99:99", "Z", ".123456789"]
DATES = cells_of("|".join([*DAYS, *TIMES, "1|31|0000|9999|-|/|.| |june|年|th|NA"]))
SPELLINGS = st.builds(
    Spelling,
    decimal=st.sampled_from(".,"),
    unit=st.sampled_from(["", "%", "$", "kg", "+", ":"]),
    date_order=st.sampled_from(["", "dmy", "mdy"]),
    utc_offset=st.sampled_from([0, 19_800]),
    missing=st.sampled_from([(), ("-999", "kg")]),
    date_numbers=st.sampled_from(["", "serial", "compact"]),
)


@settings(max_examples=300)
@given(NUMBERS, SPELLINGS)
def test_numbers(cells, spelling):
    values, rests = parse_numbers(pl.Series(cells), spelling)
    expected = [read_number(cell, spelling) for cell in cells]
    assert_array_equal(values.to_numpy(), [value for value, _ in expected])
    assert rests.fill_null("").to_list() == [rest for _, rest in expected]


@settings(max_examples=300)
@given(DATES, SPELLINGS)
def test_dates(cells, spelling):
    times, _ = parse_dates(pl.Series(cells), spelling)
    assert_array_equal(times.to_numpy(), read_dates(cells, spelling))


@settings(max_examples=200)
@given(NUMBERS | DATES, st.sampled_from(["x", "birth date"]))
def test_any_column_is_typed_or_refused_for_a_cell(cells, name):
    with contextlib.suppress(CellError):
        schema = infer_schema({name: cells}, keep=name)
        features = Extractor(schema)({name: cells})
        assert features.shape == (len(cells), len(schema.features))
        assert not (abs(features) == float("inf")).any()
