"""Optimisers, as pure updates with explicit state. To add one, list it in ``OPTIMISERS``."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rosenblatt.maths.ops import NUMPY, Ops, Tensor

Moments = Sequence[Tensor]


class Knobs(NamedTuple):
    """The numbers that steer one step."""

    step_size: Tensor  # the learning rate times the optimiser's correction
    shrink: Tensor  # 1 - learning rate * decoupled weight decay
    beta_1: Tensor  # also the momentum of SGD
    beta_2: Tensor
    epsilon: Tensor


class Optimiser(NamedTuple):
    """``update(ops, weight, gradient, moments, knobs)`` returns the new weight and moments.

    ``correction(t, beta_1, beta_2)`` multiplies the learning rate at step t = 1, 2, ...
    """

    moments: int
    update: Callable[[Ops, Tensor, Tensor, Moments, Knobs], tuple[Tensor, Moments]]
    correction: Callable[[Tensor, float, float], Tensor] = lambda t, beta_1, beta_2: 1.0


def _momentum(ops: Ops, w: Tensor, g: Tensor, old: Moments, k: Knobs) -> tuple[Tensor, Moments]:
    """v ← μv − ηg, then w ← w + v."""
    velocity = k.beta_1 * old[0] - k.step_size * g
    return w + velocity, [velocity]


def _nesterov(ops: Ops, w: Tensor, g: Tensor, old: Moments, k: Knobs) -> tuple[Tensor, Moments]:
    """v ← μv − ηg, then w ← w + μv − ηg."""
    _, moments = _momentum(ops, w, g, old, k)
    return _momentum(ops, w, g, moments, k)[0], moments


def _adam(ops: Ops, w: Tensor, g: Tensor, old: Moments, k: Knobs) -> tuple[Tensor, Moments]:
    """m ← β₁m + (1−β₁)g and v ← β₂v + (1−β₂)g², then w ← (1−ηλ)w − ηm/(√v + ε).

    As in scikit-learn, ε joins √v before the bias is corrected. With λ > 0 this is AdamW.
    """
    mean = k.beta_1 * old[0] + (1.0 - k.beta_1) * g
    square = k.beta_2 * old[1] + (1.0 - k.beta_2) * (g * g)
    return k.shrink * w - k.step_size * (mean / (ops.sqrt(square) + k.epsilon)), [mean, square]


def _adam_correction(t: Tensor, beta_1: float, beta_2: float) -> Tensor:
    # Past this many steps the power is lost in rounding, and NumPy is slow where it underflows.
    early = t if isinstance(t, float) else NUMPY.minimum(t, 40.0 / (1.0 - beta_1))
    return (1.0 - beta_2**t) ** 0.5 / (1.0 - beta_1**early)


OPTIMISERS = {
    "momentum": Optimiser(1, _momentum),
    "nesterov": Optimiser(1, _nesterov),
    "adam": Optimiser(2, _adam, _adam_correction),
    # Leaves the weights alone and adds up their gradients, for L-BFGS and for inspection.
    "sum": Optimiser(1, lambda ops, w, g, old, knobs: (w, [old[0] + g])),
}
