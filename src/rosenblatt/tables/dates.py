"""Dates as people write them: 2024-01-31T10:00Z, 31.01.2024, 1/31/24 5:00 PM, Jan 31, 2024."""

import polars as pl

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.calendar import summer_offset
from rosenblatt.tables.numbers import clock_seconds
from rosenblatt.tables.words import CLOCK, MONTH, MONTHS

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_PART = rf"([0-9]{{1,4}}|{MONTH})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/. ]|[.,] |[年月])"
# Abbreviations such as CST name several zones, so such times stay on their own clock.
_ZONE = r" ?(?:(z|utc|gmt)?(?:([-+][0-9]{2}):?([0-9]{2})?)?|[a-z]{2,3}t)"
_DATE = (
    rf"^{_WEEKDAY}{_PART}({_GAP}){_PART}(?:{_GAP}{_PART})?[日月]?(?:(?:t|,? | at ){CLOCK}{_ZONE})?$"
)
_GROUPS = "a gap b c hours minutes seconds half utc zone_hours zone_minutes"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(MONTHS.split(), 1)}
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}


def _split(text: pl.Series) -> pl.DataFrame:
    spaced = text.str.to_lowercase().str.replace_all(r"\s+", " ")
    parts = spaced.str.extract_groups(_DATE).struct.rename_fields(_GROUPS.split()).struct.unnest()
    first_three = pl.col("a", "b").str.head(3)
    months = first_three.replace_strict(_MONTH_NUMBERS, default=None, return_dtype=pl.Int32)
    return parts.with_columns(
        months.name.suffix("_month"),
        pl.col("a", "b", "c").str.len_bytes().fill_null(0).name.suffix("_size"),
        pl.col("a", "b", "c").cast(pl.Int32, strict=False),
    )


def _day(order: str) -> pl.Expr:
    """The date from its three parts. One that needs an order is null if none is given."""
    a, b, c, a_month, b_month = map(pl.col, ("a", "b", "c", "a_month", "b_month"))
    a_size, b_size, c_size = map(pl.col, ("a_size", "b_size", "c_size"))
    year = pl.when(c_size == 4).then(c).when(c_size == 2).then((c + 31) % 100 + 1969)
    dotted = pl.col("gap") == "."
    # 1.2.10 is a version, and 2024.01 a number.
    numeric = ~dotted | (c_size == 4) | ((a_size == 2) & (b_size == 2))
    month_only = (c_size == 0) & ~dotted

    def spelt(year: pl.Expr, month: pl.Expr, day: pl.Expr | int) -> pl.Expr:
        return year * 10_000 + pl.when(month <= 12).then(month) * 100 + day

    day_first, month_first = spelt(year, b, a), spelt(year, a, b)
    plain = pl.when((a > 12) | (a == b) | dotted).then(day_first).when(b > 12).then(month_first)
    digits = (
        pl.when((a_size == 4) & a.is_not_null() & c_size.is_between(1, 2))
        .then(spelt(a, b.fill_null(b_month), c))
        .when(month_only & (a_size == 4) & (b_size == 2) & a.is_between(1800, 2200))
        .then(spelt(a, b, 1))
        .when(month_only & (b_size == 4))
        .then(spelt(b, a_month.fill_null(pl.when(b.is_between(1800, 2200)).then(a)), 1))
        .when(a_month.is_not_null() & (b_size <= 2))
        .then(spelt(year, a_month, b))
        .when(b_month.is_not_null() & (a_size <= 2))
        .then(spelt(year, b_month, a))
        .when(numeric & (a_size <= 2) & (b_size <= 2) & (pl.col("gap") != " "))
        .then(
            {"dmy": day_first, "mdy": month_first, "": plain, "any": plain.otherwise(day_first)}[
                order
            ]
        )
    )
    return digits.cast(pl.String).str.zfill(8).str.to_date("%Y%m%d", strict=False)


def _offset() -> pl.Expr:
    hours = pl.col("zone_hours")
    size = (
        hours.cast(pl.Int64).abs() * 3600 + pl.col("zone_minutes").cast(pl.Int64).fill_null(0) * 60
    )
    signed = pl.when(hours.str.starts_with("-")).then(-size).otherwise(size)
    return signed.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))


def _parse_iso(text: pl.Series) -> pl.Series | None:
    """The commonest spellings, many times faster than by the general pattern."""
    size = text.str.len_bytes()
    if size.min() != size.max() or size.max() not in _ISO_FORMATS:
        return None
    if not text.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:]{6}[0-5][0-9])?$").all():
        return None
    spaced = text.str.replace("T", " ", literal=True)
    return spaced.str.to_datetime(_ISO_FORMATS[size.drop_nulls()[0]], time_unit="us", strict=False)


def parse_dates(text: pl.Series, spelling: Spelling, either_order: bool = False) -> pl.Series:
    """Times in UTC, without a zone; null where a cell is not a date in that spelling."""
    if (times := _parse_iso(text)) is not None:
        return (times.dt.epoch("us") - spelling.utc_offset * 10**6).cast(pl.Datetime("us"))
    distinct = text.drop_nulls().unique()
    clock = clock_seconds(*map(pl.col, ("hours", "minutes", "seconds", "half"))).fill_null(0)
    micros = (
        _day("any" if either_order else spelling.date_order).cast(pl.Int64) * 86_400 * 10**6
        + (pl.when(clock <= 86_400).then(clock) * 1e6 + 1e-4).floor().cast(pl.Int64)
        - _offset().fill_null(spelling.utc_offset) * 10**6
    )
    values = _split(distinct).select(micros).to_series()
    found = text.replace_strict(distinct, values, default=None, return_dtype=pl.Int64)
    return found.cast(pl.Datetime("us"))


def shown_order(text: pl.Series) -> tuple[str, int | None]:
    """The order that most dates need; failing that, the first row that could be read either way."""
    if _parse_iso(text) is not None:
        return "", None
    distinct = text.drop_nulls().unique(maintain_order=True)
    day, month, plain = _split(distinct).select(_day(o).alias(o or "_") for o in ("dmy", "mdy", ""))
    needs_order = day.ne_missing(month)
    day_first, month_first = ((needs_order & (plain == read)).sum() for read in (day, month))
    if day_first or month_first:
        return "dmy" if day_first > month_first else "mdy", None
    either = distinct.filter(day != month)
    return "", text.index_of(either[0]) if len(either) else None


def written_offset(text: pl.Series) -> int:
    """The offset from UTC of the clock on which dates are written; 0 if they name none."""
    offsets = _split(text.gather_every(len(text) // 2000 + 1)).select(_offset()).to_series()
    return summer_offset(offsets.drop_nulls().to_numpy())
