"""The formulas' operations on PyTorch tensors."""

import torch

from rosenblatt.maths.ops import Tensor


class TorchOps:
    exp, log, tanh = staticmethod(torch.exp), staticmethod(torch.log), staticmethod(torch.tanh)
    sqrt, abs = staticmethod(torch.sqrt), staticmethod(torch.abs)

    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self.dtype, self.device = dtype, device
        self._constants: dict[float, Tensor] = {}

    def _tensor(self, x: Tensor) -> Tensor:
        """A number is put on the device once, in the network's precision."""
        if isinstance(x, torch.Tensor):
            return x
        if x not in self._constants:
            self._constants[x] = torch.full((), x, dtype=self.dtype, device=self.device)
        return self._constants[x]

    def maximum(self, x: Tensor, floor: Tensor) -> Tensor:
        return torch.maximum(self._tensor(x), self._tensor(floor))

    def minimum(self, x: Tensor, ceiling: Tensor) -> Tensor:
        return torch.minimum(self._tensor(x), self._tensor(ceiling))

    def where(self, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
        return torch.where(condition, self._tensor(if_true), self._tensor(if_false))
