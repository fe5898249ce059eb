"""A table with its targets, weights and groups: whole, or a sample with the rest on disk."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rosenblatt.model.schema import Column, Schema, Spelling
from rosenblatt.tables.batches import read_batches, typed_block, typed_column
from rosenblatt.tables.cells import to_cells
from rosenblatt.tables.errors import CellError
from rosenblatt.tables.levels import Levels
from rosenblatt.tables.names import counted, find_column, find_columns
from rosenblatt.tables.odd import OddCells
from rosenblatt.tables.overflow import Chunk, Overflow, group_ids
from rosenblatt.tables.parts import LARGEST_WEIGHT, Labelled, Part, class_totals
from rosenblatt.tables.reading import TypedTable, read_typed
from rosenblatt.tables.sources.base import ReadOptions
from rosenblatt.tables.target import Target, checked_weights, study_target
from rosenblatt.tables.words import MISSING, as_text


class Roles(NamedTuple):
    """The columns that are no features."""

    target: str
    weight: str | None = None
    group: str | None = None


def gathered(
    sample: Chunk,
    overflow: Overflow | None,
    roles: Roles,
    classify: bool,
    typed: Callable[[Chunk, Schema | None], pl.DataFrame] = lambda chunk, _: chunk.frame,
    place: Callable[[int], str] = str,
) -> Labelled:
    """Leave out, and count, the rows of what `gather` gave that have no target or no weight.

    ``typed`` reads a chunk's target and weight, and with a schema its features too.
    """

    def split(chunk: Chunk, schema: Schema | None = None) -> tuple[Part, np.ndarray, np.ndarray]:
        frame = typed(chunk, schema)
        y = frame[roles.target]
        used = known = y.is_not_null().to_numpy()
        weight = None if roles.weight is None else frame[roles.weight].cast(pl.Float64).to_numpy()
        if weight is not None:
            weight = weight[used := known & (weight > 0)]
        table = pl.DataFrame([column.filter(used) for column in frame if column.name != y.name])
        ids = group_ids(chunk, roles.group)[used]
        return Part(table, y.filter(used).to_numpy(), weight, ids), used, chunk.numbers[~known]

    part, used, _ = whole = split(sample)
    table = Labelled(part, roles.group is not None, rows=0, class_totals=Counter())
    empty, idle, first = 0, 0, ""
    labels = list(filter(None, roles))
    for some, kept, gaps in overflow.map(split, columns=labels) if overflow else [whole]:
        first = first or (place(int(gaps[0])) if len(gaps) else "")
        empty, idle = empty + len(gaps), idle + len(kept) - len(some.y) - len(gaps)
        table.rows += len(some.y)
        table.class_totals.update(class_totals(some) if classify else {})
    if empty:
        table.notes.append(
            f"Left out {counted(empty, 'row')} with an empty target (first: {first})."
        )
    if idle:
        table.notes.append(f"Left out {counted(idle, 'row')} of zero weight.")
    if not table.rows:
        raise ValueError(f"Every weight in {roles.weight!r} is zero.")
    if overflow:
        table.positions, table.uniform = overflow.positions[used], overflow.uniform[used]
        table.overflow, table.read_chunk = overflow, lambda *given: split(*given)[0]
    return table


def read_labelled(
    path: str | os.PathLike[str],
    options: ReadOptions,
    roles: Roles,
    *,
    task: str | None = None,
    categorical: Any = None,
    ignore: Any = None,
    budget: int = sys.maxsize,
) -> tuple[Labelled, Target]:
    """Read a file to train on. The columns of weights and groups stay in it, to be ignored."""
    read = read_typed(
        path, options, target=roles.target, categorical=categorical, ignore=ignore, budget=budget
    )
    names = read.frame.columns
    weight, group = (name and names[find_column(name, names)] for name in roles[1:])
    if read.target in (weight, group, *(names[at] for at in find_columns(ignore, names))):
        raise ValueError(f"The target {read.target!r} cannot be in --ignore, --weight or --group.")
    for name in filter(None, (weight, group)):
        if (dtype := read.frame[name].dtype).is_nested() or dtype == pl.Duration:
            raise ValueError(f"Column {name!r} ({dtype}) cannot weigh or group the rows.")
    if len(names) == 1:
        raise ValueError(f"{os.path.basename(path)} has only one column. Is the --separator right?")
    target = study_target(read, task, options.markers)
    positions = read.overflow.positions if read.overflow else np.arange(len(read.raw))
    table = gathered(
        Chunk(read.raw, positions, read.places.numbers),
        read.overflow,
        Roles(target.column.name, weight, group),
        target.task == "classification",
        _Typing(read, target, weight, options.strict),
        lambda number: replace(read.places, numbers=np.array([number]))(0),
    )
    table.notes[:0], table.spellings, table.names = read.notes, read.spellings, names
    uses = {name: role for name, role in ((weight, "weights"), (group, "groups")) if name}
    table.facts = {"target": Schema((target.column,)).to_json(), "roles": uses}
    return table, target


@dataclass
class _Typing:
    """Reads any chunk of a file as its sample was read."""

    sample: TypedTable
    target: Target
    weight: str | None
    strict: bool

    def __call__(self, chunk: Chunk, schema: Schema | None) -> pl.DataFrame:
        places, raw = replace(self.sample.places, numbers=chunk.numbers), chunk.frame
        with places.in_errors():
            if raw is self.sample.raw:
                frame, y = self.sample.frame, self.target.values
            else:
                inputs = schema.used if schema else ()
                columns = [*inputs, *self._weight_column()]
                cells = [raw[column.name] for column in columns]
                frame = typed_block(columns, cells, len(inputs), self.strict, places, OddCells())
                y = self._targets(raw[self.target.column.name])
        if name := self.weight:
            weights = checked_weights(frame[name], raw[name], places, y.is_not_null().to_numpy())
            if len(huge := np.flatnonzero(weights > LARGEST_WEIGHT)):
                raise ValueError(
                    f"{places(int(huge[0]))}, column {name!r}: the weight {weights[huge[0]]:g} is "
                    f"beyond the limit of {LARGEST_WEIGHT:g}. Divide all the weights by one number."
                )
            frame = frame.with_columns(pl.Series(name, weights))
        return pl.DataFrame(frame.to_dict() | {self.target.column.name: y})

    def _weight_column(self) -> list[Column]:
        spelling = self.sample.spellings.get(self.weight or "", Spelling())
        return [Column(self.weight, "number", spelling=spelling)] if self.weight else []

    def _targets(self, raw: pl.Series) -> pl.Series:
        if self.target.task == "regression":
            typed = typed_column(self.target.column, raw, strict=self.strict, is_target=True)
            return typed.cast(pl.Float64).fill_nan(None)
        # The sample shows every spelling of every class, unless there are thousands.
        known = self.sample.raw[raw.name]
        firsts = known.arg_unique()
        spelt, raw = known.gather(firsts).cast(pl.String), raw.cast(known.dtype).cast(pl.String)
        rows = raw.replace_strict(spelt, firsts, default=None, return_dtype=firsts.dtype)
        if (strange := rows.is_null() & raw.is_not_null()).any():
            row = int(strange.arg_true()[0])
            raise CellError(raw.name, row, f"{raw[row]!r} is one of too many different classes")
        return self.target.values.gather(rows)


def read_validation(
    path: str | os.PathLike[str],
    options: ReadOptions,
    target: Column,
    notes: list[str],
    schema: Schema,
    classes: Any,
) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """A second file's rows and targets, read as those of training were. It adds to ``notes``."""
    levels, rows, left_out = Levels([] if classes is None else list(map(as_text, classes))), 0, 0
    for batch in read_batches(path, schema, options, also=[target], without_totals=True):
        cells = to_cells(target.name, batch.frame[target.name])
        y, known = cells.values, cells.values == cells.values
        if classes is not None:
            cells, missing = cells.as_labels(), MISSING.union(options.markers)
            codes = np.array([levels.code(label) for label in cells.labels])[cells.values]
            strange = np.array([label.lower() not in missing for label in cells.labels])[
                cells.values
            ]
            if (strange := strange & (codes == 0)).any():
                label = cells.labels[cells.values[row := int(strange.argmax())]]
                raise ValueError(f"{batch.places(row)}: training had no class {label!r}.")
            y, known = classes[codes - 1], codes > 0
        rows, left_out = rows + int(known.sum()), left_out + int((~known).sum())
        notes += batch.notes
        if known.any():
            yield batch.frame.filter(known), y[known]
    if not rows:
        raise ValueError(f"No row of {path} has a target to score against.")
    notes += [f"Left out {counted(left_out, 'validation row')} with an empty target."] * bool(
        left_out
    )
