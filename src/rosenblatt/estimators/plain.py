"""Trains one perceptron or plain MLP on a table's standardised, one-hot columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.callback import FitCallback

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.estimators.mlp import MLPClassifier, MLPRegressor
from rosenblatt.estimators.perceptron import Perceptron
from rosenblatt.model.layers import OneHotDense
from rosenblatt.model.network import Network
from rosenblatt.tables.encoding import one_hot
from rosenblatt.training.holdout import is_held
from rosenblatt.training.setup import Sample, Setup
from rosenblatt.training.teams import Member, Team

_MOST_CELLS = 500_000_000  # two gigabytes of inputs
_FEWEST_TO_STOP_EARLY = 1000


def check_size(setup: Setup) -> None:
    features, rows = setup.schema.features, setup.total_rows
    if rows * (width := sum(feature.levels or 1 for feature in features)) > _MOST_CELLS:
        widest = max(features, key=lambda feature: feature.levels)
        advice = f", or --ignore {widest.column!r} ({widest.levels:,} of them)"
        raise ValueError(
            f"One-hot coding would make {rows:,} rows of {width:,} columns, and the limit is "
            f"{_MOST_CELLS:,} cells. Use the default model{advice * bool(widest.levels)}."
        )


def plain_team(sample: Sample, hidden: Any, report: Callable[[float], None]) -> Team:
    setup, (x, y, weight) = sample.setup, sample.data
    options, head, held = setup.options, setup.head, is_held(setup.folds, 0)
    common: dict[str, Any] = {"random_state": options.seed, "n_jobs": options.threads}
    fitted: Any
    if options.model == "perceptron":
        # The mean of the weights does best on new rows. A truth table wants its best line.
        fitted = Perceptron(average=bool(held.any()), pocket=not held.any(), **common)
    else:
        many = bool((~held).sum() >= _FEWEST_TO_STOP_EARLY)
        common |= {"early_stopping": many, "max_iter": 200 if many else 2000}
        kind = MLPRegressor if head.classes is None else MLPClassifier
        fitted = kind(hidden_layer_sizes=hidden, device=options.device, **common)
        fitted.set_callbacks(_Watch(report, options.deadline, fitted.max_iter))
    targets = y[~held, 0] if y.shape[1:] == (1,) else y[~held]
    weight = None if weight is None else weight[~held]
    fitted.fit(one_hot(setup.encoding, x[~held]), targets, sample_weight=weight)
    report(1.0)
    network, values = _network(setup, fitted), getattr(fitted, "loss_curve_", None)
    values = [head.reported(v, 0.0)[0] for v in values] if values else fitted.mistakes_curve_
    curves: Any = {"epochs": list(range(1, len(values) + 1)), "training": values, "held_out": []}
    return Team(members=[Member(network, 0, Predictor([place(network)])(x[held]))], curves=curves)


def _network(setup: Setup, fitted: Any) -> Network:
    """The same function of encoded rows, with an output for each class."""
    weights = list(getattr(fitted, "coefs_", None) or [fitted.coef_.T])
    biases = list(getattr(fitted, "intercepts_", None) or [fitted.intercept_])
    if len(biases[-1]) < setup.head.n_outputs:  # the logistic of z is the softmax of (0, z)
        weights[-1], biases[-1] = np.pad(weights[-1], [(0, 0), (1, 0)]), np.pad(biases[-1], (1, 0))
    activations, levels = ["relu"] * (len(weights) - 1) + [setup.head.link], setup.encoding.levels
    limits = np.outer([-np.inf, np.inf], np.ones(len(weights[0]) - sum(levels))).astype(np.float32)
    network = Network.of(weights, biases, activations)
    network.layers["dense0"] = OneHotDense(weights[0], biases[0], activations[0], 0, levels, limits)
    return network.map(lambda array: np.array(array, np.float32, order="C"))


class _Watch(FitCallback):
    """A scikit-learn callback that moves the progress bar, and stops at the time limit."""

    def __init__(self, report: Callable[[float], None], deadline: float | None, most: int) -> None:
        self._report, self._deadline, self._most_epochs, self._epochs = report, deadline, most, 0

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        self._epochs += 1
        self._report(self._epochs / self._most_epochs)
        return self._deadline is not None and clock() > self._deadline
