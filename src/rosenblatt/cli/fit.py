"""``rosenblatt fit``: read a table, train on it, and say how good the model is."""

import os
import sys
import time
from argparse import Namespace
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from rosenblatt.cli.console import say, show, show_table
from rosenblatt.cli.constraints import aim_constraints, wanted_constraints
from rosenblatt.cli.files import check_outputs, read_options, table_name, writing
from rosenblatt.cli.scores import show_findings
from rosenblatt.inspection.thresholds import choose_positive
from rosenblatt.inspection.verdict import Findings
from rosenblatt.inspection.wording import column_rows, held_out_title
from rosenblatt.tables.labelled import Roles, read_labelled, read_validation
from rosenblatt.tables.memory import memory_budget
from rosenblatt.tables.names import counted, find_column, find_columns
from rosenblatt.tables.parts import Labelled
from rosenblatt.tables.target import Target

_PACKED = (".gz", ".bz2", ".xz", ".zst")
_MOST_COLUMNS_SHOWN = 100
#: The options that not every kind of model takes.
_TAKEN_BY = {
    **dict.fromkeys(("effort", "width", "depth", "members", "scheduler"), ("ensemble",)),
    "distill": ("ensemble",),
    "time_limit": ("ensemble", "mlp"),
    "hidden": ("mlp",),
}


def run(args: Namespace) -> None:
    out = check(args)
    with _connected(args.scheduler) as cluster:
        table, target = read_labelled(
            args.table,
            read_options(args),
            Roles(args.target[0], args.weight, args.group),
            task=args.task or ("regression" if args.loss else None),
            categorical=args.categorical,
            ignore=args.ignore,
            budget=min(memory_budget(), cluster.budget if cluster else sys.maxsize),
        )
        for note in table.notes:
            say(note)
        estimator = _estimator(args, table, target)
        if table.overflow and args.model == "ensemble":
            say("The table is too large for memory, so it is shuffled through a temporary file.")
        validation = args.validation and partial(
            read_validation, args.validation, read_options(args), target.column, table.notes
        )
        said = len(table.notes)
        source = estimator.prepare(table, validation)
        for note in table.notes[said:]:
            say(note)
        source.setup.head = choose_positive(source.setup.head, args.positive)
        _introduce(table, target, source.setup)
        aim_constraints(estimator, source.setup)
        started = time.monotonic()
        if cluster:
            from rosenblatt.dask.sources import sent
        by_fold = estimator.train(sent(cluster, source) if cluster else source)
    say(f"Trained in {time.monotonic() - started:.1f} s.")
    if args.distill:
        started, estimator = time.monotonic(), estimator.distill(table.part.table)
        say(f"Distilled in {time.monotonic() - started:.1f} s.")
    _refuse_unnamed(args, out)  # it may have appeared meanwhile
    with writing(out):
        estimator.save(out)
    say(f"Saved the model as {out}")
    if args.report:
        from rosenblatt.inspection.evidence import Evidence
        from rosenblatt.report.page import Report

        evidence = Evidence.held_out(source.sample.inspected, by_fold)
        report = Report.of_training(estimator.model_, table, evidence, table_name(args.table))
        with writing(args.report):
            report.save(args.report)
        say(f"Saved the report as {args.report}")
    _summarise(Findings.of_fit(estimator.model_.head, estimator.model_.facts))


def check(args: Namespace) -> str:
    """Refuse what is wrong with the options alone, and return the model's path."""
    if len(args.target) > 1:
        raise ValueError("fit takes one --target. Train a model for each.")
    for name, models in _TAKEN_BY.items():
        if getattr(args, name) not in (None, False) and args.model not in models:
            flag = f"--{name.replace('_', '-')}"
            raise ValueError(f"{flag} applies only to --model {' or '.join(models)}.")
    if args.model == "perceptron" and args.device != "cpu":
        raise ValueError("A perceptron trains only on the CPU. Leave out --device.")
    if args.scheduler is not None and args.device != "cpu":
        raise ValueError("A cluster trains on CPUs. Leave out --device or --scheduler.")
    file = Path("model" if args.table == "-" else table_name(args.table))
    file = Path(file.stem) if file.suffix.lower() in _PACKED else file
    out = f"{file.stem}.safetensors" if args.out is None else args.out
    if args.table != "-":
        os.stat(args.table)
    check_outputs([out, args.report], [args.table, *filter(None, [args.validation])])
    _refuse_unnamed(args, out)
    return out


def _refuse_unnamed(args: Namespace, out: str) -> None:
    if args.out is None and os.path.lexists(out):
        raise ValueError(f"{out} exists. Give --out {out} to replace it, or another name.")


def _connected(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from rosenblatt.dask.sources import connected

    return connected(address)


def _estimator(args: Namespace, table: Labelled, target: Target) -> Any:
    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from rosenblatt.estimators.tabular import TabularClassifier, TabularRegressor

    name, names = target.column.name, table.names
    categorical, ignore, use, text = (
        [names[at] for at in sorted(find_columns(wanted, names)) if names[at] != name]
        for wanted in (args.categorical, args.ignore, args.use, args.text)
    )
    options = {
        "effort": args.effort or "default",
        "time_limit": args.time_limit,
        "categorical_features": categorical or "auto",
        "ignore_features": [*ignore, *table.facts["roles"]] or None,
        "keep_features": use or None,
        "text_features": text or "auto",
        "time_column": None
        if args.no_time
        else names[find_column(args.time, names)]
        if args.time
        else "auto",
        "monotonic_cst": wanted_constraints(args, names, name),
        "strict": args.strict,
        "width": args.width,
        "depth": args.depth,
        "n_members": args.members,
        "model": args.model,
        "hidden_layer_sizes": args.hidden or (100,),
        "random_state": args.seed,
        "n_jobs": args.jobs,
        "device": args.device,
        "verbose": True,
    }
    if target.task == "classification" and args.loss:
        raise ValueError(
            f"--loss is for quantities, but {name!r} is taken as classes ({target.why})."
        )
    if target.task == "classification":
        return TabularClassifier(class_weight="balanced" if args.balanced else None, **options)
    if args.balanced or args.model == "perceptron":
        option = "--balanced" if args.balanced else "--model perceptron"
        raise ValueError(
            f"{option} is for classes, but {name!r} is taken as a quantity ({target.why}). "
            "Leave it out, or give --task classification."
        )
    return TabularRegressor(loss=args.loss or "squared_error", **options)


def _introduce(table: Labelled, target: Target, setup: Any) -> None:
    """Show how the table was read."""
    say(f"Read {counted(table.rows, 'row')}; using {counted(len(setup.schema.used), 'column')}:")
    rows = column_rows(setup.schema, table.part.table, table.facts["roles"])
    show_table(rows[: _MOST_COLUMNS_SHOWN + 1], sys.stderr)
    if (more := len(rows) - 1 - _MOST_COLUMNS_SHOWN) > 0:
        say(f"  and {more:,} more, which 'rosenblatt inspect' lists.")
    classes = "" if setup.head.classes is None else f" into {setup.head.n_outputs} classes"
    why = "" if target.why == "as asked" else f", as {target.why} (--task overrides this)"
    say(f"Target {target.column.name!r}: {target.task}{classes}{why}.")
    for note in setup.facts["notes"]:
        say(f"Warning: {note}")


def _summarise(findings: Findings) -> None:
    if findings.scores:
        show_findings(held_out_title(findings.facts), findings)
    else:
        show("There were too few rows to hold any out, so there is no score.")
