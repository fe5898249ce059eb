"""Columns that are studied many at a time come out as they do one by one."""

import numpy as np
import pytest

from rosenblatt.tables import encoding, leaks
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import infer_schema


@pytest.fixture
def X():
    rng, rows = np.random.default_rng(0), 300
    kinds = [rng.normal(size=(rows, 6)), rng.poisson([0.1, 3, 3, 80, 80], (rows, 5))]
    X = np.column_stack([*kinds, rng.random(rows) < 0.3, np.ones(rows), np.arange(rows)])
    return np.hstack([X, np.where(rng.random(X.shape) < 0.1, np.nan, X), X[:, :1] * np.nan])


def test_encoding(X, monkeypatch):
    monkeypatch.setattr(encoding, "_BLOCK_CELLS", 10 * len(X))
    whole = encoding.embedding_encoding([0] * X.shape[1], X, [])
    assert sorted(whole.numbers) == list(range(X.shape[1]))
    for place, at in enumerate(whole.numbers):
        alone = encoding.embedding_encoding([0], X[:, [at]], [])
        for name in ("centres", "scales", "lows", "highs", "ramps"):
            assert np.array_equal(getattr(whole, name)[place : place + 1], getattr(alone, name))


@pytest.mark.parametrize("options", [{}, {"categorical": [7], "ignore": [1], "keep": [12]}])
@pytest.mark.parametrize("cell", [0.0, np.inf])
def test_an_array_is_read_as_its_columns_are(X, options, cell):
    X[5, 2] = cell
    columns = {f"x{at}": column for at, column in enumerate(X.T)}
    schema = infer_schema(X, **options)
    assert schema.columns == infer_schema(columns, **options).columns
    assert schema.columns[13].reason == "row counter"
    features = (Extractor(schema).for_training(table)[0] for table in (X, columns))
    np.testing.assert_array_equal(*features)


def test_telling_columns_are_found_in_any_block(X, monkeypatch):
    monkeypatch.setattr(leaks, "_BLOCK_CELLS", 3 * len(X))
    X = X[:, :12]
    schema = infer_schema(X)
    assert leaks.telling_columns(schema, X, X[:, 4] * 2) == ["x4"]
    assert leaks.telling_columns(schema, X, X[:, 11].astype(int)) == ["x11"]
