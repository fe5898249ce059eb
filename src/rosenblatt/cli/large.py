"""How ``rosenblatt fit`` reads the rows of a table that is too large for memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.cli.target import Target, checked_weights
from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.batches import typed_column
from rosenblatt.tables.errors import CellError
from rosenblatt.tables.overflow import Chunk, Overflow, group_ids
from rosenblatt.tables.reading import TypedTable
from rosenblatt.tables.sources.base import Places
from rosenblatt.training.shards import Part


@dataclass
class Rest:
    """Reads every row as the sample in ``table`` was read."""

    table: TypedTable
    overflow: Overflow
    target: Target
    weight: str | None
    group: str | None
    used: np.ndarray  # the sample's rows that have a target and a weight

    def tally(self) -> tuple[int, int, str]:
        """The count of empty targets, that of other rows without weight, and the first's place."""
        empty, idle, first = 0, 0, ""
        for chunk in self.overflow.map(lambda chunk: chunk, columns=self.labels):
            values, _, used = self._labelled(chunk)
            if values.has_nulls() and not empty:
                first = self._places(chunk)(int(values.is_null().arg_true()[0]))
            empty, idle = empty + values.null_count(), idle + values.count() - int(used.sum())
        return empty, idle, first

    def standing(self) -> np.ndarray:
        """How many of the table's rows each used row of the sample stands for."""
        uniform = self.overflow.uniform
        return np.where(uniform, self.overflow.rows / uniform.sum(), 1.0)[self.used]

    def prepare(self, estimator: Any, X: Any, y: Any, weight: Any, **how: Any) -> Any:
        """The fit, from the sample's used rows."""
        from rosenblatt.estimators.streaming import prepare_overflow

        drawn = Chunk(self.table.raw, self.overflow.positions, self.table.places.numbers)
        sample = Part(X, y, weight, group_ids(drawn, self.group)[self.used])
        reading = (self.overflow, self.part, self.labels, self.group is not None)
        return prepare_overflow(estimator, sample, self.used, *reading, **how)

    @property
    def labels(self) -> list[str]:
        """The columns that are no features."""
        return [name for name in (self.target.column.name, self.weight, self.group) if name]

    def part(self, chunk: Chunk, schema: Schema | None) -> Part:
        """The rows that have a target and a weight, with the columns that ``schema`` uses."""
        values, weights, used = self._labelled(chunk)
        with self._places(chunk).in_errors():
            typed = [typed_column(c, chunk.frame[c.name]) for c in (schema.used if schema else ())]
        frame = pl.DataFrame(typed).filter(used) if typed else None
        weights = None if weights is None else weights[used]
        return Part(
            frame, values.filter(used).to_numpy(), weights, group_ids(chunk, self.group)[used]
        )

    def _places(self, chunk: Chunk) -> Places:
        return replace(self.table.places, numbers=chunk.numbers)

    def _labelled(self, chunk: Chunk) -> tuple[pl.Series, np.ndarray | None, np.ndarray]:
        column, places = self.target.column, self._places(chunk)
        with places.in_errors():
            raw = chunk.frame[column.name]
            if column.kind == "number":
                values = typed_column(column, raw).cast(pl.Float64).fill_nan(None)
            else:
                values = self._classes(raw)
            used = values.is_not_null().to_numpy()
            if self.weight is None:
                return values, None, used
            spelling, raw = self.table.spellings.get(self.weight), chunk.frame[self.weight]
            typed = typed_column(
                Column(self.weight, "number", spelling=spelling or Spelling()), raw
            )
        weights = checked_weights(typed, raw, places, used)
        return values, weights, used & (weights > 0)

    def _classes(self, raw: pl.Series) -> pl.Series:
        """The sample shows every spelling of every class, unless there are thousands."""
        known = self.table.raw[raw.name]
        firsts = known.arg_unique()
        spelt, raw = known.gather(firsts).cast(pl.String), raw.cast(known.dtype).cast(pl.String)
        rows = raw.replace_strict(spelt, firsts, default=None, return_dtype=firsts.dtype)
        if (strange := rows.is_null() & raw.is_not_null()).any():
            row = int(strange.arg_true()[0])
            raise CellError(raw.name, row, f"{raw[row]!r} is one of too many different classes")
        return self.target.values.gather(rows)
