"""A thin layer over llvmlite, so that a kernel reads as arithmetic and loops.

A kernel is a Python function that runs once, at compile time. Operators on a `Value` emit
instructions; ``for i in k.range(n)`` and ``with k.when(c)`` emit control flow. Python's own
``range`` and ``if`` unroll and specialise. Arithmetic on constant integers is done at once, so the
same kernel, given constants for its sizes, loses its branches and short loops.
"""

import operator
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

BOOL, I8, I32, I64 = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
F32, F64, ADDRESS, VOID = ir.FloatType(), ir.DoubleType(), ir.PointerType(), ir.VoidType()

_FOLDS = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "and_": operator.and_}
_FOLDS |= {"udiv": operator.floordiv, "urem": operator.mod, "==": operator.eq, "!=": operator.ne}
_FOLDS |= {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
UNROLLED = 4  # turns of a loop; unrolling longer ones was no faster, and took longer to compile


def element(kind: ir.Type) -> ir.Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def like(kind: ir.Type, scalar: ir.Type) -> ir.Type:
    """``scalar``, in as many lanes as ``kind`` has."""
    return ir.VectorType(scalar, kind.count) if isinstance(kind, ir.VectorType) else scalar


def size_of(scalar: ir.Type) -> int:
    return scalar.width // 8 if isinstance(scalar, ir.IntType) else 4 if scalar == F32 else 8


def _mangled(kind: ir.Type) -> str:
    lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
    return lanes + element(kind).intrinsic_name


def _operator(on_floats: str, on_integers: str, swap: bool = False) -> Any:
    def method(self: Value, other: Any) -> Value:
        a, b = self.k.match(other, self) if swap else self.k.match(self, other)
        return self.k.binary(on_floats if a.is_float else on_integers, a, b)

    return method


def _comparison(symbol: str) -> Any:
    def method(self: Value, other: Any) -> Value:
        a, b = self.k.match(self, other)
        if a.known is not None and b.known is not None:
            return self.k.value(int(_FOLDS[symbol](a.known, b.known)), BOOL)
        builder = self.k.builder
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return Value(self.k, (on_floats if a.is_float else builder.icmp_signed)(symbol, a.ir, b.ir))

    return method


class Value:
    """A scalar or a vector. Scalars and Python numbers broadcast; integers are signed."""

    def __init__(self, k: Emitter, value: ir.Value) -> None:
        self.k, self.ir, self.type = k, value, value.type
        self.is_float = element(value.type) in (F32, F64)
        self.factors: tuple[Value, Value] | None = None
        constant = isinstance(value, ir.Constant) and value.type in (I64, BOOL)
        self.known: int | None = value.constant if constant else None

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", swap=True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", swap=True)
    __floordiv__, __mod__ = _operator("", "udiv"), _operator("", "urem")
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["<", "<=", ">", ">="])
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __bool__(self) -> bool:
        raise TypeError("This value is known only at run time: use k.when or k.where.")

    def __neg__(self) -> Value:
        return Value(self.k, self.k.builder.fneg(self.ir)) if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return Value(self.k, self.k.builder.not_(self.ir))

    def __getitem__(self, lane: int | Value) -> Value:
        index = lane.ir if isinstance(lane, Value) else I32(lane)
        return Value(self.k, self.k.builder.extract_element(self.ir, index))

    def to(self, scalar: ir.Type) -> Value:
        """The same number in another type, lane by lane. Floats are cut towards zero."""
        source, builder = element(self.type), self.k.builder
        if source == scalar:
            return self
        wider = size_of(scalar) > size_of(source)
        if scalar in (F32, F64):
            on_integers = builder.uitofp if source == BOOL else builder.sitofp
            cast = (builder.fpext if wider else builder.fptrunc) if self.is_float else on_integers
        else:
            extend = builder.zext if source == BOOL else builder.sext
            cast = builder.fptosi if self.is_float else extend if wider else builder.trunc
        return Value(self.k, cast(self.ir, like(self.type, scalar)))

    def view(self, scalar: ir.Type) -> Value:
        """The same bits as another type."""
        return Value(self.k, self.k.builder.bitcast(self.ir, like(self.type, scalar)))


