"""A multilayer perceptron as plain data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass
class Embedding:
    """A layer that turns an encoded table row into the input of the first affine layer.

    The row holds positions along curves, then category codes, then plain numbers. A position
    picks a point between two knots of its curve, and a code picks one of its column's vectors;
    both are ``width`` wide. These and the plain numbers, side by side, are multiplied by ``gates``.
    """

    gates: np.ndarray  # (outputs,)
    curves: np.ndarray  # (knots, curves * width)
    vectors: np.ndarray  # (sum(levels) * width,)
    levels: tuple[int, ...]  # how many codes each category column has
    width: int
    # While training, the knots are ``basis @ curves``, so that a step moves a curve smoothly.
    basis: np.ndarray | None = None

    @property
    def n_curves(self) -> int:
        return self.curves.shape[1] // self.width

    @property
    def n_inputs(self) -> int:
        return len(self.gates) - (self.width - 1) * (self.n_curves + len(self.levels))

    @property
    def offsets(self) -> np.ndarray:
        """For each category column, the index of its first vector."""
        return np.cumsum([0, *self.levels], dtype=np.int64)[:-1]

    def frozen(self) -> "Embedding":
        """The same function, with the knots worked out once."""
        if self.basis is None:
            return self
        return replace(self, curves=self.basis @ self.curves, basis=None)


@dataclass
class Network:
    """Affine layers, each followed by an activation. The last may be ``"softmax"``."""

    weights: list[np.ndarray]  # each (fan_in, fan_out)
    biases: list[np.ndarray]  # each (fan_out,)
    activations: tuple[str, ...]
    embedding: Embedding | None = None

    @property
    def dtype(self) -> np.dtype:
        return self.weights[0].dtype

    @property
    def n_inputs(self) -> int:
        return self.embedding.n_inputs if self.embedding else self.weights[0].shape[0]

    @property
    def n_outputs(self) -> int:
        return self.weights[-1].shape[1]

    @property
    def n_weights(self) -> int:
        """The multiply-adds in one row's forward pass."""
        return sum(weights.size for weights in self.weights)

    def arrays(self) -> list[np.ndarray]:
        """Every trained array: weights, biases, then the embedding's gates, curves and vectors."""
        front = self.embedding
        extra = [front.gates, front.curves, front.vectors] if front else []
        return [*self.weights, *self.biases, *extra]

    def roles(self) -> list[str]:
        """What each of ``arrays()`` is."""
        extra = ["gates", "curves", "vectors"] if self.embedding else []
        return ["weights"] * len(self.weights) + ["biases"] * len(self.biases) + extra

    def with_arrays(self, arrays: Iterable[np.ndarray]) -> "Network":
        """A network of this structure that holds other arrays, in the order of ``arrays()``."""
        new, depth, front = list(arrays), len(self.weights), self.embedding
        if front:
            front = replace(front, gates=new[-3], curves=new[-2], vectors=new[-1])
        return Network(new[:depth], new[depth : 2 * depth], self.activations, front)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Network":
        return self.with_arrays(map(function, self.arrays()))

    def copy(self) -> "Network":
        return self.map(np.ndarray.copy)

    def assign(self, other: "Network") -> None:
        """Overwrite the arrays in place, so that whatever points at them stays valid."""
        for mine, theirs in zip(self.arrays(), other.arrays(), strict=True):
            mine[...] = theirs

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays())

    def describe(self) -> dict[str, Any]:
        """The structure, for a model file. An embedding must have been frozen."""
        front = self.embedding
        return {
            "activations": list(self.activations),
            "embedding": front and {"levels": list(front.levels), "width": front.width},
        }

    def named_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{index}": array for index, array in enumerate(self.arrays())}

    @classmethod
    def restore(
        cls, shape: dict[str, Any], arrays: dict[str, np.ndarray], prefix: str
    ) -> "Network":
        """The inverse of ``describe`` and ``named_arrays``."""
        depth, front = len(shape["activations"]), shape["embedding"]
        found = [arrays[f"{prefix}.{i}"] for i in range(2 * depth + (3 if front else 0))]
        if front:
            front = Embedding(
                found[-3], found[-2], found[-1], tuple(front["levels"]), front["width"]
            )
        return cls(found[:depth], found[depth : 2 * depth], tuple(shape["activations"]), front)
