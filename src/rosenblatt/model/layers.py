"""The kinds of layer, as plain data with named parameters."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rosenblatt.maths.activations import ELEMENTWISE


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_array(name: str, array: Any, shape: tuple[int, ...], dtype: Any) -> None:
    """Kernels check no bounds, so whatever comes from a file passes through here."""
    found = getattr(array, "shape", None), str(getattr(array, "dtype", None))
    wanted = shape, np.dtype(dtype).name
    require(found == wanted, f"{name} has the shape and type {found}, not {wanted}")


def offsets(levels: tuple[int, ...]) -> np.ndarray:
    """For each category column, where its levels begin among those of all the columns."""
    return np.cumsum([0, *levels], dtype=np.int64)[:-1]


@dataclass
class Dense:
    """``activation(x @ weights + biases)``. A last layer's activation may be ``"softmax"``."""

    PARAMETERS: ClassVar = ("weights", "biases")

    weights: np.ndarray  # (fan_in, fan_out)
    biases: np.ndarray  # (fan_out,)
    activation: str

    @property
    def n_inputs(self) -> int:
        return len(self.weights)

    @property
    def n_outputs(self) -> int:
        return len(self.biases)

    def check(self, dtype: np.dtype) -> None:
        require_array("biases", self.biases, (max(self.n_outputs, 1),), dtype)
        require_array("weights", self.weights, (len(self.weights), self.n_outputs), dtype)
        require(self.activation in (*ELEMENTWISE, "softmax"), f"{self.activation!r} is unknown")


@dataclass
class OneHotDense(Dense):
    """A dense layer on an encoded table row, as if its categories were one-hot columns.

    The weights have a row for each level and then for each plain number. The row's positions along
    curves are skipped, and its numbers are held within ``limits``. No engine trains this layer.
    """

    n_curves: int
    levels: tuple[int, ...]
    limits: np.ndarray  # (2, plain numbers): the lowest and the highest

    @property
    def n_inputs(self) -> int:
        return self.n_curves + len(self.levels) + self.limits.shape[1]

    def check(self, dtype: np.dtype) -> None:
        super().check(dtype)
        require_array("limits", self.limits, (2, len(self.weights) - sum(self.levels)), dtype)
        require((self.limits[0] <= self.limits[1]).all(), "its limits cross")


@dataclass
class Embedding:
    """Turns an encoded table row into the input of a dense layer.

    The row holds positions along curves, then category codes, then plain numbers. A position
    picks a point between two knots of its curve, and a code picks one of its column's vectors;
    both are ``width`` wide. These and the plain numbers, side by side, are multiplied by ``gates``.
    """

    PARAMETERS: ClassVar = ("gates", "curves", "vectors")
    activation: ClassVar = "identity"

    gates: np.ndarray  # (outputs,)
    curves: np.ndarray  # (knots, curves * width)
    vectors: np.ndarray  # (sum(levels) * width,)
    levels: tuple[int, ...]  # how many codes each category column has
    width: int
    n_clipped: int = 0  # the first plain numbers, which are bent smoothly to stay within ±bound
    bound: float = math.inf
    # The rest serves training alone. With smoothing, the knots are ``basis @ curves``.
    smoothing: float = 0.0
    detail: float = 1.0
    # The columns of ``curves`` that get no detail, and so rise wherever their numbers are positive.
    summed: np.ndarray | None = None  # bool (curves * width,)
    # A step updates only the vectors in its batch, so each one's L2 term counts for the steps
    # from one of its rows to the next.
    rarity: np.ndarray | None = None  # (sum(levels),)

    @property
    def n_curves(self) -> int:
        return self.curves.shape[1] // self.width

    @property
    def n_inputs(self) -> int:
        return len(self.gates) - (self.width - 1) * (self.n_curves + len(self.levels))

    @property
    def n_outputs(self) -> int:
        return len(self.gates)

    @property
    def basis(self) -> np.ndarray:
        """A centred running sum, so that one step moves a whole stretch of a curve."""
        alone = np.eye(len(self.curves))
        summed = self.smoothing * np.tri(len(alone)) + self.detail * alone
        return (summed - summed.mean(axis=0) if self.smoothing else alone).astype(self.curves.dtype)

    def frozen(self) -> Embedding:
        """The same function, with the knots worked out once."""
        knots = np.einsum("ij,jk->ik", self.basis, self.curves)
        if self.summed is not None:
            sums = replace(self, detail=0.0, summed=None).frozen().curves
            knots = np.where(self.summed, sums, knots)
        return replace(self, curves=knots, smoothing=0.0, detail=1.0, summed=None, rarity=None)

    def check(self, dtype: np.dtype) -> None:
        require(type(self.width) is int and 0 < self.width <= 64, f"{self.width} is no width")
        knots, looked_up = max(len(self.curves), 2), self.n_curves + len(self.levels)
        require_array("gates", self.gates, (self.n_outputs,), dtype)
        require_array("curves", self.curves, (knots, self.n_curves * self.width), dtype)
        require_array("vectors", self.vectors, (sum(self.levels) * self.width,), dtype)
        require(0 <= self.n_clipped <= self.n_inputs - looked_up, "it has too few gates")
        require(self.bound > 0 and not self.smoothing, "it is not a trained embedding")


Layer = Dense | Embedding
