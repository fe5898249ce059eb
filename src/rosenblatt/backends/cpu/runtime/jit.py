"""Compiles kernels on first use, keeps their machine code on disk, and binds their arguments.

Every kernel has the C signature ``void kernel(int64 *record, void *frame)``. The record holds the
arguments that were bound in Python, eight bytes each. The frame is for `program` to pass what
changes from step to step.
"""

import contextlib
import ctypes
import hashlib
import inspect
import os
import struct
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import platformdirs
from llvmlite import ir

from rosenblatt import maths
from rosenblatt.backends.cpu.runtime.ir import (
    ADDRESS,
    F64,
    I32,
    I64,
    VOID,
    Emitter,
    Matrix,
    Pointer,
    Value,
)
from rosenblatt.backends.cpu.runtime.memory import address, stride
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.model.atomic import replacing

# How a kernel annotates its run-time arguments. An array may also be given as an address or None.
Int = Annotated[Value, "q", lambda k, word: word]
Seed = Annotated[Value, "q", lambda k, word: word]  # unlike an Int, never part of a shape
Real = Annotated[Value, "d", lambda k, word: word.view(F64).to(k.real)]
Double = Annotated[Value, "d", lambda k, word: word.view(F64)]
Reals = Annotated[Pointer, "q", lambda k, word: k.pointer(word, k.real)]
Doubles = Annotated[Pointer, "q", lambda k, word: k.pointer(word, F64)]
Ints = Annotated[Pointer, "q", lambda k, word: k.pointer(word, I32)]
Longs = Annotated[Pointer, "q", lambda k, word: k.pointer(word, I64)]
Strided = Annotated[Matrix, "qq", lambda k, word, step: Matrix(k.pointer(word, k.real), step)]

# Calls through this type release the interpreter lock.
Entry = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_void_p)


def _flatten(kinds: dict[str, Any], path: tuple[str, ...] = ()) -> list[tuple[tuple, Any]]:
    """Each argument's path and annotation. A named tuple of them is given as a dict."""
    flat = []
    for name, kind in kinds.items():
        if isinstance(kind, type):
            flat += _flatten(kind.__annotations__, (*path, name))
        else:
            flat.append(((*path, name), kind))
    return flat


def _read(k: Emitter, kind: Any, words: Iterator[Value]) -> Any:
    if isinstance(kind, type):
        return kind(*(_read(k, field, words) for field in kind.__annotations__.values()))
    codes, read = kind.__metadata__
    return read(k, *(next(words) for _ in codes))


class Call(NamedTuple):
    """A kernel with its arguments by name. Nothing is compiled or has an address until `bind`."""

    kernel: Kernel
    dtype: Any
    arguments: dict[str, Any]

    def given(self, **arguments: Any) -> Call:
        return self._replace(arguments=self.arguments | arguments)

    @property
    def options(self) -> dict[str, Any]:
        return {name: self.arguments[name] for name in self.kernel.options}

    def values(self) -> Iterator[tuple[Any, Any]]:
        """The annotation and the value of each run-time argument, in the record's order."""
        for path, kind in self.kernel.arguments:
            value = self.arguments[path[0]]
            yield kind, value if len(path) == 1 else value.get(path[1])

    def bind(self) -> tuple[int, bytes]:
        """The address of the machine code, and the record. Keep the call alive while they serve."""
        kernel, words = self.kernel, []
        for kind, value in self.values():
            words.append(address(value) if isinstance(value, np.ndarray) else value or 0)
            if kind is Strided:
                words.append(0 if value is None else stride(value))
        return kernel.compile(self.dtype, **self.options), kernel.layout.pack(*words)

    def with_first(self, count: int) -> Callable[..., None]:
        """Bind all but the first few arguments, which are integers or addresses, for speed."""
        (code, record), first = self.bind(), struct.Struct(f"={count}q")
        entry, rest = Entry(code), record[first.size :]
        return lambda *words, alive=self: entry(first.pack(*words) + rest, None)

    def __call__(self) -> None:
        code, record = self.bind()
        Entry(code)(record, None)


