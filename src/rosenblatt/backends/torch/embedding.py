"""The embedding layers of a stack; `rosenblatt.model.layers.Embedding` describes one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.features import soft_clip
from rosenblatt.maths.ops import Tensor
from rosenblatt.model.layers import Embedding, offsets


class Lookup(NamedTuple):
    """Where a batch's vectors came from. All but the last are (members, rows, columns, ...)."""

    low: Tensor  # the knot below each position, as an index into a member's flat knots
    high: Tensor
    beyond: Tensor  # how far towards the high knot
    chosen: Tensor  # indices into a member's flat vectors
    ungated: Tensor


def _take(table: Tensor, indices: Tensor) -> Tensor:
    return table.flatten(1).gather(1, indices.flatten(1)).view(indices.shape)


def _add(table: Tensor, indices: Tensor, amounts: Tensor) -> None:
    table.flatten(1).scatter_add_(1, indices.flatten(1), amounts.flatten(1))


class EmbeddingLayers:
    """As `rosenblatt.backends.torch.dense.DenseLayers`."""

    def __init__(
        self,
        layers: Sequence[Embedding],
        values: Mapping[str, Tensor],
        gradients: Mapping[str, Tensor],
    ) -> None:
        self._form, self._values, self._gradients = layers[0], values, gradients
        form, gates, device = self._form, values["gates"], values["gates"].device
        self._basis = torch.tensor(np.array([layer.basis for layer in layers])).to(gates)
        self._summed = None if form.summed is None else torch.tensor(form.summed, device=device)
        self._sums = torch.tensor(replace(form, detail=0.0).basis).to(gates)
        rarities = [np.ones(sum(x.levels)) if x.rarity is None else x.rarity for x in layers]
        self._rarity = torch.tensor(np.array(rarities)).to(gates)[:, :, None]
        self._ops = TorchOps(gates.dtype, device)
        self._curve_cells = torch.arange(form.curves.shape[1], device=device).view(-1, form.width)
        first_cells = offsets(form.levels)[:, None] * form.width + np.arange(form.width)
        self._vector_cells = torch.tensor(first_cells, device=device)

    def forward(self, x: Tensor) -> tuple[Tensor, Lookup]:
        form = self._form
        gates, curves, vectors = (self._values[name] for name in form.PARAMETERS)
        looked_up = form.n_curves + len(form.levels)
        positions, codes = x[:, :, : form.n_curves, None], x[:, :, form.n_curves : looked_up, None]
        knots = torch.bmm(self._basis, curves)
        if self._summed is not None:
            knots = torch.where(self._summed, self._sums @ curves, knots)
        below = positions.long().clamp_(max=knots.shape[1] - 2)
        low = torch.add(self._curve_cells, below, alpha=knots.shape[2])
        high, beyond = low + knots.shape[2], positions - below
        chosen = torch.add(self._vector_cells, codes.long(), alpha=form.width)
        points = torch.lerp(_take(knots, low), _take(knots, high), beyond)
        clipped = soft_clip(self._ops, x[:, :, looked_up : looked_up + form.n_clipped], form.bound)
        parts = [points.flatten(2), _take(vectors, chosen).flatten(2), clipped]
        parts.append(x[:, :, looked_up + form.n_clipped :])
        ungated = torch.cat(parts, dim=2)
        return ungated * gates[:, None], Lookup(low, high, beyond, chosen, ungated)

    def backward(self, found: Lookup, errors: Tensor, first: bool) -> None:
        gates, curves, vectors = (self._gradients[name] for name in self._form.PARAMETERS)
        torch.sum(errors * found.ungated, dim=1, out=gates)
        errors, split = errors * self._values["gates"][:, None], curves.shape[2]
        along = errors[:, :, :split].reshape(found.low.shape)
        upper = along * found.beyond
        knots = errors.new_zeros(*self._basis.shape[:2], split)
        _add(knots, found.low, along - upper)
        _add(knots, found.high, upper)
        torch.bmm(self._basis.mT, knots, out=curves)
        if self._summed is not None:
            curves.copy_(torch.where(self._summed, self._sums.mT @ knots, curves))
        _add(
            vectors.zero_(), found.chosen, errors[:, :, split : split + self._vector_cells.numel()]
        )

    def in_batch(self) -> Tensor:
        """Shaped as the vectors: their rarity where the last batch gave a gradient, and else 0."""
        gradient = self._gradients["vectors"].unflatten(1, (-1, self._form.width))
        return (
            (self._rarity * (gradient != 0).any(dim=2, keepdim=True)).expand_as(gradient).flatten(1)
        )
