"""Kernels that form a gradient and hand it straight to the optimiser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from rosenblatt.backends.cpu.kernels.tile import Product
from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import F64, I64, Emitter, Matrix, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import Doubles, Int, Kernel, Longs, Reals, Strided
from rosenblatt.backends.cpu.runtime.program import Frame
from rosenblatt.maths.optimisers import OPTIMISERS, Knobs

_AHEAD = 16  # vectors by which a read of what other cores wrote is foreseen
STORE = "none"  # in place of an optimiser: the gradient is written where the weights would be


class Update(NamedTuple):
    """One parameter's arrays, all laid out alike, from some cell onwards."""

    weights: Reals
    first_moment: Reals
    second_moment: Reals
    gradient: Reals  # for sums that are not finished in registers
    settings: Doubles  # a `Treatment`, then both betas and epsilon
    penalised: Int  # whether it has an L2 term


@contextmanager
def stepping(
    k: Emitter, update: Update, penalty: Pointer, optimiser: str, lanes: int = 0
) -> Iterator[Callable[..., None]]:
    """Give a function that updates the vector at an offset, from its gradient.

    The L2 term of the loss is added to ``penalty`` on the way, since the weights are in hand.
    """
    if optimiser == STORE:
        yield update.weights.store
        return
    frame, ops, rule, settings = Frame(k), VectorOps(k), OPTIMISERS[optimiser], update.settings
    pace, l2, decay = settings[0], settings[1], settings[2]
    numbers = [frame.step_size * pace, 1.0 - frame.rate * pace * decay]
    knobs = Knobs(*(x.to(k.real) for x in [*numbers, settings[3], settings[4], settings[5]]))
    pull = (l2 * frame.scale).to(k.real)
    squares = k.variable(0.0, ir.VectorType(k.real, lanes or k.lanes))
    arrays = [update.weights, update.first_moment, update.second_moment][: 1 + rule.moments]

    def step(offset: Value, gradient: Value, l2_factor: Value | None = None) -> None:
        weight, *moments = (array.load(offset, lanes=lanes) for array in arrays)
        pulled = weight if l2_factor is None else weight * l2_factor
        squares.value += pulled * weight
        weight, updated = rule.update(ops, weight, gradient + pull * pulled, moments, knobs)
        for array, value in zip(arrays, [weight, *updated], strict=True):
            array.store(offset, value)

    yield step
    with k.when(update.penalised != 0):
        penalty[0] += 0.5 * l2 * frame.share * k.reduce(squares.value)[0].to(F64)


@Kernel
def descend(
    k: Emitter,
    x: Strided,
    errors: Strided,
    fan_in: Int,
    columns: Int,
    row_block: Int,
    depth_block: Int,
    stride: Int,
    update: Update,
    penalty: Doubles,
    scratch: Reals,
    *,
    width: int,
    optimiser: str,
    packed: bool,
) -> None:
    """Step along xᵀ @ errors, over the batch's rows."""
    with stepping(k, update, penalty, optimiser) as step:
        Product(
            left=Matrix(x.data, 1, x.row_step),
            right=errors,
            shape=(fan_in, Frame(k).rows, columns),
            blocks=(row_block, depth_block),
            width=width,
            finish=lambda row, column, gradient: step(row * stride + column, gradient),
            target=Matrix(update.weights, stride),
            partial=Matrix(update.gradient, stride),
            packed=scratch if packed else None,
        ).emit(k)


@Kernel
def descend_biases(
    k: Emitter, errors: Strided, columns: Int, update: Update, penalty: Doubles, *, optimiser: str
) -> None:
    """Step along the sum of the batch's errors."""
    with stepping(k, update, penalty, optimiser) as step:
        for column in k.range(0, columns, k.lanes):
            total = k.variable(0.0, k.vector)
            for row in k.range(Frame(k).rows):
                total.value += errors.at(row, column).load()
            step(column, total.value)


@Kernel
def apply_gradient(
    k: Emitter, size: Int, update: Update, penalty: Doubles, *, optimiser: str
) -> None:
    """Step along a gradient that was added up in memory, and clear it for the next batch."""
    with stepping(k, update, penalty, optimiser) as step:
        for offset in k.range(0, size, k.lanes):
            step(offset, update.gradient.load(offset))
            update.gradient.store(offset, 0.0)


@Kernel
def apply_slices(
    k: Emitter,
    size: Int,
    gradients: Longs,
    slice_rows: Int,
    update: Update,
    penalty: Doubles,
    *,
    optimiser: str,
) -> None:
    """Step along the sum of the gradients at some addresses. A short batch fills only the first."""
    filled = (Frame(k).rows + slice_rows - 1) // slice_rows
    with stepping(k, update, penalty, optimiser) as step:
        for offset in k.range(0, size, k.lanes):
            total = k.variable(0.0, k.vector)
            for index in k.range(filled):
                gradient = k.pointer(gradients[index], k.real) + offset
                gradient.prefetch(_AHEAD * k.lanes)
                total.value += gradient.load()
            step(offset, total.value)


@Kernel
def add_sparse_gradient(
    k: Emitter, errors: Strided, columns: Int, low: Int, high: Int, gradient: Strided
) -> None:
    """gradient += xᵀ @ errors, for the features from ``low`` to ``high`` of a CSR batch."""
    frame = Frame(k)
    for row in k.range(frame.rows):
        bounds = frame.row_starts + frame.source(row)
        for entry in k.range(bounds[0], bounds[1]):
            feature, value = frame.columns[entry].to(I64), frame.x[entry]
            with k.when((feature >= low) & (feature < high)):
                total = gradient.at(feature, 0)
                for column in k.range(0, columns, k.lanes):
                    total.store(column, total.load(column) + value * errors.at(row, column).load())
