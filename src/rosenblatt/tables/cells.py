"""One column of any library, as a NumPy array.

Arrays, pandas frames and Arrow tables get here without Polars, whose threads do not survive a fork.
"""

import datetime
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from rosenblatt.model.schema import REST, Kind, Spelling
from rosenblatt.tables import dates
from rosenblatt.tables.calendar import summer_offset
from rosenblatt.tables.numbers import read_number
from rosenblatt.tables.odd import NO_ROWS, Findings, infinite_rows
from rosenblatt.tables.words import MISSING, as_text, is_missing

if TYPE_CHECKING:
    import polars as pl

_NUMBERS = (int, float, Decimal, np.integer, np.floating)
_NESTED = (list, tuple, set, frozenset, Mapping, np.ndarray)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)


@dataclass(frozen=True)
class Cells:
    """A column, by its `form`.

    - number: integers, or floats with NaN where missing; boolean: likewise, 0 and 1.
    - date: ``datetime64[us]``, in UTC if `utc_offset` is known, else on an unnamed clock.
    - text, or category where the library's type says so: positions in `labels`. Labels may
      repeat or be unused, and the empty one is missing.

    Numbers that were read from text may have a `rest`: what else each cell held.
    """

    name: str
    form: Literal["number", "boolean", "date", "text", "category"]
    values: np.ndarray
    labels: Sequence[str] = field(default=())
    utc_offset: int | None = None
    rest: Cells | None = None

    def as_labels(self) -> Cells:
        """The same column in the form of a category."""
        if self.form in ("text", "category"):
            return self
        distinct, positions = np.unique(self.values, return_inverse=True)
        values = distinct.tolist()
        if self.form == "boolean":
            values = [None if value != value else bool(value) for value in values]
        return Cells(self.name, "category", positions, [as_text(value) for value in values])

    def seconds(self, utc_offset: int) -> np.ndarray:
        """Dates as seconds since 1970 UTC, taking those without a zone to be at `utc_offset`."""
        shift = utc_offset * 10**6 if self.utc_offset is None else 0
        return np.where(np.isnat(self.values), np.nan, (self.values.view(np.int64) - shift) / 1e6)

    def text(self) -> pl.Series:
        """Text cells as a Polars series, null where missing."""
        import polars as pl

        name = self.name.lstrip("^") if self.name.endswith("$") else self.name
        labels = pl.Series(name, [label or None for label in self.labels], pl.String)
        return labels.gather(self.values)

    def measured(self, kind: Kind, spelling: Spelling) -> tuple[Cells, Findings]:
        """The column as numbers or dates, each distinct text read once; and its odd cells."""
        cells, rows = self, NO_ROWS
        if self.form in ("text", "category"):
            cells, odd = self._as_dates(spelling) if kind == "date" else self._as_numbers(spelling)
            rows = np.flatnonzero(np.take(odd, self.values)) if any(odd) else rows
        elif kind == "date" and self.form == "number" and spelling.date_numbers:
            cells = Cells(self.name, "date", dates.from_numbers(self.values, spelling.date_numbers))
            rows = np.flatnonzero(np.isnat(cells.values) & (self.values == self.values))
        infinite = infinite_rows(cells.values)
        return cells, Findings(self.name, kind, spelling, rows, infinite, self._text_at)

    def _as_numbers(self, spelling: Spelling) -> tuple[Cells, list[bool]]:
        values, rests = zip(*(read_number(text, spelling) for text in self.labels), strict=True)
        odd, rest = list(map(bool, rests)), None
        if any(odd):
            rest = _factorized(self.name, list(rests), ".")
            rest = replace(rest, values=rest.values[self.values])
        return Cells(self.name, "number", np.array(values)[self.values], rest=rest), odd

    def _as_dates(self, spelling: Spelling) -> tuple[Cells, list[bool]]:
        missing = MISSING.union(spelling.missing)
        texts = ["" if text.lower() in missing else text for text in self.labels]
        times = dates.read_dates(texts, spelling)
        odd = (np.isnat(times) & np.fromiter(map(bool, texts), bool, len(texts))).tolist()
        return Cells(self.name, "date", times[self.values], utc_offset=spelling.utc_offset), odd

    def _text_at(self, row: int) -> str:
        return self.labels[self.values[row]] if self.labels else as_text(self.values[row])


