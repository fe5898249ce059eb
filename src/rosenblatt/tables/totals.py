"""The row of totals at the foot of a spreadsheet, which would outweigh all the real rows."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from rosenblatt.model.schema import Spelling
from rosenblatt.tables.parsing import parse_numbers, stripped
from rosenblatt.tables.sources.base import Block, Places
from rosenblatt.tables.spelling import guess_type

_LABELS = {"total", "totals", "grand total", "sum", "summe", "gesamt", "totale", "合计", "合計"}
#: Bytes of rows kept for adding up later. Most tables end sooner, and in an ordinary row.
_HELD = 16_000_000
#: Among fewer rows, an unlabelled one may hold the sums by chance, as 3 does below 1 and 2.
_FEWEST_UNLABELLED = 10


def skip_totals(
    blocks: Iterable[Block], places: Callable[[np.ndarray], Places], notes: list[str]
) -> Iterator[Block]:
    """The blocks without a last row of totals, which is reported in `notes`."""
    above, last = _Above(), None
    for block in blocks:
        if not len(block[1]):
            continue
        if last is not None:
            above.add(last[0])
            yield last
        last = block
    if last is None:
        return
    frame, numbers = last
    above.add(frame[:-1])
    if _is_totals(frame[-1:], above):
        notes.append(f"Left out the row of totals ({places(numbers)(-1)}).")
        frame, numbers = frame[:-1], numbers[:-1]
    if len(numbers):
        yield frame, numbers


class _Above:
    """The rows above the last: the latest ones whole, and the earlier ones as sums."""

    def __init__(self) -> None:
        self.rows = 0
        self._held: list[pl.DataFrame] = []
        self._size = 0.0
        self._sums: dict[str, np.ndarray] = {}
        self._spellings: dict[str, Spelling | None] = {}

    def add(self, frame: pl.DataFrame) -> None:
        if not len(frame):
            return
        if self._size > _HELD:
            names = {name for held in self._held for name in held.columns}
            self._sums |= {name: self._added(name) for name in names}
            self._held, self._size = [], 0
        self._held.append(frame)
        self._size += frame.estimated_size()
        self.rows += len(frame)

    def holds(self, name: str, text: str) -> bool:
        return any((c == text).any() for c in self._columns(name) if c.dtype == pl.String)

    def add_up_to(self, cell: pl.Series, terms: int) -> bool:
        """Whether the cell is its column's sum, of at least so many numbers other than 0."""
        (total, count), [value] = self._added(cell.name), self._numbers(cell)
        # The cells may have been rounded after summing.
        return count >= terms and value != 0 and math.isclose(total, value, rel_tol=1e-3)

    def _columns(self, name: str) -> list[pl.Series]:
        return [frame[name] for frame in self._held if name in frame.columns]

    def _added(self, name: str) -> np.ndarray:
        added = self._sums.get(name, np.zeros(2))
        for values in map(self._numbers, self._columns(name)):
            with np.errstate(all="ignore"):
                added = added + np.array([np.nansum(values), (np.abs(values) > 0).sum()])
        return added

    def _numbers(self, column: pl.Series) -> np.ndarray:
        if column.dtype.is_numeric():
            return column.cast(pl.Float64).to_numpy()
        if column.dtype == pl.String and column.count():
            if column.name not in self._spellings:
                guess = guess_type(stripped(column[:2000]))
                self._spellings[column.name] = guess.spelling if guess.kind == "number" else None
            if spelling := self._spellings[column.name]:
                return parse_numbers(stripped(column), spelling)[0].to_numpy()
        return np.full(len(column), np.nan)


def _is_totals(row: pl.DataFrame, above: _Above) -> bool:
    """A label such as Total, alone or beside a sum; or else sums and nothing but sums."""
    filled = [cell for cell in row if cell.count() and str(cell[0]).strip()]
    if above.rows < 2 or not filled:
        return False
    first, *others = filled
    if isinstance(label := first[0], str) and label.strip(" :").lower() in _LABELS:
        if above.holds(first.name, label):
            return False
        return not others or any(above.add_up_to(cell, 1) for cell in others)
    if above.rows < _FEWEST_UNLABELLED or row.width == 1:
        return False
    return all(above.add_up_to(cell, 3) for cell in filled)
