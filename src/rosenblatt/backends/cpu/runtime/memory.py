"""Arrays laid out for the kernels."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.runtime.target import CACHE_LINE
from rosenblatt.model.network import Network

DATA_FIELD = object.__basicsize__
_word_at = ctypes.c_size_t.from_address


def address(array: np.ndarray) -> int:
    """Where the data starts. ``array.ctypes.data`` takes longer than a one-row prediction.

    NumPy's C interface fixes this field as the first after the object's header.
    """
    return _word_at(id(array) + DATA_FIELD).value


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def stride(matrix: np.ndarray) -> int:
    """Elements from one row to the next."""
    return matrix.strides[0] // matrix.itemsize


def _allocate(shapes: Sequence[tuple[int, ...]], dtype: Any) -> Iterator[np.ndarray]:
    """Arrays of zeros inside one block of zeros, so that kernels can work in whole vectors.

    Rows start on cache lines, and a matrix is followed by enough rows to transpose it in squares.
    """
    size = np.dtype(dtype).itemsize
    line, extents = CACHE_LINE // size, []
    for shape in shapes:
        pitch = round_up(max(shape[-1], 1), line)
        if len(shape) == 2 and pitch >= 8 * line and pitch % (2 * line) == 0:
            pitch += line  # otherwise a column falls into a few cache sets, and evicts itself
        extents.append((round_up(shape[0], line) if len(shape) == 2 else 1, pitch))
    block = np.zeros(sum(rows * pitch for rows, pitch in extents) + line, dtype)
    start = -address(block) % CACHE_LINE // size
    for shape, (rows, pitch) in zip(shapes, extents, strict=True):
        whole = block[start : start + rows * pitch].reshape(rows, pitch)
        yield whole[: shape[0], : shape[1]] if len(shape) == 2 else whole[0, : shape[0]]
        start += rows * pitch


def padded(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return next(_allocate([shape], dtype))


def blank(network: Network, dtype: Any = None) -> Network:
    """Padded zeros in the shape of ``network``."""
    shapes = network.shapes()
    arrays = _allocate(list(shapes.values()), dtype or network.dtype)
    return network.with_parameters(dict(zip(shapes, arrays, strict=True)))


def block_of(placed: Network) -> Any:
    """The one contiguous array that holds all of a placed network."""
    return placed.weights[0].base


def place(network: Network, dtype: Any = None) -> Network:
    """A padded copy of ``network``: the only kind that kernels may be given."""
    placed = blank(network, dtype)
    placed.assign(network)
    return placed
