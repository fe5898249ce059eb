"""A multilayer perceptron as plain data: named layers, one after the other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from rosenblatt.model.layers import Dense, Embedding, Layer, require

# Fetching a row and working out its loss take about as long as this many multiply-adds.
CELL_WORK = 25  # multiply-adds that take as long as looking up, or activating, one number
_ROW_OVERHEAD = 500


@dataclass
class Network:
    """A parameter's name is its layer's and its own, as in ``dense0.weights``."""

    layers: dict[str, Layer]

    @classmethod
    def of(
        cls,
        weights: Sequence[np.ndarray],
        biases: Sequence[np.ndarray],
        activations: Sequence[str],
        embedding: Embedding | None = None,
    ) -> Network:
        """Dense layers from lists, as scikit-learn keeps them."""
        first: dict[str, Layer] = {"embedding": embedding} if embedding else {}
        parts = enumerate(zip(weights, biases, activations, strict=True))
        return cls(first | {f"dense{depth}": Dense(*part) for depth, part in parts})

    @property
    def dense(self) -> list[Dense]:
        return [layer for layer in self.layers.values() if isinstance(layer, Dense)]

    @property
    def weights(self) -> list[np.ndarray]:
        return [layer.weights for layer in self.dense]

    @property
    def biases(self) -> list[np.ndarray]:
        return [layer.biases for layer in self.dense]

    @property
    def first(self) -> Layer:
        return next(iter(self.layers.values()))

    @property
    def link(self) -> str:
        return self.dense[-1].activation

    @property
    def dtype(self) -> np.dtype:
        return self.weights[0].dtype

    @property
    def n_inputs(self) -> int:
        return self.first.n_inputs

    @property
    def n_outputs(self) -> int:
        return self.dense[-1].n_outputs

    @property
    def n_weights(self) -> int:
        return sum(weights.size for weights in self.weights)

    @property
    def row_work(self) -> int:
        """The time of one row's forward pass, in multiply-adds."""
        cells = self.first.n_outputs * isinstance(self.first, Embedding)
        return self.n_weights + CELL_WORK * cells + _ROW_OVERHEAD

    def parameters(self) -> dict[str, np.ndarray]:
        layers = self.layers.items()
        return {
            f"{n}.{own}": getattr(layer, own) for n, layer in layers for own in layer.PARAMETERS
        }

    def with_parameters(self, arrays: Mapping[str, np.ndarray]) -> Network:
        """A network of this structure that holds other arrays."""
        layers: dict[str, Any] = dict(self.layers)
        for name, layer in layers.items():
            layers[name] = replace(layer, **{p: arrays[f"{name}.{p}"] for p in layer.PARAMETERS})
        return Network(layers)

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Network:
        return self.with_parameters({name: function(a) for name, a in self.parameters().items()})

    def copy(self) -> Network:
        return self.map(np.ndarray.copy)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.parameters().items()}

    def assign(self, other: Network) -> None:
        """Overwrite the parameters in place, so that whatever points at them stays valid."""
        theirs = other.parameters()
        for name, array in self.parameters().items():
            array[...] = theirs[name]

    def up_to(self, depth: int) -> Network:
        """The first layers alone."""
        return Network(dict(list(self.layers.items())[:depth]))

    def frozen(self) -> Network:
        """The same function, without what served training alone."""
        layers = self.layers.items()
        return Network({n: x.frozen() if isinstance(x, Embedding) else x for n, x in layers})

    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.parameters().values())

    def check(self) -> None:
        """Raise a ``ValueError`` unless kernels can run this network safely."""
        require(self.dense and self.dtype in (np.float32, np.float64), "it has no float weights")
        for name, layer in self.layers.items():
            try:
                layer.check(self.dtype)
            except ValueError as error:
                raise ValueError(f"in the layer {name}, {error}") from None
        for (_, below), (name, layer) in pairwise(self.layers.items()):
            fits = type(layer) is Dense and layer.n_inputs == below.n_outputs
            require(fits and below.activation != "softmax", f"{name} cannot follow the layer below")
