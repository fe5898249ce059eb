"""What a table, or a sample of it, settles before training: its encoding, head and hold-out."""

import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.maths.heads import ClassScores, Head, Probabilities, Quantities
from rosenblatt.model.learning import Rows
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding
from rosenblatt.tables.encoding import embedding_encoding, encoder, standard_encoding
from rosenblatt.tables.names import listed
from rosenblatt.training.holdout import EVERY_FOLD, NO_FOLD, HoldOut, draw_folds
from rosenblatt.training.recipe import Settings, choose_settings
from rosenblatt.training.shards import Shard, join

_HELD_SHARE, _PLAIN_HELD_SHARE = 0.1, 0.15
_FEWEST_FOR_PLAIN = 20  # rows, below which a plain model trains on them all, as a truth table needs
_MOST_INSPECTED_CELLS, _MOST_INSPECTED = 5_000_000, 20_000


class Examples(NamedTuple):
    features: np.ndarray  # from an `Extractor`
    y: np.ndarray  # class indices, or float64 (rows, targets)
    weight: np.ndarray | None  # positive
    ids: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples._make(None if array is None else array[rows] for array in self)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight


@dataclass
class Options:
    model: str = "ensemble"
    effort: str = "default"
    overrides: dict[str, Any] = field(default_factory=dict)  # of the recipe's `Settings`
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    deadline: float | None = None  # by `rosenblatt.backends.cpu.runtime.jit.clock`


@dataclass
class Setup:
    """All that leading a fit needs. It holds the sample's targets, but none of its cells."""

    options: Options
    schema: Schema
    encoding: Encoding
    head: Head
    settings: Settings
    hold_out: HoldOut
    limits: np.ndarray | None  # (2, targets), within which targets are held for training
    unit: float  # the mean weight
    total_rows: int
    facts: dict[str, Any]
    y: np.ndarray = field(init=False)
    weight: np.ndarray = field(init=False)
    folds: np.ndarray = field(init=False)

    def tamed(self, y: np.ndarray) -> np.ndarray:
        return y if self.limits is None else y.clip(*self.limits)

    def shard(self, examples: Examples) -> Shard:
        """Encode any rows of the table, with all their weights on one scale."""
        features, y, weight, ids = examples
        weight = None if weight is None else (weight / self.unit).astype(np.float32)
        y = self.head.encode(self.tamed(y))
        return Shard(encoder(self.encoding)(features), y, weight, self.hold_out(ids))


class Sample(NamedTuple):
    setup: Setup
    data: Rows  # the same object throughout, since a device keeps its copy by identity
    inspected: Examples  # some held-out rows, in random order; their ids are their folds
    uniform: np.ndarray  # the features of some of all the training rows, in random order
    ranges: np.ndarray  # (2, features): the least and the greatest value in any of those rows


def setup_notes(setup: Setup) -> list[str]:
    """What a user who is not shown the schema should know."""
    ignored = [c for c in setup.schema.columns if c.reason not in ("", "on request")]
    return [
        f"Left out {listed([c.name for c in ignored if c.reason == reason])}: {reason}. "
        "keep_features overrides this."
        for reason in dict.fromkeys(column.reason for column in ignored)
    ] + setup.facts["notes"]


def most_inspected(features: int) -> int:
    return min(_MOST_INSPECTED, max(200, _MOST_INSPECTED_CELLS // features))


def fingerprint(y: np.ndarray) -> int:
    """Lets evaluation notice that it was given the rows of training."""
    return zlib.crc32(np.sort(y, axis=None).astype("<f8").tobytes())


def _target_limits(y: np.ndarray) -> np.ndarray:
    """One wild value would take up the whole scale. Only those far outside the rest are moved."""
    few = min(max(1, len(y) // 2000), (len(y) - 1) // 2)
    low, high = np.partition(y, [few, len(y) - 1 - few], axis=0)[[few, len(y) - 1 - few]]
    margin = np.where((high > low) & (len(y) >= 20), 3 * (high - low), np.inf)
    return np.array([low - margin, high + margin])


def set_up(
    schema: Schema,
    examples: Examples,
    classes: np.ndarray | None,
    options: Options,
    total_rows: int,
    grouped: bool = False,
    validation: Examples | None = None,
) -> Sample:
    """``examples`` are all the rows, or a uniform sample of ``total_rows``."""
    (features, y, _, ids), weight, rows = examples, examples.weights, len(examples.y)
    head: Head
    if classes is None:
        tamed = y.clip(*(limits := _target_limits(y)))
        scale = tamed.std(axis=0)
        head = Quantities(tamed.mean(axis=0), np.where(scale > 0, scale, 1.0))
        strata, shares = np.zeros(rows, np.int64), None
    else:
        head = (ClassScores if options.model == "perceptron" else Probabilities)(classes)
        limits, strata, shares = None, y, np.bincount(y) / rows
        if isinstance(head, Probabilities) and len(classes) == 2 and shares[0] < 0.5:
            head = Probabilities(classes, positive=0)  # the rarer
    settings = choose_settings(options.effort, total_rows, len(schema.features), shares)
    settings = settings.but(**options.overrides)
    if options.model == "ensemble":
        encoding = embedding_encoding(schema, features, settings.knots)
        # A row held out of a sample costs the whole table little, unlike a group.
        count, share = settings.folds, _HELD_SHARE * (1 if grouped else total_rows / rows)
    else:
        encoding = standard_encoding(schema, features)
        count, share = 1, _PLAIN_HELD_SHARE * (rows >= _FEWEST_FOR_PLAIN)
    rng = np.random.default_rng(options.seed)
    hold_out = draw_folds(ids, strata, count, min(share, 0.5) * (validation is None), rng)
    facts = {"rows": total_rows, "guess": head.guess(y, weight).tolist()}
    facts["fingerprint"] = fingerprint(y) if rows == total_rows else None
    setup = Setup(
        options,
        schema,
        encoding,
        head,
        settings,
        hold_out,
        limits,
        weight.mean(),
        total_rows,
        facts,
    )
    shard = setup.shard(examples)
    scored = examples._replace(ids=shard.fold)
    setup.y, setup.weight, setup.folds = y, weight, shard.fold
    if validation is not None:
        scored = validation._replace(ids=np.full(len(validation.y), EVERY_FOLD, np.int16))
        ones = None if shard.weight is None else np.ones(len(scored.y), np.float32)
        shard = join(shard, setup.shard(validation)._replace(weight=ones, fold=scored.ids))
        setup.y, setup.folds = np.concatenate([y, scored.y]), shard.fold
        setup.weight = np.concatenate([weight, scored.weights])
    held = rng.permutation(np.flatnonzero(scored.ids != NO_FOLD))
    inspected = scored.take(held[: most_inspected(features.shape[1])])
    uniform = features[rng.choice(rows, min(rows, most_inspected(features.shape[1]) // 4), False)]
    ranges = np.array([np.fmin.reduce(features), np.fmax.reduce(features)])
    return Sample(setup, shard.data, inspected, uniform, ranges)
