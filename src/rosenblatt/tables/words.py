"""The words and patterns that give a text cell a meaning.

The patterns are valid both for Python's `re` and for Polars.
"""

import datetime
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

_MARKERS = (
    r"na n/a n.a. n.a #n/a #na <na> nan -nan nat null (null) none nil missing \n ? - -- --- – — . "
    "#div/0! #value! #ref! #num! #name? #null! #nv"
)
#: Missing among numbers, dates or booleans, in any case. In a text column each is a level.
MISSING = frozenset(_MARKERS.split()) | {""}

_PAIRS = (
    {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0},
    {"true": 1.0, "false": 0.0, "t": 1.0, "f": 0.0},
)
TRUTH = {**_PAIRS[0], **_PAIRS[1], "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}

CURRENCY = r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪₫₴₦฿￥]|Rs\.?|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)"
CLOCK = r"([0-9]{1,3}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?([AaPp][Mm])?"
MONTHS = "january february march april may june july august september october november december"
MONTH = "(?:" + "|".join(f"{month}|{month[:3]}" for month in MONTHS.split()) + "|sept)"

_DIGIT_LED = re.compile(
    rf"[-+−(]? ?(?:{CURRENCY}\s?)?[-+−(]?[.,]?\d|(?i:(?:[a-z]{{3,9}},? (?:\d+ )?)?{MONTH}\W+\d)"
)
_DATE_LIKE = re.compile(
    rf"(?i){MONTH}|\d[-/.年]\s?\d+[-/.月]|\d{{4}}[-/年]\d|\d/\d{{4}}|\d{{8}}t\d{{4}}"
)


def may_be_number_or_date(text: str) -> bool:
    """A quick test that spares most text columns the full parsers."""
    return _DIGIT_LED.match(text) is not None


def may_be_date(text: str) -> bool:
    return _DATE_LIKE.search(text) is not None


def mostly_digit_led(counts: Mapping[str, int]) -> bool:
    """Whether cells, with how often each occurs, could be numbers or dates with some strays."""
    cells = {text: count for text, count in counts.items() if text.lower() not in MISSING}
    digit_led = [count for text, count in cells.items() if may_be_number_or_date(text)]
    few_words = len(cells) - len(digit_led) <= 3 < len(digit_led)
    return few_words or sum(digit_led) * 2 >= max(1, sum(cells.values()))


def are_booleans(texts: Collection[str], missing: Collection[str] = ()) -> bool:
    """Whether distinct cells are all yes and no, or all true and false, bar missing ones."""
    if len(texts) > 100:
        return False
    words = {text.lower() for text in texts} - MISSING - set(missing)
    # One initial alone, such as F, is more likely a category's level.
    if not words or (len(words) == 1 and len(min(words)) == 1):
        return False
    return any(words <= pair.keys() for pair in _PAIRS) or words <= {"yes", "no", "true", "false"}


def tidy(text: str) -> str:
    """Drop what a reader cannot see: padding, no-break spaces, and how accents are composed."""
    text = text.strip()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_text(value: Any, decimal: str = ".") -> str:
    """The text of any scalar, empty if it is missing. 3 and 3.0 are both "3"."""
    if isinstance(value, str):
        return tidy(str.__str__(value))
    if is_missing(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, bytes):
        return tidy(value.decode(errors="backslashreplace"))
    if isinstance(value, float | np.floating):
        number = float(value)
        whole = abs(number) < 1e16 and number.is_integer()
        return str(int(number)) if whole else repr(number).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return tidy(str(value))
