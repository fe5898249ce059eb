"""The kernel that applies a `rosenblatt.model.table.Encoding`."""

from rosenblatt.backends.cpu.elementary import VectorOps
from rosenblatt.backends.cpu.ir import F32, Emitter, Value
from rosenblatt.backends.cpu.jit import Int, Kernel, Longs, Real, Reals
from rosenblatt.maths.features import ramp, soft_scale

RAMP_MULTIPLE = 8  # the most float64 lanes on any target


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
                table, position = ramps + i * 3 * n_ramps, k.variable(0.0, k.vector)
                for j in k.range(0, n_ramps, k.lanes):
                    position.value += ramp(
                        ops, value, *(table.load(j + n * n_ramps) for n in range(3))
                    )
                positions[i] = k.reduce(position.value)[0].to(F32)
        for i in k.range(n_categories):
            codes[i] = cell(categories[i]).to(F32)
        for i in k.range(n_flags):
            value = cell(flags[i])
            scaled[n_numbers + i] = (value != value).to(F32)
