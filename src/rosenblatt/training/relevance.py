"""How much each feature alone says of the target: a first guess at the embedding's gates."""

from collections.abc import Sequence

import numpy as np

from rosenblatt.training.holdout import is_held
from rosenblatt.training.setup import Sample

_BINS = 8
_MOST_ROWS = 10_000
_BLOCK_CELLS = 100_000  # studied at a time, which then stay in cache


def _binned(columns: np.ndarray) -> np.ndarray:
    cuts = np.sort(columns, axis=1)[:, np.arange(1, _BINS) * columns.shape[1] // _BINS]
    bins = np.zeros(columns.shape, np.int8)
    for cut in cuts.T:
        bins += columns > cut[:, None]
    return bins


def _explained(groups: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each line of groups, the share of the target's variance that lies between them, less
    what chance would give."""
    shape = len(groups), int(groups.max()) + 1
    cells, count = groups + shape[1] * np.arange(len(groups))[:, None], shape[0] * shape[1]
    if y.ndim == 1:
        counts = np.bincount(y)
        sums: np.ndarray = np.bincount((cells + count * y).ravel(), minlength=count * len(counts))
        sums = sums.reshape(len(counts), count)
        sizes = sums.sum(axis=0)
        sums = sums - np.outer(counts / len(y), sizes)
        total = len(y) - (counts**2).sum() / len(y)
    else:
        y, sizes = y - y.mean(axis=0), np.bincount(cells.ravel(), minlength=count)
        sums = np.array([np.bincount(cells.ravel(), np.tile(t, len(groups)), count) for t in y.T])
        total = (y**2).sum()
    between = ((sums**2).sum(axis=0) / np.maximum(sizes, 1)).reshape(shape).sum(axis=1)
    chance = (np.count_nonzero(sizes.reshape(shape), axis=1) - 1) / len(y)
    return np.maximum(between / max(total, 1e-30) - chance, 0.0)


def relevance(sample: Sample, folds: Sequence[int]) -> np.ndarray:
    """From 0 to 1, (folds, encoded columns), each from the rows that are not in that fold."""
    setup, data, encoding = sample.setup, sample.data, sample.setup.encoding
    rows = np.arange(0, len(setup.y), -(-len(setup.y) // _MOST_ROWS))
    seen = {fold: np.flatnonzero(~is_held(setup.folds[rows], fold)) for fold in folds}
    curves, first, shares = (
        len(encoding.ramps),
        encoding.first_number,
        np.zeros((len(folds), encoding.width)),
    )

    def measure(columns: slice, coded: bool) -> None:
        block = np.ascontiguousarray(data.x[rows, columns].T)
        groups = block.astype(np.int64) if coded else _binned(block)
        for fold, own in seen.items():
            shares[np.equal(folds, fold), columns] = _explained(groups[:, own], data.y[rows[own]])

    for at in range(curves, first):
        measure(slice(at, at + 1), coded=True)
    size = max(1, _BLOCK_CELLS // max(len(rows), _BINS * setup.head.n_outputs))
    for at in range(first, encoding.width, size):
        measure(slice(at, at + size), coded=False)
    shares[:, :curves] = shares[:, first : first + curves]  # a curve keeps its number's order
    return (shares + 1e-9) / (shares.max(axis=1, keepdims=True, initial=0.0) + 1e-9)
