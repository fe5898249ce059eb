"""Estimators for raw tables: ensembles of embedding networks with a tuned recipe."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.backends.cpu.runtime.threads import thread_count
from rosenblatt.estimators import plain, table_fit
from rosenblatt.estimators.explaining import TableExplainingMixin, store_summaries
from rosenblatt.estimators.named import split_named
from rosenblatt.estimators.parameters import BaseEstimator, Interval, StrOptions
from rosenblatt.estimators.reporting import ReportingMixin
from rosenblatt.estimators.saving import SavingMixin
from rosenblatt.export.graph import Graph
from rosenblatt.export.table import table_graph
from rosenblatt.maths.heads import REGRESSION_LOSSES, Probabilities
from rosenblatt.model.table import TableModel
from rosenblatt.tables.cells import is_from
from rosenblatt.tables.errors import warn
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.parts import Labelled
from rosenblatt.tables.predicting import TablePredictor, interval_levels
from rosenblatt.training.distillation import distill
from rosenblatt.training.fit import assemble
from rosenblatt.training.progress import progress_bar
from rosenblatt.training.race import EFFORTS, Race
from rosenblatt.training.setup import Options, setup_notes
from rosenblatt.training.sources import Source
from rosenblatt.training.teams import Team

_COUNT = [Interval(Integral, 1, None, closed="left"), None]
_COLUMNS = ["array-like", str, None]

_PARAMETERS = """
    Parameters
    ----------
    effort : {"fast", "default", "best"}, default="default"
        How much training to spend.
    time_limit : float, optional
        Seconds for the whole fit. The schedule is shortened to fit, so the result then depends
        on the machine's speed as well as on ``random_state``.
    categorical_features : "auto" or list of names or positions, default="auto"
        Columns that are categories although they look like numbers. Text is found anyway.
    ignore_features : list of names or positions, optional
        Columns to leave out.
    keep_features : list of names or positions, optional
        Columns to use although they look like an ID or a row counter.
    text_features : "auto", None, or list of names or positions, default="auto"
        The columns to read as words, such as titles and reviews.
    time_column : "auto", None, name or position, default="auto"
        The dates or numbers that put the rows in time. The model and its score are then for later
        rows.
    monotonic_cst : dict, or array-like of shape (n_columns,), optional
        1 for a numeric column that may only raise the prediction, -1 for one that may only lower
        it, and 0 for no constraint. With two classes, that is the probability of ``classes_[1]``.
    strict : bool, default=False
        Refuse odd and infinite cells among numbers and dates, in training and in prediction.
    width, depth, n_members : int, optional
        Units in a hidden layer, hidden layers, and networks in the ensemble. By default they
        follow the effort and the table's size.
    model : {"ensemble", "mlp", "perceptron"}, default="ensemble"
        The last two are one plain model of standardised numbers and one-hot categories.
    hidden_layer_sizes : tuple of int, default=(100,)
        The layers of the plain MLP.
    random_state : int or RandomState, optional
    n_jobs : int, optional
        Threads. By default, this process's share of the cores. It does not change the result.
    device : {"cpu", "cuda"}, default="cpu"
        Where to train. Prediction is always on the CPU.
    verbose : bool, default=False
        Show a progress bar on standard error."""

_ATTRIBUTES = """

    Attributes
    ----------
    validation_score_ : float
        What ``score`` is expected to give on new rows, from held-out ones. NaN if there were none.
    validation_loss_ : float
        The same for the log loss or the root mean squared error.
    schema_ : Schema
        How each column was read, and why any was left out.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the change in held-out predictions when it is shuffled.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If the table had column names.
