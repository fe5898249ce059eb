"""From a tabular estimator's inputs, in any form, to a source of rows that it can train on."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.estimators import table_inputs as inputs
from rosenblatt.estimators.labels import class_indices, class_weights
from rosenblatt.tables import memory
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.frames import open_table
from rosenblatt.tables.inference import forced_columns, infer_schema
from rosenblatt.tables.leaks import table_notes
from rosenblatt.tables.markers import marker_notes
from rosenblatt.tables.names import find_column, find_columns
from rosenblatt.tables.parts import Labelled, Part
from rosenblatt.tables.targets import plain_target
from rosenblatt.tables.timeline import find_timeline, named_time
from rosenblatt.training.inputs import Examples
from rosenblatt.training.setup import Options, Sample, set_up
from rosenblatt.training.shards import Shard, stack
from rosenblatt.training.sources import Source, Spilled
from rosenblatt.training.spill import Spill
from rosenblatt.training.stacking import ridge_targets
from rosenblatt.training.targets import check_targets

# Of a time limit. Encoding a row is so much faster than training on it that this yields more
# rows than the rest of the time can use.
_ENCODING_SHARE = 0.15


def from_arrays(X: Any, y: Any, weight: Any, groups: Any) -> Labelled:
    table = open_table(X)
    rows, ids = table.n_rows, np.arange(table.n_rows)
    notes = inputs.misaligned(X, {"y": y, "sample_weight": weight, "groups": groups})
    y = inputs.complete(plain_target(y), rows, "The target y")
    if groups is not None:
        ids = np.unique(inputs.complete(groups, rows, "groups"), return_inverse=True)[1]
    weight = None if weight is None else inputs.row_weights(weight, rows)
    return Labelled(Part(table, y, weight, ids), groups is not None, notes=notes)


def from_query(estimator: Any, query: Any, target: str, weight: Any, groups: Any) -> Labelled:
    """A Polars ``LazyFrame``, whose columns include the target, weights and groups."""
    from rosenblatt.tables.labelled import Roles, gathered
    from rosenblatt.tables.overflow import Chunk, gather

    names, given = query.collect_schema().names(), dict[str, Any]()
    for role, name in {"y": target, "sample_weight": weight, "groups": groups}.items():
        if name is not None and not isinstance(name, str):
            raise ValueError(f"Where y names a column, {role} must name one too.")
        given[role] = name and names[find_column(name, names)]
    roles = Roles(*given.values())
    features = [name for name in names if name not in roles]
    categorical = [features[at] for at in forced_columns(estimator.categorical_features, features)]
    frame, numbers, overflow = gather(
        _checked(query, given), memory.memory_budget(), roles.target, categorical
    )
    if frame.is_empty():
        raise ValueError("The table has no rows.")
    table = gathered(Chunk(frame, numbers - 1, numbers), overflow, roles, is_classifier(estimator))
    table.part = table.part._replace(table=table.part.table[features])
    return table


def _checked(query: Any, roles: dict[str, str | None]) -> Iterator[tuple[Any, np.ndarray]]:
    """The query's rows in batches, stopping at the first that lacks a value it must have."""
    from rosenblatt.tables.sources.parquet import frames_of

    for frame, numbers in frames_of(query):
        first = int(numbers[0]) - 1
        for role, column in ((role, frame[name]) for role, name in roles.items() if name):
            if column.has_nulls() or (column.dtype.is_float() and column.is_nan().any()):
                inputs.complete(column.to_numpy(), len(frame), f"{role} ({column.name!r})", first)
            if role == "sample_weight":
                inputs.usable_weights(column.to_numpy(), role, first)
        yield frame, numbers


@dataclass
class PartReader:
    """Turns any part of a table into examples, by what a sample has settled."""

    classes: np.ndarray | None
    factors: np.ndarray | None  # a weight for each class
    loss: str = "squared_error"
    extract: Any = None

    def targets(self, part: Part) -> tuple[np.ndarray, np.ndarray | None]:
        """As `Examples` hold them, and the rows' final weights."""
        if self.classes is None:
            check_targets(y := inputs.quantities(plain_target(part.y)), self.loss)
            return y, part.weight
        y = class_indices(plain_target(part.y).ravel(), self.classes)
        if self.factors is None:
            return y, part.weight
        return y, self.factors[y] * (1.0 if part.weight is None else part.weight)

    def __call__(self, part: Part) -> Examples:
        """The rows that have any weight."""
        features, *more = self.extract.for_training(part.table)
        examples = Examples(features, *self.targets(part), part.ids, *more)
        return examples if examples.weights.all() else examples.take(examples.weights > 0)


def _reader(estimator: Any, table: Labelled) -> PartReader:
    if not is_classifier(estimator):
        return PartReader(None, None, estimator.loss)
    classes, by_class = inputs.find_classes(table.part.y), estimator.class_weight
    if by_class is None:
        return PartReader(classes, None)
    y, weight = PartReader(classes, None).targets(table.part)
    if totals := table.class_totals:
        y, weight = np.arange(len(classes)), np.array([totals[c] for c in classes.tolist()], float)
    return PartReader(classes, class_weights(by_class, classes, y, weight))


