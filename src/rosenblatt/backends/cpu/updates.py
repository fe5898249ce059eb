"""Kernels that form a gradient and hand it straight to the optimiser."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rosenblatt.backends.cpu.elementary import VectorOps
from rosenblatt.backends.cpu.ir import F64, I64, Emitter, Pointer, Value
from rosenblatt.backends.cpu.jit import Doubles, Int, Kernel, Longs, Reals
from rosenblatt.backends.cpu.program import Frame
from rosenblatt.backends.cpu.tile import Matrix, Product
from rosenblatt.maths.optimisers import OPTIMISERS, Knobs

_AHEAD = 16  # vectors by which a read of what other cores wrote is foreseen
STORE = "none"  # in place of an optimiser: the gradient is written where the weights would be


@contextmanager
def _stepping(
    k: Emitter, arrays: list[Pointer], settings: Pointer, penalty: Pointer, optimiser: str
) -> Iterator[Callable[[Value, Value], None]]:
    """Give a function that updates the vector at an offset in ``arrays``: weights, then moments.

    ``settings`` holds a `Treatment`, then both betas and epsilon. The L2 term of the loss is added
    to ``penalty`` on the way, since the weights are in hand.
    """
    if optimiser == STORE:
        yield arrays[0].store
        return
    frame, ops, rule = Frame(k), VectorOps(k), OPTIMISERS[optimiser]
    pace, l2, decay = settings[0], settings[1], settings[2]
    numbers = [frame.step_size * pace, 1.0 - frame.rate * pace * decay]
    knobs = Knobs(*(x.to(k.real) for x in [*numbers, settings[3], settings[4], settings[5]]))
    pull, squares = (l2 * frame.scale).to(k.real), k.variable(0.0, k.vector)
    arrays = arrays[: 1 + rule.moments]

    def step(offset: Value, gradient: Value) -> None:
        weight, *moments = (array.load(offset) for array in arrays)
        squares.value += weight * weight
        weight, updated = rule.update(ops, weight, gradient + pull * weight, moments, knobs)
        for array, value in zip(arrays, [weight, *updated], strict=True):
            array.store(offset, value)

    yield step
    with k.when(l2 > 0.0):
        penalty[0] += 0.5 * l2 * frame.share * k.reduce(squares.value)[0].to(F64)


@Kernel
def descend(
    k: Emitter,
    x: Reals,
    x_stride: Int,
    fixed_rows: Int,
    errors: Reals,
    errors_stride: Int,
    fan_in: Int,
    columns: Int,
    row_block: Int,
    depth_block: Int,
    stride: Int,
    partial: Reals,
    weights: Reals,
    first_moment: Reals,
    second_moment: Reals,
    settings: Doubles,
    penalty: Doubles,
    *,
    width: int,
    optimiser: str,
) -> None:
    """Step along xᵀ @ errors, over the batch's rows unless ``fixed_rows`` is given."""
    rows = k.where(fixed_rows > 0, fixed_rows, Frame(k).rows)
    with _stepping(k, [weights, first_moment, second_moment], settings, penalty, optimiser) as step:
        Product(
            left=Matrix(x, 1, x_stride),
            right=Matrix(errors, errors_stride),
            shape=(fan_in, rows, columns),
            blocks=(row_block, depth_block),
            width=width,
            finish=lambda row, column, gradient: step(row * stride + column, gradient),
            target=Matrix(weights, stride),
            partial=Matrix(partial, stride),
        ).emit(k)


@Kernel
def descend_biases(
    k: Emitter,
    errors: Reals,
    errors_stride: Int,
    columns: Int,
    weights: Reals,
    first_moment: Reals,
    second_moment: Reals,
    settings: Doubles,
    penalty: Doubles,
    *,
    optimiser: str,
) -> None:
    """Step along the sum of the batch's errors."""
    with _stepping(k, [weights, first_moment, second_moment], settings, penalty, optimiser) as step:
        for column in k.range(0, columns, k.lanes):
            total = k.variable(0.0, k.vector)
            for row in k.range(Frame(k).rows):
                total.value += errors.load(row * errors_stride + column)
            step(column, total.value)


@Kernel
def apply_gradient(
    k: Emitter,
    size: Int,
    gradient: Reals,
    weights: Reals,
    first_moment: Reals,
    second_moment: Reals,
    settings: Doubles,
    penalty: Doubles,
    *,
    optimiser: str,
) -> None:
    """Step along a gradient that was added up in memory, and clear it for the next batch."""
    with _stepping(k, [weights, first_moment, second_moment], settings, penalty, optimiser) as step:
        for offset in k.range(0, size, k.lanes):
            step(offset, gradient.load(offset))
            gradient.store(offset, 0.0)


@Kernel
def apply_slices(
    k: Emitter,
    size: Int,
    gradients: Longs,
    slice_rows: Int,
    weights: Reals,
    first_moment: Reals,
    second_moment: Reals,
    settings: Doubles,
    penalty: Doubles,
    *,
    optimiser: str,
) -> None:
    """Step along the sum of the gradients at some addresses. A short batch fills only the first."""
    filled = (Frame(k).rows + slice_rows - 1) // slice_rows
    with _stepping(k, [weights, first_moment, second_moment], settings, penalty, optimiser) as step:
        for offset in k.range(0, size, k.lanes):
            total = k.variable(0.0, k.vector)
            for index in k.range(filled):
                gradient = k.pointer(gradients[index], k.real) + offset
                gradient.prefetch(_AHEAD * k.lanes)
                total.value += gradient.load()
            step(offset, total.value)


@Kernel
def add_sparse_gradient(
    k: Emitter,
    errors: Reals,
    errors_stride: Int,
    columns: Int,
    low: Int,
    high: Int,
    gradient: Reals,
    stride: Int,
) -> None:
    """gradient += xᵀ @ errors, for the features from ``low`` to ``high`` of a CSR batch."""
    frame = Frame(k)
    for row in k.range(frame.rows):
        bounds = frame.row_starts + frame.source(row)
        for entry in k.range(bounds[0], bounds[1]):
            feature, value = frame.columns[entry].to(I64), frame.x[entry]
            with k.when((feature >= low) & (feature < high)):
                total = gradient + feature * stride
                for column in k.range(0, columns, k.lanes):
                    error = errors.load(row * errors_stride + column)
                    total.store(column, total.load(column) + value * error)
