"""A table's columns as the inputs of a graph, and the features that the schema makes of them."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from rosenblatt.export.graph import Port, Value, integers, look_up, new_input
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.schema import REST, Column
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.words import TRUTH, as_text

_MEANINGS = {
    "number": "A number; NaN where missing",
    "boolean": "1 for yes or true, 0 for no or false; NaN where missing",
    "category": "A category's text; empty where missing",
    "date": "Seconds since 1970-01-01 00:00 UTC; NaN where missing",
}
_REST = "The text of the cell beyond its number and usual unit; empty for most cells"


def column_inputs(columns: Sequence[Column]) -> tuple[list[Port], list[Value]]:
    """The graph's inputs, and the values of the schema's features, each (rows, 1)."""
    ports, features = list[Port](), list[Value]()
    taken = {column.name for column in columns}
    for column in columns:
        ports.append(column_input(column))
        features += features_of(column, ports[-1].value)
        if column.kind == "number" and column.levels:
            name = f"{column.name} ({REST})"
            while name in taken:
                name += "_"
            ports.append(new_input(name, object, 1, _REST))
            features.append(_codes(ports[-1].value, column.levels))
    return ports, features


def column_input(column: Column) -> Port:
    meaning = _MEANINGS[column.kind]
    if column.kind == "date" and (offset := column.spelling.utc_offset):
        meaning += f". A date without a time zone counts as UTC{offset / 3600:+g} hours"
    return new_input(column.name, object if column.kind == "category" else float, 1, meaning)


def features_of(column: Column, cells: Value) -> Iterator[Value]:
    """The features made from the column's own input: int64 codes, or float64 numbers."""
    if column.kind == "category":
        yield _codes(cells, column.levels)
        return
    if column.kind == "number":
        low, high = column.beyond
        yield NUMPY.where(cells == np.inf, high, NUMPY.where(cells == -np.inf, low, cells))
        return
    yield cells
    absent = NUMPY.isnan(cells)
    local = NUMPY.floor(NUMPY.where(absent, 0, cells) + column.spelling.utc_offset)
    calendar = calendar_parts(local.astype(np.int64)) if column.calendar else {}
    for feature in column.features[1:]:
        part = calendar[feature.part]
        if feature.levels:
            yield NUMPY.where(
                absent, 0, look_up(integers(column.calendar_codes(feature.part)), part)
            )
        else:
            yield NUMPY.where(absent, np.nan, part.astype(np.float64))


def _spellings(levels: Sequence[str]) -> Iterator[str]:
    """A graph matches text exactly, so it lists the ways in which programs write each level."""
    for level in levels:
        yield from (level, unicodedata.normalize("NFD", level), level.replace(" ", "\u00a0"))
        yield from (level.lower(), level.upper(), level.title())
        with suppress(ValueError):
            yield from (as_text(float(level)), repr(float(level)))
    for word in TRUTH:
        yield from (word, word.title(), word.upper())


def _codes(cells: Value, levels: Sequence[str]) -> Value:
    matcher = Levels(levels)
    known = {"": 0} | {text: code for text in _spellings(levels) if (code := matcher.code(text))}
    return Value(
        "LabelEncoder",
        np.int64,
        cells,
        domain="ai.onnx.ml",
        keys_strings=list(known),
        values_int64s=list(known.values()),
        default_int64=0,
    )
