"""Gives an estimator its ``save`` method."""

import os
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from rosenblatt.estimators.loading import MODULES
from rosenblatt.model.files import write_model


class SavingMixin:
    """The estimator supplies ``_snapshot``, and a class method ``_restore`` that undoes it."""

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A description in JSON data, and named arrays."""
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
        write_model(path, kind, *self._snapshot())
