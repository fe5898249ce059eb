"""Finds the column that dates a table's rows."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from rosenblatt.model.derived import Timeline
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.calendar import DAY
from rosenblatt.tables.names import find_column

_YEAR = 365.25 * DAY
_ERAS = 4
_FEWEST_TIMES, _FEWEST_STEPS = 4, 20
_ATTRIBUTE = re.compile(
    r"(?i)birth|born|(?<![a-z])dob(?![a-z])|geb|naiss|nacim|built|founded|manufact|expir"
)
_PLAIN_DATE = re.compile(r"(?i)date|time|day|week|month|year|period")
# A counter's name, and the count after which it cannot be one that goes round, as hours do.
_COUNTERS = {
    "minute": 60,
    "hour": 24,
    "day": 31,
    "week": 53,
    "month": 12,
    "quarter": 4,
    "year": np.inf,
}
_COUNTERS |= dict.fromkeys(("t", "time", "timestamp", "timestep", "step", "period", "date"), 0)
_COUNTER_NAME = re.compile(
    rf"(?i)({'|'.join(_COUNTERS)})([\W_]?(no|num|number|id|idx|index|step))?"
)


def is_named_as_time(name: str) -> bool:
    return _COUNTER_NAME.fullmatch(name) is not None


def _counts_time(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers fill a range evenly, as a clock's do and durations do not."""
    if not (named := _COUNTER_NAME.fullmatch(name)) or (values % 1).any():
        return False
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_STEPS:
        return False
    if "time" in name.lower() and distinct[0] > 1e8:  # since 1970
        return True
    filled = len(distinct) * np.diff(distinct).min() / np.ptp(distinct)
    even = np.histogram(values, 4)[0].min() > len(values) / 8
    repeats = len(distinct) < len(values) and distinct[-1] <= _COUNTERS[named[1].lower()]
    return bool(filled > 0.5 and even and not repeats)


def _dates_rows(column: Column, values: np.ndarray) -> bool:
    present = values[values == values]
    if len(present) < 0.8 * len(values) or _ATTRIBUTE.search(column.name):
        return False
    if column.kind != "date":
        return column.kind == "number" and _counts_time(column.name, present)
    # Records are seldom kept for as long as people live.
    lifelong = np.ptp(present) > 30 * _YEAR and not _PLAIN_DATE.search(column.name)
    return len(np.unique(present)) >= _FEWEST_TIMES and not lifelong


def named_time(wanted: Any, names: list[str]) -> int | None:
    """The position of the column that ``time_column`` names, if it names one."""
    unnamed = wanted is None or wanted is False or wanted == "auto"
    return None if unnamed else find_column(wanted, names)


def find_timeline(
    schema: Schema, features: np.ndarray, wanted: Any
) -> tuple[Schema, np.ndarray, Timeline | None]:
    """Also leaves out the calendar features that would only give a row's date away."""
    own = {f.column: at for at, f in enumerate(schema.features) if not f.part}
    if (at := named_time(wanted, schema.names)) is not None:
        candidates = [column := schema.columns[at]]
        if (
            column.kind not in ("date", "number")
            or not np.nanstd(features[:, own[column.name]]) > 0
        ):
            raise ValueError(
                f"The time column {column.name!r} must hold dates or numbers that vary, but it is "
                f"read as {column.kind}{f' ({column.reason})' * bool(column.reason)}."
            )
    else:
        measured = [c for c in schema.used if wanted == "auto" and c.kind in ("date", "number")]
        named = [c for c in measured if c.kind == "date" or is_named_as_time(c.name)]
        candidates = [c for c in named if _dates_rows(c, features[:, own[c.name]])]
    if not candidates:
        return schema, features, None
    # An event comes after the dates that are attributes of it, and a date says more than a counter.
    first = max(
        candidates, key=lambda c: (c.kind == "date", np.nanmedian(features[:, own[c.name]]))
    )
    time = features[:, own[first.name]]
    others = [
        c
        for c in schema.used
        if c.kind == "date" or (is_named_as_time(c.name) and c.kind == "number")
    ]
    moving = [first] + [
        c for c in others if c is not first and _follows(features[:, own[c.name]], time)
    ]
    trimmed = {c.name: _seasons_only(c, features[:, own[c.name]]) for c in moving}
    kept = replace(schema, columns=tuple(trimmed.get(c.name, c) for c in schema.columns))
    features = features[:, [feature in kept.features for feature in schema.features]]
    own = {f.column: at for at, f in enumerate(kept.features) if not f.part}
    eras = np.unique(np.nanquantile(time, np.arange(1, _ERAS) / _ERAS, method="higher"))
    span = np.array([np.nanmin(time), np.nanmax(time)])
    return kept, features, Timeline(np.array([own[c.name] for c in moving], np.int64), span, eras)


def _follows(values: np.ndarray, time: np.ndarray) -> bool:
    both = np.isfinite(values + time)
    with np.errstate(all="ignore"):
        return both.sum() > 2 and bool(np.corrcoef(values[both], time[both])[0, 1] > 0.95)


def _seasons_only(column: Column, seconds: np.ndarray) -> Column:
    """A cycle that has come round only once cannot be told from a passing event."""
    span = np.nanmax(seconds) - np.nanmin(seconds)
    periods = {"hour": DAY, "weekday": 7 * DAY, "month": _YEAR}
    calendar = {
        p: seen for p, seen in column.calendar.items() if span > 1.9 * periods.get(p, np.inf)
    }
    return replace(column, calendar=calendar)
