"""Split lines of CSV into cells, keeping count of the lines."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from rosenblatt.tables.sources.base import MAX_CELL

_ESCAPE = re.compile(r"\\.?")


class Records:
    """Yields the first line and the cells of each row.

    A quote inside a cell is doubled, or follows a backslash as in database dumps. The second
    reading is taken only for a row that the first does not fit, so ``"C:\\"`` stays a folder.

    Attributes
    ----------
    line : int
        The last line of the last row.
    read_ahead : deque of str
        Lines that were read on trial, and belong to later rows.
    """

    def __init__(
        self, lines: Iterator[str], separator: str, label: str, line: int, width: int | None
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        self.line = line
        self.read_ahead: deque[str] = deque()
        self._lines, self._separator, self._label, self._width = lines, separator, label, width
        self._taken: list[str] = []

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        # Most rows are one line without an escape, and share a parser, which is slow to make.
        waiting: list[str] = []
        parser = self._parser(iter(waiting.pop, None), strict=True)
        while line := self._take():
            first, cells = self.line + 1, None
            if '\\"' not in line:
                waiting.append(line)
                try:  # noqa: SIM105
                    cells = next(parser)
                except csv.Error, IndexError:  # IndexError: the row has a further line
                    pass
            if cells is None:
                cells = self._read_row()
            self.line += len(self._taken)
            self._taken.clear()
            yield first, cells

    def _read_row(self) -> list[str]:
        self._put_back()
        with suppress(csv.Error):
            if self._fits(cells := next(self._parser(self._rest(), strict=True))):
                return cells
        if any('\\"' in line for line in self._taken):
            self._put_back()
            lines = map(_with_literal_backslashes, self._rest())
            with suppress(csv.Error):
                if self._fits(cells := next(self._parser(lines, strict=True, escapechar="\\"))):
                    return cells
        self._put_back()
        try:
            cells = next(self._parser(self._rest()))
            if len(self._taken) > 1:  # leniency about quotes must not swallow whole rows
                next(self._parser(self._taken, strict=True))
        except csv.Error as error:
            problem = "a quote is not closed properly"
            if "limit" in str(error):
                problem = f"a cell has over {MAX_CELL:,} characters, or {problem}"
            raise ValueError(f"{self._label}, line {self.line + 1}: {problem}.") from None
        return cells

    def _fits(self, cells: list[str]) -> bool:
        width = self._width or len(cells)
        return len(cells) >= width and not any(cells[width:])

    def _parser(self, lines: Iterable[str], **how: Any) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, **how)

    def _rest(self) -> Iterator[str]:
        return iter(self._take, "")

    def _take(self) -> str:
        """The next line. The empty one at the end is kept too, and shows a quote left open."""
        self._taken.append(self.read_ahead.popleft() if self.read_ahead else next(self._lines, ""))
        return self._taken[-1]

    def _put_back(self) -> None:
        self.read_ahead.extendleft(filter(None, reversed(self._taken)))
        self._taken.clear()


def _with_literal_backslashes(line: str) -> str:
    """Double those that escape no quote, which the parser would otherwise remove."""
    return _ESCAPE.sub(
        lambda pair: pair[0] if pair[0] == '\\"' else pair[0].replace("\\", r"\\"), line
    )
