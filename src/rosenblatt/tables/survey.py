"""How a fit would read a file, with all that it would refuse the file for."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from rosenblatt.model.schema import Schema
from rosenblatt.tables.inference import infer_schema
from rosenblatt.tables.names import find_columns
from rosenblatt.tables.reading import TypedTable, read_typed
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.sources.delimited import RAGGED
from rosenblatt.tables.target import Target, study_target


class Survey(NamedTuple):
    table: TypedTable  # a sample, where the file is too large for memory
    rows: int  # in the whole file
    schema: Schema
    target: Target | None
    problems: list[str]


def survey(
    path: str | os.PathLike[str],
    options: ReadOptions,
    *,
    target: str | None,
    categorical: Any,
    ignore: Any,
    keep: Any,
    budget: int,
) -> Survey:
    """Ragged rows are left out, and a column with a faulty cell is ignored."""
    choices = {"target": target, "categorical": categorical, "ignore": ignore}
    lenient = replace(options, skip_ragged=True)
    table = read_typed(path, lenient, **choices, budget=budget, refuse=False)
    frame, overflow, faulty = table.frame, table.overflow, [p.column for p in table.problems]
    if overflow:
        overflow.copy.close()
    problems = [
        f"{note} Correct the file, or give --skip-ragged."
        for note in table.notes
        if RAGGED in note and not options.skip_ragged
    ] + [problem.message for problem in table.problems]
    ignored = find_columns(ignore, frame.columns)
    schema = infer_schema(
        frame,
        categorical=categorical,
        ignore=[*faulty, *(frame.columns[at] for at in ignored)],
        keep=keep,
        spellings=table.spellings,
        positions=overflow.positions if overflow else None,
    )
    schema = replace(
        schema,
        columns=tuple(
            replace(column, reason="see its problem") if column.name in faulty else column
            for column in schema.columns
        ),
    )
    studied = None
    if target is not None and table.target not in faulty:
        try:
            studied = study_target(table, None, options.markers)
        except ValueError as error:
            problems.append(str(error))
    return Survey(table, overflow.rows if overflow else len(frame), schema, studied, problems)
