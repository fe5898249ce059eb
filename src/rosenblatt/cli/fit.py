"""``rosenblatt fit``: read a table, train on it, and say how good the model is."""

import os
import sys
import time
from argparse import Namespace
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rosenblatt.cli.console import say, show, show_table
from rosenblatt.cli.files import check_outputs, read_options, table_name, writing
from rosenblatt.cli.large import Rest
from rosenblatt.cli.leaks import telling_columns
from rosenblatt.cli.models import fingerprint, held_out_scores
from rosenblatt.cli.target import Target, checked_weights, study_target
from rosenblatt.model.schema import Schema
from rosenblatt.report.scores import baseline_facts
from rosenblatt.report.wording import column_rows, counted, score_rows
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.memory import memory_budget
from rosenblatt.tables.names import find_column, find_columns, listed
from rosenblatt.tables.reading import TypedTable, read_typed
from rosenblatt.tables.words import MISSING

_PACKED = (".gz", ".bz2", ".xz")
_MOST_COLUMNS_SHOWN = 100
_LEAK_CELLS = 2_000_000
#: The options that not every kind of model takes.
_TAKEN_BY = {
    **dict.fromkeys(("effort", "width", "depth", "members", "scheduler"), ("ensemble",)),
    "time_limit": ("ensemble", "mlp"),
    "hidden": ("mlp",),
}


@dataclass
class Data:
    """The rows to learn from."""

    table: TypedTable
    target: Target
    X: pl.DataFrame
    y: np.ndarray
    weight: np.ndarray | None
    groups: np.ndarray | None
    roles: dict[str, str]  # the columns of X that weigh or group the rows
    rows: int
    rest: Rest | None  # of a table too large for memory; the above is then a sample

    def unseen(self, fit: Any) -> list[np.ndarray]:
        """For each member, the rows that it never trained on."""
        return [fit.sampled[rows] for rows in fit.unseen] if self.rest else fit.unseen

    def indexed(self, classes: np.ndarray | None) -> np.ndarray:
        """The targets as floats, or as positions among the classes."""
        if classes is None:
            return self.y
        index = {label: at for at, label in enumerate(classes.tolist())}
        return np.fromiter(map(index.__getitem__, self.y.tolist()), np.int64, len(self.y))


def run(args: Namespace) -> None:
    out = check(args)
    with _connected(args.scheduler) as cluster:
        data = read(args, min(memory_budget(), cluster.budget if cluster else sys.maxsize))
        estimator, fit = prepare(args, data, cluster)
        notes = introduce(data, fit)
        started = time.monotonic()
        estimator._train(fit)
    say(f"Trained in {time.monotonic() - started:.1f} s.")
    estimator._fitted().model.facts.update(known_facts(args, data, fit), notes=notes)
    _refuse_unnamed(args, out)  # it may have appeared meanwhile
    with writing(out):
        estimator.save(out)
    say(f"Saved the model as {out}")
    if args.report:
        report(args, data, estimator, data.unseen(fit))
    summarise(estimator._fitted().model.facts)


def check(args: Namespace) -> str:
    """Refuse what is wrong with the options alone, and return the model's path."""
    if len(args.target) > 1:
        raise ValueError("fit takes one --target. Train a model for each.")
    for name, models in _TAKEN_BY.items():
        if getattr(args, name) is not None and args.model not in models:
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
    check_outputs([out, args.report], [args.table])
    _refuse_unnamed(args, out)
    return out


def _refuse_unnamed(args: Namespace, out: str) -> None:
    if args.out is None and os.path.lexists(out):
        raise ValueError(f"{out} exists. Give --out {out} to replace it, or another name.")


