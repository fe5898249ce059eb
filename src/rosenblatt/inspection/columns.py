"""Where each column that a model uses lies among its features. A date or a text has several."""

import numpy as np

from rosenblatt.model.schema import Schema


def owners(schema: Schema) -> np.ndarray:
    """For each feature, the position of its column among those that are used. They are in order."""
    positions = {column.name: at for at, column in enumerate(schema.used)}
    return np.array([positions[feature.column] for feature in schema.features], np.int64)


def main_features(schema: Schema) -> np.ndarray:
    """For each used column, the position of its own value, or of a text's length."""
    coded_texts = [column.kind == "text" and bool(column.levels) for column in schema.used]
    return owners(schema).searchsorted(np.arange(len(schema.used))) + coded_texts


def of_every_column(schema: Schema, values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Values for the columns that are used, with zeros put in for those that are ignored."""
    ignored = np.flatnonzero([column.kind == "ignored" for column in schema.columns])
    return np.insert(values, ignored - np.arange(len(ignored)), 0.0, axis=axis)
