"""What the graphs of all models share: layers, labels and outputs."""

from typing import Any

import numpy as np

from rosenblatt.export.graph import Graph, Port, Value, side_by_side
from rosenblatt.maths.activations import ELEMENTWISE
from rosenblatt.maths.features import soft_clip
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.layers import Dense, Embedding, OneHotDense, offsets
from rosenblatt.model.network import Network


def _dense(layer: Dense, x: Value) -> Value:
    return x @ layer.weights + layer.biases


def _one_hot_dense(layer: OneHotDense, x: Value) -> Any:
    first = layer.n_curves + len(layer.levels)
    numbers = NUMPY.maximum(x.columns(np.arange(first, layer.n_inputs)), layer.limits[0])
    numbers = NUMPY.minimum(numbers, layer.limits[1])
    parts = [numbers @ layer.weights[sum(layer.levels) :]] * (layer.n_inputs > first)
    parts += [_levels(layer, x).rows_of(layer.weights).sum(axis=1)] * bool(layer.levels)
    return sum(parts, layer.biases)


def _levels(layer: Embedding | OneHotDense, x: Value) -> Value:
    codes = x.columns(layer.n_curves + np.arange(len(layer.levels)))
    return codes.astype(np.int64) + offsets(layer.levels)


def _embedding(layer: Embedding, x: Value) -> Value:
    count, width, parts = layer.n_curves, layer.width, []
    if count:
        positions = x.columns(np.arange(count))
        below = NUMPY.minimum(NUMPY.floor(positions), len(layer.curves) - 2)
        beyond = (positions - below).reshape_rows(count, 1)
        knots, index = layer.curves.reshape(-1, width), below.astype(np.int64) * count
        low, high = ((index + (np.arange(count) + up)).rows_of(knots) for up in (0, count))
        parts.append((low + beyond * (high - low)).reshape_rows(count * width))
    if layer.levels:
        vectors = _levels(layer, x).rows_of(layer.vectors.reshape(-1, width))
        parts.append(vectors.reshape_rows(len(layer.levels) * width))
    clipped, plain = np.split(
        np.arange(count + len(layer.levels), layer.n_inputs), [layer.n_clipped]
    )
    parts += [soft_clip(NUMPY, x.columns(clipped), layer.bound)] * bool(len(clipped))
    return side_by_side(parts + [x.columns(plain)] * bool(len(plain))) * layer.gates


_LAYERS: dict[type, Any] = {Dense: _dense, OneHotDense: _one_hot_dense, Embedding: _embedding}


def through_layers(network: Network, x: Value) -> Value:
    for layer in network.layers.values():
        z = _LAYERS[type(layer)](layer, x)
        if layer.activation == "softmax":
            x = Value("Softmax", z.dtype, z, axis=1)
        else:
            x = ELEMENTWISE[layer.activation].value(NUMPY, z)
    return x


def output(name: str, values: Value, width: int, meaning: str) -> Port:
    """A lone column comes out flat, as it does from the estimators."""
    if width == 1:
        return Port(name, values.reshape_rows(), (), meaning)
    return Port(name, values, (width,), meaning)


def regressor(inputs: list[Port], values: Value, targets: int) -> Graph:
    return Graph(inputs, [output("prediction", values, targets, "The predicted targets")], {})


def _labels(classes: np.ndarray) -> np.ndarray:
    """Numbers and booleans stay so, and anything else becomes text."""
    plain: Any = np.array(classes.tolist()) if classes.dtype == object else classes
    if plain.dtype.kind in "if":
        return plain.astype(np.int64 if plain.dtype.kind == "i" else np.float64)
    if plain.dtype.kind in "ub":
        return plain
    return np.array([str(label) for label in classes], object)


def classifier(inputs: list[Port], classes: np.ndarray, winner: Value, evidence: Port) -> Graph:
    """``winner`` is an index into ``classes``."""
    labels = _labels(classes)
    label = Port("label", winner.rows_of(labels), (), "The predicted class")
    return Graph(inputs, [label, evidence], {"classes": labels.tolist()})


def probabilities(values: Value, width: int) -> Port:
    return Port("probabilities", values, (width,), "A column for each of the metadata's classes")


def scores(values: Value, width: int) -> Port:
    return output("scores", values, width, "The decision function, which is not a probability")
