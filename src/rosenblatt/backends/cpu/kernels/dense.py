"""Kernels that carry rows forward through a layer, and errors back."""

from typing import Any, NamedTuple

from rosenblatt.backends.cpu.kernels.tile import Finish, Product
from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import I32, I64, Emitter, Matrix, Value
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Longs, Real, Reals, Seed, Strided
from rosenblatt.backends.cpu.runtime.program import Frame
from rosenblatt.maths.activations import ELEMENTWISE


def _scramble(x: Value) -> Value:
    """A 32-bit hash."""
    x = (x ^ (x >> 16)) * 0x21F0AAAD
    x = (x ^ (x >> 15)) * 0x735A2D97
    return x ^ (x >> 15)


class Training(NamedTuple):
    """What a forward pass needs unless its mode is "predict"."""

    slopes: Reals  # laid out as the outputs are
    dropout: Real
    seed: Seed
    first_row: Int  # of the batch, and of the layer, that the outputs begin at
    first_column: Int


def activate(k: Emitter, out: Matrix, training: Training, activation: str, mode: str) -> Finish:
    """Store a = f(z); unless ``mode`` is "predict", f'(z) too; in "dropout", both masked."""
    ops, formula = VectorOps(k), ELEMENTWISE[activation]
    slopes, rate, seed, first_row, first_column = training
    if mode == "dropout":
        # The mask is a hash of seed, step, row and column: no state, whichever thread asks.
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
    x: Strided,
    fan_in: Int,
    depth_block: Int,
    weights: Strided,
    biases: Reals,
    columns: Int,
    out: Strided,
    training: Training,
    *,
    width: int,
    activation: str,
    mode: str,
    sparse: bool,
) -> None:
    """out = f(x @ weights + biases), for the task's rows."""
    frame, finish = Frame(k), activate(k, out, training, activation, mode)
    rows = frame.rows
    if not sparse:
        shape, blocks = (rows, fan_in, columns), (rows, depth_block)
        Product(x, weights, shape, blocks, width, finish, out, out, biases).emit(k)
        return
    for row in k.range(rows):
        bounds = frame.row_starts + frame.source(row)
        for column in k.range(0, columns, width * k.lanes):
            starts = [column + j * k.lanes for j in range(width)]
            sums = [k.variable(biases.load(start)) for start in starts]
            for entry in k.range(bounds[0], bounds[1]):
                feature = frame.columns[entry].to(row.type)
                for total, start in zip(sums, starts, strict=True):
                    total.value += frame.x[entry] * weights.at(feature, start).load()
            for total, start in zip(sums, starts, strict=True):
                finish(row, start, total.value)


@Kernel
def forward_one_hot(
    k: Emitter,
    x: Strided,
    n_categories: Int,
    offsets: Longs,
    n_numbers: Int,
    limits: Strided,
    weights: Strided,
    biases: Reals,
    columns: Int,
    out: Strided,
    *,
    activation: str,
) -> None:
    """The same for codes and then numbers. The last of ``offsets`` is that of the numbers."""
    ops = VectorOps(k)
    for row in k.range(Frame(k).rows):
        cells = x.at(row, 0)
        for column in k.range(0, columns, k.lanes):
            total = k.variable(biases.load(column))
            for i in k.range(n_categories):
                total.value += weights.at(offsets[i] + cells[i].to(I64), column).load()
            for i in k.range(n_numbers):
                value = k.maximum(cells[n_categories + i], limits.at(0, i)[0])
                value = k.minimum(value, limits.at(1, i)[0])
                total.value += value * weights.at(offsets[n_categories] + i, column).load()
            out.at(row, column).store(0, ELEMENTWISE[activation].value(ops, total.value))


@Kernel
def backward(
    k: Emitter,
    errors: Strided,
    fan_out: Int,
    depth_block: Int,
    transposed: Reals,
    out: Strided,
    slopes: Reals,
    *,
    width: int,
) -> None:
    """out = (errors @ transposed) * slopes, for one tile's width of the layer below."""
    rows, columns = Frame(k).rows, width * k.lanes

    def finish(row: Value, column: Value, total: Value) -> None:
        total *= Matrix(slopes, out.row_step).at(row, column).load()
        out.at(row, column).store(0, total)

    shape, blocks = (rows, fan_out, columns), (rows, depth_block)
    Product(errors, Matrix(transposed, columns), shape, blocks, width, finish, out, out).emit(k)
