"""The ``ops`` of the CPU engine. LLVM would call a scalar library for exp, log and tanh."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.runtime.ir import F32, I32, I64, Emitter, Value

_LN2_HIGH = 0.693359375  # few enough bits that its multiples are exact
_LN2_LOW = -2.1219444005469058277e-4


def _polynomial(x: Value, coefficients: Sequence[float]) -> Any:
    """Horner's rule, with the constant term first."""
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class VectorOps:
    """Accurate to a few units in the last place, on scalars and vectors alike."""

    def __init__(self, k: Emitter) -> None:
        self.k = k
        self.single = k.real == F32
        self.bits = I32 if self.single else I64
        self.mantissa, self.bias = (23, 127) if self.single else (52, 1023)
        self.where, self.maximum, self.minimum = k.where, k.maximum, k.minimum

    def sqrt(self, x: Value) -> Value:
        return self.k.intrinsic("sqrt", x)

    def abs(self, x: Value) -> Value:
        return self.k.intrinsic("fabs", x)

    def _exp_parts(self, x: Value) -> tuple[Value, Value]:
        """2ⁿ and eʳ − 1, where x = n ln 2 + r."""
        # Adding this pushes the fraction out of the float, which leaves n + bias in its low bits.
        rounder = 1.5 * 2**self.mantissa + self.bias
        shifted = x * (1 / math.log(2)) + rounder
        n = shifted - rounder
        r = x - n * _LN2_HIGH - n * _LN2_LOW
        taylor = [1 / math.factorial(i) for i in range(1, 8 if self.single else 14)]
        return (shifted.view(self.bits) << self.mantissa).view(self.k.real), r * _polynomial(
            r, taylor
        )

    def exp(self, x: Value) -> Value:
        # At these limits 2ⁿ is exactly zero and infinity.
        x = self.minimum(self.maximum(x, -self.bias * math.log(2)), (self.bias + 1) * math.log(2))
        power, rest = self._exp_parts(x)
        return power * (rest + 1.0)

    def tanh(self, x: Value) -> Value:
        power, rest = self._exp_parts(2.0 * self.minimum(self.maximum(x, -20.0), 20.0))
        grown = power * rest + (power - 1.0)  # e²ˣ − 1, without cancellation near zero
        return grown / (grown + 2.0)

    def log(self, x: Value) -> Value:
        """For x > 0: write x = 2ⁿm with m near 1, then ln m = 2 artanh((m − 1)/(m + 1))."""
        root = np.sqrt(np.array(0.5, np.float32 if self.single else np.float64))
        low, one = int(root.view(f"i{root.itemsize}")), self.bias << self.mantissa
        bits = x.view(self.bits) + (one - low)
        n = ((bits >> self.mantissa).to(I32) - self.bias).to(self.k.real)
        m = ((bits & (2**self.mantissa - 1)) + low).view(self.k.real)
        s = (m - 1.0) / (m + 1.0)
        series = _polynomial(s * s, [2 / (2 * i + 1) for i in range(5 if self.single else 11)])
        return s * series + (n * math.log(2) + x * 0.0)  # the last term hands on a NaN
