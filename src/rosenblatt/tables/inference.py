"""Decide what each column of a training table is."""

import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from rosenblatt.model.schema import CALENDAR_LIMITS, Column, Kind, Schema, Spelling
from rosenblatt.tables import dates
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.cells import Cells
from rosenblatt.tables.errors import CellError, collected, refuse
from rosenblatt.tables.frames import Table, open_table
from rosenblatt.tables.names import find_columns, listed
from rosenblatt.tables.odd import OddCells
from rosenblatt.tables.text import bucket_count, is_text
from rosenblatt.tables.timeline import is_named_as_time
from rosenblatt.tables.words import TRUTH, are_booleans, mostly_digit_led

MAX_LEVELS = 10_000
MIN_COUNT = 3
#: Spellings in another case that together make up no more of a level than this are slips.
_SLIPS = 0.1
_FEW_LABELS = 2000
_LONGEST_TITLE = 60  # characters
_TITLES = 0.3  # of the rows must repeat a short text for those to be levels
_COUNTER = "row counter"
ID_NAME = re.compile(r"(?i:|#|no\.?|i|idx|index|row.*|unnamed: 0|(.*[\W_])?id)|.*[a-z]I[Dd]")


def infer_schema(
    table: Any,
    *,
    categorical: Any = "auto",
    ignore: Any = None,
    keep: Any = None,
    text: Any = "auto",
    scores: int = 1,
    min_count: int = MIN_COUNT,
    spellings: Mapping[str, Spelling] | None = None,
    positions: np.ndarray | None = None,
    strict: bool = False,
    notes: list[str] | None = None,
) -> Schema:
    """Type every column of a table, and find the levels of its categories.

    Parameters
    ----------
    table : frame, array, rows or dict
    categorical : "auto", names, positions or mask
        Columns that are categories whatever they look like. Others may be found to be, too.
    ignore : names, positions or mask
        Columns to leave out.
    keep : names, positions or mask
        Columns to use even if they are constant, near-unique text or a row counter.
    text : "auto", None, names, positions or mask
        Columns to read as words. Others are found only if this is "auto".
    scores : int
        How many scores a text's words will give.
    min_count : int
        How often a level must occur to get a code of its own.
    spellings : dict, optional
        How the file that the table came from spelt each column. The text columns named here
        have been typed already: they stay text, or are numbers if their spelling is `mixed`.
    positions : ndarray, optional
        If the table is a sample, its rows' rising positions in the whole.
    strict : bool
        Whether to refuse odd and infinite cells among numbers and dates.
    notes : list, optional
        Gains a sentence for each column that has such cells, unless `spellings` names it.
    """
    opened = open_table(table)
    forced = forced_columns(categorical, opened.names)
    ignored = find_columns(ignore, opened.names)
    worded = forced_columns(text, opened.names)
    kept, finds_text = forced | worded | find_columns(keep, opened.names), is_auto(text)
    spelt = dict(spellings or {})
    settled = {} if spelt else _plain_numbers(opened, positions, forced | worded)
    settled |= {at: Column(opened.names[at], "ignored", reason="on request") for at in ignored}
    cells = {at: opened.cells(at) for at in range(len(opened.names)) if at not in settled}
    untyped = {
        at: column
        for at, column in cells.items()
        if column.form == "text" and at not in forced | worded and column.name not in spelt
    }
    errors: list[CellError] = []
    kinds = _type_text(untyped, errors)

    columns, odd = [], OddCells()
    for at, name in enumerate(opened.names):
        if at in settled:
            columns.append(settled[at])
            continue
        typed = cells[at].as_labels() if at in forced | worded else cells[at]
        kind, spelling = kinds.get(at) or _own_type(typed, spelt.get(name, Spelling()))
        if kind == "boolean" and typed.form == "text":
            truth = np.array([TRUTH.get(label.lower(), np.nan) for label in typed.labels])
            typed = Cells(name, "boolean", truth[typed.values])
        elif kind in ("number", "date"):
            typed, found = typed.measured(kind, spelling)
            with collected(errors, "stray"):
                found.check(strict)
            if name not in spelt:
                odd.add(found, "mixed", lambda row: f"row {row}")
        column = _describe(typed, spelling, min_count, positions)
        if at in worded or (finds_text and typed.form == "text" and at not in forced):
            column = _as_text(column, _count_labels(typed), min_count, scores, at in worded)
        columns.append(replace(column, reason="") if at in kept else column)
    refuse(errors)
    if notes is not None:
        notes += odd.notes()
    return Schema(_leave_out(columns, opened.n_rows), opened.named)


