"""Weighted scores. scikit-learn's would check their input each time, at more than their cost."""

from typing import Any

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


def roc_auc(chance: np.ndarray, positive: np.ndarray, weight: np.ndarray) -> float:
    """The probability that a positive row outranks a negative one. Ties count half."""
    # Rounding keeps ties that 1 − (1 − p) would break.
    ranks = np.unique(chance.round(12), return_inverse=True)[1]
    negatives, positives = (np.bincount(ranks, weight * side) for side in (~positive, positive))
    pairs = negatives.sum() * positives.sum()
    return (
        float((positives * (negatives.cumsum() - negatives / 2)).sum() / pairs) if pairs else np.nan
    )
