"""How a table's numbers become a network's inputs."""

from rosenblatt.maths.ops import Ops, Tensor

_FAR = 1e15  # keeps squares and float32 inputs finite


def clip(ops: Ops, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return ops.minimum(ops.maximum(x, low), high)


def standardise(ops: Ops, x: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    return clip(ops, (x - centre) / scale, -_FAR, _FAR)


def soft_clip(ops: Ops, z: Tensor, bound: Tensor) -> Tensor:
    """``z``, bent smoothly to stay within ±``bound``, which may be infinite."""
    return z / ops.sqrt(1.0 + (z / bound) * (z / bound))


def ramp(ops: Ops, x: Tensor, start: Tensor, length: Tensor, rise: Tensor) -> Tensor:
    """0 up to ``start``, then climbing evenly to ``rise``. A curve's position is a sum of these."""
    return rise * clip(ops, (x - start) / length, 0.0, 1.0)
