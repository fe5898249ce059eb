"""Numbers as people write them: 1,234.5, 1.234,5, (12), 81%, $5, 12 kg, 10:30, 1h 5m.

A cell is its number, if it has one, and the rest of its text. This is plain Python, because the
threads of Polars do not survive a fork.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.durations import are_durations, duration_seconds
from rosenblatt.tables.words import CURRENCY, MISSING, tidy

#: The unit of times of day and of durations, which are read as seconds.
SECONDS = ":"


def _pattern(decimal: str) -> str:
    if decimal == ".":
        # The second kind of grouping is the Indian one: 12,34,567.
        grouped = "(?:[, '][0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3}"
    else:
        grouped = "(?:[. '][0-9]{3})+"
    whole, mark = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{grouped})", re.escape(decimal)
    return rf"[-+]?(?:(?:{whole})(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"


#: A well-formed number, by decimal mark.
PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
#: A run of digits and marks, which may or may not be well formed.
DIGITS = r"(?:[0-9]+(?:[.,'][0-9]+| [0-9]{3}\b)*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
ASCII = {chr(0xFEE0 + ord(sign)): sign for sign in "0123456789.,-+%()"}
ASCII |= dict.fromkeys("\u00a0\u202f\u2009", " ") | {"−": "-", "–": "-", "’": "'"}

_WELL_FORMED = {decimal: re.compile(pattern) for decimal, pattern in PATTERNS.items()}
_ASCII = str.maketrans(ASCII)
_CURRENCY = re.compile(CURRENCY)
# The 5 of i5 is part of a word.
_FIRST_NUMBER = re.compile(rf"(^[-+] ?)?({CURRENCY} ?)?(?:(?(2)|(?<![\w.,]))({DIGITS}))")
_ACCOUNTED = re.compile(r"\(([0-9.,].*)\)|([0-9.,].*)-")
_INFINITE = re.compile(r"(?ai)[-+]?inf(?:inity)?")
_UNIT = re.compile(r"[^\s\d]{1,12}|[a-z./]{1,8} [a-z.]{1,8}|(?i:sq\.? [a-z.]{1,8})")


def read_number(text: str, spelling: Spelling) -> tuple[float, str]:
    """The number of a cell without padding, or NaN; and its text beyond that and the usual unit."""
    if spelling.missing and text.lower() in spelling.missing:
        return math.nan, ""
    value, rest = _split(text if text.isascii() else text.translate(_ASCII), spelling)
    if value != value:
        return value, "" if text.lower() in MISSING else tidy(text)
    if spelling.missing and value in marked_numbers(spelling.missing):
        return math.nan, ""
    return value, rest


def marked_numbers(missing: tuple[str, ...]) -> list[float]:
    """Those markers of a missing cell that are numbers, such as -999."""
    numbers = []
    for marker in missing:
        with suppress(ValueError):
            numbers.append(float(marker))
    return numbers


def _split(text: str, spelling: Spelling) -> tuple[float, str]:
    unit, decimal = spelling.unit, spelling.decimal
    if unit == SECONDS:
        return duration_seconds(text), ""
    well_formed = _WELL_FORMED[decimal].fullmatch
    bare = text.removeprefix(unit) if text.startswith(unit) else text.removesuffix(unit).rstrip(" ")
    if well_formed(bare) or well_formed(bare := _bare(text, unit)):
        value = _value(bare, decimal)
        if unit != "%":
            return value, ""
        # Among percentages a bare 0.5 is a fraction, but a bare 50 may be either.
        if "%" in text:
            return _value(bare, decimal, percent=True), ""
        return (value, "") if abs(value) <= 1 else (value / 100, "without %")
    if _INFINITE.fullmatch(bare):
        return float(bare), ""
    found = _FIRST_NUMBER.search(text)
    if not found or not well_formed(found[3]):
        return math.nan, ""
    value = _value((found[1] or "") + found[3], decimal, percent=unit == "%")
    before, after = text[: found.start()] + (found[2] or ""), text[found.end() :]
    return value, tidy(f"{before.strip()} {after.strip()}")


def _value(number: str, decimal: str, percent: bool = False) -> float:
    digits = number.replace(",", "") if decimal == "." else number.replace(".", "")
    digits = digits.replace(",", ".").replace(" ", "").replace("'", "")
    if not percent:
        return float(digits)
    # Shifting the point in the text gives exactly the number that 0.815 would.
    return float(digits) / 100 if "e" in digits.lower() else float(digits + "e-2")


def _bare(text: str, unit: str) -> str:
    """Remove the unit, and put the sign of accountants' (12) and 12- in front."""
    sign = unit or ((currency := _CURRENCY.search(text)) and currency[0])
    if sign and sign in text:
        before, _, after = (part.strip(" ") for part in text.partition(sign))
        if before + after == "-" and _CURRENCY.fullmatch(unit):
            return "0"  # the accounting format's zero
        if not (before[-1:].isdigit() and after[:1].isdigit()):
            text = before + after
    if text.endswith(("-", ")")) and (accounted := _ACCOUNTED.fullmatch(text)):
        return f"-{accounted[1] or accounted[2]}"
    return text


def is_unit(rest: str) -> bool:
    """Whether the text beside a number is short enough for a unit, unlike High Street."""
    return _UNIT.fullmatch(rest) is not None


def find_unit(counts: Mapping[str, int], decimal: str) -> str:
    """The usual unit of cells, given how often each occurs; `SECONDS` for times; or nothing."""
    if are_durations(counts):
        return SECONDS
    units: Counter[str] = Counter()
    spelling = Spelling(decimal)
    for text, count in counts.items():
        value, rest = read_number(text, spelling)
        if value != value:
            continue
        if not rest and (currency := _CURRENCY.search(text)):
            rest = currency[0]
        rest = "%" if rest == "( %)" else rest
        if is_unit(rest):
            units[rest] += count
    unit = max(sorted(units), key=units.__getitem__, default="")
    # A word beside a few numbers is odd; beside most, it is their unit.
    is_sign = unit == "%" or _CURRENCY.fullmatch(unit)
    return unit if is_sign or units[unit] * 2 > sum(counts.values()) else ""
