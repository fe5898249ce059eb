"""Finds columns that alone nearly determine the target, as one made from it does."""

from typing import Any

import numpy as np

from rosenblatt.model.schema import Schema
from rosenblatt.tables.names import listed
from rosenblatt.tables.words import MISSING

_NEARLY = 0.05  # of the error of a guess that knows nothing
_FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS = 10_000, 2_000_000


def table_notes(schema: Schema, features: np.ndarray, y: np.ndarray, classes: Any) -> list[str]:
    """Warnings about the target, which holds class indices or floats (rows, targets)."""
    notes, labels = [], [] if classes is None else classes.tolist()
    if markers := [label for label in labels if str(label).lower() in MISSING]:
        notes.append(
            f"{listed(markers)} is taken as a class. If it means that the target is unknown, "
            f"leave those rows out, as --missing {markers[0]!r} does."
        )
    size = min(len(y), max(200, min(_MOST_ROWS, _MOST_CELLS // len(schema.features))))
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
    whole_rows = np.nan_to_num(np.column_stack([features, y]), nan=np.pi)
    distinct = np.sort(np.unique(whole_rows, axis=0, return_index=True)[1])
    found = []
    for feature, values in zip(schema.features, whole_rows.T, strict=False):
        fine = len(np.unique(values)) > max(_FEWEST_ROWS, len(distinct) / 4)
        rows = distinct if fine else slice(None)
        if _determines(values[rows], y[rows]):
            found.append(feature.column)
    return list(dict.fromkeys(found))


def _determines(values: np.ndarray, y: np.ndarray) -> bool:
    if len(y) < _FEWEST_ROWS:
        return False
    order = np.argsort(values, kind="stable")
    y, gaps = y[order], np.diff(values[order], prepend=-np.inf, append=np.inf)
    guess = y[np.arange(len(y)) + np.where(gaps[:-1] <= gaps[1:], -1, 1)]
    if y.dtype.kind == "f":
        return bool(np.mean((guess - y) ** 2) < _NEARLY * 2 * y.var())
    chance = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    return bool(chance * len(y) >= 10 and np.mean(guess != y) < _NEARLY * chance)
