"""Read a whole file, working out what each column holds."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.model.schema import Column, Kind, Spelling
from rosenblatt.tables import dates
from rosenblatt.tables.batches import measured_column
from rosenblatt.tables.cells import to_cells
from rosenblatt.tables.errors import CellError, collected, warn
from rosenblatt.tables.frames import zoned
from rosenblatt.tables.markers import marker_notes
from rosenblatt.tables.names import find_column, find_columns
from rosenblatt.tables.odd import Findings, OddCells
from rosenblatt.tables.overflow import Chunk, Overflow, gather
from rosenblatt.tables.parsing import measured, parse_booleans, stripped, without_markers
from rosenblatt.tables.problems import Problem, line_of, located, refuse_file
from rosenblatt.tables.sources.base import Block, Places, ReadOptions, Source, column_names
from rosenblatt.tables.sources.layout import unnamed
from rosenblatt.tables.sources.opening import open_source
from rosenblatt.tables.spelling import detect_types
from rosenblatt.tables.totals import skip_totals


@dataclass(frozen=True)
class TypedTable:
    """A file's table, and how it was read.

    Attributes
    ----------
    frame : polars.DataFrame
        Numbers, booleans and dates in their own types; everything else as text. So are numbers
        with odd cells among them, whose spelling is `mixed`, so that nothing is lost.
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
    problems : list of Problem
        What the file would have been refused for. Those columns are left as they came.
    """

    frame: pl.DataFrame
    spellings: dict[str, Spelling]
    raw: pl.DataFrame
    places: Places
    notes: list[str]
    target: str | None = None
    overflow: Overflow | None = None
    problems: list[Problem] = field(default_factory=list)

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
    strict: bool = False,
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
    strict : bool
        Whether to refuse odd cells among numbers and dates, such as "900 - 1040" or "ask".
    skip_ragged : bool, default=False
        Leave out rows with too many or too few cells, and count them in a warning.

    Returns
    -------
    polars.DataFrame
        A number column with odd cells stays text, with a warning. The tabular estimators read
        it as its numbers and the rest of its text.

    Raises
    ------
    ValueError
        For a ragged row or an ambiguous spelling, with its line.
    """
    options = ReadOptions(
        separator, header, skip_lines, encoding, decimal, date_order, missing, sheet, strict=strict
    )
    options = replace(options, skip_ragged=skip_ragged, mentioned=column_names(categorical, ignore))
    table = read_typed(path, options, categorical=categorical, ignore=ignore)
    for note in table.notes:
        if note.startswith(("Left out", "In column", "Replaced", "Guessed")):
            warn(note)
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
    refuse: bool = True,
) -> TypedTable:
    """Read a file for training, or its first `max_rows` rows.

    Columns in `categorical` become ``pl.Categorical``. Those in `ignore` stay, but untyped.
    A table whose fit would take over `budget` bytes is sampled. Unless `refuse`, faulty cells
    are listed in ``problems`` and raise no error.
    """
    options = options or ReadOptions()
    with open_source(path, options, [target] if isinstance(target, str) else ()) as source:
        raw, places, overflow = _gather(source, max_rows, budget, target, categorical)
    names = raw.columns
    target_name = None if target is None else names[find_column(target, names)]
    forced = {names[at] for at in find_columns(categorical, names)}
    ignored = {names[at] for at in find_columns(ignore, names)}
    errors: list[CellError] = []
    columns = {column.name: column for column in raw}
    for name in forced - ignored:
        columns[name] = _as_labels(raw[name]).cast(pl.Categorical)
    spellings, odd, measures = {}, OddCells(), []
    open_columns = [column for column in raw if column.name not in forced | ignored]
    for cells, kind, spelling in _detect(open_columns, options, source.usual_marks, errors):
        name = cells.name
        with collected(errors, "stray"):
            typed, spelling, found = _typed(cells, kind, spelling, name == target_name)
            if found:
                found.check(options.strict, name == target_name)
                fate = "target" if name == target_name else "mixed" if spelling.mixed else "new"
                # A sample holds each column's extremes, so only text can have more in store.
                if overflow and (cells.dtype == pl.String or len(found.rows) + len(found.infinite)):
                    measures.append(
                        (
                            Column(
                                name,
                                "date" if found.kind == "date" else "number",
                                spelling=spelling,
                            ),
                            fate,
                        )
                    )
                else:
                    odd.add(found, fate, line_of(places))
            columns[name] = typed
        if cells.dtype == pl.String or spelling != Spelling():
            spellings[name] = spelling
    problems = located(sorted(errors, key=lambda error: names.index(error.column)), places)
    if overflow and measures:
        problems += _count_odd(overflow, measures, places, options.strict, odd)
    if refuse:
        refuse_file(problems)
    frame = pl.DataFrame(list(columns.values()))
    numeric = {c.name: _floats(c) for c in frame if c.dtype.is_numeric() and c.name not in ignored}
    of_sample = " These are the counts in a sample of the rows." * (overflow is not None)
    markers = [note + of_sample for note in marker_notes(numeric, target_name)]
    notes = [*source.notes, *odd.notes(), *markers]
    return TypedTable(frame, spellings, raw, places, notes, target_name, overflow, problems)


