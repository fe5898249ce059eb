"""Which rows each member of an ensemble does not train on.

Member m holds out folds m and m + 1, in a ring. Every held-out row is then new to two members,
and the gain from one member to two shows what the whole ensemble will gain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_MOST_HELD = 8000  # rows a member; more would tell little more


class HoldOut(NamedTuple):
    """Folds of row indices, and for each the members that never see it, equally many for all."""

    folds: list[np.ndarray]
    judges: list[tuple[int, ...]]
    members: int

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.folds)

    def held_by(self, member: int) -> np.ndarray:
        pairs = zip(self.folds, self.judges, strict=True)
        return np.concatenate([fold for fold, judges in pairs if member in judges])

    def arrange(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """From each member's outputs for ``held_by(member)`` to (judges, ``rows``, outputs)."""
        used, columns = [0] * self.members, []
        for fold, judges in zip(self.folds, self.judges, strict=True):
            columns.append([outputs[m][used[m] : used[m] + len(fold)] for m in judges])
            for member in judges:
                used[member] += len(fold)
        return np.concatenate(columns, axis=1, dtype=np.float64)


def shared(rows: np.ndarray, members: int) -> HoldOut:
    """The same rows held out from every member."""
    return HoldOut([rows], [tuple(range(members))], members)


def ring(
    rows: int,
    members: int,
    share: float,
    rng: np.random.Generator,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> HoldOut:
    """Hold about ``share`` of the rows out from each member, or none if too few would be left."""
    place = _group_places(groups, rng) if groups is not None else _row_places(rows, classes, rng)
    share = min(share, _MOST_HELD / rows)
    fold = (place / min(share / min(members, 2), 1 / members)).astype(np.int64)
    folds = [np.flatnonzero(fold == index) for index in range(members)]
    judges = [tuple({(m - 1) % members, m}) for m in range(members)]
    held = HoldOut(folds, judges, members)
    if any(len(held.held_by(member)) == rows for member in range(members)):
        return shared(np.zeros(0, np.int64), members)
    return held


def _row_places(rows: int, classes: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """A random place in [0, 1) for each row, evenly spread within each class."""
    classes = np.zeros(rows, np.int32) if classes is None else classes
    order = rng.permutation(rows)
    order = order[np.argsort(classes[order], kind="stable")]
    counts, sorted_classes = np.bincount(classes), classes[order]
    rank = np.arange(rows) - (np.cumsum(counts) - counts)[sorted_classes]
    place = np.empty(rows)
    place[order] = (rank + rng.random(len(counts))[sorted_classes]) / counts[sorted_classes]
    place[counts[classes] == 1] = 2.0  # a class of one row stays in training
    return place


def _group_places(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One place for all the rows of a group, which takes up room by its size."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = rng.permutation(len(sizes))
    starts = np.empty(len(sizes))
    starts[order] = np.cumsum(sizes[order]) - sizes[order]
    return starts[group] / len(groups)
