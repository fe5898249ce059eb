"""Turns an MLP classifier's labels into training targets."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target

from rosenblatt.tables.parts import LARGEST_WEIGHT


def classes_of(y: np.ndarray) -> np.ndarray:
    """The sorted labels, in their own type; for a multilabel target, its column numbers."""
    if y.ndim == 2:
        return np.arange(y.shape[1])
    kind = "multiclass" if y.dtype.kind in "iub" else type_of_target(y, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(
            f"Unknown label type: {kind}. A classifier needs classes: whole numbers, booleans or "
            "strings. For a quantity, use MLPRegressor."
        )
    return np.unique(y)


def indicators(y: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if not ((y == 0) | (y == 1)).all():
        raise ValueError(
            "Unknown label type: a target with several columns must hold only 0 and 1 "
            "(multilabel). Multioutput target data with other labels is not supported."
        )
    return np.ascontiguousarray(y, dtype)


def class_indices(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    try:
        order = np.argsort(classes).astype(np.int32)
        indices = order.take(np.searchsorted(classes[order], y), mode="clip")
        unknown = classes[indices] != y
    except TypeError:  # text among numbers
        unknown = np.array([label not in classes.tolist() for label in y.tolist()])
    if unknown.any():
        raise ValueError(
            f"`y` has classes not in `self.classes_`: {list(dict.fromkeys(y[unknown].tolist()))}. "
            f"The classes are {classes.tolist()}."
        )
    return indices


def class_weights(
    class_weight: Any, classes: np.ndarray, indices: np.ndarray, weight: np.ndarray | None
) -> np.ndarray:
    """A weight for each class. ``"balanced"`` gives each the same total among these rows."""
    if class_weight == "balanced":
        totals = np.bincount(indices, weight, len(classes))
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels = classes.tolist()
    strangers = [label for label in class_weight if label not in labels]
    # A fold of a search may lack a class, so a stranger is a mistake only if a class is unnamed.
    if strangers and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {strangers}, but the classes are {labels}.")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], float)
    if not ((weights >= 0) & (weights <= LARGEST_WEIGHT)).all():
        raise ValueError(
            f"class_weight must be at most {LARGEST_WEIGHT:g} and not negative, got {class_weight}."
        )
    return weights
