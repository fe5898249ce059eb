"""JSON Lines, or one JSON array of objects."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TextIO

import numpy as np
import polars as pl

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import MAX_LINE, MAX_SPARSE, Block, Source, is_too_sparse
from rosenblatt.tables.sources.layout import unnamed

#: Objects, and the line or position of each.
Records = tuple[list[dict[str, Any]], list[int]]


class JsonLines(Source):
    """The keys of the first block are `names`; later blocks may bring more."""

    def __init__(self, text: TextIO, label: str, is_array: bool) -> None:
        super().__init__(label)
        self.counted = "record" if is_array else "line"
        self._rest = self._read_array(text) if is_array else self._read_lines(text)
        self._first = next(self._rest, ([], []))
        if not self._first[0]:
            raise ValueError(f"{label} is empty.")
        self.name_columns(list(_keys(self._first[0])))

    def _blocks(self, wanted: Sequence[str] | None) -> Iterator[Block]:
        seen: set[str] = set()
        rows = filled = 0
        first, self._first = self._first, ([], [])
        for records, numbers in chain([first], self._rest):
            keys = dict.fromkeys(wanted) if wanted else _keys(records)
            if not wanted:
                seen.update(keys)
                rows, filled = rows + len(records), filled + sum(map(len, records))
                self._check_size(rows, len(seen), filled)
            # Records that each have a few of many keys take far more room as a table.
            step = base.BLOCK_SIZE // (2 * max(len(keys), 1)) + 1
            for at in range(0, len(records), step):
                some = records[at : at + step]
                frame = pl.DataFrame({key: _column([r.get(key) for r in some]) for key in keys})
                yield frame, np.array(numbers[at : at + step])

    def _check_size(self, rows: int, keys: int, filled: int) -> None:
        self.check_width(keys)
        if is_too_sparse(rows * keys, filled):
            raise ValueError(
                f"{self.label} has {keys:,} different keys in {rows:,} records, which would leave "
                f"over 99% of a table empty; the limit for such a table is {MAX_SPARSE:,} cells. "
                "Give the records the same keys, and put what varies into their values."
            )

    def _read_array(self, text: TextIO) -> Iterator[Records]:
        records = self._decode(text.read(), 1)
        yield self._objects(records, list(range(1, len(records) + 1)))

    def _read_lines(self, text: TextIO) -> Iterator[Records]:
        done = 0
        while content := text.read(base.BLOCK_SIZE):
            end = text.readline(MAX_LINE)
            if len(end) == MAX_LINE:
                raise ValueError(f"{self.label} has a line of over {MAX_LINE:,} characters.")
            lines = (content + end).removesuffix("\n").split("\n")
            numbers = [number for number, line in enumerate(lines, done + 1) if line.strip()]
            if numbers:
                records = [self._decode(lines[n - done - 1], n) for n in numbers]
                yield self._objects(records, numbers)
            done += len(lines)

    def _decode(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            where = f"{self.label}, line {line + error.lineno - 1}"
            raise ValueError(f"{where}: this is not a line of JSON ({error.msg}).") from None
        except RecursionError:
            raise ValueError(f"{self.label}, line {line}: the JSON is nested too deeply.") from None

    def _objects(self, records: list[Any], numbers: list[int]) -> Records:
        for record, number in zip(records, numbers, strict=True):
            if not isinstance(record, dict):
                raise ValueError(f"{self.label}, {self.counted} {number}: expected a JSON object.")
            if "" in record:  # Polars would rename it by its position, which varies
                record[unnamed(0)] = record.pop("")
        return records, numbers


def _keys(records: list[dict[str, Any]]) -> dict[str, None]:
    return dict.fromkeys(chain.from_iterable(records))


def _column(cells: list[Any]) -> pl.Series:
    """Values of one type keep it. Mixed and nested ones become text, to be typed as in CSV."""
    types = set(map(type, cells)) - {type(None)}
    if types == {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if len(types) < 2 and not types & {list, dict}:
        with suppress(OverflowError, TypeError):
            return pl.Series(cells)
    texts = [c if c is None or type(c) is str else json.dumps(c, ensure_ascii=False) for c in cells]
    return pl.Series(texts, dtype=pl.String)
