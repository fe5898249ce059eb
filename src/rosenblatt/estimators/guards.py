"""What keeps an array estimator whole: against other threads, errors and broken sparse input."""

import os
import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from scipy import sparse

# By the model's id. In the model itself, a lock would be pickled, and shared by its copies.
_locks: dict[int, threading.RLock] = {}
if hasattr(os, "register_at_fork"):  # a child has none of the threads that hold them
    os.register_at_fork(after_in_child=_locks.clear)


def training_lock(model: Any) -> threading.RLock:
    """Held while a model trains: its compiled steps and their buffers take one caller at a time."""
    try:
        return _locks[id(model)]
    except KeyError:
        weakref.finalize(model, _locks.pop, id(model), None)
        return _locks.setdefault(id(model), threading.RLock())


@contextmanager
def undoing_errors(model: Any, weights: str, curves: Collection[str]) -> Iterator[None]:
    """After an error the model is as it was, and so it is after Ctrl-C unless it has new weights.

    ``weights`` names their attribute, and ``curves`` those that may be lists, which grow in place.
    """
    record = vars(model)
    before = record.copy()
    lengths = [(curve, len(curve)) for curve in map(before.get, curves) if isinstance(curve, list)]
    try:
        yield
    except BaseException as error:
        trained = weights in record and record[weights] is not before.get(weights)
        if isinstance(error, Exception) or not trained:
            record.update(before)
            for name in record.keys() - before.keys():
                del record[name]
            for curve, length in lengths:
                del curve[length:]
        raise


def checked_sparse(X: Any) -> Any:
    """Refuse a sparse matrix whose indices lead outside it. Call this before any conversion.

    SciPy lets anyone edit them, and neither its own routines nor the kernels check bounds.
    """
    if not sparse.issparse(X):
        return X
    if X.format in ("lil", "dok", "dia"):
        X = X.tocsr()
    try:
        if X.format == "coo":
            sparse.coo_array((X.data, X.coords), X.shape)
        elif (X.indptr[1:] < X.indptr[:-1]).any():
            raise ValueError("indptr must never fall")
        else:
            copy(X).check_format(full_check=True)  # which replaces some of the attributes
    except ValueError as error:
        raise ValueError(
            f"The sparse input has indices outside its shape, {X.shape}, or its data: {error}."
        ) from None
    return X
