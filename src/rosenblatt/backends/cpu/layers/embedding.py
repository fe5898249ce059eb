"""The calls of `rosenblatt.model.layers.Embedding`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.kernels import embedding, updates
from rosenblatt.backends.cpu.layers.base import Destination, LayerCalls, Part
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import padded, stride
from rosenblatt.model.layers import offsets


class EmbeddingCalls(LayerCalls):
    @cached_property
    def _ungated(self) -> np.ndarray:
        return self.buffer(spare=self.lanes)

    def _shared(self, first: int, knots: np.ndarray, vectors: np.ndarray) -> dict[str, Any]:
        layer = self.layer
        lookup = dict(x=self.x[first:], n_curves=layer.n_curves, n_knots=len(knots), knots=knots)
        lookup |= dict(n_categories=len(layer.levels), offsets=offsets(layer.levels))
        shared = dict(gates=layer.gates, outputs=layer.n_outputs, ungated=self._ungated[first:])
        return dict(shared, lookup=dict(lookup, vectors=vectors), width=layer.width)

    def _basis(self, source: np.ndarray, target: np.ndarray, transposed: bool) -> Call:
        layer, details = self.layer, padded((stride(source),), self.dtype)
        details[: source.shape[1]] = layer.detail * (1 if layer.summed is None else ~layer.summed)
        return embedding.apply_basis(
            self.dtype,
            source=source,
            target=target,
            n_knots=len(source),
            smoothing=layer.smoothing,
            details=details,
            transposed=transposed,
        )

    def forward(self, first: int, rows: int) -> Iterator[Call]:
        layer, knots = self.layer, self.layer.curves
        if layer.smoothing:
            knots = padded(knots.shape, self.dtype)
            yield self._basis(layer.curves, knots, transposed=False)
        shared = self._shared(first, knots, layer.vectors) | self.outputs(first)
        yield embedding.embed(self.dtype, n_clipped=layer.n_clipped, bound=layer.bound, **shared)

    def parts(self, batch: int) -> Iterator[Part]:
        yield Part(self.name, 0, 0, 0)

    def descend(self, part: Part, to: Destination) -> Iterator[Call]:
        layer, dtype = self.layer, self.dtype
        gates, curves, vectors = (f"{self.name}.{own}" for own in layer.PARAMETERS)
        knots = padded(layer.curves.shape, dtype) if layer.smoothing else to.gradients[curves]
        shared = self._shared(0, knots, to.gradients[vectors])
        yield embedding.add_embedding_gradient(
            dtype, errors=self.errors, gates_gradient=to.gradients[gates], **shared
        )
        if layer.smoothing:
            yield self._basis(knots, to.gradients[curves], transposed=True)
        yield updates.apply_gradient(dtype, size=layer.n_outputs, **to(gates))
        yield updates.apply_gradient(dtype, size=len(knots) * stride(knots), **to(curves))
        rarity = np.ones(sum(layer.levels)) if layer.rarity is None else layer.rarity
        yield embedding.descend_vectors(dtype, rarity=rarity.astype(dtype), **shared, **to(vectors))
