"""Draws, in one pass, a sample from which a whole table's schema can be told."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from rosenblatt.tables.inference import MAX_LEVELS, MIN_COUNT


class Drawn(NamedTuple):
    frame: pl.DataFrame
    marks: np.ndarray  # whatever the caller knows each row by; they sort in the table's order
    keys: np.ndarray  # uniformly random in [0, 1)

    def take(self, rows: np.ndarray) -> Drawn:
        return Drawn(self.frame[rows], self.marks[rows], self.keys[rows])


class Sampler:
    """Keeps the ``size`` rows with the lowest keys, and extreme rows that those would miss.

    The latter are each column's extremes and a gap, and a few rows of every level of ``target``,
    of ``categorical`` and of the text columns. So no class or rare level is lost, and no column is
    taken for constant or empty unless it is.
    """

    def __init__(
        self, size: int, target: str | None, categorical: Collection[str] = (), cut: float = 1.0
    ) -> None:
        self._size, self._target, self._labelled = size, target, {target, *categorical}
        self._cut = cut  # every row with a lower key is kept
        self._parts: list[Drawn] = []
        self._crowded: set[str] = set()  # columns with too many levels to keep rows of each

    def add(self, drawn: Drawn) -> None:
        self._parts.append(self._thinned(drawn))
        if sum(len(part.keys) for part in self._parts[1:]) > self._size // 2:
            self._compact()

    def merged(self, *others: Sampler) -> Sampler:
        """The sampler that would have seen the rows of all of these."""
        samplers = (self, *others)
        cut = min(sampler._cut for sampler in samplers)
        whole = Sampler(self._size, self._target, cut=cut)
        whole._labelled = self._labelled
        whole._crowded = {name for sampler in samplers for name in sampler._crowded}
        whole._parts = [part for sampler in samplers for part in sampler._parts]
        whole._compact()
        return whole

    def result(self) -> tuple[Drawn, np.ndarray]:
        """The rows in the table's order, and which of them form the uniform sample."""
        self._compact()
        [drawn] = self._parts
        drawn = drawn.take(drawn.marks.reshape(len(drawn.keys), -1)[:, 0].argsort())
        return drawn, drawn.keys < self._cut

    def _compact(self) -> None:
        frames, marks, keys = zip(*self._parts, strict=True)
        whole = Drawn(
            pl.concat(frames, how="diagonal_relaxed"), np.concatenate(marks), np.concatenate(keys)
        )
        order = whole.keys.argsort()
        if len(order) > self._size:
            self._cut = min(self._cut, float(whole.keys[order[self._size]]))
        # In the order of their keys, a common level's first rows are in the sample anyway.
        self._parts = [self._thinned(whole.take(order))]

    def _thinned(self, drawn: Drawn) -> Drawn:
        kept, extra = drawn.keys < self._cut, {}
        columns = [c for c in drawn.frame if not (c.dtype.is_nested() or c.dtype == pl.Object)]
        for column in columns:
            rows = self._level_rows(column)
            extra[column.name] = rows[~kept[rows]]
        kept[extra.pop(self._target or "", [])] = True
        while sum(map(len, extra.values())) > self._size:
            self._crowded.add(worst := max(extra, key=lambda name: len(extra[name])))
            del extra[worst]
        for extreme_rows in (*extra.values(), *map(_extremes, columns)):
            kept[extreme_rows] = True
        return _detached(drawn.take(np.flatnonzero(kept)))

    def _level_rows(self, column: pl.Series) -> np.ndarray:
        is_text = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
        if column.name not in self._crowded and (is_text or column.name in self._labelled):
            groups = column.alias("level").to_frame().with_row_index().group_by("level")
            firsts = groups.agg(pl.col("index").head(MIN_COUNT))["index"]
            if len(firsts) <= MAX_LEVELS:
                return firsts.explode().to_numpy()
            self._crowded.add(column.name)
        return np.zeros(0, np.int64)


def _extremes(column: pl.Series) -> list[int]:
    column = column.fill_nan(None) if column.dtype.is_float() else column
    rows = [column.is_null().arg_max(), column.is_not_null().arg_max()]
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == pl.Boolean:
        rows += [column.arg_min(), column.arg_max()]
    return [row for row in rows if row is not None]


def _detached(drawn: Drawn) -> Drawn:
    """Rows taken from a column of text would keep all of that column's characters alive."""
    text = pl.DataFrame([column for column in drawn.frame if column.dtype == pl.String])
    copied = pl.read_ipc_stream(text.write_ipc_stream(None).getvalue()) if text.width else text
    return drawn._replace(frame=drawn.frame.with_columns(*copied))
