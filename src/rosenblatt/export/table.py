"""The graph of a table model: encoding, embeddings, ensemble and calibration."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.export import networks
from rosenblatt.export.columns import column_input, features_of
from rosenblatt.export.graph import Graph, Value, look_up, side_by_side
from rosenblatt.maths.features import ramp, sharpen, soft_scale
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.network import Embedding
from rosenblatt.model.table import Encoding, TableModel

_RAMPS_AT_ONCE = 8  # each is a float64 copy of the numeric columns, in the runtime's memory


class _Encoded(NamedTuple):
    positions: Value | None
    codes: list[Value]
    plain: list[Value]


def _positions(numbers: Value, ramps: np.ndarray) -> Value:
    count = len(ramps)
    x = numbers.columns(np.arange(count)).reshape_rows(1, count)
    parts = [
        ramp(NUMPY, x, *ramps[:, :, low : low + _RAMPS_AT_ONCE].transpose(1, 2, 0)).sum(axis=1)
        for low in range(0, ramps.shape[2], _RAMPS_AT_ONCE)
    ]
    return reduce(add, parts).astype(np.float32)


def _encode(encoding: Encoding, features: Sequence[Value]) -> _Encoded:
    """Numbers are scaled in float64, so that 1e9 plus a small change keeps the change."""
    positions, plain = None, []
    if len(encoding.numbers):
        numbers = side_by_side([features[index] for index in encoding.numbers])
        numbers = NUMPY.where(NUMPY.isnan(numbers), encoding.centres, numbers)
        scaled = soft_scale(NUMPY, numbers, encoding.centres, encoding.spreads, encoding.bound)
        plain.append(scaled.astype(np.float32))
        positions = _positions(numbers, encoding.ramps) if len(encoding.ramps) else None
    if len(encoding.flags):
        gaps = NUMPY.isnan(side_by_side([features[index] for index in encoding.flags]))
        plain.append(gaps.astype(np.float32))
    return _Encoded(positions, [features[index] for index in encoding.categories], plain)


def _embed(front: Embedding, rows: _Encoded) -> Value:
    count, width, parts = front.n_curves, front.width, []
    if rows.positions is not None:
        below = NUMPY.minimum(NUMPY.floor(rows.positions), len(front.curves) - 2)
        beyond = (rows.positions - below).reshape_rows(count, 1)
        knots, index = front.curves.reshape(-1, width), below.astype(np.int64) * count
        low, high = (look_up(knots, index + (np.arange(count) + up)) for up in (0, count))
        parts.append((low + beyond * (high - low)).reshape_rows(count * width))
    if rows.codes:
        vectors = look_up(
            front.vectors.reshape(-1, width), side_by_side(rows.codes) + front.offsets
        )
        parts.append(vectors.reshape_rows(len(rows.codes) * width))
    return side_by_side(parts + rows.plain) * front.gates


def _spread_out(one_hot: Sequence[int], rows: _Encoded) -> Value:
    indicators = [
        (code == np.arange(count)).astype(np.float32)
        for code, count in zip(rows.codes, one_hot, strict=True)
    ]
    return side_by_side(indicators + rows.plain)


def table_graph(model: TableModel) -> Graph:
    inputs = [column_input(column) for column in model.schema.used]
    features = [
        feature
        for column, port in zip(model.schema.used, inputs, strict=True)
        for feature in features_of(column, port.value)
    ]
    rows, each = _encode(model.encoding, features), []
    for network in model.networks:
        front = network.embedding
        x = _embed(front.frozen(), rows) if front else _spread_out(model.encoding.one_hot, rows)
        each.append(networks.through_layers(network, x))
    mean: Any = reduce(
        add, (x.astype(np.float64) * s for x, s in zip(each, model.shares.tolist(), strict=True))
    )
    width = model.networks[0].n_outputs
    if model.classes is None:
        return networks.regressor(inputs, model.target_centre + model.target_spread * mean, width)
    if model.has_probabilities:
        mean = sharpen(mean, model.sharpness)
    evidence = networks.probabilities if model.has_probabilities else networks.scores
    return networks.classifier(inputs, model.classes, mean.argmax(axis=1), evidence(mean, width))
