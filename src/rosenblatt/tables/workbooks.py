"""Write a table as an Excel sheet, with no cell that Excel would run, round or cut."""

import datetime
import math
from collections.abc import Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

MAX_ROWS = 1_048_575  # under the header
MAX_COLUMNS = 16_384
MAX_TEXT = 32_767
_DIGITS = 15  # that Excel keeps of a number
_FIRST_YEAR = 1901  # Excel has no dates before 1900, and miscounts that year
_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
}


def within_limits(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Pass frames on, and refuse as soon as they would not fit a sheet."""
    rows = 0
    for frame in frames:
        if rows + len(frame) > MAX_ROWS or frame.width > MAX_COLUMNS:
            raise ValueError(
                f"An Excel sheet holds at most {MAX_ROWS:,} rows under its header and "
                f"{MAX_COLUMNS:,} columns, and this table has more. Write .csv or .parquet."
            )
        for column in frame:
            if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
                raise ValueError(
                    f"Excel cannot hold column {column.name!r} ({column.dtype}). Write Parquet."
                )
            if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
                too_long = (column.cast(pl.String).str.len_chars() > MAX_TEXT).arg_true()
                if len(too_long):
                    raise ValueError(
                        f"An Excel cell holds at most {MAX_TEXT:,} characters, and row "
                        f"{rows + too_long[0] + 1} of {column.name!r} has more. "
                        "Write .csv or .parquet."
                    )
        rows += len(frame)
        yield frame


def write_sheet(path: Path, table: pl.LazyFrame, scratch: str) -> None:
    """Rows pass through a file in the folder `scratch`, and so take no memory."""
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
    book = xlsxwriter.Workbook(path, options)
    sheet = book.add_worksheet()
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
    try:
        sheet.freeze_panes(1, 0)
        for at, (name, dtype) in enumerate(table.collect_schema().items()):
            # A date in too narrow a column shows as ####.
            sheet.set_column(at, at, min(max(len(name) + 2, 20 if dtype.is_temporal() else 10), 40))
            _write_text(sheet, 0, at, name)
        frames = table.collect_batches(chunk_size=10_000)
        rows = (row for frame in frames for row in zip(*map(_cells, frame), strict=True))
        for number, row in enumerate(rows, 1):
            for at, cell in enumerate(row):
                if isinstance(cell, str):
                    _write_text(sheet, number, at, cell)
                elif cell is not None:
                    sheet.write(number, at, cell, formats.get(type(cell)))
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    finally:
        sheet.row_data_fh.close()  # Windows cannot remove the folder while it is open


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>"):  # which XlsxWriter would take for its own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _cells(column: pl.Series) -> list[Any]:
    """A column's values, with those that Excel has no number or date for as text."""
    dtype = column.dtype
    if dtype == pl.Duration or (isinstance(dtype, pl.Datetime) and dtype.time_zone):
        return column.dt.to_string("iso").to_list()
    if dtype in (pl.Date, pl.Datetime):
        return [str(day) if day and day.year < _FIRST_YEAR else day for day in column]
    if dtype.is_float():
        # Through text, 0.1 in single precision does not become 0.100000001.
        exact = column if dtype == pl.Float64 else column.cast(pl.String).cast(pl.Float64)
        return [str(x) if x and math.isinf(x) else x for x in exact.fill_nan(None)]
    if dtype.is_numeric():
        return [str(x) if x and len(Decimal(x).as_tuple().digits) > _DIGITS else x for x in column]
    return column.to_list()
