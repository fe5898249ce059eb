"""Dates as people write them: 2024-01-31T10:00Z, 31.01.2024, 1/31/24 5:00 PM, Jan 31, 2024.

A cell is a day and perhaps a time, which are read apart because each repeats more than the whole.
This is plain Python, because the threads of Polars do not survive a fork.
"""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.calendar import DAY, summer_offset
from rosenblatt.tables.durations import clock_seconds
from rosenblatt.tables.words import CLOCK, MONTH, MONTHS

#: Finds the time at the end of a cell, in lower case and with single spaces.
TIME = r"(?:t|,? | at )[0-9]{1,3}:.*$|t[0-9]{4}.*$"
#: The commonest spellings, which libraries read many times faster than the general rules do.
ISO = r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:]{6}[0-5][0-9](?:\.[0-9]{1,6})?Z?)?"

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = rf"([0-9]{{1,4}}|{MONTH})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/. ]|[.,] |[年月])"
_DAY = re.compile(rf"{_WEEKDAY}{_PART}({_GAP}){_PART}(?:{_GAP}{_PART})?[日月]?")
_COMPACT_DAY = re.compile(r"((?:1[89]|2[01])[0-9]{2})()([0-9]{2})([0-9]{2})")
# Abbreviations such as CST name several zones, so such times stay on their own clock.
_ZONE = r" ?(?:(z|utc|gmt)?(?:([-+][0-9]{2}):?([0-9]{2})?)?|[a-z]{2,3}t)"
_CLOCK = re.compile(rf"(?:t|,? | at ){CLOCK}{_ZONE}")
_COMPACT_CLOCK = re.compile(rf"t([0-9]{{2}})([0-5][0-9])([0-5][0-9](?:\.[0-9]+)?)?(){_ZONE}")
_TIME, _ISO = re.compile(TIME), re.compile(ISO)
_SERIAL = re.compile(r"[0-9]{1,8}(?:[.,][0-9]+)?")
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS.split(), 1)}
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_SERIAL_EPOCH = 25_569  # 1970-01-01 as spreadsheets count days
_SERIALS = (3654, 73_051)  # the years 1910 to 2099
_DATE_WORDS = {"date", "datetime", "dt", "dob", "datum", "fecha", "birthdate", "birthday", "日期"}
_BIRTH_WORDS = {"birth", "birthdate", "birthday", "born", "dob", "geburtsdatum", "nacimiento"}


def split_date(text: str) -> tuple[str, str]:
    """The texts of a cell's day and of its time."""
    text = " ".join(text.lower().split())
    return (text[: time.start()], time[0]) if (time := _TIME.search(text)) else (text, "")


def read_day(text: str, spelling: Spelling) -> int | None:
    """Microseconds from 1970 to the day. One that needs an order is None if there is none."""
    if spelling.date_numbers == "serial" and _SERIAL.fullmatch(text):
        [moment] = from_numbers(np.array([float(text.replace(",", "."))]), "serial")
        return None if np.isnat(moment) else int(moment.astype(np.int64))
    if found := _DAY.fullmatch(text) or _COMPACT_DAY.fullmatch(text.removesuffix(".0")):
        with suppress(ValueError):
            day = datetime.date(*_year_month_day(*found.groups(""), spelling=spelling))
            return (day.toordinal() - _EPOCH) * DAY * 10**6
    return None


def _year_month_day(*parts: str, spelling: Spelling) -> tuple[int, int, int]:
    """Parts that make no date give a 0, or a `ValueError`."""
    a, gap, b, c = parts
    a_month, b_month = _MONTH_NUMBERS.get(a[:3]), _MONTH_NUMBERS.get(b[:3])
    dotted = gap == "."
    if len(a) == 4 and not a_month and 1 <= len(c) <= 2:
        return int(a), b_month or int(b), int(c)
    if not c:
        if dotted:  # 2024.01 is a number
            return 0, 0, 0
        year, month = (a, b) if len(a) == 4 and len(b) == 2 else (b, a)
        plausible = len(year) == 4 and (a_month or 1800 <= int(year) <= 2200)
        return int(year) if plausible else 0, a_month or int(month), 1
    last = spelling.last_year
    full = {4: int(c), 2: last - (last - int(c)) % 100}.get(len(c), 0)
    if a_month and len(b) <= 2:
        return full, a_month, int(b)
    if b_month and len(a) <= 2:
        return full, b_month, int(a)
    is_version = dotted and len(c) != 4 and len(a + b) != 4  # 1.2.10
    if len(a) > 2 or len(b) > 2 or gap == " " or is_version:
        return 0, 0, 0
    first, second = int(a), int(b)
    shown = "dmy" if first > 12 or first == second or dotted else "mdy" if second > 12 else ""
    order = spelling.date_order or shown
    return full if order else 0, *((second, first) if order == "dmy" else (first, second))


