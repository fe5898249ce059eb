"""What kind of thing a table's target is, and whether it can be learnt at all."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from rosenblatt.maths.heads import LARGEST_TARGET, MOST_CLASSES
from rosenblatt.model.schema import Column, Spelling
from rosenblatt.tables.inference import ID_NAME, is_counter
from rosenblatt.tables.reading import TypedTable
from rosenblatt.tables.sources.base import Places

_FEW_VALUES = 10
_MOST_CODES = 200
_THIN_TAIL = 0.03  # of the rows, at one value
_CLASS_NAME = re.compile(r"(?i)(.*[\W_])?(class|label|category|type|species|code|cluster|id)")


class Target(NamedTuple):
    column: Column  # a category or a number, as evaluation must read it
    values: pl.Series  # null where missing
    why: str  # the reason for the task

    @property
    def task(self) -> str:
        return "classification" if self.column.kind == "category" else "regression"


def study_target(table: TypedTable, task: str | None, markers: tuple[str, ...]) -> Target:
    """``task`` overrides the guess, and ``markers`` are further spellings of a missing cell."""
    name = str(table.target)
    typed, spelling = table.frame[name], table.spellings.get(name, Spelling(missing=markers))
    if typed.dtype.is_nested():
        raise ValueError(f"The target {name!r} holds nested cells, not classes or numbers.")
    numeric = typed.dtype.is_numeric()
    if typed.dtype.is_float():
        typed = typed.fill_nan(None)
    if not typed.count():
        raise ValueError(f"The target {name!r} is empty in every row.")
    if task is not None:
        why = "as asked"
    elif numeric:
        _refuse_numbering(name, typed.drop_nulls())
        task, why = _guess_task(name, typed.drop_nulls(), spelling)
    elif typed.dtype.is_temporal():
        raise ValueError(
            f"The target {name!r} holds dates or times. Make it a number, such as days since a "
            "start, or give --task classification."
        )
    else:
        task, why = "classification", "it holds labels"

    if task == "classification":
        values = _labels(table.labels(name).set(typed.is_null(), None), typed, markers)
        _refuse_unique_labels(name, values.drop_nulls(), numeric)
        column = Column(name, "category", spelling=Spelling(missing=markers))
    elif numeric:
        values, column = typed.cast(pl.Float64), Column(name, "number", spelling=spelling)
        if len(huge := (values.abs() > LARGEST_TARGET).arg_true()):
            raise ValueError(
                f"{table.places(huge[0])}: the target {name!r} is {values[huge[0]]}, beyond the "
                f"limit of {LARGEST_TARGET}. If that marks a missing value, give it to --missing."
            )
    else:
        row = int(typed.is_not_null().arg_true()[0])
        raise ValueError(
            f"Regression needs numbers, but the target {name!r} holds "
            f"{table.raw[name][row]!r} ({table.places(row)})."
        )
    if (present := values.drop_nulls()).n_unique() < 2:
        only = f"is {present[0]!r}" if len(present) else "is missing"
        raise ValueError(f"The target {name!r} {only} in every row, so there is nothing to learn.")
    return Target(column, values, why)


def checked_weights(
    typed: pl.Series, raw: pl.Series, places: Places, used: np.ndarray
) -> np.ndarray:
    """A column as weights, which only the rows in ``used`` must have."""
    weights = typed.cast(pl.String).cast(pl.Float64, strict=False).to_numpy()
    if (wrong := used & ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(wrong.argmax())
        raise ValueError(
            f"{places(row)}, column {raw.name!r}: a weight must be a number, zero or more, "
            f"not {raw[row] or ''!r}."
        )
    return weights


def _guess_task(name: str, numbers: pl.Series, spelling: Spelling) -> tuple[str, str]:
    values, counts = np.unique(numbers.cast(pl.Float64).to_numpy(), return_counts=True)
    distinct, repeats = len(values), len(numbers) / len(values)
    if distinct == 2:
        return "classification", "it has two values"
    if spelling.unit or (values % 1).any():
        return "regression", "it holds measurements"
    if _falls_from_zero(values, counts) and not _CLASS_NAME.fullmatch(name):
        return "regression", "its whole numbers fall away from zero, like counts"
    if distinct <= _FEW_VALUES and repeats >= 4:
        return "classification", f"it holds only {distinct} whole numbers"
    # Counts and ratings thin out towards an end. Class codes are a full run, evenly used.
    run = values[0] in (0, 1) and values[-1] - values[0] == distinct - 1
    even = counts.min() >= 20 and counts.max() <= 1.5 * counts.min()
    if distinct <= _MOST_CODES and repeats >= 4 and ((run and even) or _CLASS_NAME.fullmatch(name)):
        return "classification", f"its {distinct} whole numbers look like codes"
    return "regression", f"it holds {distinct:,} different numbers"


def _falls_from_zero(values: np.ndarray, counts: np.ndarray) -> bool:
    """Counts start at 0, are commonest among the low values, and thin out over the high ones.

    A rise that chance explains is let pass, and so is one at the last value, as at "9 or more".
    """
    middle = (len(values) - 1) // 2
    upper = counts[middle:]
    pairs: np.ndarray = upper[:-1] + upper[1:]
    rises = np.diff(upper) > 2 * pairs**0.5
    return bool(
        values[0] == 0
        and 2 * counts.argmax() < len(values) - 1
        and not rises[:-1].any()
        and upper[-2:].min() < min(_THIN_TAIL * counts.sum(), counts.max() / 4)
        and upper[-1] <= 4 * upper[-2] + 10
    )


def _labels(labels: pl.Series, typed: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    """Plainly written integers stay integers, so that they sort, and compare in Python, as such."""
    if labels.dtype.is_integer() or labels.dtype == pl.Boolean:
        return labels
    text = labels.cast(pl.String)
    if typed.dtype.is_integer() and (typed.cast(pl.String) == text).all():
        return typed
    return text.set(text.str.to_lowercase().is_in(["", *markers]).fill_null(False), None)


def _refuse_numbering(name: str, numbers: pl.Series) -> None:
    values = numbers.cast(pl.Float64).to_numpy()
    unique = len(values) >= 20 and numbers.n_unique() == len(values) and not (values % 1).any()
    if unique and (ID_NAME.fullmatch(name) or is_counter(name, values)):
        raise ValueError(
            f"The target {name!r} looks like an ID: it only numbers the rows. Choose another "
            "--target, or give --task regression if it is a quantity."
        )


def _refuse_unique_labels(name: str, labels: pl.Series, numeric: bool) -> None:
    distinct = labels.n_unique()
    if len(labels) >= 10 and distinct > 0.9 * len(labels):
        advice = "Give --task regression." if numeric else "Choose another --target."
        raise ValueError(
            f"The target {name!r} looks like an ID, not like classes: it has {distinct:,} "
            f"different values in {len(labels):,} rows. {advice}"
        )
    if distinct > MOST_CLASSES:
        raise ValueError(
            f"The target {name!r} has {distinct:,} classes, and the limit is {MOST_CLASSES:,}. "
            "Is it an ID? If it is a quantity, give --task regression."
        )
