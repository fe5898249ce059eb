"""The quick way from one row's cells to its features, in plain Python.

Each reader appends the features of one cell, or raises `Unusual` to leave the row to the bulk
path, which also words every error. It returns true for a cell that the model could not use.
"""

import datetime
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from rosenblatt.model.schema import Column
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.cells import microseconds
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.numbers import read_number
from rosenblatt.tables.text import bag_of_words, text_features
from rosenblatt.tables.words import MISSING, TRUTH, as_text, is_missing, tidy

Reader = Callable[[Any, list[float]], bool]

_NUMERIC = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.int32, np.bool_])
_ISO_DATE = re.compile(
    r"[1-9]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)


class Unusual(Exception):
    """The cell needs the bulk path."""


def cell_reader(column: Column, levels: Levels, strict: bool) -> Reader:
    if column.kind == "category":
        return _category_reader(levels)
    if column.kind == "text":
        return _text_reader(column, levels)
    if column.kind == "number":
        return _number_reader(column, levels, strict)
    return _boolean_reader(column) if column.kind == "boolean" else _date_reader(column)


def _require_missing(cell: Any) -> None:
    if type(cell) is str:
        if cell.lower() not in MISSING:
            raise Unusual
    elif hasattr(cell, "__len__") or not is_missing(cell):
        raise Unusual


def _number_reader(column: Column, levels: Levels, strict: bool) -> Reader:
    spelling, has_levels = column.spelling, bool(column.levels)

    def read(cell: Any, features: list[float]) -> bool:
        if type(cell) in _NUMERIC:
            value, rest = float(cell), ""
        elif type(cell) is str:
            value, rest = read_number(tidy(cell), spelling)
        else:
            _require_missing(cell)
            value, rest = math.nan, ""
        if math.isinf(value) or (rest and strict):
            raise Unusual
        features.append(value)
        if not has_levels:
            return rest != ""
        features.append(code := levels.code(rest))
        return not code

    return read


def _scalar_text(cell: Any) -> str:
    if type(cell) is not str and type(cell) not in _NUMERIC:
        _require_missing(cell)
    return as_text(cell)


def _text_reader(column: Column, levels: Levels) -> Reader:
    def read(cell: Any, features: list[float]) -> bool:
        if column.weights is None or not (type(cell) is str or cell is None):
            raise Unusual
        text = as_text(cell)
        features += [levels.code(text)] * bool(column.levels)
        features += text_features(bag_of_words([text], column.buckets), column.weights)[0].tolist()
        return False

    return read


def _boolean_reader(column: Column) -> Reader:
    missing = MISSING.union(column.spelling.missing)

    def read(cell: Any, features: list[float]) -> bool:
        text = _scalar_text(cell).lower()
        features.append(TRUTH.get(text, math.nan))
        return text not in TRUTH and text not in missing

    return read


def _category_reader(levels: Levels) -> Reader:
    codes = levels.codes

    def read(cell: Any, features: list[float]) -> bool:
        code = (type(cell) is str and codes.get(cell)) or levels.code(_scalar_text(cell))
        features.append(code)
        return not code and _scalar_text(cell) != ""

    return read


def _date_reader(column: Column) -> Reader:
    offset = column.spelling.utc_offset
    parts = [(f.part, f.levels and column.calendar_codes(f.part)) for f in column.features[1:]]
    absent = [0 if feature.levels else math.nan for feature in column.features]

    def read(cell: Any, features: list[float]) -> bool:
        if type(cell) is str and not column.spelling.missing and _ISO_DATE.fullmatch(cell):
            try:
                cell = datetime.datetime.fromisoformat(cell)
            except ValueError:
                raise Unusual from None
        if not isinstance(cell, datetime.date) or cell != cell:
            _require_missing(cell)
            features.extend(absent)
            return False
        seconds = microseconds(cell, offset) / 1e6
        calendar = calendar_parts(math.floor(seconds + offset))
        features.append(seconds)
        features.extend(codes[calendar[part]] if codes else calendar[part] for part, codes in parts)
        return False

    return read
