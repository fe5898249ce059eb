"""Compiles a tiny network's whole run of steps into one function, once that is likely to pay.

A program's kernels are emitted one after another, with constants for their sizes, strides and
offsets. Their branches and short loops go, and values pass between them in registers, but the
arithmetic is the same to the bit. Addresses, hyperparameters and seeds stay run-time values, so one
function serves every fit of a shape.
"""

import contextlib
import ctypes
import hashlib
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

import numpy as np
from llvmlite import ir

from rosenblatt.backends.cpu.runtime import jit
from rosenblatt.backends.cpu.runtime.ir import I8, I64, Pointer
from rosenblatt.backends.cpu.runtime.jit import Call, Int, Strided
from rosenblatt.backends.cpu.runtime.memory import address, stride
from rosenblatt.backends.cpu.runtime.program import Program, each_step

# Seconds of training on a shape, for each call in its step, before it is compiled. Compiling takes
# about a tenth as long, so a search that tries each shape briefly compiles nothing.
PATIENCE = 0.2
MOST_SHAPES = 64  # on disk; and in a process, which cannot unload code
_PREFIX = "steps-"
_loaded: set[str] = set()


@dataclass
class _Use:
    seconds: float = 0.0


@lru_cache(4 * MOST_SHAPES)
def _use(name: str) -> _Use:
    """How long this process has trained a shape without a function of its own."""
    return _Use()


def _keep_latest(name: str) -> None:
    """Mark a shape's file as just used, and delete those that have gone unused the longest."""
    with contextlib.suppress(OSError):  # the folder is read-only, or another process got there
        os.utime(path := jit.cache_file(name))
        files = sorted(path.parent.glob(f"{_PREFIX}*"), key=lambda file: file.stat().st_mtime)
        for file in files[:-MOST_SHAPES]:
            file.unlink()


def _allocation(array: np.ndarray) -> int:
    return id(array if array.base is None else array.base)


class _Steps:
    """Some calls, parted into their shape, which becomes code, and a record of the rest."""

    def __init__(self, calls: Sequence[Call], constants: dict[str, int]) -> None:
        self._calls, self._constants = calls, constants
        arguments = [list(call.values()) for call in calls]
        # LLVM is told that buffers do not overlap, so views of one allocation must be one buffer.
        self._starts: dict[int, int] = {}
        for array in (v for each in arguments for _, v in each if isinstance(v, np.ndarray)):
            key, start = _allocation(array), address(array)
            self._starts[key] = min(start, self._starts.get(key, start))
        self._slots = {key: slot for slot, key in enumerate(self._starts)}
        self._cells = [struct.pack("q", start) for start in self._starts.values()]
        self._words = [[word for pair in each for word in self._part(*pair)] for each in arguments]
        kernels = [(call.kernel.emit.__name__, str(call.dtype), call.options) for call in calls]
        shape = repr((constants, kernels, self._words)).encode()
        self.name = _PREFIX + hashlib.sha256(shape).hexdigest()[:32]
        self.record = b"".join(self._cells)

    def _part(self, kind: Any, value: Any) -> Iterator[tuple[int | None, int]]:
        """An argument's words, each as a slot of the record, or None, and a constant to add."""
        if isinstance(value, np.ndarray):
            key = _allocation(value)
            yield self._slots[key], address(value) - self._starts[key]
        elif kind is Int or value is None:
            yield None, int(value or 0)
        else:
            self._cells.append(struct.pack(kind.__metadata__[0], value))
            yield len(self._cells) - 1, 0
        if kind is Strided:
            yield None, 0 if value is None else stride(value)

    def module(self) -> ir.Module:
        module, dtype, buffers = ir.Module(), np.dtype(self._calls[0].dtype), len(self._starts)
        k = jit.begin_function(module, "steps", dtype, buffers)
        k.function.linkage, k.constants = "internal", self._constants
        k.function.attributes.add("noinline")

        def word(slot: int | None, constant: int) -> Any:
            if slot is None:
                return k.value(constant, I64)
            if slot < buffers:
                return Pointer(k, k.function.args[2 + slot], I8) + constant
            return Pointer(k, k.function.args[0], I64)[slot]

        for _ in each_step(k, k.value(k.constants["rows"], I64), fused=True):
            for call, words in zip(self._calls, self._words, strict=True):
                call.kernel.inline(k, (word(*each) for each in words), call.options)
        k.builder.ret_void()
        # Only a function's arguments can be declared not to overlap, so another one passes them.
        entry = jit.begin_function(module, self.name, dtype)
        record = Pointer(entry, entry.function.args[0], I64)
        addresses = [entry.pointer(record[slot], I8).ir for slot in range(buffers)]
        entry.builder.call(k.function, [*entry.function.args, *addresses])
        entry.builder.ret_void()
        return module


class Fusion:
    """Stands in for ``program.run``. Each task must take the whole batch, on one thread.

    The job must train, without a ``weight_sum``, and have weights only if ``weighted``.
    """

    def __init__(self, program: Program, weighted: bool) -> None:
        calls = [call for task in program.tasks for call in task.calls]
        constants = {"rows": program.batch, "weight_sum": 0} | ({} if weighted else {"weight": 0})
        self._program, self._steps = program, _Steps(calls, constants)
        name = self._steps.name
        stored = name in _loaded or os.path.exists(jit.cache_file(name))
        self._use, self._patience = _use(name), 0.0 if stored else PATIENCE * len(calls)
        self._function: Callable[[], None] | None = None

    def _load(self) -> Callable[[], None] | None:
        name, job = self._steps.name, self._program.job
        if name not in _loaded and len(_loaded) >= MOST_SHAPES:
            return None
        entry = jit.Entry(jit.load(name, self._steps.module))
        if name not in _loaded:
            _loaded.add(name)
            _keep_latest(name)
        return partial(entry, self._steps.record, ctypes.addressof(job))

    def run(self) -> None:
        program, job = self._program, self._program.job
        if not self._function and self._use.seconds >= self._patience:
            self._function = self._load()
        if not self._function:
            started = perf_counter()
            program.run()
            self._use.seconds += perf_counter() - started
            return
        try:
            job.left = job.stop % program.batch
            self._function()
            job.done, job.left = job.stop - job.left, 0
            program.run()  # takes any short last batch, and adds up the loss
        finally:
            job.done = job.left = 0
