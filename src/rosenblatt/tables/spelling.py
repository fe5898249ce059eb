"""Work out what a column of text holds and how it is spelt.

Files and text columns in memory are typed by the same rules. Text arrives without padding, and
with null for an empty cell.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from rosenblatt.model.schema import Kind, Spelling
from rosenblatt.tables import dates, numbers
from rosenblatt.tables.errors import CellError, collected, shown
from rosenblatt.tables.odd import open_date
from rosenblatt.tables.parsing import shown_order, without_markers
from rosenblatt.tables.words import (
    MISSING,
    are_booleans,
    may_be_date,
    may_be_number_or_date,
    mostly_digit_led,
)

_SAMPLE = 500
_LARGE_SAMPLE = 5000
#: More different numbers than this are measurements, and fewer may be codes.
_FEW_VALUES = 20
_MOST_UNITS = 3
_CODE = re.compile(r"[^\W\d_][-/]?\d")  # V57, C536379, 12ab34


@dataclass(frozen=True)
class Guess:
    """What one column says of itself. `open_row` is a cell that could be read in two ways."""

    kind: Kind
    spelling: Spelling = Spelling()  # noqa: RUF009
    shows_decimal: bool = False
    open_row: int | None = None


def detect_types(
    columns: Sequence[pl.Series],
    errors: list[CellError],
    *,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: tuple[str, ...] = (),
    usual_marks: str = ".,",
) -> list[tuple[Kind, Spelling]]:
    """The kind and spelling of each column. One that is ambiguous alone follows the others.

    Failing that, 1.234 and 1,234 are read the English way if their mark is in `usual_marks`.
    A column that stays ambiguous adds to `errors`, and is left as a category.
    """
    guesses = [guess_type(text, missing) for text in columns]
    decimals = {guess.spelling.decimal for guess in guesses if guess.shows_decimal}
    if not decimals and _points_are_decimal(columns, guesses):
        decimals = {"."}
    orders = {guess.spelling.date_order for guess in guesses} - {""}
    types: list[tuple[Kind, Spelling]] = []
    for text, guess in zip(columns, guesses, strict=True):
        spelling, row = guess.spelling, guess.open_row
        types.append(("category", Spelling(missing=missing)))
        with collected(errors):
            if guess.kind == "number" and (decimal or not guess.shows_decimal):
                mark = decimal or (min(decimals) if len(decimals) == 1 else None)
                if mark is None and row is not None:
                    _check_usual(text, row, "" if decimals else usual_marks)
                spelling = replace(spelling, decimal=mark or ".")
            elif guess.kind == "date" and (date_order or row is not None):
                if not date_order and len(orders) != 1:
                    raise open_date(text.name, row or 0, text[row or 0])
                spelling = replace(spelling, date_order=date_order or min(orders))
            types[-1] = guess.kind, spelling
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


def decimal_evidence(text: pl.Series) -> tuple[int, int, pl.Series]:
    """Count the cells that need a decimal point, and a comma; mark those either would read."""
    marked = text.str.contains("[.,，．]")
    if not marked.any():
        return 0, 0, marked
    if text.str.contains("[^ -~]").any():
        text = text.str.replace_many(numbers.ASCII)
    if text.str.contains("[^-+0-9.,]").any():
        text = text.str.replace("Rs.", "", literal=True).str.extract(numbers.DIGITS, 0)
    point, comma = (text.str.contains(f"^{numbers.PATTERNS[decimal]}$") for decimal in ".,")
    either = point & comma & text.str.contains("[.,]")
    return int((point & ~comma).sum()), int((comma & ~point).sum()), either


def guess_type(text: pl.Series, missing: tuple[str, ...] = ()) -> Guess:
    """Type one column by its own cells. A few odd ones do not change its type."""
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
        text = without_markers(text, missing)
    present = text.drop_nulls()
    words = _sample(present)
    if not mostly_digit_led(words):
        boolean = are_booleans(words) and are_booleans(present.unique().to_list())
        return Guess("boolean" if boolean else "category", plain)
    sample = pl.Series(list(words), dtype=pl.String)
    castable = not sample.cast(pl.Float64, strict=False).has_nulls()
    if not castable and (guess := _guess_date(text, words, plain)):
        return guess
    castable = castable and not present.cast(pl.Float64, strict=False).has_nulls()
    if castable and decimal_evidence(sample)[0]:
        return Guess("number", plain, shows_decimal=True)
    point, comma, either = decimal_evidence(text)
    spelling = replace(plain, decimal="," if comma > point else ".")
    if not castable:
        spelling = replace(spelling, unit=numbers.find_unit(words, spelling.decimal))
        if not _are_numbers(_sample(present, _LARGE_SAMPLE), spelling):
            return Guess("category", plain)
    # Leading zeros, or more digits than a float holds, make whole numbers codes.
    if not (point or comma) and present.str.contains("^(?:0[0-9]+|[0-9]{19,})$").any():
        signed = present.str.contains(r"^(?:[-+][0-9]+|[0-9]+[.,][0-9]+)$").any()
        if not signed and not spelling.unit:
            return Guess("category", plain)
    return Guess("number", spelling, point + comma > 0, _first(either))


def _sample(text: pl.Series, size: int = _SAMPLE) -> Counter[str]:
    """Cells from all over the column, and how often each was met."""
    return Counter(text.gather_every(len(text) // size + 1).to_list())


def _first(marked: pl.Series) -> int | None:
    return marked.arg_true()[0] if marked.any() else None


def _guess_date(text: pl.Series, words: Counter[str], plain: Spelling) -> Guess | None:
    if sum(map(may_be_date, words)) * 2 <= len(words):
        return None
    # Dates in the other order are faults, however many: they must not turn the column into text.
    unread = int((~dates.in_either_order(list(words), plain)).sum())
    if unread * 2 >= len(words) or unread > max(3, len(words) // 5):
        return None
    order, open_row = shown_order(text)
    offset, last_year = dates.written_offset(words), dates.last_year(text.name)
    spelling = replace(plain, date_order=order, utc_offset=offset, last_year=last_year)
    return Guess("date", spelling, open_row=open_row)


def _are_numbers(counts: Counter[str], spelling: Spelling) -> bool:
    """Whether cells are mostly amounts in a few units, and not codes, bands or descriptions."""
    cells = {text: numbers.read_number(text, spelling) for text in counts}
    led = {t: cell for t, cell in cells.items() if cell[0] == cell[0] and _leads(t, cell[1])}
    rests: Counter[str] = Counter()
    for text, (_, rest) in led.items():
        rests[rest] += counts[text]
    units = [rest for rest, _ in rests.most_common() if not rest or numbers.is_unit(rest)]
    del units[_MOST_UNITS:]
    values = {value for value, rest in led.values() if rest in units}
    if len(values) <= len(units) and units != [""]:
        return False  # 1st, 2nd, 3rd
    total, many = counts.total(), len(values) >= _FEW_VALUES
    odd = [text for text, (_, rest) in cells.items() if rest]
    if sum(" " not in text and _CODE.search(text) is not None for text in odd) >= 5:
        return False
    if _are_labels(counts, odd, spelling.unit, len(values)):
        return False
    # Where most cells are plain measurements, ranges and rarer units are measurements too.
    measured = many and rests[""] * 2 >= total
    words = [text for text in odd if text not in led or not (measured or led[text][1] in units)]
    share = sum(counts[text] for text in words) / total
    if many and len(words) <= 3:
        return True  # measurements, with a word for those not taken
    if share >= 0.5 or (share > 0.2 and len(words) > 3):
        return False
    whole = not spelling.unit and all(text.isdecimal() for text in led if not led[text][1])
    if many or not whole or (n_odd := sum(counts[text] for text in odd)) < 3 or not rests[""]:
        return True
    if all(re.search("[0-9]", text) for text in odd) and (n_odd >= 0.02 * total or len(odd) >= 5):
        return False  # 1, 2, 3+ or 15, 16a, 16b
    return n_odd < 0.1 * total or len(values) > 12


def _are_labels(counts: Counter[str], odd: list[str], unit: str, n_values: int) -> bool:
    """True of 1Story and 1.5Fin, or 2009FAIL and 2012PASS: rival words joined to the numbers."""
    joined = unit.isalpha() and not any(f" {unit}" in text for text in counts)
    rivals = sum(counts[text] for text in odd if may_be_number_or_date(text))
    return joined and rivals * 10 >= counts.total() and (n_values <= 6 or len(unit) > 3)


def _leads(text: str, rest: str) -> bool:
    """Whether a cell's number comes first, bar a sign such as < or ~."""
    return not rest or may_be_number_or_date(text.lstrip("<>=~≤≥≈ "))
