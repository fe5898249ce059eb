"""Odd cells: those among numbers or dates that are something more, or something else."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rosenblatt.model.schema import Spelling
from rosenblatt.tables import dates
from rosenblatt.tables.errors import CellError, shown
from rosenblatt.tables.numbers import SECONDS, read_number

_EXAMPLES = 3
_FATES = {
    "mixed": "Each is read as its number, if it has one, and the rest of its text as a category.",
    "new": "Each is read as its number, or as missing if it has none.",
    "missing": "Each is read as missing.",
    "target": "Each leaves its row without a target.",
    "infinite": "Each is read as lying beyond the range of the other numbers.",
}
_ORDERS = {"dmy": " with the day first", "mdy": " with the month first", "": ""}
NO_ROWS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Findings:
    """What reading a column came upon: its odd and its infinite `rows`, and any row's `text`."""

    name: str
    kind: str
    spelling: Spelling
    rows: np.ndarray
    infinite: np.ndarray
    text: Callable[[int], str]

    @property
    def expected(self) -> str:
        unit = self.spelling.unit
        if self.kind == "date":
            return f"a date{_ORDERS[self.spelling.date_order]}"
        if unit == SECONDS:
            return "a time"
        comma = " with a decimal comma" * (self.spelling.decimal == ",")
        return f"a number{f' in {unit}' * bool(unit)}{comma}"

    def check(self, strict: bool, is_target: bool = False) -> None:
        """Refuse what cannot be read safely, and if `strict` anything odd."""
        if self.kind == "date" and len(self.rows):
            self._check_order()
        if strict and len(self.rows):
            raise self._refusal(self.rows)
        if (strict or is_target) and len(self.infinite):
            problem = "the number is infinite (a missing one would be NaN)"
            raise CellError(self.name, int(self.infinite[0]), problem)
        if is_target and (rows := [row for row in self.rows.tolist() if self._has_unit(row)]):
            raise self._refusal(np.array(rows), ", and a target must be in one unit")

    def _has_unit(self, row: int) -> bool:
        """A range has no one number, and so is as good as none."""
        value, rest = read_number(self.text(row), self.spelling)
        return value == value and not re.search("[0-9]", rest)

    def _check_order(self) -> None:
        """A date in the other order casts doubt on all those that could be read either way."""
        rows = self.rows[:10_000]
        swapped = rows[dates.in_either_order(list(map(self.text, rows.tolist())), self.spelling)]
        if len(swapped) and not self.spelling.date_order:
            raise open_date(self.name, int(swapped[0]), self.text(int(swapped[0])))
        if len(swapped):
            raise self._refusal(swapped)

    def _refusal(self, rows: np.ndarray, why: str = "") -> CellError:
        row = int(rows[0])
        others = {1: "", 2: " (nor is 1 more cell)"}.get(len(rows))
        others = f" (nor are {len(rows) - 1:,} more cells)" if others is None else others
        problem = f"{shown(self.text(row))} is not {self.expected}{others}{why}"
        return CellError(self.name, row, problem)


def open_date(name: str, row: int, text: str) -> CellError:
    return CellError(name, row, f"{shown(text)} may have the day or the month first", "date_order")


def infinite_rows(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "f" or not (infinite := np.isinf(values)).any():
        return NO_ROWS
    return np.flatnonzero(infinite)


@dataclass
class _Count:
    cells: int = 0
    examples: dict[str, str] = field(default_factory=dict)  # the place of each text


class OddCells:
    """Counts odd cells over any number of batches, and words a note for each column."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str, str], _Count] = {}

    def add(self, found: Findings, fate: str, place: Callable[[int], str]) -> None:
        """`fate` is what became of the odd numbers: "mixed", "new" (at prediction) or "target"."""
        if found.kind == "date" or (found.spelling.unit == SECONDS and fate == "new"):
            fate = "missing"
        groups = [
            (found.rows, f"not {'simply ' * (fate in ('mixed', 'new'))}{found.expected}", fate),
            (found.infinite, "infinite", "infinite"),
        ]
        for rows, what, outcome in groups:
            if not len(rows):
                continue
            count = self._counts.setdefault((found.name, what, outcome), _Count())
            count.cells += len(rows)
            for row in rows[:1000].tolist():
                if len(count.examples) == _EXAMPLES:
                    break
                count.examples.setdefault(found.text(row), place(row))

    def notes(self) -> list[str]:
        return [
            f"In column {name!r}, {count.cells:,} cell{' is' if count.cells == 1 else 's are'} "
            f"{what}: {_listed(count)}. {_FATES[fate]}"
            for (name, what, fate), count in self._counts.items()
        ]


def _listed(count: _Count) -> str:
    examples = ", ".join(f"{shown(text)} ({place})" for text, place in count.examples.items())
    return examples + " and others" * (count.cells > len(count.examples))
