"""Turns an estimator's state into a model file's description and named arrays, and back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

import numpy as np

from rosenblatt.maths.heads import ClassScores, Probabilities, Quantities
from rosenblatt.model.derived import Crosses, Timeline
from rosenblatt.model.distribution import Distribution
from rosenblatt.model.files import from_plain, read_model, to_plain, write_model
from rosenblatt.model.layers import Dense, Embedding, OneHotDense
from rosenblatt.model.migration import from_version_1
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding, TableModel

# A file can name only these, so loading one runs no code of its choosing. A field that is added to
# one of them needs a default, which earlier files then get.
_PARTS = (
    Dense,
    OneHotDense,
    Embedding,
    Network,
    Encoding,
    Timeline,
    Crosses,
    Distribution,
    TableModel,
)
_TYPES = {kind.__name__: kind for kind in (*_PARTS, ClassScores, Probabilities, Quantities)}


def _pack(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """An array's name is its path, such as ``model.members.0.layers.dense0.weights``."""
    if type(value) in _TYPES.values():
        parts = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"type": type(value).__name__} | _pack(parts, name, arrays)
    if isinstance(value, Schema):
        words = {column.name: column.weights for column in value.used if column.kind == "text"}
        return {"schema": value.to_json(), "words": _pack(words, f"{name}.words", arrays)}
    if type(value) is dict and all(type(key) is str for key in value):
        return {"named": {k: _pack(v, f"{name}.{k}".lstrip("."), arrays) for k, v in value.items()}}
    if type(value) is list:
        return [_pack(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype in (np.float32, np.float64, np.int64):
        arrays[name] = value
        return {"tensor": name}
    return to_plain(value)


def _unpack(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    match value:
        case {"type": kind, "named": named}:
            return _TYPES[kind](**_unpack({"named": named}, arrays))
        case {"named": named}:
            return {key: _unpack(item, arrays) for key, item in named.items()}
        case {"schema": plain, "words": words}:
            return Schema.from_json(plain, _unpack(words, arrays))
        case {"tensor": name}:
            return arrays[name]
        case list():
            return [_unpack(item, arrays) for item in value]
    return from_plain(value)


def write_state(path: str | os.PathLike[str], kind: str, state: dict[str, Any]) -> None:
    arrays: dict[str, np.ndarray] = {}
    write_model(path, kind, _pack(state, "", arrays), arrays)


def read_state(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """The kind and state of a file of any version. A table model in it has been checked."""
    version, kind, meta, arrays = read_model(path)
    with unusable(path, kind):
        state = from_version_1(kind, meta, arrays) if version == "1" else _unpack(meta, arrays)
        if "model" in state:
            state["model"].check()
    return kind, state


@contextmanager
def unusable(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    """A description of the wrong form can fail in any of these ways."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold a usable {kind}: {error}") from error
