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
# Pairs of walks for a row, times the square of its columns. The cost grows with that square, and
# where there are few columns, their interactions tend to be strong.
_PAIR_BUDGET = 12_800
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


def _members(model: RawPredictor, count: int) -> Iterator[tuple[RawPredictor, np.ndarray]]:
    """The model's members, each with as many of ``count`` pairs as its share earns it."""
    if not isinstance(model, TablePredictor):
        yield model, np.arange(count)
        return
    table = model.model
    chosen = np.cumsum(table.shares)[:-1].searchsorted((np.arange(count) + 0.5) / count)
    for at in np.unique(chosen):
        alone = replace(table, members=[table.members[at]], shares=np.ones(1))
        yield TablePredictor(alone), np.flatnonzero(chosen == at)


def _ranks(count: int, n_columns: int, rng: np.random.Generator) -> np.ndarray:
    """Random orders, in which each column comes early and late equally often."""
    strata = rng.permuted(np.tile(np.arange(count), (n_columns, 1)), axis=1).T
    return (strata + rng.random(strata.shape)).argsort(axis=1).argsort(axis=1)


class Shapley:
    """Call it on features for their values, (rows, used columns, outputs).

    Every row takes the same walks, so its values do not depend on the rows that come with it.
    """

    def __init__(self, model: RawPredictor, background: np.ndarray) -> None:
        outputs, rng = model.from_features(background).astype(float), np.random.default_rng(0)
        self.model, self.base = model, outputs.mean(axis=0)
        # Of a large background, rows at even steps from the least prediction to the greatest.
        count, n_columns = min(len(background), _MOST_STARTS), len(model.schema.used)
        steps = ((np.arange(count) + 0.5) * len(background) / count).astype(np.int64)
        starts = background[rng.permutation(outputs[:, -1].argsort(kind="stable")[steps])]
        wanted = min(_PAIR_BUDGET / n_columns**2, _MOST_STARTS)
        self._pairs = count * max(1, round(wanted / count))
        ranks, self._walks = _ranks(self._pairs, n_columns, rng), []
        for member, pairs in _members(model, self._pairs):
            both_ways = np.concatenate([ranks[pairs], n_columns - 1 - ranks[pairs]])
            self._walks.append(_Walks(member, starts[np.tile(pairs % count, 2)], both_ways))

    def __call__(self, features: np.ndarray, threads: int) -> np.ndarray:
        predictions = self.model.from_features(features).astype(float)
        values = np.zeros((len(features), len(self.model.schema.used), len(self.base)))
        size = max(1, _BLOCK_CELLS // max(walks.cells for walks in self._walks))

        def fill(start: int) -> None:
            for walks in self._walks:
                values[start : start + size] += walks.credits(features[start : start + size])

        parallel_map(fill, range(0, len(features), size), threads)
        values /= 2 * self._pairs
        # The members' walks miss the whole model's answer by a little. Sharing that out by size
        # leaves a column that changed nothing with nothing.
        sizes = np.abs(values)
        sizes += ~sizes.any(axis=1, keepdims=True)
        missed = predictions - self.base - values.sum(axis=1)
        return values + sizes * (missed / sizes.sum(axis=1))[:, None]
