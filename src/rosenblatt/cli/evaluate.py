"""``rosenblatt evaluate``: score a model on rows whose answers are known."""

import math
from argparse import Namespace
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.cli.console import say, show, show_json, show_table
from rosenblatt.cli.files import check_outputs, read_options, table_name, writing
from rosenblatt.cli.models import Model, fingerprint, open_model
from rosenblatt.model.schema import Column, Spelling
from rosenblatt.report.evidence import Evidence, Sample
from rosenblatt.report.scores import Outcomes, Scores, score
from rosenblatt.report.wording import column_rows, counted, score_rows, unseen_note
from rosenblatt.tables.batches import Batch, read_batches
from rosenblatt.tables.cells import to_cells
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import listed
from rosenblatt.tables.words import MISSING, TRUTH, as_text


@dataclass
class Tally:
    """What the batches came to."""

    outcomes: list[list[Outcomes]] = field(default_factory=list)  # by batch, then by target
    sample: Sample = field(default_factory=Sample)
    unseen: Counter[str] = field(default_factory=Counter)
    new_labels: set[str] = field(default_factory=set)
    left_out: int = 0


def run(args: Namespace) -> None:
    check_outputs([args.report], [args.model, args.table])
    model = open_model(args.model, args.jobs)
    targets = _target_columns(args, model)
    tally = _tally(args, model, targets)
    if not tally.outcomes:
        raise ValueError(f"No row of {table_name(args.table)} has a target to score against.")
    outcomes = [Outcomes.joined(parts) for parts in zip(*tally.outcomes, strict=True)]
    notes = []
    if model.classes is None and _ends_with_total(total := outcomes[0].y):
        notes.append("Left out the last row, whose target is the total of the others.")
        outcomes = [
            o._replace(y=o.y[:-1], weight=o.weight[:-1], predicted=o.predicted[:-1])
            for o in outcomes
        ]
        if args.report:
            arrays = tally.sample.arrays
            tally.sample.arrays = [array[arrays[1] != total[-1]] for array in arrays]
    notes += _notes(model, tally, outcomes)
    for note in notes:
        say(note)
    guess = model.facts.get("baseline", {}).get("guess")
    scores = {c.name: score(o, guess) for c, o in zip(targets, outcomes, strict=True)}
    rows = len(outcomes[0].y)
    if args.report:
        _report(args, model, tally.sample, rows, scores, notes)
    if args.json:
        each = [_as_json(name, figures) for name, figures in scores.items()]
        details = each[0] if len(each) == 1 else {"targets": each}
        show_json({"task": model.task, "rows": rows, "rows_left_out": tally.left_out, **details})
        return
    for name, figures in scores.items():
        show(f"Score for {name!r} on {counted(rows, 'row')}:")
        show_table(score_rows(figures))


def _target_columns(args: Namespace, model: Model) -> list[Column]:
    known = model.target or Column("", "number" if model.classes is None else "category")
    names = args.target or ([known.name] if model.target else [])
    if not names:
        raise ValueError("A model saved from Python does not know its target. Give --target.")
    if len(set(names)) != model.n_targets:
        raise ValueError(
            f"The model predicts {counted(model.n_targets, 'target')}. Give --target once for each."
        )
    if args.report and model.n_targets > 1:
        raise ValueError("--report needs a model with one target.")
    if inputs := [column.name for column in model.schema.used if column.name in names]:
        raise ValueError(f"{listed(inputs)} is an input of the model, so it is not the target.")
    if args.weight in names:
        raise ValueError(f"The target {args.weight!r} cannot also be the --weight.")
    return [replace(known, name=name) for name in names]


def _tally(args: Namespace, model: Model, targets: list[Column]) -> Tally:
    tally, options = Tally(), read_options(args)
    also = list(targets)
    if args.weight and args.weight not in (column.name for column in model.schema.used):
        also.append(Column(args.weight, "number", spelling=Spelling(options.decimal or ".")))
    for batch in model.bounded(read_batches(args.table, model.schema, options, also=also)):
        truths = [_truth(batch, c, model.classes, options.markers, tally) for c in targets]
        weight = _weights(batch, args.weight)
        used = ~np.isnan(truths).any(axis=0) & (weight != 0)
        if (wrong := used & ~(weight > 0)).any():
            where = f"{batch.places(int(wrong.argmax()))}, column {args.weight!r}"
            raise ValueError(f"{where}: a weight must be a number, zero or more.")
        tally.left_out += int((~used).sum())
        if not used.any():
            continue
        features, weight = model.features(batch)[used], weight[used]
        ys = [y[used] if model.classes is None else y[used].astype(np.int64) for y in truths]
        pairs = zip(model.by_target(model.outputs(features)), ys, strict=True)
        tally.outcomes.append(
            [Outcomes.of(o, y, weight, model.has_probabilities) for o, y in pairs]
        )
        tally.unseen.update(model.unseen(batch.frame.filter(used), features))
        if args.report:
            tally.sample.add(features, ys[0], weight)
    return tally


