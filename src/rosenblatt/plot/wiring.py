"""The geometry of a network diagram: where its units stand, and what its ends are called."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from rosenblatt.inspection.pipelines import split_pipeline


class Wiring:
    """A model's layers as columns of units. Column ``depth`` stands at ``x = depth``.

    Attributes
    ----------
    weights : list of ndarray of shape (fan_in, fan_out)
    biases : list of ndarray of shape (fan_out,)
    widths : list of int
        Units in each column, from the inputs to the outputs.
    heights : list of ndarray
        Where each column's units stand, from 1 at the top to 0.
    """

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        self._front, model = split_pipeline(model)
        self._model = model
        if hasattr(model, "coefs_"):
            self.weights, self.biases = list(model.coefs_), list(model.intercepts_)
        elif hasattr(model, "coef_"):
            coef = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
            self.weights, self.biases = [np.atleast_2d(coef).T], [np.atleast_1d(model.intercept_)]
        else:
            raise ValueError(f"A {type(model).__name__} has no coefs_ or coef_ to draw.")
        self.widths = [len(self.weights[0]), *(len(bias) for bias in self.biases)]
        self.heights = [1 - (np.arange(width) + 0.5) / width for width in self.widths]

    @property
    def largest(self) -> float:
        """The size of the weight or bias that is drawn strongest."""
        return max(abs(array).max() for array in (*self.weights, *self.biases)) or 1.0

    @property
    def kinds(self) -> list[str]:
        """A caption for each column."""
        return ["input", *(f"hidden {depth}" for depth in range(1, len(self.weights))), "output"]

    def number_place(self, depth: int, within: tuple[float, float] = (0.18, 0.82)) -> float:
        """Return how far along a layer's lines, from 0 to 1, they are furthest apart."""
        left, right = (end.ravel() for end in np.meshgrid(*self.heights[depth : depth + 2]))
        places = np.linspace(*within, 65)
        crossings = np.sort(left + places[:, None] * (right - left))
        return float(places[np.diff(crossings).min(axis=1, initial=1).argmax()])

    def input_names(self, columns: Sequence[str] | None = None) -> Sequence[str]:
        """Name the first column's units. ``columns`` are the last estimator's inputs."""
        columns = self._columns() if columns is None else columns
        if (feature_map := getattr(self._model, "feature_map_", None)) is None:
            return columns
        if hasattr(feature_map, "names"):
            return feature_map.names(columns)
        return _numbered("φ", self.widths[0])

    def output_names(self) -> Sequence[Any]:
        """Name the last column's units."""
        count = self.widths[-1]
        multilabel = count > 1 and getattr(self._model, "out_activation_", "") == "logistic"
        if hasattr(self._model, "classes_") and not multilabel:
            # The one output of a two-class model stands for the second class.
            return self._model.classes_[-count:]
        return _numbered("y", count)

    def _columns(self) -> Sequence[str]:
        if self._front is None:
            return _given_names(self._model, self.widths[0])
        try:
            return self._front.get_feature_names_out(_given_names(self._front, 0))
        except AttributeError, ValueError:  # a transformer that does not name what it makes
            return _given_names(self._model, self.widths[0])


def short(value: float) -> str:
    """Write a weight in a few characters."""
    return (
        f"{value:.2f}" if 0.01 <= abs(value) < 10 else f"{value:.{3 if abs(value) >= 10 else 1}g}"
    )


def _given_names(model: Any, count: int) -> Sequence[str]:
    numbered = _numbered("x", getattr(model, "n_features_in_", count))
    return getattr(model, "feature_names_in_", numbered)


def _numbered(letter: str, count: int) -> list[str]:
    return [f"{letter}{index + 1}" for index in range(count)]
