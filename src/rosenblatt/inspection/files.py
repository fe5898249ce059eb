"""A saved model's predictions for the rows of a file, batch by batch."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.inspection.drift import Watch
from rosenblatt.inspection.thresholds import Decisions
from rosenblatt.maths.heads import Probabilities
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.batches import Batch, read_batches
from rosenblatt.tables.extraction import Extractor, Tally, tally_notes
from rosenblatt.tables.predicting import RawPredictor, interval_levels
from rosenblatt.tables.sources.base import ReadOptions

_MOST_OUTPUTS = 1_000_000  # in one batch


def batch_rows(model: RawPredictor) -> int:
    return _MOST_OUTPUTS // model.shapes[0][-1] + 1


def feature_batches(
    model: RawPredictor, batches: Iterator[Batch], notes: list[str]
) -> Iterator[tuple[Batch, np.ndarray]]:
    """Batches with their features, split where the outputs for many classes would dwarf them.

    At the end, ``notes`` gains what the user should know of the whole file.
    """
    watch = Watch(model)
    # Batches come under the schema's names, even if training had none.
    extract, tally = Extractor(Schema(model.schema.columns)), Tally()
    size = batch_rows(model)
    for whole in batches:
        notes += whole.notes
        for start in range(0, len(whole.frame), size):
            rows = slice(start, start + size)
            places = replace(whole.places, numbers=whole.places.numbers[rows])
            batch = Batch(whole.frame[rows], whole.kept[rows], places)
            with places.in_errors():
                features = extract(batch.frame, tally)
            if not model.takes_gaps and (gaps := ~(np.abs(features) < Column.beyond[1])).any():
                row, at = np.argwhere(gaps)[0].tolist()
                raise ValueError(
                    f"{places(row)}, column {model.schema.names[at]!r}: the cell is empty or holds "
                    f"no finite number, and this {model.kind} cannot handle missing numbers."
                )
            watch.add(features)
            yield batch, features
    notes += watch.notes(tally)
    # The batches' own notes have the odd numbers and dates, with their lines.
    said = {column.name for column in model.schema.used if column.kind in ("number", "date")}
    notes += tally_notes(Tally({key: n for key, n in tally.items() if key[0] not in said}))


class FilePredictions:
    """Frames with a row for each row of a file. ``rows`` and ``notes`` tell what has passed."""

    def __init__(
        self,
        model: RawPredictor,
        path: str | os.PathLike[str],
        options: ReadOptions,
        keep: Sequence[str] = (),
        interval: float | None = None,
        as_text: bool = False,
        quantiles: Sequence[float] = (),
        threshold: float | None = None,
    ) -> None:
        self._levels = {f"quantile_{level:g}": level for level in quantiles}
        if interval is not None:
            self._levels = (
                dict(zip(("lower", "upper"), interval_levels(interval), strict=True)) | self._levels
            )
        if self._levels:  # which refuses, before any output, levels that the model cannot give
            model.quantiles(np.zeros((1, len(model.schema.features))), [*self._levels.values()])
        self.model, self.as_text, self.rows = model, as_text, 0
        self.notes: list[str] = []
        self._decide = Decisions(model, threshold)
        self._batches = read_batches(path, model.schema, options, keep=keep)
        count = model.n_targets
        self._suffixes = [""] if count == 1 else [f"_{n}" for n in range(1, count + 1)]
        #: Gives further columns from a batch's features.
        self.further: Callable[[np.ndarray], dict[str, Any]] = lambda features: {}

    def __iter__(self) -> Iterator[pl.DataFrame]:
        describe = self._quantities if self.model.head.classes is None else self._classes
        for batch, features in feature_batches(self.model, self._batches, self.notes):
            columns = describe(features, self.model.from_features(features))
            columns |= self.further(features)
            if taken := columns.keys() & batch.kept.columns:
                raise ValueError(f"Cannot keep {taken.pop()!r}: the output has such a column.")
            self.rows += len(features)
            yield pl.DataFrame({column.name: column for column in batch.kept} | columns)
        self.notes += self._decide.notes()

    def _quantities(self, features: np.ndarray, outputs: np.ndarray) -> dict[str, Any]:
        parts = {"prediction": outputs}
        if self._levels:
            found = self.model.quantiles(features, [*self._levels.values()])
            parts |= zip(self._levels, found.transpose(2, 0, 1), strict=True)
        return {
            name + suffix: values[:, at]
            for at, suffix in enumerate(self._suffixes)
            for name, values in parts.items()
        }

    def _classes(self, features: np.ndarray, outputs: np.ndarray) -> dict[str, Any]:
        head, suffixes = self.model.head, self._suffixes
        labels = pl.Series(head.classes.tolist())
        if self.as_text and labels.dtype == pl.String:
            labels = labels.cast(pl.Enum(labels))  # the writer checks each for a formula only once
        columns: dict[str, Any] = {
            f"prediction{suffix}": labels.gather(self._decide(part))
            for suffix, part in zip(suffixes, head.by_target(outputs), strict=True)
        }
        if isinstance(head, Probabilities):
            if len(suffixes) == 1:
                suffixes = [f"_{label}" for label in labels.cast(pl.String)]
            # The networks work in float32, so that further digits would be noise.
            chances = outputs.T.astype(np.float32 if self.as_text else np.float64, order="C")
            columns |= {f"probability{s}": p for s, p in zip(suffixes, chances, strict=True)}
        return columns
