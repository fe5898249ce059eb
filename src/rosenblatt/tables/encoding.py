"""From a table's features to a network's inputs: choosing the encoding, and applying it."""

from collections.abc import Callable, Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels.encoding import encode_rows
from rosenblatt.backends.cpu.runtime.memory import address
from rosenblatt.model.derived import Crosses, Timeline
from rosenblatt.model.layers import offsets
from rosenblatt.model.table import Encoding

_LARGEST = 1e150  # keeps differences, sums and squares finite
_KNOTS, _KNOT_ROWS = (33, 97), 200  # the fewest and the most knots, and the rows for each
_SAMPLE = 50_000  # rows that settle the quantiles


Derived = list[Timeline | Crosses]


def _encoding(
    levels: list[int],
    features: np.ndarray,
    derived: Derived,
    numbers: list[tuple[int, float, float]],
    ramps: np.ndarray,
) -> Encoding:
    indices, centres, scales = np.array(numbers).reshape(-1, 3).T.copy()
    categories, gaps = np.flatnonzero(levels), np.isnan(features).any(axis=0)
    gaps[len(levels) : len(levels) + 1] |= bool(_times(derived))  # past the end of training
    coded, flags = tuple(filter(None, levels)), np.flatnonzero(gaps)
    return Encoding(
        indices.astype(np.int64), centres, scales, ramps, categories, coded, flags, derived
    )


def _times(derived: Derived) -> list[int]:
    return [at for part in derived if isinstance(part, Timeline) for at in part.features.tolist()]


def _numbers(levels: list[int], features: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for index in np.delete(np.arange(features.shape[1]), np.flatnonzero(levels)).tolist():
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


def embedding_encoding(levels: list[int], features: np.ndarray, derived: Derived) -> Encoding:
    """Robustly scaled numbers, with a curve for each that has more than two values.

    ``levels`` are those of the schema's features, and ``features`` has the derived ones too.
    """
    curved, plain, ramps, times = [], [], [], _times(derived)
    knots = int(np.clip(len(features) // _KNOT_ROWS, *_KNOTS))
    for index, values in _numbers(levels, features):
        low, centre, high = values[0], values[len(values) // 2], values[-1]
        # The interquartile range of most columns, but still useful for one that is mostly zero.
        away = np.abs(values[values != centre] - centre)
        entry = (index, centre, 2 * np.median(away) if len(away) else 1.0)
        if index not in times and ((values > low) & (values < high)).any():
            curved.append(entry)
            ramps.append(_ramps(values, knots))
        else:
            # A missing or unknown one of two values counts as their mean, not as either.
            plain.append((index, values.mean(), entry[2]))
    table = np.array(ramps).reshape(len(ramps), 3, knots - 1)
    return _encoding(levels, features, derived, curved + plain, table)


def standard_encoding(levels: list[int], features: np.ndarray, derived: Derived) -> Encoding:
    """Standardised numbers without curves, for a plain model."""
    numbers = [
        (at, values.mean(), values.std() or 1.0) for at, values in _numbers(levels, features)
    ]
    return _encoding(levels, features, derived, numbers, np.zeros((0, 3, 0)))


def encoder(encoding: Encoding) -> Callable[[np.ndarray], np.ndarray]:
    """From float64 features, the derived ones too, in any layout, to float32 inputs."""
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


def with_derived(encoding: Encoding, features: np.ndarray) -> np.ndarray:
    parts = [x for part in encoding.derived for x in part.derive(lambda at: features[:, at])]
    return np.column_stack([features, *parts]) if parts else features


def one_hot(encoding: Encoding, x: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
    """Encoded rows as a `OneHotDense` layer sees them: a column for each level, then numbers."""
    kept = np.arange(sum(encoding.levels)) if kept is None else kept
    places = np.full(sum(encoding.levels), -1)
    places[kept] = np.arange(len(kept))
    codes = x[:, len(encoding.ramps) : encoding.first_number].astype(np.int64)
    wide = np.pad(x[:, encoding.first_number :], [(0, 0), (len(kept), 1)])  # one for the rest
    np.put_along_axis(wide, places[codes + offsets(encoding.levels)], 1.0, axis=1)
    return wide[:, :-1]
