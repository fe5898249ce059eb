"""Which rows are held out, in which fold. Two members of an ensemble hold out each fold."""

from typing import NamedTuple

import numpy as np

NO_FOLD, EVERY_FOLD = -1, -2  # never held out; never trained on
_MOST_HELD = 8000  # rows in a fold; more would tell little more


def is_held(folds: np.ndarray, fold: int) -> np.ndarray:
    return (folds == fold) | (folds == EVERY_FOLD)


class HoldOut(NamedTuple):
    """Rows go by a key, which those of a group share, so any part of a table finds its folds."""

    keys: np.ndarray  # sorted
    folds: np.ndarray

    def __call__(self, keys: np.ndarray) -> np.ndarray:
        at = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.folds[at], np.int16(NO_FOLD))

    def sparing(self, keys: np.ndarray, classes: np.ndarray | None) -> HoldOut:
        """A class, or a table, that lies wholly in one fold, as one row does, stays in training."""
        classes = np.zeros(len(keys), np.int64) if classes is None else classes
        by_row, shown, folds = self(keys), np.zeros(classes.max() + 1, np.int16), self.folds.copy()
        shown[classes] = by_row
        divided = np.bincount(classes, by_row != shown[classes]) > 0
        spared: np.ndarray = keys[~divided[classes]]
        folds[self.keys.searchsorted(spared)] = NO_FOLD
        return self._replace(folds=folds)


def draw_folds(
    keys: np.ndarray, strata: np.ndarray, count: int, share: float, rng: np.random.Generator
) -> HoldOut:
    """``count`` folds of about ``share`` of the rows each, evenly from every stratum.

    The stratum -1 is sure to have a row in the first fold.
    """
    distinct, firsts, sizes = np.unique(keys, return_index=True, return_counts=True)
    order = firsts.argsort()[rng.permutation(len(firsts))]  # whatever the keys' values are
    order = order[strata[firsts[order]].argsort(kind="stable")]
    stratum, size = strata[firsts[order]] + 1, sizes[order]
    totals = np.bincount(stratum, size)
    starts = np.cumsum(size) - size - (np.cumsum(totals) - totals)[stratum]
    place = (starts + size * rng.random(len(totals))[stratum]) / totals[stratum]
    place[0] *= stratum[0] > 0
    width = min(share, _MOST_HELD / len(keys), 1 / count)
    folds = np.full(len(distinct), NO_FOLD, np.int16)
    chosen = place < count * width
    # Where groups are few, the folds that get none come last.
    folds[order[chosen]] = np.unique(place[chosen] // (width or 1.0), return_inverse=True)[1]
    return HoldOut(distinct, folds)
