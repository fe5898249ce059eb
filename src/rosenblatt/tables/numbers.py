"""Numbers as people write them: 1,234.5, 1.234,5, (12), 81%, $5, 12 kg, 10:30."""

import re

import polars as pl

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.words import CLOCK, CURRENCY

_SUFFIX = rf" ?(?:%|{CURRENCY}|°[CF]?|[kmc]?[gm]|lbs?)| [\p{{L}}][\p{{L}}/²³]{{0,11}}\.?"
_UNIT = rf"^[-+(]? ?({CURRENCY})|[0-9)]({_SUFFIX})\)?$"


def _pattern(decimal: str) -> str:
    group = "[, ']" if decimal == "." else "[. ']"
    # The second kind of grouping is the Indian one: 12,34,567.
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    )
    if decimal == ",":
        whole = whole.rpartition("|")[0]
    mark = re.escape(decimal)
    return rf"^[-+]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def _normal(text: pl.Series) -> pl.Series:
    """Use ASCII for digits, spaces, minus signs and apostrophes."""
    if not text.str.contains(r"[^ -~]").any():
        return text
    wide = {chr(0xFEE0 + ord(sign)): sign for sign in "0123456789.,-+%()"}
    spaces = dict.fromkeys("\u00a0\u202f\u2009", " ")
    return text.str.replace_many({**wide, **spaces, "−": "-", "–": "-", "’": "'"})


def _bare(text: pl.Series, unit: str) -> pl.Series:
    """Remove the unit, and put the sign of accountants' (12) and 12- in front."""
    sign = re.escape(unit).replace("\\ ", " ") if unit else CURRENCY
    if re.fullmatch(CURRENCY, unit):
        text = text.str.replace(rf"^(?:{sign} *-|- *{sign})$", "0")  # the accounting format's zero
    text = text.str.replace(rf" *{sign} *", "")
    if text.str.contains(r"[-)]$").any():
        text = text.str.replace(r"^(?:\(([0-9.,].*)\)|([0-9.,].*)-)$", "-${1}${2}")
    return text


def find_unit(text: pl.Series) -> str:
    """The commonest unit beside the numbers, ":" for times of day, or the empty string."""
    text = _normal(text)
    if (text.str.contains(f"^{CLOCK}$").sum() or 0) * 2 > text.count():
        return ":"
    found = text.str.extract_groups(_UNIT).struct.unnest()
    units = found[:, 0].fill_null(found[:, 1]).drop_nulls().str.strip_chars()
    if units.is_empty():
        return ""
    unit = units.mode().sort()[0]
    # A word beside a few numbers is a stray; beside most, it is their unit.
    is_sign = unit == "%" or re.fullmatch(CURRENCY, unit)
    return unit if is_sign or (units == unit).sum() * 2 > text.count() else ""


def decimal_evidence(text: pl.Series, unit: str) -> tuple[int, int, pl.Series]:
    """Count the cells that need a decimal point, and a comma; mark those either would read."""
    marked = text.str.contains("[.,，．]")
    if not marked.any():
        return 0, 0, marked
    bare = _bare(_normal(text), unit)
    point, comma = (bare.str.contains(_PATTERNS[decimal]) for decimal in ".,")
    either = point & comma & bare.str.contains("[.,]")
    return int((point & ~comma).sum()), int((comma & ~point).sum()), either


def parse_numbers(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Float64 values, null where a cell is not a number in that spelling."""
    if spelling.unit == ":":
        return _parse_clock(text)
    if spelling.unit:
        return _parse_dressed(text, spelling)
    # Beside decimal commas, a point becomes something that the cast refuses.
    plain = text if spelling.decimal == "." else text.str.replace_many({",": ".", ".": "_"})
    values = plain.cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        rest = (values.is_null() & text.is_not_null()).arg_true()
        values = values.scatter(rest, _parse_dressed(text.gather(rest), spelling))
    return values.fill_nan(None)


def _parse_dressed(text: pl.Series, spelling: Spelling) -> pl.Series:
    text = _normal(text)
    bare = _bare(text, spelling.unit)
    marks = {" ": "", "'": "", ",": "", ".": ""} | {spelling.decimal: "."}
    digits = bare.str.replace_many(marks)
    values = digits.cast(pl.Float64, strict=False)
    valid = bare.str.contains(_PATTERNS[spelling.decimal])
    if spelling.unit == "%":
        signed = text.str.contains("%", literal=True)
        # Among percentages a bare 0.5 is a fraction, but a bare 50 may be either.
        valid &= signed | (values.abs() <= 1)
        # Shifting the point in the text gives exactly the number that 0.815 would.
        hundredths = (digits + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
        values = hundredths.zip_with(signed.fill_null(False), values)
    return pl.select(pl.when(valid).then(values)).to_series().alias(text.name)


def _parse_clock(text: pl.Series) -> pl.Series:
    hours, minutes, seconds, half = text.str.extract_groups(f"^{CLOCK}$").struct.unnest()
    values = clock_seconds(pl.lit(hours), pl.lit(minutes), pl.lit(seconds), pl.lit(half))
    return pl.select(values).to_series().alias(text.name)


def clock_seconds(hours: pl.Expr, minutes: pl.Expr, seconds: pl.Expr, half: pl.Expr) -> pl.Expr:
    """Seconds since midnight, from the four groups of the `CLOCK` pattern."""
    hour = hours.cast(pl.Int64)
    after_noon = (half.str.to_lowercase() == "pm").cast(pl.Int64)
    hour = (hour % 12 + 12 * after_noon).fill_null(hour)
    return hour * 3600 + minutes.cast(pl.Int64) * 60 + seconds.cast(pl.Float64).fill_null(0)
