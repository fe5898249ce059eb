"""A table's targets as training sees them: their head, their wild values, and their strata."""

from typing import Any

import numpy as np

from rosenblatt.maths.heads import Quantities
from rosenblatt.maths.losses import LOSSES

_FEWEST = 20  # rows, among which a value can be seen to stand apart


def _beyond(y: np.ndarray, few: int, ranges: float) -> np.ndarray:
    """(2, targets): so many ranges outside all but the ``few`` least and greatest values."""
    few = min(few, (len(y) - 1) // 2)
    low, high = np.partition(y, [few, len(y) - 1 - few], axis=0)[[few, len(y) - 1 - few]]
    margin = np.where((high > low) & (len(y) >= _FEWEST), ranges * (high - low), np.inf)
    return np.array([low - margin, high + margin])


def _outside(y: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return (y < limits[0]) | (y > limits[1])


def target_limits(y: np.ndarray) -> np.ndarray:
    """Where training holds the targets, since one mistyped value would take up the whole scale.

    Several large values are evidence of a long tail, so they are moved in only if they are absurd.
    """
    few = max(3, len(y) // 2000)
    absurd = _outside(y, _beyond(y, few, 10_000)).any(axis=0)
    return np.where(absurd, _beyond(y, few, 3), _beyond(y, 1, 10))


def wild_notes(y: np.ndarray, limits: np.ndarray) -> list[str]:
    if not len(wild := y[_outside(y, limits)]):
        return []
    return [
        f"The target is {wild[np.abs(wild).argmax()]:g} in a row, far beyond its other values. "
        "Training moves such values in, but the score counts them as they are."
    ]


def tail_rows(y: np.ndarray) -> np.ndarray:
    """The few rows whose errors can outweigh all the others, so that no score may miss them."""
    return _outside(y, _beyond(y, max(3, len(y) // 1000), 3)).sum(axis=1) > 0


def rank_strata(y: np.ndarray, size: int) -> np.ndarray:
    """Rows of neighbouring targets, ``size`` to a stratum, so that folds have alike targets."""
    strata = np.empty(len(y), np.int64)
    strata[np.argsort(-y[:, 0], kind="stable")] = np.arange(len(y)) // size
    return strata


def check_targets(y: np.ndarray, loss: str) -> None:
    if LOSSES[loss].link != "exp":
        return
    wrong, least = (y <= 0, "above zero") if loss == "gamma" else (y < 0, "of zero or more")
    if wrong.any():
        row = int(wrong.any(axis=1).argmax())
        raise ValueError(f"The loss {loss!r} needs targets {least}, but one is {y[row].min():g}.")


def quantities_head(y: np.ndarray, weight: np.ndarray, loss: str) -> Quantities:
    unit: Any = np.abs(y).max(axis=0)  # or squares might underflow
    unit[unit == 0] = 1.0
    centre, scale = (y / unit).mean(axis=0) * unit, (y / unit).std(axis=0) * unit
    if LOSSES[loss].link == "exp":
        centre, scale = np.zeros_like(centre), np.average(y, axis=0, weights=weight)
    floor = np.where(y.min(axis=0) >= 0, 0.0, -np.inf)
    return Quantities(centre, np.where(scale > 0, scale, unit), loss, floor)
