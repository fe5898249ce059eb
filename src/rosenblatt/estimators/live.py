"""Keeps an MLP's ``coefs_`` and ``intercepts_`` in the form that the kernels read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.model.network import Network


def checked_network(
    coefs: Sequence[Any], intercepts: Sequence[Any], activations: tuple[str, ...]
) -> Network:
    """A network of arrays that anybody may have assigned. Kernels trust its shapes."""
    weights, biases = [np.asarray(w) for w in coefs], [np.asarray(b) for b in intercepts]
    if not 0 < len(weights) == len(biases) == len(activations):
        raise ValueError(
            f"coefs_ has {len(weights)} layers and intercepts_ has {len(biases)}, "
            f"but the model has {len(activations)}."
        )
    for layer, (matrix, bias) in enumerate(zip(weights, biases, strict=True)):
        if matrix.ndim != 2 or not matrix.size or bias.shape != matrix.shape[1:]:
            raise ValueError(
                f"coefs_[{layer}] has shape {matrix.shape} and intercepts_[{layer}] has shape "
                f"{bias.shape}. They must be (inputs, units) and (units,)."
            )
        if layer and len(matrix) != len(biases[layer - 1]):
            raise ValueError(
                f"coefs_[{layer}] has {len(matrix)} rows, but the layer before it has "
                f"{len(biases[layer - 1])} units."
            )
    network = Network.of(weights, biases, activations)
    narrow = all(array.dtype == np.float32 for array in (*weights, *biases))
    return network.map(lambda array: array.astype(np.float32 if narrow else float, copy=False))


def _predictor(placed: Network) -> Predictor:
    return Predictor([placed], pair=placed.link == "logistic" and placed.n_outputs == 1)


class Live:
    """A placed network, and what has been compiled for it. Never pickled or saved.

    The estimator's ``coefs_`` and ``intercepts_`` are this network's own arrays, so edits made in
    place need no noticing. ``key`` tells when one has been replaced.
    """

    def __init__(self, network: Network, activation: Any) -> None:
        self.network = placed = place(network)
        self.dtype, self.predictor = placed.dtype, _predictor(placed)
        activation = list(activation) if isinstance(activation, list) else activation
        self.key = (placed.weights, placed.biases, activation, placed.link)
        self._single_units = [at for at, bias in enumerate(placed.biases) if len(bias) == 1]
        self.shortcut: Any = None  # through the next partial_fit
        self._spare: tuple[Any, Predictor] | None = None

    def serves(self, model: Any) -> bool:
        # Lists compare by identity first, which is all that this costs while nothing has changed.
        # Other arrays then refuse to be a truth value, unless they have only one element.
        try:
            coefs, intercepts, key = model.coefs_, model.intercepts_, self.key
            if (coefs, intercepts, model.activation, model.out_activation_) != key:
                return False
        except ValueError, AttributeError:
            return False
        for at in self._single_units:
            if intercepts[at] is not key[1][at] or coefs[at] is not key[0][at]:
                return False
        return True

    def predictor_for(self, network: Network, dtype: np.dtype) -> Predictor:
        """For weights other than this object's, or in another type.

        They are copied on every call, since their owner may edit them, and never over
        ``self.network``, whose arrays the user may have put aside.
        """
        form = (dtype, [layer.activation for layer in network.dense], network.shapes())
        spare = self._spare
        if spare is None or spare[0] != form:
            spare = self._spare = (form, _predictor(place(network, dtype)))
        else:
            spare[1].networks[0].assign(network)
        return spare[1]
