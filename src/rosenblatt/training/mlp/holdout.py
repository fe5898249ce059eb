"""Chooses an MLP's validation rows, and scores its predictions for them."""

import math

import numpy as np

from rosenblatt.backends import Engine
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.metrics import mean, r2
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.learning import Recipe, Rows


def split(
    data: Rows, link: str, fraction: float, random: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray] | None:
    """Rows to train on and rows to hold out, or None if too few can be spared.

    The choice is scikit-learn's, except that every class keeps a row in training.
    """
    y, count = data.y, len(data.y)
    size = math.ceil(fraction * count)
    if not 2 <= size < count:
        return None
    binary = link == "logistic" and y.shape[1] == 1
    if binary and count - size >= 2 and np.count_nonzero(y) not in (1, count - 1):
        kept, held = _stratified(y[:, 0], size, random)
    else:
        held, kept = np.split(random.permutation(count), [size])
    if link == "softmax" or binary:
        rare = ~np.isin(y[held].ravel(), np.unique(y[kept]))
    elif link == "logistic":
        rare = y[held][:, y.sum(axis=0) == y[held].sum(axis=0)].any(axis=1)
    else:
        rare = np.zeros(size, bool)
    kept, held = np.concatenate([kept, held[rare]], dtype=np.int64), held[~rare].astype(np.int64)
    weightless = data.weight is not None and not all(data.weight[r].any() for r in (kept, held))
    return None if len(held) < 2 or weightless else (kept, held)


def _stratified(y: np.ndarray, size: int, random: np.random.RandomState) -> list[np.ndarray]:
    """The split that ``StratifiedShuffleSplit`` draws, without its Python object for every row."""
    groups = [np.flatnonzero(y == label) for label in np.unique(y)]
    counts = np.array([len(group) for group in groups])
    quotas = _quotas(counts, len(y) - size, random)
    _quotas(counts - quotas, size, random)  # all the rest, but it may draw a number
    halves = [np.split(random.permutation(g), [n]) for g, n in zip(groups, quotas, strict=True)]
    return [random.permutation(np.concatenate(side)) for side in zip(*halves, strict=True)]


def _quotas(counts: np.ndarray, total: int, random: np.random.RandomState) -> np.ndarray:
    """Share ``total`` between one or two classes by largest remainders. A tie is drawn by lot."""
    quotas, remainders = np.divmod(counts / counts.sum() * total, 1)
    if left := total - int(quotas.sum()):
        tied = len(counts) == 2 and remainders[0] == remainders[1]
        quotas[(random.permutation(2) if tied else np.argsort(-remainders))[:left]] += 1
    return quotas.astype(int)


class Validator:
    """Gives the loss and the score (accuracy or R²) on fixed rows."""

    def __init__(self, data: Rows, rows: np.ndarray, recipe: Recipe) -> None:
        self.data, self.rows, self.loss = data, rows, LOSSES[recipe.loss]
        self.shape, self.y = recipe.shape(data.x.dtype), data.y[rows]
        self.weight = np.ones(len(rows)) if data.weight is None else data.weight[rows].astype(float)
        if self.loss.link not in ("softmax", "logistic"):
            self.y = self.y.astype(float)

    def __call__(self, engine: Engine) -> tuple[float, float]:
        [outputs] = engine.predict(self.data, [self.rows])
        if not np.isfinite(outputs).all():
            return math.nan, math.nan
        with np.errstate(all="ignore"):
            return self._loss(outputs), self._score(outputs)

    def _loss(self, outputs: np.ndarray) -> float:
        if self.loss.link == "softmax":
            chosen = outputs[np.arange(len(outputs)), self.y]
            return float(mean(self.loss.value(NUMPY, chosen, 1.0, self.shape), self.weight))
        values = self.loss.value(NUMPY, outputs, self.y, self.shape)
        return float(mean(values, self.weight).sum()) * self.loss.share(outputs.shape[1])

    def _score(self, outputs: np.ndarray) -> float:
        if self.loss.link == "softmax":
            return float(mean(outputs.argmax(axis=1) == self.y, self.weight))
        if self.loss.link == "logistic":
            return float(mean(((outputs > 0.5) == self.y).all(axis=1), self.weight))
        return r2(outputs, self.y, self.weight, constant=(outputs == self.y).all(axis=0))
