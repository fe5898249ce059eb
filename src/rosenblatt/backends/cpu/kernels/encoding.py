"""The kernel that applies a table model's `Encoding`."""

from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import F32, I32, I64, Emitter, Pointer, Value, like
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Longs, Reals
from rosenblatt.maths.features import clip, ramp, standardise

_ROWS = 8  # encoded side by side, so that their searches overlap


def _positions(k: Emitter, values: Value, table: Pointer, pitch: Value, count: Value) -> Value:
    """The sum of ``count`` ramps. They are in order, so a search finds the one that is part-way."""

    def look_up(row: Pointer) -> Value:
        return k.join([row[found.value[lane]] for lane in range(_ROWS)])

    # As a vector, the search cannot be compiled into branches, which would be mispredicted.
    found, left = k.variable(0, like(values.type, I64)), k.variable(count)
    with k.loop(lambda: left.value > 1):
        half = left.value >> 1
        found.value += k.where(look_up(table + half) <= values, half, 0)
        left.value -= half
    fields = (look_up(table + n * pitch) for n in range(3))
    return found.value.to(I32).to(k.real) + ramp(VectorOps(k), values, *fields)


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
    n_ramps: Longs,
    categories: Longs,
    n_categories: Int,
    flags: Longs,
    n_flags: Int,
) -> None:
    """Works in float64 and writes float32, so that 1e9 plus a small change keeps the change."""
    ops, first_number = VectorOps(k), n_curves + n_categories
    width = first_number + n_numbers + n_flags
    for top in k.range(0, rows, _ROWS):
        block = [k.minimum(top + lane, rows - 1) for lane in range(_ROWS)]

        def read(feature: Value) -> Value:
            return k.join([x[row * row_step + feature * column_step] for row in block])

        def write(column: Value, values: Value) -> None:
            for lane, row in enumerate(block):
                out.view(F32)[row * width + column] = values.to(F32)[lane]

        for i in k.range(n_numbers):
            values = read(numbers[i])
            values = k.where(values == values, values, centres[i])
            values = clip(ops, values, lows[i], highs[i])
            write(first_number + i, standardise(ops, values, centres[i], scales[i]))
            with k.when(i < n_curves):
                write(i, _positions(k, values, ramps + i * 3 * pitch, pitch, n_ramps[i]))
        for i in k.range(n_categories):
            write(n_curves + i, read(categories[i]))
        for i in k.range(n_flags):
            values = read(flags[i])
            write(first_number + n_numbers + i, values != values)
