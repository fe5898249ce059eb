"""The error for a cell that cannot be read, which knows where the cell is."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

_REMEDIES = {
    "stray": "Correct the cell, or name the column in categorical_features or ignore_features.",
    "decimal": "Convert the column to numbers, or read the file with read_table(decimal=...).",
    "date_order": "Convert the column to dates, or read the file with read_table(date_order=...).",
}


@dataclass(eq=False)
class CellError(ValueError):
    """`row` counts from 0. `remedy` names the kind of fix, which each interface words its way."""

    column: str
    row: int
    problem: str
    remedy: str = ""

    def __str__(self) -> str:
        where = f"Column {self.column!r}, row {self.row}"
        return f"{where}: {self.problem}. {_REMEDIES.get(self.remedy, '')}".rstrip()


def summary(problems: Sequence[object]) -> str:
    """One message for all the problems of a table."""
    if len(problems) == 1:
        return str(problems[0])
    lines = "".join(f"\n  {problem}" for problem in problems)
    return f"{len(problems):,} columns have problems:{lines}"


def refuse(errors: Sequence[CellError]) -> None:
    """Raise all of these at once, if there are any."""
    if errors:
        raise errors[0] if len(errors) == 1 else ValueError(summary(errors))


@contextmanager
def collected(errors: list[CellError], remedy: str = "") -> Iterator[None]:
    """Keep an error for later, so that one run finds them all. `remedy` is for one without."""
    try:
        yield
    except CellError as error:
        error.remedy = error.remedy or remedy
        errors.append(error)


def shown(text: str) -> str:
    """Quote a cell in a message, shortened if need be."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


class TableWarning(UserWarning):
    """Something about a table, or about a model of it, that its user should know."""


def warn(note: str) -> None:
    """Warn, in the name of the first line outside this package."""
    level = 1
    while sys._getframe(level).f_globals.get("__name__", "").startswith("rosenblatt."):
        level += 1
    warnings.warn(note, TableWarning, stacklevel=level + 1)