def is_from(library: str, value: Any, *types: str) -> bool:
    """`isinstance` that imports nothing: a library not yet loaded made no value."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, t) for t in types))


def to_cells(name: str, column: Any, decimal: str = ".") -> Cells:
    """Convert a series, array or list. Numbers among text are written with `decimal`."""
    if is_from("polars", column, "Series"):
        return _from_polars(name, column)
    if is_from("pandas", column, "Series", "Index", "Categorical"):
        return _from_pandas(name, column, decimal)
    if is_from("pyarrow", column, "Array", "ChunkedArray"):
        return _from_arrow(name, column, decimal)
    if isinstance(column, np.ndarray):
        return _from_numpy(name, column, decimal)
    return _from_objects(name, list(column), decimal)


def _nested(name: str, what: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} holds nested cells ({what}). Spread it over columns, or ignore it."
    )


def _from_numpy(name: str, array: np.ndarray, decimal: str) -> Cells:
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers.")
    if array.ndim != 1:
        raise _nested(name, f"an array of shape {array.shape}")
    if np.ma.isMaskedArray(array):
        return _from_objects(name, array.tolist(), decimal)
    if kind in "iuf":
        return Cells(name, "number", array)
    if kind == "b":
        return Cells(name, "boolean", array.astype(np.float64))
    if kind == "M":
        return Cells(name, "date", array.astype("datetime64[us]"))
    if kind == "m":
        return Cells(name, "number", array / np.timedelta64(1, "s"))
    return _from_objects(name, array.tolist(), decimal)


def _from_pandas(name: str, column: Any, decimal: str) -> Cells:
    dtype = column.dtype
    is_text = dtype.type is str or (
        dtype.kind == "O" and sys.modules["pandas"].api.types.infer_dtype(column) == "string"
    )
    if isinstance(dtype, np.dtype) and not is_text:
        return _from_numpy(name, column.to_numpy(), decimal)
    array = getattr(column, "array", column)
    if dtype.name == "category":
        return _labelled(name, "category", array.codes, array.categories.tolist(), decimal)
    if is_text:
        codes, distinct = array.factorize()
        return _labelled(name, "text", codes, distinct.tolist(), decimal)
    if dtype.kind in "fb":
        values = array.to_numpy(dtype=np.float64, na_value=np.nan)
        return Cells(name, "boolean" if dtype.kind == "b" else "number", values)
    if getattr(dtype, "tz", None) is not None:
        utc, local = (
            times.to_numpy().astype("datetime64[us]")
            for times in (array.tz_convert(None), array.tz_localize(None))
        )
        return _zoned(name, utc, local)
    if dtype.name.startswith("period"):
        return _from_numpy(name, array.to_timestamp().to_numpy(), decimal)
    return _from_objects(name, array.tolist(), decimal)


def _from_arrow(name: str, column: Any, decimal: str) -> Cells:
    import pyarrow as pa
    import pyarrow.compute

    types, dtype = pa.types, column.type
    if types.is_dictionary(dtype):
        return replace(
            _from_arrow(name, column.cast(dtype.value_type), decimal).as_labels(), form="category"
        )
    if types.is_string(dtype) or types.is_large_string(dtype):
        distinct = column.drop_null().unique()
        codes = pa.compute.index_in(column, distinct).fill_null(-1).to_numpy()
        return _labelled(name, "text", codes, distinct.to_pylist(), decimal)
    if types.is_timestamp(dtype) and dtype.tz:
        both = (column, pa.compute.local_timestamp(column))
        return _zoned(name, *(np.asarray(times).astype("datetime64[us]") for times in both))
    if types.is_nested(dtype):
        raise _nested(name, dtype)
    values = np.asarray(column)
    # Beside a null, integers become floats, which would merge long codes.
    if types.is_integer(dtype) and column.null_count and (np.abs(values) > 2**53).any():
        return _from_objects(name, column.to_pylist(), decimal)
    return _from_numpy(name, values, decimal)


def _labelled(name: str, form: Any, codes: np.ndarray, values: list[Any], decimal: str) -> Cells:
    """Cells from positions in `values`, where -1 is missing."""
    labels = ["", *(as_text(value, decimal) for value in values)]
    return Cells(name, form, np.add(codes, 1, dtype=np.intp), labels)


def _zoned(name: str, utc: np.ndarray, local: np.ndarray) -> Cells:
    offsets = (local - utc)[~np.isnat(utc)] // np.timedelta64(1, "s")
    return Cells(name, "date", utc, utc_offset=summer_offset(offsets))


def _from_polars(name: str, series: pl.Series) -> Cells:
    import polars as pl

    # Polars takes a name like ^a$ for a pattern.
    series, dtype = series.alias(""), series.dtype
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return _from_polars_text(name, series)
    if isinstance(dtype, pl.Struct) and series.struct.fields == ["number", REST]:
        number, rest = (_from_polars(name, part) for part in series.struct.unnest())
        return replace(number, rest=rest)  # as `typed_column` gives them
    if dtype.is_nested():
        raise _nested(name, dtype)
    if dtype.is_integer() and series.has_nulls() and (series.cast(pl.Float64).abs() > 2**53).any():
        return _from_objects(name, series.to_list(), ".")
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        exact = (
            dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128) and not series.has_nulls()
        )
        values = (series if exact else series.cast(pl.Float64)).to_numpy()
        return Cells(name, "boolean" if dtype == pl.Boolean else "number", values)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        utc, local = (
            times.to_numpy().astype("datetime64[us]")
            for times in (series, series.dt.replace_time_zone(None))
        )
        return _zoned(name, utc, local)
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _from_numpy(name, series.to_numpy(), ".")
    return _from_objects(name, series.to_list(), ".")


def _from_polars_text(name: str, series: pl.Series) -> Cells:
    import polars as pl

    form: Any = "text" if series.dtype == pl.String else "category"
    known = None if form == "text" else _categories(series.dtype)
    # Categoricals share their categories by default, so these may outnumber the cells by far.
    if known is None or len(known) > len(series) + 1000:
        series = series.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
        known = _categories(series.dtype)
    labels = [*map(as_text, known.to_list()), ""]
    codes = series.to_physical()
    codes = codes.cast(pl.UInt32).fill_null(len(labels) - 1) if codes.has_nulls() else codes
    return Cells(name, form, codes.to_numpy(), labels)


def _categories(dtype: Any) -> pl.Series:
    categories = dtype.categories
    return categories.to_series() if hasattr(categories, "to_series") else categories


def microseconds(moment: datetime.date, utc_offset: int = 0) -> int:
    """Microseconds since 1970 UTC, taking a moment without a zone to be at `utc_offset`."""
    if not isinstance(moment, datetime.datetime):
        return ((moment.toordinal() - _EPOCH.toordinal()) * 86_400 - utc_offset) * 10**6
    zone = moment.utcoffset()
    shift = utc_offset * 10**6 if zone is None else zone // _MICROSECOND
    clock = datetime.datetime.combine(moment.date(), moment.time())
    return (clock - _EPOCH) // _MICROSECOND - shift


def _from_objects(name: str, values: list[Any], decimal: str) -> Cells:
    types = set(map(type, values))
    if str in types and types <= {str, float, type(None)}:
        return _factorized(name, values, decimal)
    for kind in types:
        if issubclass(kind, _NESTED):
            raise _nested(name, kind.__name__)
        if issubclass(kind, complex | np.complexfloating):
            return _from_numpy(name, np.array([1j]), decimal)
    if types == {float}:
        return Cells(name, "number", np.array(values))
    values = [None if is_missing(value) else value for value in values]
    types = set(map(type, values)) - {type(None)}

    def only(*bases: type) -> bool:
        return all(issubclass(kind, bases) for kind in types)

    if only(bool, np.bool_):
        return Cells(name, "boolean" if types else "number", np.array(values, dtype=np.float64))
    if only(datetime.timedelta, datetime.time, np.timedelta64):
        return Cells(name, "number", np.array([_span(value) for value in values]))
    if only(*_NUMBERS, np.bool_):
        numbers = np.array(values, dtype=np.float64)
        # Long integers are codes more often than amounts, and a float would merge them.
        if not (only(int, np.integer) and (np.abs(numbers) >= 2**53).any()):
            return Cells(name, "number", numbers)
    if only(np.datetime64):
        return Cells(name, "date", np.array(values, dtype="datetime64[us]"))
    if only(datetime.date) and (cells := _from_dates(name, values)):
        return cells
    # As keys, 1 and True would be one level.
    return _factorized(
        name, [v if type(v) is str else as_text(v, decimal) for v in values], decimal
    )


def _factorized(name: str, values: list[Any], decimal: str) -> Cells:
    positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(positions.__getitem__, values), np.intp, len(values))
    return _labelled(name, "text", codes, list(positions), decimal)


def _span(value: Any) -> float:
    if value is None:
        return np.nan
    if isinstance(value, datetime.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    return np.timedelta64(value) / np.timedelta64(1, "s")


def _from_dates(name: str, values: list[Any]) -> Cells | None:
    """None if only some of the dates have a time zone."""
    zones = [
        value.utcoffset() if isinstance(value, datetime.datetime) else None
        for value in values
        if value is not None
    ]
    offsets = np.array([zone.total_seconds() for zone in zones if zone is not None])
    if 0 < len(offsets) < len(zones):
        return None
    times = np.array([None if v is None else microseconds(v) for v in values], "datetime64[us]")
    return Cells(name, "date", times, utc_offset=summer_offset(offsets) if len(offsets) else None)
