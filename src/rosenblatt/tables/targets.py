"""Targets in memory whose types are not yet numbers or labels."""

import datetime
from typing import Any

import numpy as np

from rosenblatt.tables.cells import is_from, to_cells
from rosenblatt.tables.words import is_missing


def plain_target(y: Any) -> Any:
    """Durations as seconds, and the bands of ``pd.cut`` as text. Any other target is unchanged."""
    if y is None or np.isscalar(y):
        return y
    values = np.asarray(y)
    if values.dtype.kind not in "mO" or not values.ndim:
        return y
    flat = values.ravel()
    first = next((cell for cell in flat if not is_missing(cell)), None)
    if is_from("pandas", first, "Interval"):
        labels = [None if is_missing(cell) else str(cell) for cell in flat]
        return np.array(labels, object).reshape(values.shape)
    if isinstance(first, datetime.timedelta | np.timedelta64):
        cells = to_cells("y", flat)
        return cells.values.reshape(values.shape) if cells.form == "number" else y
    return y
