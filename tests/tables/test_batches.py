import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.sources import base

SCHEMA = Schema(
    (
        Column("id", "ignored", reason="row counter"),
        Column("n", "number"),
        Column("c", "category", ("007", "7")),
        Column("d", "date", spelling=Spelling(date_order="dmy")),
    )
)
FEBRUARY = 1706745600


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(base, "BLOCK_SIZE", 200)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new.csv"


def features(path, schema=SCHEMA, **options):
    batches = read_batches(path, schema, base.ReadOptions(**options))
    return np.vstack([Extractor(schema)(batch.frame) for batch in batches])


def test_rows_come_in_order_in_bounded_batches_typed_by_the_schema(path):
    cells = [f"{n}.50" if n % 70 else "NA" for n in range(1, 200)]
    path.write_text("D,extra,c,n\n" + "".join(f"01/02/2024,00{n},007,{n}\n" for n in cells))
    batches = list(read_batches(path, SCHEMA, keep=["extra", "n"]))
    assert max(len(batch.frame) for batch in batches) < 10
    assert pl.concat(batch.kept for batch in batches).rows() == [(f"00{n}", n) for n in cells]
    expected = [[n + 0.5 if n % 70 else np.nan, 1, FEBRUARY] for n in range(1, 200)]
    assert_array_equal(features(path), expected)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,7,01/02/2024", "line 102, column 'n': 'x' is not a number"),
        ("inf,7,01/02/2024", "line 102, column 'n': the number is infinite"),
        ("1,7,02/13/2024", "line 102, column 'd': '02/13/2024' is not a date with the day first"),
        ("1,7", "line 102: the row has 2 cells"),
    ],
)
def test_errors_name_the_line_in_any_batch(path, row, message):
    path.write_text("n,c,d\n" + "1,7,01/02/2024\n" * 100 + row + "\n1,7,\n")
    with pytest.raises(ValueError, match=message):
        features(path, strict=True)


def test_the_decimal_mark_is_the_schema_s_unless_the_file_proves_another(path):
    german = Schema(tuple(Column(n, "number", spelling=Spelling(decimal=",")) for n in "ab"))
    path.write_text("a;b\n1.234;1,234\n")
    assert features(path, german).tolist() == [[1234, 1.234]]
    path.write_text("a,b\n1.234,0.5\n")
    assert features(path, german).tolist() == [[1.234, 0.5]]


def test_a_file_without_a_header_needs_exactly_the_columns_of_training(path):
    path.write_text("1,2.5,7,01/02/2024\n")
    assert features(path).tolist() == [[2.5, 2, FEBRUARY]]
    path.write_text("2.5,7,01/02/2024\n")
    with pytest.raises(ValueError, match="cannot be matched by name"):
        features(path)
    numbered = Schema((Column("column_2", "number"), Column("column_3", "number")))
    for row in ("9,1.5,2.5\n", "1.5,2.5\n"):
        path.write_text(row)
        assert features(path, numbered).tolist() == [[1.5, 2.5]]


def test_a_missing_column_is_named(path):
    path.write_text("n,c,other\n1,7,2\n")
    with pytest.raises(ValueError, match="lacks the column 'd'"):
        features(path)


def test_a_folder_of_parquet_with_a_target(tmp_path):
    frame = pl.DataFrame({"y": range(100), "n": 1.5, "c": 7, "d": "01/02/2024"})
    for part in (0, 1):
        frame[part * 50 : part * 50 + 50].write_parquet(tmp_path / f"{part}.parquet")
    batches = list(read_batches(tmp_path, SCHEMA, also=[Column("y", "number")]))
    assert len(batches) > 2
    assert pl.concat(batch.frame for batch in batches)["y"].to_list() == list(range(100))
    assert features(tmp_path).tolist() == [[1.5, 2, FEBRUARY]] * 100
