"""Runs lists of kernel calls for many steps, on several threads, without returning to Python.

A step is a sequence of phases. A phase is a set of independent tasks, and a task is a list of
calls. Any thread may run any task, so results do not depend on the number of threads.
"""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.runtime.ir import F64, I32, I64, VOID, Emitter, Pointer, Value
from rosenblatt.backends.cpu.runtime.jit import (
    Call,
    Double,
    Doubles,
    Entry,
    Int,
    Ints,
    Kernel,
    Longs,
    Reals,
)
from rosenblatt.backends.cpu.runtime.memory import DATA_FIELD, address, padded
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.backends.cpu.runtime.threads import parallel_map

_FIELDS: dict[str, Any] = {
    # Set in Python before a run
    "x": Reals,  # dense rows, or the values of a CSR matrix
    "x_stride": Int,
    "row_starts": Longs,  # of a CSR matrix
    "columns": Ints,  # of a CSR matrix
    "y": Reals,  # targets in training, outputs in prediction
    "weight": Reals,  # may be null
    "order": Longs,  # the rows to visit; null for 0, 1, 2...
    "stop": Int,  # how many
    "done": Int,  # how many an earlier run visited: whole batches
    "left": Int,  # how many to leave for a later run, which then reports the loss of all
    "rates": Doubles,  # for each step, the learning rate and the step size
    "weight_sum": Double,  # divides every gradient; 0 for each batch's own
    "step": Int,  # counts on from here
    # Set by the runner
    "start": Int,  # where in the order this task's rows begin
    "rows": Int,  # how many it has
    "rate": Double,
    "step_size": Double,
    "scale": Double,  # 1 / weight sum
    "share": Double,  # what a row's weighted loss counts for in the run's total
    # Set by kernels
    "not_finite": Int,
    "loss": Double,
}
_SLOTS = {name: slot for slot, name in enumerate(_FIELDS)}
_LINE = 16  # words between counters, so that no two share a pair of cache lines
_SPINS = 200  # then yield: a pure spin collapses when another process shares the cores


class Job(ctypes.Structure):
    """The frame as Python sees it. An array is given by its ``id``, which is quickest to get."""

    _fields_ = tuple(
        (name, ctypes.c_double if kind is Double else ctypes.c_int64)
        for name, kind in _FIELDS.items()
    )


class Frame:
    """The frame as a kernel sees it: each field is an attribute."""

    def __init__(self, k: Emitter, words: Pointer | None = None) -> None:
        self.k, self.words = k, words or k.frame

    def __getattr__(self, name: str) -> Any:
        k = self.k
        word = k.value(k.constants[name], I64) if name in k.constants else self.words[_SLOTS[name]]
        return _FIELDS[name].__metadata__[1](k, word)

    def set(self, **values: Value) -> None:
        for name, value in values.items():
            self.words[_SLOTS[name]] = value.view(I64)

    def source(self, row: Value | int) -> Value:
        """Which row of the data this task's ``row`` is. Looking past the end gives the last."""
        position = self.k.variable(self.k.minimum(self.start + row, self.stop - 1))
        with self.k.when(self.order.given):
            position.value = self.order[position.value]
        return position.value


class Task(NamedTuple):
    """Calls that work on the rows ``first`` to ``first + rows`` of each batch."""

    calls: Sequence[Call]
    first: int
    rows: int


@contextmanager
def _flushing_subnormals(k: Emitter) -> Iterator[None]:
    """The moments of dead units decay into subnormals, which x86 handles very slowly."""
    if not host().is_x86:
        yield
        return
    modes = k.stack(I32, 2)
    k.call("llvm.x86.sse.stmxcsr", VOID, modes)
    modes[1] = modes[0] | 0x8040
    k.call("llvm.x86.sse.ldmxcsr", VOID, modes + 1)
    yield
    k.call("llvm.x86.sse.ldmxcsr", VOID, modes)


def _begin_step(k: Emitter, frame: Frame, index: Value, start: Value, rows: Value) -> None:
    frame.set(start=start, rate=frame.rates[2 * index], step_size=frame.rates[2 * index + 1])
    total = k.variable(rows.to(F64))
    with k.when(frame.weight.given):
        total.value = 0.0
        for row in k.range(rows):
            total.value += frame.weight[frame.source(row)].to(F64)
    fixed = frame.weight_sum > 0.0
    divisor = k.where(fixed, frame.weight_sum, total.value)
    scale = k.where(divisor == 0.0, 0.0, 1.0 / divisor)
    frame.set(scale=scale, share=k.where(fixed, scale, scale * rows.to(F64)))


def each_step(
    k: Emitter, batch: Value, fused: bool = False
) -> Iterator[tuple[Value, Value, Value]]:
    """A loop over the job's steps: the turn, where its rows start, and how many there are.

    From here on, ``Frame(k)`` is this thread's own copy of the job. A ``fused`` run always trains,
    and on whole batches.
    """
    job, frame = Frame(k), Frame(k, k.stack(I64, len(_FIELDS)))
    for slot, kind in enumerate(_FIELDS.values()):
        frame.words[slot] = word = job.words[slot]
        if kind not in (Int, Double):
            with k.when(word != 0):
                frame.words[slot] = k.pointer(word + DATA_FIELD, I64)[0]
    k.frame, turn, skipped = frame.words, k.variable(0), frame.done // batch
    frame.set(not_finite=k.value(0, I64), step=frame.step + skipped)
    with _flushing_subnormals(k):
        for start in k.range(frame.done, frame.stop - frame.left, batch):
            rows = batch if fused else k.minimum(frame.stop - start, batch)
            with nullcontext() if fused else k.when(frame.rates.given):
                _begin_step(k, frame, skipped + turn.value, start, rows)
            yield turn.value, start, rows
            turn.value += 1
            frame.set(step=frame.step + 1)