def _plain_numbers(
    table: Table, positions: np.ndarray | None, forced: set[int]
) -> dict[int, Column]:
    """An array's columns that need no closer look: finite, varying, and surely no row counter."""
    if (numbers := table.numbers) is None:
        return {}
    lows, highs, first, last = np.array(
        [np.fmin.reduce(numbers), np.fmax.reduce(numbers), numbers[0], numbers[-1]], np.float64
    )
    span = table.n_rows - 1 if positions is None else positions[-1] - positions[0]
    plain = np.isfinite(lows) & np.isfinite(highs) & (lows < highs) & (last != first + span)
    return {
        at: Column(table.names[at], "number", beyond=_outside(float(lows[at]), float(highs[at])))
        for at in np.flatnonzero(plain).tolist()
        if at not in forced
    }


def is_auto(choice: Any) -> bool:
    return isinstance(choice, str) and choice == "auto"


def forced_columns(choice: Any, names: list[str]) -> set[int]:
    return find_columns(None if is_auto(choice) else choice, names)


def _as_text(
    column: Column, counts: Mapping[str, int], least: int, scores: int, forced: bool
) -> Column:
    """Short texts that repeat stay levels too. A long or rare one may be private."""
    short = [
        text for text in column.levels if len(text) <= _LONGEST_TITLE and counts[text] >= least
    ]
    covered = sum(counts[level] for level in short if level) / sum(counts.values())
    if not (forced or is_text(counts) or _is_prose(column.levels)):
        return column
    levels = tuple(short) if covered >= _TITLES else ()
    return Column(column.name, "text", levels, buckets=bucket_count(counts), scores=scores)


def _is_prose(levels: Sequence[str]) -> bool:
    return any(len(level) > 2 * _LONGEST_TITLE and " " in level for level in levels)


def _leave_out(columns: list[Column], n_rows: int) -> tuple[Column, ...]:
    """Ignore the columns that have a reason against them."""
    if all(column.reason for column in columns):
        # With nothing else to go on, 1, 2, 3... is the x of a curve.
        columns = [replace(c, reason="") if c.reason == _COUNTER else c for c in columns]
    if all(column.reason for column in columns):
        reasons = ", ".join(sorted({column.reason for column in columns}))
        raise ValueError(
            f"No column is left to learn from in {n_rows} sample(s): "
            f"{listed([column.name for column in columns])} are ignored ({reasons})."
        )
    return tuple(Column(c.name, "ignored", reason=c.reason) if c.reason else c for c in columns)


def _type_text(
    columns: dict[int, Cells], errors: list[CellError]
) -> dict[int, tuple[Kind, Spelling]]:
    """The kinds of those text columns that may hold booleans, numbers or dates."""
    kinds: dict[int, tuple[Kind, Spelling]] = {}
    candidates = {}
    for at, cells in columns.items():
        if are_booleans(cells.labels):
            kinds[at] = "boolean", Spelling()
        elif mostly_digit_led(dict(islice(_count_labels(cells).items(), 500))):
            candidates[at] = cells
    if candidates:
        from rosenblatt.tables.spelling import detect_types

        types = detect_types([cells.text() for cells in candidates.values()], errors)
        kinds.update(zip(candidates, types, strict=True))
    for at, (kind, spelling) in kinds.items():
        if kind == "number" and dates.has_date_name(columns[at].name):
            kinds[at] = _own_type(columns[at].measured(kind, spelling)[0], spelling)
    return kinds


def _own_type(cells: Cells, spelling: Spelling) -> tuple[Kind, Spelling]:
    """The kind of a column that is typed already. Numbers under a date's name may be dates."""
    if cells.form == "text" or cells.form == "category":
        return "number" if spelling.mixed and cells.form == "text" else "category", spelling
    if cells.form == "number" and (form := dates.number_form(cells.name, cells.values, spelling)):
        return "date", replace(spelling, date_numbers=form)
    return cells.form, spelling


