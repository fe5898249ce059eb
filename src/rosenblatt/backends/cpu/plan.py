"""Turns a training step into tasks, each a list of kernel calls."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels import updates
from rosenblatt.backends.cpu.layers.base import Destination, Part
from rosenblatt.backends.cpu.layers.bounds import projections
from rosenblatt.backends.cpu.layers.dense import TASK_WORK
from rosenblatt.backends.cpu.passes import Passes
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import address, padded, round_up, stride
from rosenblatt.backends.cpu.runtime.program import Task
from rosenblatt.model.layers import Dense
from rosenblatt.model.learning import UPDATE_ROWS, Learner, Recipe
from rosenblatt.model.network import Network

_CELL = 8  # float64s in a cache line
# Multiply-adds in a step's forward pass that may repay one more thread's two barriers.
_THREAD_WORK = 450_000
_SLICE_ROWS = 48  # with fewer, storing a slice's gradient is a large part of forming it
# Rows and multiply-adds in a step, past which the calls cost little beside their work.
_TINY_BATCH, _TINY_WORK = 8, 30_000


def useful_threads(network: Network, batch: int) -> int:
    return max(1, network.n_weights * (batch + UPDATE_ROWS // 2) // _THREAD_WORK)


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
        network, batch = learner.network, recipe.batch_size
        self.dtype, self.batch = network.dtype, batch
        plain = type(network.first) is Dense and not sparse
        slices = _slices(network, batch) if plain else 0
        self._rows = round_up(-(-batch // slices), 2) if slices else batch
        tiny = batch <= _TINY_BATCH and network.n_weights * (batch + UPDATE_ROWS) <= _TINY_WORK
        self.fusable = tiny and plain and not slices
        # Slices have buffers apart, or a core that prefetched past its rows would take another's.
        self._slices = [
            Passes(network, recipe, self._rows, sparse, learner.seed + first)
            for first in range(0, batch, self._rows)
        ]
        self._stores = [Destination(learner, None) for _ in self._slices if slices]
        self.passes, self._optimiser = self._slices[0], Destination(learner, recipe)
        tasks = list(self._updates())
        # Each row of the batch and each update task has its own cell: threads never share a sum.
        self.losses = padded((batch + _CELL * (len(tasks) + 1),), np.float64)
        self._by_weights = [
            Task(
                [call.given(penalty=self.losses[batch + _CELL * at :]) for call in calls], 0, batch
            )
            for at, calls in enumerate(tasks, 1)
        ]

    def phases(self, threads: int) -> list[list[Task]]:
        share = self._rows if self._stores else round_up(-(-self.batch // threads), 2)
        calls = self._slice if self._stores else self.passes.forward_and_back
        by_rows = [
            Task(list(calls(first, share, self.losses[first:])), first, share)
            for first in range(0, self.batch, share)
        ]
        return [by_rows, self._by_weights]

    def _slice(self, first: int, rows: int, losses: np.ndarray) -> Iterator[Call]:
        passes, store = self._slices[first // rows], self._stores[first // rows]
        yield from passes.forward_and_back(0, rows, losses)
        for layer in passes.layers:
            for part in layer.parts(0):
                yield from layer.descend(part, store)

    def _updates(self) -> Iterator[list[Call]]:
        """Tasks depend on shapes alone, so the penalty too is the same on any number of threads."""
        pending: list[Call] = []
        work = 0
        for layer in self.passes.layers:
            for part in layer.parts(self.batch):
                if self._stores:
                    pending.append(self._add_slices(part))
                else:
                    pending += layer.descend(part, self._optimiser)
                pending += projections(self.passes.network, self.passes.recipe, part)
                if (work := work + part.work) >= TASK_WORK // 2:
                    yield pending
                    pending, work = [], 0
        if pending:
            yield pending

    def _add_slices(self, part: Part) -> Call:
        name, low, high, _ = part
        gradients = [store.gradients[name] for store in self._stores]
        first = gradients[0]
        return updates.apply_slices(
            self.dtype,
            size=len(first) if first.ndim == 1 else (high - low) * stride(first),
            gradients=np.array([address(gradient[low:]) for gradient in gradients], np.int64),
            slice_rows=self._rows,
            **self._optimiser(name, low),
        )
