"""Turns a recorded graph into an ONNX file."""

import json
import os
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

import numpy as np

from rosenblatt.export.graph import Graph, Port, Value, unused
from rosenblatt.model.atomic import replacing

try:
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ValueError(
        "To export to ONNX, install the extra: pip install 'rosenblatt[onnx]'"
    ) from error

_OPSETS = {"": 17, "ai.onnx.ml": 2, "com.microsoft": 1}
_IR_VERSION = 8  # the oldest that has these, since runtimes refuse a newer one than they know
_MOST_BYTES = 2_000_000_000  # a protocol buffer ends at 2 GiB


def _element_type(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)


class _Nodes:
    """Lists the nodes and constants that values depend on. Equal ones are listed once."""

    def __init__(self, inputs: dict[str, Value], taken: Collection[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken, self._bytes = taken, 0
        self._by_identity = {id(value): name for name, value in inputs.items()}
        self._by_content: dict[Any, str] = {}

    def name(self, result: Value) -> str:
        # Not by recursion, since a network may be deeper than Python's stack.
        waiting, known = [result], self._by_identity
        while waiting:
            value = waiting[-1]
            unknown = [x for x in value.operands if isinstance(x, Value) and id(x) not in known]
            if unknown:
                waiting += reversed(unknown)
            elif id(waiting.pop()) not in known:
                known[id(value)] = self._node(value)
        return known[id(result)]

    def _fresh(self, content: Any, kind: str) -> str:
        name = self._by_content[content] = unused(f"{kind}_{len(self._by_content)}", self._taken)
        return name

    def _node(self, value: Value) -> str:
        operands = [
            self._by_identity[id(x)] if isinstance(x, Value) else self._constant(x)
            for x in value.operands
        ]
        attributes: dict[str, Any] = {
            key: _element_type(setting) if isinstance(setting, np.dtype) else setting
            for key, setting in value.attributes.items()
        }
        content = (value.op, *operands, repr(attributes))
        if content not in self._by_content:
            name = self._fresh(content, value.op)
            self.nodes.append(helper.make_node(value.op, operands, [name], name, **attributes))
        return self._by_content[content]

    def _constant(self, array: np.ndarray) -> str:
        if self._bytes + array.nbytes > _MOST_BYTES:
            raise ValueError("This model cannot be exported: an ONNX file holds 2 GB at most.")
        content = (array.dtype, array.shape, array.tobytes())
        if content not in self._by_content:
            self._bytes += array.nbytes
            self.constants.append(numpy_helper.from_array(array, self._fresh(content, "constant")))
        return self._by_content[content]


def _declare(name: str, port: Port) -> Any:
    shape: list[str | int] = ["rows", *port.row_shape]
    return helper.make_tensor_value_info(name, _element_type(port.value.dtype), shape, port.meaning)


def write_onnx(path: str | os.PathLike[str], graph: Graph, title: str) -> None:
    """Inputs keep their names. Any other name that an input has taken gains an underscore."""
    given = {port.name for port in graph.inputs}
    inputs = {port.name or unused("unnamed", given): port for port in graph.inputs}
    outputs = {unused(port.name, inputs): port for port in graph.outputs}
    body = _Nodes({name: port.value for name, port in inputs.items()}, {*inputs, *outputs})
    ends = [
        helper.make_node("Identity", [body.name(port.value)], [name])
        for name, port in outputs.items()
    ]
    domains = {"", *(node.domain for node in body.nodes)}
    model = helper.make_model(
        helper.make_graph(
            body.nodes + ends,
            title,
            [_declare(name, port) for name, port in inputs.items()],
            [_declare(name, port) for name, port in outputs.items()],
            body.constants,
        ),
        opset_imports=[helper.make_opsetid(name, _OPSETS[name]) for name in sorted(domains)],
        ir_version=_IR_VERSION,
        producer_name="rosenblatt",
        producer_version=version("rosenblatt"),
    )
    helper.set_model_props(model, {key: json.dumps(data) for key, data in graph.metadata.items()})
    with replacing(path) as temporary:
        temporary.write_bytes(model.SerializeToString())
