"""A model's errors within groups of rows: by a category's levels, or by a number's quarters."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.inspection.evidence import Evidence
from rosenblatt.inspection.wording import cell_number
from rosenblatt.maths.heads import Outcomes, Probabilities
from rosenblatt.maths.metrics import mean
from rosenblatt.model.description import shortened
from rosenblatt.model.schema import Column

_FEWEST_ROWS = 20  # fewer would show mostly noise, and come close to showing single rows
_MOST_LEVELS = 6


class Segment(NamedTuple):
    column: str
    name: str
    rows: int
    loss: float
    ratio: float  # to the loss of all the rows
    #: The mean target or share of the positive class, true and predicted. Else, the accuracy.
    figures: tuple[float, ...]


def segments(evidence: Evidence, column: Column) -> list[Segment]:
    """Empty for a column that does not divide the rows, or has no value of its own, as text."""
    head, features = evidence.head, evidence.schema.features
    own = [at for at, f in enumerate(features) if f.column == column.name and not f.part]
    if not own:
        return []
    outcomes = head.outcomes(evidence.outputs, evidence.y, evidence.weight)
    if head.classes is None:
        by_row = np.column_stack([outcomes.y, outcomes.predicted])
    elif isinstance(head, Probabilities) and len(head.classes) == 2:
        by_row = np.column_stack([outcomes.y == head.positive, evidence.outputs[:, head.positive]])
    else:
        by_row = (outcomes.y == outcomes.predicted)[:, None]
    overall, found = head.loss_of(outcomes), []
    for name, rows in _groups(column, evidence.features[:, own[0]]):
        if (count := int(rows.sum())) >= _FEWEST_ROWS:
            loss = head.loss_of(Outcomes._make(array[rows] for array in outcomes))
            figures = tuple(mean(by_row[rows], outcomes.weight[rows]).tolist())
            ratio = loss / overall if overall else 1.0
            found.append(Segment(column.name, name, count, loss, ratio, figures))
    return found if len(found) > 1 else []


def _groups(column: Column, cells: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if column.kind == "category":
        sizes = np.bincount(cells.astype(np.int64))[1:]
        shown = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
        shown = shown[sizes[shown] >= _FEWEST_ROWS]
        yield from ((shortened(column.levels[at]), cells == at + 1) for at in shown)
        yield "any other", ~np.isin(cells, shown + 1)
        return
    if len(present := cells[cells == cells]):
        tops = np.unique(np.quantile(present, [0.25, 0.5, 0.75, 1], method="lower"))
        if len(distinct := np.unique(present)) <= 4:
            tops = distinct
        for below, top in pairwise([-np.inf, *tops]):
            rows = (below < cells) & (cells <= top)
            ends = (_shown(column, end) for end in (cells[rows].min(), top))
            yield " to ".join(dict.fromkeys(ends)), rows
    yield "missing", cells != cells


def _shown(column: Column, value: Any) -> str:
    if column.kind == "date":
        return str(np.datetime64(int(value + column.spelling.utc_offset) // 86400, "D"))
    return ("no", "yes")[int(value)] if column.kind == "boolean" else cell_number(value)
