"""Predictions for raw tables, without importing scikit-learn."""

import math
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.backends.cpu.runtime.threads import parallel_map, thread_count
from rosenblatt.maths.heads import Head, average
from rosenblatt.model.schema import Column, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.encoding import encoder
from rosenblatt.tables.errors import warn
from rosenblatt.tables.extraction import Extractor, Tally, tally_notes

_BLOCK_CELLS = 200_000  # of inputs and outputs, so that a block stays in cache


class RawPredictor:
    """Call it on a raw table for the head's predictions, float64 (rows, outputs)."""

    shapes: list[list[int]]  # each network's widths, from its first dense layer's inputs on
    takes_gaps = True

    def __init__(self, kind: str, schema: Schema, head: Head, facts: dict[str, Any]) -> None:
        self.kind, self.schema, self.head, self.facts = kind, schema, head, facts
        self._extractors = Extractor(schema, kind), Extractor(schema, kind, strict=True)

    def __call__(self, table: Any, n_jobs: int | None = None, strict: bool = False) -> np.ndarray:
        return self.from_features(self.features(table, strict), n_jobs)

    def features(self, table: Any, strict: bool = False) -> np.ndarray:
        """Warns of the cells that the model cannot use."""
        features = self._extractors[strict](table, tally := Tally())
        for note in tally_notes(tally) if tally else ():
            warn(note)
        return features

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        """The same from what `features` gives. Category codes are trusted to be in range."""
        raise NotImplementedError

    def half_width(self, coverage: float) -> np.ndarray:
        raise ValueError(f"--interval needs held-out errors, which an {self.kind} does not keep.")

    def intervals(
        self, features: np.ndarray, predictions: np.ndarray, coverage: float
    ) -> np.ndarray:
        """Lower and upper ends, (rows, targets, 2). A ``ValueError`` if the model has none."""
        reach = self.half_width(coverage)
        return np.stack([predictions - reach, predictions + reach], axis=-1)

    @property
    def target(self) -> Column | None:
        """Only a model that was trained on a file knows its target."""
        return Schema.from_json(self.facts["target"]).columns[0] if "target" in self.facts else None

    @property
    def n_targets(self) -> int:
        return len(self.head.by_target(np.zeros((0, self.shapes[0][-1]))))


class TablePredictor(RawPredictor):
    def __init__(
        self, model: TableModel, kind: str = "the model", n_jobs: int | None = None
    ) -> None:
        super().__init__(kind, model.schema, model.head, model.facts)
        self.model, self._n_jobs, self._encode = model, n_jobs, encoder(model.encoding)
        self.shapes = [[len(m.weights[0]), *map(len, m.biases)] for m in model.members]
        self._predictor = Predictor([place(member) for member in model.members])
        self._block = max(96, _BLOCK_CELLS // (self._predictor.n_inputs + self._predictor.columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return TablePredictor, (self.model, self.kind, self._n_jobs)

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        if len(features) <= self._predictor.few_rows:
            return self._predict_block(features)
        out = np.empty((len(features), self.head.n_outputs))
        threads = thread_count(n_jobs or self._n_jobs)
        size = min(self._block, -(-len(features) // threads))

        def fill(start: int) -> None:
            out[start : start + size] = self._predict_block(features[start : start + size])

        parallel_map(fill, range(0, len(features), size), threads)
        return out

    def _predict_block(self, features: np.ndarray) -> np.ndarray:
        model = self.model
        each = np.empty((len(features), len(model.members), self.head.n_outputs), np.float32)
        self._predictor.fill(each, self._encode(features))
        return self.head.read(average(each, model.shares))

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
