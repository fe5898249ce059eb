"""``MLPClassifier`` and ``MLPRegressor``: scikit-learn's interface over the compiled engine."""

from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from rosenblatt.estimators.labels import class_indices, class_weights, classes_of, indicators
from rosenblatt.estimators.mlp_base import BaseMLP, has_partial_fit
from rosenblatt.estimators.mlp_parameters import CONSTRAINTS, documented
from rosenblatt.estimators.parameters import POSITIVE, Interval, StrOptions
from rosenblatt.maths.losses import LOSSES
from rosenblatt.model.learning import Rows
from rosenblatt.model.network import Network
from rosenblatt.training.mlp.settings import resumed


@documented
@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multilayer perceptron for binary, multiclass and multilabel targets.

    It takes the parameters of `sklearn.neural_network.MLPClassifier` and, from the same
    ``random_state``, reaches the same weights to rounding.

    Parameters
    ----------
    <parameters>
    class_weight : dict, "balanced" or None, default=None
        A factor on the sample weight of each class's rows. "balanced" equalises their totals.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    <attributes>

    Examples
    --------
    >>> from rosenblatt import MLPClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> MLPClassifier(8, "tanh", solver="lbfgs", random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    class_weight: Any = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows, continuing from the present state.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,), default=None
        classes : array-like of shape (n_classes,), default=None
            Every label that will ever appear. The first call needs it.

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, sample_weight, classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow ``classes_``.
        """
        return self._outputs(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class, or for a multilabel target a 0 or 1 for each label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        probabilities = self._outputs(X)
        if not self._is_multilabel():
            # A model that has seen one class still has two columns.
            return self.classes_.take(probabilities.argmax(axis=1), mode="clip")
        chosen = (probabilities > 0.5).astype(int)
        return sparse.csr_array(chosen) if getattr(self, "_sparse_labels", False) else chosen

    def _is_multilabel(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _loss(self) -> tuple[str, float]:
        return "log_loss" if self.out_activation_ == "softmax" else "binary_log_loss", 0.0

    def _study_targets(self, y: np.ndarray, classes: Any, fresh: bool, incremental: bool) -> None:
        if incremental and self.class_weight == "balanced":
            raise ValueError(
                'class_weight="balanced" needs all the rows. Give partial_fit a dict of weights.'
            )
        declared = None if classes is None else classes_of(np.asarray(classes).ravel())
        if not hasattr(self, "classes_"):
            if incremental and declared is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_: np.ndarray = classes_of(y) if declared is None else declared
        elif declared is not None and declared.tolist() != self.classes_.tolist():
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, "
                f"was: {self.classes_!r}"
            )
        elif not incremental and (seen := classes_of(y)).tolist() != self.classes_.tolist():
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous "
                f"call to fit. Previously got {self.classes_}, `y` has {seen}"
            )
        count = len(self.classes_)
        if fresh:
            self.out_activation_ = "softmax" if y.ndim == 1 and count > 2 else "logistic"
            self.n_outputs_ = count if y.ndim == 2 or count > 2 else 1
        elif count != self.n_outputs_ and (count > 2 or self.n_outputs_ > 1):
            raise ValueError(
                f"There are {count} classes, but coefs_ has {self.n_outputs_} outputs."
            )

    def _encode(self, parts: list[Rows]) -> list[Rows]:
        multilabel, encoded, factors = self._is_multilabel(), [], None
        if multilabel and self.class_weight is not None:
            raise ValueError("class_weight does not apply to a multilabel target.")
        for x, y, weight in parts:
            if y.shape[1:] != (wanted := (self.n_outputs_,) if multilabel else ()):
                raise ValueError(f"y has shape {y.shape}, but must have {(len(y), *wanted)}.")
            if multilabel:
                encoded.append(Rows(x, indicators(y, x.dtype), weight))
                continue
            indices = class_indices(y, self.classes_)
            if self.class_weight is not None:
                if factors is None:
                    factors = class_weights(self.class_weight, self.classes_, indices, weight)
                weight = factors.astype(x.dtype)[indices] * (1 if weight is None else weight)
                if not weight.any():
                    raise ValueError("class_weight leaves every row with a weight of zero.")
            encoded.append(Rows(x, self._from_indices(indices, x.dtype), weight))
        return encoded

    def _from_indices(self, indices: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return indices if self.out_activation_ == "softmax" else indices.astype(dtype)[:, None]

    def _target_shortcut(self) -> Any:
        if self._is_multilabel() or self.class_weight is not None:
            return lambda y, classes: None
        labels, dtype = self.classes_.tolist(), self.coefs_[0].dtype
        table = self._from_indices(np.arange(len(labels), dtype=np.int32), dtype)
        index = {label: i for i, label in enumerate(labels)}
        singles = {label: table[i : i + 1] for label, i in index.items()}

        def encode(y: Any, classes: Any) -> np.ndarray | None:
            if classes is not None and _listed(classes) != labels:
                return None
            try:
                y = _listed(y)
                return singles[y[0]] if len(y) == 1 else table[[index[label] for label in y]]
            except KeyError, TypeError:
                return None

        return encode


def _listed(values: Any) -> Any:
    if type(values) is np.ndarray:
        return values.tolist() if values.ndim == 1 else None
    return list(values) if isinstance(values, list | tuple | range) else None


@documented
@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, BaseMLP):
    """A multilayer perceptron for one or more numeric targets.

    It takes the parameters of `sklearn.neural_network.MLPRegressor` and, from the same
    ``random_state``, reaches the same weights to rounding.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", or "poisson", which predicts
        through an exponential and needs targets of zero or more.
    <parameters>
    huber_delta : float, default=1.0
        The error at which the Huber loss turns from squared to linear.
    quantile : float, default=0.5
        The quantile that the quantile loss predicts.

    Attributes
    ----------
    <attributes>

    Examples
    --------
    >>> from rosenblatt import MLPRegressor
    >>> model = MLPRegressor(solver="lbfgs", random_state=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[1]]).round(1)
    array([3.])
    """

    loss: str = "squared_error"
    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    huber_delta: float = 1.0
    quantile: float = 0.5

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        "loss": [
            StrOptions({"poisson", *(name for name in LOSSES if LOSSES[name].link == "identity")})
        ],
        "huber_delta": [POSITIVE],
        "quantile": [Interval(Real, 0, 1, closed="neither")],
    }

    @available_if(has_partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows, continuing from the present state.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        outputs = self._outputs(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def _loss(self) -> tuple[str, float]:
        return self.loss, self.quantile if self.loss == "quantile" else self.huber_delta

    def _study_targets(self, y: np.ndarray, classes: Any, fresh: bool, incremental: bool) -> None:
        if fresh:
            self.n_outputs_ = y.size // len(y)

    def _encode(self, parts: list[Rows]) -> list[Rows]:
        encoded = []
        for x, y, weight in parts:
            y = check_array(y.reshape(len(y), -1), dtype=x.dtype, order="C", input_name="y")
            if y.shape[1] != self.n_outputs_:
                raise ValueError(f"y has {y.shape[1]} columns, but must have {self.n_outputs_}.")
            if self.loss == "poisson" and y.min() < 0:
                row = y.min(axis=1).argmin()
                raise ValueError(f"The Poisson loss needs y >= 0, but row {row} has {y.min()}.")
            encoded.append(Rows(x, y, weight))
        return encoded

    def _target_shortcut(self) -> Any:
        dtype, outputs, counts = self.coefs_[0].dtype, self.n_outputs_, self.loss == "poisson"
        tail, largest = (outputs,) if outputs > 1 else (), float(np.finfo(dtype).max)
        single, lowest = np.zeros((1, 1), dtype), 0.0 if counts else -largest

        def encode(y: Any, classes: None) -> np.ndarray | None:
            y = np.array(y) if type(y) is list else y
            if type(y) is not np.ndarray or y.dtype.kind not in "fiu":
                return None
            if y.shape == (1,) and not tail:
                value = y.item()
                if not lowest <= value <= largest:
                    return None
                single[0, 0] = value
                return single
            if not y.ndim or y.shape[1:] != tail:
                return None
            values = y.ravel().tolist()
            if not sum(map(abs, values)) < largest or (counts and min(values, default=0) < 0):
                return None
            return np.ascontiguousarray(y, dtype).reshape(-1, outputs)

        return encode


def from_sklearn(fitted: Any) -> MLPClassifier | MLPRegressor:
    """Convert a trained scikit-learn MLP, leaving it unchanged.

    Parameters
    ----------
    fitted : sklearn.neural_network.MLPClassifier or MLPRegressor

    Returns
    -------
    MLPClassifier or MLPRegressor
        With the same parameters, weights, history and optimiser state, so that it predicts the
        same and ``partial_fit`` continues.
    """
    from sklearn import neural_network

    if not isinstance(fitted, neural_network.MLPClassifier | neural_network.MLPRegressor):
        raise TypeError(
            "from_sklearn converts scikit-learn's MLPClassifier and MLPRegressor, "
            f"not {type(fitted).__module__}.{type(fitted).__name__}."
        )
    check_is_fitted(fitted, "coefs_")
    record = deepcopy(vars(fitted))
    cls = MLPClassifier if isinstance(fitted, neural_network.MLPClassifier) else MLPRegressor
    model = cls(**{name: record[name] for name in cls().get_params() if name in record})
    record["_sparse_labels"] = getattr(record.get("_label_binarizer"), "sparse_input_", False)
    model._become(record, None)
    theirs, state = record.get("_optimizer"), resumed(model, None)
    names = ("velocities",) if model.solver == "sgd" else ("ms", "vs")
    if model.solver != "lbfgs" and all(hasattr(theirs, name) for name in names):
        found, network = vars(theirs), model._current_network()
        depth, activations = len(network.layers), [layer.activation for layer in network.dense]
        state.moments = [Network.of(found[n][:depth], found[n][depth:], activations) for n in names]
        state.step = found.get("t", 0)
        if model.solver == "sgd":
            state.learning_rate = float(found["learning_rate"])
        model._optimizer = state
    return model
