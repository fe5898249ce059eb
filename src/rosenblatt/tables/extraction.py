"""From a raw table to the numbers and codes that its schema defines."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal
from zlib import crc32

import numpy as np

from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.cells import Cells, is_from
from rosenblatt.tables.errors import CellError, collected, refuse
from rosenblatt.tables.frames import Table, open_table, series_row
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import counted, locate_columns
from rosenblatt.tables.rows import Reader, Unusual, cell_reader
from rosenblatt.tables.text import bag_of_words, text_features
from rosenblatt.tables.words import MISSING, TRUTH

_TEXTS = 10_000
#: Counts of cells by column and by fault, which is "unseen" or "unreadable".
Tally = Counter[tuple[str, str]]


class Extractor:
    """Turns tables into float64 arrays of shape (n_rows, len(schema.features)).

    A missing number is NaN, an infinite one is its column's `beyond`, and a category is its code.
    Columns are selected by name, or by position where the table or the schema has no names.
    `owner` is named in errors. If `strict`, odd and infinite cells are refused.
    """

    def __init__(self, schema: Schema, owner: str = "the model", strict: bool = False) -> None:
        self.schema = schema
        self.owner = owner
        self.strict = strict
        self._names = [column.name for column in schema.used]
        self._positions = [at for at, c in enumerate(schema.columns) if c.kind != "ignored"]
        self._only_numbers = all(c.kind == "number" and not c.levels for c in schema.used)

    @cached_property
    def _levels(self) -> list[Levels]:
        return [Levels(column.levels) for column in self.schema.used]

    @cached_property
    def _readers(self) -> list[Reader]:
        pairs = zip(self.schema.used, self._levels, strict=True)
        return [cell_reader(column, levels, self.strict) for column, levels in pairs]

    def __reduce__(self) -> tuple[Any, ...]:
        return Extractor, (self.schema, self.owner, self.strict)

    def __call__(self, table: Any, tally: Tally | None = None) -> np.ndarray:
        """The features of each row, in a new array that may be in either memory order.

        `tally` gains, under ``(name, "unseen")``, a category's cells that are in no level, and
        under ``(name, "unreadable")``, any other column's cells with text that the model ignores.
        """
        if self._only_numbers and (numbers := self._from_array(table)) is not None:
            return numbers
        try:
            return self._from_row(table, tally)
        except Unusual, KeyError, OverflowError:
            pass
        opened = open_table(table)
        return self._from_columns(opened, tally, self._select(opened))

    def _from_columns(
        self, opened: Table, tally: Tally | None, columns: Iterable[tuple[Column, Levels, Cells]]
    ) -> np.ndarray:
        features = np.empty((len(self.schema.features), opened.n_rows))
        start, errors = 0, list[CellError]()
        for column, levels, cells in columns:
            with collected(errors):
                parts, unused = _features(column, levels, cells, self.strict)
                for values in parts:
                    features[start] = values
                    start += 1
                if unused and tally is not None:
                    tally[_fault(column)] += unused
        refuse(errors)
        return features.T

    def for_training(self, table: Any) -> tuple[np.ndarray, Any, np.ndarray]:
        """The features; the bags of words of any text columns, side by side; and a hash of each
        row's labels that have no code, which tells apart rows that only seem to be copies."""
        opened, bags = open_table(table), []
        if self._only_numbers and (numbers := self._from_array(opened.numbers, "F")) is not None:
            return numbers, None, np.zeros(len(numbers))
        rare = np.zeros(opened.n_rows)
        features = self._from_columns(opened, None, selected := list(self._select(opened)))
        for column, levels, cells in selected:
            if column.kind in ("category", "text"):
                cells = cells.as_labels()
                hashes = [
                    label not in levels.codes and crc32(label.encode(errors="replace"))
                    for label in cells.labels
                ]
                rare += np.array(hashes, np.float64)[cells.values]
            if column.kind == "text":
                bags.append(bag_of_words(cells.labels, column.buckets)[cells.values])
        if not bags:
            return features, None, rare
        from scipy import sparse

        return features, sparse.hstack(bags, format="csr"), rare

    def _from_array(self, table: Any, order: Literal["K", "F"] = "K") -> np.ndarray | None:
        """A numeric array needs no conversion column by column."""
        if type(table) is not np.ndarray or table.dtype.kind not in "fiub":
            return None
        if table.shape[1:] != (len(self.schema.columns),) or not len(table):
            return None
        whole = len(self._positions) == table.shape[1]
        numbers = (table if whole else table[:, self._positions]).astype(float, order, copy=whole)
        return None if np.isinf(numbers).any() else numbers

    def _from_row(self, table: Any, tally: Tally | None) -> np.ndarray:
        features: list[float] = []
        cells = zip(self._readers, self._single_row(table), self.schema.used, strict=True)
        unused = [column for read, cell, column in cells if read(cell, features)]
        if unused and tally is not None:
            tally.update(map(_fault, unused))
        return np.array([features], dtype=np.float64)

    def _single_row(self, table: Any) -> list[Any]:
        """The used cells of a table that has one row."""
        row = table if type(table) is dict else _only_row(table)
        if type(row) is dict and self.schema.named:
            return [row[name] for name in self._names]
        if type(row) in (list, tuple) and len(row) == len(self.schema.columns):
            return [row[at] for at in self._positions]
        raise Unusual

    def _select(self, table: Table) -> Iterator[tuple[Column, Levels, Cells]]:
        for column, levels, at in zip(
            self.schema.used, self._levels, self._locate(table), strict=True
        ):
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


