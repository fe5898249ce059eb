"""HTML in which users' text stays text."""

import base64
from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup. Any other string is escaped on its way into an element."""


def element(tag: str, *content: str, **attributes: str) -> Html:
    given = "".join(f' {name.rstrip("_")}="{escape(value)}"' for name, value in attributes.items())
    inside = "".join(part if isinstance(part, Html) else escape(part) for part in content)
    return Html(f"<{tag}{given}>" if tag in ("img", "meta") else f"<{tag}{given}>{inside}</{tag}>")


def table(rows: Sequence[Sequence[str]], kind: str = "figures") -> Html:
    """The first row and the first column are headers. A cell that is `Html` is a whole cell."""
    head = element("tr", *(element("th", name, scope="col") for name in rows[0]))
    body = [
        element(
            "tr",
            element("th", name, scope="row"),
            *(cell if isinstance(cell, Html) else element("td", cell) for cell in cells),
        )
        for name, *cells in rows[1:]
    ]
    whole = element("table", element("thead", head), element("tbody", *body), class_=kind)
    return element("div", whole, class_="scroll")


def titled_tables(tables: Iterable[tuple[str, Sequence[Sequence[str]]]]) -> Html:
    """Side by side, where there is room."""
    each = (element("div", element("h3", title), table(rows)) for title, rows in tables)
    return element("div", *each, class_="tables")


def plots(drawn: Iterable[tuple[bytes, str]], captions: bool = True) -> Html:
    def figure(svg: bytes, caption: str) -> Html:
        source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
        image = element("img", src=source, alt=f"Plot: {caption}")
        return element("figure", image, element("figcaption", caption) if captions else "")

    return element("div", *(figure(*plot) for plot in drawn), class_="plots")
