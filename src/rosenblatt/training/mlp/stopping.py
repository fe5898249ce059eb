"""The record of an MLP's training, and scikit-learn's rules for slowing and ending it."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, Protocol

from rosenblatt.maths.schedules import inverse_scaling
from rosenblatt.model.network import Network
from rosenblatt.training.mlp.settings import OptimiserState, Settings, schedule_name

_SLOWEST_RATE = 1e-6
_SLOWDOWN = 5.0
_INTERNAL = ("rosenblatt.training.", "rosenblatt.estimators.", "sklearn.callback.")


class History:
    """The fitted attributes that training writes. The estimators inherit them."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    validation_loss_curve_: Any
    best_validation_score_: Any
    _no_improvement_count: int
    _optimizer: OptimiserState


class Observer(Protocol):
    """Is told of each epoch, or each iteration of L-BFGS."""

    def begin(self) -> None: ...

    def end(self, current: Callable[[], Network]) -> bool:
        """Returns whether to stop. ``current()`` gives the network as it stands."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, in the name of the line that called the estimator."""
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith(_INTERNAL):
        level += 1
    warnings.warn(message, category, stacklevel=level + 1)


def divergence(settings: Settings) -> str:
    return (
        "Training diverged: the loss or the weights grew without bound. Lower learning_rate_init "
        f"(now {settings.learning_rate_init:g}); standardising features and targets also helps."
    )


class Monitor:
    """Writes each epoch into a history, and adjusts the learning rate."""

    def __init__(
        self, settings: Settings, history: History, validated: bool = False, early: bool = False
    ) -> None:
        """``validated``: there are validation rows. ``early``: they decide when to stop."""
        self.settings, self.history, self.early = settings, history, early
        self.schedule = schedule_name(settings)
        record = vars(history)
        blank: dict[str, Any] = {"t_": 0, "loss_curve_": [], "_no_improvement_count": 0}
        curves = ("validation_scores_", "validation_loss_curve_")
        blank |= dict.fromkeys(("best_loss_", "best_validation_score_", *curves))
        if validated:
            blank |= {name: [] for name in curves}
        blank |= {"best_validation_score_": -math.inf} if early else {"best_loss_": math.inf}
        record.update({name: value for name, value in blank.items() if record.get(name) is None})

    def trained(self, loss: float, rows: int) -> None:
        history = self.history
        history.n_iter_ += 1
        history.t_ += rows
        history.loss_ = loss
        history.loss_curve_.append(loss)
        if self.settings.verbose:
            print(f"Iteration {history.n_iter_}, loss = {loss:.8f}")
        if not self.early:
            best = history.best_loss_
            stalled = loss > best - self.settings.tol
            history._no_improvement_count = history._no_improvement_count + 1 if stalled else 0
            if loss < best:
                history.best_loss_ = loss

    def validated(self, loss: float, score: float) -> bool:
        """Returns whether these are the weights to keep."""
        history = self.history
        if self.settings.scoring == "loss":
            score = -loss
        history.validation_loss_curve_.append(loss)
        history.validation_scores_.append(score)
        if self.settings.verbose:
            print(f"Validation score: {score:f}")
        if not self.early:
            return False
        best = history.best_validation_score_
        stalled = score < best + self.settings.tol
        history._no_improvement_count = history._no_improvement_count + 1 if stalled else 0
        if score > best:
            history.best_validation_score_ = score
        return score > best

    def converged(self) -> bool:
        """Set the next epoch's rate, and say whether to stop instead."""
        settings, history = self.settings, self.history
        state = history._optimizer
        if self.schedule == "invscaling":
            state.learning_rate = state.origin[1] * inverse_scaling(history.t_, settings.power_t)
        if history._no_improvement_count <= settings.n_iter_no_change:
            return False
        slow_down = self.schedule == "adaptive" and state.learning_rate > _SLOWEST_RATE
        if slow_down:
            state.learning_rate /= _SLOWDOWN
            history._no_improvement_count = 0
        if settings.verbose:
            self._announce(slow_down)
        return not slow_down

    def _announce(self, slow_down: bool) -> None:
        if slow_down:
            action = f"Setting learning rate to {self.history._optimizer.learning_rate:f}"
        else:
            action = "Learning rate too small. " * (self.schedule == "adaptive") + "Stopping."
        print(
            f"{'Validation score' if self.early else 'Training loss'} did not improve more than "
            f"tol={self.settings.tol:f} for {self.settings.n_iter_no_change:.0f} consecutive "
            f"epochs. {action}"
        )
