"""Scores and columns in words, the same in the terminal and in the report."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rosenblatt.maths.metrics import LOWER_IS_BETTER, Scores
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.names import counted

_MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log loss",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
}
_DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}


def number(value: float, digits: int = 4) -> str:
    """So many significant digits, or all those before the point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def shortened(text: object, most: int = 24) -> str:
    """A label of bounded length, without the control characters that SVG cannot hold."""
    label = "".join(c if c.isprintable() else " " for c in str(text)) or "(empty)"
    return label if len(label) <= most else label[: most - 1] + "…"


def score_rows(scores: Scores) -> list[list[str]]:
    """A header, then a row for each measure."""

    def figure(name: str, value: float) -> str:
        if value != value:
            return "undefined"
        if name in ("rmse", "mae"):
            return number(value)
        return f"{value:.2%}" if name.endswith("accuracy") else f"{value:z.4f}"

    guess = "the mean" if "rmse" in scores else "the commonest class"
    return [["", "Model", f"Baseline (guessing {guess})", ""]] + [
        [
            _MEASURES[name],
            *(figure(name, value) for value in pair),
            f"{'lower' if name in LOWER_IS_BETTER else 'higher'} is better",
        ]
        for name, pair in scores.items()
    ]


def missing_cells(cells: pl.Series) -> int:
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).null_count()


def column_rows(
    schema: Schema, frame: pl.DataFrame | None, roles: Mapping[str, str]
) -> list[list[str]]:
    """A header, then how each column was read; with ``frame``, also what it holds there."""
    rows = [["Column", "Read as", *(["Missing"] if frame is not None else []), "Details"]]
    for column in schema.columns:
        cells = None if frame is None else frame[column.name]
        gaps = [] if cells is None else [f"{missing_cells(cells):,}"]
        role = roles.get(column.name)
        details = "" if role and column.kind == "ignored" else _details(column, cells)
        rows.append([column.name, role or column.kind, *gaps, details])
    return rows


def _details(column: Column, cells: pl.Series | None) -> str:
    spelling, parts = column.spelling, [column.reason]
    if column.levels and column.kind != "number":
        some = ", ".join(shortened(level, 16) for level in column.levels[:3])
        more = ", …" * (len(column.levels) > 3)
        parts.append(f"{counted(len(column.levels), 'level')}: {some}{more}")
    if column.kind == "number" and column.levels[1:]:
        parts.append(f"also {', '.join(shortened(rest, 16) for rest in column.levels[1:4])}")
    if (
        cells is not None
        and cells.dtype != pl.String
        and cells.count()
        and column.kind in ("number", "date")
    ):
        ends: list[Any] = [cells.min(), cells.max()]
        shown = (number(float(e), 6) if cells.dtype.is_numeric() else str(e) for e in ends)
        parts.append(" to ".join(shown))
    if column.kind == "number":
        parts.append("decimal comma" * (spelling.decimal == ","))
        unit = {"": "", "%": "100% is 1", ":": "in seconds"}.get(spelling.unit)
        parts.append(f"in {spelling.unit}" if unit is None else unit)
    if column.kind == "date":
        parts.append(_DATE_ORDERS.get(spelling.date_order, ""))
        parts.append(f"with {', '.join(column.calendar)}" * bool(column.calendar))
    return "; ".join(filter(None, parts))
