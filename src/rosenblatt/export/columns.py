"""A table's columns as the inputs of a graph, and the features that the schema makes of them."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from rosenblatt.export.graph import Port, Value, integers, new_input, side_by_side, unused
from rosenblatt.maths.ops import NUMPY
from rosenblatt.model.schema import REST, WORDS, Column
from rosenblatt.tables.calendar import calendar_parts
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.text import pair_hash
from rosenblatt.tables.words import TRUTH, as_text

_MEANINGS = {
    "number": "A number; NaN where missing",
    "boolean": "1 for yes or true, 0 for no or false; NaN where missing",
    "category": "A category's text; empty where missing",
    "text": "The whole text; empty where missing",
    "date": "Seconds since 1970-01-01 00:00 UTC; NaN where missing",
}
_WORDS = "The text's words in order, as rosenblatt.words gives them, padded with empty strings"
_REST = "The text of the cell beyond its number and usual unit; empty for most cells"


def column_inputs(columns: Sequence[Column]) -> tuple[list[Port], list[Value]]:
    """The graph's inputs, and the values of the schema's features, each (rows, 1)."""
    ports, features = list[Port](), list[Value]()
    taken = {column.name for column in columns}
    for column in columns:
        if column.kind != "text" or column.levels:
            ports.append(column_input(column))
            features += features_of(column, ports[-1].value)
        if column.kind == "number" and column.levels:
            ports.append(new_input(unused(f"{column.name} ({REST})", taken), object, 1, _REST))
            features.append(_codes(ports[-1].value, column.levels))
        if column.kind == "text":
            ports.append(
                new_input(unused(f"{column.name} ({WORDS})", taken), object, WORDS, _WORDS)
            )
            features += _word_features(column, ports[-1].value)
    return ports, features


def column_input(column: Column) -> Port:
    meaning = _MEANINGS[column.kind]
    if column.kind == "date" and (offset := column.spelling.utc_offset):
        meaning += f". A date without a time zone counts as UTC{offset / 3600:+g} hours"
    return new_input(
        column.name, object if column.kind in ("category", "text") else float, 1, meaning
    )


def features_of(column: Column, cells: Value) -> Iterator[Value]:
    """The features made from the column's own input: int64 codes, or float64 numbers."""
    if column.kind in ("category", "text"):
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
                absent, 0, part.rows_of(integers(column.calendar_codes(feature.part)))
            )
        else:
            yield NUMPY.where(absent, np.nan, part.astype(np.float64))


def _word_features(column: Column, words: Value) -> list[Value]:
    """`rosenblatt.tables.text` for padded rows. The empty string's hash is zero."""
    options = {"domain": "com.microsoft", "seed": 0, "positive": 1}
    hashes = Value("MurmurHash3", np.uint32, words, **options).astype(np.int64)
    ends = ([0], [-1]), ([1], [2**62])
    first, second = (Value("Slice", np.int64, hashes, *map(integers, (*e, [1]))) for e in ends)
    tokens = side_by_side([hashes, pair_hash(first, second)]) % column.buckets
    present = (side_by_side([hashes, second]) > 0).astype(np.float32)
    length = NUMPY.sqrt(present.sum(axis=1, keepdims=True))
    sums = (tokens.rows_of(column.weights) * NUMPY.expand_dims(present, 2)).sum(axis=1)
    scores = (sums / NUMPY.maximum(length, 1.0)).astype(np.float64)
    return [length.astype(np.float64), *(scores.columns([at]) for at in range(column.scores))]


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
