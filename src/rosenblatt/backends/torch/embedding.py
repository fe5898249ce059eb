"""The embedding layers of a stack; `rosenblatt.model.network.Embedding` describes one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from rosenblatt.maths.ops import Tensor
from rosenblatt.model.network import Embedding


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


class Embeddings:
    """``arrays`` and ``gradients`` are each the gates, curves and vectors of all the members."""

    def __init__(
        self, fronts: Sequence[Embedding], arrays: Sequence[Tensor], gradients: Sequence[Tensor]
    ) -> None:
        self._form, self._arrays, self._gradients = fronts[0], arrays, gradients
        form, device = self._form, arrays[0].device
        bases = [np.eye(len(f.curves)) if f.basis is None else f.basis for f in fronts]
        self._basis = torch.tensor(np.array(bases)).to(arrays[0])
        self._curve_cells = torch.arange(form.curves.shape[1], device=device).view(-1, form.width)
        first_cells = form.offsets[:, None] * form.width + np.arange(form.width)
        self._vector_cells = torch.tensor(first_cells, device=device)

    def forward(self, x: Tensor) -> tuple[Tensor, Lookup]:
        (gates, curves, vectors), form = self._arrays, self._form
        looked_up = form.n_curves + len(form.levels)
        positions, codes = x[:, :, : form.n_curves, None], x[:, :, form.n_curves : looked_up, None]
        knots = torch.bmm(self._basis, curves)
        below = positions.long().clamp_(max=knots.shape[1] - 2)
        low = torch.add(self._curve_cells, below, alpha=knots.shape[2])
        high, beyond = low + knots.shape[2], positions - below
        chosen = torch.add(self._vector_cells, codes.long(), alpha=form.width)
        points = torch.lerp(_take(knots, low), _take(knots, high), beyond)
        parts = [points.flatten(2), _take(vectors, chosen).flatten(2), x[:, :, looked_up:]]
        ungated = torch.cat(parts, dim=2)
        return ungated * gates[:, None], Lookup(low, high, beyond, chosen, ungated)

    def backward(self, found: Lookup, errors: Tensor) -> None:
        gates, curves, vectors = self._gradients
        torch.sum(errors * found.ungated, dim=1, out=gates)
        errors, split = errors * self._arrays[0][:, None], curves.shape[2]
        along = errors[:, :, :split].reshape(found.low.shape)
        upper = along * found.beyond
        knots = errors.new_zeros(*self._basis.shape[:2], split)
        _add(knots, found.low, along - upper)
        _add(knots, found.high, upper)
        torch.bmm(self._basis.mT, knots, out=curves)
        _add(
            vectors.zero_(), found.chosen, errors[:, :, split : split + self._vector_cells.numel()]
        )
