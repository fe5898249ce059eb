"""The dense layers of a stack; `rosenblatt.model.layers.Dense` describes one."""

from collections.abc import Mapping, Sequence

import torch

from rosenblatt.maths.ops import Tensor
from rosenblatt.model.layers import Dense


class DenseLayers:
    """One layer of every member. Parameters and gradients are by name, with members first."""

    def __init__(
        self, layers: Sequence[Dense], values: Mapping[str, Tensor], gradients: Mapping[str, Tensor]
    ) -> None:
        self._values, self._gradients = values, gradients

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs before their activation, and what `backward` will need."""
        return torch.baddbmm(self._values["biases"][:, None], x, self._values["weights"]), x

    def backward(self, x: Tensor, errors: Tensor, first: bool) -> Tensor:
        """Write the gradients. Unless this is the first layer, return the errors of its inputs."""
        torch.bmm(x.mT, errors, out=self._gradients["weights"])
        torch.sum(errors, dim=1, out=self._gradients["biases"])
        return None if first else torch.bmm(errors, self._values["weights"].mT)
