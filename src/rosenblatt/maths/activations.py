"""Activations, each beside its derivative. To add one, list both formulas in ``ACTIVATIONS``."""

import math
from collections.abc import Callable
from typing import NamedTuple

from rosenblatt.maths.ops import Ops, Tensor

LEAK = 0.01
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


class Activation(NamedTuple):
    """``value(ops, z)`` is a = f(z), and ``slope(ops, z, a)`` is f'(z)."""

    value: Callable[[Ops, Tensor], Tensor]
    slope: Callable[[Ops, Tensor, Tensor], Tensor]


def logistic(ops: Ops, z: Tensor) -> Tensor:
    return 1.0 / (1.0 + ops.exp(-z))


def _silu_slope(ops: Ops, z: Tensor, a: Tensor) -> Tensor:
    gate = logistic(ops, z)
    return gate + a * (1.0 - gate)


def _gelu_gate(ops: Ops, z: Tensor) -> Tensor:
    """The usual tanh approximation of the normal distribution function."""
    return logistic(ops, z * (_GELU_LINEAR + _GELU_CUBIC * (z * z)))


def _gelu_slope(ops: Ops, z: Tensor, a: Tensor) -> Tensor:
    gate = _gelu_gate(ops, z)
    return gate + a * (1.0 - gate) * (_GELU_LINEAR + 3 * _GELU_CUBIC * (z * z))


ACTIVATIONS = {
    "identity": Activation(lambda ops, z: z, lambda ops, z, a: 1.0),
    "logistic": Activation(logistic, lambda ops, z, a: a * (1.0 - a)),
    "tanh": Activation(lambda ops, z: ops.tanh(z), lambda ops, z, a: 1.0 - a * a),
    "relu": Activation(
        lambda ops, z: ops.maximum(z, 0.0), lambda ops, z, a: ops.where(z > 0.0, 1.0, 0.0)
    ),
    "leaky_relu": Activation(
        lambda ops, z: ops.maximum(z, LEAK * z), lambda ops, z, a: ops.where(z > 0.0, 1.0, LEAK)
    ),
    "silu": Activation(lambda ops, z: z * logistic(ops, z), _silu_slope),
    "gelu": Activation(lambda ops, z: z * _gelu_gate(ops, z), _gelu_slope),
}

# What an output layer may apply element by element. Softmax works on a whole row, so each back
# end supplies it.
ELEMENTWISE = {**ACTIVATIONS, "exp": Activation(lambda ops, z: ops.exp(z), lambda ops, z, a: a)}