def study(
    estimator: Any, table: Labelled, options: Options, validation: Any = None
) -> tuple[Sample, PartReader]:
    """The schema and the classes come from all of a sample, and the encoding and the hold-out from
    its uniform rows alone, since the others were chosen for being unusual."""
    check = inputs.class_labels if is_classifier(estimator) else inputs.quantities
    table.part = part = table.part._replace(y=check(plain_target(table.part.y)))
    read, cells = _reader(estimator, table), open_table(part.table)
    y, weight = read.targets(part)
    used = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
    if len(used) < len(y):  # rows of zero weight have no effect at all
        cells = inputs.select_rows(cells, used)
    kept = find_columns(estimator.keep_features, cells.names)
    time = named_time(estimator.time_column, cells.names)
    schema = infer_schema(
        cells,
        categorical=estimator.categorical_features,
        ignore=estimator.ignore_features,
        keep=sorted(kept if time is None else {time, *kept}),
        text=estimator.text_features,
        scores=ridge_targets(y[:2], 0 if read.classes is None else len(read.classes)).shape[1],
        spellings=table.spellings,
        positions=None if table.positions is None else table.positions[used],
        strict=estimator.strict,
        notes=(notes := list[str]()),
    )
    extractor = partial(Extractor, owner=type(estimator).__name__, strict=estimator.strict)
    features, *more = extractor(schema).for_training(cells)
    schema, features, timeline = find_timeline(schema, features, estimator.time_column)
    read.extract = extractor(schema)
    weight = None if weight is None else weight[used]
    examples, rows = (
        Examples(features, y[used], weight, part.ids[used], *more),
        len(used),
    )
    if table.uniform is not None:
        drawn = table.uniform[used]
        examples = examples.take(drawn) if drawn.any() else examples
        rows = max(round(table.rows * drawn.sum() / max(table.uniform.sum(), 1)), len(examples.y))
    if validation is not None:
        validation = _validation_rows(validation(schema, read.classes), read, y)
    sample = set_up(
        schema, examples, read.classes, options, rows, table.grouped, validation, timeline
    )
    if table.spellings is None:  # a file's reader has looked for markers already
        plain = zip(schema.features, examples.features.T, strict=True)
        numbers = {feature.name: values for feature, values in plain if not feature.levels}
        numbers |= {} if is_classifier(estimator) else {"y": examples.y}
        notes += marker_notes(numbers, "y", "replace {} by NaN")
    notes += sample.setup.facts["notes"] + table_notes(
        schema, examples.features, examples.y, read.classes
    )
    balanced = getattr(estimator, "class_weight", None) == "balanced"
    sample.setup.facts |= table.facts | {"notes": notes, "balanced": balanced}
    return sample, read


def _validation_rows(parts: Iterable[tuple[Any, Any]], read: PartReader, y: np.ndarray) -> Examples:
    """Class weights do not apply to them."""
    check, each = inputs.quantities if read.classes is None else inputs.class_labels, []
    for X_val, y_val in parts:
        y_val = check(inputs.complete(plain_target(y_val), open_table(X_val).n_rows, "y_val"))
        each.append(
            replace(read, factors=None)(Part(X_val, y_val, None, np.zeros(len(y_val), np.int64)))
        )
        if each[-1].y.shape[1:] != y.shape[1:]:
            raise ValueError(f"y has {y.shape[1]} targets, but y_val has {each[-1].y.shape[1]}.")
    return Examples._make(map(stack, zip(*each, strict=True)))


def local_source(estimator: Any, table: Labelled, options: Options, validation: Any) -> Source:
    if not (overflow := table.overflow):
        return Source(study(estimator, table, options, validation)[0])
    with closing(overflow.copy):
        if options.model != "ensemble":
            raise ValueError(
                f"The table is too large for memory, and the model {options.model!r} needs it "
                "whole. Use the default model: the ensemble can stream it."
            )
        if options.deadline is not None:
            options.deadline = overflow.began + estimator.time_limit
        sample, read = study(estimator, table, options, validation)

        def encode(part: Part) -> Shard | None:
            return sample.setup.shard(read(part)) if len(part.ids) else None

        began = clock()
        shards: Iterable[Shard | None] = [encode(table.part)]
        share = _affordable(overflow, options.deadline, clock() - began)
        if share * overflow.rows > overflow.uniform.sum() or share == 1:
            schema = sample.setup.schema
            shards = overflow.map(
                lambda c: encode(table.read_chunk(c, schema)), options.threads, share
            )
        size, rng = memory.block_bytes(overflow.budget), np.random.default_rng([options.seed, 0])
        return Spilled(sample, Spill(filter(None, shards), size, rng))


def _affordable(overflow: Any, deadline: float | None, sample_seconds: float) -> float:
    """The share of the rows that there is time to encode."""
    if deadline is None:
        return 1.0
    if (left := deadline - clock()) < overflow.seconds:
        return 0.0
    seconds = sample_seconds * overflow.rows / len(overflow.positions)
    return min(1.0, _ENCODING_SHARE * left / max(seconds, 1e-6))
