"""Raw rows with their targets, however they were read."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.model.schema import Spelling

# Of a row or a class. Their product, times a target's square, stays finite in any sum.
LARGEST_WEIGHT = 1e40


class Part(NamedTuple):
    """Some raw rows, none of which lacks its target or its weight."""

    table: Any
    y: np.ndarray
    weight: np.ndarray | None
    ids: np.ndarray  # int64: positions in the whole table, or numbers for the rows' groups


def class_totals(part: Part) -> Counter[Any]:
    """The weight of each label."""
    labels = part.y.ravel().tolist()
    if part.weight is None:
        return Counter(labels)
    totals: Any = Counter()
    for label, weight in zip(labels, part.weight.tolist(), strict=True):
        totals[label] += weight
    return totals


@dataclass
class Labelled:
    """A table to train on. ``part`` is all of it, or else a sample."""

    part: Part
    grouped: bool = False
    rows: int = 0  # in the whole table, if those are known to be more
    class_totals: Counter[Any] = field(default_factory=Counter)  # over the whole table
    positions: np.ndarray | None = None  # of a sample's rows, rising
    uniform: np.ndarray | None = None  # which of them were drawn at random, not for being extreme
    overflow: Any = None  # all the rows, on disk
    read_chunk: Any = None  # from a chunk of those and a schema to a `Part`
    names: list[str] = field(default_factory=list)  # of all a file's columns
    spellings: Mapping[str, Spelling] | None = None
    notes: list[str] = field(default_factory=list)  # on how it was read
    facts: dict[str, Any] = field(default_factory=dict)  # for the model to keep
