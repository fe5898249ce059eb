"""The graph of a table model: encoding, embeddings, ensemble and calibration."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from rosenblatt.export import networks
from rosenblatt.export.columns import column_inputs
from rosenblatt.export.graph import Graph, Value, side_by_side
from rosenblatt.maths.features import ramp, standardise
from rosenblatt.maths.heads import Probabilities, average
from rosenblatt.maths.ops import NUMPY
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
    parts = [features[index] for index in encoding.categories]
    if len(encoding.numbers):
        numbers = side_by_side([features[index] for index in encoding.numbers])
        numbers = NUMPY.where(NUMPY.isnan(numbers), encoding.centres, numbers)
        parts[:0] = [_positions(numbers, encoding.ramps)] if len(encoding.ramps) else []
        parts.append(standardise(NUMPY, numbers, encoding.centres, encoding.scales))
    if len(encoding.flags):
        parts.append(NUMPY.isnan(side_by_side([features[index] for index in encoding.flags])))
    return side_by_side([part.astype(np.float32) for part in parts])


def table_graph(model: TableModel) -> Graph:
    inputs, features = column_inputs(model.schema.used)
    x, head, width = _encode(model.encoding, features), model.head, model.head.n_outputs
    each = side_by_side([networks.through_layers(member, x) for member in model.members])
    values = head.read(average(each.reshape_rows(len(model.members), width), model.shares))
    if head.classes is None:
        return networks.regressor(inputs, values, width)
    evidence = networks.probabilities if isinstance(head, Probabilities) else networks.scores
    return networks.classifier(inputs, head.classes, values.argmax(axis=1), evidence(values, width))
