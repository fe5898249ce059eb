"""What the calls of every kind of layer share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.kernels import updates
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import blank, padded
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.model.learning import Learner, Recipe


class Destination:
    """Where gradients go: to a recipe's optimiser or, without one, into ``gradients``."""

    def __init__(self, learner: Learner, recipe: Recipe | None) -> None:
        # Pages that are never touched, as with most of these, cost nothing.
        self.gradients, self._recipe = blank(learner.network).parameters(), recipe
        state = [network.parameters() for network in (learner.network, *learner.moments)]
        roles = ("weights", "first_moment", "second_moment")
        self._arrays = dict(zip(roles, state if recipe else [self.gradients], strict=False))
        self._arrays["gradient"] = self.gradients

    def __call__(self, name: str, row: int = 0, column: int = 0) -> dict[str, Any]:
        """The arguments that update a parameter, from a given cell onwards."""
        update: dict[str, Any] = {
            role: np.atleast_2d(a[name])[row:, column:] for role, a in self._arrays.items()
        }
        if not (recipe := self._recipe):
            return {"update": update, "penalty": None, "optimiser": updates.STORE}
        settings = [*recipe.treatment(name), recipe.beta_1, recipe.beta_2, recipe.epsilon]
        update["settings"] = np.array(settings, np.float64)
        update["penalised"] = recipe.treatment(name).l2 > 0
        return {"update": update, "penalty": None, "optimiser": recipe.optimiser}


class Part(NamedTuple):
    """Some rows of a parameter, which one thread updates, and the multiply-adds that this takes."""

    name: str
    low: int
    high: int
    work: int


class LayerCalls:
    """A layer's activation and error buffers for a batch, or a slice of one."""

    # In training: the gradient before the activation, and the activation's slopes, if it is hidden.
    errors: Any = None
    slopes: Any = None
    dropout, seed = 0.0, 0

    def __init__(self, name: str, layer: Any, x: np.ndarray, sparse: bool) -> None:
        """With ``sparse``, the rows are read from the run's CSR matrix, and ``x`` is empty."""
        self.name, self.layer, self.x, self.sparse = name, layer, x, sparse
        self.dtype, self.lanes = x.dtype, host().vector_bytes // x.dtype.itemsize
        self.out = self.buffer()

    def buffer(self, spare: int = 0) -> np.ndarray:
        return padded((len(self.x), self.layer.n_outputs + spare), self.dtype)

    def outputs(self, first: int, column: int = 0) -> dict[str, Any]:
        """The arguments that say where a forward kernel writes, and whether it trains."""
        out = self.out[first:, column:]
        if self.slopes is None:
            return {"out": out, "mode": "predict", "training": {}}
        training = {"slopes": self.slopes[first:, column:], "dropout": self.dropout}
        training |= {"seed": self.seed, "first_row": first, "first_column": column}
        return {"out": out, "mode": "dropout" if self.dropout else "train", "training": training}

    def forward(self, first: int, rows: int) -> Iterator[Call]:
        """Fill ``rows`` rows of ``out``, from row ``first``."""
        raise NotImplementedError

    def backward(self, first: int, below: LayerCalls, scratch: np.ndarray) -> Iterator[Call]:
        """Fill the errors of the layer below. A layer that always comes first needs none."""
        raise NotImplementedError

    def parts(self, batch: int) -> Iterator[Part]:
        """The updates that threads can share out. For a batch of 0, as few as there can be."""
        raise NotImplementedError

    def descend(self, part: Part, to: Destination) -> Iterator[Call]:
        raise NotImplementedError
