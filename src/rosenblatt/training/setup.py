"""What a table, or a sample of it, settles before training: its encoding, head and hold-out."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from rosenblatt.backends.cpu.runtime.jit import clock
from rosenblatt.maths.heads import ClassScores, Head, Probabilities
from rosenblatt.model.derived import Timeline
from rosenblatt.model.layers import offsets
from rosenblatt.model.learning import Rows
from rosenblatt.model.schema import Schema
from rosenblatt.model.table import Encoding
from rosenblatt.tables.encoding import embedding_encoding, encoder, standard_encoding
from rosenblatt.tables.names import listed
from rosenblatt.training import monotone, targets
from rosenblatt.training.holdout import EVERY_FOLD, NO_FOLD, HoldOut, draw_folds, is_held
from rosenblatt.training.inputs import Examples, Inputs, fit_inputs, inner_folds
from rosenblatt.training.keys import Stretches, find_copies, scrambled
from rosenblatt.training.recipe import Settings
from rosenblatt.training.shards import Shard, join, stack
from rosenblatt.training.stacking import VERSIONS

FOLDS = 10
_PLAIN_HELD_SHARE = 0.15
_FEWEST_FOR_PLAIN = 20  # rows, below which a plain model trains on them all, as a truth table needs
_MOST_INSPECTED_CELLS, _MOST_INSPECTED = 5_000_000, 20_000


@dataclass
class Options:
    model: str = "ensemble"
    effort: str = "default"
    overrides: dict[str, Any] = field(default_factory=dict)  # of every recipe's `Settings`
    members: int | None = None
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    deadline: float | None = None  # by `rosenblatt.backends.cpu.runtime.jit.clock`
    loss: str = "squared_error"  # of regression
    monotonic_cst: Any = None

    def seconds_left(self) -> float:
        return np.inf if self.deadline is None else max(self.deadline - clock(), 0.0)

    def is_late(self) -> bool:
        return not self.seconds_left()


@dataclass
class Setup:
    """All that leading a fit needs. It holds the sample's targets, but none of its cells."""

    options: Options
    inputs: Inputs
    encoding: Encoding
    head: Head
    keys: Callable[[Examples], np.ndarray]  # equal for rows that are held out together
    hold_out: HoldOut
    limits: np.ndarray | None  # (2, targets), within which targets are held for training
    unit: float  # the mean weight
    total_rows: int
    facts: dict[str, Any]
    directions: monotone.Directions = field(default_factory=dict)
    # Of the sample's rows that can be scored. Those of a table in time have their dates hidden,
    # as later rows will, and their twins with the dates shown come after them.
    y: np.ndarray = field(init=False)
    weight: np.ndarray = field(init=False)
    tail: np.ndarray = field(init=False)
    folds: np.ndarray = field(init=False)  # of the twins too
    level_shares: np.ndarray = field(init=False)

    @property
    def schema(self) -> Schema:
        return self.inputs.schema

    @property
    def has_validation_rows(self) -> bool:
        return bool((self.folds == EVERY_FOLD).any())

    def held(self, fold: int) -> np.ndarray:
        """The rows that score the members which hold out this fold."""
        return np.flatnonzero(is_held(self.folds[: len(self.y)], fold))

    def inputs_shown(self, settings: Settings) -> np.ndarray:
        """1 for each encoded column that a recipe's networks see, and 0 for the others."""
        encoding, timeline, crosses = self.encoding, self.inputs.timeline, self.inputs.crosses
        # Only a linear model gets the bare time.
        barred = [*timeline.features, *[self.era_feature] * (not settings.eras)] if timeline else []
        if crosses and self.inputs.has_pairs and settings.pairs:
            # Beside means that are out of fold, a vector for each level would only memorise.
            barred += list(set(crosses.pairs.ravel()) & set(encoding.categories))
        elif crosses and self.inputs.has_pairs:
            first = len(self.schema.features) + (timeline.n_outputs if timeline else 0)
            coded = np.isin(crosses.pairs[0], encoding.categories) | np.not_equal(*crosses.pairs)
            barred += list(first + np.flatnonzero(np.tile(coded, crosses.table.shape[-1] - 1)))
        curves = encoding.numbers[: len(encoding.ramps)]
        sources = np.concatenate([curves, encoding.categories, encoding.numbers, encoding.flags])
        return np.isin(sources, barred, invert=True).astype(np.float64)

    @property
    def era_feature(self) -> int:
        timeline = self.inputs.timeline
        return len(self.schema.features) + len(timeline.features) if timeline else -1

    def tamed(self, y: np.ndarray) -> np.ndarray:
        return y if self.limits is None else y.clip(*self.limits)

    def shard(self, examples: Examples) -> Shard:
        """Encode any rows of the table. A random half of those in time have their dates hidden."""
        keys = self.keys(examples)
        hidden = scrambled(examples.ids + np.arange(len(keys))) % 2 == 0
        features = self.inputs(examples, inner_folds(keys, folds := self.hold_out(keys)))
        return self.encoded(self.inputs.hiding(features, hidden), examples, folds)

    def encoded(self, features: np.ndarray, examples: Examples, folds: np.ndarray) -> Shard:
        weight, y = examples.weight, self.head.encode(self.tamed(examples.y))
        weight = None if weight is None else (weight / self.unit).astype(np.float32)
        return Shard(encoder(self.encoding)(features), y, weight, folds)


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


