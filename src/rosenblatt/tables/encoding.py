"""From a table's features to a network's inputs: choosing the encoding, and applying it."""

from collections.abc import Callable, Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels.encoding import encode_rows, search_table
from rosenblatt.backends.cpu.runtime.memory import address
from rosenblatt.model.derived import Crosses, Timeline
from rosenblatt.model.layers import offsets
from rosenblatt.model.table import Encoding

_LARGEST = 1e150  # keeps differences, sums and squares finite
_KNOTS, _KNOT_ROWS = (33, 97), 200  # the fewest and the most knots, and the rows for each
_SAMPLE = 50_000  # rows that settle the quantiles
_BLOCK_CELLS = 100_000  # studied at a time, which then stay in cache


Derived = list[Timeline | Crosses]


def _encoding(
    levels: list[int],
    features: np.ndarray,
    derived: Derived,
    indices: np.ndarray,
    statistics: np.ndarray,
    ramps: np.ndarray,
) -> Encoding:
    """``statistics`` are each feature's centre, scale and limits, (4, features)."""
    centres, scales, lows, highs = statistics.take(indices, axis=1)
    categories, gaps = np.flatnonzero(levels), np.isnan(features).any(axis=0)
    gaps[len(levels) : len(levels) + 1] |= bool(_times(derived))  # past the end of training
    coded, flags = tuple(filter(None, levels)), np.flatnonzero(gaps)
    return Encoding(indices, centres, scales, lows, highs, ramps, categories, coded, flags, derived)


def _times(derived: Derived) -> list[int]:
    return [at for part in derived if isinstance(part, Timeline) for at in part.features.tolist()]


def _numbers(levels: list[int], features: np.ndarray) -> np.ndarray:
    return np.delete(np.arange(features.shape[1]), np.flatnonzero(levels))


def _alike(counts: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each count, and where it occurs. Lines of one length can be worked on as one array."""
    return ((count, np.flatnonzero(counts == count)) for count in np.unique(counts).tolist())


def _sorted_values(
    features: np.ndarray, indices: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A few of the indices at a time, with a line for each: the values that are present, or an
    even sample of them with both extremes."""
    size = max(1, _BLOCK_CELLS // len(features))
    for start in range(0, len(indices), size):
        chosen: np.ndarray = indices[start : start + size]
        block = np.ascontiguousarray(features.T[chosen])
        block.sort(axis=1)  # NaN comes last
        block.clip(-_LARGEST, _LARGEST, out=block)
        for count, lines in _alike(np.count_nonzero(block == block, axis=1)):
            values = block[lines, :count] if count else np.zeros((len(lines), 1))
            if count > _SAMPLE:
                values = values.take(np.linspace(0, count - 1, _SAMPLE).astype(np.int64), axis=1)
            yield indices[start + lines], values


def _firsts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins, in sorted lines."""
    firsts = np.ones(values.shape, bool)
    firsts[:, 1:] = values[:, 1:] != values[:, :-1]
    return firsts


def _knot_places(firsts: np.ndarray, knots: int) -> np.ndarray:
    """Quantiles, in lines with equally many runs. A run counts for no more than a knot's worth."""
    starts = np.nonzero(firsts)[1].reshape(len(firsts), -1)
    if starts.shape[1] <= knots:
        return np.pad(starts, [(0, 0), (0, knots - starts.shape[1])], "edge")
    mass = np.diff(starts, append=firsts.shape[1]).astype(np.float64)
    for _ in range(8):
        mass = np.minimum(mass, np.maximum(mass.sum(axis=1, keepdims=True) / knots, 1.0))
    reached = np.cumsum(mass, axis=1) - mass / 2
    marks = np.linspace(reached[:, 0], reached[:, -1], knots, axis=1)
    runs = np.array(list(map(np.ndarray.searchsorted, reached, marks, strict=True)))
    return np.take_along_axis(starts, runs.clip(max=starts.shape[1] - 1), axis=1)


def _ramps(values: np.ndarray, knots: int) -> np.ndarray:
    """For each sorted line, ramps of rise 1 between its quantiles, then flat ones to fill up."""
    firsts, places = _firsts(values), np.empty((len(values), knots), np.int64)
    for count, lines in _alike(np.count_nonzero(firsts, axis=1)):
        # Lines without ties all have their quantiles in the same places.
        places[lines] = _knot_places(
            firsts[lines[:1] if count == values.shape[1] else lines], knots
        )
    edges = np.take_along_axis(values, places, axis=1)
    edges = np.sort(np.where(_firsts(edges), edges, np.nan), axis=1)
    starts, lengths = edges[:, :-1], np.diff(edges)
    rises = lengths > 0
    return np.stack([np.where(rises, starts, 0.0), np.where(rises, lengths, 1.0), rises], axis=1)


def _scales(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Twice the median distance from the centre, of the values that are not on it.

    That is the interquartile range of most columns, but still useful for one that is mostly zero.
    """
    moved: np.ndarray = values - centres[:, None]
    away, last = np.abs(moved), values.shape[1] - 1
    away.sort(axis=1)
    count = np.count_nonzero(away, axis=1)
    middles = last - np.column_stack([count // 2, np.maximum(count - 1, 0) // 2])
    return np.where(count, np.take_along_axis(away, middles, axis=1).sum(axis=1), 1.0)


def _neutral_statistics(features: np.ndarray) -> np.ndarray:
    return np.outer([0.0, 1.0, -_LARGEST, _LARGEST], np.ones(features.shape[1]))


def embedding_encoding(levels: list[int], features: np.ndarray, derived: Derived) -> Encoding:
    """Robustly scaled numbers, with a curve for each that has more than two values.

    ``levels`` are those of the schema's features, and ``features`` has the derived ones too.
    """
    indices, knots = _numbers(levels, features), int(np.clip(len(features) // _KNOT_ROWS, *_KNOTS))
    centres, scales, lows, highs = statistics = _neutral_statistics(features)
    curved, is_time = np.zeros((2, features.shape[1]), bool)
    is_time[_times(derived)] = True
    ramps = np.empty((features.shape[1], 3, knots - 1))
    for at, values in _sorted_values(features, indices):
        low, middle, high = values[:, [0, values.shape[1] // 2, -1]].T
        varied = ((values > low[:, None]) & (values < high[:, None])).any(axis=1)
        curved[at] = own = varied & ~is_time[at]
        # A missing or unknown one of two values counts as their mean, not as either.
        centres[at] = np.where(own, middle, values.mean(axis=1))
        scales[at], ramps[at[own]] = _scales(values, middle), _ramps(values[own], knots)
        # No network clips a number that has no curve, so it goes no further than a step outside.
        two = ~varied & ~is_time[at]
        reach = np.array([2 * low - high, 2 * high - low]).clip(-_LARGEST, _LARGEST)
        lows[at[two]], highs[at[two]] = reach[:, two]
    indices = indices[np.argsort(~curved[indices], kind="stable")]
    return _encoding(levels, features, derived, indices, statistics, ramps[curved])


def standard_encoding(levels: list[int], features: np.ndarray, derived: Derived) -> Encoding:
    """Standardised numbers without curves, for a plain model."""
    indices, statistics = _numbers(levels, features), _neutral_statistics(features)
    for at, values in _sorted_values(features, indices):
        deviations = values.std(axis=1)
        statistics[:2, at] = values.mean(axis=1), np.where(deviations, deviations, 1.0)
    return _encoding(levels, features, derived, indices, statistics, np.zeros((0, 3, 0)))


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
        search=search_table(encoding.ramps, encoding.n_ramps),
        **vars(encoding),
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
