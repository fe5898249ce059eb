"""The graph of a table model: encoding, embeddings, ensemble and calibration."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from rosenblatt.export import networks
from rosenblatt.export.columns import column_inputs
from rosenblatt.export.graph import Graph, Port, Value, side_by_side
from rosenblatt.maths.features import clip, ramp, standardise
from rosenblatt.maths.heads import Probabilities, average
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.network import Network
from rosenblatt.model.table import Encoding, TableModel

_RAMPS_AT_ONCE = 8  # each is a float64 copy of the numeric columns, in the runtime's memory


def _positions(numbers: Value, ramps: np.ndarray) -> Value:
    count = len(ramps)
    x = numbers.columns(np.arange(count)).reshape_rows(1, count)
    parts = [
        ramp(NUMPY, x, *ramps[:, :, low : low + _RAMPS_AT_ONCE].transpose(1, 2, 0)).sum(axis=1)
        for low in range(0, ramps.shape[2], _RAMPS_AT_ONCE)
    ]
    return reduce(add, parts)


def _encode(encoding: Encoding, features: Sequence[Value]) -> Value:
    """Numbers are scaled in float64, so that 1e9 plus a small change keeps the change."""
    features, own = list(features), features
    for part in encoding.derived:
        found = part.derive(
            lambda indices: side_by_side([own[i].astype(np.float64) for i in indices])
        )
        features += [side_by_side(found).columns([at]) for at in range(part.n_outputs)]
    parts = [features[index] for index in encoding.categories]
    if len(encoding.numbers):
        numbers = side_by_side([features[index] for index in encoding.numbers])
        numbers = NUMPY.where(NUMPY.isnan(numbers), encoding.centres, numbers)
        numbers = clip(NUMPY, numbers, encoding.lows, encoding.highs)
        parts[:0] = [_positions(numbers, encoding.ramps)] if len(encoding.ramps) else []
        parts.append(standardise(NUMPY, numbers, encoding.centres, encoding.scales))
    if len(encoding.flags):
        parts.append(NUMPY.isnan(side_by_side([features[index] for index in encoding.flags])))
    return side_by_side([part.astype(np.float32) for part in parts])


def _mean_outputs(members: Sequence[Network], shares: np.ndarray, x: Value) -> Value:
    each = side_by_side([networks.through_layers(member, x) for member in members])
    return average(each.reshape_rows(len(members), members[0].n_outputs), shares)


def _quantiles(model: TableModel, x: Value, predictions: Value, levels: Sequence[float]) -> Port:
    distribution = model.checked_distribution(levels)
    members, shape = distribution.members, distribution.quantiles.shape
    outputs = NUMPY.expand_dims(predictions, 2) * np.zeros(shape)
    if members:
        x, shares = side_by_side([x, *distribution.inputs(predictions)]), np.ones(len(members))
        outputs = _mean_outputs(members, shares / len(members), x).reshape_rows(*shape)
    floor = np.reshape(model.head.floor, (-1, 1))
    values = NUMPY.maximum(distribution.read(predictions, outputs, levels), floor)
    row = (len(levels),) if shape[0] == 1 else (shape[0], len(levels))
    return Port("quantiles", values.reshape_rows(*row), row, "At each of the metadata's quantiles")


def table_graph(model: TableModel, quantiles: Sequence[float] | None = None) -> Graph:
    inputs, features = column_inputs(model.schema.used)
    x, head, width = _encode(model.encoding, features), model.head, model.head.n_outputs
    values = head.read(_mean_outputs(model.members, model.shares, x))
    if head.classes is None:
        graph = networks.regressor(inputs, values, width)
        if quantiles is not None:
            graph.outputs.append(_quantiles(model, x, values, quantiles))
            graph.metadata["quantiles"] = list(map(float, quantiles))
        return graph
    evidence = networks.probabilities if isinstance(head, Probabilities) else networks.scores
    return networks.classifier(inputs, head.classes, values.argmax(axis=1), evidence(values, width))