def _hold_out(
    examples: Examples,
    head: Head,
    options: Options,
    total_rows: int,
    grouped: bool,
    timeline: Timeline | None,
) -> tuple[Any, HoldOut]:
    y, rows, rng = examples.y, len(examples.y), np.random.default_rng(options.seed)
    count = max(FOLDS, -(-(options.members or 0) // 2))
    share = 1 / count
    if options.model != "ensemble":
        count, share = 1, _PLAIN_HELD_SHARE * (rows >= _FEWEST_FOR_PLAIN)
    if timeline and share and not grouped:
        count, feature = round(1 / share), int(timeline.features[0])
        stretches = Stretches.of(feature, examples.features[:, feature], count)
        classes = None if head.classes is None else y
        return stretches, stretches.hold_out(count).sparing(stretches(examples), classes)
    keys: Any = (not grouped and find_copies(examples, total_rows)) or attrgetter("ids")
    if head.classes is not None:
        return keys, draw_folds(own := keys(examples), y, count, share, rng).sparing(own, y)
    strata = np.where(targets.tail_rows(y), -1, targets.rank_strata(y, 10 * count))
    return keys, draw_folds(own := keys(examples), strata, count, share, rng).sparing(own, None)


def _head(examples: Examples, classes: Any, options: Options) -> tuple[Head, np.ndarray | None]:
    """Also gives the limits of a quantity."""
    if classes is None:
        limits = targets.target_limits(examples.y)
        tamed = examples.y.clip(*limits)
        return targets.quantities_head(tamed, examples.weights, options.loss), limits
    if options.model == "perceptron":
        return ClassScores(classes), None
    first_is_rarer = len(classes) == 2 and examples.y.mean() > 0.5
    return Probabilities(classes, positive=int(not first_is_rarer)), None


def set_up(
    schema: Schema,
    examples: Examples,
    classes: np.ndarray | None,
    options: Options,
    total_rows: int,
    grouped: bool = False,
    validation: Examples | None = None,
    timeline: Timeline | None = None,
) -> Sample:
    """``examples`` are all the rows, or a uniform sample of ``total_rows``."""
    y, weight, plain = examples.y, examples.weights, options.model != "ensemble"
    directions = monotone.find_directions(options.monotonic_cst, schema, classes, options.model)
    schema = monotone.ordered_infinities(schema, directions)
    head, limits = _head(examples, classes, options)
    keys, hold_out = _hold_out(examples, head, options, total_rows, grouped, timeline)
    if validation is not None:
        hold_out = hold_out._replace(folds=np.full_like(hold_out.folds, NO_FOLD))
    folds = hold_out(own := keys(examples))
    inner = inner_folds(own, folds)
    tamed = examples if limits is None else examples._replace(y=head.encode(y.clip(*limits)))
    free = monotone.free_timeline(timeline, directions)
    inputs = fit_inputs(schema, tamed, inner, head, free, options.threads, not plain, directions)
    features = inputs(examples, inner)
    choose_encoding = standard_encoding if plain else embedding_encoding
    encoding = choose_encoding(inputs.levels, features, inputs.derived)
    facts = {"rows": total_rows, "guess": head.guess(y, weight).tolist()}
    facts["fingerprint"] = fingerprint(y) if len(y) == total_rows else None
    facts["notes"] = [] if limits is None else targets.wild_notes(y, limits)
    if isinstance(keys, Stretches) and validation is None:
        facts["time_column"] = schema.features[keys.feature].column
    setup = Setup(
        options, inputs, encoding, head, keys, hold_out, limits, weight.mean(), total_rows, facts
    )
    setup.directions = directions
    return _sample(setup, examples._replace(features=features, ids=folds), validation)


def _sample(setup: Setup, examples: Examples, validation: Examples | None) -> Sample:
    """The examples' features are whole, and their ids are their folds."""
    inputs, (features, y, _, folds, *_), scored = setup.inputs, examples, [examples]
    shards = [setup.encoded(inputs.hiding(features, np.ones(len(y), bool)), examples, folds)]
    codes = shards[0].x[:, len(setup.encoding.ramps) : setup.encoding.first_number]
    levels = codes.astype(np.int64) + offsets(setup.encoding.levels)
    setup.level_shares = np.bincount(levels.ravel(), minlength=sum(setup.encoding.levels)) / len(y)
    if validation is not None:
        count = len(validation.y)
        weight = None if examples.weight is None else np.full(count, setup.unit)
        whole = inputs(validation, np.full(count, VERSIONS))
        scored.append(Examples(whole, validation.y, weight, np.full(count, EVERY_FOLD, np.int16)))
        shards.append(setup.encoded(whole, scored[1], scored[1].ids))
    if inputs.timeline:
        shards.append(setup.encoded(features, examples, folds))
    shard = join(*shards) if len(shards) > 1 else shards[0]
    setup.y, setup.weight = stack([e.y for e in scored]), stack([e.weights for e in scored])
    setup.folds, setup.tail = shard.fold, np.zeros(len(setup.y), bool)
    if setup.limits is not None and validation is None:
        setup.tail = targets.tail_rows(y)

    rng, width = np.random.default_rng(setup.options.seed), len(setup.schema.features)
    last, own, most = scored[-1], features[:, :width], most_inspected(width)
    # The first folds are those that are sure to be used.
    held = rng.permutation(np.flatnonzero(last.ids != NO_FOLD))
    held = rng.permutation(held[last.ids[held].argsort(kind="stable")][:most])
    inspected = Examples(last.features[:, :width], *last[1:4]).take(held)
    uniform = own[rng.choice(len(y), min(len(y), most // 4), replace=False)]
    ranges = np.array([np.fmin.reduce(own), np.fmax.reduce(own)])
    return Sample(setup, shard.data, inspected, uniform, ranges)
