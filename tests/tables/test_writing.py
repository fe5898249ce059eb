import csv
import datetime
import itertools
import os
import zipfile
from decimal import Decimal

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rosenblatt.tables.writing import write_batches

FRAME = pl.DataFrame({"text": ["a,b", 'say "hi"', None], "n": [-1.5, None, 1e-9]})
FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "-1e5*A1"]
HARMLESS = ["-1", "+2.5", "-1,5", "-1e-5", "-5%", "-$3", "-", "+", "a=b", "007"]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t.csv", pl.read_csv),
        ("t.CSV.gz", pl.read_csv),
        ("t.tsv", lambda path: pl.read_csv(path, separator="\t")),
        ("t.jsonl", pl.read_ndjson),
        ("t.parquet", pl.read_parquet),
        ("t.xlsx", pl.read_excel),
    ],
)
def test_batches_make_one_table_or_leave_the_old_one(tmp_path, name, read):
    def failing():
        yield FRAME[:1]
        raise ValueError("bad row")

    assert write_batches(tmp_path / name, [FRAME[:1], FRAME[1:]]) == 0
    with pytest.raises(ValueError, match="bad row"):
        write_batches(tmp_path / name, failing())
    assert_frame_equal(read(tmp_path / name), FRAME)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical(pl.Categories.random()), pl.Enum(FORMULAS + HARMLESS)]
)
def test_formulas_are_escaped_and_counted_but_numbers_are_not(tmp_path, dtype):
    frame = pl.DataFrame({"=name": pl.Series(FORMULAS + HARMLESS, dtype=dtype), "n": -1})
    assert write_batches(tmp_path / "t.csv", [frame]) == len(FORMULAS) + 1
    with open(tmp_path / "t.csv", newline="") as file:
        text, numbers = zip(*csv.reader(file), strict=True)
    assert list(text) == [f"'{cell}" for cell in ["=name", *FORMULAS]] + HARMLESS
    assert set(numbers[1:]) == {"-1"}
    assert write_batches(tmp_path / "t.parquet", [frame]) == 0
    assert pl.read_parquet(tmp_path / "t.parquet").rows() == frame.rows()


def test_standard_output(capfd):
    write_batches(None, [FRAME[:1], FRAME[:1]])
    assert capfd.readouterr().out == 'text,n\n"a,b",-1.5\n"a,b",-1.5\n'


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.csv"):
        write_batches(tmp_path / "t.xls", [FRAME])


def test_a_workbook_holds_text_as_text(tmp_path):
    texts = [*FORMULAS, "007", "{=A1}", "http://example.org", "<r><t>a</t></r>", "<r>&</r>"]
    frame = pl.DataFrame({"=name": texts})
    assert write_batches(tmp_path / "t.xlsx", [frame[:2], frame[2:]]) == 0
    assert_frame_equal(pl.read_excel(tmp_path / "t.xlsx"), frame)
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"</f>" not in sheet
    assert b"hyperlink" not in sheet


def test_a_workbook_rounds_no_id_and_shifts_no_date(tmp_path):
    noon = datetime.datetime(2024, 1, 31, 12)
    cells = {
        "whole": (pl.Series([12]), 12),
        "id": (pl.Series([1234567890123456789]), "1234567890123456789"),
        "single": (pl.Series([0.1], dtype=pl.Float32), 0.1),
        "nan": (pl.Series([float("nan")]), None),
        "infinite": (pl.Series([-float("inf")]), "-inf"),
        "decimal": (pl.Series([Decimal("1.25")]), 1.25),
        "flag": (pl.Series([False]), False),
        "level": (pl.Series(["=a"], dtype=pl.Categorical), "=a"),
        "day": (pl.Series([noon.date()]), noon.date()),
        "old": (pl.Series([datetime.date(1850, 1, 2)]), "1850-01-02"),
        "time": (pl.Series([noon]), noon),
        "zoned": (
            pl.Series([noon]).dt.replace_time_zone("UTC"),
            "2024-01-31 12:00:00.000000+00:00",
        ),
    }
    write_batches(
        tmp_path / "t.xlsx", [pl.DataFrame({n: given for n, (given, _) in cells.items()})]
    )
    read = pl.read_excel(tmp_path / "t.xlsx", drop_empty_cols=False).row(0, named=True)
    assert read == {name: expected for name, (_, expected) in cells.items()}


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (itertools.repeat(pl.DataFrame({"n": range(2**19)})), "at most 1,048,575 rows"),
        ([pl.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["x" * 32_768]})], "row 2 of 'a'"),
        ([pl.DataFrame({"a": [[1]]})], "cannot hold column 'a'"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, frames, message):
    with pytest.raises(ValueError, match=message):
        write_batches(tmp_path / "t.xlsx", frames)
    assert os.listdir(tmp_path) == []
