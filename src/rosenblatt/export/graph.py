"""Records NumPy expressions as ONNX nodes, so that the formulas need no second spelling.

A `Value` takes part in NumPy's dispatch. Whatever runs with ``NUMPY`` as its ``ops`` runs on one.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

_ARITHMETIC = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "floor_divide": "Div",  # which truncates: for whole numbers that are not negative
    "remainder": "Mod",
    "power": "Pow",
    "negative": "Neg",
    "matmul": "MatMul",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "sqrt": "Sqrt",
    "absolute": "Abs",
    "floor": "Floor",
    "maximum": "Max",
    "minimum": "Min",
}
_TESTS = {"greater": "Greater", "less": "Less", "equal": "Equal", "isnan": "IsNaN"}


class Value(NDArrayOperatorsMixin):
    """The result of an ONNX operator. Operands are other values, or constant arrays."""

    def __init__(self, op: str, dtype: DTypeLike, *operands: Any, **attributes: Any) -> None:
        self.op, self.dtype, self.attributes = op, np.dtype(dtype), attributes
        self.operands = [x if isinstance(x, Value) else np.asarray(x) for x in operands]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options or name not in _ARITHMETIC | _TESTS:
            return NotImplemented
        if name in _TESTS:
            return Value(_TESTS[name], bool, *_alike(operands))
        return Value(_ARITHMETIC[name], self.dtype, *_alike(operands))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.einsum:
            return Value("Einsum", self.dtype, *_alike(arguments[1:]), equation=arguments[0])
        if function is np.take:
            return Value("Gather", arguments[0].dtype, *arguments, **options)
        if function is np.expand_dims:
            return Value("Unsqueeze", self.dtype, self, integers(arguments[1:]))
        if function is not np.where:
            return NotImplemented
        condition, choices = arguments[0], _alike(arguments[1:])
        return Value("Where", choices[0].dtype, condition, *choices)

    def astype(self, dtype: DTypeLike) -> Value:
        return self if self.dtype == dtype else Value("Cast", dtype, self, to=np.dtype(dtype))

    def sum(self, axis: int, keepdims: bool = False) -> Value:
        return Value("ReduceSum", self.dtype, self, integers([axis]), keepdims=int(keepdims))

    def argmax(self, axis: int) -> Value:
        return Value("ArgMax", np.int64, self, axis=axis, keepdims=0)

    def reshape_rows(self, *shape: int) -> Value:
        """Give each row this shape."""
        return Value("Reshape", self.dtype, self, integers([0, *shape]))

    def rows_of(self, table: np.ndarray) -> Value:
        """``table[self]``."""
        return Value("Gather", table.dtype, table, self)

    def index_in(self, keys: np.ndarray) -> Value:
        """The position of each whole number among ``keys``, or their number if it is absent."""
        places = {"values_int64s": list(range(len(keys))), "default_int64": len(keys)}
        options = {"domain": "ai.onnx.ml", "keys_int64s": keys.tolist(), **places}
        return Value("LabelEncoder", np.int64, self, **options)

    def columns(self, indices: Any) -> Value:
        """``self[:, indices]``."""
        return Value("Gather", self.dtype, self, integers(indices), axis=1)


def _alike(operands: Sequence[Any]) -> list[Any]:
    """ONNX promotes nothing, so constants take the type of the value beside them."""
    dtype = next(x.dtype for x in operands if isinstance(x, Value))
    return [x if isinstance(x, Value) else np.asarray(x, dtype) for x in operands]


def integers(numbers: Any) -> np.ndarray:
    return np.asarray(numbers, np.int64)


def side_by_side(parts: Sequence[Value]) -> Value:
    return parts[0] if len(parts) == 1 else Value("Concat", parts[0].dtype, *parts, axis=1)


class Port(NamedTuple):
    """An input or output of a graph."""

    name: str
    value: Value
    row_shape: tuple[int | str, ...]
    meaning: str


def new_input(name: str, dtype: DTypeLike, width: int | str, meaning: str) -> Port:
    return Port(name, Value("input", dtype), (width,), meaning)


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


class Graph(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    metadata: dict[str, Any]  # JSON data
