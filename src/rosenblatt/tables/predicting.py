"""Predictions of a fitted table model, without importing scikit-learn."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.encoding import average
from rosenblatt.backends.cpu.memory import place
from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.threads import spread, thread_count
from rosenblatt.model.table import TableModel
from rosenblatt.tables.encoding import encode
from rosenblatt.tables.extraction import Extractor

_BLOCK_CELLS = 200_000  # of inputs and outputs, so that a block stays in cache


class TablePredictor:
    """Call it on a raw table for float64 probabilities, scores or values, (rows, outputs)."""

    def __init__(self, model: TableModel, owner: str = "the model") -> None:
        self.model = model
        self.extractor = Extractor(model.schema, owner)
        self._predictor = Predictor([place(network) for network in model.networks])
        self._outputs = model.networks[0].n_outputs
        self._shares = np.broadcast_to(model.shares, len(model.networks)).astype(np.float64)
        self._block = max(96, _BLOCK_CELLS // (self._predictor.n_inputs + self._predictor.columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return TablePredictor, (self.model, self.extractor.owner)

    def __call__(self, table: Any, n_jobs: int | None = None) -> np.ndarray:
        return self.from_features(self.extractor(table), n_jobs)

    def member(self, index: int) -> "TablePredictor":
        """A predictor that uses one network alone."""
        networks = [self.model.networks[index]]
        alone = replace(self.model, networks=networks, shares=np.ones(1), sharpness=1.0)
        return TablePredictor(alone, self.extractor.owner)

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """The same from what ``extractor`` gives. Category codes are trusted to be in range."""
        if len(features) <= self._predictor.few_rows:
            return self._predict_block(features)
        out, threads = np.empty((len(features), self._outputs)), thread_count(n_jobs)
        size = min(self._block, -(-len(features) // threads))

        def fill(start: int) -> None:
            out[start : start + size] = self._predict_block(features[start : start + size])

        spread(fill, range(0, len(features), size), threads)
        return out

    def _predict_block(self, features: np.ndarray) -> np.ndarray:
        model, members = self.model, len(self.model.networks)
        each = np.empty((len(features), members, self._outputs), np.float32)
        self._predictor.fill(each, encode(model.encoding, features))
        mean = np.empty((len(each), self._outputs))
        sharpness = model.sharpness if model.has_probabilities else 0.0
        average(np.float64, each, *each.shape, self._shares, sharpness, mean)()
        if model.classes is None:
            return model.target_centre + model.target_spread * mean
        return mean

    def half_width(self, coverage: float) -> np.ndarray:
        """For each target, how far an interval of this coverage reaches on either side."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage}.")
        residuals = self.model.residuals
        rank = math.ceil((len(residuals) + 1) * coverage - 1e-9)
        if rank > len(residuals):
            raise ValueError(
                f"An interval of coverage {coverage} needs at least "
                f"{math.ceil(coverage / (1 - coverage) - 1e-6)} held-out rows, and this model had "
                f"{len(residuals)}. Ask for less coverage, or train on more rows."
            )
        return residuals[rank - 1]
