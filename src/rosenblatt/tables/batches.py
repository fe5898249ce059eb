"""Read a file in batches of bounded size, typed by a schema."""

import os
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import starmap

import polars as pl

from rosenblatt.model.schema import REST, Column, Schema, Spelling
from rosenblatt.tables.errors import CellError, collected
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import find_column, locate_columns, split_lists
from rosenblatt.tables.odd import Findings, OddCells
from rosenblatt.tables.parsing import measured, shown_order, stripped
from rosenblatt.tables.problems import line_of, located, refuse_file
from rosenblatt.tables.sources.base import Places, ReadOptions, Source
from rosenblatt.tables.sources.opening import open_source
from rosenblatt.tables.spelling import decimal_evidence
from rosenblatt.tables.totals import skip_totals


@dataclass(frozen=True)
class Batch:
    """Some rows of a file.

    Attributes
    ----------
    frame : polars.DataFrame
        The columns that the schema uses, and those asked for in `also`, under their names at fit.
        Numbers and dates are typed, as by `typed_column`; the rest is left for the `Extractor`.
    kept : polars.DataFrame
        The columns asked for in `keep`, exactly as the file has them.
    places : Places
        ``places(row)`` is the file and line of a row, and ``with places.in_errors():`` puts
        them into an error about a cell of `frame`.
    notes : list of str
        What was skipped, and the odd cells, in the whole file. Only the last batch has any.
    """

    frame: pl.DataFrame
    kept: pl.DataFrame
    places: Places
    notes: list[str] = field(default_factory=list)


def read_batches(
    path: str | os.PathLike[str],
    schema: Schema,
    options: ReadOptions | None = None,
    *,
    keep: Sequence[str] = (),
    also: Sequence[Column] = (),
    without_totals: bool = False,
) -> Iterator[Batch]:
    """Yield a file's rows in order. The schema decides types and date order, not the file.

    `keep` names columns to carry along unchanged. `also` describes columns to read beside the
    schema's, such as a target or weights. `without_totals` leaves out a last row of totals. A
    file without rows is an error. The next batch is read while the caller works on this one.
    """
    options = options or ReadOptions()
    with closing(_read(path, schema, options, keep, also, without_totals)) as batches:
        # The first read may wait for standard input, so it stays where Ctrl-C can stop it.
        batch = next(batches, None)
        with ThreadPoolExecutor(1) as reader:
            while batch is not None:
                try:
                    following = reader.submit(next, batches, None)
                except RuntimeError:  # no thread can be had once the main one has returned
                    yield batch
                    yield from batches
                    return
                yield batch
                batch = following.result()


def _read(
    path: str | os.PathLike[str],
    schema: Schema,
    options: ReadOptions,
    keep: Sequence[str],
    also: Sequence[Column],
    without_totals: bool,
) -> Generator[Batch]:
    columns = [*schema.used, *also]
    with open_source(path, options, [*schema.names, *(c.name for c in also)]) as source:
        found = _file_names(source, schema, also)
        names = source.names
        kept = list(dict.fromkeys(names[find_column(n, names)] for n in split_lists(keep, names)))
        notes: list[str] = []
        # The label of a row of totals is usually in the first column, which may be an unused ID.
        blocks = source.blocks(list(dict.fromkeys([*names[:without_totals], *found, *kept])))
        settled, batch, odd = None, None, OddCells()
        for block, lines in skip_totals(blocks, source.places, notes) if without_totals else blocks:
            if batch is not None:
                yield batch
            places = source.places(lines)
            cells = [block[name] for name in found]
            if settled is None:
                settled = _settle_spellings(columns, cells, options)
                pairs = zip(settled, cells, strict=True)
                source.numeric = {raw.name for c, raw in pairs if _is_plain(c, raw)} - set(kept)
            frame = typed_block(settled, cells, len(schema.used), options.strict, places, odd)
            batch = Batch(
                _coded(frame, len(schema.used)),
                pl.DataFrame([block[name] for name in kept]),
                places,
            )
        if batch is None:
            raise ValueError(f"{source.label} has no rows of data.")
        yield replace(batch, notes=[*source.notes, *notes, *odd.notes()])


def typed_block(
    columns: list[Column],
    cells: list[pl.Series],
    n_inputs: int,
    strict: bool,
    places: Places,
    odd: OddCells,
) -> pl.DataFrame:
    """`typed_column` for each of some inputs, and then for targets or weights.

    `odd` counts their odd cells, and a refusal lists every faulty column with its place.
    """
    typed, errors = [], list[CellError]()
    for at, (column, raw) in enumerate(zip(columns, cells, strict=True)):
        with collected(errors):
            values, found = _typed(column, raw, strict, is_target=at >= n_inputs)
            typed.append(values)
            if found:
                odd.add(found, "new" if at < n_inputs else "missing", line_of(places))
    refuse_file(located(errors, places))
    return pl.DataFrame(typed)


