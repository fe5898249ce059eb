"""Arrays laid out for the kernels."""

import ctypes
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.target import CACHE_LINE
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


def padded(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros, inside a larger block of zeros, so that kernels can work in whole vectors.

    Rows start on cache lines, and a matrix is followed by enough rows to transpose it in squares.
    """
    size = np.dtype(dtype).itemsize
    line = CACHE_LINE // size
    pitch = round_up(max(shape[-1], 1), line)
    if len(shape) == 2 and pitch % (8 * line) == 0:
        pitch += line  # otherwise a column falls into a few cache sets, and evicts itself
    rows = round_up(shape[0], line) if len(shape) == 2 else 1
    block = np.zeros(rows * pitch + line, dtype)
    start = -address(block) % CACHE_LINE // size
    whole = block[start : start + rows * pitch]
    return (
        whole.reshape(rows, pitch)[: shape[0], : shape[1]] if len(shape) == 2 else whole[: shape[0]]
    )


def blank(network: Network, dtype: Any = None) -> Network:
    """Padded zeros in the shape of ``network``."""
    return network.map(lambda array: padded(array.shape, dtype or network.dtype))


def place(network: Network, dtype: Any = None) -> Network:
    """A padded copy of ``network``: the only kind that kernels may be given."""
    placed = blank(network, dtype)
    placed.assign(network)
    return placed