"""


@dataclass(kw_only=True, repr=False, eq=False)
class BaseTabular(ReportingMixin, SavingMixin, BaseEstimator):
    """What the classifier and the regressor share: everything but their targets."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "effort": [StrOptions(set(EFFORTS))],
        "time_limit": [Interval(Real, 0, None, closed="neither"), None],
        "categorical_features": _COLUMNS,
        "ignore_features": _COLUMNS,
        "keep_features": _COLUMNS,
        "text_features": _COLUMNS,
        "time_column": [str, Integral, None],
        "monotonic_cst": ["array-like", dict, None],
        "strict": ["boolean"],
        "width": _COUNT,
        "depth": _COUNT,
        "n_members": _COUNT,
        "model": [StrOptions({"ensemble", "mlp"})],
        "hidden_layer_sizes": ["array-like", *_COUNT[:1]],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "device": [str],
        "verbose": ["verbose"],
    }

    effort: str = "default"
    time_limit: float | None = None
    categorical_features: Any = "auto"
    ignore_features: Any = None
    keep_features: Any = None
    text_features: Any = "auto"
    time_column: Any = "auto"
    monotonic_cst: Any = None
    strict: bool = False
    width: int | None = None
    depth: int | None = None
    n_members: int | None = None
    model: str = "ensemble"
    hidden_layer_sizes: Any = (100,)
    random_state: Any = None
    n_jobs: int | None = None
    device: str = "cpu"
    verbose: bool | int = False

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
    ) -> Self:
        """Train on a raw table.

        Parameters
        ----------
        X : pandas, Polars or Arrow table, array, list of rows or dict of columns
        y : array-like of shape (n_rows,), or (n_rows, n_targets) for regression
            With a pandas or Polars frame, this may name a column instead, and ``sample_weight`` and
            ``groups`` then do too. A ``LazyFrame`` that is too large for memory is streamed.
        sample_weight : array-like of shape (n_rows,), optional
            Rows of zero weight have no effect at all.
        X_val, y_val : optional
            Rows for stopping, calibration and ``validation_score_``, in place of a hold-out.
        groups : array-like of shape (n_rows,), optional
            The rows of a group are held out together.
        """
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        options = self.options()
        if isinstance(y, str) and is_from("polars", X, "LazyFrame", "DataFrame"):
            table = table_fit.from_query(self, X.lazy(), y, sample_weight, groups)
        else:
            table = table_fit.from_arrays(*split_named(X, y, sample_weight, groups))
        table.facts |= self._target_facts(X, y)
        source = self.prepare(
            table, None if X_val is None else lambda *_: [(X_val, y_val)], options
        )
        for note in [*table.notes, *setup_notes(source.setup)]:
            warn(note)
        self.train(source)
        return self

    def options(self) -> Options:
        """The parameters, checked, as training takes them. A time limit runs from here."""
        self._validate_params()
        sizes = {"width": self.width, "depth": self.depth}
        return Options(
            self.model,
            self.effort,
            {name: int(size) for name, size in sizes.items() if size is not None},
            self.n_members and int(self.n_members),
            int(check_random_state(self.random_state).randint(2**31 - 1)),
            thread_count(self.n_jobs),
            self.device,
            None if self.time_limit is None else clock() + self.time_limit,
            getattr(self, "loss", "squared_error"),
            self.monotonic_cst,
        )

    def prepare(self, table: Labelled, validation: Any = None, options: Any = None) -> Source:
        """The first half of `fit`: read and encode the rows.

        ``validation(schema, classes)`` gives pairs of ``X_val`` and ``y_val``.
        """
        source = table_fit.local_source(self, table, options or self.options(), validation)
        if self.model != "ensemble":
            plain.check_size(source.setup)
        return source

    def train(self, source: Source) -> dict[int, TableModel]:
        """The second half. Returns, for each fold, a model of the members that held it out."""
        teams: list[Team] = []
        with closing(source), progress_bar("Training", bool(self.verbose)) as report:
            try:
                if self.model == "ensemble":
                    Race(source, teams, report).run()
                else:
                    teams.append(plain.plain_team(source.sample, self.hidden_layer_sizes, report))
            except KeyboardInterrupt:
                if any(team.members for team in teams):
                    self._adopt(assemble(source, teams)[0])
                raise
            model, by_fold = assemble(source, teams)
        self._adopt(model)
        store_summaries(model, by_fold, source)
        self._review(source, by_fold)
        return by_fold

    def distill(self, X: Any) -> Self:
        """A new estimator with one small network that imitates this one, and predicts far sooner.

        It keeps the calibration, intervals and monotone constraints. Its scores are this model's,
        made worse by as much as the two disagree on rows of ``X`` that it did not learn from.

        Parameters
        ----------
        X : rows, in any form that ``predict`` takes
            The training rows, or others like them. No targets are needed.
        """
        model, options = self.model_, self.options()
        if self.model != "ensemble":
            raise ValueError(f"Only an ensemble can be distilled, not the model {self.model!r}.")
        features = Extractor(model.schema, type(self).__name__, self.strict)(X)
        return clone(self)._adopt(distill(model, features, options.seed, options.threads))

    def _adopt(self, model: TableModel) -> Self:
        """Become the estimator of a fitted model."""
        self._predictor, head = TablePredictor(model, type(self).__name__), model.head
        self.schema_, self.n_features_in_ = model.schema, len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if head.classes is not None:
            self.classes_ = head.classes
        self.validation_score_, self.validation_loss_ = (
            model.facts["scores"].get(name, [np.nan])[0]
            for name in (head.score_name, head.loss_name)
        )
        return self

    @property
    def model_(self) -> TableModel:
        """The fitted model, as plain data."""
        return self._fitted().model

    def _fitted(self) -> TablePredictor:
        if "_predictor" not in self.__dict__:  # the full check costs as much as a prediction
            check_is_fitted(self)
        return self._predictor

    def _graph(self) -> Graph:
        return table_graph(self.model_)

    def _snapshot(self) -> dict[str, Any]:
        return {"model": self.model_}

    def _restore(self, saved: dict[str, Any]) -> Self:
        if is_classifier(self) == (saved["model"].head.classes is None):
            raise ValueError(f"its head is for {saved['model'].head.task}")
        return self._adopt(saved["model"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, repr=False, eq=False)
class TabularClassifier(ClassifierMixin, TableExplainingMixin, BaseTabular):
    __doc__ = f"""Predicts a class from a raw table, with calibrated probabilities.
    {_PARAMETERS}
    class_weight : "balanced" or dict, optional
        Multiplies the weight of each class's rows. Probabilities then describe the reweighted
        population.{_ATTRIBUTES}    classes_ : ndarray of shape (n_classes,)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseTabular._parameter_constraints,
        "model": [StrOptions({"ensemble", "mlp", "perceptron"})],
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    class_weight: Any = None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, (n_rows, n_classes). A dict is one row."""
        predictor = self._fitted()
        if not isinstance(predictor.head, Probabilities):
            raise ValueError("This model is a perceptron, which gives no probabilities.")
        return predictor(X, self.n_jobs, self.strict)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        outputs = self._fitted()(X, self.n_jobs, self.strict)
        return self.classes_[outputs.argmax(axis=1)]


@dataclass(kw_only=True, repr=False, eq=False)
class TabularRegressor(RegressorMixin, TableExplainingMixin, BaseTabular):
    __doc__ = f"""Predicts one or more quantities from a raw table, with intervals.
    {_PARAMETERS}
    loss : str, default="squared_error"
        What ``predict`` aims at: the mean, by "squared_error", "poisson", "gamma" or "tweedie" (of
        power 1.5), or the median, by "absolute_error".{_ATTRIBUTES}    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseTabular._parameter_constraints,
        "loss": [StrOptions(set(REGRESSION_LOSSES))],
    }

    loss: str = "squared_error"

    def predict(self, X: Any) -> np.ndarray:
        """Shape (n_rows,), or (n_rows, n_targets) for several targets. A dict is one row."""
        values = self._fitted()(X, self.n_jobs, self.strict)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Lower and upper ends that hold about ``coverage`` of new rows like the training ones.

        The shape is (n_rows, 2), or (n_rows, n_targets, 2) for several targets.
        """
        return self.predict_quantiles(X, interval_levels(coverage))

    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> np.ndarray:
        """Values of each row's own distribution, below which these shares of it lie.

        The shape is (n_rows, n_quantiles), or (n_rows, n_targets, n_quantiles) for several targets.
        """
        predictor = self._fitted()
        values = predictor.quantiles(predictor.features(X, self.strict), quantiles, self.n_jobs)
        return values[:, 0] if values.shape[1] == 1 else values

    def to_onnx(
        self, path: str | os.PathLike[str], quantiles: Sequence[float] | None = None
    ) -> None:
        """Write the fitted model, with all its preprocessing, as an ONNX graph.

        Parameters
        ----------
        path : str or path-like
        quantiles : list of float, optional
            Adds the output ``quantiles``, at these levels, after ``prediction``.
        """
        graph = table_graph(self.model_, quantiles)
        from rosenblatt.export.writing import write_onnx

        write_onnx(path, graph, type(self).__name__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