class Pointer:
    """An address and the type found there. Index it for scalars; `load` and `store` vectors."""

    def __init__(self, k: Emitter, address: ir.Value, scalar: ir.Type) -> None:
        self.k, self.ir, self.scalar = k, address, scalar

    def __add__(self, offset: Value | int) -> Pointer:
        index = self.k.value(offset, I64).to(I64).ir
        return Pointer(
            self.k, self.k.builder.gep(self.ir, [index], source_etype=self.scalar), self.scalar
        )

    def __getitem__(self, index: Value | int) -> Value:
        return Value(self.k, self.k.builder.load((self + index).ir, typ=self.scalar))

    def __setitem__(self, index: Value | int, value: Any) -> None:
        self.k.builder.store(self.k.value(value, self.scalar).ir, (self + index).ir)

    def view(self, scalar: ir.Type) -> Pointer:
        return Pointer(self.k, self.ir, scalar)

    @property
    def given(self) -> Value:
        """Whether the pointer is not null."""
        return Value(self.k, self.k.builder.ptrtoint(self.ir, I64)) != 0

    def load(self, index: Value | int = 0, mask: Value | None = None, lanes: int = 0) -> Value:
        """A vector. Lanes outside ``mask`` are not read, and come out as zero."""
        kind = ir.VectorType(self.scalar, lanes or self.k.lanes)
        address, alignment = (self + index).ir, size_of(self.scalar)
        if mask is None:
            return Value(self.k, self.k.builder.load(address, typ=kind, align=alignment))
        name = f"llvm.masked.load.{_mangled(kind)}.p0"
        return self.k.call(name, kind, address, I32(alignment), mask, ir.Constant(kind, None))

    def store(self, index: Value | int, value: Any, mask: Value | None = None) -> None:
        """Write a vector, or fill a whole one with a scalar."""
        if not isinstance(getattr(value, "type", None), ir.VectorType):
            value = self.k.value(value, ir.VectorType(self.scalar, self.k.lanes))
        address, alignment = (self + index).ir, size_of(self.scalar)
        if mask is None:
            self.k.builder.store(value.ir, address, align=alignment)
        else:
            name = f"llvm.masked.store.{_mangled(value.type)}.p0"
            self.k.call(name, VOID, value, address, I32(alignment), mask)

    def prefetch(self, index: Value | int = 0, write: bool = False) -> None:
        """Start to fetch a cache line. Any address is safe."""
        self.k.call("llvm.prefetch.p0", VOID, (self + index).ir, I32(int(write)), I32(3), I32(1))


class Matrix(NamedTuple):
    data: Pointer
    row_step: Any
    column_step: Any = 1

    def at(self, row: Any, column: Any) -> Pointer:
        return self.data + row * self.row_step + column * self.column_step


class Variable:
    """A value that changes from one turn of a loop to the next: read and assign ``.value``."""

    def __init__(self, k: Emitter, initial: Value) -> None:
        self._cell = k.stack(initial.type, 1)
        self.value = initial

    @property
    def value(self) -> Value:
        return self._cell[0]

    @value.setter
    def value(self, new: Any) -> None:
        self._cell[0] = new