def _count_odd(
    overflow: Overflow,
    measures: list[tuple[Column, str]],
    places: Places,
    strict: bool,
    odd: OddCells,
) -> list[Problem]:
    """Count the odd cells of some columns, each given with their fate, in all the rows."""
    problems: dict[str, Problem] = {}

    def look(chunk: Chunk) -> None:
        here, errors = replace(places, numbers=chunk.numbers), list[CellError]()
        for column, fate in measures:
            if column.name in problems:
                continue
            with collected(errors, "stray"):
                found = measured_column(column, chunk.frame[column.name])[2]
                found.check(strict, fate == "target")
                odd.add(found, fate, line_of(here))
        problems.update((problem.column, problem) for problem in located(errors, here))

    for _ in overflow.map(look, columns=[column.name for column, _ in measures]):
        pass
    return list(problems.values())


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
    blocks = skip_totals(_first_blocks(source, max_rows), source.places, source.notes)
    raw, numbers, overflow = gather(blocks, budget, labels[0], labels[1:])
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


def _detect(
    columns: list[pl.Series], options: ReadOptions, usual_marks: str, errors: list[CellError]
) -> Iterator[tuple[pl.Series, Kind, Spelling]]:
    """The columns of text, without padding, and of numbers; each with its kind and spelling."""
    text = [stripped(column) for column in columns if column.dtype == pl.String]
    types = detect_types(
        text,
        errors,
        decimal=options.decimal,
        date_order=options.date_order,
        missing=options.markers,
        usual_marks=usual_marks,
    )
    for column, (kind, spelling) in zip(text, types, strict=True):
        yield column, kind, spelling
    for column in columns:
        if column.dtype.is_numeric():
            yield column, "number", Spelling(missing=options.markers)


def _as_labels(raw: pl.Series) -> pl.Series:
    if raw.dtype == pl.String:
        return _composed(stripped(raw))
    return to_cells(raw.name, raw).as_labels().text()


def _composed(text: pl.Series) -> pl.Series:
    """As `tidy` does, so that labels which look the same are the same."""
    if not text.unique().str.contains(r"[^ -~]").any():
        return text
    return text.str.normalize("NFC").str.replace_all("\u00a0", " ", literal=True)


def _typed(
    cells: pl.Series, kind: Kind, spelling: Spelling, is_target: bool
) -> tuple[pl.Series, Spelling, Findings | None]:
    if kind == "category":
        return _composed(cells), spelling, None
    if kind == "boolean":
        return parse_booleans(without_markers(cells, spelling.missing)), spelling, None
    values, _, found = measured(cells, kind, spelling)
    may_be_dates = kind == "number" and not is_target and dates.has_date_name(cells.name)
    if may_be_dates and (form := dates.number_form(cells.name, _floats(values), spelling)):
        return _typed(cells, "date", replace(spelling, date_numbers=form), is_target)
    if kind == "date":
        if spelling.utc_offset:
            values = zoned(values, spelling.utc_offset)
        elif (values == values.dt.truncate("1d")).all():
            values = values.dt.date()
        return values, spelling, found
    if len(found.rows) and not is_target:
        return without_markers(cells, spelling.missing), replace(spelling, mixed=True), found
    if len(found.rows):
        values = values.scatter(found.rows, None)
    return _whole(cells, values) if cells.dtype == pl.String else values, spelling, found


def _floats(values: pl.Series) -> np.ndarray:
    return values.cast(pl.Float64).to_numpy()


def _whole(text: pl.Series, values: pl.Series) -> pl.Series:
    """Numbers that are written as integers, as such."""
    if not (values % 1 == 0).all() or text.str.contains("[.,][0-9]{1,2}$").any():
        return values
    exact = text.cast(pl.Int64, strict=False).set(values.is_null(), None)
    whole = exact.fill_null(values.cast(pl.Int64, strict=False))
    return whole if whole.null_count() == values.null_count() else values
