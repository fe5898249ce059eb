"""The calls of `rosenblatt.model.layers.Dense` and `OneHotDense`."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels import dense, ends, updates
from rosenblatt.backends.cpu.kernels.tile import (
    STREAMING_ROWS,
    TALLEST,
    depth_block,
    panels,
    transpose,
)
from rosenblatt.backends.cpu.layers.base import Destination, LayerCalls, Part
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import padded, round_up, stride
from rosenblatt.model.layers import offsets
from rosenblatt.model.learning import UPDATE_ROWS

TASK_WORK = 600_000  # multiply-adds, below which a task is not worth handing to a thread
_PACKED_ROWS, _PACKED_COLUMNS = 128, 192  # a smaller gradient does not repay copying its inputs


class DenseCalls(LayerCalls):
    def forward(self, first: int, rows: int) -> Iterator[Call]:
        softmax = self.layer.activation == "softmax"
        yield from self._product(first, rows, "identity" if softmax else self.layer.activation)
        if softmax:
            yield ends.softmax(self.dtype, out=self.out[first:], classes=self.layer.n_outputs)

    def _product(self, first: int, rows: int, activation: str) -> Iterator[Call]:
        weights, biases = self.layer.weights, self.layer.biases
        for start, columns, width in panels(len(biases), self.lanes):
            yield dense.forward(
                self.dtype,
                x=self.x[first:],
                fan_in=len(weights),
                depth_block=depth_block(len(weights), rows, weights.size),
                weights=weights[:, start:],
                biases=biases[start:],
                columns=columns,
                width=width,
                activation=activation,
                sparse=self.sparse,
                **self.outputs(first, start),
            )

    def backward(self, first: int, below: LayerCalls, scratch: np.ndarray) -> Iterator[Call]:
        """Weights are transposed a strip at a time, just before use, so that it stays in cache."""
        weights, fan_out = self.layer.weights, self.layer.n_outputs
        for begin, columns, width in panels(len(weights), self.lanes):
            span = width * self.lanes
            for start in range(begin, begin + columns, span):
                yield transpose(
                    self.dtype,
                    source=weights[start:],
                    rows=span,
                    filled=len(weights) - start,
                    columns=fan_out,
                    target=scratch,
                )
                yield dense.backward(
                    self.dtype,
                    errors=self.errors[first:],
                    fan_out=fan_out,
                    depth_block=depth_block(fan_out, len(self.x), 0),
                    transposed=scratch,
                    out=below.errors[first:, start:],
                    slopes=below.slopes[first:, start:],
                    width=width,
                )

    def parts(self, batch: int) -> Iterator[Part]:
        yield Part(f"{self.name}.biases", 0, 1, 0)
        fan_in = self.layer.n_inputs
        row_work = round_up(self.layer.n_outputs, self.lanes) * (batch + UPDATE_ROWS)
        # Each part of a sparse layer scans the batch, so it has few. Others keep four tiles' rows.
        most = 16 if self.sparse else min(32, -(-fan_in // 24))
        count = min(max(1, fan_in * row_work // TASK_WORK), most) if batch else 1
        size = round_up(-(-fan_in // count), 6)
        for low in range(0, fan_in, size):
            high = min(low + size, fan_in)
            yield Part(f"{self.name}.weights", low, high, (high - low) * row_work)

    def descend(self, part: Part, to: Destination) -> Iterator[Call]:
        (name, low, high, _), errors, rows = part, self.errors, len(self.x)
        gradient, fan_out = to.gradients[name], self.layer.n_outputs
        if name.endswith("biases"):
            yield updates.descend_biases(self.dtype, errors=errors, columns=fan_out, **to(name))
        elif self.sparse:
            yield updates.add_sparse_gradient(
                self.dtype, errors=errors, columns=fan_out, low=low, high=high, gradient=gradient
            )
            size = (high - low) * stride(gradient)
            yield updates.apply_gradient(self.dtype, size=size, **to(name, low))
        else:
            depth = depth_block(rows, rows, 0)
            for start, columns, width in panels(fan_out, self.lanes):
                streaming = rows <= STREAMING_ROWS and columns > width * self.lanes
                packed = rows >= _PACKED_ROWS and columns >= _PACKED_COLUMNS
                size = min(high - low, TALLEST) * depth
                yield updates.descend(
                    self.dtype,
                    x=self.x[:, low:],
                    errors=errors[:, start:],
                    fan_in=high - low,
                    columns=columns,
                    row_block=6 if streaming else high - low,
                    depth_block=depth,
                    packed=packed,
                    scratch=padded((size,), self.dtype) if packed else None,
                    stride=stride(gradient),
                    width=width,
                    **to(name, low, start),
                )


class OneHotDenseCalls(DenseCalls):
    def _product(self, first: int, rows: int, activation: str) -> Iterator[Call]:
        layer = self.layer
        yield dense.forward_one_hot(
            self.dtype,
            x=self.x[first:, layer.n_curves :],
            n_categories=len(layer.levels),
            offsets=offsets((*layer.levels, 0)),
            n_numbers=layer.limits.shape[1],
            limits=np.ascontiguousarray(layer.limits, self.dtype),
            weights=layer.weights,
            biases=layer.biases,
            columns=layer.n_outputs,
            out=self.out[first:],
            activation=activation,
        )
