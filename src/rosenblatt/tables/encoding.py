"""From a table's features to a network's inputs: choosing the encoding, and applying it."""

import math

import numpy as np

from rosenblatt.backends.cpu.encoding import encode_rows
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding

_SAMPLE = 50_000  # rows that settle the quantiles


def _kinds(schema: Schema, features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the numeric features, of the categorical ones, and of those with gaps."""
    levels = np.array([feature.levels for feature in schema.features], np.int64)
    gaps = np.isnan(features).any(axis=0)
    return np.flatnonzero(levels == 0), np.flatnonzero(levels), np.flatnonzero(gaps)


def _sorted_values(column: np.ndarray) -> np.ndarray:
    """The values that are present, or an even sample of them with both extremes."""
    values = np.sort(column[column == column])
    if len(values) > _SAMPLE:
        return values[np.linspace(0, len(values) - 1, _SAMPLE).astype(np.int64)]
    return values if len(values) else np.zeros(1)


def _ramps(values: np.ndarray, knots: int) -> np.ndarray:
    """Ramps of rise 1 between quantiles. A common value counts for no more than a knot's worth."""
    edges, counts = np.unique(values, return_counts=True)
    if len(edges) > knots:
        mass = counts.astype(np.float64)
        for _ in range(8):
            mass = np.minimum(mass, max(mass.sum() / knots, 1.0))
        reached = np.cumsum(mass) - mass / 2
        marks = np.linspace(reached[0], reached[-1], knots)
        edges = np.unique(edges[reached.searchsorted(marks).clip(max=len(edges) - 1)])
    ramps = np.zeros((3, knots - 1))
    ramps[1] = 1.0
    ramps[:, : len(edges) - 1] = edges[:-1], np.diff(edges), np.ones(len(edges) - 1)
    return ramps


def embedding_encoding(schema: Schema, features: np.ndarray, knots: int, bound: float) -> Encoding:
    """Robustly scaled numbers, with a curve for each that has more than two values."""
    numbers, categories, flags = _kinds(schema, features)
    curved, plain, ramps = [], [], []
    for index in numbers:
        values = _sorted_values(features[:, index])
        low, centre, high = values[0], values[len(values) // 2], values[-1]
        # The interquartile range of most columns, but still useful for one that is mostly zero.
        away = np.abs(values[values != centre] - centre)
        entry = (index, centre, 2 * np.median(away) if len(away) else 1.0)
        if ((values > low) & (values < high)).any():
            curved.append(entry)
            ramps.append(_ramps(values, knots))
        else:
            plain.append(entry)
    indices, centres, spreads = np.array(curved + plain).reshape(-1, 3).T.copy()
    table = np.array(ramps).reshape(len(ramps), 3, knots - 1)
    return Encoding(indices.astype(np.int64), centres, spreads, bound, table, categories, flags)


def one_hot_encoding(schema: Schema, features: np.ndarray) -> Encoding:
    """Standardised numbers and one-hot categories, for a network without an embedding."""
    numbers, categories, flags = _kinds(schema, features)
    columns = [_sorted_values(features[:, index]) for index in numbers]
    centres = np.array([values.mean() for values in columns])
    spreads = np.array([values.std() or 1.0 for values in columns])
    levels = tuple(schema.features[index].levels for index in categories)
    return Encoding(
        numbers, centres, spreads, math.inf, np.zeros((0, 3, 0)), categories, flags, levels
    )


def encode(encoding: Encoding, features: np.ndarray) -> np.ndarray:
    """float32 inputs, from the float64 features that an `Extractor` gives, in any layout."""
    e, rows = encoding, len(features)
    out = np.empty((rows, e.width), np.float32)
    encode_rows(
        np.float64,
        *(features, features.strides[0] // 8, features.strides[1] // 8, rows, out),
        *(e.numbers, len(e.numbers), e.centres, e.spreads, e.bound),
        *(e.ramps, len(e.ramps), e.ramps.shape[2], e.n_ramps),
        *(e.categories, len(e.categories), e.flags, len(e.flags)),
    )()
    if not e.one_hot:
        return out
    count, starts = len(e.one_hot), np.cumsum([0, *e.one_hot])
    wide = np.zeros((rows, starts[-1] + e.width - count), np.float32)
    np.put_along_axis(wide, out[:, :count].astype(np.int64) + starts[:-1], 1.0, axis=1)
    wide[:, starts[-1] :] = out[:, count:]
    return wide
