"""Prints how good a model is, for ``fit`` and ``evaluate``."""

from rosenblatt.cli.console import say, show, show_table
from rosenblatt.inspection.verdict import Findings
from rosenblatt.inspection.wording import further_tables, score_rows


def show_findings(title: str, findings: Findings) -> None:
    show(f"{title}:")
    show_table(score_rows(findings.scores, findings.head))
    for heading, rows in further_tables(findings.diagnostics, findings.head).items():
        show(f"{heading}:")
        show_table(rows)
    for note in findings.notes:
        say(note)
