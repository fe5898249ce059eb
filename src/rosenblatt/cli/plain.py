"""Trains one perceptron or plain MLP on a table's standardised, one-hot columns."""

from typing import Any

import numpy as np

from rosenblatt.backends.cpu.jit import clock
from rosenblatt.estimators.mlp import MLPClassifier, MLPRegressor
from rosenblatt.estimators.perceptron import Perceptron
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import TableModel
from rosenblatt.report.scores import Outcomes, score
from rosenblatt.tables.encoding import encode, one_hot_encoding
from rosenblatt.tables.predicting import TablePredictor
from rosenblatt.training import holdout
from rosenblatt.training.ensemble import Examples, Options
from rosenblatt.training.targets import choose_targets

_MOST_CELLS = 500_000_000  # two gigabytes of inputs
_HELD_SHARE = 0.15
_FEWEST_TO_HOLD_OUT = 20
_FEWEST_TO_STOP_EARLY = 1000


class PlainFit:
    """Stands in for an `EnsembleFit`. Without ``hidden`` layers, it fits a perceptron."""

    def __init__(
        self,
        hidden: tuple[int, ...],
        schema: Schema,
        examples: Examples,
        classes: np.ndarray | None,
        options: Options,
        groups: np.ndarray | None,
        validation: None,
    ) -> None:
        self.hidden, self.schema, self.examples = hidden, schema, examples
        self.classes, self.options = classes, options
        rows = len(examples.y)
        _check_size(schema, rows)
        rng, strata = np.random.default_rng(options.seed), None if classes is None else examples.y
        held = holdout.ring(rows, 1, _HELD_SHARE, rng, strata, groups).rows
        if strata is not None and groups is not None:  # every class must be seen in training
            lost = ~np.isin(strata[held], np.delete(strata, held))
            held = held[~np.isin(groups[held], groups[held[lost]])]
        self.unseen = [held if rows >= _FEWEST_TO_HOLD_OUT else held[:0]]
        self._model: TableModel | None = None

    def run(self) -> None:
        rows = np.delete(np.arange(len(self.examples.y)), self.unseen[0])
        features, y, weight = _select(self.examples, rows)
        encoding = one_hot_encoding(self.schema, features)
        targets = choose_targets(y, 0 if self.classes is None else len(self.classes))
        estimator = self._estimator(len(rows))
        estimator.fit(encode(encoding, features), targets.encode(y).ravel(), sample_weight=weight)
        facts: dict[str, Any] = {"validation_score": np.nan, "validation_loss": np.nan}
        facts["curves"] = self._curves(estimator, float(targets.spread[0]))
        model = TableModel(self.schema, encoding, [self._network(estimator)], self.classes)
        model.facts, model.target_centre, model.target_spread = facts, *targets[1:3]
        if len(self.unseen[0]):
            _judge(model, _select(self.examples, self.unseen[0]))
        self._model = model
        self.options.report(1.0)

    def model(self) -> TableModel:
        if self._model is None:
            raise KeyboardInterrupt  # only that can have stopped `run`
        return self._model

    def _estimator(self, rows: int) -> Any:
        common: dict[str, Any] = {"random_state": self.options.seed, "n_jobs": self.options.threads}
        if not self.hidden:
            # The mean of the weights does best on new rows. A truth table wants its best line.
            average = bool(len(self.unseen[0]))
            return Perceptron(average=average, pocket=not average, **common)
        many = rows >= _FEWEST_TO_STOP_EARLY
        network = (MLPRegressor if self.classes is None else MLPClassifier)(
            hidden_layer_sizes=self.hidden,
            early_stopping=many,
            max_iter=200 if many else 2000,
            device=self.options.device,
            **common,
        )
        network.set_callbacks(_Watch(self.options, network.max_iter))
        return network

    def _network(self, fitted: Any) -> Network:
        """The same function with an output for each class."""
        if self.hidden:
            weights, biases = list(fitted.coefs_), list(fitted.intercepts_)
        else:
            weights, biases = [fitted.coef_.T], [fitted.intercept_]
        last = "identity"
        if self.classes is not None:
            last = "softmax" if self.hidden else last
            if len(biases[-1]) == 1:  # the logistic of z is the softmax of (0, z)
                weights[-1] = np.pad(weights[-1], [(0, 0), (1, 0)])
                biases[-1] = np.pad(biases[-1], (1, 0))
        network = Network(weights, biases, ("relu",) * len(self.hidden) + (last,))
        return network.map(lambda array: np.array(array, np.float32, order="C"))

    def _curves(self, fitted: Any, spread: float) -> dict[str, list[float]]:
        values = np.array(fitted.loss_curve_ if self.hidden else fitted.mistakes_curve_, float)
        if self.classes is None:  # from half the mean square, in standard units, to RMSE
            values = np.sqrt(2 * values) * spread
        epochs = np.arange(1.0, len(values) + 1)
        return {"epochs": epochs.tolist(), "training": values.tolist(), "held_out": []}


class _Watch:
    """A scikit-learn callback that moves the progress bar, and stops at the time limit."""

    def __init__(self, options: Options, most_epochs: int) -> None:
        self._options, self._most_epochs, self._epochs = options, most_epochs, 0

    def on_fit_task_end(self, estimator: Any, context: Any) -> bool:
        self._epochs += 1
        self._options.report(self._epochs / self._most_epochs)
        return self._options.deadline is not None and clock() > self._options.deadline

    def setup(self, estimator: Any, context: Any) -> None:
        """The other hooks have nothing to do."""

    on_fit_task_begin = teardown = setup


def _select(examples: Examples, rows: np.ndarray) -> Examples:
    features, y, weight = examples[:3]
    return Examples(features[rows], y[rows], None if weight is None else weight[rows])


def _check_size(schema: Schema, rows: int) -> None:
    width = sum(feature.levels or 1 for feature in schema.features)
    if rows * width > _MOST_CELLS:
        widest = max(schema.features, key=lambda feature: feature.levels)
        advice = f", or --ignore {widest.column!r} ({widest.levels:,} of them)" * bool(
            widest.levels
        )
        raise ValueError(
            f"One-hot coding would make {rows:,} rows of {width:,} columns, and the limit is "
            f"{_MOST_CELLS:,} cells. Use the default model{advice}."
        )


def _judge(model: TableModel, held: Examples) -> None:
    """Record how the model does on held-out rows."""
    outputs = TablePredictor(model).from_features(held.features)
    weight = np.ones(len(held.y)) if held.weight is None else held.weight
    outcomes = Outcomes.of(outputs, held.y.ravel(), weight, model.has_probabilities)
    measure = "r2" if model.classes is None else "accuracy"
    model.facts.update(validation_score=score(outcomes)[measure][0], validation_rows=len(weight))
    if model.classes is None or model.has_probabilities:
        model.facts["validation_loss"] = outcomes.loss()
    if model.classes is None:
        errors, ranks = np.abs(outputs - held.y)[:, 0], (np.arange(len(weight)) + 0.5) / len(weight)
        model.residuals = np.quantile(errors, ranks, method="inverted_cdf", weights=weight)[:, None]
