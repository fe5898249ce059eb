"""Lazy predictions, a partition at a time."""

import pickle
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import check_is_fitted

from rosenblatt.dask.partitions import whole_rows


def predict(estimator: Any, X: Any) -> da.Array:
    """What ``estimator.predict`` gives, as a Dask array. Nothing is computed yet.

    Parameters
    ----------
    estimator : any fitted estimator of Rosenblatt
    X : Dask array or frame

    Returns
    -------
    dask.array.Array
        With a chunk for each partition of ``X``.
    """
    return _lazily(estimator, "predict", X)


def predict_proba(estimator: Any, X: Any) -> da.Array:
    """The same for ``estimator.predict_proba``."""
    return _lazily(estimator, "predict_proba", X)


def _lazily(estimator: Any, method: str, X: Any) -> da.Array:
    check_is_fitted(estimator)
    X, blank = whole_rows(X), _blank(estimator, method)
    # A snapshot, sent once: fitting the estimator again must not change a pending result.
    model = dask.delayed(pickle.loads)(dask.delayed(pickle.dumps(estimator)))
    parts = np.ravel(X.to_delayed())
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    apply = dask.delayed(partial(_apply, method, blank))
    chunks = [
        da.from_delayed(apply(model, part), (length, *blank.shape[1:]), meta=blank)
        for part, length in zip(parts, lengths, strict=True)
    ]
    return da.concatenate(chunks)


def _blank(estimator: Any, method: str) -> np.ndarray:
    """The result for no rows, which has every result's type and other dimensions."""
    if hasattr(estimator, "schema_"):
        row: Any = [[None] * estimator.n_features_in_]
    else:
        row = np.zeros((1, estimator.n_features_in_), np.float32)
        if hasattr(estimator, "feature_names_in_"):
            import pandas as pd

            row = pd.DataFrame(row, columns=estimator.feature_names_in_)
    return np.asarray(getattr(estimator, method)(row))[:0]


def _apply(method: str, blank: np.ndarray, estimator: Any, rows: Any) -> np.ndarray:
    if not rows.shape[0]:
        return blank
    return getattr(estimator, method)(rows).astype(blank.dtype, copy=False)
