"""The user's own table, cut down to two columns and as many rows as a picture can show."""

from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from rosenblatt.interactive.calls import Call
from rosenblatt.plot import style
from rosenblatt.plot.plane import Columns, Plane, column_names, column_numbers
from rosenblatt.tables.names import find_column
from rosenblatt.tables.reading import read_table

MOST_ROWS = 1000
MOST_CLASSES = len(style.PALETTE)
# A menu of more columns is of no use.
_MOST_COLUMNS = 200


def two_columns(X: Any, y: Any, columns: Columns) -> tuple[NDArray[np.float64], NDArray]:
    """Return the points and targets that the playground takes from a table.

    Rows that lack one of the three values are left out. Of more than 1,000, a fixed random
    sample is kept.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
    columns : pair of names or positions

    Returns
    -------
    points : ndarray of shape (n_kept, 2)
    targets : ndarray of shape (n_kept,)
        Floats, or else text.
    """
    points = Plane(X, columns).points
    targets = _targets(y, len(points))
    rows = _sample(np.isfinite(points).all(axis=1) & targets.is_not_null().to_numpy())
    return points[rows], targets[rows].to_numpy()


class Table:
    """Columns and a target, as given. What is wrong with them is raised when they are used.

    ``imports`` and ``code`` are the lines of Python that define ``X`` and ``y``.
    """

    def __init__(self, X: Any, y: Any) -> None:
        self._X, self._y = X, y
        self.imports: list[str] = []
        self.code = ["# X and y are those that the playground was given."]
        self.target_name = str(getattr(y, "name", None) or "y")
        self._last: tuple[Columns, Any] = (None, None)

    @classmethod
    def read(cls, path: str, target: str, **options: Any) -> Self:
        """Read a file, with the options of `read_table`."""
        reading = Call(read_table, path, **options)
        frame = reading()
        name = frame.columns[find_column(target, frame.columns)]
        y = frame.drop_in_place(name)
        table = cls(frame, y)
        table.imports = [reading.imported()]
        table.code = [reading.assigned("X"), f"y = X.drop_in_place({name!r})"]
        return table

    @cached_property
    def _columns(self) -> Any:
        frame = nw.from_native(self._X, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return frame
        matrix = sparse.csc_array(self._X) if sparse.issparse(self._X) else np.asarray(self._X)
        if matrix.ndim != 2:
            raise ValueError(f"X must have rows and columns; its shape is {matrix.shape}.")
        return matrix

    @cached_property
    def _targets(self) -> pl.Series:
        return _targets(self._y, self.n_rows)

    @property
    def n_rows(self) -> int:
        return self._columns.shape[0]

    @cached_property
    def names(self) -> list[str]:
        return column_names(self._columns)

    @cached_property
    def regresses(self) -> bool:
        count = self._targets.drop_nulls().n_unique()
        if count < 2:
            raise ValueError(f"The target {self.target_name!r} has fewer than two values.")
        if count > MOST_CLASSES and not self._targets.dtype.is_numeric():
            raise ValueError(
                f"The target {self.target_name!r} has {count:,} classes, and the playground "
                f"shows at most {MOST_CLASSES}."
            )
        return count > MOST_CLASSES

    @cached_property
    def offered(self) -> list[int]:
        """The numeric columns that vary, with those that say most about the target first."""
        regresses, rows = self.regresses, _sample(self._targets.is_not_null().to_numpy())
        groups = np.unique(self._targets[rows].to_numpy(), return_inverse=True)[1]
        if regresses:
            groups = groups * MOST_CLASSES // (groups.max() + 1)
        shares = {}
        for index in range(len(self.names)):
            try:
                values = column_numbers(self._columns, index)[rows]
            except ValueError, TypeError:  # not numeric
                continue
            if len(np.unique(values[known := np.isfinite(values)])) > 1:
                shares[index] = _explained(values[known], groups[known]) * known.mean()
        if len(shares) < 2:
            raise ValueError(
                "The playground needs two numeric columns that vary, besides the target, and the "
                f"table has {len(shares)}."
            )
        return sorted(shares, key=lambda index: -shares[index])[:_MOST_COLUMNS]

    def rows(self, columns: tuple[int, int]) -> tuple[NDArray[np.float64], NDArray]:
        """`two_columns`, remembered, since every turn of a knob asks again."""
        if columns[0] == columns[1]:
            raise ValueError("Choose two different columns.")
        if self._last[0] != columns:
            self._last = columns, two_columns(self._columns, self._targets, columns)
        return self._last[1]

    def spelt(self, columns: tuple[int, int]) -> tuple[int | str, ...]:
        """The columns by name, where they have names that tell them apart."""
        named = isinstance(self._columns, nw.DataFrame) and len({*self.names}) == len(self.names)
        return tuple(self.names[index] for index in columns) if named else columns


def _targets(y: Any, n_rows: int) -> pl.Series:
    """Floats or text, and null where missing."""
    given = nw.from_native(y, series_only=True, pass_through=True)
    if not isinstance(y, pl.Series):
        cells = column_or_1d(np.asarray(y, dtype=object))
        missing = given.is_null().to_numpy() if isinstance(given, nw.Series) else cells != cells
        y = pl.Series(np.where(missing, np.array(None), cells).tolist(), strict=False)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows:,} rows, but y has {len(y):,}.")
    if y.dtype.is_nested() or y.dtype == pl.Object:
        raise ValueError(f"The target holds {y.dtype} cells, not classes or numbers.")
    if not y.dtype.is_numeric():
        return y.cast(pl.String)
    numbers = y.cast(pl.Float64)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _sample(usable: NDArray[np.bool_]) -> NDArray[np.intp]:
    rows = np.flatnonzero(usable)
    if len(rows) <= MOST_ROWS:
        return rows
    return np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False)


def _explained(values: NDArray, groups: NDArray) -> float:
    """The share of the variance of the values' ranks that lies between the groups."""
    ranks = pl.Series(values).rank().to_numpy()
    ranks = ranks - ranks.mean()
    between = np.bincount(groups, ranks) ** 2 / np.maximum(np.bincount(groups), 1)
    return float(between.sum() / (ranks @ ranks))
