"""Kernels at the two ends of a network: rows in; probabilities, losses and predictions out."""

import math
from collections.abc import Callable

from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import F64, I8, I32, I64, Emitter, Value
from rosenblatt.backends.cpu.runtime.jit import Double, Doubles, Int, Kernel, Reals, Strided
from rosenblatt.backends.cpu.runtime.program import Frame
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.maths.losses import LOSSES

_LOOKAHEAD = 12  # rows; shuffled ones defeat the hardware's own prefetching


def _across(k: Emitter, columns: Value, body: Callable[[Value, Value | None], None]) -> None:
    """Call ``body(column, mask)`` for each vector of a row. Only the last has a mask."""
    last = (columns - 1) & -k.lanes
    for column in k.range(0, last, k.lanes):
        body(column, None)
    body(last, k.first_lanes(columns - last))


def _masked(k: Emitter, mask: Value | None, value: Value, outside: float = 0.0) -> Value:
    return value if mask is None else k.where(mask, value, outside)


@Kernel
def gather(k: Emitter, columns: Int, out: Strided, target_bytes: Int) -> None:
    """Copy the task's rows out of the data, and note whether any value is NaN or infinite."""
    frame = Frame(k)
    poison = k.variable(0.0, k.vector)
    for row in k.range(frame.rows):
        source, soon = frame.source(row), frame.source(row + _LOOKAHEAD)
        values, coming = frame.x + source * frame.x_stride, frame.x + soon * frame.x_stride
        seen = k.variable(0.0, k.vector)

        def copy(column: Value, mask: Value | None) -> None:
            coming.prefetch(column)
            vector = values.load(column, mask)
            seen.value += vector * 0.0
            out.at(row, column).store(0, vector)

        _across(k, columns, copy)
        poison.value += seen.value
        coming.prefetch(columns - 1)
        frame.y.view(I8).prefetch(soon * target_bytes)
    frame.set(not_finite=frame.not_finite | (k.reduce(poison.value)[0] != 0.0).to(I64))


@Kernel
def softmax(k: Emitter, out: Strided, classes: Int) -> None:
    """In place. Three short passes let the processor overlap many rows; one long one would not."""
    logits, stride, _ = out
    ops, end = VectorOps(k), Frame(k).rows * stride

    for offset in k.range(0, end, stride):
        row, top = logits + offset, k.variable(-math.inf, k.vector)

        def track(column: Value, mask: Value | None) -> None:
            top.value = k.maximum(top.value, _masked(k, mask, row.load(column), -math.inf))

        _across(k, classes, track)
        peak = k.reduce(top.value, k.maximum)
        _across(
            k,
            classes,
            lambda c, mask: row.store(c, _masked(k, mask, row.load(c) - peak, -math.inf)),
        )

    for offset in k.range(0, end, stride):
        row = logits + offset
        _across(k, classes, lambda c, _: row.store(c, ops.exp(row.load(c))))

    for offset in k.range(0, end, stride):
        row, total = logits + offset, k.variable(0.0, k.vector)

        def add(column: Value, mask: Value | None) -> None:
            total.value += row.load(column)

        _across(k, classes, add)
        whole = k.reduce(total.value)
        _across(k, classes, lambda c, _: row.store(c, row.load(c) / whole))


@Kernel
def output_errors(
    k: Emitter,
    predictions: Strided,
    errors: Reals,
    outputs: Int,
    shapes: Reals,
    output_share: Double,
    losses: Doubles,
    *,
    loss: str,
) -> None:
    """Write the output layer's errors, and add each row's loss to its own cell of ``losses``."""
    frame, ops, formula = Frame(k), VectorOps(k), LOSSES[loss]
    stride = predictions.row_step
    for row in k.range(frame.rows):
        source, weight = frame.source(row), k.variable(1.0, k.real)
        with k.when(frame.weight.given):
            weight.value = frame.weight[source]
        scale, total = weight.value * frame.scale.to(k.real), k.variable(0.0, k.vector)
        label = frame.y.view(I32)[source] if formula.indexed else None

        def compare(column: Value, mask: Value | None) -> None:
            p, shape = predictions.at(row, column).load(), shapes.load(column)
            if label is not None:
                t = k.where(k.lane_numbers() == label - column.to(I32), 1.0, 0.0)
            else:
                t = frame.y.load(source * outputs + column, mask)
                total.value += _masked(k, mask, formula.value(ops, p, t, shape))
            error = formula.error(ops, p, t, shape) * scale
            errors.store(row * stride + column, _masked(k, mask, error))

        _across(k, outputs, compare)
        if label is not None:  # the other classes add nothing
            value = formula.value(ops, predictions.at(row, label)[0], 1.0, shapes[0])
        else:
            value = k.reduce(total.value)[0]
        losses[row] += (value * weight.value).to(F64) * (frame.share * output_share)


@Kernel
def lone_output_errors(
    k: Emitter,
    predictions: Strided,
    errors: Reals,
    shapes: Reals,
    losses: Doubles,
    *,
    loss: str,
) -> None:
    """The same, to the bit, for one output. A row would fill one lane, so each lane takes a row."""
    frame, ops, formula = Frame(k), VectorOps(k), LOSSES[loss]
    for top in k.range(0, frame.rows, k.lanes):
        rows = [k.minimum(top + lane, frame.rows - 1) for lane in range(k.lanes)]
        sources, weights = list(map(frame.source, rows)), k.variable(1.0, k.vector)
        with k.when(frame.weight.given):
            weights.value = k.join([frame.weight[source] for source in sources])
        p = k.join([predictions.at(row, 0)[0] for row in rows])
        t, shape = k.join([frame.y[source] for source in sources]), k.value(shapes[0], k.vector)
        error = formula.error(ops, p, t, shape) * (weights.value * frame.scale.to(k.real))
        value = formula.value(ops, p, t, shape) * weights.value
        for lane in range(k.lanes):
            with k.when(top + lane < frame.rows):
                errors[(top + lane) * predictions.row_step] = error[lane]
                losses[top + lane] += value[lane].to(F64) * frame.share


@Kernel
def deliver(
    k: Emitter, values: Strided, columns: Int, first: Int, out_stride: Int, *, pair: bool
) -> None:
    """Copy the task's rows to the caller's array. With ``pair``, a lone p becomes (1 − p, p)."""
    frame = Frame(k)
    for row in k.range(frame.rows):
        source, out = values.at(row, 0), frame.y + ((frame.start + row) * out_stride + first)
        if pair:
            out[0], out[1] = 1.0 - source[0], source[0]
        elif host().vector_bytes == 64:
            _across(k, columns, lambda c, mask: out.store(c, source.load(c), mask))
        else:  # before AVX-512, a masked store is slower than a few plain ones
            for column in k.range(0, columns & -k.lanes, k.lanes):
                out.store(column, source.load(column))
            for column in k.range(columns & -k.lanes, columns):
                out[column] = source[column]
