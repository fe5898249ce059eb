"""Dropout masks that depend on a seed and the step alone, so a recorded step needs no generator."""

from collections.abc import Sequence

import numpy as np
import torch

from rosenblatt.backends.torch.ops import TorchOps
from rosenblatt.maths.ops import Tensor
from rosenblatt.model.learning import Recipe
from rosenblatt.model.network import Network


def step_keys(first: int, count: int) -> np.ndarray:
    """A random odd int32 for each step, whichever step the sequence is entered at."""
    words = np.random.Philox(key=0, counter=first).random_raw(4 * count)[::4]  # four to a count
    return (words | np.uint64(1)).astype(np.uint32).view(np.int32)


def dropout_rates(network: Network, recipe: Recipe) -> dict[str, float]:
    """The rate for the outputs of each layer that has any dropout."""
    hidden = list(network.layers.items())[:-1]
    return {name: rate for name, layer in hidden if (rate := recipe.dropout_after(layer))}


class Dropout:
    """Multiplicative hashing: each cell has a fixed random number, which meets the step's key."""

    def __init__(
        self, network: Network, recipe: Recipe, seeds: Sequence[int], ops: TorchOps
    ) -> None:
        by_layer, self._ops = dropout_rates(network, recipe), ops
        self._widths = {layer: network.layers[layer].n_outputs for layer in by_layer}
        rates = np.repeat(list(by_layer.values()), list(self._widths.values()))
        shape = (recipe.batch_size, len(rates))
        cells = [np.random.default_rng(s).integers(-(2**31), 2**31, shape, np.int32) for s in seeds]
        self._cells = torch.tensor(np.array(cells), device=ops.device)
        self._thresholds = torch.tensor(rates * 2.0**32 - 2**31).to(self._cells)
        self._boosts = torch.tensor(1.0 / (1.0 - rates), dtype=ops.dtype, device=ops.device)

    def factors(self, key: Tensor) -> dict[str, Tensor]:
        """For the layers' outputs, (members, rows, units) of zero or 1 / (1 − rate)."""
        factors = self._ops.where(self._cells * key >= self._thresholds, self._boosts, 0.0)
        return dict(zip(self._widths, factors.split([*self._widths.values()], 2), strict=True))
