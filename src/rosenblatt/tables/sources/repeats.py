"""Leave out the title, header and units where pages, or files joined end to end, repeat them."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from rosenblatt.tables.sources.base import Block, Tally
from rosenblatt.tables.sources.layout import Layout, Row, is_word
from rosenblatt.tables.words import as_text

#: Padding, and the byte-order mark that each joined file brings along, which hides a quote.
_UNSEEN = ' \t\u00a0\ufeff"'
_SPELLINGS = ["{}", " {}", "{} ", "\ufeff{}", '\ufeff"{}"']
#: The position and text of each filled cell of a row.
Filled = tuple[tuple[int, str], ...]


class Repeats:
    """The rows above a table's data, to be recognised lower down."""

    def __init__(self, layout: Layout, head: Sequence[Row], counted: str) -> None:
        width = len(layout.names)
        above = [_filled(row[:width]) for row in head[: layout.above]]
        self._header = above[layout.titles] if layout.has_header else None
        self._titles = above[: layout.titles]
        # A row of numbers could be data, and so could one word in a table of one column.
        self._rows = {row for row in above if _words(row)}
        if width == 1 and sum(is_word(row[0]) for row in head) * 2 > len(head):
            self._rows.clear()
        # By the column of a row's first word and one that it leaves empty: that word's spellings.
        self._first_words: dict[tuple[int, int | None], list[str]] = {}
        for row in self._rows:
            at, word = _words(row)[0]
            gap = min(set(range(width)) - dict(row).keys(), default=None)
            self._first_words.setdefault((at, gap), []).extend(f.format(word) for f in _SPELLINGS)
        self._tally, self._counted = Tally(), counted

    def without(self, frame: pl.DataFrame, numbers: np.ndarray) -> Block:
        found = set()
        for at in self._candidates(frame):
            if (row := _filled(frame.row(at))) in self._rows:
                found.add(at)
                if row == self._header:
                    found.update(self._titles_above(frame, at))
        if not found:
            return frame, numbers
        kept = np.ones(len(frame), dtype=bool)
        kept[list(found)] = False
        self._tally.add(numbers[~kept])
        return frame.filter(kept), numbers[kept]

    def note(self) -> str:
        if not self._tally.count:
            return ""
        where = self._tally.listed(self._counted)
        return f"Left out {self._tally.rows()} repeating the header or title ({where})."

    def _candidates(self, frame: pl.DataFrame) -> list[int]:
        """The rows that share the first word of one above the data, found a column at a time."""
        rows: set[int] = set()
        for (at, gap), spellings in self._first_words.items():
            if (column := frame.to_series(at)).dtype == pl.String:
                # Stripping every cell would slow the reading of a plain file by a tenth.
                if column.head(100).str.contains(r"^\s|\s$").any():
                    column = column.str.strip_chars()
                hits = column.is_in(spellings).arg_true()
                if gap is not None:  # a title such as "Sales" may also be a common value
                    beside = frame.to_series(gap).gather(hits).cast(pl.String).fill_null("")
                    hits = hits.filter(beside.str.strip_chars() == "")
                rows.update(hits)
        return sorted(rows)

    def _titles_above(self, frame: pl.DataFrame, header: int) -> Iterable[int]:
        """A title may name another page or month, but it fills the same few cells."""
        titles, at = list(self._titles), header - 1
        while titles and at >= 0:
            if row := _filled(frame.row(at)):
                same_cells = dict(row).keys() == dict(titles.pop()).keys()
                if not (same_cells and _words(row) and len(row) * 2 <= frame.width):
                    return
                yield at
            at -= 1


def _filled(cells: Iterable[object]) -> Filled:
    texts = (as_text(cell).strip(_UNSEEN) for cell in cells)
    return tuple((at, text) for at, text in enumerate(texts) if text)


def _words(row: Filled) -> Filled:
    return tuple((at, text) for at, text in row if is_word(text))
