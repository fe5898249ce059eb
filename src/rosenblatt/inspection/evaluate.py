"""Scores a model on rows whose answers are known."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.inspection.diagnostics import claims_of, diagnose, is_reweighted
from rosenblatt.inspection.evidence import Evidence, Reservoir
from rosenblatt.inspection.files import batch_rows, feature_batches
from rosenblatt.inspection.verdict import Findings
from rosenblatt.maths.heads import Outcomes
from rosenblatt.model.schema import Column, Spelling
from rosenblatt.tables.batches import read_batches
from rosenblatt.tables.cells import to_cells
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import counted, listed
from rosenblatt.tables.predicting import RawPredictor
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.words import MISSING, TRUTH, as_text
from rosenblatt.training.setup import fingerprint

_PUBLISHED = ("thresholds", "lift", "intervals")  # the diagnostics that a summary holds


def _known(truths: Sequence[np.ndarray]) -> np.ndarray:
    return ~np.isnan(np.array(truths)).any(axis=0)


class Evaluation:
    """`add` rows, then `finish`, which sets ``rows``, ``findings`` (by target) and ``notes``."""

    def __init__(self, model: RawPredictor, targets: Sequence[Column], keep_sample: bool) -> None:
        if keep_sample and len(targets) > 1:
            raise ValueError("A report needs a model with one target.")
        self.model, self.targets, self.left_out = model, targets, 0
        self.notes: list[str] = []
        self._outcomes: list[list[Outcomes]] = []  # by batch, then by target
        self._claims: list[list[Any]] = []  # likewise
        self._sample, self._new_labels = Reservoir() if keep_sample else None, set[str]()

    def add(self, features: np.ndarray, truths: Sequence[np.ndarray], weight: np.ndarray) -> None:
        """Rows whose truth is NaN, or whose weight is zero, are left out."""
        head, used = self.model.head, _known(truths) & (weight != 0)
        self.left_out += int((~used).sum())
        if not used.any():
            return
        features, weight = features[used], weight[used]
        ys = [y[used, None] if head.classes is None else y[used].astype(np.int64) for y in truths]
        predictions = self.model.from_features(features)
        self._claims.append(claims_of(self.model, features, predictions))
        pairs = zip(head.by_target(predictions), ys, strict=True)
        self._outcomes.append([head.outcomes(predicted, y, weight) for predicted, y in pairs])
        if self._sample:
            self._sample.add(features, ys[0], weight)

    def truth(self, target: Column, values: Any, markers: Sequence[str] = ()) -> np.ndarray:
        """Values, or class indices with -1 for a label new to the model. NaN where missing."""
        cells, classes = to_cells(target.name, values), self.model.head.classes
        if classes is None:
            if cells.form not in ("number", "boolean"):
                raise ValueError(f"The target {target.name!r} must hold numbers.")
            return cells.values.astype(np.float64)
        names = list(map(as_text, classes.tolist()))
        levels, missing = Levels(names), MISSING.union(markers, target.spelling.missing)
        truths = {TRUTH.get(name.lower()): code for code, name in enumerate(names, 1)}
        truths = {} if None in truths else truths

        def index(label: str) -> float:
            code = levels.code(label) or truths.get(TRUTH.get(label.lower()), 0)
            if not code and label.lower() in missing:
                return np.nan
            if not code:
                self._new_labels.add(label)
            return code - 1

        cells = cells.as_labels()
        return np.array(list(map(index, cells.labels)), np.float64)[cells.values]

    def finish(self) -> Evaluation:
        if not self._outcomes:
            raise ValueError("No row has a target to score against.")
        outcomes = [Outcomes.joined(parts) for parts in zip(*self._outcomes, strict=True)]
        claims = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*self._claims, strict=True)
        ]
        head, facts = self.model.head, self.model.facts
        # A balanced fit guesses that all classes are as common, which nobody would on real rows.
        guess = None if is_reweighted(facts) else facts.get("guess")
        guesses: Any = head.by_target(np.array([guess])) if guess else [[None]] * len(outcomes)
        self.rows, self.findings = len(outcomes[0].y), dict[str, Findings]()
        self._add_notes(outcomes)
        for target, some, claimed, own in zip(self.targets, outcomes, claims, guesses, strict=True):
            baseline = head.baseline(some.y, some.weight, own[0])
            scores = {name: (value, baseline[name]) for name, value in head.measures(some).items()}
            found = diagnose(head, some, claimed)
            self.findings[target.name] = Findings(head, scores, found, self.rows, facts, False)
        return self

    @property
    def warnings(self) -> list[str]:
        return [
            f"For {name!r}: " * (len(self.findings) > 1) + warning
            for name, findings in self.findings.items()
            for warning in findings.warnings
        ]

    def _add_notes(self, outcomes: list[Outcomes]) -> None:
        notes, classes = self.notes, self.model.head.classes
        if self.left_out:
            notes.append(f"Left out {counted(self.left_out, 'row')} with no target or no weight.")
        if classes is not None and (new := sum(int((o.y < 0).sum()) for o in outcomes)):
            labels = listed(sorted(self._new_labels))
            if new == self.rows * len(outcomes):
                raise ValueError(
                    f"The target holds {labels}, but the model's classes are "
                    f"{listed(classes.tolist())}. Is it the right column?"
                )
            notes.append(f"Counted {counted(new, 'row')} as wrong, for labels new to it: {labels}.")
        if self.model.facts.get("fingerprint") == fingerprint(np.array([o.y for o in outcomes])):
            notes.append(
                "These seem to be the rows of training. New rows will probably score worse."
            )

    def evidence(self) -> Evidence:
        assert self._sample is not None
        features, y, weight = self._sample.arrays
        return Evidence(features, y, weight, [(self.model, np.arange(len(y)))])

    def summary(self) -> dict[str, Any]:
        """As JSON data."""
        each = [{"target": name, **_summary(one)} for name, one in self.findings.items()]
        counts = {"task": self.model.head.task, "rows": self.rows, "rows_left_out": self.left_out}
        return counts | (each[0] if len(each) == 1 else {"targets": each})


def _summary(findings: Findings) -> dict[str, Any]:
    own, baseline = (
        {name: p[at] if math.isfinite(p[at]) else None for name, p in findings.scores.items()}
        for at in (0, 1)
    )
    found = findings.diagnostics
    positive = {"positive": findings.positive} if "average_precision" in own else {}
    further = {key: found[key] for key in _PUBLISHED if key in found}
    return {**own, "baseline": baseline, **positive, **further, "warnings": findings.warnings}


def evaluate_table(
    model: RawPredictor,
    features: np.ndarray,
    targets: Sequence[tuple[str, Any]],
    weight: np.ndarray,
    keep_sample: bool = False,
) -> Evaluation:
    """Rows in memory. ``targets`` are the name and the values of each."""
    if len(targets) != model.n_targets:
        raise ValueError(
            f"The model predicts {counted(model.n_targets, 'target')}, but y has {len(targets)}."
        )
    columns = [replace(_known_target(model), name=name) for name, _ in targets]
    result = Evaluation(model, columns, keep_sample)
    truths = [result.truth(c, values) for c, (_, values) in zip(columns, targets, strict=True)]
    if len(truths[0]) != len(features):
        raise ValueError(f"The table has {len(features)} rows, but y has {len(truths[0])}.")
    size = batch_rows(model)
    for rows in (slice(start, start + size) for start in range(0, len(features), size)):
        result.add(features[rows], [truth[rows] for truth in truths], weight[rows])
    return result.finish()


def evaluate_file(
    model: RawPredictor,
    path: str | os.PathLike[str],
    options: ReadOptions,
    targets: Sequence[str] = (),
    weight: str | None = None,
    keep_sample: bool = False,
) -> Evaluation:
    """``targets`` are by default that of training. A sample serves for a report."""
    columns = _target_columns(model, targets, weight)
    result, also = Evaluation(model, columns, keep_sample), list(columns)
    if weight and weight not in (column.name for column in model.schema.used):
        also.append(Column(weight, "number", spelling=Spelling(options.decimal or ".")))
    batches = read_batches(path, model.schema, options, also=also, without_totals=True)
    for batch, features in feature_batches(model, batches, result.notes):
        truths = [result.truth(c, batch.frame[c.name], options.markers) for c in columns]
        weights = np.ones(len(features))
        if weight:
            weights = batch.frame[weight].cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
        if (wrong := _known(truths) & ~(weights >= 0)).any():
            where = f"{batch.places(int(wrong.argmax()))}, column {weight!r}"
            raise ValueError(f"{where}: a weight must be a number, zero or more.")
        result.add(features, truths, weights)
    return result.finish()


def _known_target(model: RawPredictor) -> Column:
    return model.target or Column("", "number" if model.head.classes is None else "category")


def _target_columns(model: RawPredictor, names: Sequence[str], weight: str | None) -> list[Column]:
    known = _known_target(model)
    if not (names := names or ([known.name] if model.target else [])):
        raise ValueError("A model saved from Python does not know its target. Give --target.")
    if len(set(names)) != model.n_targets:
        raise ValueError(
            f"The model predicts {counted(model.n_targets, 'target')}. Give --target once for each."
        )
    if inputs := [column.name for column in model.schema.used if column.name in names]:
        raise ValueError(f"{listed(inputs)} is an input of the model, so it is not the target.")
    if weight in names:
        raise ValueError(f"The target {weight!r} cannot also be the --weight.")
    return [replace(known, name=name) for name in names]
