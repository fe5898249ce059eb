"""NumPy's shuffle, draw for draw, without the mispredicted branches that take most of its time."""

import ctypes

import numpy as np

from rosenblatt.backends.cpu.runtime.ir import BOOL, I32, I64, Emitter
from rosenblatt.backends.cpu.runtime.jit import Int, Kernel, Longs


@Kernel
def fisher_yates(k: Emitter, order: Longs, count: Int, next_uint32: Int, state: Longs) -> None:
    last = k.variable(count - 1)
    with k.loop(lambda: last.value > 0):
        i = last.value
        mask = k.value(-1, I64) >> k.call("llvm.ctlz.i64", I64, i, BOOL(1))
        draw = k.call_address(next_uint32, state, returns=I32).to(I64) & mask
        # A rejected draw swaps a row with itself and leaves the count alone.
        j = k.minimum(draw, i)
        order[i], order[j] = order[j], order[i]
        last.value = i - (draw <= i).to(I64)


def shuffle(order: np.ndarray, random: np.random.RandomState) -> None:
    """The same as ``random.shuffle(order)``."""
    # A short array does not repay the call, and a very long one needs wider draws.
    if not (1000 <= len(order) < 2**32 and order.dtype == np.int64 and order.flags.carray):
        random.shuffle(order)
        return
    bits = random._bit_generator
    draw = ctypes.cast(bits.ctypes.next_uint32, ctypes.c_void_p).value
    with bits.lock:
        state = bits.ctypes.state_address
        fisher_yates(np.float32, order=order, count=len(order), next_uint32=draw, state=state)()
