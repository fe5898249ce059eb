"""Perceptrons and multilayer perceptrons for tables.

Public names are imported on first use, so that ``import rosenblatt`` loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rosenblatt.estimators.loading import load
    from rosenblatt.estimators.mlp import MLPClassifier, MLPRegressor, from_sklearn
    from rosenblatt.estimators.perceptron import Perceptron
    from rosenblatt.estimators.tabular import TabularClassifier, TabularRegressor
    from rosenblatt.estimators.tracing import trace
    from rosenblatt.interactive import playground
    from rosenblatt.tables.errors import TableWarning
    from rosenblatt.tables.reading import read_table
    from rosenblatt.tables.text import words

_HOMES = {
    "MLPClassifier": "estimators.mlp",
    "MLPRegressor": "estimators.mlp",
    "Perceptron": "estimators.perceptron",
    "TabularClassifier": "estimators.tabular",
    "TabularRegressor": "estimators.tabular",
    "TableWarning": "tables.errors",
    "from_sklearn": "estimators.mlp",
    "load": "estimators.loading",
    "playground": "interactive",
    "read_table": "tables.reading",
    "words": "tables.text",
    "trace": "estimators.tracing",
}
__all__ = [
    "MLPClassifier",
    "MLPRegressor",
    "Perceptron",
    "TableWarning",
    "TabularClassifier",
    "TabularRegressor",
    "from_sklearn",
    "load",
    "playground",
    "read_table",
    "trace",
    "words",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"rosenblatt.{_HOMES[name]}"), name)
    if name in ("dask", "datasets", "plot"):
        return import_module(f"rosenblatt.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("rosenblatt")
    raise AttributeError(f"module 'rosenblatt' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "dask", "datasets", "plot"]
