"""Reads a saved model of any kind."""

import os
from importlib import import_module
from typing import Any

from rosenblatt.model.files import read_model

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
        Ready to predict, or to carry on training.
    """
    kind, meta, arrays = read_model(path)
    if kind not in MODULES:
        raise ValueError(f"{path} holds a model of the unknown kind {kind!r}. Upgrade Rosenblatt.")
    cls = getattr(import_module(f"rosenblatt.estimators.{MODULES[kind]}"), kind)
    try:
        return cls._restore(meta, arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold a usable {kind}: {error}") from error
