"""Small made-up problems that show what a perceptron can learn, and what needs a hidden layer."""

from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = [
    "Line",
    "bit_flip",
    "bit_patterns",
    "logic_gate",
    "noisy_gate",
    "parity",
    "random_line",
    "spirals",
    "wave",
]

Seed = int | np.random.Generator | np.random.RandomState | None

# Outputs for the inputs 00, 01, 10 and 11.
_GATES = {
    "and": (0, 0, 0, 1),
    "or": (0, 1, 1, 1),
    "nand": (1, 1, 1, 0),
    "nor": (1, 0, 0, 0),
    "xor": (0, 1, 1, 0),
    "xnor": (1, 0, 0, 1),
}
# A table of all patterns of 20 bits takes 168 MB, and each further bit doubles that.
_MOST_BITS = 20


class Line(NamedTuple):
    """The points where ``w1 * x1 + w2 * x2 + bias`` is zero; a vertical line has ``w2 == 0``."""

    w1: float
    w2: float
    bias: float

    def side(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return +1 for each row of ``X`` on the positive side, and -1 for the others."""
        return np.where(np.asarray(X) @ (self.w1, self.w2) + self.bias > 0, 1, -1)


def random_line(
    n_samples: int = 30, *, noise: float = 0.0, random_state: Seed = None
) -> tuple[NDArray[np.float64], NDArray[np.int64], Line]:
    """Draw points in the square [-1, 1]², and label each by its side of a random line.

    Parameters
    ----------
    n_samples : int, default=30
        Two or more: both classes are always present.
    noise : float, default=0.0
        Standard deviation of normal noise that moves the points once they are labelled, so that
        some cross the line.
    random_state : int, Generator, RandomState or None, default=None

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
        -1 or +1.
    line : Line
        The true boundary, drawn through two random points of the square. ``(w1, w2)`` has
        length one.
    """
    _check_count("n_samples", n_samples, least=2)
    _check_noise(noise)
    rng = np.random.default_rng(random_state)
    while True:
        X = rng.uniform(-1, 1, (n_samples, 2))
        start, end = rng.uniform(-1, 1, (2, 2))
        normal = np.array([end[1] - start[1], start[0] - end[0]]) / np.hypot(*(end - start))
        line = Line(float(normal[0]), float(normal[1]), float(-normal @ start))
        y = line.side(X)
        if y.min() < y.max():
            return X + rng.normal(0, noise, X.shape) if noise else X, y, line


def bit_patterns(n_bits: int) -> NDArray[np.float64]:
    """List all ``2**n_bits`` rows of zeros and ones in counting order, for up to 20 bits."""
    _check_count("n_bits", n_bits, least=1)
    if n_bits > _MOST_BITS:
        raise ValueError(
            f"n_bits={n_bits} is too many to list every pattern: the limit is {_MOST_BITS}."
        )
    powers = 1 << np.arange(n_bits, dtype=np.int32)[::-1]
    return (np.arange(2**n_bits, dtype=np.int32)[:, None] & powers > 0).astype(np.float64)


def logic_gate(name: str) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the truth table of a two-input gate.

    Parameters
    ----------
    name : {"and", "or", "nand", "nor", "xor", "xnor"}
        In either case. No line separates the last two.

    Returns
    -------
    X : ndarray of shape (4, 2)
    y : ndarray of shape (4,)
        0 or 1.
    """
    if str(name).lower() not in _GATES:
        raise ValueError(f"There is no gate {name!r}. Choose from {', '.join(_GATES)}.")
    return bit_patterns(2), np.array(_GATES[name.lower()], dtype=np.int64)


def noisy_gate(
    name: str, n_samples: int = 200, *, noise: float = 0.1, random_state: Seed = None
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Draw a cloud of points round each row of :func:`logic_gate`'s truth table.

    ``noise`` is the standard deviation of each coordinate.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
    """
    _check_count("n_samples", n_samples, least=4)
    _check_noise(noise)
    corners, outputs = logic_gate(name)
    rng = np.random.default_rng(random_state)
    rows = rng.permutation(n_samples) % 4
    return rng.normal(corners[rows], noise), outputs[rows]


def bit_flip(
    n_samples: int = 300, n_bits: int = 10, *, random_state: Seed = None
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Draw rows of random bits, each with the inverted row as its target.

    This is not XOR: each output depends on one input, so it is linearly separable.

    Returns
    -------
    X : ndarray of shape (n_samples, n_bits)
    Y : ndarray of shape (n_samples, n_bits)
        ``1 - X``, as a multilabel target.
    """
    _check_count("n_samples", n_samples, least=1)
    _check_count("n_bits", n_bits, least=1)
    bits = np.random.default_rng(random_state).integers(0, 2, (n_samples, n_bits))
    return bits.astype(np.float64), 1 - bits


def parity(n_bits: int = 8) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Label every pattern of up to 20 bits by whether it has an odd number of ones.

    Returns
    -------
    X : ndarray of shape (2**n_bits, n_bits)
    y : ndarray of shape (2**n_bits,)
        1 where odd. For two bits this is XOR.
    """
    X = bit_patterns(n_bits)
    return X, X.sum(axis=1).astype(np.int64) % 2


def spirals(
    n_samples: int = 300,
    n_classes: int = 2,
    *,
    turns: float = 1.5,
    noise: float = 0.03,
    random_state: Seed = None,
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Draw interlocking spirals of radius one, with one arm to a class.

    Parameters
    ----------
    n_samples : int, default=300
        Points in all, shared evenly between the arms and returned in random order.
    n_classes : int, default=2
    turns : float, default=1.5
        How many times an arm winds round the origin.
    noise : float, default=0.03
        Standard deviation of the normal noise on each coordinate.
    random_state : int, Generator, RandomState or None, default=None

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
    y : ndarray of shape (n_samples,)
    """
    _check_count("n_classes", n_classes, least=2)
    _check_count("n_samples", n_samples, least=n_classes)
    if not (np.isfinite(turns) and 0 <= noise < np.inf):
        raise ValueError(f"turns must be finite and noise 0 or more; got {turns} and {noise}.")
    rng = np.random.default_rng(random_state)
    y = rng.permutation(n_samples) % n_classes
    # The root spreads points evenly along an arm; the gap keeps the arms apart at the centre.
    radius = np.sqrt(rng.uniform(0.01, 1, n_samples))
    angle = 2 * np.pi * (turns * radius + y / n_classes)
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return X + rng.normal(0, noise, X.shape), y


def wave(
    n_samples: int = 200, *, noise: float = 0.1, random_state: Seed = None
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Draw a curve to regress: ``y = sin(2x)`` for x in [-2, 2], plus normal noise.

    Returns
    -------
    X : ndarray of shape (n_samples, 1)
    y : ndarray of shape (n_samples,)
    """
    _check_count("n_samples", n_samples, least=1)
    _check_noise(noise)
    rng = np.random.default_rng(random_state)
    X = rng.uniform(-2, 2, (n_samples, 1))
    return X, rng.normal(np.sin(2 * X[:, 0]), noise)


def _check_noise(noise: float) -> None:
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise must be a finite number, 0 or more; got {noise!r}.")


def _check_count(name: str, value: int, *, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number, {least} or more; got {value!r}.")
