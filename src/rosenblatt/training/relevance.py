"""How much each feature alone says of the target: a first guess at the embedding's gates."""

from collections.abc import Sequence

import numpy as np

from rosenblatt.training.holdout import is_held
from rosenblatt.training.setup import Sample

_BINS = 8
_MOST_ROWS = 10_000


def _groups(column: np.ndarray, is_code: bool) -> np.ndarray:
    if is_code:
        return column.astype(np.int64)
    return np.sort(column)[np.arange(1, _BINS) * len(column) // _BINS].searchsorted(column)


def _explained(groups: np.ndarray, y: np.ndarray) -> float:
    """The share of the target's variance that lies between groups, less what chance would give."""
    sizes = np.bincount(groups)
    if y.ndim == 1:
        counts = np.bincount(y)
        sums = np.bincount(groups * len(counts) + y, minlength=len(sizes) * len(counts))
        sums = sums.reshape(len(sizes), -1) - np.outer(sizes, counts / len(y))
        total = len(y) - (counts**2).sum() / len(y)
    else:
        y = y - y.mean(axis=0)
        sums, total = np.transpose([np.bincount(groups, values) for values in y.T]), (y**2).sum()
    between = ((sums**2).sum(axis=1) / np.maximum(sizes, 1)).sum() / max(total, 1e-30)
    return max(0.0, between - (np.count_nonzero(sizes) - 1) / len(y))


def relevance(sample: Sample, folds: Sequence[int]) -> np.ndarray:
    """From 0 to 1, (folds, encoded columns), each from the rows that are not in that fold."""
    encoding, data = sample.setup.encoding, sample.data
    rows = np.arange(0, len(sample.setup.y), -(-len(sample.setup.y) // _MOST_ROWS))
    codes = range(len(encoding.ramps), len(encoding.ramps) + len(encoding.categories))
    groups = np.zeros((encoding.width, len(rows)), np.int64)
    for index, column in enumerate(data.x[rows].T):
        groups[index] = _groups(column, index in codes)
    shares = np.zeros((len(folds), encoding.width))
    for fold in set(folds):
        seen = np.flatnonzero(~is_held(sample.setup.folds[rows], fold))
        y = data.y[rows[seen]]
        shares[np.equal(folds, fold)] = [_explained(column[seen], y) for column in groups]
    return (shares + 1e-9) / (shares.max(axis=1, keepdims=True, initial=0.0) + 1e-9)
