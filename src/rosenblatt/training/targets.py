"""A table's targets as the networks see them."""

from typing import NamedTuple

import numpy as np


class Targets(NamedTuple):
    """How values become training targets: class indices as they are, numbers standardised."""

    n_classes: int  # 0 for regression
    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray | float = -np.inf
    high: np.ndarray | float = np.inf

    def encode(self, y: np.ndarray) -> np.ndarray:
        if self.n_classes:
            return np.ascontiguousarray(y, np.int32)
        scaled = (np.clip(y, self.low, self.high) - self.centre) / self.spread
        return np.ascontiguousarray(scaled, np.float32)


def choose_targets(y: np.ndarray, n_classes: int) -> Targets:
    """``y`` holds class indices, or float64 values of shape (rows, targets)."""
    if n_classes:
        return Targets(n_classes, np.zeros(1), np.ones(1))
    # One wild value would take up the whole scale. Only those far outside all the rest are moved.
    few = min(max(1, len(y) // 2000), (len(y) - 1) // 2)
    low, high = np.partition(y, [few, len(y) - 1 - few], axis=0)[[few, len(y) - 1 - few]]
    margin = np.where((high > low) & (len(y) >= 20), 3 * (high - low), np.inf)
    low, high = low - margin, high + margin
    tamed = np.clip(y, low, high)
    spread = tamed.std(axis=0)
    return Targets(0, tamed.mean(axis=0), np.where(spread > 0, spread, 1.0), low, high)
