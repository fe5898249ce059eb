"""Heads: what a model's outputs mean, the loss that trains them, and what is read from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from rosenblatt.maths import metrics
from rosenblatt.maths.losses import LOSSES, TWEEDIE_POWER
from rosenblatt.maths.ops import NUMPY, Tensor

MOST_CLASSES = 2000
LARGEST_TARGET = 1e100  # so that sums of squares stay finite
_SMALLEST_PROBABILITY = 1e-30  # keeps logarithms finite
_LEAST_LIKELIHOOD = 1e-7  # in the log loss
_INVERSE_TEMPERATURES = (0.3, 3.0)
_TEMPERATURE_PRIOR = 4.0  # pulls towards 1, about as strongly as a few dozen rows would


def average(outputs: Tensor, shares: np.ndarray) -> Tensor:
    """An ensemble's outputs, from its members' (rows, members, outputs) in an array or a graph."""
    return np.einsum("rmo,m->ro", outputs.astype(np.float64), shares)


class Outcomes(NamedTuple):
    """For each row, what scoring needs, which is little even where there are many classes."""

    y: np.ndarray  # (rows, targets), or class indices with -1 for one that the model lacks
    weight: np.ndarray
    predicted: np.ndarray  # like ``y``
    scored: np.ndarray  # the part of a prediction that the loss reads; it is linear in that

    @classmethod
    def joined(cls, parts: Sequence[Outcomes]) -> Outcomes:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Head:
    """Predictions are (rows, outputs): probabilities, scores, or values in the targets' units."""

    task: ClassVar[str]
    score_name: ClassVar[str]  # the measure that an estimator's ``score`` gives
    loss_name: Any = None  # the measure that `loss_of` gives
    loss: str  # in `LOSSES`
    classes: Any  # None in regression
    floor: Any  # in regression

    @property
    def link(self) -> str:
        return LOSSES[self.loss].link

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The targets as an engine takes them."""
        raise NotImplementedError

    def read(self, outputs: Tensor) -> Tensor:
        """Predictions from the members' mean outputs, in an array or a graph."""
        return outputs

    def guess(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The best prediction that ignores every column."""
        raise NotImplementedError

    def initial_logits(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.zeros(self.n_outputs)

    def calibrated(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Self:
        return self

    def outcomes(self, predictions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Outcomes:
        raise NotImplementedError

    def row_losses(self, scored: np.ndarray, y: np.ndarray) -> np.ndarray:
        """From `Outcomes.scored`, which may have further axes in front."""
        raise NotImplementedError

    def surprise(self, mean_loss: Any) -> Any:
        """A row's negative log-likelihood, but for a constant."""
        return mean_loss

    def reported(self, training_loss: float, mean_loss: float) -> tuple[float, float]:
        """An engine's loss and a mean of `row_losses`, as `loss_of` would give them."""
        return training_loss, mean_loss

    def loss_of(self, outcomes: Outcomes) -> float:
        return float(metrics.mean(self.row_losses(outcomes.scored, outcomes.y), outcomes.weight))

    def measures(self, outcomes: Outcomes) -> dict[str, float]:
        raise NotImplementedError

    def baseline(self, y: np.ndarray, weight: np.ndarray, guess: Any = None) -> dict[str, float]:
        """The measures of a guess: by default, of the best one on these very rows."""
        guess = self.guess(y, weight) if guess is None else guess
        return self.measures(self.outcomes(np.broadcast_to(guess, (len(y), len(guess))), y, weight))

    def by_target(self, predictions: np.ndarray) -> list[np.ndarray]:
        """The predictions for each column of targets, to be scored apart."""
        return [predictions]

    def check(self) -> None:
        """Raise a ``ValueError`` unless the fields make sense."""


@dataclass(frozen=True, eq=False)
class ClassScores(Head):
    """A score for each class, of which the highest wins."""

    classes: np.ndarray
    task, score_name, loss = "classification", "accuracy", "squared_error"

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(y, np.int32)

    def guess(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        totals = np.bincount(y[y >= 0], weight[y >= 0], len(self.classes))
        return totals / totals.sum()

    def outcomes(self, predictions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Outcomes:
        predicted = predictions.argmax(axis=1)
        return Outcomes(y, weight, predicted, predicted == y)

    def row_losses(self, scored: np.ndarray, y: np.ndarray) -> np.ndarray:
        return 1.0 - scored

    def measures(self, outcomes: Outcomes) -> dict[str, float]:
        y, weight, predicted, _ = outcomes
        return {
            "accuracy": float(metrics.mean(predicted == y, weight)),
            "balanced_accuracy": metrics.balanced_accuracy(predicted, y, weight),
        }

    def check(self) -> None:
        if self.classes.ndim != 1 or len(set(self.classes.tolist())) != len(self.classes):
            raise ValueError("the classes are not a list of different labels")


@dataclass(frozen=True, eq=False)
class Probabilities(ClassScores):
    """A softmax over the classes, calibrated by temperature scaling of the members' mean."""

    inverse_temperature: float = 1.0
    positive: int = 1  # of two classes, the one that precision, recall and thresholds are about
    loss_name = loss = "log_loss"

    def read(self, outputs: Tensor) -> Tensor:
        logs = np.log(np.maximum(outputs, _SMALLEST_PROBABILITY))
        powers = np.exp(self.inverse_temperature * logs)
        return powers / np.einsum("ro,oi->ri", powers, np.ones((self.n_outputs, 1)))

    def initial_logits(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.log(self.guess(y, weight) + 0.5 / len(y))

    def calibrated(self, outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Self:
        """Newton's method on the log loss, which is convex in the inverse temperature."""
        logs = np.log(np.maximum(outputs, _SMALLEST_PROBABILITY).T.astype(np.float32, order="C"))
        chosen, prior, best = logs[y, np.arange(len(y))], _TEMPERATURE_PRIOR / len(y), 1.0
        for _ in range(10):
            p = np.exp(np.float32(best) * logs)
            p /= p.sum(axis=0)
            expected = (p * logs).sum(axis=0)
            slope = metrics.mean(expected - chosen, weight) + prior * (best - 1)
            curvature = metrics.mean((p * (logs - expected) ** 2).sum(axis=0), weight) + prior
            step = float(np.clip(slope / curvature, -0.3, 0.3))
            best = float(np.clip(best - step, *_INVERSE_TEMPERATURES))
            if abs(step) < 0.02:
                break
        return replace(self, inverse_temperature=best)

    def outcomes(self, predictions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Outcomes:
        likelihood = predictions[np.arange(len(y)), y] * (y >= 0)
        return Outcomes(y, weight, predictions.argmax(axis=1), likelihood)

    def row_losses(self, scored: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -np.log(np.maximum(scored, _LEAST_LIKELIHOOD))

    def measures(self, outcomes: Outcomes) -> dict[str, float]:
        measures = super().measures(outcomes) | {"log_loss": self.loss_of(outcomes)}
        if len(self.classes) == 2:
            y, weight, _, likelihood = (array[outcomes.y >= 0] for array in outcomes)
            chance = np.where(y == self.positive, likelihood, 1 - likelihood)
            ranking = metrics.Ranking.of(chance, y == self.positive, weight)
            measures["roc_auc"] = ranking.roc_auc()
            measures["average_precision"] = ranking.average_precision()
        return measures

    def check(self) -> None:
        super().check()
        if not 0 < self.inverse_temperature <= 10:
            raise ValueError(f"the inverse temperature is {self.inverse_temperature}")
        if type(self.positive) is not int or self.positive not in (0, 1):
            raise ValueError(f"the positive class is number {self.positive}")


class Labels(Probabilities):
    """The probability of each of several labels, which are scored as two classes each."""

    def by_target(self, predictions: np.ndarray) -> list[np.ndarray]:
        return [np.column_stack([1 - chance, chance]) for chance in predictions.T]


#: For each loss of regression, its measure, and the power of the targets' unit that it is in.
REGRESSION_LOSSES = {
    "squared_error": ("rmse", 1.0),
    "absolute_error": ("mae", 1.0),
    "poisson": ("poisson_deviance", 1.0),
    "gamma": ("gamma_deviance", 0.0),
    "tweedie": ("tweedie_deviance", 2 - TWEEDIE_POWER),
}


@dataclass(frozen=True, eq=False)
class Quantities(Head):
    """One or more targets, each ``centre + scale * output``, but never below ``floor``."""

    centre: np.ndarray
    scale: np.ndarray
    loss: str = "squared_error"
    floor: Any = -np.inf  # or one for each target
    task, score_name, classes = "regression", "r2", None

    @property
    def loss_name(self) -> str:
        return REGRESSION_LOSSES[self.loss][0]

    @property
    def n_outputs(self) -> int:
        return len(self.centre)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((y - self.centre) / self.scale, np.float32)

    def read(self, outputs: Tensor) -> Tensor:
        return np.maximum(self.centre + self.scale * outputs, self.floor)

    def guess(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        if self.loss == "absolute_error":
            return np.quantile(y, 0.5, axis=0, weights=weight, method="inverted_cdf")
        return metrics.mean(y, weight)

    def initial_logits(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return self.encode(self.guess(y, weight)) * (self.link == "identity")

    def outcomes(self, predictions: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Outcomes:
        return Outcomes(y, weight, predictions, predictions)

    def _losses(self, loss: str, predicted: np.ndarray, y: np.ndarray, scale: Any) -> np.ndarray:
        """Twice a loss of training, which makes it a squared error or a deviance."""
        if LOSSES[loss].link == "identity":
            return 2 * LOSSES[loss].value(NUMPY, (predicted - y) / scale, 0.0, 0.0)
        with np.errstate(invalid="ignore"):  # for a target that the loss does not allow
            return 2 * LOSSES[loss].value(
                NUMPY, np.maximum(predicted / scale, 1e-12), y / scale, 0.0
            )

    def _in_units(self, loss: str, mean_loss: Any, scale: Any) -> float:
        if loss == "squared_error":
            return float(np.mean(mean_loss * (scale / np.max(scale)) ** 2) ** 0.5 * np.max(scale))
        halved = 0.5 if loss == "absolute_error" else 1.0
        return float(np.mean(halved * mean_loss * scale ** REGRESSION_LOSSES[loss][1]))

    def row_losses(self, scored: np.ndarray, y: np.ndarray) -> np.ndarray:
        """In standard units, so that each target counts alike."""
        return self._losses(self.loss, scored, y, self.scale).mean(axis=-1)

    def surprise(self, mean_loss: Any) -> Any:
        """That of normal errors, whose variance is the mean loss."""
        return 0.5 * np.log(np.maximum(mean_loss, 1e-30))

    def reported(self, training_loss: float, mean_loss: float) -> tuple[float, float]:
        first, second = (
            self._in_units(self.loss, x, self.scale) for x in (2 * training_loss, mean_loss)
        )
        return first, second

    def loss_of(self, outcomes: Outcomes, loss: str = "") -> float:
        (y, weight, predicted, _), unit = outcomes, self.scale.max()
        by_row = self._losses(loss or self.loss, predicted, y, unit)
        return self._in_units(loss or self.loss, metrics.mean(by_row, weight), unit)

    def measures(self, outcomes: Outcomes) -> dict[str, float]:
        (y, weight, predicted, _), unit = outcomes, self.scale.max()
        losses = dict.fromkeys([self.loss, "squared_error", "absolute_error"])
        found = {REGRESSION_LOSSES[loss][0]: self.loss_of(outcomes, loss) for loss in losses}
        r2 = {"r2": metrics.r2(predicted / unit, y / unit, weight)}
        return r2 | found if self.loss == "squared_error" else found | r2

    def by_target(self, predictions: np.ndarray) -> list[np.ndarray]:
        return list(predictions.T[:, :, None])

    def check(self) -> None:
        both = np.stack([self.centre, self.scale])
        types = {np.asarray(array).dtype.name for array in (self.centre, self.scale, self.floor)}
        typed = (both.ndim, types) == (2, {"float64"})
        floors = (
            np.shape(self.floor) in ((), self.centre.shape)
            and np.isin(self.floor, (0, -np.inf)).all()
        )
        if not (typed and floors and np.isfinite(both).all() and self.loss in REGRESSION_LOSSES):
            raise ValueError("the targets' centres, scales, floors or loss are not usable")