def _weights(batch: Batch, name: str | None) -> np.ndarray:
    if name is None:
        return np.ones(len(batch.frame))
    return batch.frame[name].cast(pl.String).cast(pl.Float64, strict=False).to_numpy()


def _truth(
    batch: Batch, target: Column, classes: np.ndarray | None, markers: tuple[str, ...], tally: Tally
) -> np.ndarray:
    """Values, or class indices with -1 for a label new to the model. NaN where missing."""
    cells = to_cells(target.name, batch.frame[target.name])
    if classes is None:
        if cells.form not in ("number", "boolean"):
            raise ValueError(f"The target {target.name!r} must hold numbers.")
        return cells.values.astype(np.float64)
    names = list(map(as_text, classes.tolist()))
    levels, missing = Levels(names), MISSING.union(markers, target.spelling.missing)
    truths = {TRUTH.get(name.lower()): code for code, name in enumerate(names, 1)}
    truths = {} if None in truths else truths

    def index(label: str) -> float:
        code = levels.code(label) or truths.get(TRUTH.get(label.lower()), 0)
        if not code and label.lower() in missing:
            return np.nan
        if not code:
            tally.new_labels.add(label)
        return code - 1

    cells = cells.as_labels()
    return np.array(list(map(index, cells.labels)), np.float64)[cells.values]


def _ends_with_total(y: np.ndarray) -> bool:
    """A spreadsheet's last row of sums would outweigh all the errors of the real ones."""
    if len(y) < 10 or abs(y[-1]) <= 2 * np.abs(y[:-1]).max():
        return False
    return math.isclose(y[:-1].sum(), y[-1], rel_tol=1e-3)


def _notes(model: Model, tally: Tally, outcomes: list[Outcomes]) -> list[str]:
    notes, y = [], outcomes[0].y
    if tally.left_out:
        notes.append(f"Left out {counted(tally.left_out, 'row')} with no target or no weight.")
    if model.classes is not None and (new := sum(int((o.y < 0).sum()) for o in outcomes)):
        labels = listed(sorted(tally.new_labels))
        if new == len(y) * len(outcomes):
            raise ValueError(
                f"The target holds {labels}, but the model's classes are "
                f"{listed(model.classes.tolist())}. Is it the right column?"
            )
        notes.append(f"Counted {counted(new, 'row')} as wrong, for labels new to it: {labels}.")
    if tally.unseen:
        notes.append(unseen_note(tally.unseen))
    if model.facts.get("fingerprint") == fingerprint(y):
        notes.append("These seem to be the rows of training. New rows will probably score worse.")
    return notes


def _as_json(target: str, scores: Scores) -> dict[str, Any]:
    baseline = {name: pair[1] for name, pair in scores.items()}
    return {"target": target, **{n: pair[0] for n, pair in scores.items()}, "baseline": baseline}


def _report(
    args: Namespace,
    model: Model,
    sample: Sample,
    rows: int,
    scores: dict[str, Scores],
    notes: list[str],
) -> None:
    from rosenblatt.report.page import Report, write_report

    [(target, figures)] = scores.items()
    features, y, weight = sample.arrays
    judges = [(model.outputs, np.arange(len(y)))]
    content = Report(
        target=target,
        table=table_name(args.table),
        rows=rows,
        held_out=False,
        scores=figures,
        columns=column_rows(model.schema, None, model.facts.get("roles", {})),
        notes=[*notes, *model.facts.get("notes", [])],
        curves=model.facts.get("curves"),
        evidence=Evidence(
            model.schema, model.classes, model.has_probabilities, features, y, weight, judges
        ),
    )
    with writing(args.report):
        write_report(args.report, content)
    say(f"Saved the report as {args.report}")
