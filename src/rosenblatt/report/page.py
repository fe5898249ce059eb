"""One HTML page that needs no other file, no network and no script."""

import os
from importlib import resources

from rosenblatt.inspection.evaluate import Evaluation
from rosenblatt.inspection.evidence import Evidence
from rosenblatt.inspection.summaries import Summaries
from rosenblatt.inspection.verdict import Findings
from rosenblatt.inspection.wording import column_rows
from rosenblatt.model.atomic import replacing
from rosenblatt.model.table import TableModel
from rosenblatt.report import figures
from rosenblatt.report.markup import Html, element
from rosenblatt.report.sections import Contents
from rosenblatt.tables.names import counted
from rosenblatt.tables.parts import Labelled
from rosenblatt.tables.predicting import RawPredictor

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Report:
    """A finished page, which keeps none of the rows that it was drawn from.

    Attributes
    ----------
    verdict : dict of str
        The opening paragraphs, by heading.
    html : str
    """

    def __init__(self, contents: Contents) -> None:
        self._title = f"Predicting {contents.target}"
        style = Html(resources.files(__package__).joinpath("page.css").read_text())
        head = element(
            "head",
            element("meta", charset="utf-8"),
            element("meta", name="viewport", content="width=device-width, initial-scale=1"),
            element("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
            element("title", self._title),
            element("style", style),
        )
        with figures.drawing():
            body = element("body", element("h1", self._title), *contents.sections())
        self.verdict = contents.verdict
        self.html = "<!doctype html>\n" + element("html", head, body, lang="en")

    @classmethod
    def of_model(cls, model: RawPredictor) -> Report:
        """From what a model keeps of its fit."""
        contents = _of_fit(model, "")
        if summaries := Summaries.of(model):
            names = (column.name for column in model.schema.used)
            contents.importances = dict(zip(names, summaries.importances, strict=True))
        return cls(contents)

    @classmethod
    def of_training(
        cls, model: TableModel, table: Labelled, evidence: Evidence | None, name: str
    ) -> Report:
        contents = _of_fit(model, name)
        contents.notes[:0], contents.evidence = table.notes, evidence
        contents.columns = column_rows(model.schema, table.part.table, model.facts["roles"])
        return cls(contents)

    @classmethod
    def of_evaluation(cls, result: Evaluation, name: str = "") -> Report:
        [(target, findings)], facts = result.findings.items(), result.model.facts
        columns = column_rows(result.model.schema, None, facts.get("roles", {}))
        notes, origin = [*result.notes, *facts.get("notes", [])], _origin(result.rows, name)
        return cls(
            Contents(target, f"evaluated on {origin}", findings, columns, notes, result.evidence())
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. An existing file is replaced once the new one is complete."""
        with replacing(path) as temporary:
            temporary.write_text(self.html, "utf-8", errors="replace")

    def __repr__(self) -> str:
        paragraphs = (f"{heading}: {told}" for heading, told in self.verdict.items())
        return "\n".join([self._title, *paragraphs])

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style and the notebook's leave each other alone."""
        look = "width:100%;height:50rem;border:1px solid #dde2e8;resize:vertical"
        frame = element("iframe", srcdoc=self.html, sandbox="", title=self._title, style=look)
        return str(element("div", frame))


def _origin(rows: int, name: str) -> str:
    return counted(rows, "row") + f" of {name}" * bool(name)


def _of_fit(model: TableModel | RawPredictor, name: str) -> Contents:
    facts = model.facts
    target = facts["target"]["columns"][0]["name"] if "target" in facts else "y"
    return Contents(
        target,
        f"trained on {_origin(facts['rows'], name)}" if "rows" in facts else "as it was saved",
        Findings.of_fit(model.head, facts),
        column_rows(model.schema, None, facts.get("roles", {})),
        list(facts.get("notes", [])),
    )
