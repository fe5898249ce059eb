"""The kernel that applies a table model's `Encoding`."""

from collections.abc import Callable, Iterator

import numpy as np

from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import F32, I32, Emitter, Matrix, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Longs, Reals, Strided
from rosenblatt.backends.cpu.runtime.memory import round_up
from rosenblatt.maths.features import clip, ramp, standardise

_ROWS = 8  # encoded side by side, so that their searches overlap
_BAND = 64  # rows that go through a column together, so that its tables are fetched once
_PARTS = 8  # numbers that a search compares at once


def search_table(ramps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each curve, the starts of all its ramps but the first, in `_PARTS` equal parts.

    Each part's last start stands in front, as an index. The padding is NaN, which no value reaches.
    """
    span = round_up(ramps.shape[2] // _PARTS + 1, _PARTS)
    table = np.full((len(ramps), _PARTS * (1 + span)), np.nan)
    starts, later = table[:, _PARTS:], np.arange(1, ramps.shape[2])
    real, values = later < counts[:, None], ramps[:, 0, 1:]
    starts[:, : len(later)] = np.where(real, values, np.nan)
    table[:, :_PARTS] = starts[:, span - 1 :: span]
    return table


def _positions(k: Emitter, values: Value, ramps: Matrix, search: Pointer, span: Value) -> Value:
    """The sum of some ramps. They are in order, so counting finds the one that is part-way."""

    def reached(starts: Pointer, lane: int) -> Value:
        return k.count(starts.load(lanes=_PARTS) <= values[lane])

    firsts = [reached(search, lane) * span for lane in range(_ROWS)]
    found = [k.variable(first) for first in firsts]
    for done in k.range(_PARTS, _PARTS + span, _PARTS):
        for lane, first in enumerate(firsts):
            found[lane].value += reached(search + first + done, lane)
    fields = (k.join([ramps.at(field, at.value)[0] for at in found]) for field in range(3))
    below = k.join([at.value.to(I32) for at in found]).to(k.real)
    return below + ramp(VectorOps(k), values, *fields)


@Kernel
def encode_rows(
    k: Emitter,
    x: Reals,
    row_step: Int,
    column_step: Int,
    rows: Int,
    out: Reals,
    numbers: Longs,
    n_numbers: Int,
    centres: Reals,
    scales: Reals,
    lows: Reals,
    highs: Reals,
    ramps: Reals,
    n_curves: Int,
    pitch: Int,
    search: Strided,
    categories: Longs,
    n_categories: Int,
    flags: Longs,
    n_flags: Int,
) -> None:
    """Works in float64 and writes float32, so that 1e9 plus a small change keeps the change."""
    ops, first_number = VectorOps(k), n_curves + n_categories
    width = first_number + n_numbers + n_flags
    for first in k.range(0, rows, _BAND):

        def blocks(feature: Value) -> Iterator[tuple[Value, Callable[[Value, Value], None]]]:
            """A feature's values, a few at a time, with what writes a column of the same rows."""
            for top in k.range(first, k.minimum(first + _BAND, rows), _ROWS):
                block = [k.minimum(top + lane, rows - 1) for lane in range(_ROWS)]

                def write(column: Value, values: Value) -> None:
                    for lane, row in enumerate(block):
                        out.view(F32)[row * width + column] = values.to(F32)[lane]

                yield k.join([x[row * row_step + feature * column_step] for row in block]), write

        for i in k.range(n_numbers):
            for values, write in blocks(numbers[i]):
                values = k.where(values == values, values, centres[i])
                values = clip(ops, values, lows[i], highs[i])
                write(first_number + i, standardise(ops, values, centres[i], scales[i]))
                with k.when(i < n_curves):
                    own, span = Matrix(ramps + i * 3 * pitch, pitch), search.row_step // _PARTS - 1
                    write(i, _positions(k, values, own, search.at(i, 0), span))
        for i in k.range(n_categories):
            for values, write in blocks(categories[i]):
                write(n_curves + i, values)
        for i in k.range(n_flags):
            for values, write in blocks(flags[i]):
                write(first_number + n_numbers + i, values != values)