def _describe(
    cells: Cells, spelling: Spelling, min_count: int, positions: np.ndarray | None
) -> Column:
    """The column as it would be used, with the reason, if any, not to use it."""
    if cells.form == "text" or cells.form == "category":
        return _describe_category(cells, min_count)
    if cells.form == "date":
        spelling = replace(spelling, utc_offset=spelling.utc_offset or cells.utc_offset or 0)
        seconds = cells.seconds(spelling.utc_offset)
        calendar = _varying_calendar(seconds + spelling.utc_offset, min_count)
        return Column(cells.name, "date", (), _flat(seconds), spelling, calendar)
    values = np.ascontiguousarray(cells.values)
    reason = _flat(values) or _COUNTER * (
        not is_named_as_time(cells.name) and is_counter(cells.name, values, positions)
    )
    if cells.form == "boolean":
        return Column(cells.name, "boolean", reason=reason, spelling=spelling)
    levels: tuple[str, ...] = ()
    if cells.rest and (rests := _count_labels(cells.rest)).keys() - {""}:
        # The usual cell is always a level, so that rare odd ones share a code of their own.
        levels = ("", *filter(None, _common(rests, min_count)))
        reason = reason if len(rests) == 1 else ""
    spelling = replace(spelling, mixed=bool(levels))
    return Column(cells.name, "number", levels, reason, spelling, beyond=_beyond(values))


def _beyond(values: np.ndarray) -> tuple[float, float]:
    """As far outside the range of the finite values as that range is wide."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if not np.isfinite([low, high]).all():
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0, 0)
    return _outside(low, high)


def _outside(low: float, high: float) -> tuple[float, float]:
    width = (high - low) or abs(high) or 1.0
    return max(low - width, -sys.float_info.max), min(high + width, sys.float_info.max)


def _flat(values: np.ndarray) -> str:
    """One value with gaps is not constant: where it is missing may matter."""
    if values[0] != values[0]:
        return "empty" if np.isnan(values).all() else ""
    return "constant" if (values == values[0]).all() else ""


def is_counter(name: str, values: np.ndarray, positions: np.ndarray | None = None) -> bool:
    """0 or 1 and onwards in row order; or, by its name, such a count after a shuffle or split."""
    count = len(values)
    if count < 20:
        return False
    positions = np.arange(count) if positions is None else positions
    if (start := float(values[0]) - positions[0]) in (0, 1) and (values == start + positions).all():
        return True
    return bool(
        ID_NAME.fullmatch(name)
        and float(values.max()) - float(values.min()) < 10 * (positions[-1] + 1)
        and (values % 1 == 0).all()
        and len(np.unique(values)) == count
    )


def _varying_calendar(seconds: np.ndarray, min_count: int) -> dict[str, tuple[int, ...]]:
    present = seconds[~np.isnan(seconds)]
    calendar: dict[str, tuple[int, ...]] = {}
    for part, values in calendar_parts(np.floor(present).astype(np.int64)).items():
        counts = np.bincount(values)
        if np.count_nonzero(counts) < 2:
            continue
        if part not in CALENDAR_LIMITS:
            calendar[part] = ()
        elif counts.max() >= min_count:
            calendar[part] = tuple(np.flatnonzero(counts >= min_count).tolist())
    return calendar


def _count_labels(cells: Cells) -> dict[str, int]:
    counts: dict[str, int] = {}
    for label, count in zip(cells.labels, np.bincount(cells.values).tolist(), strict=False):
        if count:
            counts[label] = counts.get(label, 0) + count
    return counts


def _describe_category(cells: Cells, min_count: int) -> Column:
    counts = _count_labels(cells)
    present, distinct = len(cells.values) - counts.get("", 0), len(counts) - ("" in counts)
    reason = ""
    if len(counts) == 1:
        reason = "constant" if present else "empty"
    elif present >= 10 and distinct > 0.9 * present:
        reason = "near-unique text, such as an ID"
    # In a table so small that no level is common, the commonest ones must do.
    least = min(min_count, max(counts.values())) if len(counts) <= _FEW_LABELS else min_count
    return Column(cells.name, "category", _common(counts, least), reason)


def _common(counts: Mapping[str, int], least: int) -> tuple[str, ...]:
    """The levels, commonest first. A slip in another case is none, so it matches its level."""
    common = sorted(label for label, count in counts.items() if count >= least)
    common.sort(key=counts.__getitem__, reverse=True)
    totals: Counter[str] = Counter()
    usual: dict[str, str] = {}
    for label in common:
        totals[label.casefold()] += counts[label]
        usual.setdefault(label.casefold(), label)
    merged = {key for key, label in usual.items() if counts[label] >= (1 - _SLIPS) * totals[key]}
    levels = [
        label for label in common if (key := label.casefold()) not in merged or usual[key] == label
    ]
    return tuple(levels[:MAX_LEVELS])
