"""Which rows must be held out together: those of a stretch of time, or copies of one row."""

from typing import Any, NamedTuple

import numpy as np

from rosenblatt.training.holdout import NO_FOLD, HoldOut

_STRETCHES = 3  # in a fold
_FEW_COPIES = 0.01  # of the rows, which cannot flatter a score by more than that
_LIKELY = 0.05  # of a row's copies, if chance would give so many, shows that they are no accident
_VARIED = 0.2  # of the repeats, if they have other targets, show that those are new measurements
_BLOCK_CELLS = 50_000  # hashed at a time, which then stay in cache
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def scrambled(keys: np.ndarray) -> np.ndarray:
    mixed = keys.view(np.uint64) * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN
    return mixed ^ (mixed >> np.uint64(29))


def row_hashes(*parts: np.ndarray) -> np.ndarray:
    """int64, equal for rows that are equal in all the arrays."""
    sums, done = np.zeros(len(parts[0]), np.uint64), 0
    size = max(1, _BLOCK_CELLS // max(len(sums), 1))
    for columns in (np.atleast_2d(part.T) for part in parts):
        for start in range(0, len(columns), size):
            cells = np.add(columns[start : start + size], 0.0, dtype=np.float64)
            cells[cells != cells] = np.nan  # which has many bit patterns
            salts = scrambled(np.arange(done + 1, (done := done + len(cells)) + 1))
            sums += scrambled(cells.view(np.uint64) ^ salts[:, None]).sum(axis=0)
    return sums.view(np.int64)


class Copies(NamedTuple):
    """Gives rows with the same cells one key, unless new rows will have those cells too.

    A key never depends on the target, or the folds would give it away.
    """

    natural: np.ndarray  # the hashes of those

    def __call__(self, examples: Any) -> np.ndarray:
        hashes = row_hashes(examples.features, examples.rare)
        return np.where(np.isin(hashes, self.natural), examples.ids, hashes)


def find_copies(examples: Any, total_rows: int) -> Copies | None:
    """Rows repeat by nature if the same cells often come with other targets, if their columns have
    so few combinations that chance would repeat them, or if they are a good part of the table."""
    hashes, rows = row_hashes(examples.features, examples.rare), len(examples.y)
    distinct, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    common = counts > max(30, rows / 100)
    if rows == total_rows and (counts[~common] - 1).sum() < _FEW_COPIES * rows:
        return None
    with_targets = np.unique(row_hashes(hashes % 2**52, examples.y))
    if len(with_targets) - len(distinct) > _VARIED * (rows - len(distinct)):
        return None
    expected = np.full(len(distinct), np.log(total_rows))
    for column in (*examples.features.T, examples.rare):
        _, value, seen = np.unique(column, return_inverse=True, return_counts=True)
        expected += np.log(seen / rows)[value[firsts]]
    return Copies(distinct[common | (expected > np.log(_LIKELY * counts))])


class Stretches(NamedTuple):
    """Gives a row the number of its stretch of time, counted back from the latest."""

    feature: int
    starts: np.ndarray  # of all but the first

    def __call__(self, examples: Any) -> np.ndarray:
        time = examples.features[:, self.feature]
        return np.where(
            time == time, len(self.starts) - self.starts.searchsorted(time, "right"), -1
        )

    @classmethod
    def of(cls, feature: int, time: np.ndarray, folds: int) -> Stretches:
        count = folds * _STRETCHES
        starts = np.unique(np.nanquantile(time, np.arange(1, count) / count, method="higher"))
        return cls(feature, starts[starts > np.nanmin(time)])

    def hold_out(self, folds: int) -> HoldOut:
        """A fold is a few stretches, far apart. The first fold has the latest."""
        keys = np.arange(-1, len(self.starts) + 1)
        return HoldOut(keys, np.where(keys < 0, NO_FOLD, keys % folds).astype(np.int16))
