import datetime

import pandas as pd
import polars as pl
import pytest

from rosenblatt.tables.targets import plain_target

SPANS = [datetime.timedelta(minutes=1), datetime.timedelta(hours=1, milliseconds=500)]


@pytest.mark.parametrize("kind", [list, pd.Series, pd.to_timedelta, pl.Series])
def test_durations_become_seconds(kind):
    assert plain_target(kind(SPANS)).tolist() == [60, 3600.5]


def test_bands_become_their_text():
    bands = pd.cut(pd.Series([1, 7, 99]), [0, 2.5, 10])
    assert plain_target(bands).tolist() == ["(0.0, 2.5]", "(2.5, 10.0]", None]


@pytest.mark.parametrize("y", [None, ["a", None], pd.Series(["a", "b"]), pd.Series([1.5]), []])
def test_any_other_target_is_unchanged(y):
    assert plain_target(y) is y
