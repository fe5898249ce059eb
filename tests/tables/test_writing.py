import csv
import os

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
        write_batches(tmp_path / "t.xlsx", [FRAME])
