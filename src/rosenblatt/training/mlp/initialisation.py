"""An MLP's first weights."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np


def initial_arrays(
    widths: Sequence[int],
    activations: Sequence[str],
    init: str | float,
    dtype: np.dtype,
    random: np.random.RandomState,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Weights and biases. ``activations`` names, for each layer, the one to scale it for.

    ``"auto"`` draws the numbers that scikit-learn draws, in its order.
    """
    weights, biases = [], []
    for shape, activation in zip(pairwise(widths), activations, strict=True):
        fan_in, fan_out = shape
        gain = 2.0 if init == "auto" and activation == "logistic" else 6.0
        limit = math.sqrt(gain / (fan_in + fan_out))
        if init in ("auto", "glorot"):
            matrix = random.uniform(-limit, limit, shape)
        else:
            matrix = random.normal(0, math.sqrt(2 / fan_in) if init == "he" else float(init), shape)
        bias = random.uniform(-limit, limit, fan_out) if init == "auto" else np.zeros(fan_out)
        weights.append(matrix.astype(dtype, copy=False))
        biases.append(bias.astype(dtype, copy=False))
    return weights, biases
