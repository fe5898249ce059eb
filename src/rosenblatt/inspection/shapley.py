"""Shapley values, estimated along walks from background rows to the row that is explained.

A walk gives the columns the row's own values one by one, and credits each with the step that the
prediction takes. Each walk is also taken in reverse, which settles every interaction of two columns
exactly. Shapley values are linear in the model, so a pair of walks needs only one member of an
ensemble, and one row of the background.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rosenblatt.backends.cpu.runtime.threads import parallel_map
from rosenblatt.inspection.columns import owners
from rosenblatt.tables.predicting import RawPredictor, TablePredictor

_MOST_STARTS = 256  # background rows that walks start from
# The fewest and the most pairs of walks for a row, times the square of its columns, as the cost of
# a pair grows. Within those, a pilot finds how many the model's interactions call for.
_FEWEST, _MOST = 9_600, 160_000
_PILOT_PAIRS, _PILOT_ROWS = 24, 10
_LEAST_TOLERANCE, _MOST_ASKED = 0.01, 20_000  # the pairs that a given tolerance can ask for
_BLOCK_CELLS = 100_000  # of features and outputs at a time, so that they stay in cache


class _Walks:
    """Walks through one member, from ``starts`` (walks, features).

    ``ranks`` (walks, columns) has the turn in which each column takes the row's value.
    """

    def __init__(self, member: RawPredictor, starts: np.ndarray, ranks: np.ndarray) -> None:
        self._member, self._ranks, self._first = member, ranks, member.from_features(starts, 1)
        # Features come first, so that mixing rows runs along long, contiguous lines.
        self._starts = starts.T.copy()
        self._turns = np.ascontiguousarray(ranks.T[owners(member.schema)], np.int32)
        self.cells = ranks.size * (starts.shape[1] + self._first.shape[1])

    def __len__(self) -> int:
        return len(self._ranks)

    def _midway(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The predictions after each turn but the last, (rows, walks * turns, outputs) in parts."""
        (n_walks, n_columns), (n_rows, width) = self._ranks.shape, rows.shape
        walks, turns = np.indices((n_walks, n_columns - 1), np.int32).reshape(2, -1)
        size, own = max(96, 2 * _BLOCK_CELLS // rows.size), rows.T.copy()[:, :, None]
        for first in range(0, len(walks), size):
            walk, turn = walks[first : first + size], turns[first : first + size]
            taken = self._turns.take(walk, axis=1) <= turn
            mixed = np.where(taken[:, None], own, self._starts.take(walk, axis=1)[:, None])
            outputs = self._member.from_features(mixed.reshape(width, -1).T, 1)
            yield outputs.reshape(n_rows, len(walk), -1)

    def credits(self, rows: np.ndarray) -> np.ndarray:
        """Each column's steps, summed over the walks: (rows, columns, outputs)."""
        (n_walks, n_columns), n_outputs = self._ranks.shape, self._first.shape[1]
        path = np.empty((len(rows), n_walks, n_columns + 1, n_outputs))
        path[:, :, 0], path[:, :, -1] = self._first, self._member.from_features(rows, 1)[:, None]
        if n_columns > 1:
            midway = np.concatenate(list(self._midway(rows)), axis=1)
            path[:, :, 1:-1] = midway.reshape(len(rows), n_walks, -1, n_outputs)
        steps = np.diff(path, axis=2).reshape(len(rows), -1, n_outputs)
        return steps.take(self._ranks + n_columns * np.arange(n_walks)[:, None], axis=1).sum(axis=1)


def _members(model: RawPredictor) -> tuple[list[RawPredictor], np.ndarray]:
    """Each member as a model of its own, and their shares."""
    if not isinstance(model, TablePredictor):
        return [model], np.ones(1)
    table = model.model
    alone = (replace(table, members=[member], shares=np.ones(1)) for member in table.members)
    return list(map(TablePredictor, alone)), table.shares


def _tolerance(n_columns: int) -> float:
    """By default, a wider table trades accuracy for speed."""
    return float(np.clip(0.06 * (n_columns / 10) ** 2, 0.06, 0.25))


def _ranks(count: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Random orders, in which each column comes early and late equally often."""
    strata = rng.permuted(np.tile(np.arange(count), (n_columns, 1)), axis=1).T
    return (strata + rng.random(strata.shape)).argsort(axis=1).argsort(axis=1)


class Shapley:
    """Call it on features for their values, (rows, used columns, outputs).

    Every row takes the same walks, so its values do not depend on the rows that come with it.
    ``tolerance`` is the summed error to aim for, over the summed size of the values.
    """

    def __init__(
        self, model: RawPredictor, background: np.ndarray, tolerance: float | None = None
    ) -> None:
        if tolerance is not None and not _LEAST_TOLERANCE <= tolerance <= 1:
            raise ValueError(f"tolerance must be from {_LEAST_TOLERANCE} to 1, not {tolerance}.")
        outputs = model.from_features(background).astype(float)
        self.model, self.base, self._rng = model, outputs.mean(axis=0), np.random.default_rng(0)
        self._members, self._shares = _members(model)
        self._n_columns = len(model.schema.used)
        ordered = outputs[:, -1].argsort(kind="stable")

        def spaced(count: int) -> np.ndarray:
            """Rows at even steps from the least prediction to the greatest."""
            return background[
                ordered[((np.arange(count) + 0.5) * len(ordered) / count).astype(int)]
            ]

        count = min(len(background), _MOST_STARTS)
        pairs, most = (work / max(self._n_columns, 8) ** 2 for work in (_FEWEST, _MOST))
        if tolerance is not None:
            most = _MOST_ASKED
        if most >= 1.5 * count:
            error = self._pilot(spaced(_PILOT_PAIRS), spaced(_PILOT_ROWS))
            excess = error / (tolerance or _tolerance(self._n_columns))
            pairs = np.clip(_PILOT_PAIRS * excess**2, pairs, most)
        self._walks = self._planned(spaced(count), max(1, round(pairs / count)))

    def _pilot(self, starts: np.ndarray, rows: np.ndarray) -> float:
        """The relative error of a pair of walks from each start, by how two tries differ."""
        one, other = (self._mean_credits(self._planned(starts, 1), rows, 1) for _ in range(2))
        return np.abs(one - other).sum() * 2**0.5 / (np.abs(one + other).sum() or 1.0)

    def _planned(self, starts: np.ndarray, repeats: int) -> list[_Walks]:
        """Pairs of walks from each start, dealt to the members by their shares."""
        count, starts = repeats * len(starts), self._rng.permutation(starts)
        chosen = np.cumsum(self._shares)[:-1].searchsorted((np.arange(count) + 0.5) / count)
        ranks, walks = _ranks(count, self._n_columns, self._rng), []
        for at in np.unique(chosen):
            pairs = np.flatnonzero(chosen == at)
            both = np.concatenate([ranks[pairs], self._n_columns - 1 - ranks[pairs]])
            walks.append(_Walks(self._members[at], starts[np.tile(pairs % len(starts), 2)], both))
        return walks

    def _mean_credits(self, walks: list[_Walks], features: np.ndarray, threads: int) -> np.ndarray:
        values = np.zeros((len(features), self._n_columns, len(self.base)))
        size = max(1, _BLOCK_CELLS // max(some.cells for some in walks))

        def fill(start: int) -> None:
            for some in walks:
                values[start : start + size] += some.credits(features[start : start + size])

        parallel_map(fill, range(0, len(features), size), threads)
        return values / sum(map(len, walks))

    def __call__(self, features: np.ndarray, threads: int) -> np.ndarray:
        predictions = self.model.from_features(features)
        values = self._mean_credits(self._walks, features, threads)
        # The members' walks miss the whole model's answer by a little. Sharing that out by size
        # leaves a column that changed nothing with nothing.
        sizes = np.abs(values)
        sizes += ~sizes.any(axis=1, keepdims=True)
        missed = predictions - self.base - values.sum(axis=1)
        return values + sizes * (missed / sizes.sum(axis=1))[:, None]
