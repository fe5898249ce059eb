"""Turns a network's forward and backward passes into calls, over buffers allocated once."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu.kernels import ends
from rosenblatt.backends.cpu.kernels.tile import depth_block
from rosenblatt.backends.cpu.layers.base import LayerCalls
from rosenblatt.backends.cpu.layers.dense import DenseCalls, OneHotDenseCalls
from rosenblatt.backends.cpu.layers.embedding import EmbeddingCalls
from rosenblatt.backends.cpu.runtime.jit import Call
from rosenblatt.backends.cpu.runtime.memory import padded, round_up
from rosenblatt.backends.cpu.runtime.target import host
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.layers import Dense, Embedding, OneHotDense
from rosenblatt.model.learning import Recipe
from rosenblatt.model.network import Network

CALLS = {Dense: DenseCalls, OneHotDense: OneHotDenseCalls, Embedding: EmbeddingCalls}
_SEED_STEP = 7919  # a prime, which keeps the seeds of layers apart from those of slices


def input_buffer(network: Network, rows: int, sparse: bool) -> np.ndarray:
    """A table's layers read whole vectors from any column on, so their rows end in a spare one."""
    spare = host().vector_bytes // network.dtype.itemsize * (type(network.first) is not Dense)
    return padded((rows, 0 if sparse else network.n_inputs + spare), network.dtype)


def layer_calls(network: Network, x: np.ndarray, sparse: bool) -> list[LayerCalls]:
    layers: list[LayerCalls] = []
    for name, layer in network.layers.items():
        inputs = layers[-1].out if layers else x
        layers.append(CALLS[type(layer)](name, layer, inputs, sparse and not layers))
    return layers


class Passes:
    """Activation and error buffers for one slice of a batch. ``seed`` settles their dropout."""

    def __init__(
        self, network: Network, recipe: Recipe, rows: int, sparse: bool, seed: int
    ) -> None:
        self.network, self.recipe = network, recipe
        self.layers = layer_calls(network, input_buffer(network, rows, sparse), sparse)
        for calls in self.layers:
            calls.errors = calls.buffer()
        for depth, (calls, above) in enumerate(zip(self.layers, self.layers[1:], strict=False), 1):
            # Until the backward pass overwrites them, the errors' buffer holds the slopes, unless
            # it must also hold partial sums.
            fan_out = above.layer.n_outputs
            whole = depth_block(fan_out, rows, 0) == fan_out
            calls.slopes = calls.errors if whole else calls.buffer()
            calls.dropout, calls.seed = recipe.dropout_after(calls.layer), seed + _SEED_STEP * depth

    def forward_and_back(self, first: int, rows: int, losses: np.ndarray) -> Iterator[Call]:
        """From row ``first`` of the buffers. Each row's loss is added to a cell of ``losses``."""
        network, loss, layers = self.network, LOSSES[self.recipe.loss], self.layers
        outputs, dtype, lanes = network.n_outputs, network.dtype, layers[0].lanes
        if not layers[0].sparse:
            size = 4 if loss.indexed else outputs * dtype.itemsize
            x = layers[0].x[first:]
            yield ends.gather(dtype, columns=network.n_inputs, out=x, target_bytes=size)
        for calls in layers:
            yield from calls.forward(first, rows)
        shapes = padded((outputs,), dtype)
        shapes[:] = self.recipe.shape(dtype)
        lone = outputs == 1 and not loss.indexed and self.recipe.batch_size >= lanes
        yield (ends.lone_output_errors if lone else ends.output_errors)(
            dtype,
            predictions=layers[-1].out[first:],
            errors=layers[-1].errors[first:],
            outputs=outputs,
            shapes=shapes,
            output_share=loss.share(outputs),
            losses=losses,
            loss=self.recipe.loss,
        )
        longest = round_up(max(map(len, network.biases)), lanes)
        scratch = padded((longest * host().tile_width * lanes,), dtype)
        for depth in reversed(range(1, len(layers))):
            yield from layers[depth].backward(first, layers[depth - 1], scratch)
