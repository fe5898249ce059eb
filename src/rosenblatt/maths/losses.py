"""Losses, each beside its derivative. To add one, write both and list it in ``LOSSES``.

Both formulas take the prediction ``p`` and the target ``t`` of one output, and a ``shape``: the
Huber threshold, the quantile, or how far from 0 and 1 a probability is kept.
"""

from collections.abc import Callable
from typing import NamedTuple

from rosenblatt.maths.ops import Ops, Tensor

TWEEDIE_POWER = 1.5  # the variance grows as this power of the mean; the formulas below assume it
_FAR = 1e16  # can still be squared in float32

Formula = Callable[[Ops, Tensor, Tensor, Tensor], Tensor]


def _residual(ops: Ops, p: Tensor, t: Tensor, shape: Tensor) -> Tensor:
    return p - t


class Loss(NamedTuple):
    """A loss on the outputs of a network that ends in the activation ``link``.

    ``error`` is the derivative, with respect to one logit, of ``value`` summed over the outputs.
    A canonical link cancels against its loss and leaves the residual.
    """

    link: str
    value: Formula
    error: Formula = _residual
    indexed: bool = False  # whether a row's target is the number of its class

    def share(self, outputs: int) -> float:
        """As in scikit-learn, distances are reported as a mean over outputs; the rest as a sum."""
        return 1.0 / outputs if self.link == "identity" else 1.0


def _clip(ops: Ops, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return ops.minimum(ops.maximum(x, low), high)


def _cross_entropy(ops: Ops, p: Tensor, t: Tensor, margin: Tensor) -> Tensor:
    return -t * ops.log(_clip(ops, p, margin, 1.0 - margin))


def _binary_cross_entropy(ops: Ops, p: Tensor, t: Tensor, margin: Tensor) -> Tensor:
    return _cross_entropy(ops, ops.where(t > 0.5, p, 1.0 - p), 1.0, margin)


def _logarithmic(value: Formula, error: Formula = _residual) -> Loss:
    """One stray row, whose exponential is zero or infinite, must not make a whole step NaN."""

    def held(formula: Formula) -> Formula:
        return lambda ops, p, t, shape: formula(ops, _clip(ops, p, 1 / _FAR, _FAR), t, shape)

    return Loss("exp", held(value), held(error))


def _poisson(ops: Ops, p: Tensor, t: Tensor, shape: Tensor) -> Tensor:
    return t * ops.log(ops.where(t > 0.0, t / p, 1.0)) - t + p


def _gamma(ops: Ops, p: Tensor, t: Tensor, shape: Tensor) -> Tensor:
    return t / p - ops.log(ops.maximum(t / p, 1e-30)) - 1.0


def _tweedie(ops: Ops, p: Tensor, t: Tensor, shape: Tensor) -> Tensor:
    gap = ops.sqrt(p) - ops.sqrt(t)
    return 2.0 * gap * gap / ops.sqrt(p)


def _huber_error(ops: Ops, p: Tensor, t: Tensor, threshold: Tensor) -> Tensor:
    return _clip(ops, p - t, -threshold, threshold)


def _huber(ops: Ops, p: Tensor, t: Tensor, threshold: Tensor) -> Tensor:
    pull = _huber_error(ops, p, t, threshold)
    return pull * (p - t - 0.5 * pull)


def _quantile_error(ops: Ops, p: Tensor, t: Tensor, quantile: Tensor) -> Tensor:
    return ops.where(p > t, 1.0 - quantile, ops.where(p < t, -quantile, 0.0))


LOSSES = {
    "log_loss": Loss("softmax", _cross_entropy, indexed=True),
    "soft_log_loss": Loss("softmax", _cross_entropy),  # whose targets are probabilities
    "binary_log_loss": Loss("logistic", _binary_cross_entropy),
    "poisson": _logarithmic(_poisson),
    "gamma": _logarithmic(_gamma, lambda ops, p, t, _: 1.0 - t / p),
    "tweedie": _logarithmic(_tweedie, lambda ops, p, t, _: (p - t) / ops.sqrt(p)),
    "squared_error": Loss("identity", lambda ops, p, t, _: 0.5 * (p - t) * (p - t)),
    "absolute_error": Loss(
        "identity",
        lambda ops, p, t, _: ops.abs(p - t),
        lambda ops, p, t, _: 2.0 * _quantile_error(ops, p, t, 0.5),
    ),
    "huber": Loss("identity", _huber, _huber_error),
    "quantile": Loss(
        "identity", lambda ops, p, t, q: (p - t) * _quantile_error(ops, p, t, q), _quantile_error
    ),
}
