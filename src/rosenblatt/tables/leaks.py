"""Finds columns that alone nearly determine the target, as one made from it does."""

from typing import Any

import numpy as np

from rosenblatt.model.schema import Schema
from rosenblatt.tables.names import listed
from rosenblatt.tables.words import MISSING

_NEARLY = 0.05  # of the error of a guess that knows nothing
_FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS = 10_000, 2_000_000
_BLOCK_CELLS = 100_000  # studied at a time, which then stay in cache


def table_notes(schema: Schema, features: np.ndarray, y: np.ndarray, classes: Any) -> list[str]:
    """Warnings about the target, which holds class indices or floats (rows, targets)."""
    notes, labels = [], [] if classes is None else classes.tolist()
    if markers := [label for label in labels if str(label).lower() in MISSING]:
        notes.append(
            f"{listed(markers)} is taken as a class. If it means that the target is unknown, "
            f"leave those rows out, as --missing {markers[0]!r} does."
        )
    size = min(len(y), max(100, min(_MOST_ROWS, _MOST_CELLS // len(schema.features))))
    rows = np.random.default_rng(0).choice(len(y), size, replace=False)
    if telling := telling_columns(schema, features[rows], y.reshape(len(y), -1)[rows, 0]):
        notes.append(
            f"{'Each of ' * (len(telling) > 1)}{listed(telling)} alone nearly determines the "
            "target. If it will not be known when you predict, "
            "leave it out with --ignore, or ignore_features in Python."
        )
    return notes


def telling_columns(schema: Schema, features: np.ndarray, y: np.ndarray) -> list[str]:
    """``y`` holds class indices or floats, and the rows must be in random order.

    Each row is held out in turn, and given the target of the row nearest in the column. A
    column that merely tells rows apart, as an ID does, gains nothing that way.
    """
    # A repeated row would find its own copy.
    whole_rows = np.column_stack([features, y])
    whole_rows += 0.0  # minus zero is zero
    whole_rows[np.isnan(whole_rows)] = np.pi
    firsts: dict[bytes, int] = {}
    for at, row in enumerate(whole_rows):
        firsts.setdefault(row.tobytes(), at)
    distinct, size = list(firsts.values()), max(1, _BLOCK_CELLS // len(y))
    columns, found = whole_rows.T[: len(schema.features)], []
    for start in range(0, len(columns), size):
        block = np.ascontiguousarray(columns[start : start + size])
        ordered = np.sort(block, axis=1)
        counts = 1 + np.count_nonzero(ordered[:, 1:] != ordered[:, :-1], axis=1)
        fine, telling = counts > max(_FEWEST_ROWS, len(distinct) / 4), np.zeros(len(block), bool)
        telling[fine] = _determine(block[fine].take(distinct, axis=1), y[distinct])
        telling[~fine] = _determine(block[~fine], y)
        found += [schema.features[start + at].column for at in np.flatnonzero(telling)]
    return list(dict.fromkeys(found))


def _determine(columns: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether each line of ``columns`` nearly determines the target."""
    if len(y) < _FEWEST_ROWS:
        return np.zeros(len(columns), bool)
    with np.errstate(over="ignore"):  # an infinite gap is still the wider one
        order, gaps = columns.argsort(axis=1), np.diff(np.sort(columns, axis=1))
    tied = (gaps == 0).any(axis=1)  # only these need the slower sort, to keep their random order
    order[tied] = columns[tied].argsort(axis=1, kind="stable")
    ordered = y[order]
    steps = np.diff(ordered) ** 2 if y.dtype.kind == "f" else np.diff(ordered) != 0
    inner = np.where(gaps[:, :-1] <= gaps[:, 1:], steps[:, :-1], steps[:, 1:])
    errors = (inner.sum(axis=1) + steps[:, 0] + steps[:, -1]) / len(y)
    if y.dtype.kind == "f":
        return errors < _NEARLY * 2 * y.var()
    chance = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    return (chance * len(y) >= 10) & (errors < _NEARLY * chance)
