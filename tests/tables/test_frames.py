import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from rosenblatt.tables.frames import as_frame

COLUMNS = {
    "n": [1.5, None],
    "t": ["a", None],
    "b": [True, None],
    "d": [datetime.datetime(2024, 1, 2, 3), None],
}
ROWS = list(zip(*COLUMNS.values(), strict=True))


@pytest.mark.parametrize(
    "table",
    [
        COLUMNS,
        ROWS,
        np.array(ROWS, dtype=object),
        [{name: cells[0] for name, cells in COLUMNS.items()}, {}],
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS, dtype=object),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
    ],
)
def test_every_kind_of_table_gives_the_same_frame(table):
    frame = as_frame(table)
    assert frame.rows() == ROWS
    assert frame.dtypes == [pl.Float64, pl.String, pl.Boolean, pl.Datetime("us")]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2**60, 2**60 + 1, None]),
        pa.array([1, 2, None]),
        pa.array([None] * 3),
        pa.array([datetime.date(2024, 1, 2), None]),
        pa.array([datetime.timedelta(hours=1), None]),
        pa.array([datetime.time(10, 30), None]),
        pa.array([0, None], pa.timestamp("s", "Asia/Tokyo")),
        pa.array(["a", None], pa.string_view()),
        pa.array(["a", None, "b"]).dictionary_encode(),
        pa.chunked_array([["a", None], ["b", "a"]]),
    ],
    ids=lambda column: str(column.type),
)
def test_arrow_columns_read_as_they_would_through_polars(column):
    direct, through = (as_frame({"c": cells})["c"] for cells in (column, pl.Series(column)))
    assert (direct.to_list(), str(direct.dtype)) == (through.to_list(), str(through.dtype))


def test_mixed_cells_categoricals_and_odd_names():
    table = pd.DataFrame({7: [3.0, "x", np.nan], ("a", 1): pd.Categorical([1, None, 2])})
    assert as_frame(table).to_dict(as_series=False) == {
        "7": ["3", "x", None],
        "('a', 1)": ["1", None, "2"],
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.ones(3), "Reshape your data"),
        ([1, 2, 3], "Reshape your data"),
        (np.ones((2, 2)) * 1j, "Complex data not supported"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1"),
        (np.ones((0, 3)), r"0 sample\(s\)"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "More than one column is named 'a'"),
        (pd.DataFrame({"tags": [[1], [2]]}), "'tags' holds nested cells"),
        ([[1, 2], [3]], "Row 1 has 1 cells"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 rows"),
        (scipy.sparse.eye_array(2), "sparse"),
        ("table.csv", "read_table"),
    ],
)
def test_what_is_no_table_is_explained(table, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_frame(table)


def test_pandas_needs_neither_pyarrow_nor_polars():
    script = """
import sys
sys.modules["pyarrow"] = sys.modules["polars"] = sys.modules["sklearn"] = None
import pandas as pd
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema
table = pd.DataFrame({"t": ["a", "a", None], "n": pd.array([1, None, 3], dtype="Int64")})
print(Extractor(infer_schema(table))(table).tolist())
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert printed.stdout == "[[1.0, 1.0], [1.0, nan], [0.0, 3.0]]\n", printed.stderr
