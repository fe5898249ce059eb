"""The rows that a report is drawn from, and what they show of how a model uses its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rosenblatt.maths.features import sharpen
from rosenblatt.model.schema import Column, Feature, Schema
from rosenblatt.report.scores import Outcomes
from rosenblatt.tables.predicting import TablePredictor

_MOST_ROWS = 20_000
_MOST_CELLS = 5_000_000
_SHUFFLED_CELLS = 100_000_000  # over all the shuffles of all the columns
_SHUFFLES = 3
_DEPENDENCE_ROWS = 500
_GRID = np.linspace(0.02, 0.98, 16)
_MOST_LEVELS = 12

#: A function from features to outputs, and the rows that it may be asked about.
Judge = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]


def _most_rows(features: int) -> int:
    return min(_MOST_ROWS, max(200, _MOST_CELLS // features))


class Sample:
    """A uniform sample of bounded size from a stream of rows."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._keys, self._rng = np.zeros(0), np.random.default_rng(0)

    def add(self, features: np.ndarray, *others: np.ndarray) -> None:
        arrays = [features, *others]
        if self.arrays:
            arrays = [np.concatenate(pair) for pair in zip(self.arrays, arrays, strict=True)]
        keys = np.concatenate([self._keys, self._rng.random(len(features))])
        kept = keys.argsort()[: _most_rows(features.shape[1])]
        self._keys, self.arrays = keys[kept], [array[kept] for array in arrays]


class Importance(NamedTuple):
    column: Column
    rise: float  # of the loss, when the column is shuffled
    spread: float  # the standard deviation over the shuffles


class Dependence(NamedTuple):
    column: Column
    feature: Feature
    values: np.ndarray
    outputs: np.ndarray  # (values, outputs), the mean over the rows


@dataclass
class Evidence:
    """Rows in random order. Each goes through the judges that hold it, which are averaged."""

    schema: Schema
    classes: np.ndarray | None
    has_probabilities: bool
    features: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    judges: Sequence[Judge]
    sharpness: float = 1.0

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Outputs for changed copies of the rows, (rows, outputs)."""
        total = np.zeros((len(features), 1 if self.classes is None else len(self.classes)))
        votes = np.zeros((len(features), 1))
        for judge, rows in self.judges:
            if len(rows):
                total[rows] += judge(features[rows])
                votes[rows] += 1
        mean = total / votes
        return mean if self.sharpness == 1 else sharpen(mean, self.sharpness)

    @cached_property
    def outputs(self) -> np.ndarray:
        return self.predict(self.features)

    def outcomes(self, outputs: np.ndarray) -> Outcomes:
        return Outcomes.of(outputs, self.y, self.weight, self.has_probabilities)

    def first(self, count: int) -> "Evidence":
        return replace(
            self,
            features=self.features[:count],
            y=self.y[:count],
            weight=self.weight[:count],
            judges=[(judge, rows[rows < count]) for judge, rows in self.judges],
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
        before, changed = some.outcomes(some.outputs).loss(), some.features.copy()
        found = []
        for column in used:
            at, rises = self._positions[column.name], []
            cells = some.features[:, at]
            for _ in range(_SHUFFLES):
                changed[:, at] = rng.permutation(cells)
                rises.append(some.outcomes(some.predict(changed)).loss() - before)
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
                if self.classes is not None and not self.has_probabilities:
                    outputs = outputs.argmax(axis=1)[:, None] == np.arange(len(self.classes))
                means.append(np.average(outputs, axis=0, weights=some.weight))
            found.append(Dependence(column, feature, values, np.array(means)))
        return max(found, key=lambda one: one.outputs.std(axis=0).sum())


def _grid(feature: Feature, cells: np.ndarray) -> np.ndarray:
    if feature.levels:  # a category's commonest levels come first
        return np.arange(1.0, feature.levels)[: None if feature.part else _MOST_LEVELS]
    distinct = np.unique(present := cells[cells == cells])
    if len(distinct) <= 2 * len(_GRID):
        return distinct if len(distinct) else np.zeros(1)
    # The quantiles of the distinct values fill in where most rows share one, such as zero.
    return np.unique([np.quantile(values, _GRID, method="lower") for values in (present, distinct)])


def held_out_evidence(
    predictor: TablePredictor,
    table: pl.DataFrame,
    y: np.ndarray,
    weight: np.ndarray,
    unseen: Sequence[np.ndarray],
) -> Evidence | None:
    """Each training row goes only through members that have it in ``unseen``."""
    model = predictor.model
    rows = np.random.default_rng(0).permutation(np.unique(np.concatenate(unseen)))
    if not len(rows := rows[: _most_rows(len(model.schema.features))]):
        return None
    judges = [
        (predictor.member(member).from_features, np.flatnonzero(np.isin(rows, held)))
        for member, held in enumerate(unseen)
    ]
    return Evidence(
        model.schema,
        model.classes,
        model.has_probabilities,
        predictor.extractor(table[rows]),
        y[rows],
        weight[rows],
        judges,
        model.sharpness,
    )
