"""Find the columns that a user means."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from rosenblatt.tables.words import tidy


def positional_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"More than one column is named {listed(repeated)}. Rename them.")


def listed(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def suggestion(wanted: str, names: Sequence[str]) -> str:
    """A sentence that offers the names nearest to one that does not exist."""
    folded = {name.casefold(): name for name in names}
    nearest = [folded[name] for name in difflib.get_close_matches(wanted.casefold(), folded)]
    return f"Did you mean {listed(nearest)}?" if nearest else f"The columns are {listed(names)}."


def match_name(wanted: str, names: Sequence[str]) -> int | None:
    """The position of that very name, else of the only one that differs by case or padding."""
    if wanted in names:
        return names.index(wanted)
    key = tidy(wanted).casefold()
    alike = [position for position, name in enumerate(names) if tidy(name).casefold() == key]
    return alike[0] if len(alike) == 1 else None


def find_column(wanted: str | int, names: Sequence[str]) -> int:
    """The position of a column given by name or by position.

    An integer counts from 0, as Python does. Digits typed as text count from 1, as people do,
    unless they are a column's name. Negative positions count from the end.
    """
    if isinstance(wanted, str):
        if (position := match_name(wanted, names)) is not None:
            return position
        if not wanted.removeprefix("-").isdecimal() or not 0 < abs(int(wanted)) <= len(names):
            raise ValueError(f"There is no column {wanted!r}. {suggestion(wanted, names)}")
        wanted = int(wanted) - (int(wanted) > 0)
    if not isinstance(wanted, int | np.integer):
        raise ValueError(f"A column is given by its name or its position, not by {wanted!r}.")
    if not -len(names) <= wanted < len(names):
        raise ValueError(f"There is no column at position {wanted}: the table has {len(names)}.")
    return int(wanted) % len(names)


def find_columns(wanted: Any, names: Sequence[str]) -> set[int]:
    """The positions meant by None, one column, several, or a boolean mask."""
    if wanted is None:
        return set()
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    items = list(wanted) if several else [wanted]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"The mask has {len(items)} entries for {len(names)} columns.")
        return {position for position, chosen in enumerate(items) if chosen}
    return {find_column(item, names) for item in split_lists(items, names)}


def split_lists(wanted: Iterable[Any], names: Sequence[str]) -> Iterator[Any]:
    """Take "a,b" as two columns, unless one column has that name."""
    for item in wanted:
        is_list = isinstance(item, str) and "," in item and match_name(item, names) is None
        yield from item.split(",") if is_list else [item]


def locate_columns(needed: Sequence[str], names: Sequence[str], owner: str) -> list[int]:
    """The position in `names` of each needed column. A missing one is an error."""
    exact = {name: position for position, name in enumerate(names)}
    taken = set(needed)
    # A column that is needed under its own name never stands in for another.
    spare = ["\0" if name in taken else name for name in names]
    found = {name: exact[name] if name in exact else match_name(name, spare) for name in needed}
    if absent := [name for name, position in found.items() if position is None]:
        others = [name for name in names if name not in taken]
        near = difflib.get_close_matches(absent[0], others)
        raise ValueError(
            f"The table lacks the column{'s' * (len(absent) > 1)} {listed(absent)}, which {owner} "
            "needs." + (f" It has {listed(near)}." if near else "")
        )
    return [position for position in found.values() if position is not None]


def counted(count: Any, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"
