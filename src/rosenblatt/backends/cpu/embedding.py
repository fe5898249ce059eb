"""Kernels of the embedding layer; `rosenblatt.model.network.Embedding` describes it."""

from collections.abc import Iterator

from rosenblatt.backends.cpu.ir import I32, I64, Emitter, Pointer, Value
from rosenblatt.backends.cpu.jit import Int, Kernel, Longs, Real, Reals
from rosenblatt.backends.cpu.layers import activate
from rosenblatt.backends.cpu.program import Frame
from rosenblatt.backends.cpu.tile import Matrix


def _between(k: Emitter, position: Value, knots: Value) -> tuple[Value, Value]:
    """The knot below a position, and how far beyond it the position lies."""
    below = k.minimum(position.to(I32), knots.to(I32) - 2)
    return below.to(I64), position - below.to(k.real)


def _codes(
    k: Emitter, row: Pointer, n_curves: Value, offsets: Pointer, n_categories: Value, width: int
) -> Iterator[tuple[Value, Value]]:
    """For each category in a row: where its output goes, and where its vector is."""
    for column in k.range(n_categories):
        code = row[n_curves + column].to(I64)
        yield (n_curves + column) * width, (offsets[column] + code) * width


@Kernel
def embed(
    k: Emitter,
    x: Reals,
    x_stride: Int,
    n_curves: Int,
    n_knots: Int,
    knots: Reals,
    knots_stride: Int,
    n_categories: Int,
    offsets: Longs,
    vectors: Reals,
    gates: Reals,
    outputs: Int,
    ungated: Reals,
    out: Reals,
    stride: Int,
    slopes: Reals,
    rate: Real,
    seed: Int,
    first_row: Int,
    *,
    width: int,
    mode: str,
) -> None:
    rows, looked_up = Frame(k).rows, n_curves + n_categories
    for row in k.range(rows):
        source, target = x + row * x_stride, ungated + row * stride
        for curve in k.range(n_curves):
            below, beyond = _between(k, source[curve], n_knots)
            knot = knots + (below * knots_stride + curve * width)
            low, high = knot.load(0, lanes=width), knot.load(knots_stride, lanes=width)
            target.store(curve * width, low + beyond * (high - low))
        for place, vector in _codes(k, source, n_curves, offsets, n_categories, width):
            target.store(place, vectors.load(vector, lanes=width))
        for done in k.range(0, outputs - looked_up * width, k.lanes):
            mask = k.first_lanes(outputs - looked_up * width - done)
            target.store(looked_up * width + done, source.load(looked_up + done, mask), mask)
    # A second pass, because a wide load stalls if it closely follows narrow stores.
    drop = (rate, seed, first_row, k.value(0, I64))
    finish = activate(k, Matrix(out, stride), slopes, drop, "identity", mode)
    for row in k.range(rows):
        for column in k.range(0, outputs, k.lanes):
            finish(row, column, ungated.load(row * stride + column) * gates.load(column))


@Kernel
def add_embedding_gradient(
    k: Emitter,
    x: Reals,
    x_stride: Int,
    n_curves: Int,
    n_knots: Int,
    knots_gradient: Reals,
    knots_stride: Int,
    n_categories: Int,
    offsets: Longs,
    vectors_gradient: Reals,
    gates: Reals,
    outputs: Int,
    ungated: Reals,
    errors: Reals,
    stride: Int,
    gates_gradient: Reals,
    *,
    width: int,
) -> None:
    """Add to the gradients of the gates and vectors, and write that of the knots."""

    def add(gradient: Pointer, amount: Value) -> None:
        gradient.store(0, gradient.load(lanes=amount.type.count) + amount)

    for cell in k.range(0, n_knots * knots_stride, k.lanes):
        knots_gradient.store(cell, 0.0)
    for row in k.range(Frame(k).rows):
        source, error = x + row * x_stride, errors + row * stride

        def gated(place: Value) -> Value:
            return error.load(place, lanes=width) * gates.load(place, lanes=width)

        for column in k.range(0, outputs, k.lanes):
            add(gates_gradient + column, error.load(column) * ungated.load(row * stride + column))
        for curve in k.range(n_curves):
            below, beyond = _between(k, source[curve], n_knots)
            knot, amount = (
                knots_gradient + (below * knots_stride + curve * width),
                gated(curve * width),
            )
            add(knot, amount * (1.0 - beyond))
            add(knot + knots_stride, amount * beyond)
        for place, vector in _codes(k, source, n_curves, offsets, n_categories, width):
            add(vectors_gradient + vector, gated(place))