def _run_task(k: Emitter, frame: Frame, task: Pointer, start: Value, rows: Value) -> None:
    first, capacity = task[2], task[3]
    with k.when(rows > first):
        frame.set(start=start + first, rows=k.minimum(rows - first, capacity))
        cursor, end = k.variable(task[0]), task[1]
        with k.loop(lambda: cursor.value < end):
            call = k.pointer(cursor.value, I64)
            cursor.value += call[1]
            k.call_address(call[0], call + 2, frame.words)


def _atomic_read(k: Emitter, counter: Pointer) -> Value:
    return Value(k, k.builder.load_atomic(counter.ir, "acquire", 8, typ=I64))


def _wait(k: Emitter, counter: Pointer, goal: Value, give_way: Value) -> None:
    spins = k.variable(0)
    with k.loop(lambda: _atomic_read(k, counter) < goal):
        spins.value += 1
        if host().is_x86:
            k.call("llvm.x86.sse2.pause", VOID)
        with k.when(spins.value > _SPINS):
            k.call_address(give_way)


@Kernel
def run_steps(
    k: Emitter,
    tasks: Longs,
    phase_starts: Longs,
    phases: Int,
    batch: Int,
    counters: Longs,
    losses: Doubles,
    n_losses: Int,
    thread: Int,
    threads: Int,
    give_way: Int,
    *,
    shared: bool,
) -> None:
    """One thread's part in a run. No thread waits for another unless that one holds a task."""
    job = Frame(k)
    for index, start, rows in each_step(k, batch):
        frame = Frame(k)
        if not shared:
            for task in k.range(phase_starts[phases]):
                _run_task(k, frame, tasks + 4 * task, start, rows)
        for phase in k.range(phases if shared else 0):
            low, high = phase_starts[phase], phase_starts[phase + 1]
            count, finished = high - low, k.variable(0)
            mine, theirs = count * thread // threads, count * (thread + 1) // threads
            for i in k.range(count):
                # First this thread's own tasks, whose data is in its cache; then the others',
                # from the end that their owner will reach last.
                task = low + k.where(mine + i < theirs, mine + i, (count + theirs - 1 - i) % count)
                claim = counters + _LINE * (task + 1)
                with k.when(_atomic_read(k, claim) == index):
                    swap = k.builder.cmpxchg(
                        claim.ir, index.ir, (index + 1).ir, "acq_rel", "acquire"
                    )
                    with k.when(Value(k, k.builder.extract_value(swap, 1))):
                        _run_task(k, frame, tasks + 4 * task, start, rows)
                        finished.value += 1
            k.builder.atomic_rmw("add", counters.ir, finished.value.ir, "acq_rel")
            _wait(k, counters, index * phase_starts[phases] + high, give_way)
    with k.when((thread == 0) & (frame.left == 0)):
        total = k.variable(0.0, F64)
        for cell in k.range(n_losses):
            total.value += losses[cell]
            losses[cell] = 0.0
        job.set(loss=total.value, not_finite=frame.not_finite)


@cache
def _give_way() -> int:
    """The address of the system's call to let another thread run."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Program:
    """Fill in ``job``, then ``run()``. One caller at a time.

    A run ends by moving the sum of ``losses`` into ``job.loss``.
    """

    def __init__(
        self,
        dtype: np.dtype,
        phases: Sequence[Sequence[Task]],
        batch: int,
        threads: int = 1,
        losses: np.ndarray | None = None,
    ) -> None:
        self.batch, self.tasks = batch, [task for phase in phases for task in phase]
        bound = [[call.bind() for call in task.calls] for task in self.tasks]
        lists = [
            b"".join(struct.pack("=qq", code, 16 + len(record)) + record for code, record in calls)
            for calls in bound
        ]
        self._code = np.frombuffer(b"".join(lists), np.int64).copy()
        cursor, table = address(self._code), []
        for task, calls in zip(self.tasks, lists, strict=True):
            table.append((cursor, cursor + len(calls), task.first, task.rows))
            cursor += len(calls)
        starts = np.cumsum([0, *map(len, phases)], dtype=np.int64)
        self._counters = padded((_LINE * (len(table) + 1),), np.int64)
        self._runner = run_steps(
            dtype,
            tasks=np.array(table, np.int64),
            phase_starts=starts,
            phases=len(phases),
            batch=batch,
            counters=self._counters,
            losses=losses,
            n_losses=0 if losses is None else len(losses),
            threads=threads,
            give_way=_give_way(),
            shared=threads > 1,
        )
        self.job = Job()
        parts = [self._runner.given(thread=thread).bind() for thread in range(threads)]
        # Neither closure holds the program, so its buffers are freed as soon as it is dropped.
        runs = [partial(Entry(code), record, ctypes.addressof(self.job)) for code, record in parts]
        self.run = runs[0] if threads == 1 else partial(_together, runs, self._counters)


def _together(runs: Sequence[Callable[[], None]], counters: np.ndarray) -> None:
    counters.fill(0)
    parallel_map(lambda run: run(), runs, len(runs))