class Kernel:
    """Decorates ``emit(k, *arguments, **options)``.

    Positional arguments are run-time values. Keyword-only ones are strings, integers or booleans
    that choose a variant at compile time. ``kernel(dtype, **both)`` gives a `Call`.
    """

    def __init__(self, emit: Callable[..., None]) -> None:
        self.emit = emit
        self.__doc__ = emit.__doc__
        parameters = list(inspect.signature(emit).parameters.values())[1:]
        self.options = [p.name for p in parameters if p.kind == p.KEYWORD_ONLY]
        self.kinds = {p.name: p.annotation for p in parameters if p.name not in self.options}
        self.arguments = _flatten(self.kinds)
        self.layout = struct.Struct("=" + "".join(k.__metadata__[0] for _, k in self.arguments))
        self.variants: dict[Any, int] = {}

    def __call__(self, dtype: Any, **arguments: Any) -> Call:
        return Call(self, dtype, arguments)

    def compile(self, dtype: Any, **options: Any) -> int:
        """The address of a variant's machine code."""
        key = (dtype, *options.items())
        if key not in self.variants:
            real = np.dtype(dtype)
            parts = [self.emit.__module__.rpartition(".")[2], self.emit.__name__, real.name]
            name = "-".join(parts + [f"{option}_{options[option]}" for option in sorted(options)])
            self.variants[key] = load(name, lambda: self._module(name, real, options))
        return self.variants[key]

    def _module(self, name: str, dtype: np.dtype, options: dict[str, Any]) -> ir.Module:
        k = begin_function(module := ir.Module(), name, dtype)
        record = Pointer(k, k.function.args[0], I64)
        self.inline(k, (record[slot] for slot in count()), options)
        k.builder.ret_void()
        return module

    def inline(self, k: Emitter, words: Iterator[Any], options: dict[str, Any]) -> None:
        """Emit the kernel's body, for the words of a record."""
        self.emit(k, *(_read(k, kind, words) for kind in self.kinds.values()), **options)


def begin_function(module: ir.Module, name: str, dtype: np.dtype, buffers: int = 0) -> Emitter:
    """A function of a record, a frame and perhaps some buffers, none of which overlap."""
    function = ir.Function(module, ir.FunctionType(VOID, [ADDRESS] * (2 + buffers)), name)
    function.attributes.add("nounwind")
    for parameter in function.args:
        parameter.add_attribute("noalias")
    return Emitter(function, dtype, host().vector_bytes)


def _target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = host()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, codemodel="jitdefault", jit=True
    )


def _machine_code(module: ir.Module) -> bytes:
    machine = _target_machine()
    module.triple, module.data_layout = host().triple, str(machine.target_data)
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    # Kernels are already vectorised and unrolled as they should be.
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(parsed, passes)
    return machine.emit_object(parsed)


@cache
def cache_folder() -> Path:
    """Named after all that shapes the code, so that no edit or upgrade meets a stale kernel."""
    digest = hashlib.sha256(repr((llvmlite.__version__, host())).encode())
    for package in (Path(__file__).parents[1], Path(maths.__file__).parent):
        for source in sorted(package.rglob("*.py")):
            digest.update(source.read_bytes())
    root = os.environ.get("ROSENBLATT_CACHE_DIR") or platformdirs.user_cache_dir("rosenblatt")
    return Path(root) / digest.hexdigest()[:20]


_pauses: list[float] = []


def clock() -> float:
    """Seconds, standing still while kernels compile: a first fit gets its whole time limit."""
    return time.monotonic() - sum(_pauses)


def cache_file(name: str) -> Path:
    return cache_folder() / f"{name}.kernel"


def _cached_code(name: str, build: Callable[[], ir.Module]) -> bytes:
    """A file is a checksum and then the code. A damaged or unwritable cache only costs time."""
    path = cache_file(name)
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return stored[32:]
    started = time.monotonic()
    code = _machine_code(build())
    _pauses.append(time.monotonic() - started)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, rescue=False) as temporary:
            temporary.write_bytes(hashlib.sha256(code).digest() + code)
    return code


@cache
def _linker() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())


_loaded: dict[str, int] = {}
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):  # a child must not inherit a half-finished compilation
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def load(name: str, build: Callable[[], ir.Module]) -> int:
    """The address of a function, which is built only if the cache lacks it."""
    with _lock:
        if name not in _loaded:
            linker = _linker()
            linker.add_object_file(llvm.ObjectFileRef.from_data(_cached_code(name, build)))
            linker.finalize_object()
            _loaded[name] = linker.get_function_address(name)
        return _loaded[name]
