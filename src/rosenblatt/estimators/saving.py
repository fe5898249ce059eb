"""Gives an estimator its ``save`` and ``to_onnx`` methods."""

import os
from typing import Any

from sklearn.utils.validation import check_is_fitted

from rosenblatt.estimators.loading import MODULES
from rosenblatt.export.graph import Graph
from rosenblatt.model.packing import write_state


class SavingMixin:
    """The estimator supplies ``_graph``, ``_snapshot``, and ``_restore``."""

    get_params: Any

    def _graph(self) -> Graph:
        raise NotImplementedError

    def _snapshot(self) -> dict[str, Any]:
        """The fitted state, as plain data and parts of `rosenblatt.model`."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to a safetensors file, which `rosenblatt.load` reads.

        The file holds plain data only. An existing one is replaced once the new one is complete.

        Parameters
        ----------
        path : str or path-like
        """
        check_is_fitted(self)
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in MODULES)
        write_state(path, kind, {"parameters": self.get_params(deep=False), **self._snapshot()})

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, with all its preprocessing, as an ONNX graph.

        This needs the ``onnx`` extra. An existing file is replaced once the new one is complete.
        An array model's input is ``X``, and a table model has one for each column that it uses.
        The outputs are ``label`` and ``probabilities`` (a perceptron's ``scores``), or
        ``prediction``.

        Parameters
        ----------
        path : str or path-like
        """
        check_is_fitted(self)
        from rosenblatt.export.writing import write_onnx

        write_onnx(path, self._graph(), type(self).__name__)
