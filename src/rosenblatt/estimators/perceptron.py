"""Rosenblatt's perceptron, with scikit-learn's interface."""

import warnings
import zlib
from dataclasses import dataclass
from numbers import Integral, Real
from operator import is_not
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils.validation import validate_data

from rosenblatt.backends.cpu.perceptron.units import Course, Examples, Rule, Units, Weights
from rosenblatt.estimators import table_inputs
from rosenblatt.estimators.feature_maps import NAMED_MAPS, apply_map, canonical, fit_map
from rosenblatt.estimators.guards import checked_sparse, training_lock, undoing_errors
from rosenblatt.estimators.labels import class_indices, class_weights, classes_of
from rosenblatt.estimators.parameters import (
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    Constraint,
    Interval,
    StrOptions,
)
from rosenblatt.estimators.perceptron_fitted import FLOATS, FittedPerceptron
from rosenblatt.training.perceptron import Pocket, Training, hold_out, patience_for, plan_visits

_TRANSFORMER = Constraint("a transformer", lambda value: hasattr(value, "transform"))
_CURVES = ("criterion_curve_", "mistakes_curve_")
_SWITCHES = (
    *("fit_intercept", "shuffle", "early_stopping", "warm_start"),
    *("average", "pocket", "keep_history"),
)


