"""Some of a table's rows, raw or encoded, that remember which rows they are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.model.learning import Rows


class Part(NamedTuple):
    """Some raw rows, none of which lacks its target or its weight."""

    table: Any
    y: np.ndarray
    weight: np.ndarray | None
    ids: np.ndarray  # int64: positions in the whole table, or hashes of the rows' groups


class Shard(NamedTuple):
    """The same, encoded."""

    x: Any
    y: np.ndarray
    weight: Any  # an array, or None
    ids: np.ndarray

    @property
    def data(self) -> Rows:
        return Rows(self.x, self.y, self.weight)

    def take(self, rows: np.ndarray | slice) -> "Shard":
        return Shard._make(None if array is None else array[rows] for array in self)

    def allowed(self, barred: np.ndarray) -> np.ndarray:
        """The rows that a learner may train on."""
        return np.flatnonzero(np.isin(self.ids, barred, invert=True))


def stack(arrays: Sequence[Any]) -> Any:
    """Dense or sparse arrays, one under the other."""
    if arrays[0] is None:
        return None
    if isinstance(arrays[0], np.ndarray):
        return np.concatenate(arrays)
    from scipy import sparse

    return sparse.vstack(arrays, format="csr")


def join(*shards: Shard) -> Shard:
    return Shard._make(map(stack, zip(*shards, strict=True)))
