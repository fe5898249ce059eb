"""Turns backpropagation into kernel calls, which leave every layer's errors in its buffer."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu import ends, layers
from rosenblatt.backends.cpu.forward import Forward
from rosenblatt.backends.cpu.jit import Call
from rosenblatt.backends.cpu.memory import padded, round_up, stride
from rosenblatt.backends.cpu.target import host
from rosenblatt.backends.cpu.tile import depth_block, panels, transpose
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.learning import Recipe
from rosenblatt.model.network import Network


class Passes(Forward):
    """The buffers of some rows' way forward and back. ``seed`` settles their dropout."""

    def __init__(
        self, network: Network, recipe: Recipe, rows: int, sparse: bool, seed: int
    ) -> None:
        super().__init__(network, rows, sparse)
        self.recipe, self.seed = recipe, seed
        # errors[i] is the gradient at values[i], before its activation. Until the backward pass
        # overwrites it, it holds the slopes, unless it must also hold partial sums.
        self.errors = [self.buffer(values.shape[1]) for values in self.values]
        self.slopes = [
            errors
            if self._backward_block(weights) == weights.shape[1]
            else self.buffer(errors.shape[1])
            for errors, weights in zip(self.errors, network.weights, strict=False)
        ]

    def _training(self, level: int) -> tuple[str, np.ndarray | None, float, int]:
        if level == len(self.slopes):
            return super()._training(level)
        rate = self.recipe.dropout if level else self.recipe.embedding_dropout
        seed = self.seed + 7919 * level
        return "dropout" if rate else "train", self.slopes[level], rate, seed

    def _backward_block(self, weights: np.ndarray) -> int:
        return depth_block(weights.shape[1], self.batch, 0)

    def forward_and_back(self, first: int, rows: int, losses: np.ndarray) -> Iterator[Call]:
        """From row ``first`` of the buffers. Each row's loss is added to a cell of ``losses``."""
        network, loss = self.network, LOSSES[self.recipe.loss]
        outputs, out = network.n_outputs, self.values[-1][first:]
        target_bytes = 4 if loss.link == "softmax" else outputs * self.dtype.itemsize
        yield from self.calls(first, rows, target_bytes)
        yield ends.judge(
            self.dtype,
            *(out, self.errors[-1][first:], stride(out), outputs, self.recipe.shape(self.dtype)),
            *(loss.share(outputs), losses),
            loss=self.recipe.loss,
        )
        # Weights are transposed a strip at a time, just before use, so that it stays in cache.
        longest = round_up(max(map(len, network.biases)), self.lanes)
        strip = padded((longest * host().tile_width * self.lanes,), self.dtype)
        for layer in reversed(range(0 if network.embedding else 1, len(network.weights))):
            yield from self._back(layer, first, strip)

    def _back(self, layer: int, first: int, strip: np.ndarray) -> Iterator[Call]:
        weights = self.network.weights[layer]
        errors, out = self.errors[layer + 1][first:], self.errors[layer][first:]
        slopes, fan_out = self.slopes[layer][first:], weights.shape[1]
        for begin, columns, width in panels(len(weights), self.lanes):
            span = width * self.lanes
            for start in range(begin, begin + columns, span):
                yield transpose(self.dtype, weights[start:], stride(weights), span, fan_out, strip)
                yield layers.backward(
                    self.dtype,
                    *(errors, stride(errors), fan_out, self._backward_block(weights), strip),
                    *(out[:, start:], stride(out), slopes[:, start:]),
                    width=width,
                )
