"""What a model knows of its table: each column's type, and the features made from it."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from rosenblatt.model import description

Kind = Literal["number", "category", "boolean", "date", "text", "ignored"]

#: The calendar features of a date. Those in `CALENDAR_LIMITS` are categories.
CALENDAR_PARTS = ("weekday", "month", "hour", "day of month", "day of year")
#: One more than the greatest value: weekdays are 0 (Monday) to 6, months 1 to 12, hours 0 to 23.
CALENDAR_LIMITS = {"weekday": 7, "month": 13, "hour": 24}
#: The part that is the text of a cell beyond its number, such as the "km/kg" of "17 km/kg".
REST = "rest"
#: The parts that are read from the words of a text: its length, then its scores.
WORDS = "words"


@dataclass(frozen=True)
class Spelling:
    """How a column's numbers or dates were written.

    Attributes
    ----------
    decimal : {".", ","}
        The decimal mark. The other one may separate thousands.
    unit : str
        What stood beside each number: "%", a currency or a word; ":" for times and durations.
    date_order : {"", "dmy", "mdy"}
        How to read 01/02/2024. Empty if training showed no such date.
    utc_offset : int
        Seconds by which the column's clock is ahead of UTC. Calendar features follow that
        clock, and a date without a time zone is taken to be on it.
    missing : tuple of str
        Markers of a missing cell, beyond the usual ones.
    last_year : int
        The latest year that two digits can mean.
    date_numbers : {"", "serial", "compact"}
        How to read a number as a date: as a spreadsheet's 45322, or as 20240131.
    mixed : bool
        Whether some cells held other text, beside their number or in its place.
    """

    decimal: str = "."
    unit: str = ""
    date_order: str = ""
    utc_offset: int = 0
    missing: tuple[str, ...] = ()
    last_year: int = 2068
    date_numbers: str = ""
    mixed: bool = False


@dataclass(frozen=True)
class Feature:
    """One input of the network.

    Attributes
    ----------
    name : str
    column : str
        The name of the column it comes from.
    levels : int
        0 for a numeric feature, else the number of codes, the neutral code 0 included.
    part : str
        One of `CALENDAR_PARTS`, `REST`, `WORDS`, or empty for the column's own value. That of a
        date is its seconds since 1970 UTC.
    """

    name: str
    column: str
    levels: int = 0
    part: str = ""


@dataclass(frozen=True)
class Column:
    """One column of the training table.

    Attributes
    ----------
    name : str
    kind : {"number", "category", "boolean", "date", "text", "ignored"}
    levels : tuple of str
        A category's levels: ``levels[i]`` has the code ``i + 1``, and anything else has 0.
        The empty string is the level of missing cells. A number column that had odd cells has
        levels too, for the text beside the numbers; there the empty string is the usual cell.
        So has a text column whose cells are short and repeat.
    reason : str
        Why the column is ignored.
    spelling : Spelling
    calendar : dict
        A date's calendar parts that varied in training. Each categorical part has its values
        seen in training, coded as `levels` are; a numeric part has none.
    beyond : (float, float)
        The finite numbers that stand for minus and plus infinity, outside the range of training.
    buckets, scores : int
        A text's words are hashed into so many buckets, each with so many weights.
    weights : ndarray of shape (buckets, scores), or None before they are learnt
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    reason: str = ""
    spelling: Spelling = Spelling()
    calendar: dict[str, tuple[int, ...]] = field(default_factory=dict, hash=False)
    beyond: tuple[float, float] = (-1e30, 1e30)
    buckets: int = 0
    scores: int = 0
    weights: Any = field(default=None, compare=False, repr=False)

    @property
    def features(self) -> tuple[Feature, ...]:
        if self.kind == "ignored":
            return ()
        coded = self.kind in ("category", "text")
        own = Feature(self.name, self.name, len(self.levels) + 1 if coded else 0)
        if self.kind == "text":
            names = ["length", *(f"score {number + 1}" for number in range(self.scores))]
            read = (Feature(f"{self.name} ({name})", self.name, 0, WORDS) for name in names)
            return *[own] * bool(self.levels), *read
        if self.kind == "number" and self.levels:
            return own, Feature(f"{self.name} ({REST})", self.name, len(self.levels) + 1, REST)
        return own, *(
            Feature(f"{self.name} ({part})", self.name, len(seen) + 1 if seen else 0, part)
            for part in CALENDAR_PARTS
            if (seen := self.calendar.get(part)) is not None
        )

    def calendar_codes(self, part: str) -> list[int]:
        """The code of each value of a categorical calendar part, as a table to index."""
        seen = self.calendar[part]
        return [seen.index(v) + 1 if v in seen else 0 for v in range(CALENDAR_LIMITS[part])]


@dataclass(frozen=True)
class Schema:
    """Every column of the training table, in order, ignored ones included.

    Columns that came without names (``named`` is false) are called x0, x1 and so on.
    """

    columns: tuple[Column, ...]
    named: bool = True

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @cached_property
    def used(self) -> tuple[Column, ...]:
        """The columns that prediction needs."""
        return tuple(column for column in self.columns if column.kind != "ignored")

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __repr__(self) -> str:
        return description.as_text(self.columns)

    def _repr_html_(self) -> str:
        return description.as_html(self.columns)

    def to_json(self) -> dict[str, Any]:
        """Without the weights of words."""
        columns = [asdict(replace(column, weights=None)) for column in self.columns]
        return {"columns": columns, "named": self.named}

    @classmethod
    def from_json(cls, plain: dict[str, Any], weights: Any = None) -> Schema:
        """``weights`` has those of each text column, by its name."""
        columns = map(_column_from_json, plain["columns"])
        found = (replace(c, weights=weights[c.name]) if c.kind == "text" else c for c in columns)
        return cls(tuple(found), plain["named"])


def _column_from_json(plain: dict[str, Any]) -> Column:
    spelling = Spelling(**{**plain["spelling"], "missing": tuple(plain["spelling"]["missing"])})
    calendar = {part: tuple(seen) for part, seen in plain["calendar"].items()}
    levels, beyond = tuple(plain["levels"]), tuple(plain.get("beyond", Column.beyond))
    typed: Any = dict(levels=levels, spelling=spelling, calendar=calendar, beyond=beyond)
    return Column(**plain | typed)
