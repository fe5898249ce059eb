"""From a table's features to a network's inputs: choosing the encoding, and applying it."""

from collections.abc import Callable, Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels.encoding import encode_rows
from rosenblatt.backends.cpu.runtime.memory import address
from rosenblatt.model.layers import offsets
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding

_LARGEST = 1e150  # keeps differences, sums and squares finite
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
    values = np.sort(column[column == column]).clip(-_LARGEST, _LARGEST)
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
            # A missing or unknown one of two values counts as their mean, not as either.
            plain.append((index, values.mean(), entry[2]))
    table = np.array(ramps).reshape(len(ramps), 3, knots - 1)
    return _encoding(schema, features, curved + plain, table)


def standard_encoding(schema: Schema, features: np.ndarray) -> Encoding:
    """Standardised numbers without curves, for a plain model."""
    numbers = [
        (at, values.mean(), values.std() or 1.0) for at, values in _numbers(schema, features)
    ]
    return _encoding(schema, features, numbers, np.zeros((0, 3, 0)))


def encoder(encoding: Encoding) -> Callable[[np.ndarray], np.ndarray]:
    """From the float64 features that an `Extractor` gives, in any layout, to float32 inputs."""
    width = encoding.width
    run = encode_rows(
        np.float64,
        **dict.fromkeys(("x", "row_step", "column_step", "rows", "out")),
        n_numbers=len(encoding.numbers),
        n_curves=len(encoding.ramps),
        pitch=encoding.ramps.shape[2],
        n_categories=len(encoding.categories),
        n_flags=len(encoding.flags),
        **vars(encoding) | {"n_ramps": encoding.n_ramps},
    ).with_first(5)

    def encode(features: np.ndarray) -> np.ndarray:
        out, steps = np.empty((len(features), width), np.float32), features.strides
        run(address(features), steps[0] // 8, steps[1] // 8, len(features), address(out))
        return out

    return encode


def one_hot(encoding: Encoding, x: np.ndarray) -> np.ndarray:
    """Encoded rows as a `OneHotDense` layer sees them: a column for each level, then numbers."""
    codes, count = x[:, len(encoding.ramps) : encoding.first_number], sum(encoding.levels)
    wide = np.pad(x[:, encoding.first_number :], [(0, 0), (count, 0)])
    np.put_along_axis(wide, codes.astype(np.int64) + offsets(encoding.levels), 1.0, axis=1)
    return wide