def _read_clock(text: str) -> tuple[float, int | None]:
    """Seconds since midnight, or NaN; and the offset from UTC, if one is written."""
    if not (found := _CLOCK.fullmatch(text) or _COMPACT_CLOCK.fullmatch(text)):
        return math.nan if text else 0, None
    hours, minutes, seconds, half, utc, zone_hours, zone_minutes = found.groups()
    offset = 0 if utc else None
    if zone_hours:
        offset = int(zone_hours) * 3600 + int(zone_hours[0] + (zone_minutes or "0")) * 60
    return clock_seconds(hours, minutes, seconds, half), offset


def read_time(text: str, spelling: Spelling) -> int | None:
    """Microseconds from midnight UTC to the time, which is local midnight if the text is empty."""
    seconds, offset = _read_clock(text)
    if not seconds <= DAY:
        return None
    shift = spelling.utc_offset if offset is None else offset
    return math.floor(seconds * 1e6 + 1e-4) - shift * 10**6


def read_dates(texts: Sequence[str], spelling: Spelling) -> np.ndarray:
    """Times in UTC, as ``datetime64[us]``; NaT where a cell is not a date in that spelling."""
    if all(map(_ISO.fullmatch, filter(None, texts))):
        with suppress(ValueError):
            times = np.array([text.removesuffix("Z") for text in texts], "datetime64[us]")
            shift = spelling.utc_offset and [spelling.utc_offset * ("Z" not in t) for t in texts]
            return times - np.asarray(shift, "timedelta64[s]")
    day_of, time_of = (cache(partial(read, spelling=spelling)) for read in (read_day, read_time))
    parts = ((day_of(day), time_of(time)) for day, time in map(split_date, texts))
    moments = [None if day is None or time is None else day + time for day, time in parts]
    return np.array(moments, "datetime64[us]")


def in_either_order(texts: Sequence[str], spelling: Spelling) -> np.ndarray:
    """Which cells are dates, with the day or the month first."""
    day, month = (read_dates(texts, replace(spelling, date_order=o)) for o in ("dmy", "mdy"))
    return ~(np.isnat(day) & np.isnat(month))


def shown_order(days: Iterable[str]) -> tuple[str, str | None]:
    """The order that most days need; failing that, the first that could be read either way."""
    spellings = [Spelling(date_order=order) for order in ("dmy", "mdy", "")]
    needs: Counter[str] = Counter()
    either = None
    for text in days:
        day, month, plain = (read_day(text, spelling) for spelling in spellings)
        if day != month and plain is not None:
            needs["dmy" if plain == day else "mdy"] += 1
        elif day is not None and month is not None and day != month:
            either = either or text
    return ("dmy" if needs["dmy"] > needs["mdy"] else "mdy", None) if needs else ("", either)


def written_offset(texts: Iterable[str]) -> int:
    """The offset from UTC of the clock on which dates are written; 0 if they name none."""
    offsets = (_read_clock(split_date(text)[1])[1] for text in texts)
    return summer_offset(np.array([offset for offset in offsets if offset is not None]))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def last_year(name: str) -> int:
    """The latest year that two digits can mean in this column: nobody is born in the future."""
    return datetime.date.today().year if _words(name) & _BIRTH_WORDS else Spelling.last_year


def has_date_name(name: str) -> bool:
    words = _words(name)
    # Sales to date, and steps a day, are amounts.
    return words == {"day"} or (bool(words & _DATE_WORDS) and "to" not in words)


def number_form(name: str, values: np.ndarray, spelling: Spelling) -> str:
    """How the numbers under a date's name are dates, if they all are: "compact" or "serial"."""
    if spelling.unit or not has_date_name(name) or not len(present := values[values == values]):
        return ""
    # Amounts, and counts of days since some date, are seldom all this large.
    form = "compact" if present[0] > _SERIALS[1] else "serial"
    likely = np.median(present) > 20_000 and not np.isnat(from_numbers(present, form)).any()
    return form if likely else ""


def from_numbers(values: np.ndarray, form: str) -> np.ndarray:
    """``datetime64[us]`` from numbers such as 45322 or 20240131; NaT where one is no date."""
    values = values.astype(np.float64)
    if form == "serial":
        valid = (values >= _SERIALS[0]) & (values < _SERIALS[1])
        seconds = np.round((np.where(valid, values, 0) - _SERIAL_EPOCH) * DAY).astype(np.int64)
        return np.where(valid, seconds.astype("datetime64[s]"), np.datetime64("NaT", "us"))
    distinct, positions = np.unique(values, return_inverse=True)
    days = [read_day(str(value), Spelling()) for value in distinct.tolist()]
    return np.array(days, "datetime64[us]")[positions]
