"""Weighted scores. scikit-learn's would check their input each time, at more than their cost."""

from typing import Any, NamedTuple

import numpy as np

#: For each measure, the model's figure and the baseline's.
Scores = dict[str, tuple[float, float]]
LOWER_IS_BETTER = (
    "log_loss",
    "rmse",
    "mae",
    "poisson_deviance",
    "gamma_deviance",
    "tweedie_deviance",
)


def mean(by_row: np.ndarray, weight: np.ndarray) -> Any:
    """Over the first axis. A matrix product would leave BLAS's threads spinning against ours."""
    return np.einsum("r,r...->...", weight, by_row) / weight.sum()


def r2(predicted: np.ndarray, y: np.ndarray, weight: np.ndarray, constant: Any = np.nan) -> float:
    """The mean over the targets. One that does not vary scores ``constant``."""
    error, variance = (mean((guess - y) ** 2, weight) for guess in (predicted, mean(y, weight)))
    varies = np.ptp(y, axis=0) > 0
    return float(np.mean(np.where(varies, 1 - error / np.where(varies, variance, 1), constant)))


def balanced_accuracy(predicted: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
    """Classes are indices, and -1 is one that the model lacks."""
    totals, hits = np.bincount(y + 1, weight), np.bincount(y + 1, weight * (predicted == y))
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


class Ranking(NamedTuple):
    """The distinct probabilities, falling, and the weight of each class's rows at each."""

    chances: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, chance: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> Ranking:
        # Rounding keeps ties that 1 − (1 − p) would break.
        distinct, ranks = np.unique(-chance.round(12), return_inverse=True)
        return cls(-distinct, *(np.bincount(ranks, weight * on) for on in (positive, ~positive)))

    def roc_auc(self) -> float:
        """The probability that a positive row outranks a negative one. Ties count half."""
        _, positives, negatives = self
        pairs = negatives.sum() * positives.sum()
        above = positives.cumsum() - positives / 2
        return float((negatives * above).sum() / pairs) if pairs else np.nan

    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision with each one as the threshold."""
        _, positives, negatives = self
        precision = positives.cumsum() / (positives + negatives).cumsum()
        return float(mean(precision, positives)) if positives.any() else np.nan
