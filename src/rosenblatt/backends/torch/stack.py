"""Networks of one shape as one tensor, with a row for each, and their passes forward and back."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch

from rosenblatt.backends.torch.embedding import Embeddings, Lookup
from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.activations import ELEMENTWISE
from rosenblatt.maths.ops import Tensor
from rosenblatt.model.learning import Learner
from rosenblatt.model.network import Network

_ALIGNMENT = 32  # numbers; the fastest matrix products need aligned operands


class Pass(NamedTuple):
    """What a forward pass leaves for the backward one. Tensors are (members, rows, units)."""

    values: list[Tensor]  # each layer's input, then the outputs
    slopes: list[Tensor]  # of each layer's input; None for a first that has no dropout
    lookup: Lookup | None


class Stack:
    """``state`` is (1 + moments, members, numbers): the weights, then the optimiser's moments."""

    def __init__(self, learners: Sequence[Learner], moments: int, device: torch.device) -> None:
        self.form = form = learners[0].network
        self._shapes = [array.shape for array in form.arrays()]
        self._sizes = [array.size for array in form.arrays()]
        self._starts = [0, *accumulate(size + -size % _ALIGNMENT for size in self._sizes)]
        host = np.zeros((1 + moments, len(learners), self._starts[-1]), form.dtype)
        self._mirrors = []
        for member, learner in enumerate(learners):
            parts = [learner.network.with_arrays(self.split(flat)) for flat in host[:, member]]
            for part, given in zip(parts, [learner.network, *learner.moments], strict=False):
                part.assign(given)
            self._mirrors.append(Learner(parts[0], parts[1:], learner.seed))
        self._host, self.changed = torch.from_numpy(host), False
        self.state = self._host.to(device, copy=True)
        self.ops = TorchOps(self.state.dtype, device)
        self.gradient = torch.zeros_like(self.state[0])
        self._arrays, self._gradients = self.split(self.state[0]), self.split(self.gradient)
        fronts = [front for learner in learners if (front := learner.network.embedding)]
        self._front = None
        if fronts:
            self._front = Embeddings(fronts, self._arrays[-3:], self._gradients[-3:])

    def split(self, flat: Tensor) -> list[Tensor]:
        """Views of the last axis, of an array or a tensor, in the order of `Network.arrays`."""
        return [
            flat[..., start : start + size].reshape(*flat.shape[:-1], *shape)
            for start, size, shape in zip(self._starts, self._sizes, self._shapes, strict=False)
        ]

    def for_each_number(self, by_array: Sequence[float]) -> Tensor:
        """One setting for each array, spread over its numbers."""
        return torch.tensor(np.repeat(by_array, np.diff(self._starts))).to(self.state)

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

    def forward(self, x: Tensor, kept: dict[int, Tensor] | None = None) -> Pass:
        """``kept`` is given in training: dropout's factors, by the layer whose input they thin."""
        lookup, depth = None, len(self.form.weights)
        if self._front:
            x, lookup = self._front.forward(x)
        first = kept.get(0) if kept else None
        values, slopes = [x if first is None else x * first], [first]
        for layer, name in enumerate(self.form.activations):
            z = torch.baddbmm(self._arrays[depth + layer][:, None], values[-1], self._arrays[layer])
            a = z.softmax(dim=2) if name == "softmax" else ELEMENTWISE[name].value(self.ops, z)
            if kept is not None and layer + 1 < depth:
                slope = ELEMENTWISE[name].slope(self.ops, z, a)
                if layer + 1 in kept:
                    a, slope = a * kept[layer + 1], slope * kept[layer + 1]
                slopes.append(slope)
            values.append(a)
        return Pass(values, slopes, lookup)

    def backward(self, done: Pass, errors: Tensor) -> None:
        """Write ``gradient``, from the derivatives of the loss with respect to the last logits."""
        depth = len(self.form.weights)
        for layer in reversed(range(depth)):
            torch.bmm(done.values[layer].mT, errors, out=self._gradients[layer])
            torch.sum(errors, dim=1, out=self._gradients[depth + layer])
            if layer or self._front:
                errors = torch.bmm(errors, self._arrays[layer].mT)
            if done.slopes[layer] is not None:
                errors *= done.slopes[layer]
        if self._front and done.lookup:
            self._front.backward(done.lookup, errors)


def structure(network: Network) -> tuple[object, ...]:
    """Networks that agree in this can be stacked."""
    front, shapes = network.embedding, [array.shape for array in network.arrays()]
    layout = front and (front.levels, front.width, np.shape(front.basis))  # type: ignore[arg-type]
    return network.activations, *shapes, layout
