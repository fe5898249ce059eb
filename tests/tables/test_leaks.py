import numpy as np
import pytest

from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.leaks import telling_columns


def telling(y, **columns):
    schema = Schema(tuple(Column(name, "number") for name in columns))
    return telling_columns(schema, np.column_stack(list(columns.values())), y)


@pytest.mark.parametrize("copies", [1, 3])
def test_only_columns_that_predict_other_rows_are_found(copies):
    rng = np.random.default_rng(0)
    x, key, noise = np.tile(rng.normal(size=(3, 500)), copies)
    columns = {"x": x, "key": key, "related": x + noise, "gaps": np.where(x > 0, np.nan, 1)}
    assert telling(x**3, **columns) == ["x"]
    assert telling((x > 0).astype(int), **columns) == ["x", "gaps"]


def test_a_rare_class_does_not_make_every_column_a_leak():
    rng = np.random.default_rng(0)
    y = (rng.random(5000) < 0.01).astype(int)
    assert telling(y, noise=rng.normal(size=5000), few=rng.integers(0, 3, 5000), copy=y) == ["copy"]
