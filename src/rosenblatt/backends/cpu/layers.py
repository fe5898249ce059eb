"""Kernels that carry rows forward through a layer, and errors back."""

from typing import Any

from rosenblatt.backends.cpu.elementary import VectorOps
from rosenblatt.backends.cpu.ir import I32, Emitter, Pointer, Value
from rosenblatt.backends.cpu.jit import Int, Kernel, Real, Reals
from rosenblatt.backends.cpu.program import Frame
from rosenblatt.backends.cpu.tile import Finish, Matrix, Product
from rosenblatt.maths.activations import ELEMENTWISE


def _scramble(x: Value) -> Value:
    """A 32-bit hash."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD
    x = (x ^ (x >> 15)) * 0x735A2D97
    return x ^ (x >> 15)


def activate(
    k: Emitter, out: Matrix, slopes: Pointer, drop: tuple[Value, ...], activation: str, mode: str
) -> Finish:
    """Store a = f(z); unless ``mode`` is "predict", f'(z) too; in "dropout", both masked."""
    ops, formula = VectorOps(k), ELEMENTWISE[activation]
    if mode == "dropout":
        # The mask is a hash of seed, step, row and column: no state, whichever thread asks.
        rate, seed, first_row, first_column = drop
        key = _scramble(_scramble(seed.to(I32)) + Frame(k).step.to(I32))
        threshold, boost = (rate * 2.0**24).to(I32), 1.0 / (1.0 - rate)

    def finish(row: Value, column: Value, z: Value) -> None:
        a = formula.value(ops, z)
        slope: Any = formula.slope(ops, z, a)
        if mode == "dropout":
            by_row = _scramble(key + (first_row + row).to(I32))
            by_column = _scramble(~key - (first_column + column).to(I32) - k.lane_numbers())
            kept = k.where((((by_row ^ by_column) * 0x2C1B3C6D) >> 8) >= threshold, boost, 0.0)
            a, slope = a * kept, slope * kept
        out.at(row, column).store(0, a)
        if mode != "predict":
            Matrix(slopes, out.row_step).at(row, column).store(0, slope)

    return finish


@Kernel
def forward(
    k: Emitter,
    x: Reals,
    x_stride: Int,
    fan_in: Int,
    depth_block: Int,
    fixed_rows: Int,
    weights: Reals,
    weights_stride: Int,
    biases: Reals,
    columns: Int,
    out: Reals,
    out_stride: Int,
    slopes: Reals,
    rate: Real,
    seed: Int,
    first_row: Int,
    first_column: Int,
    *,
    width: int,
    activation: str,
    mode: str,
    sparse: bool,
) -> None:
    """out = f(x @ weights + biases), for the task's rows unless ``fixed_rows`` is given."""
    frame, result, right = Frame(k), Matrix(out, out_stride), Matrix(weights, weights_stride)
    finish = activate(k, result, slopes, (rate, seed, first_row, first_column), activation, mode)
    rows = k.where(fixed_rows > 0, fixed_rows, frame.rows)
    if not sparse:
        shape, blocks = (rows, fan_in, columns), (rows, depth_block)
        Product(
            Matrix(x, x_stride), right, shape, blocks, width, finish, result, result, biases
        ).emit(k)
        return
    for row in k.range(rows):
        bounds = frame.row_starts + frame.source(row)
        for column in k.range(0, columns, width * k.lanes):
            starts = [column + j * k.lanes for j in range(width)]
            sums = [k.variable(biases.load(start)) for start in starts]
            for entry in k.range(bounds[0], bounds[1]):
                feature = frame.columns[entry].to(row.type)
                for total, start in zip(sums, starts, strict=True):
                    total.value += frame.x[entry] * right.at(feature, start).load()
            for total, start in zip(sums, starts, strict=True):
                finish(row, start, total.value)


@Kernel
def backward(
    k: Emitter,
    errors: Reals,
    errors_stride: Int,
    fan_out: Int,
    depth_block: Int,
    transposed: Reals,
    out: Reals,
    out_stride: Int,
    slopes: Reals,
    *,
    width: int,
) -> None:
    """out = (errors @ transposed) * slopes, for one tile's width of the layer below."""
    rows, columns = Frame(k).rows, width * k.lanes
    result = Matrix(out, out_stride)

    def finish(row: Value, column: Value, total: Value) -> None:
        total *= Matrix(slopes, out_stride).at(row, column).load()
        result.at(row, column).store(0, total)

    left, right = Matrix(errors, errors_stride), Matrix(transposed, columns)
    shape, blocks = (rows, fan_out, columns), (rows, depth_block)
    Product(left, right, shape, blocks, width, finish, result, result).emit(k)
