"""Scores and columns in words, the same in the terminal and in the report."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rosenblatt.inspection.diagnostics import COVERAGE, Diagnostics
from rosenblatt.maths.heads import Head
from rosenblatt.maths.metrics import LOWER_IS_BETTER, Scores
from rosenblatt.model.description import details, shortened
from rosenblatt.model.schema import Column, Schema
from rosenblatt.tables.names import counted

if TYPE_CHECKING:  # a fit on arrays does not wait for its import
    import polars as pl

_MEASURES = {
    "roc_auc": "ROC AUC",
    "r2": "R²",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "poisson_deviance": "Poisson deviance",
    "tweedie_deviance": "Tweedie deviance",
}
_LEADING = ("roc_auc", "average_precision")  # accuracy says little where one class is rare
_PLAIN_FIGURES = (*_LEADING, "log_loss", "r2")

Rows = list[list[str]]  # a header, then the body


def number(value: float, digits: int = 4) -> str:
    """So many significant digits, or all those before the point."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def cell_number(value: float, digits: int = 4) -> str:
    """A column's value. Four digits may be a year or a code, so they go without a comma."""
    return number(value, digits).replace(",", "" if abs(value) < 10_000 else ",")


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{share:.2%}" if 0 < share < 0.001 else f"{share:.1%}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def measure_name(name: str | None) -> str:
    """As within a sentence. A head with no ``loss_name`` counts its mistakes."""
    return "error rate" if name is None else _MEASURES.get(name, name.replace("_", " "))


def class_name(label: Any) -> str:
    return repr(shortened(label, 40))


def guessing(head: Head) -> str:
    if head.classes is not None:
        return "guessing the commonest class"
    return f"guessing the {'median' if head.loss_name == 'mae' else 'mean'}"


def held_out_title(facts: Mapping[str, Any]) -> str:
    """What the scores of a fit are scores of."""
    rows = counted(facts["validation_rows"], "held-out row")
    later = f"for later rows (by {facts['time_column']!r}), " if facts.get("time_column") else ""
    balanced = ", every class counting the same" if facts.get("balanced") else ""
    distilled = ", estimated from the ensemble's" if facts.get("distilled") else ""
    return f"Score {later}on {rows}{balanced}{distilled}"


def score_rows(scores: Scores, head: Any) -> Rows:
    def figure(name: str, value: float) -> str:
        if value != value:
            return "undefined"
        if name.endswith("accuracy"):
            return f"{value:.2%}"
        return f"{value:z.4f}" if name in _PLAIN_FIGURES else number(value)

    def title(name: str) -> str:
        of = f" for {class_name(head.classes[head.positive])}" if name == _LEADING[1] else ""
        return capitalised(measure_name(name)) + of

    return [["", "Model", f"Baseline ({guessing(head)})", ""]] + [
        [
            title(name),
            *(figure(name, value) for value in scores[name]),
            f"{'lower' if name in LOWER_IS_BETTER else 'higher'} is better",
        ]
        for name in sorted(scores, key=lambda name: name not in _LEADING)
    ]


def threshold_rows(found: Diagnostics) -> Rows:
    return [["Threshold", "Rows flagged", "Precision", "Recall", "F1"]] + [
        [
            f"{row['threshold']:g}",
            *(percent(row[key]) for key in ("flagged", "precision", "recall")),
            f"{row['f1']:.3f}",
        ]
        for row in found["thresholds"]
    ]


def lift_rows(found: Diagnostics) -> Rows:
    return [["Highest-ranked rows", "Precision", "Recall", "Lift"]] + [
        [f"{r['top']:.0%}", percent(r["precision"]), percent(r["recall"]), f"{r['lift']:.1f}×"]
        for r in found["lift"]
    ]


def interval_rows(found: Diagnostics) -> Rows:
    def row(name: str, part: Mapping[str, float]) -> list[str]:
        means = (number(part[key]) for key in ("predicted", "true"))
        return [name, *means, percent(part["coverage"]), number(part["width"])]

    fifths = found["intervals"]["by_prediction"]
    names = ("Lowest fifth", "Second", "Third", "Fourth", "Highest fifth")
    return [
        ["By prediction", "Mean predicted", "Mean true", "Coverage", "Mean width"],
        *(row(names[part["fifth"] - 1], part) for part in fifths),
        row("All rows", found["intervals"]),
    ]


def further_tables(found: Diagnostics, head: Any) -> dict[str, Rows]:
    """What is shown after the scores, by title."""
    tables = {}
    if "thresholds" in found:
        name = class_name(head.classes[head.positive])
        title = f"Predicting {name} where its probability reaches a threshold"
        tables[title] = threshold_rows(found)
    if "intervals" in found:
        tables[f"{COVERAGE:.0%} intervals"] = interval_rows(found)
    return tables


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
        told = "" if role and column.kind == "ignored" else _details(column, cells)
        rows.append([column.name, role or column.kind, *gaps, told])
    return rows


def _details(column: Column, cells: pl.Series | None) -> str:
    if cells is None or column.kind not in ("number", "date") or not cells.count():
        return details(column)
    if not (cells.dtype.is_numeric() or cells.dtype.is_temporal()):
        return details(column)
    ends: list[Any] = [cells.min(), cells.max()]
    shown = (cell_number(float(end), 6) if cells.dtype.is_numeric() else str(end) for end in ends)
    return details(column, " to ".join(shown))
