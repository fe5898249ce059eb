"""Gives a table estimator its ``evaluate`` and ``report`` methods."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier

from rosenblatt.estimators import table_inputs as inputs
from rosenblatt.estimators.named import split_named
from rosenblatt.inspection.diagnostics import Diagnostics
from rosenblatt.inspection.evidence import Evidence
from rosenblatt.model.schema import Column, Schema
from rosenblatt.model.table import TableModel
from rosenblatt.tables.cells import is_from
from rosenblatt.tables.errors import warn
from rosenblatt.tables.frames import open_table
from rosenblatt.tables.names import find_column
from rosenblatt.tables.predicting import TablePredictor
from rosenblatt.tables.targets import plain_target
from rosenblatt.training.setup import Sample
from rosenblatt.training.sources import Source

if TYPE_CHECKING:
    from rosenblatt.inspection.evaluate import Evaluation
    from rosenblatt.report.page import Report


class ReportingMixin:
    """The estimator supplies ``_fitted``, and calls `_review` at the end of a fit."""

    _fitted: Any
    n_jobs: int | None
    strict: bool

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, *, positive: Any = None
    ) -> dict[str, Any]:
        """Score the model on rows whose answers are known, beside guessing.

        Parameters
        ----------
        X : table
        y : array-like of shape (n_rows,) or (n_rows, n_targets), or the name of a column of ``X``
            Rows with a missing target are left out, with a warning.
        sample_weight : array-like of shape (n_rows,), optional
            Where ``y`` is a name, this may be one too.
        positive : label, optional
            Of two classes, the one to find. By default, the rarer in training.

        Returns
        -------
        dict
            What ``rosenblatt evaluate --json`` prints.
        """
        result = self._evaluation(X, y, sample_weight, positive, keep_sample=False)
        for note in [*result.notes, *result.warnings]:
            warn(note)
        return result.summary()

    def report(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, positive: Any = None
    ) -> Report:
        """A page on how good the model is, and on what it has learnt.

        Without rows it has what the model keeps of its held-out rows: the verdict, scores,
        tables and importances. With rows that it never trained on, given as to `evaluate`, it adds
        errors by segment, residuals and dependence.

        Returns
        -------
        Report
            It shows itself in a notebook, and ``save(path)`` writes it as HTML.
        """
        from rosenblatt.report.page import Report

        if X is None and y is None and sample_weight is None and positive is None:
            return Report.of_model(self._fitted())
        if X is None or y is None:
            raise ValueError("Give both X and y, or no argument for a report of the held-out rows.")
        return Report.of_evaluation(self._evaluation(X, y, sample_weight, positive, True))

    def _evaluation(
        self, X: Any, y: Any, weight: Any, positive: Any, keep_sample: bool
    ) -> Evaluation:
        from rosenblatt.inspection.evaluate import evaluate_table
        from rosenblatt.inspection.thresholds import choose_positive

        model = TablePredictor(self._fitted().model, type(self).__name__, self.n_jobs)
        model.head = choose_positive(model.head, positive)
        X, y, weight = split_named(X, y, weight)
        for note in inputs.misaligned(X, {"y": y, "sample_weight": weight}):
            warn(note)
        features = model.features(X, self.strict)
        weight = inputs.row_weights(1.0 if weight is None else weight, len(features))
        targets = _targets(y, model.target.name if model.target else "y")
        return evaluate_table(model, features, targets, weight, keep_sample)

    def _target_facts(self, X: Any, y: Any) -> dict[str, Any]:
        """A model whose target was given by name keeps that name, as one of the command does."""
        if not isinstance(y, str):
            return {}
        lazy = is_from("polars", X, "LazyFrame")
        names = X.collect_schema().names() if lazy else open_table(X).names
        kind: Any = "category" if is_classifier(self) else "number"
        return {"target": Schema((Column(names[find_column(y, names)], kind),)).to_json()}

    def _review(self, source: Source, by_fold: Mapping[int, TableModel]) -> None:
        """Keep what the held-out rows show of the new model, and warn of what is wrong with it."""
        from rosenblatt.inspection.verdict import Findings

        head, facts = self._fitted().head, self._fitted().facts
        facts["reweighted"] = getattr(self, "class_weight", None) is not None
        if facts["scores"] and (head.classes is not None or head.n_outputs == 1):
            facts["diagnostics"] = source.on_sample(partial(_diagnostics, by_fold))
        new_notes = facts["notes"][len(source.setup.facts["notes"]) :]
        for warning in [*new_notes, *Findings.of_fit(head, facts).warnings]:
            warn(warning)


def _diagnostics(by_fold: Mapping[int, TableModel], sample: Sample) -> Diagnostics:
    evidence = Evidence.held_out(sample.inspected, by_fold)
    return evidence.diagnostics() if evidence else {}


def _targets(y: Any, unnamed: str) -> list[tuple[str, Any]]:
    """The name and the values of each target."""
    values = np.asarray(plain := plain_target(y))
    if values.ndim == 1:
        name = getattr(y, "name", None)
        return [(name if name and isinstance(name, str) else unnamed, plain)]
    if values.ndim != 2:
        raise ValueError(f"y must have a value for each row, but has shape {values.shape}.")
    numbered = [f"{unnamed}{at + 1}" for at in range(values.shape[1])]
    names = getattr(y, "columns", numbered if len(numbered) > 1 else [unnamed])
    return list(zip(map(str, names), values.T, strict=True))
