"""The graphs of models that take one array: MLPs and perceptrons."""

import numpy as np

from rosenblatt.export import networks
from rosenblatt.export.graph import Graph, Port, Value, integers, new_input, side_by_side
from rosenblatt.model.network import Network


def _rows(dtype: np.dtype, width: int) -> Port:
    return new_input("X", dtype, width, "The features, in the order of training")


def mlp_graph(network: Network, classes: np.ndarray | None) -> Graph:
    """Without ``classes``, a regressor."""
    rows, width = _rows(network.dtype, network.n_inputs), network.n_outputs
    outputs = networks.through_layers(network, rows.value)
    if classes is None:
        return networks.regressor([rows], outputs, width)
    if network.link == "logistic" and width > 1:
        label = Port("label", (outputs > 0.5).astype(np.int64), (width,), "1 for each label given")
        chances = networks.probabilities(outputs, width)
        return Graph([rows], [label, chances], {"classes": classes.tolist()})
    if width == 1:
        outputs, width = side_by_side([1.0 - outputs, outputs]), 2
    # A model that has seen one class still has two columns.
    classes = classes.take(np.arange(width), mode="clip")
    chances = networks.probabilities(outputs, width)
    return networks.classifier([rows], classes, outputs.argmax(axis=1), chances)


def _products(x: Value, powers: np.ndarray) -> Value:
    """Each term is a product of equally many factors, made up with a column of ones."""
    terms, width = powers.shape
    padded = Value("Pad", x.dtype, x, integers([0, 0, 0, 1]), np.ones((), x.dtype))
    counts = np.column_stack([powers, powers.sum(axis=1).max() - powers.sum(axis=1)]).astype(int)
    factors = np.repeat(np.tile(np.arange(width + 1), terms), counts.ravel()).reshape(terms, -1)
    product = padded.columns(factors[:, 0])
    for columns in factors.T[1:]:
        product = product * padded.columns(columns)
    return product


def _bumps(x: Value, centres: np.ndarray, gamma: float) -> Value:
    # ‖x‖² - 2 x·c + ‖c‖² cancels badly far from the origin, and in float32.
    middle = centres.mean(axis=0, dtype=np.float64)
    moved, centres = x.astype(np.float64) - middle, centres - middle
    lengths = (moved * moved).sum(axis=1, keepdims=True) + (centres * centres).sum(axis=1)
    return np.exp(-gamma * (lengths - moved @ (2 * centres.T))).astype(x.dtype)


def perceptron_graph(
    coef: np.ndarray,
    intercept: np.ndarray,
    classes: np.ndarray,
    powers: np.ndarray | None = None,
    centres: np.ndarray | None = None,
    gamma: float = 1.0,
) -> Graph:
    """A polynomial feature map has ``powers``; a radial one has ``centres`` and ``gamma``."""
    first = next(array for array in (powers, centres, coef) if array is not None)
    rows = _rows(np.dtype(np.float32 if coef.dtype == np.float32 else float), first.shape[1])
    features = rows.value
    if powers is not None:
        features = _products(features, powers)
    if centres is not None:
        features = _bumps(features, centres, gamma)
    scores = networks.scores(features @ coef.T + intercept, len(coef))
    winner = scores.value.argmax(axis=1) if len(coef) > 1 else (scores.value > 0).astype(np.int64)
    return networks.classifier([rows], classes, winner, scores)
