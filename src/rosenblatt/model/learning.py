"""What a back end is given to train: rows, a recipe, and the state of each learner."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.layers import Embedding, Layer
from rosenblatt.model.network import Network

UPDATE_ROWS = (
    16  # the optimiser's update of a weight takes about as long as so many rows' use of it
)


class Rows(NamedTuple):
    """Training data. Every array is C-contiguous, and floats have the network's type."""

    x: Any  # (n, inputs), dense or CSR
    y: np.ndarray  # (n,) int32 class indices for an indexed loss, otherwise (n, outputs)
    weight: np.ndarray | None = None  # (n,)


class Treatment(NamedTuple):
    """How the optimiser handles one kind of array."""

    rate: float = 1.0  # a multiple of the learning rate
    l2: float = 0.0  # adds l2/2 |w|² to the summed loss of a batch
    decay: float = 0.0  # decoupled weight decay


@dataclass(frozen=True)
class Recipe:
    """Everything about a training step but its learning rate."""

    loss: str
    optimiser: str
    batch_size: int
    loss_shape: float | tuple[float, ...] = 0.0  # or one for each output
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    dropout: float = 0.0  # after each hidden layer
    embedding_dropout: float = 0.0
    treatments: dict[str, Treatment] = field(default_factory=dict)  # by a parameter's own name
    # By a parameter's full name, (2, *its shape): the lowest and the highest value of each number.
    bounds: dict[str, np.ndarray] = field(default_factory=dict)

    def treatment(self, parameter: str) -> Treatment:
        return self.treatments.get(parameter.rpartition(".")[2], Treatment())

    def dropout_after(self, layer: Layer) -> float:
        return self.embedding_dropout if isinstance(layer, Embedding) else self.dropout

    def shape(self, dtype: np.dtype) -> Any:
        """The last argument of the loss's formulas."""
        probabilistic = LOSSES[self.loss].link in ("softmax", "logistic")
        return float(np.finfo(dtype).eps) if probabilistic else self.loss_shape


@dataclass
class Learner:
    """A network in training, with all that it needs to continue."""

    network: Network
    moments: list[Network] = field(default_factory=list)  # the optimiser's; empty at the start
    seed: int = 0  # of the dropout masks
