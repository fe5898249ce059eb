"""Permutation importance on a budget that is small beside the work of the fit."""

import heapq
from dataclasses import replace

import numpy as np

from rosenblatt.inspection.columns import owners
from rosenblatt.inspection.evidence import Evidence
from rosenblatt.model.table import TableModel

# Rows to predict for each that a member saw in training. A step of training costs more than three
# predictions, and a fold has a few members at most.
_SHARE = 0.04
_MOST_WORK = 1e10  # multiply-adds of one member, which matters where a GPU did the training
_ROWS = (32, 1000)  # in one test
_FEWEST_TESTS = 64


def affordable_rows(model: TableModel) -> tuple[int, int]:
    """How many rows each test may shuffle, and how many tests there may be."""
    epochs = max(model.facts["curves"].get("epochs") or [1])
    most = _MOST_WORK / max(member.row_work for member in model.members)
    budget = min(_SHARE * epochs * model.facts["rows"], most)
    rows = int(np.clip(budget / len(model.schema.used), *_ROWS))
    return rows, max(_FEWEST_TESTS, int(budget / rows) + 1)


def sensitivities(evidence: Evidence, tests: int, rng: np.random.Generator) -> np.ndarray:
    """For each used column, its share of the mean squared change that shuffling makes.

    That is what a shuffle adds to the squared error of a model that is right. Unlike the error
    itself, it has no noise from the targets, so a few rows show it.

    With fewer tests than columns, they are shuffled in groups, and the group that matters most is
    halved until the tests run out. The columns that are still together share their group's change.
    """
    used, column_of = evidence.schema.used, owners(evidence.schema)
    # Each row takes the cells of the next, so that all cells are used and none stays in place.
    others = np.roll(evidence.features, 1, axis=0)

    def tested(first: int, end: int) -> tuple[float, int, int]:
        at = slice(*column_of.searchsorted([first, end]))
        changed = evidence.features.copy()
        changed[:, at] = others[:, at]
        moved = (evidence.predict(changed) - evidence.outputs) / scale
        return -float(evidence.weight @ (moved**2).sum(axis=1)), first, end

    scale = getattr(evidence.head, "scale", 1.0)  # so that each target counts alike
    count = len(used) if tests >= len(used) else tests // 3
    edges = np.linspace(0, len(used), count + 1).round().astype(int).tolist()
    groups, alone = sorted(map(tested, edges, edges[1:])), []
    while groups and count < tests:
        _, first, end = group = heapq.heappop(groups)
        if end - first == 1:
            alone.append(group)
            continue
        middle, count = (first + end) // 2, count + 2
        heapq.heappush(groups, tested(first, middle))
        heapq.heappush(groups, tested(middle, end))
    changes = np.zeros(len(used))
    for change, first, end in alone + groups:
        changes[first:end] = abs(change) / (end - first)
    return changes / (changes.sum() or 1.0)
