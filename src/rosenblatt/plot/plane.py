"""Two columns of a table as a plane, on which a model of all the columns can be evaluated."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import sparse

from rosenblatt.plot.style import literal

Columns = Sequence[int | str] | None

# The grid reaches a model in blocks of about this many cells, however wide the table is.
_BLOCK_CELLS = 4_000_000


class Plane:
    """The slice through ``X`` along two columns, with each other column at its typical value.

    Attributes
    ----------
    points : ndarray of shape (n_samples, 2)
    names : list of two str
    limits : ndarray of shape (2, 2)
        For each of the two columns, the lowest and highest value shown.
    """

    def __init__(self, X: Any, columns: Columns) -> None:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        self._frame = frame if isinstance(frame, nw.DataFrame) else None
        if self._frame is None:
            self._matrix: Any = sparse.csc_array(X) if sparse.issparse(X) else np.asarray(X)
            if self._matrix.ndim != 2:
                raise ValueError(f"X must have rows and columns; its shape is {np.shape(X)}.")
        self.all_names = column_names(X)
        self._chosen = _choose(columns, self.all_names)
        self.names = [self.all_names[index] for index in self._chosen]
        self.points = np.column_stack([self._numbers(index) for index in self._chosen])
        seen = self.points[np.isfinite(self.points).all(axis=1)]
        if not len(seen):
            raise ValueError(f"No row has a number in both of {self.names}.")
        low, high = seen.min(axis=0), seen.max(axis=0)
        margin = np.where(high > low, 0.08 * (high - low), np.maximum(0.5, 0.01 * abs(low)))
        self.limits = np.column_stack([low - margin, high + margin])

    def label(self, ax: Axes) -> None:
        """Give ``ax`` the names and the limits of the two columns."""
        ax.set(xlabel=literal(self.names[0]), xlim=self.limits[0])
        ax.set(ylabel=literal(self.names[1]), ylim=self.limits[1])
        ax.locator_params(nbins=6)

    @property
    def caveat(self) -> str:
        """A line for the title, where the picture is a slice through more columns."""
        return "\n(other columns at their typical values)" if len(self.all_names) > 2 else ""

    def grid(self, side: int) -> NDArray[np.float64]:
        """Return points that fill the limits, by rows from the bottom: shape (side, side, 2)."""
        ticks = (np.linspace(low, high, side) for low, high in self.limits)
        return np.stack(np.meshgrid(*ticks), axis=-1)

    def evaluate(self, function: Callable[[Any], Any], side: int) -> tuple[NDArray, ...]:
        """Apply a function of whole rows to a grid of ``side`` by ``side`` points.

        Returns the grid's two coordinates and the values, each of shape ``(side, side, ...)``.
        """
        mesh = self.grid(side)
        grid = mesh.reshape(-1, 2)
        rows = self._array_rows() if self._frame is None else self._frame_rows(self._frame)
        block = max(1, _BLOCK_CELLS // len(self.all_names))
        values = np.concatenate(
            [function(rows(grid[start : start + block])) for start in range(0, len(grid), block)]
        )
        return mesh[..., 0], mesh[..., 1], values.reshape(side, side, *values.shape[1:])

    def _numbers(self, index: int) -> NDArray[np.float64]:
        return column_numbers(self._matrix if self._frame is None else self._frame, index)

    def _array_rows(self) -> Callable[[NDArray], Any]:
        if sparse.issparse(self._matrix):
            typical = np.zeros(self._matrix.shape[1])
            # A column that is mostly zeros has a median of zero.
            for index in np.flatnonzero(2 * np.diff(self._matrix.indptr) >= len(self.points)):
                typical[index] = np.median(self._numbers(int(index)))
        else:
            typical = np.nanmedian(self._matrix.astype(float, copy=False), axis=0)

        def rows(grid: NDArray) -> NDArray:
            filled = np.tile(typical, (len(grid), 1))
            filled[:, self._chosen] = grid
            return filled

        return rows

    def _frame_rows(self, frame: nw.DataFrame[Any]) -> Callable[[NDArray], Any]:
        typical = [_typical_cell(column) for column in frame.iter_columns()]
        backend = nw.get_native_namespace(frame)

        def rows(grid: NDArray) -> Any:
            first = np.zeros(len(grid), dtype=int)
            filled = {cell.name: nw.maybe_reset_index(cell[first]) for cell in typical}
            for index, values in zip(self._chosen, grid.T, strict=True):
                name = frame.columns[index]
                filled[name] = nw.new_series(name, values.copy(), backend=backend)
            return nw.from_dict(filled, backend=backend).to_native()

        return rows


def column_names(X: Any) -> list[str]:
    """Return a frame's column names, or x1, x2, ... for an array."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return [str(name) for name in frame.columns]
    return [f"x{index + 1}" for index in range(np.shape(X)[1])]


def column_numbers(X: Any, index: int) -> NDArray[np.float64]:
    """Return a column of a frame, an array or a sparse matrix, with NaN where it is missing."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        column = X[:, [index]]
        return (column.toarray() if sparse.issparse(column) else column).ravel().astype(float)
    series = frame[:, index]
    if not (series.dtype.is_numeric() or series.dtype == nw.Boolean):
        raise ValueError(f"Column {series.name!r} cannot be an axis: it is not numeric.")
    return series.cast(nw.Float64).to_numpy()


def _typical_cell(column: nw.Series[Any]) -> nw.Series[Any]:
    """Return the middle number or the commonest other value, keeping the column's type."""
    present = column.drop_nulls()
    if not len(present):
        return column.head(1)
    if column.dtype.is_numeric():
        return present.sort()[[len(present) // 2]]
    return present.mode().sort().head(1)


def _choose(columns: Columns, names: list[str]) -> list[int]:
    if columns is None and len(names) == 2:
        return [0, 1]
    if len(names) < 2:
        raise ValueError(f"A picture needs two columns, and X has {len(names)}.")
    if columns is None or isinstance(columns, str | int) or len(columns) != 2:
        raise ValueError(
            f"X has {len(names)} columns. Choose two by name or position, "
            f"such as columns=({names[0]!r}, {names[1]!r})."
        )
    chosen = []
    for column in columns:
        if isinstance(column, Integral) and -len(names) <= int(column) < len(names):
            chosen.append(int(column) % len(names))
        elif column in names:
            chosen.append(names.index(str(column)))
        else:
            raise ValueError(f"X has no column {column!r} among its {len(names)}: {names[:20]}.")
    if chosen[0] == chosen[1]:
        raise ValueError(f"columns={columns!r} names the same column twice.")
    return chosen
