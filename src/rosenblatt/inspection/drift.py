"""How new rows differ from those of training, column by column."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from rosenblatt.inspection.columns import main_features
from rosenblatt.inspection.evidence import Reservoir
from rosenblatt.inspection.summaries import Summaries, counts_below, empty_values
from rosenblatt.inspection.wording import cell_number
from rosenblatt.tables.extraction import Tally
from rosenblatt.tables.predicting import RawPredictor

if TYPE_CHECKING:
    import polars as pl

_FALSE_ALARMS = 0.001  # about the chance that rows like those of training get any finding
_NOTABLE = 0.1  # a difference in shares that counts, if chance cannot explain it
# From which rise each kind of finding is gross. Prediction has its own note on unseen levels.
_GROSS = {"missing": 0.25, "outside": 0.05, "distance": 0.8}
_MOST_NAMED = 5
_BLOCK_CELLS = 2_000_000


def _surprise(share: np.ndarray, rows: Any, before: np.ndarray, rows_before: int) -> np.ndarray:
    """The log-likelihood ratio of two different shares against one that is common to both."""
    common = ((share * rows + before * rows_before) / (rows + rows_before)).clip(1e-12, 1 - 1e-12)

    def divergence(p: np.ndarray) -> np.ndarray:
        p = p.clip(1e-12, 1 - 1e-12)
        return p * np.log(p / common) + (1 - p) * np.log((1 - p) / (1 - common))

    return rows * divergence(share) + rows_before * divergence(before)


def _percent(share: float) -> str:
    return f"{share:.{int(0 < share < 0.095 or 0.995 <= share < 1)}%}"


class Drift:
    """Counts new rows, batch by batch, against a model's summaries."""

    def __init__(self, model: RawPredictor) -> None:
        if (summaries := Summaries.of(model)) is None:
            raise ValueError(
                "This model holds no summaries of its training rows to compare with. Only a table "
                "model has them. If it is from an older file or an interrupted fit, fit it again."
            )
        schema = model.schema
        self.summaries, self.columns, self.rows = summaries, schema.used, 0
        self._mains, self._empty_values = main_features(schema), empty_values(schema)
        self._kinds = np.array([column.kind for column in self.columns])
        self._coded, time = self._kinds == "category", model.facts.get("time_column")
        # New rows are expected to be later.
        self._steady = np.array([c.kind != "date" and c.name != time for c in self.columns])
        self._below = np.zeros(summaries.below.shape)
        self._present, self._empty, self._neutral, self._outside = np.zeros((4, len(self.columns)))
        self._ranges = np.full((len(self.columns), 2), np.nan)

    def add(self, features: np.ndarray) -> None:
        size, (low, high) = max(256, _BLOCK_CELLS // features.shape[1]), self.summaries.ranges.T
        for start in range(0, len(features), size):
            cells = features[start : start + size].T[self._mains]
            ordered = np.sort(np.ascontiguousarray(cells), axis=1)
            self._below += counts_below(ordered, self.summaries.quantiles)
            self._present += (ordered == ordered).sum(axis=1)
            self._empty += (ordered == self._empty_values[:, None]).sum(axis=1)
            self._neutral += (ordered == 0).sum(axis=1) * self._coded
            self._outside += ((ordered < low[:, None]) | (ordered > high[:, None])).sum(axis=1)
            least, most = self._ranges.T
            np.fmin(least, ordered[:, 0], out=least)
            np.fmax(most, np.fmax.reduce(ordered, axis=1), out=most)
        self.rows += len(features)

    def _measures(self, tally: Tally, tallied: int) -> dict[str, np.ndarray]:
        # A category gives one code to unseen levels and, if training had none, to empty cells.
        unseen = np.array([tally[column.name, "unseen"] / tallied for column in self.columns])
        empty = (self._neutral / self.rows - unseen).clip(0) + self._empty / self.rows
        gaps = np.abs(self._below / np.maximum(self._present, 1)[:, None] - self.summaries.below)
        return {
            "missing": (1 - self._present / self.rows + empty).round(12),
            "unseen": unseen,
            "outside": self._outside / self.rows * ~self._coded,
            "distance": gaps.max(axis=1) * (self._present > 0),
        }

    def _findings(self, measures: dict[str, np.ndarray], gross: bool) -> list[list[str]]:
        """For each column, the differences that are large, and more than chance would give."""
        before, zero = self.summaries, np.zeros(len(self.columns))
        level = math.log(len(self.columns) / _FALSE_ALARMS)
        usual = {"missing": before.missing, "unseen": before.unseen, "outside": zero}
        # Empty cells that were too rare for a level of their own count as unseen in the summaries.
        allowed = usual | {"missing": before.missing + before.unseen * np.isnan(self._empty_values)}
        found = {}
        for name, old in allowed.items():
            new = measures[name]
            large = (new > 2 * old) | (np.abs(new - usual[name]) > _NOTABLE)
            large &= (new > old) | (new < before.missing * (name == "missing"))
            found[name] = large & (_surprise(new, self.rows, old, before.rows) > level)
        # The bound of Dvoretzky, Kiefer and Wolfowitz, for two samples.
        sizes = np.maximum([self._present, before.rows * (1 - before.missing)], 1)
        chance = np.sqrt(level / 2 * (1 / sizes).sum(axis=0))
        expected = np.maximum(chance, _NOTABLE) + before.unseen
        found["distance"] = (measures["distance"] > expected) & self._steady
        found["outside"] &= self._steady & (self._kinds != "text")
        # Among labels, missing and unseen cells are part of the distribution, and have moved it.
        labels = self._coded | (self._kinds == "text")
        found["distance"] &= ~(labels & (gross | found["missing"] | found["unseen"]))
        found["distance"] &= ~(found["outside"] & (measures["outside"] > measures["distance"] / 2))
        findings: list[list[str]] = [[] for _ in self.columns]
        for name, flags in found.items():
            if gross:
                flags = flags & (measures[name] - usual.get(name, 0) >= _GROSS.get(name, np.inf))
            for at in np.flatnonzero(flags).tolist():
                findings[at].append(self._worded(name, at, measures[name][at]))
        return findings

    def _worded(self, name: str, at: int, share: float) -> str:
        before = self.summaries
        if name == "missing":
            return f"{_percent(share)} missing, against {_percent(before.missing[at])} in training"
        if name == "unseen":
            return f"{_percent(share)} in levels unseen in training"
        if name == "outside":
            low, high = (cell_number(end, 7) for end in before.ranges[at])
            return f"{_percent(share)} outside the range of training, {low} to {high}"
        if self._coded[at]:
            return f"other shares of its levels than in training (distance {share:.2f})"
        lower = (self._below[at] / self._present[at] - before.below[at]).max() >= share
        words = ("longer", "shorter") if self._kinds[at] == "text" else ("higher", "lower")
        return f"{words[int(lower)]} than in training (distance {share:.2f})"

    @property
    def _order(self) -> np.ndarray:
        return (-self.summaries.importances).argsort(kind="stable")

    def to_frame(self, tally: Tally) -> pl.DataFrame:
        """A row for each column, the most important first. ``tally`` is that of the same rows."""
        import polars as pl

        measures, before = self._measures(tally, self.rows), self.summaries
        findings = self._findings(measures, gross=False)
        numeric = np.where(self._kinds == "number", 1.0, np.nan)
        columns = {
            "column": [column.name for column in self.columns],
            "importance": before.importances,
            "drifted": list(map(bool, findings)),
            "finding": list(map("; ".join, findings)),
            **measures,
            "min": self._ranges[:, 0] * numeric,
            "max": self._ranges[:, 1] * numeric,
            "training_missing": before.missing,
            "training_min": before.ranges[:, 0] * numeric,
            "training_max": before.ranges[:, 1] * numeric,
        }
        return pl.DataFrame(columns, nan_to_null=True)[self._order]

    def gross_notes(self, tally: Tally, tallied: int) -> list[str]:
        """On the columns that have moved grossly. The rows added are a sample of ``tallied``."""
        findings = self._findings(self._measures(tally, tallied), gross=True)
        moved = [at for at in self._order if findings[at]]
        notes = [
            f"The column {self.columns[at].name!r} has moved: {'; '.join(findings[at])}."
            for at in moved[:_MOST_NAMED]
        ]
        if more := moved[_MOST_NAMED:]:
            notes.append(f"So have {len(more):,} more, which 'rosenblatt drift' lists.")
        return notes


class Watch:
    """Looks for gross moves in a sample of the rows that pass, which costs prediction little."""

    def __init__(self, model: RawPredictor) -> None:
        self._drift = Drift(model) if "summaries" in model.facts else None
        self._sample, self._rows = Reservoir(), 0

    def add(self, features: np.ndarray) -> None:
        if self._drift:
            self._sample.add(features)
            self._rows += len(features)

    def notes(self, tally: Tally) -> list[str]:
        if not (self._drift and self._rows):
            return []
        self._drift.add(self._sample.arrays[0])
        return self._drift.gross_notes(tally, self._rows)
