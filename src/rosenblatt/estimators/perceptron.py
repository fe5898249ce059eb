"""Rosenblatt's perceptron, with scikit-learn's interface."""

import warnings
import zlib
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model._base import SparseCoefMixin
from sklearn.utils import assert_all_finite, check_random_state, compute_class_weight
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from rosenblatt.backends.cpu.perceptron import Course, Examples, Rule, Units, Weights
from rosenblatt.estimators.feature_maps import FLOATS, apply_map, canonical, fit_map
from rosenblatt.training.perceptron import (
    Pocket,
    Training,
    patience_for,
    plan_visits,
    predict_codes,
)

_COUNT = Interval(Integral, 1, None, closed="left")
_POSITIVE = Interval(Real, 0, None, closed="neither")
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
_SWITCHES = "fit_intercept shuffle early_stopping warm_start average pocket keep_history".split()


class Perceptron(ClassifierMixin, SparseCoefMixin, BaseEstimator):
    """The classifier y = sign(w·φ(x)), trained on its mistakes, one class against the rest.

    With targets t = ±1, a row is a mistake where t·w·φ(x) ≤ 0. A score of exactly zero predicts
    the first class.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet"} or None, default=None
    alpha : float, default=0.0001
        Strength of the penalty.
    l1_ratio : float, default=0.15
        The L1 share of the elastic net.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most passes over the data that ``fit`` makes.
    tol : float or None, default=1e-3
        The least fall in the criterion per row that counts as progress. None never gives up.
    shuffle : bool, default=True
        Visit rows in a new order in each pass.
    verbose : int, default=0
        Print a line for each pass.
    eta0 : float, default=1.0
        The learning rate η.
    n_jobs : int or None, default=None
        Threads that share the classes. None uses all cores where that pays.
    random_state : int, RandomState or None, default=0
    early_stopping : bool, default=False
        Hold out rows, stop when accuracy on them stalls, and keep the best weights.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
        Passes without progress that end training. Small data is given more.
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
        Start ``fit`` from the present weights.
    rule : {"online", "batch"}, default="online"
        Add η φ(x) t after each mistake, or add its sum over the mistakes after each pass. The
        second is gradient descent on the criterion E(w) = -Σ w·φ(x) t over the mistakes.
    feature_map : {"polynomial", "rbf"}, callable, transformer or None, default=None
        The fixed map φ. A callable takes and returns a matrix. Only the named maps can be saved.
    degree : int, default=2
        The most factors in a term of the polynomial map.
    n_components : int, default=100
        How many training rows become centres of the "rbf" map.
    gamma : float or None, default=None
        The "rbf" map is exp(-gamma ‖x - centre‖²). None is one over the centres' total variance.
    average : bool, default=False
        Predict with the mean of the weights after every step.
    pocket : bool, default=False
        Keep the weights of the pass that ended most accurate on the training rows.
    keep_history : bool, default=False
        Record the weights after each pass.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_units, n_mapped_features)
        There is one unit for two classes, and otherwise one for each.
    intercept_ : ndarray of shape (n_units,)
    feature_map_ : object with ``transform``, or None
    criterion_curve_, mistakes_curve_ : list
        The weighted criterion and the number of mistakes in each pass, summed over the units.
    converged_ : bool
        Whether the last pass made no mistake.
    validation_scores_ : list or None
        Held-out accuracy after each pass, with ``early_stopping``.
    coef_history_, intercept_history_ : ndarray of shape (n_passes, n_units, ...) or None
        With ``keep_history``.
    n_iter_ : int
        Passes in the last call.
    t_ : float
        One more than the number of rows visited.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: ["boolean"] for name in _SWITCHES},
        **{name: [_COUNT] for name in ("max_iter", "n_iter_no_change", "n_components")},
        "penalty": [StrOptions({"l2", "l1", "elasticnet"}), None],
        "alpha": [_NOT_NEGATIVE],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "tol": [_NOT_NEGATIVE, None],
        "verbose": ["verbose"],
        "eta0": [_POSITIVE],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "rule": [StrOptions({"online", "batch"})],
        "feature_map": [StrOptions({"polynomial", "rbf"}), callable, HasMethods("transform"), None],
        "degree": [Interval(Integral, 1, 255, closed="both")],
        "gamma": [_POSITIVE, None],
    }

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        rule: str = "online",
        feature_map: Any = None,
        degree: int = 2,
        n_components: int = 100,
        gamma: float | None = None,
        average: bool = False,
        pocket: bool = False,
        keep_history: bool = False,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.rule = rule
        self.feature_map = feature_map
        self.degree = degree
        self.n_components = n_components
        self.gamma = gamma
        self.average = average
        self.pocket = pocket
        self.keep_history = keep_history

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train until a pass makes no mistake, progress stalls, or ``max_iter`` is reached.

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        coef_init, intercept_init : array-like, optional
            Starting weights, shaped as ``coef_`` and ``intercept_``. By default zeros.
        sample_weight : array-like of shape (n_samples,), optional
        """
        self._validate_params()
        warm = self.warm_start and hasattr(self, "coef_")
        X, y, row_weights = self._read(X, y, sample_weight, reset=not warm)
        classes = np.unique(y)
        if warm:
            if not np.array_equal(classes, self.classes_):
                raise ValueError(f"warm_start needs the classes {self.classes_}; y has {classes}.")
            present = self._weights()
            coef_init = present.coef if coef_init is None else coef_init
            intercept_init = present.intercept if intercept_init is None else intercept_init
        labels, seed = _encode(y, classes), self._seed()
        rows, held_out = np.arange(len(y)), np.arange(0)
        if self.early_stopping:
            rows, held_out = _hold_out(labels, row_weights, self.validation_fraction, seed)
        order, step_weights = plan_visits(X, labels, rows, row_weights, self.shuffle)
        feature_map = self.feature_map_ if warm else fit_map(self, X, y, order, seed)
        X, class_weights = apply_map(feature_map, X), self._class_weights(classes, y)
        start = Course(_starting_weights(X, len(classes), coef_init, intercept_init))
        examples = Examples(X, labels, order, step_weights, class_weights)
        training = self._training(examples, start, seed, row_weights, held_out)
        self._run(training, self.max_iter, classes, feature_map, fresh=True)
        self._warn_unless_settled(training)
        return self

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Make one pass over these rows.

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, optional
            Every class that will ever be seen. Needed in the first call.
        sample_weight : array-like of shape (n_samples,), optional
        """
        self._validate_params()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which sees only part "
                "of the data. Pass a dict, such as from sklearn.utils.compute_class_weight."
            )
        fresh = not hasattr(self, "coef_")
        if classes is None and fresh:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = np.unique(classes) if fresh else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes={classes} is not the same as on the first call: {known}.")
        X, y, row_weights = self._read(X, y, sample_weight, reset=fresh)
        labels, seed = _encode(y, known), self._seed() + (0 if fresh else int(self.t_))
        order, step_weights = plan_visits(X, labels, np.arange(len(y)), row_weights, self.shuffle)
        feature_map = fit_map(self, X, y, order, seed) if fresh else self.feature_map_
        X, class_weights = apply_map(feature_map, X), self._class_weights(known, y)
        start = Course(_starting_weights(X, len(known), None, None)) if fresh else self._resume()
        examples = Examples(X, labels, order, step_weights, class_weights)
        training = self._training(examples, start, seed, row_weights, np.arange(0))
        if training.pocket and not fresh:
            training.pocket.offer(self._weights())
        self._run(training, 1, known, feature_map, fresh)
        return self

    def decision_function(self, X: Any) -> NDArray[np.floating]:
        """Return the scores w·φ(x), of shape (n_samples,) or (n_samples, n_classes)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray:
        """Return the class of each row."""
        codes = predict_codes(self._scores(X))
        return self.classes_[codes]

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        return X if self.feature_map_ is None else apply_map(self.feature_map_, X)

    def _scores(self, X: Any) -> NDArray[np.floating]:
        return safe_sparse_dot(self._features(X), self.coef_.T, dense_output=True) + self.intercept_

    def _read(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> tuple[Any, NDArray, Any]:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=FLOATS, order="C", reset=reset)
        check_classification_targets(y)
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            sample_weight = np.ascontiguousarray(sample_weight, np.float64)
        return canonical(X), y, sample_weight

    def _class_weights(self, classes: NDArray, y: NDArray) -> NDArray:
        if len(classes) < 2:
            raise ValueError(f"A perceptron needs two classes or more; got 1 class: {classes}.")
        if self.class_weight is None:
            return np.ones(len(classes))
        return compute_class_weight(self.class_weight, classes=classes, y=y)

    def _seed(self) -> int:
        # Seeding a RandomState takes longer than a small fit.
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _training(
        self, examples: Examples, start: Course, seed: int, row_weights: Any, held_out: NDArray
    ) -> Training:
        share = {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty or "", 0.0)
        alpha, batch = self.alpha if self.penalty else 0.0, self.rule == "batch"
        rule = Rule(self.eta0, alpha * share, alpha * (1 - share), self.fit_intercept, batch, self.average)
        units = Units(examples, rule, start, seed if self.shuffle and not batch else None, self.n_jobs)
        patience = patience_for(self.n_iter_no_change, units.visits * start.latest.coef.size)
        training = Training(units, self.tol, patience, history=[] if self.keep_history else None)
        training.after_pass = _print_pass if self.verbose else None
        if self.pocket or len(held_out):
            X, labels = examples.X, examples.labels
            worth = examples.class_weights[labels] * (1 if row_weights is None else row_weights)
            training.pocket = Pocket(X, labels, worth)
            if len(held_out):
                training.pocket = Pocket(X[held_out], labels[held_out], worth[held_out])
                training.watch_pocket, training.patience = True, self.n_iter_no_change
        return training

    def _run(
        self, training: Training, passes: int, classes: NDArray, feature_map: Any, fresh: bool
    ) -> None:
        """Train, and change the model unless that fails. An interrupt is not a failure."""
        try:
            training.run(passes)
        except KeyboardInterrupt:
            self._keep(training, classes, feature_map, fresh)
            raise
        self._keep(training, classes, feature_map, fresh)

    def _keep(self, training: Training, classes: NDArray, feature_map: Any, fresh: bool) -> None:
        if fresh:
            self.classes_, self.feature_map_, self.t_ = classes, feature_map, 1.0
            self.criterion_curve_: list[float] = []
            self.mistakes_curve_: list[int] = []
            self.validation_scores_ = training.accuracies if training.watch_pocket else None
            self.coef_history_: Any = None
            self.intercept_history_: Any = None
        self.coef_, self.intercept_ = training.result()
        self.n_iter_, self.converged_ = len(training.criteria), training.converged
        self.t_ += self.n_iter_ * training.units.visits
        self.criterion_curve_ += training.criteria
        self.mistakes_curve_ += training.mistakes
        if training.history:
            self.coef_history_ = _extend(self.coef_history_, [w.coef for w in training.history])
            intercepts = [w.intercept for w in training.history]
            self.intercept_history_ = _extend(self.intercept_history_, intercepts)
        # With these options `coef_` is not where training stands, so that is kept beside it.
        apart = self.average or self.pocket
        self._course = (training.units.course(), _checksum(self._weights())) if apart else None

    def _resume(self) -> Course:
        """Carry on from where training stood, unless the user has since changed the weights."""
        weights = self._weights()
        if self._course and self._course[1] == _checksum(weights):
            return self._course[0]
        return Course(weights)

    def _weights(self) -> Weights:
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        return Weights(np.atleast_2d(coef), np.atleast_1d(self.intercept_))

    def _warn_unless_settled(self, training: Training) -> None:
        forgiving = self.average or self.pocket
        settled = forgiving and training.passes_without_progress >= self.n_iter_no_change
        if not (self.tol is None or training.stopped or training.converged or settled):
            warnings.warn(
                f"The perceptron still made mistakes in pass {self.n_iter_}, the last that max_iter "
                "allows. The data may not be linearly separable. Try average=True or pocket=True "
                'for the best line, feature_map="polynomial" or MLPClassifier for a curved '
                "boundary, or scale the columns and raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )


def _starting_weights(X: Any, n_classes: int, coef: Any, intercept: Any) -> Weights:
    units = 1 if n_classes == 2 else n_classes
    start = Weights(np.zeros((units, X.shape[1]), X.dtype), np.zeros(units, X.dtype))
    for name, given, array in zip(Weights._fields, (coef, intercept), start, strict=True):
        if given is not None:
            shape = np.shape(given)
            if shape != array.shape and (1, *shape) != array.shape:
                raise ValueError(f"{name}_init has shape {shape}; this data needs {array.shape}.")
            array[:] = given
            assert_all_finite(array, input_name=f"{name}_init")
    return start


def _extend(history: NDArray | None, passes: list[NDArray]) -> NDArray:
    return np.array(passes) if history is None else np.concatenate([history, passes])


def _checksum(weights: Weights) -> int:
    return zlib.crc32(weights.coef.tobytes() + weights.intercept.tobytes())


def _print_pass(training: Training) -> None:
    held_out = f", held-out accuracy {training.accuracies[-1]:.4f}" if training.watch_pocket else ""
    print(
        f"Pass {len(training.criteria)}: criterion {training.criteria[-1]:.6g}, "
        f"mistakes {training.mistakes[-1]}{held_out}"
    )


def _encode(y, classes):
    codes = np.searchsorted(classes, y).clip(0, len(classes) - 1)
    if (classes[codes] != y).any():
        raise ValueError(f"{np.setdiff1d(y, classes)}")
    return codes.astype(np.int32)
