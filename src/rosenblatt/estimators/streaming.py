"""Fits a tabular estimator to a table that comes in parts and may not fit in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rosenblatt.backends.cpu.jit import clock
from rosenblatt.backends.cpu.threads import thread_count
from rosenblatt.estimators import table_inputs as inputs
from rosenblatt.estimators.labels import class_indices, class_weights
from rosenblatt.model.schema import Schema
from rosenblatt.tables import memory
from rosenblatt.tables.extraction import Extractor
from rosenblatt.tables.inference import forced_columns
from rosenblatt.tables.names import find_column
from rosenblatt.training.ensemble import Examples, Options
from rosenblatt.training.shards import Part, Shard
from rosenblatt.training.streaming import SampledFit, Spill, StreamedFit

if TYPE_CHECKING:
    from rosenblatt.tables.overflow import Chunk, Overflow

# Of a time limit. Encoding a row is so much faster than training on it that this yields more
# rows than the rest of the time can use.
_ENCODING_SHARE = 0.15


def class_totals(part: Part) -> Counter[Any]:
    labels = part.y.ravel().tolist()
    if part.weight is None:
        return Counter(labels)
    classes = np.array(list(set(labels)), object)
    totals = np.bincount(class_indices(part.y.ravel(), classes), part.weight)
    return Counter(dict(zip(classes.tolist(), totals.tolist(), strict=True)))


def balanced(estimator: Any, totals: Callable[[], Iterable[Counter[Any]]]) -> Any:
    """A shallow copy whose ``class_weight="balanced"`` is worked out from the whole table."""
    settled = copy(estimator)
    if getattr(estimator, "class_weight", None) == "balanced":
        whole: Counter[Any] = sum(totals(), Counter())
        mean = whole.total() / max(len(whole), 1)
        settled.class_weight = {label: mean / total for label, total in whole.items()}
    return settled


@dataclass
class PartReader:
    """Turns any part of a table into examples, by what a sample has settled."""

    extract: Extractor
    classes: np.ndarray | None
    factors: np.ndarray | None  # a weight for each class

    def __call__(self, part: Part) -> tuple[Examples, np.ndarray]:
        """The rows that have any weight, and their ids."""
        weight = part.weight
        if self.classes is None:
            y = inputs.quantities(part.y)
        else:
            y = class_indices(part.y.ravel(), self.classes)
        if self.factors is not None:
            weight = self.factors[y] * (1.0 if weight is None else weight)
        features = self.extract(part.table)
        if weight is None or weight.all():
            return Examples(features, y, weight), part.ids
        used = weight > 0
        return Examples(features[used], y[used], weight[used]), part.ids[used]


def prepare_sampled(
    estimator: Any,
    sample: Part,
    positions: np.ndarray,
    uniform: np.ndarray,
    total_rows: int,
    kind: Callable[..., SampledFit],
    options: Options,
    grouped: bool = False,
    **given: Any,
) -> tuple[Any, PartReader]:
    """Set up a fit of this ``kind`` from a sample. ``given`` goes to the estimator's ``_prepare``.

    The schema and the classes come from all of the sample, and the encoding and the hold-out from
    its ``uniform`` rows alone, since the others were chosen for being unusual.
    """
    settled: list[Any] = []

    def note(schema: Schema, _: Any, classes: Any, __: Any, ___: Any, validation: Any) -> None:
        settled.extend((schema, classes, validation))

    estimator._prepare(*sample[:3], make_fit=note, positions=positions, **given)
    schema, classes, validation = settled
    factors = None
    if (by_class := getattr(estimator, "class_weight", None)) is not None:
        count = len(classes)
        factors = class_weights(by_class, classes, np.arange(count), np.ones(count))
    read = PartReader(Extractor(schema, type(estimator).__name__), classes, factors)
    examples, rows = read(sample._replace(ids=np.arange(len(uniform))))
    drawn = uniform[rows] if uniform[rows].any() else np.ones(len(rows), bool)
    examples = Examples._make(None if array is None else array[drawn] for array in examples)
    # Rows without a target or a weight are as common in the table as in the sample.
    total_rows = max(round(total_rows * drawn.sum() / max(uniform.sum(), 1)), len(examples.y))
    ids = sample.ids[rows[drawn]]
    fit = kind(schema, examples, classes, options, validation, total_rows, ids, grouped)
    fit.sampled = rows[drawn]
    return fit, read


def prepare_overflow(
    estimator: Any,
    sample: Part,
    kept: np.ndarray,
    overflow: "Overflow",
    to_part: Callable[["Chunk", Schema | None], Part],
    labels: list[str],
    grouped: bool,
    make_fit: Callable[..., StreamedFit] = StreamedFit,
    **given: Any,
) -> StreamedFit:
    """A fit on all of ``overflow``. ``sample`` holds the rows ``kept`` of its sample.

    ``to_part`` gives a chunk's usable rows; without a schema, from the columns ``labels`` alone.
    """
    options, threads = estimator._options(), thread_count(estimator.n_jobs)
    if options.deadline is not None:
        options.deadline = overflow.began + estimator.time_limit
    with closing(overflow.copy):
        totals = overflow.map(lambda chunk: class_totals(to_part(chunk, None)), columns=labels)
        settled = balanced(estimator, lambda: totals)
        uniform = overflow.uniform[kept]
        rows = round(overflow.rows * uniform.sum() / overflow.uniform.sum())
        fit, read = prepare_sampled(
            *(settled, sample, overflow.positions[kept], uniform, rows),
            *(make_fit, options, grouped),
            **given,
        )

        def encode(part: Part) -> Shard | None:
            return fit.shard(*read(part)) if len(part.ids) else None

        began = clock()
        shards: Iterable[Shard | None] = [encode(sample)]
        share = _affordable(overflow, options.deadline, clock() - began)
        if share * overflow.rows > overflow.uniform.sum() or share == 1:
            shards = overflow.map(lambda c: encode(to_part(c, fit.schema)), threads, share)
        fit.spill = Spill(
            filter(None, shards), memory.block_bytes(overflow.budget), fit.rng.spawn(1)[0]
        )
    return fit


def _affordable(overflow: "Overflow", deadline: float | None, sample_seconds: float) -> float:
    """The share of the rows that there is time to encode."""
    if deadline is None:
        return 1.0
    if (left := deadline - clock()) < overflow.seconds:
        return 0.0
    seconds = sample_seconds * overflow.rows / len(overflow.positions)
    return min(1.0, _ENCODING_SHARE * left / max(seconds, 1e-6))


def fit_query(
    estimator: Any, query: Any, target: str, weight: Any, groups: Any, **validation: Any
) -> None:
    """Fit to a Polars ``LazyFrame``, whose columns include the target, weights and groups."""
    import polars as pl

    from rosenblatt.tables.overflow import Chunk, gather, group_ids

    names, roles = query.collect_schema().names(), {}
    for role, name in {"y": target, "sample_weight": weight, "groups": groups}.items():
        if name is not None and not isinstance(name, str):
            raise ValueError(f"Where y names a column, {role} must name one too.")
        roles[role] = None if name is None else names[find_column(name, names)]
    target, weight, groups = roles["y"] or "", roles["sample_weight"], roles["groups"]
    labels = [name for name in names if name in roles.values()]
    features = [name for name in names if name not in labels]
    categorical = [features[at] for at in forced_columns(estimator.categorical_features, features)]
    frame, _, overflow = gather(_checked(query, roles), memory.memory_budget(), target, categorical)
    if frame.is_empty():
        raise ValueError("The table has no rows.")

    def to_part(chunk: Chunk, _: Schema | None = None) -> Part:
        rows = chunk.frame
        weights = None if weight is None else rows[weight].cast(pl.Float64).to_numpy()
        table = pl.DataFrame([column for column in rows if column.name not in labels])
        return Part(table, rows[target].to_numpy(), weights, group_ids(chunk, groups))

    if overflow is None:
        y, weights, grouped = (name and frame[name].to_numpy() for name in roles.values())
        estimator.fit(frame[features], y, weights, groups=grouped, **validation)
        return
    sample = to_part(Chunk(frame, overflow.positions, overflow.positions))
    reading = (np.arange(len(frame)), overflow, to_part, labels, groups is not None)
    estimator._train(prepare_overflow(estimator, sample, *reading, **validation))


def _checked(query: Any, roles: Mapping[str, str | None]) -> Iterator[tuple[Any, np.ndarray]]:
    """The query's rows in batches, stopping at the first that lacks a value it must have."""
    from rosenblatt.tables.sources.parquet import frames_of

    for frame, numbers in frames_of(query):
        first = int(numbers[0]) - 1
        for role, name in roles.items():
            column = None if name is None else frame[name]
            if column is None:
                continue
            if column.has_nulls() or (column.dtype.is_float() and column.is_nan().any()):
                inputs.complete(column.to_numpy(), len(frame), f"{role} ({name!r})", first)
            if role == "sample_weight":
                inputs.usable_weights(column.to_numpy(), role, first)
        yield frame, numbers
