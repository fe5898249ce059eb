"""``rosenblatt inspect``: how a table is read, or what a model holds."""

import os
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import polars as pl

from rosenblatt.cli.console import say, show, show_json, show_table
from rosenblatt.cli.files import read_options, table_name
from rosenblatt.estimators.loading import load_predictor
from rosenblatt.inspection.wording import column_rows, missing_cells, score_rows
from rosenblatt.model.files import is_safetensors
from rosenblatt.model.schema import Column
from rosenblatt.tables.memory import memory_budget
from rosenblatt.tables.names import counted, listed
from rosenblatt.tables.survey import survey


def run(args: Namespace) -> None:
    path = args.path
    if os.path.isfile(path) and (path.endswith(".safetensors") or is_safetensors(path)):
        _model(args)
    else:
        _table(args)


def _column_json(column: Column, cells: pl.Series | None = None) -> dict[str, Any]:
    plain: dict[str, Any] = {"name": column.name, "type": column.kind}
    if cells is not None:
        plain["missing"] = missing_cells(cells)
    if column.kind == "ignored":
        return plain | {"reason": column.reason}
    if column.kind == "category":
        return plain | {"levels": column.levels}
    return plain | {"spelling": asdict(column.spelling)}


def _table(args: Namespace) -> None:
    found = survey(
        args.path,
        read_options(args),
        target=args.target,
        categorical=args.categorical,
        ignore=args.ignore,
        keep=args.use,
        budget=memory_budget(),
    )
    table, schema, target = found.table, found.schema, found.target
    frame = table.frame
    if args.json:
        summary: dict[str, Any] = {"rows": found.rows, "described_rows": len(frame)}
        summary |= {"target": table.target, "task": target.task} if target else {}
        columns = [_column_json(column, frame[column.name]) for column in schema.columns]
        show_json(summary | {"notes": table.notes, "problems": found.problems, "columns": columns})
        return
    for note in table.notes:
        say(note)
    size = f"{counted(found.rows, 'row')} and {counted(frame.width, 'column')}"
    sample = f"; in a sample of {counted(len(frame), 'row')}" * (len(frame) < found.rows)
    show(f"{table_name(args.path)} has {size}{sample}:")
    show_table(column_rows(schema, frame, {}))
    if target:
        show(f"Target {table.target!r}: {target.task}, as {target.why}.")
    if found.problems:
        show(f"fit would refuse it, for {counted(len(found.problems), 'problem')}:")
        for problem in found.problems:
            show(f"  {problem}")


def _model(args: Namespace) -> None:
    model = load_predictor(args.path)
    facts, head, scores = model.facts, model.head, model.facts.get("scores", {})
    target = model.target.name if model.target else None
    classes = None if head.classes is None else head.classes.tolist()
    if args.json:
        summary = {"kind": model.kind, "task": head.task, "target": target, "classes": classes}
        summary |= {
            "networks": len(model.shapes),
            "layers": model.shapes,
            "rows": facts.get("rows"),
        }
        for key, name in {"score": head.score_name, "loss": head.loss_name}.items():
            summary[f"validation_{key}"] = scores.get(name, [None])[0]
        show_json({**summary, "columns": list(map(_column_json, model.schema.columns))})
        return
    constraints = facts.get("monotonic_cst", {})
    if classes and getattr(head, "positive", 1) == 0:  # like --increasing, for the positive class
        constraints = {name: -sign for name, sign in constraints.items()}
    weights = sum((a + 1) * b for widths in model.shapes for a, b in pairwise(widths))
    shapes = Counter("-".join(map(str, widths)) for widths in model.shapes)
    show(f"{args.path} holds a {model.kind}:")
    summary_rows = [
        ["Target", target or "not recorded"],
        ["Task", head.task + (f" of {model.n_targets} targets" * (model.n_targets > 1))],
        ["Classes", listed(classes or [], 30)],
        ["Networks", ", ".join(f"{count} of {shape}" for shape, count in shapes.items())],
        ["Weights", f"{weights:,} in their layers"],
        *(
            [title, listed([name for name, sign in constraints.items() if sign == direction], 30)]
            for direction, title in {1: "Increasing in", -1: "Decreasing in"}.items()
        ),
        ["Trained on", counted(facts["rows"], "row") if "rows" in facts else ""],
    ]
    show_table([row for row in summary_rows if row[1]])
    if scores:
        show("Score on held-out rows:")
        show_table(score_rows(scores, head))
    show("Columns:")
    show_table(column_rows(model.schema, None, facts.get("roles", {})))
