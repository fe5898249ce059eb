"""Dropout masks that depend on a seed and the step alone, so a recorded step needs no generator."""

from collections.abc import Sequence

import numpy as np
import torch

from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.ops import Tensor


def step_keys(first: int, count: int) -> np.ndarray:
    """A random odd int32 for each step, whichever step the sequence is entered at."""
    words = np.random.Philox(key=0, counter=first).random_raw(4 * count)[::4]  # four to a count
    return (words | np.uint64(1)).astype(np.uint32).view(np.int32)


class Dropout:
    """Multiplicative hashing: each cell has a fixed random number, which meets the step's key."""

    def __init__(
        self, rate: float, seeds: Sequence[int], rows: int, widths: list[int], ops: TorchOps
    ) -> None:
        shape = (rows, sum(widths))
        cells = [np.random.default_rng(s).integers(-(2**31), 2**31, shape, np.int32) for s in seeds]
        self._cells = torch.tensor(np.array(cells), device=ops.device)
        self._threshold, self._boost = int(rate * 2**32) - 2**31, 1.0 / (1.0 - rate)
        self._widths, self._ops = widths, ops

    def factors(self, key: Tensor) -> Sequence[Tensor]:
        """For each hidden layer, (members, rows, units) of zero or 1 / (1 − rate)."""
        kept = self._cells * key >= self._threshold
        return self._ops.where(kept, self._boost, 0.0).split(self._widths, dim=2)
