"""A saved model of any kind, as the commands use it."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.model.files import read_model
from rosenblatt.model.network import Network
from rosenblatt.model.schema import Column, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.report.scores import Scores
from rosenblatt.tables.batches import Batch
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.names import positional_names
from rosenblatt.tables.predicting import TablePredictor

_MOST_OUTPUTS = 1_000_000  # in one batch


@dataclass
class Model:
    """``outputs`` maps features to probabilities, scores or values, (rows, outputs)."""

    kind: str
    schema: Schema
    outputs: Callable[[np.ndarray], np.ndarray]
    classes: np.ndarray | None
    has_probabilities: bool
    layers: list[list[int]]  # each network's widths, from its inputs to its outputs
    n_targets: int = 1
    facts: dict[str, Any] = field(default_factory=dict)
    predictor: TablePredictor | None = None  # of a table model

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def target(self) -> Column | None:
        """Only a model that the command trained knows its target."""
        return Schema.from_json(self.facts["target"]).columns[0] if "target" in self.facts else None

    @cached_property
    def extractor(self) -> Extractor:
        """For batches, which come under the schema's names even if training had none."""
        return Extractor(Schema(self.schema.columns))

    def bounded(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Split batches whose outputs, for many classes, would dwarf their inputs."""
        size = max(1, _MOST_OUTPUTS // self.layers[0][-1])
        for batch in batches:
            for start in range(0, len(batch.frame), size):
                rows = slice(start, start + size)
                places = replace(batch.places, numbers=batch.places.numbers[rows])
                yield Batch(batch.frame[rows], batch.kept[rows], places)

    def unseen(self, frame: pl.DataFrame, features: np.ndarray) -> dict[str, int]:
        """Count unseen categories. Only rows with a neutral code or a gap need a second look."""
        kinds = {column.name: column.kind for column in self.schema.used}
        suspect = np.zeros(len(features), bool)
        for feature, values in zip(self.schema.features, features.T, strict=True):
            if kinds[feature.column] in ("category", "boolean"):
                suspect |= values == 0 if feature.levels else np.isnan(values)
        return self.extractor.unseen(frame[np.flatnonzero(suspect)]) if suspect.any() else {}

    def features(self, batch: Batch) -> np.ndarray:
        with batch.places.in_errors():
            features = self.extractor(batch.frame)
        if self.predictor is None and (gaps := np.isnan(features)).any():
            row, at = np.argwhere(gaps)[0]
            raise ValueError(
                f"{batch.places(row)}, column {self.schema.names[at]!r}: the cell is empty, and "
                f"this {self.kind} cannot handle missing numbers."
            )
        return features

    def by_target(self, outputs: np.ndarray) -> list[np.ndarray]:
        """For each target, its values (rows,), or its classes' outputs (rows, classes)."""
        if self.classes is None:
            return list(outputs.T)
        if self.n_targets == 1:
            return [outputs]
        return [np.column_stack([1 - chance, chance]) for chance in outputs.T]


def open_model(path: str, jobs: int | None = None) -> Model:
    """A table model is opened without scikit-learn, which takes a second to import."""
    kind, meta, arrays = read_model(path)
    if not kind.startswith("Tabular"):
        return _array_model(path, kind, jobs)
    try:
        model = TableModel.restore(meta["model"], arrays)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(f"{path} does not hold a usable {kind}: {error}") from None
    predictor = TablePredictor(model)
    return Model(
        kind,
        model.schema,
        partial(predictor.from_features, n_jobs=jobs),
        model.classes,
        model.has_probabilities,
        list(map(_widths, model.networks)),
        model.networks[0].n_outputs if model.classes is None else 1,
        model.facts,
        predictor,
    )


def _widths(network: Network) -> list[int]:
    return [len(network.weights[0]), *map(len, network.biases)]


def _array_model(path: str, kind: str, jobs: int | None) -> Model:
    from rosenblatt.estimators.loading import load

    fitted = load(path).set_params(n_jobs=jobs)
    named = vars(fitted).pop("feature_names_in_", None)  # the schema takes over the matching
    names = positional_names(fitted.n_features_in_) if named is None else list(named)
    schema = Schema(tuple(Column(name, "number") for name in names), named is not None)
    if kind == "Perceptron":

        def scores(features: np.ndarray) -> np.ndarray:
            z = fitted.decision_function(features)
            return np.column_stack([np.zeros_like(z), z]) if z.ndim == 1 else z

        return Model(kind, schema, scores, fitted.classes_, False, [[*fitted.coef_.T.shape]])
    layers, count = [_widths(fitted._current_network())], fitted.n_outputs_
    if kind == "MLPRegressor":

        def values(features: np.ndarray) -> np.ndarray:
            return fitted.predict(features).reshape(len(features), -1)

        return Model(kind, schema, values, None, False, layers, count)
    if fitted._is_multilabel():
        return Model(kind, schema, fitted.predict_proba, np.arange(2), True, layers, count)
    return Model(kind, schema, fitted.predict_proba, fitted.classes_, True, layers)


def fingerprint(y: np.ndarray) -> int:
    """Lets evaluation notice that it was given the rows of training."""
    return zlib.crc32(np.sort(y).astype("<f8").tobytes())


def held_out_scores(facts: dict[str, Any]) -> Scores:
    """The estimates made in training, beside the baseline's. Empty if no row was held out."""
    baseline = facts.get("baseline", {}).get("scores", {})
    score, loss = ("r2", "rmse") if "rmse" in baseline else ("accuracy", "log_loss")
    figures = {score: facts["validation_score"], loss: facts["validation_loss"]}
    return {n: (v, baseline[n]) for n, v in figures.items() if n in baseline and v == v}
