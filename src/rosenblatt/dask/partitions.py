"""Dask arrays and frames as partitions on the workers, each with its targets and weights."""

from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.dataframe.dispatch import concat
from dask.sizeof import sizeof
from distributed import Future

from rosenblatt.dask.cluster import Cluster
from rosenblatt.estimators import table_inputs as inputs
from rosenblatt.tables.memory import fitting_cost
from rosenblatt.tables.parts import Part
from rosenblatt.training.shards import stack


class Partitions(NamedTuple):
    parts: list[Future]  # of `Part`; none is empty
    rows: int
    columns: int
    size: int  # in bytes

    def fits_a_worker(self, cluster: Cluster) -> bool:
        return fitting_cost(2 * self.size, self.rows, self.columns) <= cluster.budget


def whole_rows(X: Any, what: str = "X") -> Any:
    """A collection each of whose partitions has all the columns."""
    if isinstance(X, dd.DataFrame | dd.Series):
        return X
    if not isinstance(X, da.Array):
        raise TypeError(f"{what} must be a Dask array or frame, not a {type(X).__name__}.")
    if X.ndim not in ((2,) if what == "X" else (1, 2)):
        raise ValueError(f"{what} has {X.ndim} dimension(s); its shape is {X.shape}.")
    return X if X.ndim == 1 or X.numblocks[1] == 1 else X.rechunk({1: -1})


def _beside(X: Any, values: Any, what: str) -> Any:
    """``values``, cut where ``X`` is cut."""
    values = whole_rows(values, what)
    arrays = isinstance(X, da.Array) and isinstance(values, da.Array)
    if arrays and not np.isnan(X.shape[0] + values.shape[0]):
        if len(values) != len(X):
            raise ValueError(f"X has {len(X)} rows, but {what} has {len(values)}.")
        return values.rechunk({0: X.chunks[0]})
    if values.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions, but {what} has {values.npartitions}. "
            "Take both from one frame, or cut them at the same rows."
        )
    return values


def load(cluster: Cluster, X: Any, y: Any, weight: Any) -> Partitions:
    X, given = whole_rows(X), {"y": y, "sample_weight": weight}
    names = [value for value in given.values() if isinstance(value, str)]
    if absent := [name for name in names if name not in getattr(X, "columns", ())]:
        raise ValueError(f"X has no column {absent[0]!r}.")
    beside = [
        _beside(X, X[value] if isinstance(value, str) else value, what)
        for what, value in given.items()
        if value is not None or what == "y"
    ]
    # Unoptimised, the collections keep their partitions and share the tasks that read them.
    tasks = [np.ravel(each.to_delayed(optimize_graph=False)).tolist() for each in (X, *beside)]
    futures = cluster.client.compute([task for row in zip(*tasks, strict=True) for task in row])
    raw = [futures[at : at + len(tasks)] for at in range(0, len(futures), len(tasks))]
    shapes = cluster.gather([cluster.submit(_shape, *row) for row in raw])
    rows, columns, sizes = zip(*shapes, strict=True)
    firsts = np.cumsum([0, *rows]).tolist()
    parts = [
        cluster.submit(_part, first, names, *row)
        for first, count, row in zip(firsts, rows, raw, strict=False)
        if count
    ]
    if not parts:
        raise ValueError("The table has no rows.")
    return Partitions(parts, firsts[-1], max(columns), sum(sizes))


def _shape(table: Any, *beside: Any) -> tuple[int, int, int]:
    if table.ndim != 2:
        raise ValueError("X must have rows and columns, but it is a single series.")
    for values, what in zip(beside, ("y", "sample_weight"), strict=False):
        if len(values) != table.shape[0]:
            raise ValueError(
                f"A partition of X has {table.shape[0]} rows, but that of {what} has "
                f"{len(values)}. Take both from one frame, or cut them at the same rows."
            )
    # What a sparse matrix takes is in its size, and its shape says nothing of that.
    return table.shape[0], 0 if hasattr(table, "nnz") else table.shape[1], sizeof(table)


def _part(first: int, names: list[str], table: Any, y: Any, weight: Any = None) -> Part:
    rows = table.shape[0]
    if weight is not None:
        weight = inputs.complete(weight, rows, "sample_weight", first)
        weight = inputs.usable_weights(weight, "sample_weight", first)
    table = table.tocsr() if hasattr(table, "tocsr") else table
    table = table.drop(columns=names) if names else table
    y = inputs.complete(y, rows, "The target y", first)
    return Part(table, y, weight, first + np.arange(rows))


def choose(part: Part, rows: np.ndarray) -> Part:
    table = getattr(part.table, "iloc", part.table)[rows]
    weight = None if part.weight is None else part.weight[rows]
    return Part(table, part.y[rows], weight, part.ids[rows])


def whole(*parts: Part) -> Part:
    """The parts as one. Categories that differ between them are united."""
    tables, *others = zip(*([p for p in parts if len(p.ids)] or parts[:1]), strict=True)
    table = concat(list(tables)) if hasattr(tables[0], "iloc") else stack(tables)
    return Part(table, *map(stack, others))
