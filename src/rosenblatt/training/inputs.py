"""A training row's features, whole: with the scores of its words and what is derived from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.heads import Head
from rosenblatt.model.derived import Crosses, Timeline
from rosenblatt.model.schema import WORDS, Schema
from rosenblatt.tables.text import text_features
from rosenblatt.training import stacking
from rosenblatt.training.crosses import find_crosses
from rosenblatt.training.keys import scrambled
from rosenblatt.training.stacking import VERSIONS


class Examples(NamedTuple):
    features: np.ndarray  # from an `Extractor`, which leaves those of words at zero
    y: np.ndarray  # class indices, or float64 (rows, targets)
    weight: np.ndarray | None  # positive
    ids: np.ndarray
    words: Any = None  # CSR: the bags of the text columns, side by side
    rare: Any = None  # a hash of the labels that have no code

    def take(self, rows: np.ndarray) -> Examples:
        return Examples._make(None if array is None else array[rows] for array in self)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight


def inner_folds(keys: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A held-out fold lies within one inner fold, so nothing that scores it has seen any of it."""
    return np.where(folds >= 0, folds, (scrambled(keys) % VERSIONS).astype(np.int64)) % VERSIONS


@dataclass
class Inputs:
    """``word_weights`` and ``crosses`` have the versions that `stacking` describes."""

    schema: Schema  # whose text columns have the weights for new rows
    word_weights: dict[str, np.ndarray]
    timeline: Timeline | None
    crosses: Crosses | None

    @property
    def derived(self) -> list[Timeline | Crosses]:
        """As a model keeps them."""
        crosses = self.crosses and replace(self.crosses, table=self.crosses.table[VERSIONS].copy())
        return [part for part in (self.timeline, crosses) if part]

    def derived_for(self, fold: int) -> list[Timeline | Crosses]:
        """For a model that must meet the rows of a fold as it would new ones."""
        timeline = self.timeline and replace(self.timeline, span=np.array([np.inf, -np.inf]))
        crosses = self.crosses and replace(self.crosses, table=self.crosses.table[fold % VERSIONS])
        return [part for part in (timeline, crosses) if part]

    @property
    def has_pairs(self) -> bool:
        return self.crosses is not None and bool(np.not_equal(*self.crosses.pairs).any())

    @property
    def levels(self) -> list[int]:
        return [feature.levels for feature in self.schema.features]

    def __call__(self, examples: Examples, version: np.ndarray) -> np.ndarray:
        """The schema's features, then the derived ones. ``version`` is each row's inner fold."""
        features, start = examples.features, 0
        features = features.copy(order="K") if self.word_weights else features
        for name, weights in self.word_weights.items():
            bag = examples.words[:, start : (start := start + weights.shape[1])]
            scores = [f.column == name and f.part == WORDS for f in self.schema.features]
            for each in np.unique(version):
                rows = np.flatnonzero(version == each)
                features[np.ix_(rows, np.flatnonzero(scores))] = text_features(
                    bag[rows], weights[each]
                )
        parts = self.timeline.derive(lambda at: features[:, at]) if self.timeline else []
        if crosses := self.crosses:
            places = crosses.places(lambda at: features[:, at])
            parts += crosses.read(crosses.table[version[:, None], places])
        return np.column_stack([features, *parts]) if parts else features

    def hiding(self, features: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """With the dates of some rows hidden from the networks, as those of later rows will be."""
        if not self.timeline:
            return features
        features, first = features.copy(order="K"), len(self.schema.features)
        features[rows, first : first + len(self.timeline.features)] = np.nan
        return features


def fit_inputs(
    schema: Schema,
    examples: Examples,
    inner: np.ndarray,
    head: Head,
    timeline: Timeline | None,
    threads: int,
    cross: bool,
    constrained: Iterable[int] = (),
) -> Inputs:
    targets = stacking.ridge_targets(examples.y, 0 if head.classes is None else head.n_outputs)
    weight = examples.weights / examples.weights.mean()
    problem = stacking.Problem(schema, examples.features, targets, weight, inner, threads)
    weights, texts = {}, [column for column in schema.used if column.kind == "text"]
    if texts:
        ends = np.cumsum([column.buckets for column in texts])
        parts = np.split(problem.word_weights(examples.words), ends[:-1], axis=1)
        weights = {column.name: part for column, part in zip(texts, parts, strict=True)}
        columns = (
            replace(c, weights=weights[c.name][VERSIONS].copy()) if c.name in weights else c
            for c in schema.columns
        )
        schema = replace(schema, columns=tuple(columns))
    ranks = targets if head.classes is not None else np.hsplit(targets, 2)[0]
    barred = set(timeline.features.tolist() if timeline else ()).union(constrained)
    return Inputs(
        schema,
        weights,
        timeline,
        find_crosses(problem._replace(targets=ranks), barred) if cross else None,
    )
