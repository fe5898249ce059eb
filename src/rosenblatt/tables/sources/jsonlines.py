"""JSON Lines, or one JSON array of objects."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, TextIO

import numpy as np
import polars as pl

from rosenblatt.tables.sources import base
from rosenblatt.tables.sources.base import MAX_LINE, Block, Source


class JsonLines(Source):
    """The keys of the first block are `names`; later blocks may bring more."""

    def __init__(self, text: TextIO, label: str, is_array: bool) -> None:
        super().__init__(label)
        self.counted = "record" if is_array else "line"
        self._rest = self._read_array(text) if is_array else self._read_lines(text)
        self._first = next(self._rest, None)
        if self._first is None:
            raise ValueError(f"{label} is empty.")
        self.name_columns(self._first[0].columns)

    def blocks(self, wanted: Sequence[str] | None = None) -> Iterator[Block]:
        if self._first:
            yield self._first
        for frame, numbers in self._rest:
            absent = [name for name in wanted or () if name not in frame.columns]
            yield frame.with_columns(pl.lit(None).alias(name) for name in absent), numbers

    def _read_array(self, text: TextIO) -> Iterator[Block]:
        records = self._decode(text.read(), 1)
        yield self._block(records, list(range(1, len(records) + 1)))

    def _read_lines(self, text: TextIO) -> Iterator[Block]:
        done = 0
        while content := text.read(base.BLOCK_SIZE):
            end = text.readline(MAX_LINE)
            if len(end) == MAX_LINE:
                raise ValueError(f"{self.label} has a line of over {MAX_LINE:,} characters.")
            lines = (content + end).removesuffix("\n").split("\n")
            numbers = [number for number, line in enumerate(lines, done + 1) if line.strip()]
            if numbers:
                yield self._block([self._decode(lines[n - done - 1], n) for n in numbers], numbers)
            done += len(lines)

    def _decode(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            where = f"{self.label}, line {line + error.lineno - 1}"
            raise ValueError(f"{where}: this is not a line of JSON ({error.msg}).") from None
        except RecursionError:
            raise ValueError(f"{self.label}, line {line}: the JSON is nested too deeply.") from None

    def _block(self, records: list[Any], numbers: list[int]) -> Block:
        for record, number in zip(records, numbers, strict=True):
            if not isinstance(record, dict):
                raise ValueError(f"{self.label}, {self.counted} {number}: expected a JSON object.")
        keys = dict.fromkeys(key for record in records for key in record)
        self.check_width(len(keys))
        frame = pl.DataFrame({key: _column([r.get(key) for r in records]) for key in keys})
        return frame, np.array(numbers)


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
