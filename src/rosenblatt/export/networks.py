"""What the graphs of all models share: layers, labels and outputs."""

from typing import Any

import numpy as np

from rosenblatt.export.graph import Graph, Port, Value, look_up
from rosenblatt.maths.activations import ELEMENTWISE
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.network import Network


def through_layers(network: Network, x: Value) -> Value:
    """The network's outputs, from the input of its first affine layer."""
    for weights, biases, name in zip(
        network.weights, network.biases, network.activations, strict=True
    ):
        z = x @ weights + biases
        if name == "softmax":
            x = Value("Softmax", z.dtype, z, axis=1)
        else:
            x = ELEMENTWISE[name].value(NUMPY, z)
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
    label = Port("label", look_up(labels, winner), (), "The predicted class")
    return Graph(inputs, [label, evidence], {"classes": labels.tolist()})


def probabilities(values: Value, width: int) -> Port:
    return Port("probabilities", values, (width,), "A column for each of the metadata's classes")


def scores(values: Value, width: int) -> Port:
    return output("scores", values, width, "The decision function, which is not a probability")
