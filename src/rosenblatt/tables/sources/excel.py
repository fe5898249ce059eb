"""One sheet of an Excel or OpenDocument workbook."""

import logging
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import polars as pl

from rosenblatt.tables.names import listed, suggestion
from rosenblatt.tables.sources.base import (
    Block,
    ReadOptions,
    Source,
    first_line,
    without_empty_rows,
)
from rosenblatt.tables.sources.extents import check_extents
from rosenblatt.tables.sources.layout import HEAD_ROWS, find_layout
from rosenblatt.tables.sources.repeats import Repeats
from rosenblatt.tables.words import tidy


class Workbook(Source):
    def __init__(
        self, content: bytes, label: str, options: ReadOptions, expected: Collection[str]
    ) -> None:
        super().__init__(label)
        try:
            import fastexcel
        except ImportError:
            raise ValueError(
                f"To read the workbook {label}, install the extra: pip install 'rosenblatt[excel]'"
            ) from None
        # It would log each empty column.
        logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)
        self._content = content
        try:
            self._book = fastexcel.read_excel(content)
            self._sheet = self._choose_sheet(options.sheet, expected)
            self._block = self._read(options, expected)
        except (fastexcel.FastExcelError, BadZipFile, ParseError, RuntimeError) as error:
            raise ValueError(f"Cannot read {label} as a workbook: {first_line(error)}") from None

    def _blocks(self, wanted: Sequence[str] | None) -> Iterator[Block]:
        yield self._block

    def _load(self, sheet: str, skip: int, **how: Any) -> pl.DataFrame:
        loaded = self._book.load_sheet(
            sheet, header_row=None, skip_rows=skip, schema_sample_rows=None, **how
        )
        return loaded.to_polars() if loaded.width else pl.DataFrame()

    def _choose_sheet(self, wanted: str | None, expected: Collection[str]) -> str:
        """The sheet asked for; else the largest visible one that has the expected columns."""
        names = self._book.sheet_names
        if wanted is not None and wanted not in names:
            hint = suggestion(wanted, names).replace("The columns", "The sheets")
            raise ValueError(f"{self.label} has no sheet {wanted!r}. {hint}")
        check_extents(self._content, names if wanted is None else [wanted], self.label)
        if wanted is not None or len(names) == 1:
            return wanted or names[0]

        def merit(name: str) -> tuple[bool, int, int]:
            sheet = self._book.load_sheet(name, header_row=None, n_rows=30, dtypes="string")
            cells = {tidy(cell or "") for row in sheet.to_polars().rows() for cell in row}
            size = sheet.total_height * sheet.width
            return sheet.visible == "visible", len(cells.intersection(expected)), size

        chosen = max(names, key=merit)
        self.notes.append(f"Read the sheet {chosen!r}; --sheet chooses among {listed(names)}.")
        return chosen

    def _read(self, options: ReadOptions, expected: Collection[str]) -> Block:
        skip = options.skip_lines or 0
        text = self._load(self._sheet, skip, dtypes="string")
        self.check_width(text.width)
        numbers = np.arange(len(text)) + skip + 1
        head, numbers = without_empty_rows(text, numbers)
        if head.is_empty():
            raise ValueError(f"The sheet {self._sheet!r} of {self.label} is empty.")
        rows = head.head(HEAD_ROWS).fill_null("").rows()
        layout = find_layout(rows, options, expected)
        self.name_columns(layout.names)
        self.has_header = layout.has_header
        firsts = numbers[:HEAD_ROWS].tolist()
        self.notes += layout.notes(self.counted, firsts)
        start = firsts[layout.above - 1] if layout.has_header else firsts[layout.titles] - 1
        if start >= numbers[-1]:
            return pl.DataFrame(), numbers[:0]
        frame = self._body(start, text.slice(start - skip))
        frame.columns = self.names
        repeats = Repeats(layout, rows, self.counted)
        self.closing_notes.append(repeats.note)
        return without_empty_rows(*repeats.without(frame, np.arange(len(frame)) + start + 1))

    def _body(self, start: int, text: pl.DataFrame) -> pl.DataFrame:
        typed = self._load(self._sheet, start)
        exact = None
        for at, column in enumerate(typed.get_columns()):
            if column.dtype == pl.Datetime and column.dt.year().max() == 1899:
                typed.replace_column(at, column.dt.time())  # times of day have no date of their own
            if column.dtype != pl.String:
                continue
            column = text.to_series(at).alias(column.name)
            rounded = column.cast(pl.Float64, strict=False)
            if rounded.is_not_null().any():
                # Numbers among text come rounded to nine decimals.
                exact = self._load(self._sheet, start, dtypes="float") if exact is None else exact
                differs = (exact.to_series(at) != rounded).fill_null(False)
                column = exact.to_series(at).cast(pl.String).zip_with(differs, column)
            typed.replace_column(at, column)
        return typed
