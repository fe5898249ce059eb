"""Some of a table's rows, encoded, each with the fold that it is held out in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.model.learning import Rows
from rosenblatt.training.holdout import is_held


class Shard(NamedTuple):
    x: Any
    y: np.ndarray
    weight: Any  # an array, or None
    fold: np.ndarray

    @property
    def data(self) -> Rows:
        return Rows(self.x, self.y, self.weight)

    def take(self, rows: np.ndarray | slice) -> Shard:
        return Shard._make(None if array is None else array[rows] for array in self)

    def allowed(self, fold: int) -> np.ndarray:
        """The rows to train on while this fold is held out."""
        return np.flatnonzero(~is_held(self.fold, fold))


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