@dataclass(kw_only=True, repr=False, eq=False)
class Perceptron(FittedPerceptron):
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
        The "rbf" map is exp(-gamma ‖x - centre‖²). None suits the spacing of the centres.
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

    penalty: str | None = None
    alpha: float = 0.0001
    l1_ratio: float = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    eta0: float = 1.0
    n_jobs: int | None = None
    random_state: Any = 0
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    class_weight: Any = None
    warm_start: bool = False
    rule: str = "online"
    feature_map: Any = None
    degree: int = 2
    n_components: int = 100
    gamma: float | None = None
    average: bool = False
    pocket: bool = False
    keep_history: bool = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: ["boolean"] for name in _SWITCHES},
        **{name: [COUNT] for name in ("max_iter", "n_iter_no_change", "n_components")},
        "penalty": [StrOptions({"l2", "l1", "elasticnet"}), None],
        "alpha": [NOT_NEGATIVE],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "tol": [NOT_NEGATIVE, None],
        "verbose": ["verbose"],
        "eta0": [POSITIVE],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "class_weight": [StrOptions({"balanced"}), dict, None],
        "rule": [StrOptions({"online", "batch"})],
        "feature_map": [StrOptions(set(NAMED_MAPS)), callable, _TRANSFORMER, None],
        "degree": [Interval(Integral, 1, 255, closed="both")],
        "gamma": [POSITIVE, None],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        coef_init: ArrayLike | None = None,
        intercept_init: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train until a pass makes no mistake, progress stalls, or ``max_iter`` is reached.

        After an error the model is as it was. After Ctrl-C it holds the weights so far.

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        coef_init, intercept_init : array-like, optional
            Starting weights, shaped as ``coef_`` and ``intercept_``. By default zeros.
        sample_weight : array-like of shape (n_samples,), optional
        """
        with training_lock(self), undoing_errors(self, "coef_", _CURVES):
            self._warn_unless_settled(self._fit(X, y, coef_init, intercept_init, sample_weight))
        return self

    def _fit(self, X: Any, y: Any, coef_init: Any, intercept_init: Any, weight: Any) -> Training:
        self._validate_params()
        warm = self.warm_start and hasattr(self, "coef_")
        X, y, row_weights = self._read(X, y, weight, not warm, FLOATS)
        classes = classes_of(y)
        if warm:
            if not np.array_equal(classes, self.classes_):
                raise ValueError(f"warm_start needs the classes {self.classes_}; y has {classes}.")
            present = self._weights()
            coef_init = present.coef if coef_init is None else coef_init
            intercept_init = present.intercept if intercept_init is None else intercept_init
        labels, seed = class_indices(y, classes), self._seed()
        rows, held_out = np.arange(len(y)), np.arange(0)
        if self.early_stopping:
            rows, held_out = hold_out(labels, row_weights, self.validation_fraction, seed)
        order, step_weights = plan_visits(X, labels, rows, row_weights, self.shuffle)
        feature_map = self.feature_map_ if warm else fit_map(self, X, y, order, seed)
        X, factors = apply_map(feature_map, X), self._class_weights(classes, labels)
        start = Course(_starting_weights(X, len(classes), coef_init, intercept_init))
        examples = Examples(X, labels, order, step_weights, factors)
        training = self._training(examples, start, seed, row_weights, held_out)
        self._run(training, self.max_iter, classes, feature_map, fresh=True)
        return training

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
        with training_lock(self), undoing_errors(self, "coef_", _CURVES):
            self._partial_fit(X, y, classes, sample_weight)
        return self

    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> None:
        self._validate_changed_params()
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight 'balanced' is not supported for partial_fit, which sees only part "
                "of the data. Pass a dict, such as from sklearn.utils.compute_class_weight."
            )
        fresh = not hasattr(self, "coef_")
        if classes is None and fresh:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        known = classes_of(np.asarray(classes).ravel()) if fresh else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes={classes} is not the same as on the first call: {known}.")
        dtype = np.float32 if not fresh and self._weights().coef.dtype == np.float32 else np.float64
        X, y, row_weights = self._read(X, y, sample_weight, fresh, FLOATS if fresh else dtype)
        labels, seed = class_indices(y, known), self._seed() + (0 if fresh else int(self.t_))
        order, step_weights = plan_visits(X, labels, np.arange(len(y)), row_weights, self.shuffle)
        feature_map = fit_map(self, X, y, order, seed) if fresh else self.feature_map_
        X, factors = apply_map(feature_map, X), self._class_weights(known, labels)
        start = Course(_starting_weights(X, len(known), None, None)) if fresh else self._resume(X)
        examples = Examples(X, labels, order, step_weights, factors)
        training = self._training(examples, start, seed, row_weights, np.arange(0))
        if training.pocket and not fresh:
            training.pocket.offer(self._weights())
        self._run(training, 1, known, feature_map, fresh)

    def _validate_changed_params(self) -> None:
        """Checking parameters takes longer than learning a row, so a stream does it once."""
        values = [getattr(self, name) for name in self._parameter_constraints]
        checked = getattr(self, "_checked_params", None)
        if checked is None or any(map(is_not, values, checked, strict=False)):
            self._validate_params()
            self._checked_params = values

    def _read(
        self, X: Any, y: Any, sample_weight: Any, reset: bool, dtype: Any
    ) -> tuple[Any, NDArray, Any]:
        if getattr(y, "ndim", None) == 1:
            y = np.asarray(y)  # or pandas' nullable integers and booleans would become floats
        plain = not reset and self._is_plain(X) and X.dtype.type is dtype and X.flags.c_contiguous
        if not (plain and type(y) is np.ndarray and y.shape == (len(X),)):
            options = {"accept_sparse": "csr", "dtype": dtype, "order": "C", "reset": reset}
            X, y = validate_data(self, checked_sparse(X), y, **options)
        if sample_weight is not None:
            sample_weight = table_inputs.row_weights(sample_weight, len(y))
        return canonical(X), y, sample_weight

    def _class_weights(self, classes: NDArray, labels: NDArray) -> NDArray:
        if len(classes) < 2:
            raise ValueError(f"A perceptron needs two classes or more; got 1 class: {classes}.")
        if self.class_weight is None:
            return np.ones(len(classes))
        return class_weights(self.class_weight, classes, labels, None)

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
        rule = Rule(
            self.eta0, alpha * share, alpha * (1 - share), self.fit_intercept, batch, self.average
        )
        units = Units(
            examples, rule, start, seed if self.shuffle and not batch else None, self.n_jobs
        )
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
            self.criterion_curve_, self.mistakes_curve_ = [], []
            self.validation_scores_ = training.accuracies if training.watch_pocket else None
            self.coef_history_ = self.intercept_history_ = None
        self.coef_, self.intercept_ = training.result()
        self.n_iter_, self.converged_ = len(training.criteria), training.converged
        self.t_ += self.n_iter_ * training.units.visits
        self.criterion_curve_ += training.criteria
        self.mistakes_curve_ += training.mistakes
        if training.history:
            self.coef_history_ = _extend(self.coef_history_, [w.coef for w in training.history])
            intercepts = [w.intercept for w in training.history]
            self.intercept_history_ = _extend(self.intercept_history_, intercepts)
        self._course = training.units.course() if self.average or self.pocket else None
        self._checksum = self._course and _checksum(self._weights())

    def _resume(self, X: Any) -> Course:
        """Carry on from where training stood, unless the user has since changed the weights."""
        weights = self._weights()
        checked = _starting_weights(X, len(self.classes_), *weights)
        if self._course and self._checksum == _checksum(weights):
            return self._course
        return Course(checked)

    def _warn_unless_settled(self, training: Training) -> None:
        forgiving = self.average or self.pocket
        settled = forgiving and training.passes_without_progress >= self.n_iter_no_change
        if not (self.tol is None or training.stopped or training.converged or settled):
            warnings.warn(
                f"The perceptron still made mistakes in pass {self.n_iter_}, the last that "
                "max_iter allows. The data may not be linearly separable. Try average=True or "
                'pocket=True for the best line, feature_map="polynomial" or MLPClassifier for a '
                "curved boundary, or scale the columns and raise max_iter.",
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
                raise ValueError(
                    f"The starting {name} has shape {shape}; this data needs {array.shape}."
                )
            array[:] = given
            assert_all_finite(array, input_name=f"starting {name}")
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
