"""Checks the targets, weights and groups that come with a raw table."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from rosenblatt.maths.heads import LARGEST_TARGET, MOST_CLASSES
from rosenblatt.tables.cells import is_from
from rosenblatt.tables.frames import Table
from rosenblatt.tables.parts import LARGEST_WEIGHT


def _absent(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values != values
    # Comparing pandas' NA gives NA again, which is neither true nor false.
    same = [cell is not None and cell == cell for cell in values.ravel().tolist()]
    return np.array([x is not True and x is not np.True_ for x in same]).reshape(values.shape)


def complete(values: Any, rows: int, what: str, first: int = 0) -> np.ndarray:
    """An array with a value for every row. Messages count the rows from ``first``."""
    array = np.asarray(values)
    if array.ndim == 0 or len(array) != rows:
        raise ValueError(f"The table has {rows} rows, but {what} has shape {array.shape}.")
    if len(gaps := np.flatnonzero(_absent(array).reshape(rows, -1).any(axis=1))):
        listed = ", ".join(map(str, first + gaps[:10])) + (", ..." if len(gaps) > 10 else "")
        raise ValueError(
            f"{what} is missing (NaN or None) in {len(gaps)} row(s), counting from 0: {listed}. "
            "Leave those rows out, or fill them in."
        )
    return array


def misaligned(X: Any, beside: dict[str, Any]) -> list[str]:
    """Notes on pandas objects whose index holds the labels of that of ``X`` in another order."""
    if not is_from("pandas", X, "DataFrame"):
        return []
    return [
        f"X and {name} have the same index in another order, and rows are matched by position. "
        f"To match them by label, pass {name}.loc[X.index]."
        for name, values in beside.items()
        if is_from("pandas", values, "Series", "DataFrame")
        and not values.index.equals(X.index)
        and set(values.index) == set(X.index)
    ]


def class_labels(y: np.ndarray) -> np.ndarray:
    y = column_or_1d(y, warn=True)
    if y.dtype.kind == "f":
        check_array(y, ensure_2d=False, input_name="y")
    if y.dtype == object and all(isinstance(label, str) for label in y):
        return y
    if y.dtype == object and all(isinstance(label, bool) for label in y):
        return y.astype(bool)
    check_classification_targets(y)
    return y


def find_classes(labels: np.ndarray) -> np.ndarray:
    # Sorting Python strings is slow, so only the distinct ones are sorted.
    distinct = np.array(list(set(labels)), object) if labels.dtype == object else labels
    classes = np.unique(distinct)
    if len(classes) < 2:
        raise ValueError(f"The target has 1 class, {classes.tolist()[0]!r}; it needs at least two.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"The target has {len(classes)} classes, and the limit is {MOST_CLASSES}. "
            "If it is a quantity, use regression."
        )
    return classes


def quantities(y: np.ndarray) -> np.ndarray:
    """float64 (rows, targets)."""
    y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    if np.abs(y).max() > LARGEST_TARGET:
        raise ValueError(f"The target holds a value too large: beyond {LARGEST_TARGET:g}.")
    return y.reshape(len(y), -1)


def row_weights(
    values: Any, rows: int, what: str = "sample_weight", dtype: Any = float, signed: bool = False
) -> np.ndarray:
    """A contiguous array with a weight for each row, from that or from one number."""
    weight = (
        np.full(rows, values) if np.ndim(np.asarray(values)) == 0 else complete(values, rows, what)
    )
    weight = usable_weights(weight, what, dtype=dtype, signed=signed)
    if not weight.any():
        raise ValueError(f"{what} must have at least one non-zero weight; all are zero.")
    return weight


def usable_weights(
    weight: np.ndarray, what: str, first: int = 0, dtype: Any = float, signed: bool = False
) -> np.ndarray:
    """Within the limit, and not negative unless ``signed``. Messages count rows from ``first``."""
    weight = check_array(weight, ensure_2d=False, dtype=dtype, order="C", input_name=what)
    if weight.ndim != 1:
        raise ValueError(f"{what} must be one-dimensional, not of shape {weight.shape}.")
    if not signed and (weight < 0).any():
        position = first + (weight < 0).argmax()
        raise ValueError(f"Negative values in {what}, first at position {position}.")
    if abs(value := float(weight[at := np.abs(weight).argmax()])) > LARGEST_WEIGHT:
        raise ValueError(
            f"{what} is {value:g} at position {first + at}, beyond the limit of "
            f"{LARGEST_WEIGHT:g}. Divide all the weights by one number."
        )
    return weight


def select_rows(table: Table, rows: np.ndarray) -> Table:
    def column(position: int) -> Any:
        cells = table.column(position)
        if isinstance(cells, list | tuple):
            return [cells[row] for row in rows]
        return cells.take(rows) if hasattr(cells, "take") else cells[rows]

    return Table(table.names, table.named, len(rows), column)