def _file_names(source: Source, schema: Schema, also: Sequence[Column]) -> list[str]:
    """What the file calls each used column of the schema, and each of `also`."""
    names = source.names
    needed = [column.name for column in schema.used]
    try:
        extra = [names[find_column(column.name, names)] for column in also]
    except ValueError as error:
        raise ValueError(f"{source.label}: {error}") from None
    rest = [name for name in names if name not in extra]
    nameless = not source.has_header or not (schema.named or set(schema.names) <= set(names))
    if nameless and len(rest) == len(schema.columns):
        return [n for n, c in zip(rest, schema.columns, strict=True) if c.kind != "ignored"] + extra
    if nameless and not set(needed) <= set(names):
        raise ValueError(
            f"The {len(names)} columns of {source.label} cannot be matched by name. It needs a "
            f"header with the model's names, or exactly its {len(schema.columns)} columns in order."
        )
    try:
        return [names[at] for at in locate_columns(needed, names, "the model")] + extra
    except ValueError as error:
        raise ValueError(f"{source.label}: {error}") from None


def _settle_spellings(
    columns: list[Column], cells: list[pl.Series], options: ReadOptions
) -> list[Column]:
    """Apply the options, and follow a file that proves it has another decimal mark."""
    shown = {}
    pairs = zip(columns, cells, strict=True)
    spelt = [(c, raw) for c, raw in pairs if c.kind == "number" and raw.dtype == pl.String]
    for column, raw in () if all(starmap(_is_plain, spelt)) else spelt:
        point, comma, _ = decimal_evidence(stripped(raw[:2000]))
        if point != comma:
            shown[column.name] = "," if comma > point else "."
    marks = set(shown.values())
    common = marks.pop() if len(marks) == 1 else None
    settled = []
    for column, raw in zip(columns, cells, strict=True):
        spelling = column.spelling
        spelling = replace(
            spelling,
            decimal=options.decimal or shown.get(column.name) or common or spelling.decimal,
            date_order=options.date_order or spelling.date_order or _shown_order(column, raw),
            missing=spelling.missing + options.markers,
        )
        settled.append(replace(column, spelling=spelling))
    return settled


def _shown_order(column: Column, raw: pl.Series) -> str:
    if column.kind != "date" or raw.dtype != pl.String:
        return ""
    return shown_order(stripped(raw))[0]


def _is_plain(column: Column, raw: pl.Series) -> bool:
    """Whether the CSV parser can be left to read the column's numbers."""
    if column.kind != "number" or raw.dtype != pl.String or column.spelling != Spelling():
        return False
    return raw.cast(pl.Float64, strict=False).null_count() == raw.null_count()


def _coded(frame: pl.DataFrame, count: int) -> pl.DataFrame:
    """Hash the text among the first columns, all at once and once for every later use."""
    return frame.with_columns(
        pl.nth(at).cast(pl.Categorical(pl.Categories.random()))
        for at, dtype in enumerate(frame.dtypes[:count])
        if dtype == pl.String
    )


def typed_column(
    column: Column, raw: pl.Series, *, strict: bool = False, is_target: bool = False
) -> pl.Series:
    """Numbers and dates, read as the schema spells them. Other cells stay as they are.

    A number column that has levels becomes a struct of each cell's number and the rest of its
    text, which an `Extractor` takes. In a target or a weight, a cell without one number is null,
    and one in another unit is refused. `strict` refuses every odd cell.
    """
    return _typed(column, raw, strict, is_target)[0]


def measured_column(column: Column, raw: pl.Series) -> tuple[pl.Series, pl.Series | None, Findings]:
    """`measured` for a file's raw cells. Plain numbers are only cast."""
    cells = raw.cast(pl.Float64) if _is_plain(column, raw) else raw
    cells = stripped(cells) if cells.dtype == pl.String else cells
    return measured(cells, column.kind, column.spelling)


def _typed(
    column: Column, raw: pl.Series, strict: bool, is_target: bool
) -> tuple[pl.Series, Findings | None]:
    """Also gives the odd cells that the column's levels do not account for."""
    if column.kind not in ("number", "date"):
        return raw.alias(column.name), None
    values, rests, found = measured_column(column, raw)
    found.check(strict, is_target)
    if column.kind == "date" and raw.dtype == pl.String:
        values = values.dt.replace_time_zone("UTC")
    elif is_target and len(found.rows):
        values = values.scatter(found.rows, None)
    elif column.levels and rests is not None:
        values = pl.DataFrame({"number": values, REST: rests}).to_struct()
        odd, levels = rests.drop_nulls(), Levels(column.levels)
        known = odd.is_in([rest for rest in odd.unique() if levels.code(rest)])
        found = replace(found, rows=found.rows[~known.to_numpy()])
    return values.alias(column.name), found
