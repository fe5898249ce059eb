"""Reads a saved model of any kind."""

import os
from importlib import import_module
from typing import Any

import numpy as np

from rosenblatt.maths.heads import ClassScores, Head, Labels, Probabilities, Quantities
from rosenblatt.model.packing import read_state, unusable
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.names import positional_names
from rosenblatt.tables.predicting import RawPredictor, TablePredictor

# A file can name only these classes, so loading one runs no code of its choosing.
MODULES = {
    "MLPClassifier": "mlp",
    "MLPRegressor": "mlp",
    "Perceptron": "perceptron",
    "TabularClassifier": "tabular",
    "TabularRegressor": "tabular",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that ``save`` wrote.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    estimator
        Ready to predict, or to continue training.
    """
    return _estimator(path, *read_state(path))


def _estimator(path: str | os.PathLike[str], kind: str, state: dict[str, Any]) -> Any:
    if kind not in MODULES:
        raise ValueError(f"{path} holds a model of the unknown kind {kind!r}. Upgrade Rosenblatt.")
    cls = getattr(import_module(f"rosenblatt.estimators.{MODULES[kind]}"), kind)
    with unusable(path, kind):
        return cls(**state["parameters"])._restore(state)


def load_predictor(path: str | os.PathLike[str], n_jobs: int | None = None) -> RawPredictor:
    """Any saved model, for raw tables. A table model opens without scikit-learn's slow import."""
    kind, state = read_state(path)
    if "model" not in state:
        return ArrayPredictor(_estimator(path, kind, state).set_params(n_jobs=n_jobs))
    with unusable(path, kind):
        return TablePredictor(state["model"], kind, n_jobs)


class ArrayPredictor(RawPredictor):
    """An MLP or a perceptron, which takes columns of numbers without gaps."""

    takes_gaps = False

    def __init__(self, fitted: Any) -> None:
        named = vars(fitted).pop("feature_names_in_", None)  # the schema takes over the matching
        names = positional_names(fitted.n_features_in_) if named is None else list(named)
        schema = Schema(tuple(Column(name, "number") for name in names), named is not None)
        head: Head
        if hasattr(fitted, "coef_"):
            head, self._outputs = ClassScores(fitted.classes_), fitted.decision_function
        elif not hasattr(fitted, "classes_"):
            ones = np.ones(fitted.n_outputs_)
            head, self._outputs = Quantities(0 * ones, ones), fitted.predict
        else:
            head = (
                Labels(np.arange(2)) if fitted._is_multilabel() else Probabilities(fitted.classes_)
            )
            self._outputs = fitted.predict_proba
        super().__init__(type(fitted).__name__, schema, head, {})
        matrices = getattr(fitted, "coefs_", None) or [fitted.coef_.T]
        self.shapes = [[matrices[0].shape[0], *(matrix.shape[1] for matrix in matrices)]]

    def from_features(self, features: np.ndarray, n_jobs: int | None = None) -> np.ndarray:
        outputs = self._outputs(features).reshape(len(features), -1)
        lone_score = type(self.head) is ClassScores and outputs.shape[1] == 1
        return np.pad(outputs, [(0, 0), (1, 0)]) if lone_score else outputs
