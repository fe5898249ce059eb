"""The few operations that formulas may use, beside arithmetic and comparison operators.

Each back end supplies its own: SIMD instructions, PyTorch tensors, or the nodes of an ONNX graph.
"""

from typing import Any, Protocol

import numpy as np

# Whatever the back end computes with. Python numbers may stand on either side of an operator.
Tensor = Any


class Ops(Protocol):
    """Element-wise operations. A NaN in the first operand comes out as NaN."""

    def exp(self, x: Tensor) -> Tensor: ...
    def log(self, x: Tensor) -> Tensor: ...
    def tanh(self, x: Tensor) -> Tensor: ...
    def sqrt(self, x: Tensor) -> Tensor: ...
    def abs(self, x: Tensor) -> Tensor: ...
    def maximum(self, x: Tensor, floor: Tensor) -> Tensor: ...
    def minimum(self, x: Tensor, ceiling: Tensor) -> Tensor: ...
    def where(self, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor: ...


# The names above are NumPy's, so the module itself serves.
NUMPY: Any = np
