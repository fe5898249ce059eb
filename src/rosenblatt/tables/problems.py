"""The cells for which a file is refused, by their place in it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rosenblatt.tables.errors import CellError, summary
from rosenblatt.tables.sources.base import Places


class Problem(NamedTuple):
    """The first faulty cell of a column. `message` has its place, the fault and the remedy."""

    column: str
    line: int
    message: str


def located(errors: Sequence[CellError], places: Places) -> list[Problem]:
    problems = []
    for error in errors:
        try:
            with places.in_errors():
                raise error
        except ValueError as worded:
            problems.append(Problem(error.column, int(places.numbers[error.row]), str(worded)))
    return problems


def line_of(places: Places) -> Callable[[int], str]:
    """Gives "line 12" for a row: a note with several examples need not repeat the file's name."""
    return replace(places, prefix=places.prefix.rpartition(" ")[2])


def refuse_file(problems: Sequence[Problem]) -> None:
    """Raise all of these at once, if there are any."""
    if problems:
        raise ValueError(summary([problem.message for problem in problems]))
