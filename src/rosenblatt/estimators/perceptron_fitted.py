"""What a fitted perceptron can do without training: predict and be saved."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from rosenblatt.backends.cpu.perceptron.units import Course, Weights
from rosenblatt.estimators.explaining import ExplainingMixin
from rosenblatt.estimators.feature_maps import NAMED_MAPS, apply_map
from rosenblatt.estimators.guards import checked_sparse
from rosenblatt.estimators.parameters import BaseEstimator
from rosenblatt.estimators.saving import SavingMixin
from rosenblatt.export.arrays import perceptron_graph
from rosenblatt.export.graph import Graph
from rosenblatt.training.perceptron import predict_codes

FLOATS = (np.float64, np.float32)
_FEW_CELLS = 100_000

_RECORDS = (
    *("classes_", "n_features_in_", "feature_names_in_", "n_iter_", "t_", "converged_"),
    *("criterion_curve_", "mistakes_curve_", "validation_scores_", "_checksum"),
    *("coef_history_", "intercept_history_"),
)


class FittedPerceptron(ClassifierMixin, ExplainingMixin, SavingMixin, BaseEstimator):
    classes_: NDArray
    coef_: Any
    intercept_: NDArray
    feature_map_: Any
    criterion_curve_: list[float]
    mistakes_curve_: list[int]
    coef_history_: NDArray | None
    intercept_history_: NDArray | None
    # Where training stands, if `coef_` is an average or comes from the pocket, and a checksum of
    # `coef_` and `intercept_` as training left them.
    _course: Course | None
    _checksum: int | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def decision_function(self, X: Any) -> NDArray[np.floating]:
        """Return the scores w·φ(x).

        Parameters
        ----------
        X : array, sparse matrix or numeric data frame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) for two classes, and otherwise (n_samples, n_classes)
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> NDArray:
        """Return the class of each row of ``X``, an array of shape (n_samples, n_features)."""
        codes = predict_codes(self._scores(X))
        return self.classes_[codes]

    def sparsify(self) -> Self:
        """Make ``coef_`` a CSR matrix, which is smaller once a penalty has left mostly zeros."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make ``coef_`` an array again."""
        check_is_fitted(self)
        self.coef_ = self._weights().coef
        return self

    def _is_plain(self, X: Any) -> bool:
        """Whether a small X needs none of the usual checks, which cost more than its scores."""
        return (
            type(X) is np.ndarray
            and X.dtype in FLOATS
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and 0 < X.size <= _FEW_CELLS
            and not hasattr(self, "feature_names_in_")
            and bool(np.isfinite(X).all())
        )

    def _features(self, X: Any) -> Any:
        if not (hasattr(self, "coef_") and self._is_plain(X)):
            check_is_fitted(self)
            X = checked_sparse(X)
            X = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        return apply_map(getattr(self, "feature_map_", None), X)

    def _scores(self, X: Any) -> NDArray[np.floating]:
        features = self._features(X)
        coef = self.coef_ if sparse.issparse(self.coef_) else np.atleast_2d(self.coef_)
        scores = features @ coef.T
        return (scores.toarray() if sparse.issparse(scores) else scores) + self.intercept_

    def _weights(self) -> Weights:
        coef = self.coef_.toarray() if sparse.issparse(self.coef_) else self.coef_
        return Weights(np.atleast_2d(coef), np.atleast_1d(self.intercept_))

    def _graph(self) -> Graph:
        feature_map = getattr(self, "feature_map_", None)
        if feature_map is not None and type(feature_map) not in NAMED_MAPS.values():
            raise ValueError(
                "This feature_map is code, which cannot be exported to ONNX. Use "
                'feature_map="polynomial" or "rbf", or map the rows before the perceptron.'
            )
        arrays = vars(feature_map) if feature_map else {}
        return perceptron_graph(*self._weights(), self.classes_, **arrays)

    def _snapshot(self) -> dict[str, Any]:
        record, names = vars(self), {kind: name for name, kind in NAMED_MAPS.items()}
        feature_map, course = self.feature_map_, self._course
        if feature_map is not None and type(feature_map) not in names:
            raise ValueError(
                "This feature_map is code, and a model file holds plain data only. Use "
                'feature_map="polynomial" or "rbf", or keep the model with pickle.'
            )
        parts = {"weights": self._weights(), "latest": course and course.latest}
        parts["mean"] = course and course.mean
        return {name: weights and weights._asdict() for name, weights in parts.items()} | {
            "fitted": {name: record[name] for name in _RECORDS if name in record},
            "map": feature_map and {name: np.asarray(v) for name, v in vars(feature_map).items()},
            "map_name": names.get(type(feature_map)),
            "steps": course and course.steps,
        }

    def _restore(self, saved: dict[str, Any]) -> Self:
        self.__dict__.update({n: saved["fitted"][n] for n in _RECORDS if n in saved["fitted"]})
        self.coef_, self.intercept_ = Weights(**saved["weights"])
        arrays = {name: array[()] for name, array in (saved["map"] or {}).items()}
        self.feature_map_ = saved["map_name"] and NAMED_MAPS[saved["map_name"]](**arrays)
        latest, mean = (saved[name] and Weights(**saved[name]) for name in ("latest", "mean"))
        self._course = Course(latest, mean, saved["steps"]) if latest else None
        units = len(self.classes_) if len(self.classes_) > 2 else 1
        mapped = apply_map(self.feature_map_, np.zeros((1, self.n_features_in_))).shape[1]
        for coef, intercept in filter(None, (self._weights(), latest, mean)):
            if (coef.shape, intercept.shape) != ((units, mapped), (units,)):
                raise ValueError("its weights do not match its classes and features")
        return self
