"""Estimators for raw tables: ensembles of embedding networks with a tuned recipe."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, _fit_context
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from rosenblatt.backends.cpu.jit import clock
from rosenblatt.backends.cpu.threads import thread_count
from rosenblatt.estimators import table_inputs as inputs
from rosenblatt.estimators.labels import class_indices, class_weights
from rosenblatt.estimators.saving import SavingMixin
from rosenblatt.estimators.streaming import fit_query
from rosenblatt.export.graph import Graph
from rosenblatt.export.table import table_graph
from rosenblatt.model.files import from_plain, to_plain
from rosenblatt.model.schema import Spelling
from rosenblatt.model.table import TableModel
from rosenblatt.tables.cells import is_from
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.frames import open_table
from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.predicting import TablePredictor
from rosenblatt.training.ensemble import EnsembleFit, Examples, Options
from rosenblatt.training.progress import progress_bar
from rosenblatt.training.recipe import EFFORTS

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
    width, depth, n_members : int, optional
        Units in a hidden layer, hidden layers, and networks in the ensemble. By default they
        follow the effort and the table's size.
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
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        If the table had column names.
"""


class BaseTabular(SavingMixin, BaseEstimator):
    """What the classifier and the regressor share: everything but their targets."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "effort": [StrOptions(set(EFFORTS))],
        "time_limit": [Interval(Real, 0, None, closed="neither"), None],
        "categorical_features": _COLUMNS,
        "ignore_features": _COLUMNS,
        "keep_features": _COLUMNS,
        "width": _COUNT,
        "depth": _COUNT,
        "n_members": _COUNT,
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "device": [str],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        *,
        effort: str = "default",
        time_limit: float | None = None,
        categorical_features: Any = "auto",
        ignore_features: Any = None,
        keep_features: Any = None,
        width: int | None = None,
        depth: int | None = None,
        n_members: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        self.effort = effort
        self.time_limit = time_limit
        self.categorical_features = categorical_features
        self.ignore_features = ignore_features
        self.keep_features = keep_features
        self.width = width
        self.depth = depth
        self.n_members = n_members
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device
        self.verbose = verbose

    @_fit_context(prefer_skip_nested_validation=True)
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
            With a Polars frame, this may name a column instead, and ``sample_weight`` and
            ``groups`` then do too. A ``LazyFrame`` that is too large for memory is streamed.
        sample_weight : array-like of shape (n_rows,), optional
            Rows of zero weight have no effect at all.
        X_val, y_val : optional
            Rows for stopping, calibration and ``validation_score_``, in place of a hold-out.
        groups : array-like of shape (n_rows,), optional
            The rows of a group are held out together.
        """
        if isinstance(y, str) and is_from("polars", X, "LazyFrame", "DataFrame"):
            fit_query(self, X.lazy(), y, sample_weight, groups, X_val=X_val, y_val=y_val)
            return self
        return self._train(self._prepare(X, y, sample_weight, X_val, y_val, groups))

    def _prepare(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups: Any = None,
        spellings: Mapping[str, Spelling] | None = None,
        make_fit: Callable[..., EnsembleFit] = EnsembleFit,
        positions: np.ndarray | None = None,
    ) -> EnsembleFit:
        """Check and encode the inputs. ``spellings`` and ``positions`` are for `infer_schema`."""
        options, table = self._options(), open_table(X)
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        y = self._check_targets(inputs.complete(y, table.n_rows, "The target y"))
        groups = None if groups is None else inputs.complete(groups, len(y), "groups")
        weight = None if sample_weight is None else inputs.row_weights(sample_weight, len(y))
        classes, y, weight = self._encode_targets(y, weight)
        if weight is not None and not weight.all():
            used = np.flatnonzero(weight)
            table, y, weight = inputs.select_rows(table, used), y[used], weight[used]
            groups = None if groups is None else groups[used]
            positions = None if positions is None else positions[used]
        schema = infer_schema(
            table,
            categorical=self.categorical_features,
            ignore=self.ignore_features,
            keep=self.keep_features,
            spellings=spellings,
            positions=positions,
        )
        extract, validation = Extractor(schema, type(self).__name__), None
        if X_val is not None:
            features = extract(X_val)
            y_val = self._check_targets(inputs.complete(y_val, len(features), "y_val"))
            y_val = inputs.quantities(y_val) if classes is None else class_indices(y_val, classes)
            if y_val.shape[1:] != y.shape[1:]:
                raise ValueError(f"y has {y.shape[1]} targets, but y_val has {y_val.shape[1]}.")
            validation = Examples(features, y_val)
        return make_fit(
            schema, Examples(extract(table), y, weight), classes, options, groups, validation
        )

    def _options(self) -> Options:
        sizes = {"width": self.width, "depth": self.depth, "members": self.n_members}
        return Options(
            self.effort,
            {name: int(size) for name, size in sizes.items() if size is not None},
            int(check_random_state(self.random_state).randint(2**31 - 1)),
            thread_count(self.n_jobs),
            self.device,
            None if self.time_limit is None else clock() + self.time_limit,
        )

    def _train(self, fit: EnsembleFit) -> Self:
        with progress_bar("Training", bool(self.verbose)) as fit.options.report:
            try:
                fit.run()
            except KeyboardInterrupt:
                self._adopt(fit.model())
                raise
        return self._adopt(fit.model())

    def _adopt(self, model: TableModel) -> Self:
        """Become the estimator of a fitted model."""
        self._predictor = TablePredictor(model, type(self).__name__)
        self.schema_, self.n_features_in_ = model.schema, len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if model.classes is not None:
            self.classes_ = model.classes
        self.validation_score_ = model.facts["validation_score"]
        self.validation_loss_ = model.facts["validation_loss"]
        return self

    def _fitted(self) -> TablePredictor:
        if "_predictor" not in self.__dict__:  # the full check costs as much as a prediction
            check_is_fitted(self)
        return self._predictor

    def _graph(self) -> Graph:
        return table_graph(self._fitted().model)

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        meta, arrays = self._fitted().model.snapshot()
        return {"parameters": to_plain(self.get_params()), "model": meta}, arrays

    @classmethod
    def _restore(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(**from_plain(meta["parameters"]))._adopt(
            TableModel.restore(meta["model"], arrays)
        )

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _encode_targets(
        self, y: np.ndarray, weight: np.ndarray | None
    ) -> tuple[Any, np.ndarray, Any]:
        """The classes, if any; the targets as `Examples` hold them; and the rows' final weights."""
        return None, y, weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class TabularClassifier(ClassifierMixin, BaseTabular):
    __doc__ = f"""Predicts a class from a raw table, with calibrated probabilities.
    {_PARAMETERS}
    class_weight : "balanced" or dict, optional
        Multiplies the weight of each class's rows. Probabilities then describe the reweighted
        population.{_ATTRIBUTES}    classes_ : ndarray of shape (n_classes,)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseTabular._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self,
        *,
        effort: str = "default",
        time_limit: float | None = None,
        categorical_features: Any = "auto",
        ignore_features: Any = None,
        keep_features: Any = None,
        width: int | None = None,
        depth: int | None = None,
        n_members: int | None = None,
        class_weight: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            effort=effort,
            time_limit=time_limit,
            categorical_features=categorical_features,
            ignore_features=ignore_features,
            keep_features=keep_features,
            width=width,
            depth=depth,
            n_members=n_members,
            random_state=random_state,
            n_jobs=n_jobs,
            device=device,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        return inputs.class_labels(y)

    def _encode_targets(
        self, y: np.ndarray, weight: np.ndarray | None
    ) -> tuple[Any, np.ndarray, Any]:
        classes = inputs.find_classes(y)
        indices = class_indices(y, classes)
        if self.class_weight is not None:
            weight = np.ones(len(y)) if weight is None else weight
            weight = weight * class_weights(self.class_weight, classes, indices, weight)[indices]
        return classes, indices, weight

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of ``classes_``, (n_rows, n_classes). A dict is one row."""
        predictor = self._fitted()
        if not predictor.model.has_probabilities:
            raise ValueError("This model is a perceptron, which gives no probabilities.")
        return predictor(X, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        outputs = self._fitted()(X, self.n_jobs)
        return self.classes_[outputs.argmax(axis=1)]


class TabularRegressor(RegressorMixin, BaseTabular):
    __doc__ = f"""Predicts one or more quantities from a raw table, with intervals.
    {_PARAMETERS}{_ATTRIBUTES}    """

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        return inputs.quantities(y)

    def predict(self, X: Any) -> np.ndarray:
        """Shape (n_rows,), or (n_rows, n_targets) for several targets. A dict is one row."""
        values = self._fitted()(X, self.n_jobs)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Lower and upper ends that hold about ``coverage`` of new rows like the training ones.

        The shape is (n_rows, 2), or (n_rows, n_targets, 2) for several targets.
        """
        reach, values = self._fitted().half_width(coverage), self.predict(X)
        return np.stack([values - reach, values + reach], axis=-1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
