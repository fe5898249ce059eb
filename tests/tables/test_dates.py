import datetime

import numpy as np
import polars as pl
import pytest

from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.reading import read_table, read_typed

DAYS = [datetime.date(2024, 1, 31), datetime.date(2024, 3, 1)]
SECONDS = [1706659200, 1709251200]


@pytest.mark.parametrize("numbers", [[45322, 45352], [20240131, 20240301]])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_numbers_under_a_date_s_name_are_dates(tmp_path, numbers, suffix):
    frame = pl.DataFrame({"OrderDate": numbers, "update": numbers, "sales_to_date": numbers})
    getattr(frame, f"write_{suffix}")(path := tmp_path / f"t.{suffix}")
    table = read_typed(path)
    assert table.frame.rows() == list(zip(DAYS, numbers, numbers, strict=True))
    schema = infer_schema(table.frame, spellings=table.spellings)
    assert schema == infer_schema(frame) == infer_schema(frame.cast(pl.String))
    [batch] = read_batches(path, schema)
    for source in (batch.frame, frame, frame.cast(pl.String), table.frame):
        assert Extractor(schema)(source)[:, 0].tolist() == SECONDS


@pytest.mark.parametrize("numbers", [[1, 2], [2023, 2024], [20240131, 20241399], [45322, np.inf]])
def test_other_numbers_under_such_a_name_stay_numbers(numbers):
    assert infer_schema({"date": numbers}).columns[0].kind == "number"


def test_nobody_is_born_in_the_future(tmp_path):
    (tmp_path / "t.csv").write_text("date_of_birth,expiry\n13/05/62,13/05/62\n13/05/04,13/05/04\n")
    years = read_table(tmp_path / "t.csv").select(pl.all().dt.year())
    assert years.rows() == [(1962, 2062), (2004, 2004)]
