"""Turns a network into lists of kernel calls over buffers that are allocated once."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu import embedding, ends, layers, updates
from rosenblatt.backends.cpu.jit import Call
from rosenblatt.backends.cpu.memory import blank, padded, round_up, stride
from rosenblatt.backends.cpu.program import Task
from rosenblatt.backends.cpu.target import host
from rosenblatt.backends.cpu.tile import panels, transpose
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.model.network import Embedding, Network

_PANEL_BYTES = 80_000  # of the right operand, reused by every tile down a column
_STREAMING_ROWS = 12  # with no more rows than this, a product is bound by reading the weights
_CELL = 8  # float64s in a cache line
_TASK_WORK = 600_000  # multiply-adds, below which a task is not worth handing to a thread


def _depth_block(depth: int, rows: int, size: int) -> int:
    """How much of a product's depth to take at a time, in even parts."""
    most = _PANEL_BYTES // (host().tile_width * host().vector_bytes)
    if rows <= _STREAMING_ROWS and size > 200_000:
        most = 16  # so that the weights are read nearly in the order in which they lie
    return -(-depth // -(-depth // most))


class Forward:
    """The buffers of a batch's forward pass, and the calls that fill them."""

    def __init__(self, network: Network, batch: int, sparse: bool) -> None:
        self.network, self.batch, self.sparse = network, batch, sparse
        self.dtype = network.dtype
        self.lanes = host().vector_bytes // self.dtype.itemsize
        # values[i] goes into layer i, and the last comes out of the network.
        widths = [0 if sparse else len(network.weights[0]), *map(len, network.biases)]
        self.values = [self.buffer(width) for width in widths]
        self.gathered = self.values[0]
        if front := network.embedding:
            self.gathered, self.ungated = self.buffer(front.n_inputs), self.buffer(widths[0])
            self.basis = (
                None if front.basis is None else np.array(front.basis, self.dtype, order="C")
            )

    def buffer(self, width: int) -> np.ndarray:
        return padded((self.batch, width), self.dtype)

    def calls(self, first: int, rows: int, target_bytes: int = 0) -> Iterator[Call]:
        """The forward pass of ``rows`` rows of the batch, from row ``first``."""
        network = self.network
        if not self.sparse:
            out = self.gathered[first:]
            yield ends.gather(self.dtype, network.n_inputs, out, stride(out), target_bytes)
        if network.embedding:
            yield from self._embed(network.embedding, first)
        for layer in range(len(network.weights)):
            yield from self._layer(layer, first, rows)
        if network.activations[-1] == "softmax":
            out = self.values[-1][first:]
            yield ends.softmax(self.dtype, out, stride(out), network.n_outputs)

    def _layer(self, layer: int, first: int, rows: int) -> Iterator[Call]:
        weights, biases = self.network.weights[layer], self.network.biases[layer]
        activation = self.network.activations[layer]
        x, out = self.values[layer][first:], self.values[layer + 1][first:]
        mode, slopes, rate, seed = self._training(layer + 1)
        block = _depth_block(len(weights), rows, weights.size)
        for start, columns, width in panels(len(biases), self.lanes):
            yield layers.forward(
                self.dtype,
                *(x, stride(x), len(weights), block, 0),
                *(weights[:, start:], stride(weights), biases[start:], columns),
                *(out[:, start:], stride(out), None if slopes is None else slopes[first:, start:]),
                *(rate, seed, first, start),
                width=width,
                activation="identity" if activation == "softmax" else activation,
                mode=mode,
                sparse=self.sparse and layer == 0,
            )

    def _training(self, level: int) -> tuple[str, np.ndarray | None, float, int]:
        """How to fill ``values[level]``: the mode, where slopes go, and dropout's rate and seed."""
        return "predict", None, 0.0, 0

    def _embed(self, front: Embedding, first: int) -> Iterator[Call]:
        knots, count = front.curves, len(front.curves)
        if self.basis is not None:
            knots, zeros = padded(knots.shape, self.dtype), padded(knots.shape[1:], self.dtype)
            for start, columns, width in panels(knots.shape[1], self.lanes):
                yield layers.forward(
                    self.dtype,
                    *(self.basis, count, count, count, count),
                    *(front.curves[:, start:], stride(front.curves), zeros, columns),
                    *(knots[:, start:], stride(knots), None, 0.0, 0, 0, 0),
                    width=width,
                    activation="identity",
                    mode="predict",
                    sparse=False,
                )
        arguments = self._embedding_arguments(front, first, knots, front.vectors, self.values[0])
        mode, slopes, rate, seed = self._training(0)
        drop = (None if slopes is None else slopes[first:], rate, seed, first)
        yield embedding.embed(self.dtype, *arguments, *drop, width=front.width, mode=mode)

    def _embedding_arguments(
        self, front: Embedding, first: int, knots: np.ndarray, vectors: np.ndarray, out: np.ndarray
    ) -> tuple:
        return (
            *(self.gathered[first:], stride(self.gathered)),
            *(front.n_curves, len(knots), knots, stride(knots)),
            *(len(front.levels), front.offsets, vectors),
            *(front.gates, len(front.gates), self.ungated[first:], out[first:], stride(out)),
        )


class Step(Forward):
    """A training step: forward and back by rows of the batch, then updates by rows of weights."""

    def __init__(self, learner: Learner, recipe: Recipe, sparse: bool) -> None:
        network = learner.network
        super().__init__(network, recipe.batch_size, sparse)
        self.learner, self.recipe = learner, recipe
        # errors[i] is the gradient at values[i], before its activation. Until the backward pass
        # overwrites it, it holds the slopes, unless it must also hold partial sums.
        self.errors = [self.buffer(values.shape[1]) for values in self.values]
        self.slopes = [
            errors
            if self._backward_block(weights) == weights.shape[1]
            else self.buffer(errors.shape[1])
            for errors, weights in zip(self.errors, network.weights, strict=False)
        ]
        # Pages that are never touched, as with most of these, cost nothing.
        self.gradients = blank(network).arrays()
        # Each row of the batch and each update task has its own cell: threads never share a sum.
        tasks = 2 + sum(len(self._chunks(layer)) for layer in range(len(network.weights)))
        self.losses = padded((self.batch + _CELL * tasks,), np.float64)
        self._task = 1
        self._by_weights = [Task(calls, 0, self.batch) for calls in self._updates()]

    def phases(self, threads: int) -> list[list[Task]]:
        share = round_up(-(-self.batch // threads), 2)
        by_rows = [
            Task(list(self._forward_and_back(first, share)), first, share)
            for first in range(0, self.batch, share)
        ]
        return [by_rows, self._by_weights]

    def _training(self, level: int) -> tuple[str, np.ndarray | None, float, int]:
        if level == len(self.slopes):
            return super()._training(level)
        rate = self.recipe.dropout if level else self.recipe.embedding_dropout
        seed = self.learner.seed + 7919 * level
        return "dropout" if rate else "train", self.slopes[level], rate, seed

    def _backward_block(self, weights: np.ndarray) -> int:
        return _depth_block(weights.shape[1], self.batch, 0)

    def _forward_and_back(self, first: int, rows: int) -> Iterator[Call]:
        network, loss = self.network, LOSSES[self.recipe.loss]
        outputs, out = network.n_outputs, self.values[-1][first:]
        target_bytes = 4 if loss.link == "softmax" else outputs * self.dtype.itemsize
        yield from self.calls(first, rows, target_bytes)
        yield ends.judge(
            self.dtype,
            *(out, self.errors[-1][first:], stride(out), outputs, self.recipe.shape(self.dtype)),
            *(loss.share(outputs), self.losses[first:]),
            loss=self.recipe.loss,
        )
        # Weights are transposed a strip at a time, just before use, so that it stays in cache.
        longest = round_up(max(map(len, network.biases)), self.lanes)
        strip = padded((longest * host().tile_width * self.lanes,), self.dtype)
        for layer in reversed(range(0 if network.embedding else 1, len(network.weights))):
            yield from self._back(layer, first, strip)

    def _back(self, layer: int, first: int, strip: np.ndarray) -> Iterator[Call]:
        weights = self.network.weights[layer]
        errors, out = self.errors[layer + 1][first:], self.errors[layer][first:]
        slopes, fan_out = self.slopes[layer][first:], weights.shape[1]
        for begin, columns, width in panels(len(weights), self.lanes):
            span = width * self.lanes
            for start in range(begin, begin + columns, span):
                yield transpose(self.dtype, weights[start:], stride(weights), span, fan_out, strip)
                yield layers.backward(
                    self.dtype,
                    *(errors, stride(errors), fan_out, self._backward_block(weights), strip),
                    *(out[:, start:], stride(out), slopes[:, start:]),
                    width=width,
                )

    def _updates(self) -> Iterator[list[Call]]:
        """Tasks depend on shapes alone, so the penalty too is the same on any number of threads."""
        depth = len(self.network.weights)
        pending = (
            list(self._update_embedding(self.network.embedding)) if self.network.embedding else []
        )
        work = 0
        for layer, weights in enumerate(self.network.weights):
            x, errors = self.values[layer], self.errors[layer + 1]
            sums = (errors, stride(errors), errors.shape[1], *self._state(depth + layer)[1:])
            pending.append(
                updates.descend_biases(self.dtype, *sums, optimiser=self.recipe.optimiser)
            )
            for low, high in self._chunks(layer):
                if self.sparse and layer == 0:
                    pending += self._update_sparse(errors, low, high)
                else:
                    pending += self._descend(layer, x, errors, low, high)
                work += (high - low) * self._row_cost(weights)
                if work >= _TASK_WORK // 2:
                    yield pending
                    pending, work, self._task = [], 0, self._task + 1
        if pending:
            yield pending

    def _row_cost(self, weights: np.ndarray) -> int:
        """Multiply-adds, or their worth in time, to update one row of ``weights``."""
        return round_up(weights.shape[1], self.lanes) * (self.batch + 16)

    def _chunks(self, layer: int) -> list[tuple[int, int]]:
        """Ranges of a layer's rows. Each range of a sparse layer scans the batch, so few."""
        weights = self.network.weights[layer]
        fan_in = len(weights)
        most = 16 if self.sparse and layer == 0 else min(32, -(-fan_in // 24))
        parts = min(max(1, fan_in * self._row_cost(weights) // _TASK_WORK), most)
        size = round_up(-(-fan_in // parts), 6)
        return [(low, min(low + size, fan_in)) for low in range(0, fan_in, size)]

    def _state(self, index: int, row: int = 0, column: int = 0) -> tuple:
        """The last arguments of an update of the array ``index``, from a given cell onwards."""
        networks, recipe = [self.network, *self.learner.moments], self.recipe
        arrays = [self.gradients[index], *(network.arrays()[index] for network in networks)]
        views = [np.atleast_2d(array)[row:, column:] for array in arrays]
        treatment = recipe.treatment(self.network.roles()[index])
        settings = np.array([*treatment, recipe.beta_1, recipe.beta_2, recipe.epsilon], np.float64)
        return (
            *views,
            *[None] * (4 - len(views)),
            settings,
            self.losses[self.batch + _CELL * self._task :],
        )

    def _descend(
        self, index: int, x: np.ndarray, errors: np.ndarray, low: int, high: int, rows: int = 0
    ) -> Iterator[Call]:
        array, depth = np.atleast_2d(self.gradients[index]), rows or self.batch
        row_block = 6 if depth <= _STREAMING_ROWS else high - low
        for start, columns, width in panels(array.shape[1], self.lanes):
            yield updates.descend(
                self.dtype,
                *(x[:, low:], stride(x), rows, errors[:, start:], stride(errors)),
                *(high - low, columns, row_block, _depth_block(depth, depth, 0), stride(array)),
                *self._state(index, low, start),
                width=width,
                optimiser=self.recipe.optimiser,
            )

    def _apply(self, index: int, size: int, row: int = 0) -> Call:
        state = self._state(index, row)
        return updates.apply_gradient(self.dtype, size, *state, optimiser=self.recipe.optimiser)

    def _update_sparse(self, errors: np.ndarray, low: int, high: int) -> Iterator[Call]:
        gradient = self.gradients[0]
        yield updates.add_sparse_gradient(
            self.dtype,
            errors,
            stride(errors),
            errors.shape[1],
            low,
            high,
            gradient,
            stride(gradient),
        )
        yield self._apply(0, (high - low) * stride(gradient), low)

    def _update_embedding(self, front: Embedding) -> Iterator[Call]:
        gates, curves, vectors = range(len(self.gradients) - 3, len(self.gradients))
        knots, count = padded(front.curves.shape, self.dtype), len(front.curves)
        arguments = self._embedding_arguments(
            front, 0, knots, self.gradients[vectors], self.errors[0]
        )
        yield embedding.add_embedding_gradient(
            self.dtype, *arguments, self.gradients[gates], width=front.width
        )
        yield self._apply(gates, len(front.gates))
        yield self._apply(vectors, len(front.vectors))
        basis = np.eye(count, dtype=self.dtype) if self.basis is None else self.basis
        yield from self._descend(curves, basis, knots, 0, count, rows=count)
