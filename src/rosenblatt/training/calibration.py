"""What held-out predictions say of the whole ensemble: its loss, its sharpness and its errors.

A held-out row has only a few judges, members that did not train on it, while users get the mean
of all members. The members' own noise falls as 1/members, so a figure is measured for one judge
and for their mean, and carried on in 1/members to the ensemble's size.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.features import SMALLEST_PROBABILITY, sharpen

_SHARPNESS_RANGE = (0.3, 3.0)
_SHARPNESS_PRIOR = 4.0  # pulls towards 1, about as strongly as a few dozen rows would
_DOUBT = 2.0  # standard errors


def clearly_worse(change: np.ndarray) -> bool:
    """Whether both kinds of `HeldOut.row_losses` have risen by more than chance explains.

    Two unsettled judges can err in opposite ways on every row, and carrying that on flatters the
    ensemble by more than any standard error over rows shows. So the measured loss must agree.
    """
    return bool((change.mean(axis=1) > _DOUBT * change.std(axis=1) / change.shape[1] ** 0.5).all())


class HeldOut(NamedTuple):
    outputs: np.ndarray  # (judges, rows, outputs)
    y: np.ndarray  # class indices, or (rows, targets)
    weight: np.ndarray  # (rows,), with mean 1
    members: int

    def carried_on(self, figure: Callable[[np.ndarray], Any], together: Any = None) -> Any:
        """Estimate ``figure`` of the mean of all members, from ``together``, the judges' own."""
        judges = len(self.outputs)
        together = figure(self.outputs.mean(axis=0)) if together is None else together
        if judges == self.members:
            return together
        alone = np.mean([figure(outputs) for outputs in self.outputs], axis=0)
        return together + (together - alone) * (1 / judges - 1 / self.members) / (1 - 1 / judges)

    def mean(self, by_row: np.ndarray) -> Any:
        return np.einsum("r,r...->...", self.weight, by_row) / len(by_row)

    def squared_error(self, outputs: np.ndarray) -> np.ndarray:
        return self.mean((outputs - self.y) ** 2)

    def accuracy(self, probabilities: np.ndarray) -> float:
        return self.mean(probabilities.argmax(axis=1) == self.y)

    def best_sharpness(self, probabilities: np.ndarray) -> float:
        """Newton's method on the log loss, which is convex in the sharpness."""
        logs = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY)).T.astype(
            np.float32, order="C"
        )
        chosen, prior = logs[self.y, np.arange(len(self.y))], _SHARPNESS_PRIOR / len(self.y)
        sharpness = 1.0
        for _ in range(10):
            p = np.exp(np.float32(sharpness) * logs)
            p /= p.sum(axis=0)
            expected = (p * logs).sum(axis=0)
            slope = self.mean(expected - chosen) + prior * (sharpness - 1)
            curvature = self.mean((p * (logs - expected) ** 2).sum(axis=0)) + prior
            step = float(np.clip(slope / curvature, -0.3, 0.3))
            sharpness = float(np.clip(sharpness - step, *_SHARPNESS_RANGE))
            if abs(step) < 0.02:
                break
        return sharpness

    def sharpness(self) -> float:
        estimate = np.exp(self.carried_on(lambda p: np.log(self.best_sharpness(p))))
        return float(np.clip(estimate, *_SHARPNESS_RANGE))

    def losses(self, outputs: np.ndarray, sharpness: float | None = None) -> np.ndarray:
        """Each row's mean squared error, or its log loss, by default at the best sharpness."""
        if self.y.ndim > 1:
            return ((outputs - self.y) ** 2).mean(axis=1)
        sharpened = sharpen(outputs, sharpness or self.best_sharpness(outputs))
        return -np.log(np.maximum(sharpened[np.arange(len(self.y)), self.y], 1e-7))

    def row_losses(self) -> np.ndarray:
        """Weighted, (2, rows): as measured for the judges' mean, and carried on to the ensemble."""
        together = self.losses(self.outputs.mean(axis=0))
        return self.weight * np.stack([together, self.carried_on(self.losses, together)])

    def log_loss(self) -> float:
        """The ensemble's. On a few rows the carrying on is noisy, so it may halve it at most."""
        together, carried = self.row_losses().mean(axis=1)
        return float(max(carried, together / 2))

    def errors(self) -> np.ndarray:
        """The ensemble's mean squared error on each target."""
        floor = self.squared_error(self.outputs.mean(axis=0)) * len(self.outputs) / self.members
        return np.maximum(self.carried_on(self.squared_error), floor)

    def score(self) -> float:
        """Accuracy or R², as an estimator's ``score`` gives."""
        if self.y.ndim == 1:
            return float(np.clip(self.carried_on(self.accuracy), 0.0, 1.0))
        variance = self.squared_error(self.mean(self.y))
        return float(np.mean(1 - self.errors() / variance)) if variance.all() else np.nan

    def residuals(self) -> np.ndarray:
        """Sorted absolute errors, as they would be for the ensemble, (rows, targets)."""

        def quantiles(outputs: np.ndarray) -> np.ndarray:
            errors = np.abs(outputs - self.y)
            order = errors.argsort(axis=0)
            reached = np.cumsum(self.weight[order], axis=0)
            picks = [ends.searchsorted(np.arange(len(errors)) + 0.5) for ends in reached.T]
            ranked = np.take_along_axis(errors, order, axis=0)
            return np.take_along_axis(ranked, np.transpose(picks), axis=0)

        # The squared mean error falls with the members as a variance does, but minds outliers less.
        size = self.carried_on(lambda outputs: self.mean(np.abs(outputs - self.y)) ** 2)
        together = quantiles(self.outputs.mean(axis=0))
        shrink = size / (together.mean(axis=0) ** 2 + 1e-60)
        return together * np.sqrt(np.maximum(shrink, len(self.outputs) / self.members))
