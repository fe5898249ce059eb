"""Read a whole Polars column of text: the common spellings at once, and other cells one by one.

Text arrives without padding, and with null for an empty cell.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.model.schema import Spelling
from rosenblatt.tables import dates, numbers
from rosenblatt.tables.cells import to_cells
from rosenblatt.tables.odd import NO_ROWS, Findings, infinite_rows
from rosenblatt.tables.words import MISSING, TRUTH


def stripped(text: pl.Series) -> pl.Series:
    """Text without padding, and null for an empty cell."""
    text = text.str.strip_chars()
    empty = (text == "").fill_null(False)
    return text.set(empty, None) if empty.any() else text


def without_markers(text: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Null for the usual markers of a missing cell, and for those given."""
    marked = text.str.to_lowercase().is_in([*MISSING, *missing])
    return text.set(marked, None) if marked.any() else text


def without_marked_numbers(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Null for the numbers, such as -999, that were declared to mean missing."""
    marked = values.cast(pl.Float64).is_in(numbers.marked_numbers(missing))
    return values.set(marked.fill_null(False), None)


def parse_booleans(text: pl.Series) -> pl.Series:
    truth = text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
    return truth.cast(pl.Boolean)


def parse_numbers(text: pl.Series, spelling: Spelling) -> tuple[pl.Series, pl.Series]:
    """Each cell's number and the rest of its text, as `read_number` gives them, or null."""
    values = _well_formed(text, spelling)
    rests = pl.Series(text.name, dtype=pl.String).extend_constant(None, len(text))
    if values.null_count() > text.null_count():
        rows = (values.is_null() & text.is_not_null()).arg_true()
        distinct, positions = _factorized(text.gather(rows))
        read, left = zip(*(numbers.read_number(cell, spelling) for cell in distinct), strict=True)
        values = values.scatter(rows, pl.Series(read, dtype=pl.Float64).gather(positions))
        if any(left):
            others = pl.Series([rest or None for rest in left], dtype=pl.String)
            rests = rests.scatter(rows, others.gather(positions))
    if spelling.missing:
        values = without_marked_numbers(values, spelling.missing)
    return values.fill_nan(None).alias(text.name), rests


def _well_formed(text: pl.Series, spelling: Spelling) -> pl.Series:
    """The numbers that have nothing unusual about them. Amounts of money seldom repeat."""
    unit, decimal = spelling.unit, spelling.decimal
    if unit in ("%", numbers.SECONDS):
        return pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
    if spelling.missing:
        text = without_markers(text, spelling.missing)
    if not unit:
        # Beside decimal commas, a point becomes something that the cast refuses.
        plain = text if decimal == "." else text.str.replace_many({",": ".", ".": "_"})
        values = plain.cast(pl.Float64, strict=False)
        if values.null_count() - text.null_count() <= len(text) // 20:
            return values
    else:
        sign = re.escape(unit).replace("\\ ", " ")
        text = text.str.replace(f"^{sign} ?| ?{sign}$", "")
    marks = dict.fromkeys(" ',.", "") | {decimal: "."}
    values = text.str.replace_many(marks).cast(pl.Float64, strict=False)
    valid = text.str.contains(f"^{numbers.PATTERNS[decimal]}$")
    return values.set(~valid.fill_null(False), None)


def _factorized(text: pl.Series) -> tuple[list[str], pl.Series]:
    """The distinct cells, and each cell's position among them."""
    distinct = text.drop_nulls().unique()
    return distinct.to_list(), text.cast(pl.Enum(distinct)).to_physical()


def _each_distinct(
    text: pl.Series, read: Callable[[str, Spelling], Any], how: Spelling
) -> pl.Series:
    distinct, positions = _factorized(text)
    return pl.Series([read(cell, how) for cell in distinct], dtype=pl.Int64).gather(positions)


def _iso_format(text: pl.Series) -> str | None:
    """The format of cells that are all ISO dates, or all ISO times, once T is a space."""
    if not text.count() or not text.str.contains(f"^{dates.ISO}$").all():
        return None
    sizes = set(text.str.len_bytes().drop_nulls().unique())
    if 10 in sizes:
        return "%Y-%m-%d" if sizes == {10} else None
    return "%Y-%m-%d %H:%M:%S" + "%.f" * (sizes != {19})


def _days_and_times(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """As `split_date` does."""
    text = text.str.to_lowercase().str.replace_all(r"\s\s+|[^\S ]", " ")
    return text.str.replace(dates.TIME, ""), text.str.extract(dates.TIME, 0).fill_null("")


def parse_dates(text: pl.Series, spelling: Spelling) -> tuple[pl.Series, np.ndarray]:
    """Times in UTC, without a zone, or null; and the rows that are neither dates nor missing."""
    if spelling.missing:
        text = without_markers(text, spelling.missing)
    if form := _iso_format(text):
        spaced = text.str.replace("T", " ", literal=True).str.strip_suffix("Z")
        micros = spaced.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us")
        micros -= (~text.str.ends_with("Z")).cast(pl.Int64) * (spelling.utc_offset * 10**6)
    else:
        days, times = _days_and_times(text)
        micros = _each_distinct(days, dates.read_day, spelling)
        micros += _each_distinct(times, dates.read_time, spelling)
    rows = (micros.is_null() & text.is_not_null()).arg_true()
    odd = rows.filter(without_markers(text.gather(rows), ()).is_not_null())
    return micros.cast(pl.Datetime("us")).alias(text.name), odd.to_numpy()


def shown_order(text: pl.Series) -> tuple[str, int | None]:
    """The order that most dates need; failing that, the first row that could be read either way."""
    if _iso_format(text):
        return "", None
    days = _days_and_times(text)[0]
    order, either = dates.shown_order(days.drop_nulls().unique(maintain_order=True))
    return order, None if either is None else days.index_of(either)


def measured(
    raw: pl.Series, kind: str, spelling: Spelling
) -> tuple[pl.Series, pl.Series | None, Findings]:
    """A file's column as numbers or dates; the rest of its text, or None; and its odd cells.

    Cells of any other type are left as they are.
    """
    values, rests, rows = raw, None, NO_ROWS
    if raw.dtype == pl.String and kind == "date":
        values, rows = parse_dates(raw, spelling)
    elif raw.dtype == pl.String:
        values, rests = parse_numbers(raw, spelling)
        rows = rests.is_not_null().arg_true().to_numpy() if rests.count() else rows
    elif raw.dtype.is_numeric():
        values = without_marked_numbers(raw, spelling.missing) if spelling.missing else raw
        if kind == "date" and spelling.date_numbers:
            cells, found = to_cells(raw.name, values).measured("date", spelling)
            return pl.Series(raw.name, cells.values), None, found
    infinite = infinite_rows(values.to_numpy()) if values.dtype.is_float() else NO_ROWS
    found = Findings(raw.name, kind, spelling, rows, infinite, lambda row: str(raw[row]))
    return values, rests, found