class Emitter:
    """Writes the body of one function, for one floating-point type and vector width."""

    def __init__(self, function: ir.Function, dtype: np.dtype, vector_bytes: int) -> None:
        self.function = function
        # Where kernels find the frame, and any of its fields that are constants.
        self.frame, self.constants = Pointer(self, function.args[1], I64), dict[str, int]()
        self._allocations = ir.IRBuilder(function.append_basic_block())
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._allocations.position_before(self._allocations.branch(self.builder.block))
        self.real = F32 if dtype == np.float32 else F64
        self.lanes = vector_bytes // dtype.itemsize
        self.vector = ir.VectorType(self.real, self.lanes)

    # Values

    def value(self, x: Any, kind: ir.Type) -> Value:
        """``x`` as a constant of type ``kind``, or broadcast to it."""
        if not isinstance(x, Value):
            constant = ir.Constant(element(kind), x)
            if isinstance(kind, ir.VectorType):
                constant = ir.Constant(kind, [constant] * kind.count)
            return Value(self, constant)
        if isinstance(kind, ir.VectorType) and not isinstance(x.type, ir.VectorType):
            single = self.builder.insert_element(
                ir.Constant(like(kind, x.type), None), x.ir, I32(0)
            )
            return self.shuffle(Value(self, single), Value(self, single), [0] * kind.count)
        return x

    def match(self, a: Any, b: Any) -> tuple[Value, Value]:
        kinds = [x.type for x in (a, b) if isinstance(x, Value)]
        kinds = kinds or [self.real if isinstance(a, float) or isinstance(b, float) else I64]
        kind = max(kinds, key=lambda kind: isinstance(kind, ir.VectorType))
        return self.value(a, kind), self.value(b, kind)

    def binary(self, name: str, a: Value, b: Value) -> Value:
        if a.known is not None and b.known is not None and name in _FOLDS:
            return self.value(_FOLDS[name](a.known, b.known), a.type)
        # Multiply-adds are fused here rather than by LLVM, so that a formula rounds alike in
        # every tile shape, and results do not depend on how the work was divided.
        if name in ("fadd", "fsub") and (a.factors or b.factors):
            negate = name == "fsub"
            if b.factors:
                return self.intrinsic(
                    "fmuladd", -b.factors[0] if negate else b.factors[0], b.factors[1], a
                )
            return self.intrinsic("fmuladd", *(a.factors or ()), -b if negate else b)
        result = Value(self, getattr(self.builder, name)(a.ir, b.ir))
        result.factors = (a, b) if name == "fmul" else None
        return result

    def call(self, name: str, returns: ir.Type, *arguments: Any) -> Value:
        raw = [x.ir if isinstance(x, Value | Pointer) else x for x in arguments]
        module = self.function.module
        if name not in module.globals:
            ir.Function(module, ir.FunctionType(returns, [x.type for x in raw]), name)
        return Value(self, self.builder.call(module.globals[name], raw))

    def call_address(self, address: Value, *arguments: Pointer, returns: ir.Type = VOID) -> Value:
        signature = ir.FunctionType(returns, [ADDRESS] * len(arguments))
        callee = self.builder.inttoptr(address.ir, signature.as_pointer())
        return Value(self, self.builder.call(callee, [pointer.ir for pointer in arguments]))

    def intrinsic(self, name: str, *operands: Value) -> Value:
        kind = operands[0].type
        return self.call(f"llvm.{name}.{_mangled(kind)}", kind, *operands)

    def pointer(self, address: Value | Pointer, scalar: ir.Type) -> Pointer:
        if isinstance(address, Pointer):
            return address.view(scalar)
        return Pointer(self, self.builder.inttoptr(address.ir, ADDRESS), scalar)

    def stack(self, kind: ir.Type, count: int) -> Pointer:
        cells = self._allocations.alloca(ir.ArrayType(kind, count))
        cells.type = ADDRESS
        return Pointer(self, cells, kind)

    def variable(self, initial: Any, kind: ir.Type = I64) -> Variable:
        return Variable(self, self.value(initial, kind))

    def where(self, condition: Value, if_true: Any, if_false: Any) -> Any:
        if isinstance(if_true, Pointer):
            chosen = self.builder.select(condition.ir, if_true.ir, if_false.ir)
            return Pointer(self, chosen, if_true.scalar)
        a, b = self.match(if_true, if_false)
        if condition.known is not None:
            return Value(self, (a if condition.known else b).ir)
        if isinstance(condition.type, ir.VectorType):
            a, b = (self.value(x, like(condition.type, element(x.type))) for x in (a, b))
        return Value(self, self.builder.select(condition.ir, a.ir, b.ir))

    def maximum(self, x: Value, floor: Any) -> Value:
        return self.where(x < floor, floor, x)

    def minimum(self, x: Value, ceiling: Any) -> Value:
        return self.where(x > ceiling, ceiling, x)

    # Lanes

    def lane_numbers(self) -> Value:
        kind = ir.VectorType(I32, self.lanes)
        return Value(self, ir.Constant(kind, list(range(self.lanes))))

    def first_lanes(self, count: Value) -> Value:
        """A mask of the first ``count`` lanes."""
        return self.lane_numbers() < count.to(I32)

    def shuffle(self, a: Value, b: Value, picks: Sequence[int]) -> Value:
        """Lanes chosen by number from ``a`` followed by ``b``."""
        mask = ir.Constant(ir.VectorType(I32, len(picks)), list(picks))
        return Value(self, self.builder.shuffle_vector(a.ir, b.ir, mask))

    def join(self, scalars: Sequence[Value]) -> Value:
        vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), None)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar.ir, I32(lane))
        return Value(self, vector)

    def count(self, mask: Value) -> Value:
        """How many lanes are true."""
        bits = self.builder.zext(self.builder.bitcast(mask.ir, ir.IntType(mask.type.count)), I64)
        return self.call("llvm.ctpop.i64", I64, bits)

    def reduce(self, x: Value, combine: Any = lambda a, b: a + b) -> Value:
        """Combine all lanes, by default as a sum. Every lane of the result holds the answer."""
        count = span = x.type.count
        while span := span // 2:
            x = combine(x, self.shuffle(x, x, [lane ^ span for lane in range(count)]))
        return x

    # Control flow. Python's ``break`` and ``continue`` have no meaning inside these.

    def when(self, condition: Value) -> AbstractContextManager[Any]:
        if condition.known is None:
            return self.builder.if_then(condition.ir)
        return nullcontext() if condition.known else self._unreachable()

    @contextmanager
    def _unreachable(self) -> Iterator[None]:
        with self.builder.goto_block(self.function.append_basic_block()):
            yield
            self.builder.unreachable()

    def either(self, condition: Value) -> AbstractContextManager[Any]:
        """``with k.either(c) as (then, otherwise):``, followed by ``with then:`` and so on."""
        if condition.known is None:
            return self.builder.if_else(condition.ir)
        return nullcontext((self.when(condition), self.when(condition == 0)))

    @contextmanager
    def loop(self, condition: Any) -> Iterator[None]:
        """Repeat the block while ``condition()`` holds."""
        head, body, end = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(head)
        self.builder.position_at_end(head)
        self.builder.cbranch(condition().ir, body, end)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(head)
        self.builder.position_at_end(end)

    def range(self, *bounds: Any) -> Iterator[Value]:
        """A run-time loop, with the arguments of Python's ``range`` and a positive step."""
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        known: Any = [self.value(bound, I64).known for bound in (start, stop, step)]
        if None not in known and len(turns := range(*known)) <= UNROLLED:
            yield from (self.value(turn, I64) for turn in turns)
            return
        index = self.variable(start)
        with self.loop(lambda: index.value < stop):
            yield index.value
            index.value += step
