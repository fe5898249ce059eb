"""Turns a network's forward pass into kernel calls over buffers that are allocated once."""

from collections.abc import Iterator

import numpy as np

from rosenblatt.backends.cpu import embedding, ends, layers
from rosenblatt.backends.cpu.jit import Call
from rosenblatt.backends.cpu.memory import padded, stride
from rosenblatt.backends.cpu.target import host
from rosenblatt.backends.cpu.tile import depth_block, panels
from rosenblatt.model.network import Embedding, Network


class Forward:
    """The buffers of a batch's forward pass, and the calls that fill them."""

    def __init__(self, network: Network, batch: int, sparse: bool) -> None:
        self.network, self.batch, self.sparse = network, batch, sparse
        self.dtype = network.dtype
        self.lanes = host().vector_bytes // self.dtype.itemsize
        # values[i] goes into layer i, and the last comes out of the network.
        widths = [0 if sparse else len(network.weights[0]), *map(len, network.biases)]
        self.values = [self.buffer(width) for width in widths]
        self.gathered = self.values[0]
        if front := network.embedding:
            self.gathered, self.ungated = self.buffer(front.n_inputs), self.buffer(widths[0])
            self.basis = (
                None if front.basis is None else np.array(front.basis, self.dtype, order="C")
            )

    def buffer(self, width: int) -> np.ndarray:
        return padded((self.batch, width), self.dtype)

    def calls(self, first: int, rows: int, target_bytes: int = 0) -> Iterator[Call]:
        """The forward pass of ``rows`` rows of the batch, from row ``first``."""
        network = self.network
        if not self.sparse:
            out = self.gathered[first:]
            yield ends.gather(self.dtype, network.n_inputs, out, stride(out), target_bytes)
        if network.embedding:
            yield from self._embed(network.embedding, first)
        for layer in range(len(network.weights)):
            yield from self._layer(layer, first, rows)
        if network.activations[-1] == "softmax":
            out = self.values[-1][first:]
            yield ends.softmax(self.dtype, out, stride(out), network.n_outputs)

    def _layer(self, layer: int, first: int, rows: int) -> Iterator[Call]:
        weights, biases = self.network.weights[layer], self.network.biases[layer]
        activation = self.network.activations[layer]
        x, out = self.values[layer][first:], self.values[layer + 1][first:]
        mode, slopes, rate, seed = self._training(layer + 1)
        block = depth_block(len(weights), rows, weights.size)
        for start, columns, width in panels(len(biases), self.lanes):
            yield layers.forward(
                self.dtype,
                *(x, stride(x), len(weights), block, 0),
                *(weights[:, start:], stride(weights), biases[start:], columns),
                *(out[:, start:], stride(out), None if slopes is None else slopes[first:, start:]),
                *(rate, seed, first, start),
                width=width,
                activation="identity" if activation == "softmax" else activation,
                mode=mode,
                sparse=self.sparse and layer == 0,
            )

    def _training(self, level: int) -> tuple[str, np.ndarray | None, float, int]:
        """How to fill ``values[level]``: the mode, where slopes go, and dropout's rate and seed."""
        return "predict", None, 0.0, 0

    def _embed(self, front: Embedding, first: int) -> Iterator[Call]:
        knots, count = front.curves, len(front.curves)
        if self.basis is not None:
            knots, zeros = padded(knots.shape, self.dtype), padded(knots.shape[1:], self.dtype)
            for start, columns, width in panels(knots.shape[1], self.lanes):
                yield layers.forward(
                    self.dtype,
                    *(self.basis, count, count, count, count),
                    *(front.curves[:, start:], stride(front.curves), zeros, columns),
                    *(knots[:, start:], stride(knots), None, 0.0, 0, 0, 0),
                    width=width,
                    activation="identity",
                    mode="predict",
                    sparse=False,
                )
        arguments = self.embedding_arguments(front, first, knots, front.vectors, self.values[0])
        mode, slopes, rate, seed = self._training(0)
        drop = (None if slopes is None else slopes[first:], rate, seed, first)
        yield embedding.embed(self.dtype, *arguments, *drop, width=front.width, mode=mode)

    def embedding_arguments(
        self, front: Embedding, first: int, knots: np.ndarray, vectors: np.ndarray, out: np.ndarray
    ) -> tuple:
        return (
            *(self.gathered[first:], stride(self.gathered)),
            *(front.n_curves, len(knots), knots, stride(knots)),
            *(len(front.levels), front.offsets, vectors),
            *(front.gates, len(front.gates), self.ungated[first:], out[first:], stride(out)),
        )
