"""Passes of the perceptron rule: which rows are visited, when to stop, which weights to keep."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rosenblatt.backends.cpu.perceptron.units import Units, Weights, order_by_content
from rosenblatt.training.holdout import draw_folds

# Whole-number weights count as repeats until a pass would be this many times as long.
_MOST_REPEATS = 8
# A pass counts towards `n_iter_no_change` in proportion to its multiply-adds, up to this many.
_FULL_PASS = 200_000


def hold_out(
    labels: NDArray, row_weights: NDArray | None, fraction: float, seed: int
) -> tuple[NDArray, NDArray]:
    """Split the rows that have any weight into those to train on and those to validate on."""
    rows = np.arange(len(labels)) if row_weights is None else np.flatnonzero(row_weights)
    folds = (
        draw_folds(rows, labels[rows], 1, fraction, np.random.default_rng(seed))
        .sparing(rows, labels[rows])
        .folds
    )
    held = np.flatnonzero(folds == 0)
    if len(held) < 2:
        message = f"{len(rows)} rows are too few to hold any out, so early stopping is skipped."
        warnings.warn(message, stacklevel=3)
        held = held[:0]
    return np.delete(rows, held), rows[held]


def plan_visits(
    X: Any, labels: NDArray, rows: NDArray, row_weights: NDArray | None, shuffle: bool
) -> tuple[NDArray, NDArray | None]:
    """Return the rows that a pass visits, and the factor on each row's step, if there is one.

    In given order, a weight scales its row's step. Shuffling starts from an order fixed by the
    rows' contents, and visits a row of weight 3 three times. The model is then the same however
    the table is sorted, and whether its rows are weighted or written out again.
    """
    if not shuffle:
        return rows, row_weights
    rows = order_by_content(X, labels, rows)
    if row_weights is None:
        return rows, None
    rows = rows[row_weights[rows] != 0]
    counts = row_weights[rows]
    if (counts > 0).all() and (counts % 1 == 0).all() and counts.mean() <= _MOST_REPEATS:
        return np.repeat(rows, counts.astype(np.intp)), None
    return rows, row_weights


def patience_for(n_iter_no_change: int, multiply_adds: int) -> int:
    """Return how many passes without progress end training, given the cost of one.

    The criterion of a few rows jumps about until the very pass that separates them, so five
    passes say nothing about them. They cost next to nothing too, so small data gets more.
    """
    return max(n_iter_no_change, n_iter_no_change * _FULL_PASS // multiply_adds)


def predict_codes(scores: NDArray) -> NDArray[np.intp]:
    """Pick the class with the highest score; a single score of zero means the first class."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


@dataclass
class Pocket:
    """Keeps the most accurate weights that it is offered, and the latest among equals."""

    X: Any
    labels: NDArray
    row_weights: NDArray
    best: Weights | None = None
    best_accuracy: float = -np.inf

    def offer(self, weights: Weights) -> float:
        """Return the accuracy of these weights, and keep them unless they are worse."""
        right = predict_codes(self.X @ weights.coef.T + weights.intercept) == self.labels
        accuracy = float(self.row_weights @ right / (self.row_weights.sum() or 1))
        if accuracy >= self.best_accuracy:
            self.best, self.best_accuracy = weights, accuracy
        return accuracy


@dataclass
class Training:
    """One run of training. Its curves and weights can be read after an interrupt too.

    Attributes
    ----------
    tol, patience
        Stop after ``patience`` passes in a row that fail to beat the best so far by ``tol``.
    pocket
        Is offered the weights after each pass.
    watch_pocket
        Measure progress by the pocket's accuracy, not by the criterion per row.
    after_pass
        Is called with this object after each pass.
    """

    units: Units
    tol: float | None
    patience: int
    pocket: Pocket | None = None
    watch_pocket: bool = False
    history: list[Weights] | None = None
    after_pass: Callable[[Training], None] | None = None
    criteria: list[float] = field(default_factory=list)
    mistakes: list[int] = field(default_factory=list)
    accuracies: list[float] = field(default_factory=list)
    passes_without_progress: int = 0
    _best: float = np.inf

    def run(self, max_iter: int) -> None:
        """Train until a stopping rule holds, or for ``max_iter`` passes."""
        watched = self.pocket or self.after_pass or self.history is not None
        while len(self.criteria) < max_iter and not self.stopped:
            # Short passes run many to a call, but never past the first that `tol` could end on.
            allowed = max_iter - len(self.criteria)
            if self.tol is not None:
                allowed = min(allowed, self.patience - self.passes_without_progress)
            criteria, mistakes = self.units.train(1 if watched else allowed)
            if not (np.isfinite(criteria).all() and self.units.finite()):
                raise ValueError(
                    "Training diverged: the scores grew past the largest floating-point number. "
                    "Lower eta0, or scale the columns, with StandardScaler for example."
                )
            self.criteria += criteria.tolist()
            self.mistakes += mistakes.tolist()
            if watched:
                self._observe()
            if self.watch_pocket:
                self._note_progress([-self.accuracies[-1]])
            elif self.tol is not None:
                self._note_progress((criteria / self.units.visits).tolist())

    @property
    def converged(self) -> bool:
        """Whether the last pass made no mistake."""
        return self.mistakes[-1:] == [0]

    @property
    def stopped(self) -> bool:
        """Whether no more passes are called for."""
        stalled = self.tol is not None and self.passes_without_progress >= self.patience
        return stalled or (self.converged and self.units.rule.rests_when_right)

    def result(self) -> Weights:
        """Return the weights to predict with."""
        return (self.pocket and self.pocket.best) or self.units.answer()

    def _observe(self) -> None:
        weights = self.units.answer()
        if self.pocket:
            self.accuracies.append(self.pocket.offer(weights))
        if self.history is not None:
            self.history.append(weights)
        if self.after_pass:
            self.after_pass(self)

    def _note_progress(self, losses: list[float]) -> None:
        for loss in losses:
            better = loss < self._best - (self.tol or 0)
            self.passes_without_progress = 0 if better else self.passes_without_progress + 1
            self._best = min(self._best, loss)
