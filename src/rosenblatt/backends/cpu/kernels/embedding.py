"""Kernels of the embedding layer; `rosenblatt.model.layers.Embedding` describes it."""

from collections.abc import Iterator
from typing import NamedTuple

from rosenblatt.backends.cpu.kernels.dense import Training, activate
from rosenblatt.backends.cpu.kernels.updates import Update, stepping
from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import I32, I64, Emitter, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import Doubles, Int, Kernel, Longs, Real, Reals, Strided
from rosenblatt.backends.cpu.runtime.program import Frame
from rosenblatt.maths.features import soft_clip


class Lookup(NamedTuple):
    """Encoded rows, and where their knots and vectors, or the gradients of those, are found."""

    x: Strided
    n_curves: Int
    n_knots: Int
    knots: Strided
    n_categories: Int
    offsets: Longs
    vectors: Reals

    def curves(self, k: Emitter, row: Value, width: int) -> Iterator[tuple[Value, Pointer, Value]]:
        """For each curve: where its output goes, the knot below, and how far beyond it a row is."""
        for curve in k.range(self.n_curves):
            position = self.x.at(row, curve)[0]
            below = k.maximum(k.minimum(position.to(I32), self.n_knots.to(I32) - 2), 0)
            knot = self.knots.at(below.to(I64), curve * width)
            yield curve * width, knot, position - below.to(k.real)

    def codes(self, k: Emitter, row: Value, width: int) -> Iterator[tuple[Value, Value]]:
        """For each category: where its output goes, and the number of a row's level."""
        for column in k.range(self.n_categories):
            code = self.x.at(row, self.n_curves + column)[0].to(I64)
            yield (self.n_curves + column) * width, self.offsets[column] + code


@Kernel
def apply_basis(
    k: Emitter,
    source: Strided,
    target: Reals,
    n_knots: Int,
    smoothing: Real,
    details: Reals,
    *,
    transposed: bool,
) -> None:
    """target = basis @ source, by running sums. The transpose takes a gradient back."""
    stride = source.row_step
    for column in k.range(0, stride, k.lanes):

        def mean(data: Pointer) -> Value:
            total = k.variable(0.0, k.vector)
            for knot in k.range(n_knots):
                total.value += data.load(knot * stride + column)
            return total.value / n_knots.to(k.real)

        detail = details.load(column)
        centre, running = mean(source.data) if transposed else 0.0, k.variable(0.0, k.vector)
        for turn in k.range(n_knots):
            cell = (n_knots - 1 - turn if transposed else turn) * stride + column
            value = source.data.load(cell) - centre
            running.value += value
            target.store(cell, smoothing * running.value + detail * value)
        if not transposed:
            centre = mean(target)
            for cell in k.range(column, n_knots * stride, stride):
                target.store(cell, target.load(cell) - centre)


@Kernel
def embed(
    k: Emitter,
    lookup: Lookup,
    n_clipped: Int,
    bound: Real,
    gates: Reals,
    outputs: Int,
    ungated: Strided,
    out: Strided,
    training: Training,
    *,
    width: int,
    mode: str,
) -> None:
    rows, looked_up = Frame(k).rows, lookup.n_curves + lookup.n_categories
    for row in k.range(rows):
        target, plain = ungated.at(row, 0), lookup.x.at(row, looked_up)
        for place, knot, beyond in lookup.curves(k, row, width):
            low, high = knot.load(0, lanes=width), knot.load(lookup.knots.row_step, lanes=width)
            target.store(place, low + beyond * (high - low))
        for place, level in lookup.codes(k, row, width):
            target.store(place, lookup.vectors.load(level * width, lanes=width))
        # Both buffers have a spare vector at the end of a row, and zeros in it stay zeros.
        for done in k.range(0, outputs - looked_up * width, k.lanes):
            values = k.variable(plain.load(done))
            with k.when(done < n_clipped):
                clipped = soft_clip(VectorOps(k), values.value, bound)
                values.value = k.where(k.first_lanes(n_clipped - done), clipped, values.value)
            target.store(looked_up * width + done, values.value)
    # A second pass, because a wide load stalls if it closely follows narrow stores.
    finish = activate(k, out, training, "identity", mode)
    for row in k.range(rows):
        for column in k.range(0, outputs, k.lanes):
            finish(row, column, ungated.at(row, column).load() * gates.load(column))


@Kernel
def add_embedding_gradient(
    k: Emitter,
    lookup: Lookup,
    gates: Reals,
    outputs: Int,
    ungated: Strided,
    errors: Strided,
    gates_gradient: Reals,
    *,
    width: int,
) -> None:
    """Add to the gradients of the gates and vectors, and write that of the knots."""

    def add(gradient: Pointer, amount: Value) -> None:
        gradient.store(0, gradient.load(lanes=amount.type.count) + amount)

    knots = lookup.knots
    for cell in k.range(0, lookup.n_knots * knots.row_step, k.lanes):
        knots.data.store(cell, 0.0)
    for row in k.range(Frame(k).rows):
        error = errors.at(row, 0)

        def gated(place: Value) -> Value:
            return error.load(place, lanes=width) * gates.load(place, lanes=width)

        for column in k.range(0, outputs, k.lanes):
            add(gates_gradient + column, error.load(column) * ungated.at(row, column).load())
        for place, knot, beyond in lookup.curves(k, row, width):
            amount = gated(place)
            add(knot, amount * (1.0 - beyond))
            add(knot + knots.row_step, amount * beyond)
        for place, level in lookup.codes(k, row, width):
            add(lookup.vectors + level * width, gated(place))


@Kernel
def descend_vectors(
    k: Emitter,
    lookup: Lookup,
    rarity: Reals,
    update: Update,
    penalty: Doubles,
    *,
    width: int,
    optimiser: str,
) -> None:
    """Update the vectors that the batch gave a gradient, and clear it, so that each moves once."""
    with stepping(k, update, penalty, optimiser, width) as step:
        for row in k.range(Frame(k).rows):
            for _, level in lookup.codes(k, row, width):
                gradient = update.gradient.load(level * width, lanes=width)
                with k.when(k.reduce(VectorOps(k).abs(gradient))[0] != 0.0):
                    step(level * width, gradient, rarity[level])
                    update.gradient.store(level * width, k.value(0.0, gradient.type))
