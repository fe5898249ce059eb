"""What every format provides, and the options that settle what a file leaves open."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from rosenblatt.tables.errors import CellError

MAX_COLUMNS = 20_000
MAX_CELL = 1_000_000
MAX_LINE = 16_000_000
#: The most cells in a table of which under one in a hundred is filled.
MAX_SPARSE = 10_000_000
#: About how many bytes are read at a time.
BLOCK_SIZE = 9_000_000
_MOST_LISTED = 20

_REMEDIES = {
    "stray": "Correct the cell, declare it a missing marker (--missing), "
    "or name the column in --categorical or --ignore.",
    "": "Correct the cell, or declare it a missing marker (--missing).",
    "decimal": "Say which mark is decimal: --decimal . or --decimal ,",
    "date_order": "Say which: --date-order dmy or --date-order mdy.",
}


@dataclass(frozen=True)
class ReadOptions:
    """Each option left at None is worked out from the file. See `read_table`."""

    separator: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    sheet: str | None = None
    strict: bool = False
    skip_ragged: bool = False
    #: Columns that the user named in other options. A stored index is read if it is among them.
    mentioned: Collection[str] = ()

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError(
                f"The separator must be one ASCII character or 'tab', not {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise ValueError(f"The date order must be 'dmy' or 'mdy', not {self.date_order!r}.")
        if self.skip_lines is not None and self.skip_lines < 0:
            raise ValueError(f"Cannot skip {self.skip_lines} lines.")

    @property
    def markers(self) -> tuple[str, ...]:
        """The extra missing markers, as a `Spelling` holds them."""
        given = [self.missing] if isinstance(self.missing, str) else self.missing or ()
        return tuple(str(marker).strip().lower() for marker in given)


def column_names(*choices: object) -> set[str]:
    """The names in options that each hold nothing, one column, "a,b" or a list of those."""
    lists = [c if isinstance(c, Collection) and not isinstance(c, str) else [c] for c in choices]
    names = [name for chosen in lists for name in chosen if isinstance(name, str)]
    return {part for name in names for part in (name, *name.split(","))}


@dataclass
class Tally:
    """How many rows something is true of, and the first few of them."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, places: Iterable[object]) -> None:
        for place in places:
            self.count += 1
            if self.count <= _MOST_LISTED:
                self.first.append(str(place))

    def rows(self) -> str:
        return f"{self.count:,} row{'s' * (self.count > 1)}"

    def listed(self, counted: str) -> str:
        """Such as "lines 4, 9 and 12 more"."""
        rest = self.count - len(self.first)
        more = f" and {rest:,} more" if rest else ""
        return f"{counted}{'s' * (self.count > 1)} {', '.join(self.first)}{more}"


@dataclass(frozen=True)
class Places:
    """Where in a file each row of a frame is: ``f"{prefix} {numbers[row]}"``."""

    prefix: str
    numbers: np.ndarray

    def __call__(self, row: int) -> str:
        return f"{self.prefix} {self.numbers[row]}"

    @contextmanager
    def in_errors(self) -> Iterator[None]:
        """Reword an error about a row of the frame as one about the file."""
        try:
            yield
        except CellError as error:
            remedy = _REMEDIES[error.remedy]
            where = f"{self(error.row)}, column {error.column!r}"
            raise ValueError(f"{where}: {error.problem}. {remedy}") from None


Block = tuple[pl.DataFrame, np.ndarray]


class Source(ABC):
    """An open file.

    Attributes
    ----------
    label : str
        The file's name in messages.
    names : list of str
    has_header : bool
    notes : list of str
        What was skipped or chosen, for the user to see. Counts are added when `blocks` ends.
    closing_notes : list of callable
        Each gives one such count as a note, or an empty string.
    numeric : set of str
        Columns that the caller found to hold plain numbers. A format of text may save work by
        giving them as Float64 in later blocks.
    """

    #: What the numbers that come with each block count.
    counted = "row"
    #: The marks for which 1.234 and 1,234 are read the English way without further evidence.
    usual_marks = ".,"

    def __init__(self, label: str) -> None:
        self.label = label
        self.names: list[str] = []
        self.has_header = True
        self.notes: list[str] = []
        self.closing_notes: list[Callable[[], str]] = []
        self.numeric: set[str] = set()

    def blocks(self, wanted: Sequence[str] | None = None) -> Iterator[Block]:
        """Frames of at least the wanted columns, each with the line or row of its rows."""
        try:
            yield from (block for block in self._blocks(wanted) if len(block[0]))
        finally:
            self.notes.extend(filter(None, (note() for note in self.closing_notes)))

    @abstractmethod
    def _blocks(self, wanted: Sequence[str] | None) -> Iterator[Block]:
        """As `blocks`, but a frame may be empty."""

    def places(self, numbers: np.ndarray) -> Places:
        return Places(f"{self.label}, {self.counted}", numbers)

    def name_columns(self, names: list[str]) -> None:
        self.check_width(len(names))
        for name in names:
            if name.startswith("^") and name.endswith("$"):
                raise ValueError(f"{self.label}: Polars takes {name!r} for a pattern. Rename it.")
        self.names = names

    def check_width(self, width: int) -> None:
        if width > MAX_COLUMNS:
            raise ValueError(f"{self.label} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")


def is_too_sparse(cells: int, filled: int) -> bool:
    """Whether a small file would unfold into a huge table that is nearly all empty."""
    return cells > max(MAX_SPARSE, 100 * filled)


def first_line(error: BaseException) -> str:
    """A library's message without its advice about options that are not ours."""
    return str(error).strip().partition("\n")[0]


def without_empty_rows(frame: pl.DataFrame, numbers: np.ndarray) -> Block:
    if any(column.dtype.is_numeric() and not column.has_nulls() for column in frame):
        return frame, numbers
    empty = np.ones(len(frame), dtype=bool)
    for column in frame:
        blank = column.str.strip_chars() == "" if column.dtype == pl.String else column.is_null()
        empty &= blank.fill_null(True).to_numpy()
        if not empty.any():
            return frame, numbers
    return frame.filter(~empty), numbers[~empty]
