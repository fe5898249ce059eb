"""The model file: arrays and a JSON description in one checksummed safetensors file."""

import datetime
import hashlib
import json
import os
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rosenblatt.model.atomic import replacing

FORMAT_VERSION = 2
_FORMAT = "rosenblatt"


def write_model(
    path: str | os.PathLike[str], kind: str, meta: dict[str, Any], arrays: Mapping[str, np.ndarray]
) -> None:
    """Write a model atomically. `meta` is JSON data, in which infinities and NaN are allowed."""
    # safetensors copies an array's buffer as it lies, whatever its strides.
    tensors = {
        name: np.asarray(array, dtype=array.dtype.newbyteorder("<"), order="C")
        for name, array in arrays.items()
    }
    header = {
        "format": _FORMAT,
        "format_version": str(FORMAT_VERSION),
        "kind": kind,
        "meta": json.dumps(meta, separators=(",", ":")),
    }
    content = safetensors.numpy.save(tensors, {**header, "checksum": _checksum(header, tensors)})
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def read_model(path: str | os.PathLike[str]) -> tuple[str, str, Any, dict[str, np.ndarray]]:
    """The format version, and the kind, description and (writable) arrays that were written."""
    if not is_safetensors(path):
        raise ValueError(f"{path} is not a Rosenblatt model: it is not a safetensors file.")
    try:
        with safetensors.safe_open(os.fspath(path), framework="numpy") as file:
            header = dict(file.metadata() or {})
            _check_format(path, header)
            arrays = {name: np.array(file.get_tensor(name)) for name in file.offset_keys()}
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is truncated or damaged ({error}).") from None
    if header.pop("checksum", None) != _checksum(header, arrays):
        raise ValueError(f"{path} was altered or damaged after saving: its checksum is wrong.")
    return header["format_version"], header["kind"], json.loads(header["meta"]), arrays


def is_safetensors(path: str | os.PathLike[str]) -> bool:
    """Whether a file starts as safetensors files do: a 64-bit length, then a JSON object."""
    with open(path, "rb") as file:
        return file.read(9)[4:] == b"\0\0\0\0{"


def _check_format(path: str | os.PathLike[str], header: dict[str, str]) -> None:
    if header.get("format") != _FORMAT:
        raise ValueError(f"{path} is not a Rosenblatt model: another program wrote it.")
    version = header.get("format_version", "")
    if version.isdecimal() and int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the version {FORMAT_VERSION} "
            "that this release reads. Upgrade Rosenblatt."
        )


def _checksum(header: dict[str, str], arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


_CLOCK_TYPES: dict[str, Any] = {
    "datetime": datetime.datetime,  # before `date`, which it inherits from
    "date": datetime.date,
    "time": datetime.time,
}


def to_plain(value: Any) -> Any:
    """Turn a parameter or an array of labels into JSON data that `from_plain` restores.

    What JSON has no word for becomes an object with one key, which names the type.
    """
    if isinstance(value, np.generic):
        return {"scalar": to_plain(np.asarray(value))}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [to_plain(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": to_plain(list(value))}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, set | frozenset):
        return {"set": to_plain(sorted(value, key=repr))}
    if isinstance(value, Mapping):
        return {"dict": [[to_plain(key), to_plain(item)] for key, item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": to_plain(value.get_state())}
    for name, clock_type in _CLOCK_TYPES.items():
        if isinstance(value, clock_type):
            return {name: value.isoformat()}
    if hasattr(value, "__array__") and (array := np.asarray(value)).dtype.kind in "biufSUOMm":
        items = array.astype(np.int64) if array.dtype.kind in "Mm" else array
        return {"array": [array.dtype.str, list(array.shape), to_plain(items.ravel().tolist())]}
    raise ValueError(
        f"A model file holds plain data only, and cannot hold the {type(value).__name__} {value!r}."
    )


def from_plain(value: Any) -> Any:
    """Restore what `to_plain` was given."""
    if isinstance(value, list):
        return [from_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag not in _RESTORERS:
        raise ValueError(f"The model file holds a value of the unknown type {tag!r}.")
    return _RESTORERS[tag](from_plain(content))


def _restore_array(content: list[Any]) -> np.ndarray:
    dtype, shape, items = content
    return np.fromiter(items, dtype=object, count=len(items)).astype(dtype).reshape(shape)


def _restore_random_state(state: tuple[Any, ...]) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


_RESTORERS: dict[str, Any] = {
    "scalar": lambda array: array[()],
    "tuple": tuple,
    "range": lambda limits: range(*limits),
    "set": set,
    "dict": dict,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "random_state": _restore_random_state,
    "array": _restore_array,
    **{name: clock_type.fromisoformat for name, clock_type in _CLOCK_TYPES.items()},
}
