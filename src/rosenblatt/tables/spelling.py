"""Work out what a column of text holds and how it is spelt, then read it that way.

Files and text columns in memory are typed by the same rules. Text arrives without padding, and
with null for an empty cell.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from rosenblatt.model.schema import Kind, Spelling
from rosenblatt.tables import dates, numbers
from rosenblatt.tables.errors import CellError, shown
from rosenblatt.tables.words import MISSING, TRUTH, are_booleans, may_be_date, mostly_digit_led

_SAMPLE = 500


@dataclass(frozen=True)
class Guess:
    """What one column says of itself. `open_row` is a cell that could be read in two ways."""

    kind: Kind
    spelling: Spelling = Spelling()  # noqa: RUF009
    shows_decimal: bool = False
    open_row: int | None = None


def detect_types(
    columns: Sequence[pl.Series],
    *,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: tuple[str, ...] = (),
    usual_marks: str = ".,",
) -> list[tuple[Kind, Spelling]]:
    """The kind and spelling of each column. One that is ambiguous alone follows the others.

    Failing that, 1.234 and 1,234 are read the English way if their mark is in `usual_marks`.
    """
    guesses = [guess_type(text, missing) for text in columns]
    decimals = {guess.spelling.decimal for guess in guesses if guess.shows_decimal}
    if not decimals and _points_are_decimal(columns, guesses):
        decimals = {"."}
    orders = {guess.spelling.date_order for guess in guesses} - {""}
    types = []
    for text, guess in zip(columns, guesses, strict=True):
        spelling, row = guess.spelling, guess.open_row
        if guess.kind == "number" and (decimal or not guess.shows_decimal):
            mark = decimal or (min(decimals) if len(decimals) == 1 else None)
            if mark is None and row is not None:
                _check_usual(text, row, "" if decimals else usual_marks)
            spelling = replace(spelling, decimal=mark or ".")
        elif guess.kind == "date" and (date_order or row is not None):
            if not date_order and len(orders) != 1:
                raise _open_date(text, row or 0)
            spelling = replace(spelling, date_order=date_order or min(orders))
        types.append((guess.kind, spelling))
    return types


def _points_are_decimal(columns: Sequence[pl.Series], guesses: list[Guess]) -> bool:
    """Whether one column has 65556, ungrouped, while another has three decimals throughout."""
    numeric = [(t, g) for t, g in zip(columns, guesses, strict=True) if g.kind == "number"]
    return any(
        guess.open_row is not None and not text.str.contains("^-?[1-9][0-9]*$|,").any()
        for text, guess in numeric
    ) and any(text.str.contains("^[0-9]{5}").any() for text, _ in numeric)


def _check_usual(text: pl.Series, row: int, usual_marks: str) -> None:
    mark = "," if "," in text[row] else "."
    if mark not in usual_marks:
        problem = f"in {shown(text[row])}, {mark!r} may be a decimal mark or separate thousands"
        raise CellError(text.name, row, problem, "decimal")


def _open_date(text: pl.Series, row: int) -> CellError:
    problem = f"{shown(text[row])} may have the day or the month first"
    return CellError(text.name, row, problem, "date_order")


def stripped(text: pl.Series) -> pl.Series:
    """Text without padding, and null for an empty cell."""
    text = text.str.strip_chars()
    empty = (text == "").fill_null(False)
    return text.set(empty, None) if empty.any() else text


def without_marked_numbers(values: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    """Null for the numbers, such as -999, that were declared to mean missing."""
    marks = pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    return values.set(values.cast(pl.Float64).is_in(marks.to_list()).fill_null(False), None)


def _without_markers(text: pl.Series, missing: tuple[str, ...]) -> pl.Series:
    marked = text.str.to_lowercase().is_in([*MISSING, *missing])
    return text.set(marked, None) if marked.any() else text


def guess_type(text: pl.Series, missing: tuple[str, ...] = ()) -> Guess:
    """Type one column by its own cells. Stray cells do not count: `parse_text` reports them."""
    plain = Spelling(missing=missing)
    words = _sample(text.drop_nulls())
    if not (
        missing
        or mostly_digit_led(words)
        or are_booleans(words)
        or MISSING.issuperset(map(str.lower, words))
    ):
        return Guess("category", plain)  # the common case, at the cost of a sample
    if missing or text.cast(pl.Float64, strict=False).null_count() > text.null_count():
        text = _without_markers(text, missing)
    present = text.drop_nulls()
    words = _sample(present)
    if not mostly_digit_led(words):
        boolean = are_booleans(words) and are_booleans(present.unique().to_list())
        return Guess("boolean" if boolean else "category", plain)
    sample = pl.Series(list(words), dtype=pl.String)
    unit = ""
    if sample.cast(pl.Float64, strict=False).has_nulls():
        if guess := _guess_date(text, sample, plain):
            return guess
        unit = numbers.find_unit(pl.Series(list(words.elements())))
    elif (
        not present.cast(pl.Float64, strict=False).has_nulls()
        and numbers.decimal_evidence(sample, "")[0]
    ):
        return Guess("number", plain, shows_decimal=True)
    point, comma, either = numbers.decimal_evidence(text, unit)
    spelling = replace(plain, unit=unit, decimal="," if comma > point else ".")
    unread = numbers.parse_numbers(present, spelling).is_null()
    if _are_codes(present.filter(~unread), present.filter(unread)):
        return Guess("category", plain)
    return Guess("number", spelling, point + comma > 0, _first(either))


def _sample(text: pl.Series) -> Counter[str]:
    """Cells from all over the column, and how often each was met."""
    return Counter(text.gather_every(len(text) // _SAMPLE + 1).to_list())


def _first(marked: pl.Series) -> int | None:
    return marked.arg_true()[0] if marked.any() else None


def _guess_date(text: pl.Series, sample: pl.Series, plain: Spelling) -> Guess | None:
    if sum(map(may_be_date, sample)) * 2 <= len(sample):
        return None
    order, open_row = dates.shown_order(text)
    # Dates in the other order are strays, however many: they must not turn the column into text.
    unread = dates.parse_dates(sample, Spelling(), either_order=True).null_count()
    if unread * 2 >= len(sample) or unread > max(3, len(sample) // 5):
        return None
    spelling = replace(plain, date_order=order, utc_offset=dates.written_offset(sample))
    return Guess("date", spelling, open_row=open_row)


def _are_codes(numeric: pl.Series, words: pl.Series) -> bool:
    """Whether a column with these numbers and these other cells is a category."""
    if numeric.is_empty():
        return True
    whole = numeric.str.contains("^[0-9]+$").all()
    if whole and numeric.str.contains("^0[0-9]|^[0-9]{19}").any():
        return True
    if words.is_empty():
        return False
    share, kinds = len(words) / (len(words) + len(numeric)), words.n_unique()
    if numeric.n_unique() >= 20 and kinds <= 3 and share > 0.5:
        return False  # measurements, with a word for those not taken
    if share >= 0.5 or (share > 0.2 and kinds > 3):
        return True
    if not whole or len(words) < 3:
        return False
    if words.str.contains("[0-9]").all() and (share >= 0.02 or kinds >= 5):
        return True  # 1, 2, 3+ or 15, 16a, 16b
    return share >= 0.1 and numeric.n_unique() <= 12


def parse_text(text: pl.Series, kind: Kind, spelling: Spelling, remedy: str = "") -> pl.Series:
    """Read text as Float64, Boolean or UTC Datetime. A cell that is none is a `CellError`."""
    if spelling.missing:
        text = _without_markers(text, spelling.missing)
    if kind == "boolean":
        truth = text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
        values = truth.cast(pl.Boolean)
    else:
        values = (dates.parse_dates if kind == "date" else numbers.parse_numbers)(text, spelling)
    if values.null_count() > text.null_count():
        rows = (values.is_null() & text.is_not_null()).arg_true()
        strays = rows.filter(_without_markers(text.gather(rows), ()).is_not_null())
        if len(strays):
            raise _stray(text, strays, kind, spelling, remedy)
    if spelling.missing and kind == "number":
        values = without_marked_numbers(values, spelling.missing)
    return values.alias(text.name)


def _stray(
    text: pl.Series, rows: pl.Series, kind: Kind, spelling: Spelling, remedy: str
) -> CellError:
    row = rows[0]
    expected = {"boolean": "yes or no"}.get(kind, f"a {kind}")
    if kind == "date":
        if not spelling.date_order and dates.shown_order(text.slice(row, 1))[1] == 0:
            return _open_date(text, row)
        orders = {"dmy": " with the day first", "mdy": " with the month first", "": ""}
        expected += orders[spelling.date_order]
    elif spelling.unit:
        expected = "a time" if spelling.unit == ":" else f"a number in {spelling.unit}"
    if kind == "number" and spelling.decimal == ",":
        expected += " with a decimal comma"
    others = f" (nor are {len(rows) - 1} more cells)" if len(rows) > 2 else ""
    return CellError(text.name, row, f"{shown(text[row])} is not {expected}{others}", remedy)
