"""The rows that a report is drawn from, and what they show of how a model uses its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rosenblatt.inspection.diagnostics import Diagnostics, claims_of, diagnose, is_reweighted
from rosenblatt.maths.heads import ClassScores, Head
from rosenblatt.model.schema import CALENDAR_PARTS, Column, Feature, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.predicting import RawPredictor, TablePredictor
from rosenblatt.training.inputs import Examples
from rosenblatt.training.setup import most_inspected

_SHUFFLED_CELLS = 100_000_000  # over all the shuffles of all the columns
_SHUFFLES = 3
_DEPENDENCE_ROWS = 500
_GRID = np.linspace(0.02, 0.98, 16)
_MOST_LEVELS = 12
_OUTLYING = 0.005  # of the rows, at either end


class Reservoir:
    """A uniform sample of bounded size from a stream of rows."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._keys, self._rng = np.zeros(0), np.random.default_rng(0)

    def add(self, features: np.ndarray, *others: np.ndarray) -> None:
        keys, arrays = self._rng.random(len(features)), [features, *others]
        if len(self._keys) == most_inspected(features.shape[1]):  # few of the later rows get in
            entering = np.flatnonzero(keys < self._keys[-1])
            keys, arrays = keys[entering], [array[entering] for array in arrays]
        if self.arrays:
            arrays = [np.concatenate(pair) for pair in zip(self.arrays, arrays, strict=True)]
        keys = np.concatenate([self._keys, keys])
        kept = keys.argsort()[: most_inspected(features.shape[1])]
        self._keys, self.arrays = keys[kept], [array[kept] for array in arrays]


class Importance(NamedTuple):
    column: Column
    rise: float  # of the loss, when the column is shuffled
    deviation: float  # the standard deviation over the shuffles


class Dependence(NamedTuple):
    column: Column
    feature: Feature
    values: np.ndarray
    outputs: np.ndarray  # (values, outputs), the mean over the rows


@dataclass
class Evidence:
    """Rows in random order, and the models to ask about them, each about its own rows."""

    features: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    models: Sequence[tuple[RawPredictor, np.ndarray]]

    @classmethod
    def held_out(cls, rows: Examples, by_fold: Mapping[int, TableModel]) -> Evidence | None:
        """Each training row goes only through the members that never saw it."""
        rows = rows.take(np.isin(rows.ids, list(by_fold)))
        models = [(TablePredictor(m), np.flatnonzero(rows.ids == f)) for f, m in by_fold.items()]
        return cls(rows.features, rows.y, rows.weights, models) if len(rows.y) else None

    @property
    def schema(self) -> Schema:
        return self.models[0][0].schema

    @property
    def head(self) -> Head:
        return self.models[0][0].head

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Predictions for changed copies of the rows."""
        predictions = np.empty((len(features), self.head.n_outputs))
        for model, rows in self.models:
            if len(rows):
                predictions[rows] = model.from_features(features[rows])
        return predictions

    def diagnostics(self) -> Diagnostics:
        y, weight, claims = self.y, self.weight, None
        if is_reweighted(self.models[0][0].facts):  # users meet the classes in their real shares
            weight = weight * np.bincount(y)[y] / np.bincount(y, weight)[y]
        asked = [(model, rows) for model, rows in self.models if len(rows)]
        each = [claims_of(m, self.features[rows], self.outputs[rows])[0] for m, rows in asked]
        if all(part is not None for part in each):
            claims = np.concatenate(each)[np.concatenate([rows for _, rows in asked]).argsort()]
        return diagnose(self.head, self.head.outcomes(self.outputs, y, weight), claims)

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.predict(self.features)

    def loss(self, predictions: np.ndarray) -> float:
        return self.head.loss_of(self.head.outcomes(predictions, self.y, self.weight))

    def first(self, count: int) -> Evidence:
        return replace(
            self,
            features=self.features[:count],
            y=self.y[:count],
            weight=self.weight[:count],
            models=[(model, rows[rows < count]) for model, rows in self.models],
        )

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        """The features of each column: a date has several."""
        positions: dict[str, list[int]] = {}
        for at, feature in enumerate(self.schema.features):
            positions.setdefault(feature.column, []).append(at)
        return positions

    def importances(self) -> list[Importance]:
        """Permutation importance, the greatest first. Empty if the table is too wide for it."""
        width, used = len(self.schema.features), self.schema.used
        affordable = _SHUFFLED_CELLS // (width * len(used) * _SHUFFLES)
        if affordable < 5:
            return []
        some, rng = self.first(min(5000, max(100, affordable))), np.random.default_rng(0)
        before, changed = some.loss(some.outputs), some.features.copy()
        found = []
        for column in used:
            at, rises = self._positions[column.name], []
            cells = some.features[:, at]
            for _ in range(_SHUFFLES):
                changed[:, at] = rng.permutation(cells)
                rises.append(some.loss(some.predict(changed)) - before)
            changed[:, at] = cells
            found.append(Importance(column, float(np.mean(rises)), float(np.std(rises))))
        return sorted(found, key=lambda importance: -importance.rise)

    def dependence(self, column: Column) -> Dependence:
        """The mean output when every row is given each of some values of the column.

        Of a date's trend and calendar features, it is that of the one which matters most.
        """
        some = self.first(_DEPENDENCE_ROWS)
        found = []
        for at in self._positions[column.name]:
            feature, changed, means = self.schema.features[at], some.features.copy(), []
            values = _grid(feature, self.features[:, at])
            for value in values:
                changed[:, at] = value
                outputs = some.predict(changed)
                if type(self.head) is ClassScores:
                    outputs = outputs.argmax(axis=1)[:, None] == np.arange(self.head.n_outputs)
                means.append(np.average(outputs, axis=0, weights=some.weight))
            found.append(Dependence(column, feature, values, np.array(means)))
        return max(found, key=lambda one: one.outputs.std(axis=0).sum())


def _grid(feature: Feature, cells: np.ndarray) -> np.ndarray:
    if feature.levels:  # a category's commonest levels come first
        return np.arange(1.0, feature.levels)[
            : None if feature.part in CALENDAR_PARTS else _MOST_LEVELS
        ]
    distinct = np.unique(present := cells[cells == cells])
    if len(distinct) <= 2:
        return distinct if len(distinct) else np.zeros(1)
    # What the model does for a handful of outliers would set the scale of every plot.
    low, high = np.quantile(present, [_OUTLYING, 1 - _OUTLYING], method="nearest")
    if low < high:
        distinct = distinct[(low <= distinct) & (distinct <= high)]
    if len(distinct) <= 2 * len(_GRID):
        return distinct
    # The quantiles of the distinct values fill in where most rows share one, such as zero.
    return np.unique([np.quantile(values, _GRID, method="lower") for values in (present, distinct)])
