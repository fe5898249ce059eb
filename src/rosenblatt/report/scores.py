"""A model's scores, beside those of a guess that ignores every column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

#: For each measure, the model's figure and the baseline's.
Scores = dict[str, tuple[float, float]]
_LEAST_PROBABILITY = 1e-7


class Outcomes(NamedTuple):
    """For each row, what scoring needs. Classes are indices, and -1 is one the model lacks."""

    y: np.ndarray
    weight: np.ndarray
    predicted: np.ndarray
    likelihood: np.ndarray  # the probability given to the true class; empty if there are none
    n_classes: int

    @classmethod
    def of(
        cls, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray, probabilities: bool
    ) -> "Outcomes":
        if y.dtype.kind == "f":
            return cls(y, weight, outputs.ravel(), np.zeros(0), 0)
        likelihood = outputs[np.arange(len(y)), y] * (y >= 0) if probabilities else np.zeros(0)
        return cls(y, weight, outputs.argmax(axis=1), likelihood, outputs.shape[1])

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        y, weight, predicted, likelihood = (np.concatenate([p[i] for p in parts]) for i in range(4))
        return cls(y, weight, predicted, likelihood, parts[0].n_classes)

    def mean(self, by_row: np.ndarray) -> float:
        return float(np.average(by_row, weights=self.weight))

    def loss(self) -> float:
        """The RMSE or the log loss; without probabilities, the share of mistakes."""
        if not self.n_classes:
            return self.mean((self.predicted - self.y) ** 2) ** 0.5
        if not len(self.likelihood):
            return self.mean(self.predicted != self.y)
        return self.mean(-np.log(np.maximum(self.likelihood, _LEAST_PROBABILITY)))


def best_guess(y: np.ndarray, weight: np.ndarray, n_classes: int) -> list[float]:
    """The share of each class, or the mean."""
    if not n_classes:
        return [float(np.average(y, weights=weight))]
    totals = np.bincount(y[y >= 0], weight[y >= 0], n_classes)
    return (totals / totals.sum()).tolist()


def _guessed(outcomes: Outcomes, guess: Sequence[float]) -> Outcomes:
    y, shares = outcomes.y, np.array(guess)
    if not outcomes.n_classes:
        return outcomes._replace(predicted=np.full(len(y), shares[0]))
    return outcomes._replace(
        predicted=np.full(len(y), shares.argmax()), likelihood=shares[y] * (y >= 0)
    )


def baseline_facts(y: np.ndarray, weight: np.ndarray, held: np.ndarray) -> dict[str, Any]:
    """The best guess on a table, and its scores on the ``held`` rows, as JSON data."""
    n_classes = 0 if y.dtype.kind == "f" else int(y.max()) + 1
    guess = best_guess(y, weight, n_classes)
    blank = Outcomes(y[held], weight[held], np.zeros(0), np.zeros(0), n_classes)
    return {"guess": guess, "scores": _measures(_guessed(blank, guess)) if len(held) else {}}


def score(outcomes: Outcomes, guess: Sequence[float] | None = None) -> Scores:
    """Without a ``guess`` from training, the baseline is the best one on these very rows."""
    guess = guess or best_guess(outcomes.y, outcomes.weight, outcomes.n_classes)
    baseline = _measures(_guessed(outcomes, guess))
    return {name: (value, baseline[name]) for name, value in _measures(outcomes).items()}


def _measures(outcomes: Outcomes) -> dict[str, float]:
    y, weight, predicted, likelihood, n_classes = outcomes
    if not n_classes:
        rmse, variance = outcomes.loss(), outcomes.mean((y - outcomes.mean(y)) ** 2)
        r2 = 1 - rmse**2 / variance if np.ptp(y) else np.nan
        return {"r2": r2, "rmse": rmse, "mae": outcomes.mean(np.abs(predicted - y))}
    totals, hits = np.bincount(y + 1, weight), np.bincount(y + 1, weight * (predicted == y))
    measures = {
        "accuracy": outcomes.mean(predicted == y),
        "balanced_accuracy": float(np.mean(hits[totals > 0] / totals[totals > 0])),
    }
    if len(likelihood):
        measures["log_loss"] = outcomes.loss()
    if len(likelihood) and n_classes == 2:
        measures["roc_auc"] = _area_under_roc(y[y >= 0], likelihood[y >= 0], weight[y >= 0])
    return measures


def _area_under_roc(y: np.ndarray, likelihood: np.ndarray, weight: np.ndarray) -> float:
    """The chance that a row of the second class outranks one of the first. Ties count half."""
    # Rounding keeps ties that 1 − (1 − p) would break.
    ranks = np.unique(np.where(y, likelihood, 1 - likelihood).round(12), return_inverse=True)[1]
    first, second = np.bincount(ranks, weight * (y == 0)), np.bincount(ranks, weight * y)
    pairs = first.sum() * second.sum()
    return float(second @ (first.cumsum() - first / 2) / pairs) if pairs else np.nan
