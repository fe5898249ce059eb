"""The kernel that projects parameters back within their bounds."""

from rosenblatt.backends.cpu.runtime.elementary import VectorOps
from rosenblatt.backends.cpu.runtime.ir import Emitter
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Reals


@Kernel
def project(k: Emitter, values: Reals, lowest: Reals, highest: Reals, size: Int) -> None:
    """The three arrays are laid out alike. A NaN stays, so that divergence is noticed."""
    ops = VectorOps(k)
    for offset in k.range(0, size, k.lanes):
        raised = ops.maximum(values.load(offset), lowest.load(offset))
        values.store(offset, ops.minimum(raised, highest.load(offset)))
