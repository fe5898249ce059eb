"""From a raw table to the numbers and codes that its schema defines."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.cells import Cells, check_finite, is_from
from rosenblatt.tables.errors import CellError
from rosenblatt.tables.frames import Table, open_table
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import locate_columns
from rosenblatt.tables.rows import Unusual, cell_reader
from rosenblatt.tables.words import MISSING, TRUTH


class Extractor:
    """Turns tables into float64 arrays of shape (n_rows, len(schema.features)).

    A missing number is NaN, and a category is its code. Columns are selected by name, or by
    position where the table or the schema has no names. `owner` is named in errors.
    """

    def __init__(self, schema: Schema, owner: str = "the model") -> None:
        self.schema = schema
        self.owner = owner
        self._names = [column.name for column in schema.used]
        self._positions = [at for at, c in enumerate(schema.columns) if c.kind != "ignored"]
        self._levels = [Levels(column.levels) for column in schema.used]
        self._readers = list(map(cell_reader, schema.used, self._levels))
        self._only_numbers = all(column.kind == "number" for column in schema.used)

    def __reduce__(self) -> tuple[Any, ...]:
        return Extractor, (self.schema, self.owner)

    def __call__(self, table: Any) -> np.ndarray:
        """The features of each row, in a new array that may be in either memory order."""
        if self._only_numbers and (numbers := self._from_array(table)) is not None:
            return numbers
        try:
            return self._from_row(table)
        except (Unusual, KeyError, OverflowError):
            pass
        opened = open_table(table)
        features = np.empty((len(self.schema.features), opened.n_rows))
        start = 0
        for column, levels, cells in self._select(opened):
            for values in _features(column, levels, cells):
                features[start] = values
                start += 1
        return features.T

    def unseen(self, table: Any) -> dict[str, int]:
        """For each column that has any, the count of cells in no level (or too rare a one)."""
        counts = {}
        for column, levels, cells in self._select(open_table(table), ("category", "boolean")):
            cells = cells.as_labels()
            if column.kind == "category":
                new = [bool(label) and not levels.code(label) for label in cells.labels]
            else:
                known = MISSING.union(TRUTH, column.spelling.missing)
                new = [label.lower() not in known for label in cells.labels]
            if any(new) and (count := int(np.take(new, cells.values).sum())):
                counts[column.name] = count
        return counts

    def _from_array(self, table: Any) -> np.ndarray | None:
        """A numeric array needs no conversion column by column."""
        if type(table) is not np.ndarray or table.dtype.kind not in "fiub":
            return None
        if table.shape[1:] != (len(self.schema.columns),) or not len(table):
            return None
        whole = len(self._positions) == table.shape[1]
        numbers = (table if whole else table[:, self._positions]).astype(np.float64, copy=whole)
        return None if np.isinf(numbers).any() else numbers

    def _from_row(self, table: Any) -> np.ndarray:
        features: list[float] = []
        for read, cell in zip(self._readers, self._single_row(table), strict=True):
            read(cell, features)
        return np.array([features], dtype=np.float64)

    def _single_row(self, table: Any) -> list[Any]:
        """The used cells of a table that has one row."""
        row = table if type(table) is dict else _only_row(table)
        if type(row) is dict and self.schema.named:
            return [row[name] for name in self._names]
        if type(row) in (list, tuple) and len(row) == len(self.schema.columns):
            return [row[at] for at in self._positions]
        raise Unusual

    def _select(
        self, table: Table, kinds: Sequence[str] = ()
    ) -> Iterator[tuple[Column, Levels, Cells]]:
        for column, levels, at in zip(
            self.schema.used, self._levels, self._locate(table), strict=True
        ):
            if not kinds or column.kind in kinds:
                yield column, levels, table.cells(at, column.spelling.decimal)

    def _locate(self, table: Table) -> list[int]:
        if table.named and self.schema.named:
            return locate_columns(self._names, table.names, self.owner)
        # Names that only number the columns, as pandas' 0, 1, 2 do, still show a reordering.
        for numbered in (self.schema.names, list(map(str, range(len(self.schema.columns))))):
            if table.named and set(numbered) <= set(table.names):
                needed = [numbered[at] for at in self._positions]
                return locate_columns(needed, table.names, self.owner)
        if len(table.names) != len(self.schema.columns):
            raise ValueError(
                f"X has {len(table.names)} features, but {self.owner} is expecting "
                f"{len(self.schema.columns)} features as input."
            )
        return self._positions


def _only_row(table: Any) -> Any:
    """The cells of a one-row table, by name if it has names; else None."""
    if type(table) is list:
        return table[0] if len(table) == 1 else None
    if type(table) is np.ndarray:
        plain = table.ndim == 2 and len(table) == 1 and table.dtype.kind in "fiubOU"
        return table[0].tolist() if plain else None
    if is_from("polars", table, "DataFrame") and len(table) == 1:
        return table.row(0, named=True)
    if is_from("pandas", table, "DataFrame") and len(table) == 1:
        names, cells = table.columns.tolist(), table.to_numpy(object)[0].tolist()
        if names == list(range(len(names))):
            return cells
        row = dict(zip(names, cells, strict=True))
        return row if len(row) == len(names) else None
    return None


def _features(column: Column, levels: Levels, cells: Cells) -> Iterator[np.ndarray]:
    if column.kind == "category":
        cells = cells.as_labels()
        yield np.array([levels.code(label) for label in cells.labels], np.float64).take(
            cells.values
        )
    elif column.kind == "boolean" and cells.form == "boolean":
        yield cells.values
    elif column.kind == "boolean":
        cells = cells.as_labels()
        yield np.array([TRUTH.get(label.lower(), np.nan) for label in cells.labels])[cells.values]
    else:
        if cells.form in ("text", "category"):
            cells = cells.parsed(column.kind, column.spelling)
        values = _measured(column, cells)
        yield values
        yield from _calendar_features(column, values)


def _measured(column: Column, cells: Cells) -> np.ndarray:
    """The numbers, or the seconds of the dates."""
    is_date = cells.form == "date"
    values = cells.seconds(column.spelling.utc_offset) if is_date else cells.values
    if is_date != (column.kind == "date") and (present := values == values).any():
        problem = f"there is a {cells.form} where training had a {column.kind}"
        raise CellError(cells.name, int(present.argmax()), problem)
    check_finite(cells.name, values)
    return values


def _calendar_features(column: Column, seconds: np.ndarray) -> Iterator[np.ndarray]:
    if not column.calendar:
        return
    absent = np.isnan(seconds)
    local = np.floor(np.where(absent, 0, seconds) + column.spelling.utc_offset)
    calendar = calendar_parts(local.astype(np.int64))
    for feature in column.features[1:]:
        values = calendar[feature.part]
        if feature.levels:
            yield np.where(absent, 0, np.array(column.calendar_codes(feature.part))[values])
        else:
            yield np.where(absent, np.nan, values)
