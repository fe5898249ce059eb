"""Networks of one shape as one tensor, with a row for each, and their passes forward and back."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch

from rosenblatt.backends.torch.dense import DenseLayers
from rosenblatt.backends.torch.embedding import EmbeddingLayers
from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.activations import ELEMENTWISE
from rosenblatt.maths.ops import Tensor
from rosenblatt.model.layers import Dense, Embedding
from rosenblatt.model.learning import Learner
from rosenblatt.model.network import Network

LAYERS: dict[type, Any] = {Dense: DenseLayers, Embedding: EmbeddingLayers}
_ALIGNMENT = 32  # numbers; the fastest matrix products need aligned operands


class Pass(NamedTuple):
    """What a forward pass leaves for the backward one, by layer."""

    outputs: Tensor  # (members, rows, outputs)
    saved: dict[str, Any]
    slopes: dict[str, Tensor]  # of the hidden layers


class Stack:
    """``state`` is (1 + moments, members, numbers): the weights, then the optimiser's moments."""

    def __init__(self, learners: Sequence[Learner], moments: int, device: torch.device) -> None:
        self.form = form = learners[0].network
        self._shapes = form.shapes()
        sizes = (prod(shape) + -prod(shape) % _ALIGNMENT for shape in self._shapes.values())
        self._starts = [0, *accumulate(sizes)]
        host = np.zeros((1 + moments, len(learners), self._starts[-1]), form.dtype)
        self._mirrors = []
        for member, learner in enumerate(learners):
            parts = [learner.network.with_parameters(self.split(flat)) for flat in host[:, member]]
            for part, given in zip(parts, [learner.network, *learner.moments], strict=False):
                part.assign(given)
            self._mirrors.append(Learner(parts[0], parts[1:], learner.seed))
        self._host, self.changed = torch.from_numpy(host), False
        self.state = self._host.to(device, copy=True)
        self.ops = TorchOps(self.state.dtype, device)
        self.gradient = torch.zeros_like(self.state[0])
        tensors = self.split(self.state[0]), self.split(self.gradient)
        self._layers = {
            name: LAYERS[type(layer)](
                [learner.network.layers[name] for learner in learners],
                *({own: each[f"{name}.{own}"] for own in layer.PARAMETERS} for each in tensors),
            )
            for name, layer in form.layers.items()
        }

    def split(self, flat: Tensor) -> dict[str, Tensor]:
        """Each parameter's view of the last axis of an array or a tensor."""
        return {
            name: flat[..., start : start + prod(shape)].reshape(*flat.shape[:-1], *shape)
            for start, (name, shape) in zip(self._starts, self._shapes.items(), strict=False)
        }

    def for_each_number(self, by_parameter: Sequence[float]) -> Tensor:
        """One setting for each parameter, repeated for its numbers."""
        return torch.tensor(np.repeat(by_parameter, np.diff(self._starts))).to(self.state)

    def bounds(self, by_name: Mapping[str, np.ndarray]) -> Tensor:
        """The lowest and the highest value of every number, from those of some parameters."""
        flat = np.repeat([[-np.inf], [np.inf]], self._starts[-1], axis=1)
        views = self.split(flat)
        for name, bounds in by_name.items():
            views[name][...] = bounds
        return torch.tensor(flat).to(self.state)

    def learners(self) -> list[Learner]:
        """Copies in the computer's own memory, which the next call overwrites."""
        if self.changed:
            self._host.copy_(self.state)
            self.changed = False
        return self._mirrors

    def adopt_edits(self) -> None:
        """Take up whatever was written into the weights that `learners` gave."""
        if not self.changed:
            self.state[0].copy_(self._host[0])

    def forward(self, x: Tensor, kept: dict[str, Tensor] | None = None) -> Pass:
        """``kept`` is given in training: dropout's factors, for the outputs of each layer."""
        saved, slopes = {}, {}
        for depth, (name, layer) in enumerate(self.form.layers.items(), 1):
            z, saved[name] = self._layers[name].forward(x)
            softmax = layer.activation == "softmax"
            x = z.softmax(dim=2) if softmax else ELEMENTWISE[layer.activation].value(self.ops, z)
            if kept is not None and depth < len(self._layers):
                slopes[name] = ELEMENTWISE[layer.activation].slope(self.ops, z, x)
                if name in kept:
                    x, slopes[name] = x * kept[name], slopes[name] * kept[name]
        return Pass(x, saved, slopes)

    def backward(self, done: Pass, errors: Tensor) -> None:
        """Write ``gradient``, from the derivatives of the loss with respect to the last logits."""
        for depth, (name, layer) in reversed(list(enumerate(self._layers.items()))):
            errors = errors * done.slopes[name] if name in done.slopes else errors
            errors = layer.backward(done.saved[name], errors, first=not depth)

    def l2_factors(self) -> Tensor:
        """For each number, what its L2 term counts for in this step, or 0 if it is to stay as it
        is. None if every number is updated alike."""
        name, layer = next(iter(self._layers.items()))
        if not isinstance(layer, EmbeddingLayers) or not prod(self._shapes[f"{name}.vectors"]):
            return None
        factors = torch.ones_like(self.gradient)
        self.split(factors)[f"{name}.vectors"].copy_(layer.in_batch())
        return factors


def structure(network: Network) -> tuple[object, ...]:
    """Networks that agree in this can be stacked."""
    return tuple(
        value.shape if isinstance(value, np.ndarray) else value
        for layer in network.layers.values()
        for value in vars(layer).values()
    )
