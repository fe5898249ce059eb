"""What a report says, section by section. A section that lacks its evidence is left out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rosenblatt.inspection import wording
from rosenblatt.inspection.diagnostics import COVERAGE
from rosenblatt.inspection.evidence import Evidence, Importance
from rosenblatt.inspection.segments import Segment, segments
from rosenblatt.inspection.verdict import Findings
from rosenblatt.inspection.wording import Rows, capitalised, class_name, number, percent
from rosenblatt.model.description import shortened
from rosenblatt.report import figures
from rosenblatt.report.markup import Html, element, plots, table, titled_tables
from rosenblatt.tables.names import counted

_MOST_BARS = 20
_LEADING_COLUMNS = 6
_SEGMENTED_COLUMNS = 4


@dataclass
class Contents:
    """All the text is plain, and is escaped on its way into the page."""

    target: str
    origin: str  # such as "trained on 400 rows"
    findings: Findings
    columns: Rows
    notes: list[str]
    evidence: Evidence | None = None
    importances: Mapping[str, float] | None = None  # that the model keeps, for want of evidence

    @cached_property
    def _ranked(self) -> list[Importance]:
        return self.evidence.importances() if self.evidence else []

    @cached_property
    def _segments(self) -> list[list[Segment]]:
        """For each of a few leading columns."""
        if self.evidence is None:
            return []
        each = (segments(self.evidence, one.column) for one in self._ranked[:_MOST_BARS])
        return [found for found in each if found][:_SEGMENTED_COLUMNS]

    @cached_property
    def verdict(self) -> dict[str, str]:
        return self.findings.verdict([segment for found in self._segments for segment in found])

    @property
    def _loss(self) -> str:
        return wording.measure_name(self.findings.head.loss_name)

    def sections(self) -> Iterator[Html]:
        yield element("p", f"A Rosenblatt model, {self.origin}.")
        terms = [element("dt", name) + element("dd", told) for name, told in self.verdict.items()]
        kind = "verdict" + " warned" * bool(self.findings.warnings)
        yield element("dl", *map(Html, terms), class_=kind)
        yield from (element("p", note, class_="note") for note in self.notes)
        yield from self._scores()
        yield from self._thresholds()
        yield from self._classes()
        yield from self._quantities()
        yield from self._by_segment()
        if self.evidence:
            yield from self._explanations(self.evidence)
        elif self.importances:
            yield from _kept_importances(self.importances)
        if (curves := self.findings.facts.get("curves")) and curves["epochs"]:
            yield element("h2", "Learning curves")
            caption = "The training curve is the mean since the point before, so it lags behind."
            yield plots([(figures.learning_curves(curves, self._loss), caption)])
        yield element("h2", "How each column was read")
        yield table(self.columns, "columns")

    def _scores(self) -> Iterator[Html]:
        findings = self.findings
        if not findings.scores:
            return
        yield element("h2", "Scores")
        if findings.held_out and findings.rows:
            yield element("p", f"{wording.held_out_title(findings.facts)}.")
        yield table(wording.score_rows(findings.scores, findings.head), "scores")
        if findings.held_out and findings.diagnostics:
            yield element(
                "p",
                "In what follows, each held-out row is predicted only by the networks that never "
                "trained on it, so the model can look a little worse than it is.",
                class_="aside",
            )

    def _thresholds(self) -> Iterator[Html]:
        if "thresholds" not in (found := self.findings.diagnostics):
            return
        name = class_name(self.findings.positive)
        yield element("h2", f"Finding {name}")
        yield element(
            "p",
            f"{percent(found['prevalence'])} of the rows are {name}. A row is flagged where that "
            "probability reaches the threshold. Precision is the share of flagged rows that are "
            f"{name}, recall is the share of those that get flagged, and lift is precision over "
            "that of a random choice.",
        )
        tables = {"Thresholds": wording.threshold_rows(found), "Lift": wording.lift_rows(found)}
        yield titled_tables((title, rows) for title, rows in tables.items() if rows[1:])

    def _classes(self) -> Iterator[Html]:
        found, head = self.findings.diagnostics, self.findings.head
        if "confusion" in found:
            yield element("h2", "Confusion matrix")
            yield element(
                "p",
                "Each row is predicted as its likeliest class. Shading shows each cell's share of "
                "its true class.",
            )
            yield _confusion(found["confusion"], head.classes)
        if "calibration" in found:
            yield element("h2", "Calibration")
            told = (
                "Probabilities that can be trusted lie on the dashed line. Bars are 95% intervals."
            )
            yield plots([(figures.calibration(found["calibration"], head), told)])

    def _quantities(self) -> Iterator[Html]:
        if "intervals" in (found := self.findings.diagnostics):
            yield element("h2", "Intervals")
            yield element(
                "p",
                f"Coverage is the share of true values within their {COVERAGE:.0%} intervals. It "
                f"should be near {COVERAGE:.0%} for small and large predictions alike.",
            )
            yield table(wording.interval_rows(found))
        if self.evidence and self.findings.head.classes is None:
            yield element("h2", "Residuals")
            first = figures.predicted_and_true(self.evidence, self.target)
            caption = "A bend or a fan shows where the model is biased, or less sure."
            yield plots(
                [
                    (first, "Perfect predictions lie on the dashed line."),
                    (figures.residuals(self.evidence), caption),
                ]
            )

    def _by_segment(self) -> Iterator[Html]:
        if not (self.evidence and self._segments):
            return
        quantity = self.findings.head.classes is None
        if quantity:
            titles = ["Mean true", "Mean predicted"]
        elif len(self._segments[0][0].figures) == 2:
            titles = [f"Share {class_name(self.findings.positive)}", "Predicted"]
        else:
            titles = ["Accuracy"]

        def row(one: Segment) -> list[str]:
            shown = [number(figure) if quantity else percent(figure) for figure in one.figures]
            return [one.name, f"{one.rows:,}", *shown, number(one.loss, 3)]

        header = ["", "Rows", *titles, capitalised(self._loss)]
        overall = number(self.evidence.loss(self.evidence.outputs), 3)
        yield element("h2", "Errors by segment")
        yield element(
            "p",
            f"{counted(len(self.evidence.y), 'row')}, divided by each leading column. Over them "
            f"all, the {self._loss} is {overall}.",
        )
        yield titled_tables((one[0].column, [header, *map(row, one)]) for one in self._segments)

    def _explanations(self, evidence: Evidence) -> Iterator[Html]:
        yield element("h2", "Permutation importance")
        if not (ranked := self._ranked):
            yield element("p", "The table has too many columns to shuffle each in turn.")
            return
        yield element(
            "p",
            f"How much the {self._loss} rises when one column is shuffled, ± the spread over the "
            "shuffles. Columns that say the same thing share their importance. ",
            f"These are the first {_MOST_BARS} of {len(ranked):,}." * (len(ranked) > _MOST_BARS),
        )
        header = ["Column", f"Rise in {self._loss}", ""]
        yield table([header, *_bars(ranked[:_MOST_BARS])], "importance")
        least = min(0.01 * ranked[0].rise, ranked[0].rise)
        leading = [evidence.dependence(c) for c, r, _ in ranked[:_LEADING_COLUMNS] if r >= least]
        yield element("h2", "Partial dependence")
        yield element(
            "p",
            "The mean prediction if every row had each value of a leading column, all on one "
            "scale. It shows what the model does, not what causes what.",
        )
        drawn = figures.dependences(leading, evidence.head, self.target)
        yield plots(zip(drawn, (one.feature.name for one in leading), strict=True), captions=False)


def _confusion(confusion: Mapping[str, Any], classes: np.ndarray) -> Html:
    counts = confusion["counts"]
    names = [*(shortened(label, 40) for label in classes[confusion["classes"]]), "(others)"]
    names = names[: len(counts)]

    def cell(count: int, total: int) -> Html:
        shade = f"background:rgb(86 180 233/{(count / max(total, 1)) ** 0.5:.2f})"
        return element("td", f"{count:,}", style=shade if count else "color:#7a8594")

    rows = [
        [name, *(cell(count, sum(row)) for count in row)]
        for name, row in zip(names, counts, strict=True)
    ]
    return table([["True ↓ Predicted →", *names], *rows], "confusion")


def _kept_importances(shares: Mapping[str, float]) -> Iterator[Html]:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])[:_MOST_BARS]
    yield element("h2", "Importance")
    yield element(
        "p", "Each leading column's share of the change in predictions when it is shuffled."
    )
    rows = ([name, percent(share), _bar(share, ranked[0][1])] for name, share in ranked)
    yield table([["Column", "Share", ""], *rows], "importance")


def _bar(value: float, greatest: float) -> Html:
    width = value / greatest if value > 0 else 0
    return element("td", element("div", class_="bar", style=f"width:{width:.1%}"))


def _bars(ranked: Sequence[Importance]) -> Iterator[list[str]]:
    digits = max(0, 3 - int(np.floor(np.log10(abs(ranked[0].rise) or 1.0))))
    for column, rise, deviation in ranked:
        bar = _bar(rise, ranked[0].rise)
        yield [column.name, f"{rise:z,.{digits}f} ± {deviation:,.{digits}f}", bar]