def tally_notes(tally: Tally) -> list[str]:
    faults = {
        "unseen": "held a category unseen, or too rare, in training, and counted as neutral",
        "unreadable": "held text unknown to the model, and counted as their number or missing",
    }
    notes = []
    for fault, what in faults.items():
        if counts := Counter(
            {name: count for (name, kind), count in tally.items() if kind == fault}
        ):
            most = ", ".join(f"{count:,} in {name!r}" for name, count in counts.most_common(5))
            notes.append(
                f"{counted(counts.total(), 'cell')} {what}: {most}{', …' * (len(counts) > 5)}."
            )
    return notes


def _only_row(table: Any) -> Any:
    """The cells of a one-row table, by name if it has names; else None."""
    if type(table) is list:
        return table[0] if len(table) == 1 else None
    if type(table) is np.ndarray:
        plain = table.ndim == 2 and len(table) == 1 and table.dtype.kind in "fiubOU"
        return table[0].tolist() if plain else None
    if is_from("polars", table, "DataFrame") and len(table) == 1:
        return table.row(0, named=True)
    if is_from("pandas", table, "Series"):
        return series_row(table)
    if is_from("pandas", table, "DataFrame") and len(table) == 1:
        names, cells = table.columns.tolist(), table.to_numpy(object)[0].tolist()
        if names == list(range(len(names))):
            return cells
        row = dict(zip(names, cells, strict=True))
        return row if len(row) == len(names) else None
    return None


def _fault(column: Column) -> tuple[str, str]:
    return column.name, "unseen" if column.kind == "category" else "unreadable"


def _features(
    column: Column, levels: Levels, cells: Cells, strict: bool
) -> tuple[Sequence[np.ndarray | int], int]:
    """The values of ``column.features``, and how many cells had text that the model ignores."""
    if column.kind == "category":
        codes, unseen = _codes(levels, cells.as_labels())
        return [codes], unseen
    if column.kind == "text":
        cells = cells.as_labels()
        return _codes(levels, cells)[:1] * bool(column.levels) + tuple(
            _word_features(column, cells)
        ), 0
    if column.kind == "boolean":
        if cells.form == "boolean":
            return [cells.values], 0
        cells = cells.as_labels()
        words = [label.lower() for label in cells.labels]
        known = MISSING.union(TRUTH, column.spelling.missing)
        truth = np.array([TRUTH.get(word, np.nan) for word in words])
        return [truth[cells.values]], _count(cells, [word not in known for word in words])
    cells, found = cells.measured(column.kind, column.spelling)
    found.check(strict)
    values = _values(column, cells)
    if len(found.infinite):
        values = np.nan_to_num(values.astype(np.float64), True, np.nan, *column.beyond[::-1])
    if not column.levels:
        return [values, *_calendar_features(column, values)], len(found.rows)
    if cells.rest is None:
        return [values, levels.code("")], 0
    codes, unseen = _codes(levels, cells.rest)
    return [values, codes], unseen


def _word_features(column: Column, cells: Cells) -> np.ndarray:
    """Each different text is read once, and a bounded number of them at a time."""
    if column.weights is None:
        return np.zeros((1 + column.scores, 1))
    used, places = np.unique(cells.values, return_inverse=True)
    texts = [cells.labels[at] for at in used.tolist()]
    bags = (
        bag_of_words(texts[at : at + _TEXTS], column.buckets) for at in range(0, len(texts), _TEXTS)
    )
    return np.concatenate([text_features(bag, column.weights) for bag in bags])[places].T


def _codes(levels: Levels, cells: Cells) -> tuple[np.ndarray, int]:
    """Each cell's code, and how many cells that are not missing have none."""
    codes = [levels.code(label) for label in cells.labels]
    new = [bool(label) and not code for label, code in zip(cells.labels, codes, strict=True)]
    return np.array(codes, np.float64).take(cells.values), _count(cells, new)


def _count(cells: Cells, marked: list[bool]) -> int:
    """How many cells have one of the marked labels."""
    return int(np.count_nonzero(np.take(marked, cells.values))) if any(marked) else 0


def _values(column: Column, cells: Cells) -> np.ndarray:
    """The numbers, or the seconds of the dates."""
    is_date = cells.form == "date"
    values = cells.seconds(column.spelling.utc_offset) if is_date else cells.values
    if is_date != (column.kind == "date") and (present := values == values).any():
        problem = f"there is a {cells.form} where training had a {column.kind}"
        raise CellError(cells.name, int(present.argmax()), problem)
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
