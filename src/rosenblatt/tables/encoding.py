"""From a table's features to a network's inputs: choosing the encoding, and applying it."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels.encoding import encode_rows
from rosenblatt.model.layers import offsets
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding

_SAMPLE = 50_000  # rows that settle the quantiles


def _encoding(
    schema: Schema, features: np.ndarray, numbers: list[tuple[int, float, float]], ramps: np.ndarray
) -> Encoding:
    indices, centres, scales = np.array(numbers).reshape(-1, 3).T.copy()
    levels = {at: feature.levels for at, feature in enumerate(schema.features) if feature.levels}
    categories, flags = (
        np.array([*levels], np.int64),
        np.flatnonzero(np.isnan(features).any(axis=0)),
    )
    return Encoding(
        indices.astype(np.int64), centres, scales, ramps, categories, (*levels.values(),), flags
    )


def _numbers(schema: Schema, features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for index, feature in enumerate(schema.features):
        if not feature.levels:
            yield index, _sorted_values(features[:, index])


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


def embedding_encoding(schema: Schema, features: np.ndarray, knots: int) -> Encoding:
    """Robustly scaled numbers, with a curve for each that has more than two values."""
    curved, plain, ramps = [], [], []
    for index, values in _numbers(schema, features):
        low, centre, high = values[0], values[len(values) // 2], values[-1]
        # The interquartile range of most columns, but still useful for one that is mostly zero.
        away = np.abs(values[values != centre] - centre)
        entry = (index, centre, 2 * np.median(away) if len(away) else 1.0)
        if ((values > low) & (values < high)).any():
            curved.append(entry)
            ramps.append(_ramps(values, knots))
        else:
            plain.append(entry)
    table = np.array(ramps).reshape(len(ramps), 3, knots - 1)
    return _encoding(schema, features, curved + plain, table)


def standard_encoding(schema: Schema, features: np.ndarray) -> Encoding:
    """Standardised numbers without curves, for a plain model."""
    numbers = [
        (at, values.mean(), values.std() or 1.0) for at, values in _numbers(schema, features)
    ]
    return _encoding(schema, features, numbers, np.zeros((0, 3, 0)))


def encode(encoding: Encoding, features: np.ndarray) -> np.ndarray:
    """float32 inputs, from the float64 features that an `Extractor` gives, in any layout."""
    out = np.empty((len(features), encoding.width), np.float32)
    row_step, column_step = (step // features.itemsize for step in features.strides)
    encode_rows(
        np.float64,
        x=features,
        row_step=row_step,
        column_step=column_step,
        rows=len(features),
        out=out,
        n_numbers=len(encoding.numbers),
        n_curves=len(encoding.ramps),
        pitch=encoding.ramps.shape[2],
        n_categories=len(encoding.categories),
        n_flags=len(encoding.flags),
        **vars(encoding) | {"n_ramps": encoding.n_ramps},
    )()
    return out


def one_hot(encoding: Encoding, x: np.ndarray) -> np.ndarray:
    """Encoded rows as a `OneHotDense` layer sees them: a column for each level, then numbers."""
    codes, count = x[:, len(encoding.ramps) : encoding.first_number], sum(encoding.levels)
    wide = np.pad(x[:, encoding.first_number :], [(0, 0), (count, 0)])
    np.put_along_axis(wide, codes.astype(np.int64) + offsets(encoding.levels), 1.0, axis=1)
    return wide
