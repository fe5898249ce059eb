"""Read a whole file, working out what each column holds."""

import math
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from rosenblatt.model.schema import Kind, Spelling
from rosenblatt.tables.cells import check_finite, to_cells
from rosenblatt.tables.frames import zoned
from rosenblatt.tables.names import find_column, find_columns
from rosenblatt.tables.numbers import parse_numbers
from rosenblatt.tables.overflow import Overflow, gather
from rosenblatt.tables.sources.base import Block, Places, ReadOptions, Source, column_names
from rosenblatt.tables.sources.layout import unnamed
from rosenblatt.tables.sources.opening import open_source
from rosenblatt.tables.spelling import detect_types, parse_text, stripped, without_marked_numbers

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "合计", "合計"}


@dataclass(frozen=True)
class TypedTable:
    """A file's table, and how it was read.

    Attributes
    ----------
    frame : polars.DataFrame
        Numbers, booleans and dates in their own types; everything else as text.
    spellings : dict
        For `infer_schema`: how each column that came as text was written.
    raw : polars.DataFrame
        The same cells before typing.
    places : Places
        ``places(row)`` is the file and line of a row.
    notes : list of str
        What was skipped or chosen, for the user to see.
    target : str or None
        The name of the target, however it was given.
    overflow : Overflow or None
        All the rows, if there were too many for memory. The rest is then a sample of them.
    """

    frame: pl.DataFrame
    spellings: dict[str, Spelling]
    raw: pl.DataFrame
    places: Places
    notes: list[str]
    target: str | None = None
    overflow: Overflow | None = None

    def labels(self, name: str) -> pl.Series:
        """A column as class labels, spelt as in the file and null where missing.

        Cells that mean the same, as yes and YES or 1 and 1.0 do, take their commonest spelling.
        """
        typed, raw = self.frame[name], self.raw[name]
        if raw.dtype != pl.String:
            return typed
        if isinstance(typed.dtype, pl.String | pl.Categorical):
            return typed.cast(pl.String)
        pairs = pl.DataFrame({"value": typed, "text": stripped(raw)}).drop_nulls()
        counted = (
            pairs.group_by("value", "text").len().sort("len", "text", descending=[True, False])
        )
        usual = counted.unique("value", keep="first")
        labels = pl.DataFrame({"value": typed}).join(usual, "value", "left", maintain_order="left")
        return labels["text"].alias(name)


def read_table(
    path: str | os.PathLike[str],
    *,
    categorical: Any = None,
    ignore: Any = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_lines: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] | None = None,
    sheet: str | None = None,
    skip_ragged: bool = False,
) -> pl.DataFrame:
    """Read a table as people really save it.

    Every option left at None is worked out from the file. What the file leaves open is an
    error that names the option to set, spelt as the command's flag.

    Parameters
    ----------
    path : str or path-like
        CSV, TSV or JSON Lines (compressed too), Parquet or a folder of it, Excel, or "-" for
        standard input.
    categorical : names or positions, optional
        Columns to keep as categories, whatever they look like.
    ignore : names or positions, optional
        Columns to leave out.
    separator : str, optional
        The character between cells.
    header : bool, optional
        Whether the first row holds names. If not, they are column_1, column_2 and so on.
    skip_lines : int, optional
        How many lines stand above the table.
    encoding : str, optional
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024.
    missing : list of str, optional
        Further markers of a missing number, date or boolean, such as "unknown" or "-999".
    sheet : str, optional
        The sheet of a workbook.
    skip_ragged : bool, default=False
        Leave out rows with too many or too few cells, and count them in a warning.

    Returns
    -------
    polars.DataFrame

    Raises
    ------
    ValueError
        For a ragged row, a stray word among numbers or an ambiguous spelling, with its line.
    """
    options = ReadOptions(
        separator, header, skip_lines, encoding, decimal, date_order, missing, sheet
    )
    options = replace(options, skip_ragged=skip_ragged, mentioned=column_names(categorical, ignore))
    table = read_typed(path, options, categorical=categorical, ignore=ignore)
    for note in table.notes:
        if note.startswith(("Left out", "Replaced", "Guessed")):
            warnings.warn(note, stacklevel=2)
    ignored = find_columns(ignore, table.frame.columns)
    return table.frame[:, [at for at in range(table.frame.width) if at not in ignored]]


def read_typed(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    target: str | int | None = None,
    categorical: Any = None,
    ignore: Any = None,
    max_rows: int | None = None,
    budget: int = sys.maxsize,
) -> TypedTable:
    """Read a file for training, or its first `max_rows` rows.

    Columns in `categorical` become ``pl.Categorical``. Those in `ignore` stay, but untyped.
    A table whose fit would take over `budget` bytes is sampled.
    """
    options = options or ReadOptions()
    with open_source(path, options, [target] if isinstance(target, str) else ()) as source:
        raw, places, overflow = _gather(source, max_rows, budget, target, categorical)
    names = raw.columns
    target_name = None if target is None else names[find_column(target, names)]
    forced = {names[at] for at in find_columns(categorical, names)}
    ignored = {names[at] for at in find_columns(ignore, names)}
    notes = list(source.notes)
    if overflow is None and _ends_with_total(raw):
        notes.append(f"Left out the row of totals ({places(len(raw) - 1)}).")
        raw, places = raw[:-1], replace(places, numbers=places.numbers[:-1])
    with places.in_errors():
        columns, spellings = _type_columns(raw, forced, ignored, options, source.usual_marks)
    return TypedTable(pl.DataFrame(columns), spellings, raw, places, notes, target_name, overflow)


