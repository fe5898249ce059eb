"""Explanations and drift for the rows of a file, batch by batch."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.inspection.drift import Drift
from rosenblatt.inspection.evidence import Reservoir
from rosenblatt.inspection.explain import Explainer
from rosenblatt.inspection.files import feature_batches
from rosenblatt.model.schema import Schema
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.extraction import Extractor, Tally
from rosenblatt.tables.predicting import RawPredictor
from rosenblatt.tables.sources.base import ReadOptions

Path = str | os.PathLike[str]


class FileExplainer(Explainer):
    """Its background is a sample of a file. ``rows`` and ``notes`` tell what has passed."""

    def __init__(
        self,
        model: RawPredictor,
        background: Path | None,
        options: ReadOptions,
        n_jobs: int | None,
        tolerance: float | None,
    ) -> None:
        self.options, self.rows, self.notes = options, 0, list[str]()
        sample, notes = Reservoir(), list[str]()
        if background is not None:
            batches = read_batches(background, model.schema, options)
            for _, features in feature_batches(model, batches, notes):
                sample.add(features)
        self.notes += [f"In the background: {note}" for note in notes]
        super().__init__(model, sample.arrays[0] if sample.arrays else None, n_jobs, tolerance)

    def frames(self, path: Path, keep: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """As `Explanation.to_frame` gives them, less the columns that the model ignores."""
        schema = self.model.schema
        ignored = [column.name for column in schema.columns if column.kind == "ignored"]
        batches = read_batches(path, schema, self.options, keep=keep)
        for batch, features in feature_batches(self.model, batches, self.notes):
            for rows, explanation in self.in_parts(features):
                frame = explanation.to_frame()
                lines = np.repeat(np.arange(len(explanation)), len(frame) // len(explanation))
                if len(frame) > len(explanation):  # rows count from 1, through the whole file
                    frame = frame.with_columns(pl.nth(0) + self.rows + 1)
                frame = frame.select([frame[name] for name in frame.columns if name not in ignored])
                if taken := set(frame.columns) & set(batch.kept.columns):
                    raise ValueError(f"Cannot keep {taken.pop()!r}: the output has such a column.")
                self.rows += len(explanation)
                yield pl.DataFrame([*(kept[rows].gather(lines) for kept in batch.kept), *frame])

    def reasons(self, count: int, features: np.ndarray) -> dict[str, Any]:
        count = min(count, len(self.model.schema.used))
        parts = [pl.DataFrame(part.reasons(count)) for _, part in self.in_parts(features)]
        return pl.concat(parts).to_dict()


def file_drift(
    model: RawPredictor, path: Path, options: ReadOptions, notes: list[str]
) -> tuple[pl.DataFrame, int]:
    """The frame of `Drift`, and the number of rows."""
    drift, extract, tally = Drift(model), Extractor(Schema(model.schema.columns)), Tally()
    for batch in read_batches(path, model.schema, options, without_totals=True):
        notes += batch.notes
        with batch.places.in_errors():
            drift.add(extract(batch.frame, tally))
    return drift.to_frame(tally), drift.rows
