"""Each row's predictive distribution. The formulas serve an array and a graph alike.

A row's error is a scale, which follows its prediction, times a scaled error. Small networks give
the quantiles of that at `LEVELS`, and held-out rows say where among those a level really lies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rosenblatt.maths.features import ramp, soft_clip
from rosenblatt.maths.ops import NUMPY, Tensor
from rosenblatt.model.layers import require, require_array
from rosenblatt.model.network import Network

_LOWER_LEVELS = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35])
LEVELS = np.concatenate([_LOWER_LEVELS, [0.5], 1 - _LOWER_LEVELS[::-1]])
_LEAST_GAP = 1e-6  # between two quantiles of the scaled error, so that they never cross


@dataclass
class Distribution:
    knots: np.ndarray  # (count, targets): rising predictions
    scales: np.ndarray  # (count, targets): the scale of errors at each, and straight between them
    quantiles: (
        np.ndarray
    )  # (targets, an odd number of levels), to which the networks' mean is added
    # (count, targets), sorted: where held-out rows fell, in steps from quantile to quantile.
    positions: np.ndarray
    members: list[Network] = field(default_factory=list)

    def _along(self, predictions: Tensor, rises: np.ndarray) -> Tensor:
        lengths = np.maximum(np.diff(self.knots, axis=0), 1e-300)
        return ramp(NUMPY, np.expand_dims(predictions, 1), self.knots[:-1], lengths, rises).sum(
            axis=1
        )

    def scale(self, predictions: Tensor) -> Tensor:
        return self.scales[0] + self._along(predictions, np.diff(self.scales, axis=0))

    def inputs(self, predictions: Tensor) -> list[Tensor]:
        """What the networks take after the encoded row: its prediction's rank, and its distance
        from zero in scales, where a floor or a mass of zeros would cut the errors off."""
        rank = self._along(predictions, np.full_like(self.knots[1:], 2 / (len(self.knots) - 1))) - 1
        distance = np.minimum(np.abs(predictions) / self.scale(predictions), 1e6)
        return [rank.astype(np.float32), soft_clip(NUMPY, distance, 8.0).astype(np.float32)]

    def _steps(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The median, (rows, targets, 1), and the positive steps from each quantile to the next."""
        quantiles, each = outputs + self.quantiles, np.eye(self.quantiles.shape[1])
        median = np.einsum("rtk,kj->rtj", quantiles, each[:, [len(each) // 2]])
        return median, np.maximum(np.einsum("rtk,kj->rtj", quantiles, np.diff(each)), _LEAST_GAP)

    def locate(self, outputs: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The positions of scaled errors. Past the last quantile, a step is that side's width."""
        median, steps = self._steps(outputs)
        below, above = (side.sum(axis=2) for side in np.split(steps, 2, axis=2))
        beyond = errors - median[:, :, 0] + below  # the lowest quantile
        within = ramp(NUMPY, beyond[:, :, None], steps.cumsum(axis=2) - steps, steps, 1.0).sum(
            axis=2
        )
        return (
            within + np.minimum(beyond, 0) / below + np.maximum(beyond - below - above, 0) / above
        )

    def position_of(self, level: float) -> np.ndarray:
        """The split-conformal rank, counted from the nearer end."""
        count, tail = len(self.positions), min(level, 1 - level)
        if not 0 < level < 1:
            raise ValueError(f"A quantile must be between 0 and 1, such as 0.9, not {level}.")
        if (count + 1) * 2 * tail < 1 - 1e-9:
            raise ValueError(
                f"A tail of {tail:g}, as for a coverage of {1 - 2 * tail:g}, needs at least "
                f"{math.ceil(0.5 / tail - 1 - 1e-6)} held-out rows, and this model had {count}. "
                "Ask for less coverage, or train on more rows."
            )
        rank = max(math.floor((count + 1) * tail + 1e-9), 1)
        return self.positions[rank - 1 if level < 0.5 else count - rank]

    def read(self, predictions: Tensor, outputs: Tensor, levels: Sequence[float]) -> Tensor:
        """(rows, targets, levels), from the networks' mean outputs, (rows, targets, `LEVELS`)."""
        positions = np.array([self.position_of(level) for level in levels]).T[:, None]
        step = np.arange(self.quantiles.shape[1] - 1)[:, None]
        lower, past = step < len(step) // 2, np.maximum(positions - len(step), 0)
        taken = np.clip(positions - step, 0, 1) + np.where(
            lower, np.minimum(positions, 0) - 1, past
        )
        median, steps = self._steps(outputs)
        errors = median + np.einsum("rtk,tkl->rtl", steps, taken)
        return np.expand_dims(predictions, 2) + np.expand_dims(self.scale(predictions), 2) * errors

    def check(self, targets: int) -> None:
        knots, levels = max(len(self.knots), 2), self.quantiles.shape[-1] // 2 * 2 + 1
        shapes = {"knots": (knots, targets), "scales": (knots, targets)}
        shapes |= {
            "quantiles": (targets, max(levels, 3)),
            "positions": (len(self.positions), targets),
        }
        for name, shape in shapes.items():
            require_array(name, getattr(self, name), shape, np.float64)
            require(np.isfinite(getattr(self, name)).all(), f"the {name} are not finite")
        for member in self.members:
            require(
                member.n_outputs == self.quantiles.size, "a network does not give the quantiles"
            )