def _first_blocks(source: Source, max_rows: int | None) -> Iterator[Block]:
    left = max_rows or sys.maxsize
    for frame, lines in source.blocks():
        yield frame[:left], lines[:left]
        if (left := left - len(frame)) <= 0:
            break


def _gather(
    source: Source, max_rows: int | None, budget: int, target: str | int | None, categorical: Any
) -> tuple[pl.DataFrame, Places, Overflow | None]:
    labels: list[Any] = [None]
    # A wrong name is reported later, when every column is known.
    with suppress(ValueError):
        labels[0] = None if target is None else source.names[find_column(target, source.names)]
        labels += [source.names[at] for at in find_columns(categorical, source.names)]
    raw, numbers, overflow = gather(_first_blocks(source, max_rows), budget, labels[0], labels[1:])
    if not len(numbers):
        raise ValueError(f"{source.label} has no rows of data.")
    # A separator at the end of each line, or a margin in a sheet, is not a column.
    hollow = [
        name
        for at, name in enumerate(raw.columns)
        if name == unnamed(at)
        and (source.has_header or at == raw.width - 1)
        and not stripped(raw[name].cast(pl.String)).count()
    ]
    kept = [column for column in raw if column.name not in hollow]
    return pl.DataFrame(kept), source.places(numbers), overflow


def _ends_with_total(raw: pl.DataFrame) -> bool:
    """Whether the last row alone starts with "Total", and holds a column's sum or nothing else."""
    last = [
        (name, cell) for name, cell in raw.row(-1, named=True).items() if cell not in (None, "")
    ]
    if len(raw) < 3 or not last:
        return False
    name, word = last[0]
    if not isinstance(word, str) or word.strip(" :").lower() not in _TOTALS:
        return False
    if (raw[name] == word).sum() > 1:
        return False
    return len(last) == 1 or any(_ends_with_sum(raw[name]) for name, _ in last[1:])


def _ends_with_sum(column: pl.Series) -> bool:
    if column.dtype == pl.String:
        readings = [parse_numbers(stripped(column), Spelling(decimal)) for decimal in ".,"]
    else:
        readings = [column.cast(pl.Float64)] if column.dtype.is_numeric() else []
    # The cells may have been rounded after summing.
    return any(v[-1] and math.isclose(v[:-1].sum(), v[-1], rel_tol=1e-3) for v in readings)


def _type_columns(
    raw: pl.DataFrame, forced: set[str], ignored: set[str], options: ReadOptions, usual_marks: str
) -> tuple[list[pl.Series], dict[str, Spelling]]:
    columns = {column.name: column for column in raw}
    text = {n: stripped(c) for n, c in columns.items() if c.dtype == pl.String and n not in ignored}
    open_text = [column for name, column in text.items() if name not in forced]
    types = detect_types(
        open_text,
        decimal=options.decimal,
        date_order=options.date_order,
        missing=options.markers,
        usual_marks=usual_marks,
    )
    spellings = {}
    for column, (kind, spelling) in zip(open_text, types, strict=True):
        columns[column.name], spellings[column.name] = _typed(column, kind, spelling), spelling
    for name in forced - ignored:
        labels = (
            _composed(text[name]) if name in text else to_cells(name, raw[name]).as_labels().text()
        )
        columns[name] = labels.cast(pl.Categorical)
    for name in columns.keys() - forced - ignored - text.keys():
        if options.markers and columns[name].dtype.is_numeric():
            spellings[name] = Spelling(missing=options.markers)
            columns[name] = without_marked_numbers(columns[name], options.markers)
    for name, column in columns.items():
        if column.dtype.is_float() and name not in ignored:
            check_finite(name, column.to_numpy())
    return list(columns.values()), spellings


def _composed(text: pl.Series) -> pl.Series:
    """As `tidy` does, so that labels which look the same are the same."""
    if not text.unique().str.contains(r"[^ -~]").any():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def _typed(text: pl.Series, kind: Kind, spelling: Spelling) -> pl.Series:
    if kind == "category":
        return _composed(text)
    values = parse_text(text, kind, spelling, "stray")
    if kind == "date":
        if spelling.utc_offset:
            return zoned(values, spelling.utc_offset)
        return values.dt.date() if (values == values.dt.truncate("1d")).all() else values
    if (
        kind == "number"
        and (values % 1 == 0).all()
        and not text.str.contains("[.,][0-9]{1,2}$").any()
    ):
        exact = text.cast(pl.Int64, strict=False).set(values.is_null(), None)
        whole = exact.fill_null(values.cast(pl.Int64, strict=False))
        return whole if whole.null_count() == values.null_count() else values
    return values
