"""One row's forward and backward pass, read out of the kernels that training uses."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from rosenblatt.backends.cpu.engine import CpuEngine
from rosenblatt.backends.cpu.perceptron.units import Course, Examples, Rule, Units
from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.estimators.labels import class_indices
from rosenblatt.estimators.mlp_base import BaseMLP
from rosenblatt.estimators.perceptron import Perceptron
from rosenblatt.estimators.trace_text import LayerTrace, Trace
from rosenblatt.inspection.pipelines import split_pipeline
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.model.network import Network


def trace(model: Any, x: Any, y: Any) -> Trace:
    """Pass one row forward and backward, and keep every number on the way.

    The model is left unchanged. The loss is this row's, summed over the outputs, with no penalty,
    dropout or class weight.

    Parameters
    ----------
    model : fitted Perceptron, MLPClassifier or MLPRegressor, or a pipeline that ends in one
    x : array-like of shape (n_features,) or (1, n_features)
        A pipeline takes the row as it was given to ``fit``, and the trace starts from the
        transformed row.
    y : label, number, or array-like of shape (n_outputs,)
        The row's target, as ``fit`` would take it.

    Returns
    -------
    Trace
        Prints as formulas with the numbers filled in. It has ``loss``, ``target`` and ``layers``;
        a layer has ``inputs``, ``weights``, ``biases``, ``pre_activations``, ``activations``,
        ``errors``, ``weight_gradients`` and ``bias_gradients``.
    """
    front, model = split_pipeline(model)
    if not isinstance(model, Perceptron | BaseMLP):
        raise ValueError(
            "trace follows Rosenblatt's Perceptron, MLPClassifier and MLPRegressor, not "
            f"{type(model)}. rosenblatt.from_sklearn converts a scikit-learn MLP."
        )
    check_is_fitted(model)
    if front is not None:
        x = front.transform(_as_table(front, x))
    # A copy that takes a bare row without complaint, once any names have been checked.
    plain: Any = copy.copy(model)
    plain.class_weight = None
    if hasattr(x, "columns"):
        validate_data(model, x, reset=False, skip_check_array=True)
    vars(plain).pop("feature_names_in_", None)
    row = np.atleast_2d(_cells(model, x))
    if len(row) != 1:
        raise ValueError(f"trace follows one row, and x has the shape {row.shape}.")
    targets = np.ravel(y)
    follow = _trace_perceptron if isinstance(plain, Perceptron) else _trace_network
    return follow(plain, row, targets if len(targets) == 1 else targets[None])


def _cells(model: Any, x: Any) -> Any:
    """A row's values, in the order of the model's columns where the row names them."""
    if sparse.issparse(x):
        return x.toarray()
    if hasattr(x, "keys") and not hasattr(x, "columns") and hasattr(model, "feature_names_in_"):
        if missing := [name for name in model.feature_names_in_ if name not in x]:
            raise ValueError(f"The row lacks the columns {missing}.")
        return [x[name] for name in model.feature_names_in_]
    return x


def _as_table(front: Any, x: Any) -> Any:
    """A row in the form that transformers were fitted to, which may pick columns by name."""
    if hasattr(x, "columns") or (sparse.issparse(x) and x.ndim == 2):
        return x
    rows = np.atleast_2d(np.asarray(_cells(front, x), dtype=object))
    if not hasattr(front, "feature_names_in_"):
        return rows if any(isinstance(cell, str) for cell in rows.flat) else rows.astype(float)
    names = list(front.feature_names_in_)
    if rows.shape[1] != len(names):
        raise ValueError(f"The row has {rows.shape[1]} values, and the model takes {len(names)}.")
    return pl.DataFrame(dict(zip(names, rows.T.tolist(), strict=True)))


def _trace_network(model: Any, row: np.ndarray, y: np.ndarray) -> Trace:
    network, (loss_name, loss_shape) = model._current_network(), model._loss()
    [data] = model._rows([(row, y, None)], None, network.dtype, True)
    recipe = Recipe(loss_name, "sum", 1, float(loss_shape))
    engine = CpuEngine([Learner(network)], recipe, sparse=False, threads=1)
    loss, gradients = engine.gradient(data)
    layers = []
    for depth, done in enumerate(engine.steppers[0].plan.passes.layers, 1):
        # The kernels apply an activation before they store, so z takes a run without it.
        layer, linear = done.layer, replace(done.layer, activation="identity")
        front = Network(network.up_to(depth).layers | {done.name: linear})
        arrays = (
            *(done.x[0], layer.weights, layer.biases),
            *(Predictor([place(front)])(data.x)[0], done.out[0], done.errors[0]),
            *(gradients[f"{done.name}.{own}"] for own in layer.PARAMETERS),
        )
        layers.append(LayerTrace(layer.activation, *map(np.array, arrays)))
    outputs, softmax = network.n_outputs, network.link == "softmax"
    target = (np.arange(outputs) == data.y[0]).astype(float) if softmax else data.y[0]
    return Trace(layers, target, loss_name, loss / LOSSES[loss_name].share(outputs))


def _trace_perceptron(model: Any, row: np.ndarray, y: np.ndarray) -> Trace:
    if y.ndim > 1:
        raise ValueError(f"A perceptron's target is one label, not {y[0]}.")
    features, weights = np.ascontiguousarray(model._features(row), float), model._weights()
    labels, count = class_indices(y, model.classes_), len(model.classes_)
    scores = model._scores(row)[0]
    target = np.where(np.arange(count) == labels[0], 1.0, -1.0)[-len(scores) :]
    # A batch step at a rate of one is the gradient, negated.
    rule = Rule(rate=1.0, l1=0.0, l2=0.0, fit_intercept=True, batch=True, average=False)
    examples = Examples(features, labels, np.arange(1), None, np.ones(count))
    units = Units(examples, rule, Course(weights), seed=None, n_jobs=1)
    [criterion], _ = units.train(1)
    stepped = units.answer()
    errors = np.rint(weights.intercept - stepped.intercept)
    layer = LayerTrace(
        "sign",
        *(features[0], weights.coef.T.copy(), weights.intercept.copy()),
        *(scores, np.where(scores > 0, 1.0, -1.0), errors, (weights.coef - stepped.coef).T, errors),
    )
    return Trace([layer], target, "perceptron", float(criterion))
