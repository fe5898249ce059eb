"""How a table's numbers become a network's inputs, and how its outputs are calibrated."""

from rosenblatt.maths.ops import NUMPY, Ops, Tensor

SMALLEST_PROBABILITY = 1e-30
_FAR = 1e15  # keeps squares and float32 inputs finite


def soft_scale(ops: Ops, x: Tensor, centre: Tensor, spread: Tensor, bound: Tensor) -> Tensor:
    """z = (x − centre)/spread, bent smoothly to stay within ±``bound``, which may be infinite."""
    z = ops.minimum(ops.maximum((x - centre) / spread, -_FAR), _FAR)
    return z / ops.sqrt(1.0 + (z / bound) * (z / bound))


def ramp(ops: Ops, x: Tensor, start: Tensor, length: Tensor, rise: Tensor) -> Tensor:
    """0 up to ``start``, then climbing evenly to ``rise``. A curve's position is a sum of these."""
    return rise * ops.minimum(ops.maximum((x - start) / length, 0.0), 1.0)


def tempered(ops: Ops, probability: Tensor, sharpness: Tensor) -> Tensor:
    """A probability raised to a power. Once normalised, this is temperature scaling."""
    return ops.exp(sharpness * ops.log(ops.maximum(probability, SMALLEST_PROBABILITY)))


def sharpen(probabilities: Tensor, sharpness: float) -> Tensor:
    """`tempered` and normalised, for an array or a graph's node."""
    powers = tempered(NUMPY, probabilities, sharpness)
    return powers / powers.sum(axis=-1, keepdims=True)
