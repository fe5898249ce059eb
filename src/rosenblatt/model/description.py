"""A schema's columns in words, and as a table for a terminal or a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rosenblatt.model.schema import Column

_DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}
_MOST_SHOWN = 200


def shortened(text: object, most: int = 24) -> str:
    """A label of bounded length, without the control characters that SVG cannot hold."""
    label = "".join(c if c.isprintable() else " " for c in str(text)) or "(empty)"
    return label if len(label) <= most else label[: most - 1] + "…"


def details(column: Column, extent: str = "") -> str:
    """How a column is read, beyond its kind. ``extent`` is the range of its cells, if known."""
    spelling, levels, parts = column.spelling, column.levels, [column.reason]
    if column.kind == "text":
        parts.append("its words")
    if column.kind == "category" or (column.kind == "text" and levels):
        some = ", ".join(shortened(level, 16) for level in levels[:3]) + ", …" * (len(levels) > 3)
        parts.append(f"{len(levels):,} level{'s' * (len(levels) != 1)}: {some}")
    if column.kind == "number" and levels[1:]:
        parts.append(f"also {', '.join(shortened(rest, 16) for rest in levels[1:4])}")
    parts.append(extent)
    if column.kind == "number":
        parts.append("decimal comma" * (spelling.decimal == ","))
        unit = {"": "", "+": "", "%": "100% is 1", ":": "in seconds"}.get(spelling.unit)
        parts.append(f"in {spelling.unit}" if unit is None else unit)
    if column.kind == "date":
        parts.append(_DATE_ORDERS.get(spelling.date_order, ""))
        parts.append(f"with {', '.join(column.calendar)}" * bool(column.calendar))
    return "; ".join(filter(None, parts))


def _rows(columns: Sequence[Column]) -> list[tuple[str, str, str]]:
    rows = [(shortened(c.name, 60), str(c.kind), details(c)) for c in columns[:_MOST_SHOWN]]
    more = len(columns) - _MOST_SHOWN
    return [("Column", "Read as", "Details"), *rows, *[(f"and {more:,} more", "", "")] * (more > 0)]


def as_text(columns: Sequence[Column]) -> str:
    rows = _rows(columns)
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{name:{width}}  {kind:8}  {told}".rstrip() for name, kind, told in rows)


def as_html(columns: Sequence[Column]) -> str:
    def line(tag: str, row: Sequence[str]) -> str:
        cells = (f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in row)
        return f"<tr>{''.join(cells)}</tr>"

    header, *rows = _rows(columns)
    body = "".join(line("td", row) for row in rows)
    # These classes keep a notebook from reading a pair of $ as a formula.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<thead>{line('th', header)}</thead><tbody>{body}</tbody></table>"
    )
