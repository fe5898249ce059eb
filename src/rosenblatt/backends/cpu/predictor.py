"""Forward passes over any number of rows, in blocks that stay in cache."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.kernels import ends
from rosenblatt.backends.cpu.passes import input_buffer, layer_calls
from rosenblatt.backends.cpu.runtime.program import Job, Program, Task
from rosenblatt.backends.cpu.runtime.threads import parallel_map, thread_count
from rosenblatt.model.network import Network

_BLOCK, _TILE = 96, 6  # rows in a step: at most, and a multiple of
_BLOCK_CELLS = 100_000  # of activations, unless the weights that a block reuses are more
_THREAD_WORK = 20_000_000  # multiply-adds that repay waking a thread
_PART_WORK = 2_000_000_000  # multiply-adds between chances to notice Ctrl-C
_PART_CELLS = 1_000_000  # of input, which bounds the copy when it needs converting


class Compressed(NamedTuple):
    """A CSR matrix's arrays, in the types that kernels read."""

    data: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, x: Any) -> Compressed:
        convert = np.ascontiguousarray
        return cls(convert(x.data), convert(x.indptr, np.int64), convert(x.indices, np.int32))


def point_at(job: Job, x: Any) -> Any:
    """Make ``job`` read the rows of ``x``. Keep what this returns alive until the run is over."""
    if isinstance(x, np.ndarray):
        job.x, job.x_stride = id(x), x.shape[1]
        return x
    parts = Compressed.of(x)
    job.x, job.row_starts, job.columns = map(id, parts)
    return parts


class Predictor:
    """Gives the outputs of placed networks, side by side. Threads may share one.

    It reads the networks' arrays where they lie, so it sees changes made in place. With ``pair``,
    a single probability p comes out as (1 − p, p).
    """

    def __init__(self, networks: Sequence[Network], pair: bool = False) -> None:
        self.networks, self.pair = networks, pair
        self.dtype, self.n_inputs = networks[0].dtype, networks[0].n_inputs
        self.columns = 2 if pair else sum(network.n_outputs for network in networks)
        self._row_work = sum(network.row_work for network in networks)
        self.few_rows = max(1, _THREAD_WORK // self._row_work)
        first = networks[0]
        units = sum(layer.n_outputs for layer in first.layers.values())
        tiles = max(_BLOCK_CELLS, first.n_weights // 2) // (units * _TILE)
        self._block = min(max(tiles, 1) * _TILE, _BLOCK)
        self._idle: dict[bool, list[Program]] = {False: [], True: []}

    def _program(self, sparse: bool) -> Program:
        x, dtype, first = input_buffer(self.networks[0], self._block, sparse), self.dtype, 0
        calls = [] if sparse else [ends.gather(dtype, columns=self.n_inputs, out=x, target_bytes=0)]
        deliver = ends.deliver(dtype, out_stride=self.columns, pair=self.pair)
        for network in self.networks:
            layers = layer_calls(network, x, sparse)
            calls += [call for layer in layers for call in layer.forward(0, self._block)]
            calls.append(
                deliver.given(values=layers[-1].out, columns=network.n_outputs, first=first)
            )
            first += network.n_outputs
        return Program(self.dtype, [[Task(calls, 0, self._block)]], self._block)

    def fill(self, out: np.ndarray, x: Any, order: np.ndarray | None = None) -> bool:
        """Predict on this thread, from C-contiguous or CSR rows of the networks' type.

        Returns whether every dense input was finite.
        """
        sparse = not isinstance(x, np.ndarray)
        idle = self._idle[sparse]
        try:
            program = idle.pop()
        except IndexError:
            program = self._program(sparse)
        job = program.job
        _alive = point_at(job, x)
        job.y, job.stop, job.order = id(out), len(out), 0 if order is None else id(order)
        program.run()
        finite = not job.not_finite
        idle.append(program)
        return finite

    def __call__(self, x: Any, n_jobs: int | None = 1) -> np.ndarray:
        """The outputs for a dense array of any layout and numeric type, or for a CSR matrix."""
        rows, dense = x.shape[0], isinstance(x, np.ndarray)
        if x.shape[1] != self.n_inputs:
            raise ValueError(f"Got {x.shape[1]} features, but the network takes {self.n_inputs}.")
        out = np.empty((rows, self.columns), self.dtype)
        threads = 1 if rows <= self.few_rows else min(thread_count(n_jobs), rows // self.few_rows)
        size = min(_PART_WORK // self._row_work, -(-rows // (4 * threads - 3)))
        size = max(_BLOCK, min(size, _PART_CELLS // self.n_inputs) if dense else size)

        def predict_part(start: int) -> bool:
            part = x[start : start + size]
            part = np.ascontiguousarray(part, self.dtype) if dense else part.astype(self.dtype)
            return self.fill(out[start : start + size], part)

        if not all(parallel_map(predict_part, range(0, rows, size), threads)):
            raise ValueError(
                f"Input X contains NaN, infinity or a value too large for {self.dtype}."
            )
        return out
