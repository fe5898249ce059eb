"""Predictions for raw tables, without importing scikit-learn."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rosenblatt.backends.cpu.predictor import Predictor
from rosenblatt.backends.cpu.runtime.memory import place
from rosenblatt.backends.cpu.runtime.threads import parallel_map, thread_count
from rosenblatt.maths.heads import Head, average
from rosenblatt.model.schema import Column, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.encoding import encoder, with_derived
from rosenblatt.tables.errors import warn
from rosenblatt.tables.extraction import Extractor, Tally, tally_notes

_BLOCK_CELLS = 200_000  # of inputs and outputs, so that a block stays in cache


class RawPredictor:
    """Call it on a raw table for the head's predictions, float64 (rows, outputs)."""

    shapes: list[list[int]]  # each network's widths, from its first dense layer's inputs on
    takes_gaps = True

    def __init__(self, kind: str, schema: Schema, head: Head, facts: dict[str, Any]) -> None:
        self.kind, self.schema, self.head, self.facts = kind, schema, head, facts

    @cached_property
    def _extractors(self) -> tuple[Extractor, Extractor]:
        return Extractor(self.schema, self.kind), Extractor(self.schema, self.kind, strict=True)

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

    def quantiles(
        self, features: np.ndarray, levels: Sequence[float], n_jobs: int | None = None
    ) -> np.ndarray:
        """(rows, targets, levels)."""
        raise ValueError(f"Intervals need held-out errors, which an {self.kind} does not keep.")

    def intervals(
        self, features: np.ndarray, coverage: float, n_jobs: int | None = None
    ) -> np.ndarray:
        """(rows, targets, 2)."""
        return self.quantiles(features, interval_levels(coverage), n_jobs)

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

    def _by_blocks(self, function: Any, features: np.ndarray, n_jobs: int | None) -> np.ndarray:
        if len(features) <= self._predictor.few_rows:
            return function(features)
        threads = thread_count(n_jobs or self._n_jobs)
        size = min(self._block, -(-len(features) // threads))
        starts = range(0, len(features), size)
        return np.concatenate(
            parallel_map(lambda at: function(features[at : at + size]), starts, threads)
        )

    def encoded(self, features: np.ndarray) -> np.ndarray:
        return self._encode(with_derived(self.model.encoding, features))

    def outputs(self, x: np.ndarray) -> np.ndarray:
        """The members' mean for encoded rows, before the head reads it."""
        return _mean_outputs(self._predictor, x, self.model.shares)

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.head.read(self.outputs(x))

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        return self._by_blocks(lambda some: self._predict(self.encoded(some)), features, n_jobs)

    @cached_property
    def _quantile_predictor(self) -> Predictor | None:
        members = self.model.distribution.members if self.model.distribution else []
        return Predictor(list(map(place, members))) if members else None

    def quantiles(
        self, features: np.ndarray, levels: Sequence[float], n_jobs: int | None = None
    ) -> np.ndarray:
        distribution, predictor = self.model.checked_distribution(levels), self._quantile_predictor
        floor = np.reshape(self.head.floor, (-1, 1))

        def block(some: np.ndarray) -> np.ndarray:
            predictions = self._predict(x := self.encoded(some))
            outputs = np.zeros((len(x), *distribution.quantiles.shape))
            if predictor:
                x, count = (
                    np.column_stack([x, *distribution.inputs(predictions)]),
                    len(predictor.networks),
                )
                outputs = _mean_outputs(predictor, x, np.full(count, 1 / count)).reshape(
                    outputs.shape
                )
            return np.maximum(distribution.read(predictions, outputs, levels), floor)

        return self._by_blocks(block, features, n_jobs)


def _mean_outputs(predictor: Predictor, x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    each = np.empty((len(x), len(shares), predictor.columns // len(shares)), np.float32)
    predictor.fill(each, x)
    return average(each, shares)


def interval_levels(coverage: float) -> list[float]:
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage}.")
    return [(1 - coverage) / 2, (1 + coverage) / 2]
