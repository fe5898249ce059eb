"""Turns a training step into tasks, each a list of kernel calls."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu import embedding, updates
from rosenblatt.backends.cpu.backward import Passes
from rosenblatt.backends.cpu.jit import Call
from rosenblatt.backends.cpu.memory import address, blank, padded, round_up, stride
from rosenblatt.backends.cpu.program import Task
from rosenblatt.backends.cpu.tile import STREAMING_ROWS, depth_block, panels
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.model.network import Embedding, Network

_CELL = 8  # float64s in a cache line
_TASK_WORK = 600_000  # multiply-adds, below which a task is not worth handing to a thread
# Multiply-adds in a step's forward pass that may repay one more thread's two barriers.
_THREAD_WORK = 450_000
_SLICE_ROWS = 48  # with fewer, storing a slice's gradient is a large part of forming it


def useful_threads(network: Network, batch: int) -> int:
    return max(1, network.n_weights * (batch + 8) // _THREAD_WORK)


def _slices(network: Network, batch: int) -> int:
    """Into how many slices a tall batch is cut, each with a gradient of its own; 0 for no cut.

    Threads then exchange gradients instead of activations, which are larger, and a slice is still
    in cache when its gradient is formed. Shapes alone decide, so that threads cannot change a sum.
    """
    threads = useful_threads(network, batch)
    units = sum(len(weights) + 2 * weights.shape[1] for weights in network.weights) // 2
    for count in (16, 8) if threads >= 8 else (4,) if threads >= 4 else (2,):
        if count <= threads and batch // count >= max(_SLICE_ROWS, network.n_weights // units):
            return count
    return 0


class Step:
    """A training step: forward and back by rows of the batch, then updates by rows of weights."""

    def __init__(self, learner: Learner, recipe: Recipe, sparse: bool) -> None:
        network = self.network = learner.network
        self.learner, self.recipe, self.sparse = learner, recipe, sparse
        self.dtype, self.batch = network.dtype, recipe.batch_size
        slices = 0 if sparse or network.embedding else _slices(network, self.batch)
        self._rows = round_up(-(-self.batch // slices), 2) if slices else self.batch
        # Slices have buffers apart, or a core that prefetched past its rows would take another's.
        self._slices = [
            Passes(network, recipe, self._rows, sparse, learner.seed + first)
            for first in range(0, self.batch, self._rows)
        ]
        self._slice_gradients = [blank(network).arrays() for _ in self._slices if slices]
        self.passes, self.lanes = self._slices[0], self._slices[0].lanes
        # Pages that are never touched, as with most of these, cost nothing.
        self.gradients = blank(network).arrays()
        # Each row of the batch and each update task has its own cell: threads never share a sum.
        tasks = 2 + sum(len(self._chunks(layer)) for layer in range(len(network.weights)))
        self.losses = padded((self.batch + _CELL * tasks,), np.float64)
        self._task = 1
        self._by_weights = [Task(calls, 0, self.batch) for calls in self._updates()]

    def phases(self, threads: int) -> list[list[Task]]:
        sliced = bool(self._slice_gradients)
        share = self._rows if sliced else round_up(-(-self.batch // threads), 2)
        calls = self._slice if sliced else self.passes.forward_and_back
        by_rows = [
            Task(list(calls(first, share, self.losses[first:])), first, share)
            for first in range(0, self.batch, share)
        ]
        return [by_rows, self._by_weights]

    def _slice(self, first: int, rows: int, losses: np.ndarray) -> Iterator[Call]:
        passes, gradients = self._slices[first // rows], self._slice_gradients[first // rows]
        yield from passes.forward_and_back(0, rows, losses)
        depth = len(self.network.weights)
        for layer, weights in enumerate(self.network.weights):
            x, errors = passes.values[layer], passes.errors[layer + 1]
            yield self._descend_biases(depth + layer, errors, gradients)
            yield from self._descend(layer, x, errors, 0, len(weights), into=gradients)

    def _updates(self) -> Iterator[list[Call]]:
        """Tasks depend on shapes alone, so the penalty too is the same on any number of threads."""
        depth = len(self.network.weights)
        pending = (
            list(self._update_embedding(self.network.embedding)) if self.network.embedding else []
        )
        work = 0
        for layer, weights in enumerate(self.network.weights):
            x, errors = self.passes.values[layer], self.passes.errors[layer + 1]
            if self._slice_gradients:
                pending.append(self._apply_slices(depth + layer, weights.shape[1]))
            else:
                pending.append(self._descend_biases(depth + layer, errors))
            for low, high in self._chunks(layer):
                if self._slice_gradients:
                    pending.append(self._apply_slices(layer, (high - low) * stride(weights), low))
                elif self.sparse and layer == 0:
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

    def _outlet(
        self, index: int, into: list[np.ndarray] | None, row: int = 0, column: int = 0
    ) -> tuple[tuple, str]:
        """`_state` and the optimiser; or what makes a kernel store its gradient ``into`` arrays."""
        if into is None:
            return self._state(index, row, column), self.recipe.optimiser
        view = np.atleast_2d(into[index])[row:, column:]
        return (view, view, None, None, None, None), updates.STORE

    def _descend_biases(
        self, index: int, errors: np.ndarray, into: list[np.ndarray] | None = None
    ) -> Call:
        state, optimiser = self._outlet(index, into)
        sums = (errors, stride(errors), errors.shape[1])
        return updates.descend_biases(self.dtype, *sums, *state[1:], optimiser=optimiser)

    def _descend(
        self,
        index: int,
        x: np.ndarray,
        errors: np.ndarray,
        low: int,
        high: int,
        rows: int = 0,
        into: list[np.ndarray] | None = None,
    ) -> Iterator[Call]:
        array, depth = np.atleast_2d(self.gradients[index]), rows or self._rows
        row_block = 6 if depth <= STREAMING_ROWS else high - low
        for start, columns, width in panels(array.shape[1], self.lanes):
            state, optimiser = self._outlet(index, into, low, start)
            yield updates.descend(
                self.dtype,
                *(x[:, low:], stride(x), rows, errors[:, start:], stride(errors)),
                *(high - low, columns, row_block, depth_block(depth, depth, 0), stride(array)),
                *state,
                width=width,
                optimiser=optimiser,
            )

    def _apply_slices(self, index: int, size: int, row: int = 0) -> Call:
        starts = [address(np.atleast_2d(arrays[index])[row:]) for arrays in self._slice_gradients]
        return updates.apply_slices(
            self.dtype,
            *(size, np.array(starts, np.int64), self._rows, *self._state(index, row)[1:]),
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
        arguments = self.passes.embedding_arguments(
            front, 0, knots, self.gradients[vectors], self.passes.errors[0]
        )
        yield embedding.add_embedding_gradient(
            self.dtype, *arguments, self.gradients[gates], width=front.width
        )
        yield self._apply(gates, len(front.gates))
        yield self._apply(vectors, len(front.vectors))
        basis = np.eye(count, dtype=self.dtype) if self.passes.basis is None else self.passes.basis
        yield from self._descend(curves, basis, knots, 0, count, rows=count)
