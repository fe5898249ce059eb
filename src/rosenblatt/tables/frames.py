"""Any table in memory, seen as named columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rosenblatt.tables.cells import Cells, is_from, to_cells
from rosenblatt.tables.names import check_distinct, positional_names

if TYPE_CHECKING:
    import polars as pl

_RESHAPE = (
    "Reshape your data with array.reshape(-1, 1) if it is one column, "
    "or array.reshape(1, -1) if it is one row."
)


@dataclass(frozen=True)
class Table:
    """A table whose columns are converted only when asked for."""

    names: list[str]
    named: bool
    n_rows: int
    column: Callable[[int], Any]
    numbers: np.ndarray | None = None  # the whole table, if it came as a plain array of them

    def cells(self, position: int, decimal: str = ".") -> Cells:
        return to_cells(self.names[position], self.column(position), decimal)


def open_table(table: Any) -> Table:
    """Take a pandas, Polars or Arrow table, an array, rows, or a dict of columns or of cells."""
    opened = table if isinstance(table, Table) else _open(table)
    shape = (opened.n_rows, len(opened.names))
    if shape[1] == 0 or shape[0] == 0:
        lack = "feature" if shape[0] else "sample"
        raise ValueError(
            f"The table has 0 {lack}(s) (shape={shape}) while a minimum of 1 is required."
        )
    check_distinct(opened.names)
    return opened


def as_frame(table: Any) -> pl.DataFrame:
    """Anything `open_table` takes, as a Polars frame. Columns of mixed types become text."""
    import polars as pl

    opened = open_table(table)
    if isinstance(table, pl.DataFrame):
        return table
    columns = (opened.cells(position) for position in range(len(opened.names)))
    return pl.DataFrame({cells.name: _as_series(cells) for cells in columns})


def _as_series(cells: Cells) -> pl.Series:
    import polars as pl

    if cells.form in ("text", "category"):
        return cells.text().cast(pl.String if cells.form == "text" else pl.Categorical)
    series = pl.Series(cells.name, np.ascontiguousarray(cells.values), nan_to_null=True)
    if cells.utc_offset is not None:
        return zoned(series, cells.utc_offset)
    return series.cast(pl.Boolean) if cells.form == "boolean" else series


def zoned(utc: pl.Series, utc_offset: int) -> pl.Series:
    """Times in UTC, shown at that offset if a time zone is named after it."""
    hours, rest = divmod(utc_offset, 3600)
    zone = f"Etc/GMT{-hours:+d}" if hours and not rest and -12 <= hours <= 14 else "UTC"
    return utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def _open(table: Any) -> Table:
    if is_from("polars", table, "DataFrame"):
        return Table(table.columns, True, table.height, table.to_series)
    if is_from("polars", table, "LazyFrame"):
        return _open(table.collect())
    if is_from("pandas", table, "DataFrame"):
        labels = table.columns.tolist()
        named = labels != list(range(len(labels)))
        names = list(map(str, labels)) if named else positional_names(len(labels))
        return Table(names, named, len(table), lambda position: table[labels[position]])
    if is_from("pandas", table, "Series") and (row := series_row(table)) is not None:
        return _open_dict({name: [cell] for name, cell in row.items()})
    if is_from("pyarrow", table, "Table", "RecordBatch"):
        return Table(table.column_names, True, table.num_rows, table.column)
    if isinstance(table, list | tuple):
        return _open_rows(table)
    if hasattr(table, "nnz"):
        raise TypeError(
            "A sparse matrix is not supported as a table. Use MLPClassifier or MLPRegressor, "
            "which take sparse input, or pass X.toarray()."
        )
    if isinstance(table, Mapping):
        return _open_dict(table)
    if isinstance(table, str | bytes) or hasattr(table, "__fspath__"):
        raise ValueError(f"Expected a table, not {table!r}. To read a file, use read_table(path).")
    if not hasattr(table, "__array__") and hasattr(table, "__arrow_c_stream__"):
        import polars as pl

        return _open(pl.DataFrame(table))
    return _open_array(table if np.ma.isMaskedArray(table) else np.asarray(table))


def series_row(series: Any) -> dict[str, Any] | None:
    """A pandas Series as one row. None unless its labels are names: it may well be a column."""
    row = dict(zip(series.index.tolist(), series.tolist(), strict=True))
    return row if len(row) == len(series) and set(map(type, row)) == {str} else None


def _open_array(array: np.ndarray) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _open_dict({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise ValueError(f"Expected a 2D table, got a {array.ndim}D array instead. {_RESHAPE}")
    names = positional_names(array.shape[1])
    numbers = array if type(array) is np.ndarray and array.dtype.kind in "fiu" else None
    return Table(names, False, len(array), lambda position: array[:, position], numbers)


def _is_sequence(value: Any) -> bool:
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, str | bytes | Mapping)


def _open_dict(table: Mapping[Any, Any]) -> Table:
    names, columns = list(map(str, table)), list(table.values())
    if not all(map(_is_sequence, columns)):
        columns = [[cell] for cell in columns]
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise ValueError(
                f"Column {name!r} has {len(column)} rows, but {names[0]!r} has {len(columns[0])}."
            )
    return Table(names, True, len(columns[0]) if columns else 1, columns.__getitem__)


def _open_rows(rows: Sequence[Any]) -> Table:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        return Table(
            list(map(str, keys)), True, len(rows), lambda at: [row.get(keys[at]) for row in rows]
        )
    if not all(map(_is_sequence, rows)):
        raise ValueError(f"Expected a 2D table, got a 1D list instead. {_RESHAPE}")
    width = len(rows[0]) if rows else 0
    for position, row in enumerate(rows):
        if len(row) != width:
            raise ValueError(f"Row {position} has {len(row)} cells, but row 0 has {width}.")
    columns = list(zip(*rows, strict=True))
    return Table(positional_names(width), False, len(rows), columns.__getitem__)
