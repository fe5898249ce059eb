"""One HTML page that needs no other file, no network and no script."""

import base64
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources

import numpy as np

from rosenblatt.inspection.evaluate import Evaluation
from rosenblatt.inspection.evidence import Evidence, Importance
from rosenblatt.inspection.wording import column_rows, score_rows, shortened
from rosenblatt.maths.metrics import Scores
from rosenblatt.model.atomic import replacing
from rosenblatt.model.table import TableModel
from rosenblatt.report import figures
from rosenblatt.tables.names import counted
from rosenblatt.tables.parts import Labelled

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_CLASSES = 30
_MOST_BARS = 20
_LEADING_COLUMNS = 6


@dataclass
class Report:
    """All the text is plain, and is escaped here."""

    target: str
    table: str
    rows: int
    held_out: bool  # whether the table is the one of training
    scores: Scores
    columns: list[list[str]]  # from `column_rows`
    notes: list[str]
    curves: Mapping[str, Sequence[float]] | None
    evidence: Evidence | None

    @classmethod
    def of_training(
        cls, model: TableModel, table: Labelled, evidence: Evidence | None, name: str
    ) -> "Report":
        facts, notes = model.facts, [*table.notes, *model.facts["notes"]]
        columns = column_rows(model.schema, table.part.table, facts["roles"])
        target, scores = facts["target"]["columns"][0]["name"], facts["scores"]
        return cls(
            target, name, table.rows, True, scores, columns, notes, facts["curves"], evidence
        )

    @classmethod
    def of_evaluation(cls, result: Evaluation, name: str) -> "Report":
        [(target, scores)], facts = result.scores.items(), result.model.facts
        columns = column_rows(result.model.schema, None, facts.get("roles", {}))
        notes, curves = [*result.notes, *facts.get("notes", [])], facts.get("curves")
        return cls(
            target, name, result.rows, False, scores, columns, notes, curves, result.evidence()
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        _write(path, self)


class Html(str):
    """Markup. Any other string is escaped on its way into an element."""


def _element(tag: str, *content: str, **attributes: str) -> Html:
    given = "".join(f' {name.rstrip("_")}="{escape(value)}"' for name, value in attributes.items())
    inside = "".join(part if isinstance(part, Html) else escape(part) for part in content)
    return Html(f"<{tag}{given}>" if tag in ("img", "meta") else f"<{tag}{given}>{inside}</{tag}>")


def _write(path: str | os.PathLike[str], report: Report) -> None:
    title = f"Predicting {report.target}"
    head = _element(
        "head",
        _element("meta", charset="utf-8"),
        _element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _element("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        _element("title", title),
        _element("style", Html(resources.files(__package__).joinpath("page.css").read_text())),
    )
    with figures.drawing():
        body = _element("body", _element("h1", title), *_sections(report))
    page = "<!doctype html>\n" + _element("html", head, body, lang="en")
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _sections(report: Report) -> Iterator[Html]:
    verb = "trained" if report.held_out else "evaluated"
    size = f"{counted(report.rows, 'row')} of {report.table}"
    yield _element("p", f"A Rosenblatt model, {verb} on {size}.")
    yield from (_element("p", note, class_="note") for note in report.notes)
    yield _element("h2", "Scores")
    if not report.scores:
        yield _element("p", "There were too few rows to hold any out, so there is no score.")
    else:
        if report.held_out:
            yield _element("p", "What to expect on new rows, estimated from held-out ones.")
        yield _table(score_rows(report.scores), "scores")
    if report.evidence is not None:
        yield from _errors(report, report.evidence)
        yield from _explanations(report, report.evidence)
    if report.curves and report.curves["epochs"]:
        yield _element("h2", "Learning curves")
        measure = {"log_loss": "log loss", "rmse": "RMSE"}
        name = next((measure[key] for key in measure if key in report.scores), "training error")
        caption = "The training curve is the mean since the point before, so it lags behind."
        yield _plots([(figures.learning_curves(report.curves, name), caption)])
    yield _element("h2", "How each column was read")
    yield _table(report.columns, "columns")


def _errors(report: Report, evidence: Evidence) -> Iterator[Html]:
    count = len(evidence.y)
    source = f"From {'a random ' * (count < report.rows)}{counted(count, 'row')}."
    if report.held_out:
        source = (
            f"From {counted(count, 'row')}, each predicted by networks that never trained on it."
        )
    if evidence.head.classes is None:
        yield _element("h2", "Residuals")
        yield _element("p", source)
        first = figures.predicted_and_true(evidence, report.target)
        caption = "A bend or a fan shows where the model is biased, or less sure."
        yield _plots(
            [
                (first, "Perfect predictions lie on the dashed line."),
                (figures.residuals(evidence), caption),
            ]
        )
        return
    yield _element("h2", "Confusion matrix")
    yield _element("p", f"{source} Shading shows each cell's share of its true class.")
    yield _confusion(evidence, evidence.head.classes)
    if evidence.head.loss_name == "log_loss":
        yield _element("h2", "Calibration")
        caption = (
            "Probabilities that can be trusted lie on the dashed line. Bars are 95% intervals."
        )
        yield _plots([(figures.calibration(evidence), caption)])


def _confusion(evidence: Evidence, classes: np.ndarray) -> Html:
    """The commonest classes each have a row and a column, and the rest share one."""
    y = evidence.y
    order = np.argsort(-np.bincount(y[y >= 0], minlength=len(classes)), kind="stable")
    shown = np.sort(order[:_MOST_CLASSES])
    place = np.full(len(classes) + 1, len(shown))  # the last is for −1, a class new to the model
    place[shown] = np.arange(len(shown))
    counts = np.zeros((len(shown) + 1,) * 2, np.int64)
    np.add.at(counts, (place[y], place[evidence.outputs.argmax(axis=1)]), 1)
    names = [shortened(label, 40) for label in classes[shown]]
    names += ["(others)"] * bool(counts[-1].any() or counts[:, -1].any())

    def cell(count: int, total: int) -> Html:
        shade = f"background:rgb(86 180 233/{(count / max(total, 1)) ** 0.5:.2f})"
        return _element("td", f"{count:,}", style=shade if count else "color:#7a8594")

    rows = [
        [name, *(cell(count, row.sum()) for count in row[: len(names)])]
        for name, row in zip(names, counts, strict=False)
    ]
    return _table([["True ↓ Predicted →", *names], *rows], "confusion")


def _explanations(report: Report, evidence: Evidence) -> Iterator[Html]:
    yield _element("h2", "Permutation importance")
    if not (ranked := evidence.importances()):
        yield _element("p", "The table has too many columns to shuffle each in turn.")
        return
    loss = "log loss" if evidence.head.loss_name == "log_loss" else "error rate"
    loss = "RMSE" if evidence.head.classes is None else loss
    yield _element(
        "p",
        f"How much the {loss} rises when one column is shuffled, ± the spread over the shuffles. "
        "Columns that say the same thing share their importance. ",
        f"These are the first {_MOST_BARS} of {len(ranked):,}." * (len(ranked) > _MOST_BARS),
    )
    yield _table([["Column", f"Rise in {loss}", ""], *_bars(ranked[:_MOST_BARS])], "importance")
    least = min(0.01 * ranked[0].rise, ranked[0].rise)
    leading = [evidence.dependence(c) for c, rise, _ in ranked[:_LEADING_COLUMNS] if rise >= least]
    yield _element("h2", "Partial dependence")
    yield _element(
        "p",
        "The mean prediction if every row had each value of a leading column. It shows what the "
        "model does, not what causes what.",
    )
    yield _plots(
        [(figures.dependence(one, evidence, report.target), one.feature.name) for one in leading],
        captions=False,
    )


def _bars(ranked: Sequence[Importance]) -> Iterator[list[str]]:
    digits = max(0, 3 - int(np.floor(np.log10(abs(ranked[0].rise) or 1.0))))
    for column, rise, deviation in ranked:
        share = rise / ranked[0].rise if rise > 0 else 0
        bar = _element("td", _element("div", class_="bar", style=f"width:{share:.1%}"))
        yield [column.name, f"{rise:z,.{digits}f} ± {deviation:,.{digits}f}", bar]


def _table(rows: Sequence[Sequence[str]], kind: str) -> Html:
    """The first row and the first column are headers. A cell that is `Html` is a whole cell."""
    head = _element("tr", *(_element("th", name, scope="col") for name in rows[0]))
    body = [
        _element(
            "tr",
            _element("th", name, scope="row"),
            *(cell if isinstance(cell, Html) else _element("td", cell) for cell in cells),
        )
        for name, *cells in rows[1:]
    ]
    table = _element("table", _element("thead", head), _element("tbody", *body), class_=kind)
    return _element("div", table, class_="scroll")


def _plots(plots: Iterable[tuple[bytes, str]], captions: bool = True) -> Html:
    def figure(svg: bytes, caption: str) -> Html:
        source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
        image = _element("img", src=source, alt=f"Plot: {caption}")
        return _element("figure", image, _element("figcaption", caption) if captions else "")

    return _element("div", *(figure(*plot) for plot in plots), class_="plots")
