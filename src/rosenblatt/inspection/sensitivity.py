"""Permutation importance on a budget that is small beside the work of the fit."""

import heapq
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rosenblatt.inspection.columns import owners
from rosenblatt.inspection.evidence import Evidence
from rosenblatt.model.table import TableModel

# Rows to predict for each that a member saw in training. A step of training costs more than three
# predictions, and a fold has a few members at most.
_SHARE = 0.035
_MOST_WORK = 1e10  # multiply-adds of one member, which matters where a GPU did the training
_FEWEST_ROWS, _MOST_ROWS = 32, 1000  # in one test
_FEWEST_TESTS = 128  # which can single out a dozen columns among thousands
_LATE_WORK, _FEWEST_LATE_TESTS = 3e8, 4  # once a time limit has run out
_WORK_A_SECOND = 2e9  # of one member, on a table so wide that it leaves the cache


def affordable_rows(model: TableModel, seconds: float = np.inf) -> tuple[int, int]:
    """How many rows each test may shuffle, and how many tests there may be in so many seconds."""
    epochs = max((model.facts["curves"] or {}).get("epochs") or [1])
    work = max(member.row_work for member in model.members)
    budget = min(_SHARE * epochs * model.facts["rows"], _MOST_WORK / work)
    columns = len(model.schema.used)
    fewest = _FEWEST_ROWS // (2 if columns > _FEWEST_TESTS // 2 else 1)
    rows = int(np.clip(budget / columns, fewest, _MOST_ROWS))
    in_time = (_LATE_WORK + seconds * _WORK_A_SECOND) / (work * rows)
    tests = int(np.clip(in_time, _FEWEST_LATE_TESTS, _FEWEST_TESTS))
    return rows, max(tests, int(budget / rows) + 1)


class _Group(NamedTuple):
    """Columns from ``first`` to ``end``, with the predictions before and after their shuffle."""

    priority: float  # minus the squared change, since a heap gives the least first
    first: int
    end: int
    root: int  # the columns from here to ``first`` are shuffled in both predictions
    before: np.ndarray
    after: np.ndarray


def sensitivities(evidence: Evidence, others: np.ndarray, tests: int) -> np.ndarray:
    """For each used column, its share of the mean squared change that shuffling it makes.

    That is what a shuffle adds to the squared error of a model that is right. Unlike the error
    itself, it has no noise from the targets, so a few rows show it. The shuffled cells come from
    ``others``, which are as many rows, drawn at random.

    With fewer tests than columns, they are shuffled in groups, and the group that matters most is
    halved until the tests run out. Columns that are still together share their group's change.
    """
    n_columns, column_of = len(evidence.schema.used), owners(evidence.schema)
    scale = getattr(evidence.head, "scale", 1.0)  # so that each target counts alike

    def shuffled(first: int, end: int) -> np.ndarray:
        changed, at = evidence.features.copy(), slice(*column_of.searchsorted([first, end]))
        changed[:, at] = others[:, at]
        return evidence.predict(changed)

    def group(first: int, end: int, root: int, before: np.ndarray, after: np.ndarray) -> _Group:
        change = evidence.weight @ (((after - before) / scale) ** 2).sum(axis=1)
        return _Group(-change, first, end, root, before, after)

    count = n_columns if tests >= n_columns else tests // 4
    edges = np.linspace(0, n_columns, count + 1).round().astype(int).tolist()
    groups = sorted(group(a, b, a, evidence.outputs, shuffled(a, b)) for a, b in pairwise(edges))
    alone = []
    while groups and count < tests:
        _, first, end, root, before, after = greatest = heapq.heappop(groups)
        if end - first == 1:
            alone.append(greatest)
            continue
        middle, count = (first + end) // 2, count + 1
        halfway = shuffled(root, middle)
        heapq.heappush(groups, group(first, middle, root, before, halfway))
        heapq.heappush(groups, group(middle, end, root, halfway, after))
    changes = np.zeros(n_columns)
    for priority, first, end, *_ in alone + groups:
        changes[first:end] = abs(priority) / (end - first)
    return changes / (changes.sum() or 1.0)
