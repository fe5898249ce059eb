"""Find the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rosenblatt.tables.names import check_distinct
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.words import MISSING, may_be_number_or_date, tidy

HEAD_ROWS = 100
Row = Sequence[str]
#: What a row of units holds over a column of text.
_NO_UNIT = re.compile(r"(?i)\(.*\)|\[.*\]|#? ?(?:units?|text|string):?")


@dataclass(frozen=True)
class Layout:
    """`titles` rows come first, then the header if there is one, `units` rows, and the data."""

    titles: int
    has_header: bool
    names: list[str]
    units: int = 0

    @property
    def above(self) -> int:
        """How many rows stand above the data."""
        return self.titles + self.has_header + self.units

    def notes(self, counted: str, numbers: Sequence[int]) -> list[str]:
        """What was skipped, given the number of each of the first rows."""
        title = [f"Skipped the title above {counted} {numbers[self.titles]}."] * (self.titles > 0)
        units = numbers[self.above - self.units : self.above]
        return title + [f"Left out the row of units ({counted} {number})." for number in units]


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def find_layout(rows: Sequence[Row], options: ReadOptions, expected: Collection[str]) -> Layout:
    """The layout of a table whose first rows, none of them empty, are given."""
    rows = [[tidy(cell) for cell in row] for row in rows]
    # Digits may be a position, and in any case prove nothing about a row of numbers.
    known = {name.casefold() for name in expected if not may_be_number_or_date(name)}
    hits = [len(known.intersection(cell.casefold() for cell in row)) for row in rows]
    if options.skip_lines is not None:
        titles = 0
    elif max(hits) > 1 and options.header is not False:
        titles = hits.index(max(hits))
    else:
        titles = _count_titles(rows, options.header)
    first, body = rows[titles], rows[titles + 1 :]
    has_header = options.header
    if has_header is None:
        has_header = hits[titles] > 0 or _is_header(first, body)
    if not has_header:
        return Layout(titles, False, [unnamed(at) for at in range(_usual_width(rows[titles:]))])
    # Empty cells at the end of the header that the data lacks are only a trailing separator.
    while body and len(first) > _usual_width(body) and not first[-1]:
        first = first[:-1]
    names = [cell or unnamed(at) for at, cell in enumerate(first)]
    check_distinct(names)
    units = 0  # loggers add a second such row, for how each value was sampled
    while units < min(2, len(body) - 1) and _is_units(body[units], body[units + 1 :], options):
        units += 1
    return Layout(titles, True, names, units)


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _count_titles(rows: Sequence[Row], header: bool | None) -> int:
    """Titles fill few cells, and stand above a header; above bare data, just the first."""
    full = sorted(map(_filled, rows))[len(rows) * 3 // 4]
    lone = next(at for at, row in enumerate(rows) if _filled(row) > 1 or full == 1)
    for at in range(lone, 0 if header is False else min(len(rows) - 1, 30)):
        sparse = _filled(rows[at]) * 2 <= full or _filled(rows[at]) <= 2 < full
        if not sparse:
            # A header lacks names here and there; a title has a fuller header right below it.
            fuller = _filled(rows[at + 1]) > _filled(rows[at])
            at += fuller and _heads_numbers(rows[at + 1], rows[at + 2 :]) > full // 2
            if _heads_numbers(rows[at], rows[at + 1 :]):
                return at
            break
    if lone and header is not False and _is_header(rows[lone], rows[lone + 1 :]):
        return lone
    return next(at for at, row in enumerate(rows) if at == lone or not is_word(row[0]))


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not may_be_number_or_date(cell)


def _columns(first: Row, body: Sequence[Row]) -> list[tuple[str, list[str], bool]]:
    """Each cell of the first row, the cells below it, and whether those are numbers or dates."""
    columns = []
    # Files joined end to end repeat their header, which does not make it data.
    body = [row for row in body if row != first or any(map(may_be_number_or_date, row))]
    for at, cell in enumerate(first):
        below = [row[at] for row in body if at < len(row) and row[at].lower() not in MISSING]
        columns.append((cell, below, sum(map(may_be_number_or_date, below)) * 2 > len(below)))
    return columns


def _alone_has_letters(cell: str, below: list[str]) -> bool:
    """True of a name such as "2020 sales" over plain numbers."""
    lettered = [text for text in (cell, *below) if re.search(r"[^\W\deE]", text)]
    return lettered == [cell] and cell.lower() not in MISSING


def _heads_numbers(first: Row, body: Sequence[Row]) -> int:
    """How many columns of numbers or dates have a word on top, and nowhere else."""
    return sum(
        numeric and cell not in below and (is_word(cell) or _alone_has_letters(cell, below))
        for cell, below, numeric in _columns(first, body)
    )


def _is_header(first: Row, body: Sequence[Row]) -> bool:
    columns = _columns(first, body)
    recurring = sum(is_word(cell) and cell in below for cell, below, _ in columns)
    numbers = [cell for cell, _, _ in columns if may_be_number_or_date(cell)]
    if words := _heads_numbers(first, body):
        distinct = len(set(numbers)) == len(numbers)
        return words > recurring and (words > len(numbers) or distinct)
    if recurring * 2 > sum(map(is_word, first)) or (recurring and numbers):
        return False
    if not numbers:
        return True
    # pandas' 0, 1, 2 and a run of years are names, unless the next row counts likewise.
    if _counts_up(numbers) and not (body and _counts_up([c for c in body[0] if not is_word(c)])):
        return True
    # So is a word that tops a column of a few other words, such as "class" over "a" and "b".
    tops = [below for cell, below, _ in columns if is_word(cell)]
    return len(numbers) == len(set(numbers)) and any(len(set(b)) * 20 <= len(b) > 0 for b in tops)


def _is_units(row: Row, body: Sequence[Row], options: ReadOptions) -> bool:
    """Whether a row has words where the data has numbers, and nothing that looks like data."""
    words, figures, texts = [], 0, 0
    for cell, below, numeric in _columns(row, [other for other in body if other != row]):
        if cell.lower() in MISSING or cell.lower() in options.markers:
            continue
        if cell in below:
            return False
        if not numeric:
            texts += not _NO_UNIT.fullmatch(cell)
        elif not may_be_number_or_date(cell):
            words.append(cell)
        elif _alone_has_letters(cell, below):  # such as 1/min
            figures += 1
        else:
            return False
    if len(row) < 2 or any(word.lstrip("+-").lower() in ("inf", "infinity") for word in words):
        return False
    # "Widget, on request, unknown" is a row of data with no numbers yet.
    return len(words) > figures and (not texts or len(set(words)) > 2 * texts)


def _counts_up(cells: Sequence[str]) -> bool:
    if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    starts_well = int(cells[0]) == 0 or int(cells[0]) > 1000 or len(cells) > 5
    return starts_well and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
