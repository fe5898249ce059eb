"""The calls that keep parameters within a recipe's bounds."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels.bounds import project
from rosenblatt.backends.cpu.layers.base import Part
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import padded, stride
from rosenblatt.model.learning import Recipe
from rosenblatt.model.network import Network


def projections(network: Network, recipe: Recipe, part: Part) -> Iterator[Call]:
    """To follow the update of ``part``, which is some rows of a parameter, or a whole layer."""
    for name, bounds in recipe.bounds.items():
        if part.name not in (name, name.rpartition(".")[0]):
            continue
        rows = slice(part.low, part.high) if part.name == name else slice(None)
        values = np.atleast_2d(network.parameters()[name])[rows]
        lowest, highest = (padded(values.shape, values.dtype) for _ in bounds)
        lowest[:], highest[:] = (np.atleast_2d(bound)[rows] for bound in bounds)
        size = (len(values) - 1) * stride(lowest) + values.shape[1]
        yield project(values.dtype, values=values, lowest=lowest, highest=highest, size=size)
