"""The Gregorian calendar in integer arithmetic, for one number or an array of them."""

from typing import Any

import numpy as np

DAY = 86_400


def summer_offset(offsets: np.ndarray) -> int:
    """The one offset from UTC that stands for a column's clock.

    It is the greatest of the common ones, so that a local midnight never falls on the day before.
    """
    return int(np.quantile(offsets, 0.9, method="higher")) if len(offsets) else 0


def calendar_parts(seconds: Any) -> dict[str, Any]:
    """The calendar features of whole seconds since 1970 on the column's own clock.

    Only +, -, *, // and % are used, and from the year 1 on every operand is non-negative, so a
    graph whose division truncates computes the same.
    """
    # Years that start on 1 March end with the leap day. Day 0 is 1 March of the year 0.
    seconds = seconds + 719_468 * DAY
    days = seconds // DAY
    century = (days * 4 + 3) // 146_097
    of_century = (days * 4 + 3) % 146_097 // 4
    since_march = (of_century * 4 + 3) % 1461 // 4
    year = (of_century * 4 + 3) // 1461
    months = (since_march * 5 + 2) // 153
    next_year = months // 10
    # `(3 - x % 4) // 3` is 1 where 4 divides x, and `(100 - year) // 100` where the year is 0.
    leap = (3 - year % 4) // 3 - (100 - year) // 100 * (1 - (3 - century % 4) // 3)
    return {
        "weekday": (days + 2) % 7,
        "month": (months + 2) % 12 + 1,
        "hour": seconds % DAY // 3600,
        "day of month": since_march - (months * 153 + 2) // 5 + 1,
        "day of year": since_march + 60 + leap - next_year * (leap + 365),
    }
