"""Numbers such as -200 or 9999 that may stand for a missing one."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rosenblatt.tables.names import listed

_FEWEST_REPEATS = 3
_FEWEST_OTHER_VALUES = 5
_LIKE_A_MARKER = re.compile(r"-?9{2,}[89]?(\.9+)?|-[1-9]0*")
#: How far from the other values a marker stands, in multiples of their range.
_FAR, _FAR_IF_LIKE_A_MARKER = 5.0, 0.5


def find_marker(values: Any) -> tuple[str, int] | None:
    """A repeated least or greatest number that stands far from the rest, and its count."""
    values = np.asarray(values).ravel()
    for end in _ends(values):
        count = int(np.count_nonzero(values == end))
        # Zero is a true amount far more often than not.
        if count < _FEWEST_REPEATS or end == 0 or not np.isfinite(end):
            continue
        rest = values[(values != end) & np.isfinite(values)]
        if not len(rest):
            continue
        low, high, text = float(rest.min()), float(rest.max()), f"{end:.15g}"
        gap = max(low - float(end), float(end) - high)
        far = _FAR_IF_LIKE_A_MARKER if _LIKE_A_MARKER.fullmatch(text) else _FAR
        if gap > far * (high - low) and len(np.unique(rest)) >= _FEWEST_OTHER_VALUES:
            return text, count
    return None


def _ends(values: np.ndarray) -> tuple[Any, ...]:
    if values.dtype.kind not in "iuf" or not len(values):
        return ()
    return np.fmin.reduce(values), np.fmax.reduce(values)


def marker_notes(
    columns: Mapping[str, Any], target: str | None = None, remedy: str = "give --missing={}"
) -> list[str]:
    """Sentences that point out likely markers, the target's first. `remedy` takes the marker."""
    found = {name: marker for name, values in columns.items() if (marker := find_marker(values))}
    # What stands far off in one column is a marker too where it ends a wider one.
    for text in {text for text, _ in found.values() if _LIKE_A_MARKER.fullmatch(text)}:
        for name in columns.keys() - found.keys():
            values = np.asarray(columns[name]).ravel()
            if float(text) in _ends(values):
                found[name] = text, int(np.count_nonzero(values == float(text)))
    found = {name: found[name] for name in columns if name in found}
    advice = f"If it marks a missing value, {remedy}."
    notes = []
    if target in found:
        text, count = found.pop(target)
        notes.append(
            f"The target {target!r} is {text} in {count:,} rows, far from its other values, and is "
            f"learnt as a true value. {advice.format(text)}"
        )
    for text in dict.fromkeys(text for text, _ in found.values()):
        counts = {name: count for name, (marker, count) in found.items() if marker == text}
        notes.append(
            f"{text} stands far from the other values of {listed(list(counts))}, in "
            f"{sum(counts.values()):,} cells. {advice.format(text)}"
        )
    return notes
