"""The kernels around a table model's networks: its `Encoding`, and the mean of its members."""

from rosenblatt.backends.cpu.elementary import VectorOps
from rosenblatt.backends.cpu.ir import F32, I64, Emitter, Pointer, Value
from rosenblatt.backends.cpu.jit import Int, Kernel, Longs, Real, Reals
from rosenblatt.maths.features import ramp, soft_scale

RAMP_MULTIPLE = 8  # the most float64 lanes on any target


def _position(k: Emitter, value: Value, table: Pointer, count: Value) -> Value:
    """The sum of the ramps. They are in order, so only the last that has begun can be part-way."""
    begun = k.variable(0.0, k.vector)
    for j in k.range(0, count, RAMP_MULTIPLE):
        begun.value += sum(
            k.where(table.load(j + i) <= value, table.load(j + i + 2 * count), 0.0)
            for i in range(0, RAMP_MULTIPLE, k.lanes)
        )
    whole = k.maximum(k.reduce(begun.value)[0] - 1.0, 0.0)
    last = table + k.minimum(whole.to(I64), count - 1)
    return whole + ramp(VectorOps(k), value, last[0], last[count], last[2 * count])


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
    spreads: Reals,
    bound: Real,
    ramps: Reals,
    n_curves: Int,
    n_ramps: Int,
    categories: Longs,
    n_categories: Int,
    flags: Longs,
    n_flags: Int,
) -> None:
    """Works in float64 and writes float32, so that 1e9 plus a small change keeps the change."""
    ops, width = VectorOps(k), n_curves + n_categories + n_numbers + n_flags
    for row in k.range(rows):
        positions = out.view(F32) + row * width
        codes = positions + n_curves
        scaled = codes + n_categories

        def cell(feature: Value) -> Value:
            return x[row * row_step + feature * column_step]

        for i in k.range(n_numbers):
            value = cell(numbers[i])
            value = k.where(value == value, value, centres[i])
            scaled[i] = soft_scale(ops, value, centres[i], spreads[i], bound).to(F32)
            with k.when(i < n_curves):
                positions[i] = _position(k, value, ramps + i * 3 * n_ramps, n_ramps).to(F32)
        for i in k.range(n_categories):
            codes[i] = cell(categories[i]).to(F32)
        for i in k.range(n_flags):
            value = cell(flags[i])
            scaled[n_numbers + i] = (value != value).to(F32)


@Kernel
def average(
    k: Emitter, each: Reals, rows: Int, members: Int, outputs: Int, shares: Reals, out: Reals
) -> None:
    """From float32 (rows, members, outputs) to float64 (rows, outputs)."""
    for row in k.range(rows):
        for output in k.range(outputs):
            cells, total = (
                each.view(F32) + (row * members * outputs + output),
                k.variable(0.0, k.real),
            )
            for member in k.range(members):
                total.value += shares[member] * cells[member * outputs].to(k.real)
            out[row * outputs + output] = total.value
