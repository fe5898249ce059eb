"""Gives estimators ``explain``, and the table estimators ``drift`` and their importances too."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from rosenblatt.estimators.loading import ArrayPredictor
from rosenblatt.inspection.columns import of_every_column
from rosenblatt.inspection.drift import Drift
from rosenblatt.inspection.explain import Explainer, Explanation
from rosenblatt.inspection.summaries import Summaries, summarise
from rosenblatt.model.table import TableModel
from rosenblatt.tables.extraction import Extractor, Tally
from rosenblatt.tables.predicting import RawPredictor
from rosenblatt.training.sources import Source

if TYPE_CHECKING:
    import polars as pl


def store_summaries(model: TableModel, by_fold: Mapping[int, TableModel], source: Source) -> None:
    model.facts["summaries"] = source.on_sample(partial(summarise, model, by_fold))


class ExplainingMixin:
    """As it stands, for estimators of arrays."""

    n_jobs: Any

    def explain(
        self, X: Any, background: Any = None, *, tolerance: float | None = None
    ) -> Explanation:
        """Shapley values: how far each column moves each row's prediction from the background's.

        They are in the units of ``predict_proba``, of a regressor's ``predict``, or of a
        perceptron's ``decision_function``. They are estimates, but they add up to the prediction
        exactly, and a row gets the same ones in every call.

        Parameters
        ----------
        X : rows, in any form that ``predict`` takes
        background : rows in the same form, optional
            What the rows are compared with, such as 100 training rows. A table model has stored a
            summary of its own; an MLP or a perceptron needs this given.
        tolerance : float, optional
            The summed error to aim for, over the summed size of the values. Half takes four times
            as long. The default is 0.06 up to ten columns, and rises to 0.25 beyond twenty.

        Returns
        -------
        Explanation
            With ``values``, ``base_values``, ``feature_names``, ``data`` and ``to_frame()``.
        """
        model, features = self._explained(), self._explained_rows(X)
        if background is not None:
            background = self._explained_rows(background)
        return Explainer(model, background, self.n_jobs, tolerance)(features)

    def _explained(self) -> RawPredictor:
        check_is_fitted(self)
        twin = copy.copy(self)  # the predictor takes its names away
        twin.n_jobs = 1  # threads share out the rows instead
        return ArrayPredictor(twin)

    def _explained_rows(self, X: Any) -> np.ndarray:
        X = validate_data(self, X, accept_sparse="csr", dtype=(np.float64, np.float32), reset=False)
        return X.toarray() if sparse.issparse(X) else X


class TableExplainingMixin(ExplainingMixin):
    _fitted: Any
    strict: bool

    def _explained(self) -> RawPredictor:
        return self._fitted()

    def _explained_rows(self, X: Any) -> np.ndarray:
        return self._fitted().features(X, self.strict)

    def _restore(self, saved: dict[str, Any]) -> Any:
        super()._restore(saved)  # type: ignore[misc]
        Summaries.of(self._fitted())  # refuses damaged ones now, as for the rest of the file
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of the change in held-out predictions when it is shuffled."""
        if (summaries := Summaries.of(model := self._fitted())) is None:
            raise AttributeError(
                "This model has no feature_importances_, as it comes from an older file or an "
                "interrupted fit. Fit it again."
            )
        return of_every_column(model.schema, summaries.importances)

    def drift(self, X: Any) -> pl.DataFrame:
        """Compare new rows with the summaries that the model keeps of its training rows.

        Parameters
        ----------
        X : rows, in any form that ``predict`` takes

        Returns
        -------
        polars.DataFrame
            A line for each column that the model uses, the most important first. ``drifted`` says
            whether it differs by more than chance, and ``finding`` says how, in words.
        """
        model = self._fitted()
        drift = Drift(model)
        drift.add(Extractor(model.schema, model.kind, self.strict)(X, tally := Tally()))
        return drift.to_frame(tally)
