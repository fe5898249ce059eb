"""Times of day and durations, as seconds: 10:30, 1:05 PM, 1h 5m, 2 days 03:00:00, PT1H5M."""

import math
import re
from collections.abc import Mapping

from rosenblatt.tables.calendar import DAY
from rosenblatt.tables.words import CLOCK

_UNITS = {
    7 * DAY: "w|wks?|weeks?",
    DAY: "d|days?",
    3600: "h|hrs?|hours?",
    60: "m|mins?|minutes?",
    1: "s|secs?|seconds?",
}
_AMOUNTS = "".join(
    rf"(?:([0-9]{{1,9}}(?:[.,][0-9]+)?) ?(?:{names})(?![a-su-z])\.?(?:t|,? )?)?"
    for names in _UNITS.values()
)
_DURATION = re.compile(rf"(?ai)(-)?(?:pt?)?{_AMOUNTS}(?:(\+)?{CLOCK})?")


def clock_seconds(hours: str, minutes: str | None, seconds: str | None, half: str | None) -> float:
    """Seconds since midnight, from the four groups of the `CLOCK` pattern."""
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    return hour * 3600 + int(minutes or 0) * 60 + float(seconds or 0)


def _parts(text: str) -> dict[int, float]:
    """The seconds that a duration has in each unit, with 0 for a clock. Empty if it is none."""
    if not (found := _DURATION.fullmatch(text)):
        return {}
    minus, *amounts, plus, hours, minutes, seconds, half = found.groups()
    sign = -1 if minus else 1
    parts = {
        unit: sign * unit * float(amount.replace(",", "."))
        for unit, amount in zip(_UNITS, amounts, strict=True)
        if amount
    }
    if hours:
        # pandas writes minus one hour as -1 days +23:00:00.
        parts[0] = (1 if plus else sign) * clock_seconds(hours, minutes, seconds, half)
    return parts


def duration_seconds(text: str) -> float:
    """NaN if the text is no time of day or duration."""
    return sum(parts.values()) if (parts := _parts(text)) else math.nan


def are_durations(counts: Mapping[str, int]) -> bool:
    """Whether most cells are. Amounts in one unit, such as 5m, are left as numbers in that unit."""
    read = [(parts, count) for text, count in counts.items() if (parts := _parts(text))]
    units = {unit for parts, _ in read for unit in parts}
    most = sum(count for _, count in read) * 2 > sum(counts.values())
    return most and (0 in units or len(units) > 1)