def _connected(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from rosenblatt.dask.sending import connected

    return connected(address)


def read(args: Namespace, budget: int) -> Data:
    options = read_options(args)
    table = read_typed(
        args.table,
        options,
        target=args.target[0],
        categorical=args.categorical,
        ignore=args.ignore,
        budget=budget,
    )
    for note in table.notes:
        say(note)
    names = table.frame.columns
    weight, group = (n and names[find_column(n, names)] for n in (args.weight, args.group))
    if table.target in (weight, group, *_named(args.ignore, names)):
        raise ValueError(f"The target {table.target!r} cannot be in --ignore, --weight or --group.")
    for name in filter(None, (weight, group)):
        if (dtype := table.frame[name].dtype).is_nested() or dtype == pl.Duration:
            raise ValueError(f"Column {name!r} ({dtype}) cannot weigh or group the rows.")
    if len(names) == 1:
        raise ValueError(f"{table_name(args.table)} has only one column. Is the --separator right?")
    target = study_target(table, args.task, options.markers)
    used = target.values.is_not_null().to_numpy()
    weights = _weights(table, weight, used) if weight else None
    empty, idle = int((~used).sum()), 0 if weights is None else int((weights[used] == 0).sum())
    first, rows, rest = table.places(int(used.argmin())), len(used), None
    used = used if weights is None else used & (weights != 0)
    if table.overflow:
        rest, rows = Rest(table, table.overflow, target, weight, group, used), table.overflow.rows
        empty, idle, first = rest.tally()
    if empty:
        say(f"Left out {counted(empty, 'row')} with an empty target (first: {first}).")
    if idle:
        say(f"Left out {counted(idle, 'row')} of zero weight.")
    return Data(
        table,
        target,
        pl.DataFrame([c for c in table.frame if c.name != table.target]).filter(used),
        target.values.filter(used).to_numpy(),
        None if weights is None else weights[used],
        _groups(table.frame[group])[used] if group else None,
        {name: role for name, role in ((weight, "weights"), (group, "groups")) if name},
        rows - empty - idle,
        rest,
    )


def _named(wanted: list[str], names: list[str]) -> list[str]:
    return [names[at] for at in sorted(find_columns(wanted, names))]


def _weights(table: TypedTable, name: str, used: np.ndarray) -> np.ndarray:
    weights = checked_weights(table.frame[name], table.raw[name], table.places, used)
    if not weights[used].any():
        raise ValueError(f"Every weight in {name!r} is zero.")
    return weights


def _groups(column: pl.Series) -> np.ndarray:
    """A number for each row's group. A row with an empty cell is a group of its own."""
    ranks = column.cast(pl.String).rank("dense").cast(pl.Float64).to_numpy()
    return np.where(np.isnan(ranks), -1 - np.arange(len(ranks)), ranks).astype(np.int64)


def prepare(args: Namespace, data: Data, cluster: Any) -> tuple[Any, Any]:
    """The estimator, and the fit that its ``_train`` will run."""
    # scikit-learn takes a second to import, which a mistake in the table need not wait for.
    from rosenblatt.estimators.table_inputs import MOST_CLASSES
    from rosenblatt.estimators.tabular import TabularClassifier, TabularRegressor

    name, names = data.target.column.name, data.table.frame.columns
    categorical, ignore, use = (
        [column for column in _named(wanted, names) if column != name]
        for wanted in (args.categorical, args.ignore, args.use)
    )
    options = {
        "effort": args.effort or "default",
        "time_limit": args.time_limit,
        "categorical_features": categorical or "auto",
        "ignore_features": [*ignore, *data.roles] or None,
        "keep_features": use or None,
        "width": args.width,
        "depth": args.depth,
        "n_members": args.members,
        "random_state": args.seed,
        "n_jobs": args.jobs,
        "device": args.device,
        "verbose": True,
    }
    estimator: Any
    if data.target.task == "classification":
        if (count := data.target.values.drop_nulls().n_unique()) > MOST_CLASSES:
            raise ValueError(
                f"The target {name!r} has {count:,} classes, and the limit is {MOST_CLASSES:,}. "
                "Is it an ID? If it is a quantity, give --task regression."
            )
        estimator = TabularClassifier(class_weight="balanced" if args.balanced else None, **options)
    elif args.balanced or args.model == "perceptron":
        option = "--balanced" if args.balanced else "--model perceptron"
        raise ValueError(
            f"{option} is for classes, but {name!r} is taken as a quantity ({data.target.why}). "
            "Leave it out, or give --task classification."
        )
    else:
        estimator = TabularRegressor(**options)
    return estimator, _set_up(args, data, estimator, cluster)


def _set_up(args: Namespace, data: Data, estimator: Any, cluster: Any) -> Any:
    how: dict[str, Any] = {"spellings": data.table.spellings}
    if args.model != "ensemble":
        from rosenblatt.cli.plain import PlainFit

        if data.rest:
            raise ValueError(
                f"{table_name(args.table)} is too large for memory, and --model {args.model} needs "
                "it whole. Leave out --model: the ensemble can stream it."
            )
        how["make_fit"] = partial(PlainFit, args.hidden or (100,) if args.model == "mlp" else ())
    elif cluster:
        from rosenblatt.dask.sending import SentInShards, SentWhole

        how["make_fit"] = partial(SentInShards if data.rest else SentWhole, cluster)
    if data.rest:
        say("The table is too large for memory, so it is shuffled through a temporary file.")
        return data.rest.prepare(estimator, data.X, data.y, data.weight, **how)
    return estimator._prepare(data.X, data.y, data.weight, groups=data.groups, **how)


def introduce(data: Data, fit: Any) -> list[str]:
    """Show how the table was read. Returns the warnings, which the report repeats."""
    schema, target, name = fit.schema, data.target, data.target.column.name
    say(f"Read {counted(data.rows, 'row')}; using {counted(len(schema.used), 'column')}:")
    rows = column_rows(schema, data.X, data.roles)
    show_table(rows[: _MOST_COLUMNS_SHOWN + 1], sys.stderr)
    if (more := len(rows) - 1 - _MOST_COLUMNS_SHOWN) > 0:
        say(f"  and {more:,} more, which 'rosenblatt inspect' lists.")
    classes = "" if fit.classes is None else f" into {len(fit.classes)} classes"
    why = "" if target.why == "as asked" else f", as {target.why} (--task overrides this)"
    say(f"Target {name!r}: {target.task}{classes}{why}.")

    notes = []
    labels = [] if fit.classes is None else fit.classes.tolist()
    if markers := [label for label in labels if str(label).lower() in MISSING]:
        notes.append(
            f"{listed(markers)} is taken as a class. If it means that the target is unknown, "
            f"give --missing {markers[0]!r}."
        )
    size = min(len(data.y), max(200, min(10_000, _LEAK_CELLS // len(schema.features))))
    sample = np.random.default_rng(0).choice(len(data.y), size, replace=False)
    features, y = Extractor(schema)(data.X[sample]), data.indexed(fit.classes)[sample]
    if telling := telling_columns(schema, features, y):
        notes.append(
            f"{'Each of ' * (len(telling) > 1)}{listed(telling)} alone nearly determines the "
            "target. If it will not be known when you predict, leave it out with --ignore."
        )
    for note in notes:
        say(f"Warning: {note}")
    return notes


def _row_weights(args: Namespace, data: Data, y: np.ndarray) -> np.ndarray:
    weight = np.ones(len(y)) if data.weight is None else data.weight
    weight = weight * data.rest.standing() if data.rest else weight
    return weight / np.bincount(y, weight)[y] if args.balanced else weight


def known_facts(args: Namespace, data: Data, fit: Any) -> dict[str, Any]:
    """What the model's file must tell the other commands."""
    y, held = data.indexed(fit.classes), np.unique(np.concatenate(data.unseen(fit)))
    return {
        "target": Schema((data.target.column,)).to_json(),
        "rows": data.rows,
        "fingerprint": None if data.rest else fingerprint(y),
        "roles": data.roles,
        "balanced": args.balanced,
        "baseline": baseline_facts(y, _row_weights(args, data, y), held),
    }


def report(args: Namespace, data: Data, estimator: Any, unseen: list[np.ndarray]) -> None:
    from rosenblatt.report.evidence import held_out_evidence
    from rosenblatt.report.page import Report, write_report

    predictor = estimator._fitted()
    model = predictor.model
    y = data.indexed(model.classes)
    content = Report(
        target=data.target.column.name,
        table=table_name(args.table),
        rows=data.rows,
        held_out=True,
        scores=held_out_scores(model.facts),
        columns=column_rows(model.schema, data.X, data.roles),
        notes=[*data.table.notes, *model.facts["notes"]],
        curves=model.facts.get("curves"),
        evidence=held_out_evidence(predictor, data.X, y, _row_weights(args, data, y), unseen),
    )
    with writing(args.report):
        write_report(args.report, content)
    say(f"Saved the report as {args.report}")


def summarise(facts: dict[str, Any]) -> None:
    if not (scores := held_out_scores(facts)):
        show("There were too few rows to hold any out, so there is no score.")
        return
    balanced = ", every class counting the same" * facts["balanced"]
    show(f"Score on {counted(facts['validation_rows'], 'held-out row')}{balanced}:")
    show_table(score_rows(scores))
