"""Compiles every variant of every kernel ahead of use, as for a container image."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.kernels import bounds, dense, embedding, ends, tile, updates
from rosenblatt.backends.cpu.kernels.encoding import encode_rows
from rosenblatt.backends.cpu.kernels.shuffling import fisher_yates
from rosenblatt.backends.cpu.perceptron.units import compile_kernels
from rosenblatt.backends.cpu.runtime import program
from rosenblatt.backends.cpu.runtime.jit import Kernel
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.maths.activations import ACTIVATIONS
from rosenblatt.maths.losses import LOSSES
from rosenblatt.maths.optimisers import OPTIMISERS


def _variants() -> Iterator[tuple[Kernel, dict[str, Any]]]:
    """Each kernel, with the values that each of its options may take."""
    widths, both = range(1, host().tile_width + 1), (False, True)
    modes = ("predict", "train", "dropout")
    forward = {"width": widths, "sparse": both}
    yield dense.forward, forward | {"activation": ACTIVATIONS, "mode": modes}
    yield dense.forward, forward | {"activation": ["exp"], "mode": modes[:1]}
    yield dense.forward_one_hot, {"activation": ["identity", "relu", "exp"]}
    yield dense.backward, {"width": widths}
    descend = {"width": widths, "optimiser": [*OPTIMISERS, updates.STORE], "packed": [False]}
    yield updates.descend, descend
    yield updates.descend, descend | {"width": widths[-1:], "packed": [True]}
    yield updates.descend_biases, {"optimiser": [*OPTIMISERS, updates.STORE]}
    yield updates.apply_slices, {"optimiser": OPTIMISERS}
    yield updates.apply_gradient, {"optimiser": OPTIMISERS}
    yield embedding.embed, {"width": [4], "mode": modes}
    yield embedding.apply_basis, {"transposed": both}
    yield embedding.descend_vectors, {"width": [4], "optimiser": ["adam"]}
    yield embedding.add_embedding_gradient, {"width": [4]}
    yield bounds.project, {}
    yield ends.output_errors, {"loss": LOSSES}
    yield ends.lone_output_errors, {"loss": [name for name in LOSSES if not LOSSES[name].indexed]}
    yield ends.deliver, {"pair": both}
    yield program.run_steps, {"shared": both}
    for kernel in (ends.gather, ends.softmax, tile.transpose, updates.add_sparse_gradient):
        yield kernel, {}


def compile_all() -> None:
    for kernel, choices in _variants():
        for dtype, *values in product((np.float32, np.float64), *choices.values()):
            kernel.compile(dtype, **dict(zip(choices, values, strict=True)))
    encode_rows.compile(np.float64)
    fisher_yates.compile(np.float32)
    compile_kernels()
