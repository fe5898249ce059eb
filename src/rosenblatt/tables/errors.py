"""The error for a cell that cannot be read, which knows where the cell is."""

from collections.abc import Callable, Iterator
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


@contextmanager
def rows_mapped(true_row: Callable[[int], int]) -> Iterator[None]:
    """Correct the row of an error raised on a selection of a column's cells."""
    try:
        yield
    except CellError as error:
        error.row = int(true_row(error.row))
        raise


def shown(text: str) -> str:
    """Quote a cell in a message, shortened if need be."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
