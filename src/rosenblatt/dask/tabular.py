"""The tabular estimators on a cluster. Workers set the fit up, and the client leads it."""

from collections.abc import Callable, Iterable
from copy import copy, deepcopy
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from rosenblatt.backends import Engine
from rosenblatt.dask.cluster import Cluster
from rosenblatt.dask.engines import MemberEngine, RoundEngine, Spread, placeholder, without_inputs
from rosenblatt.dask.partitions import Partitions, choose, whole
from rosenblatt.estimators.streaming import PartReader, prepare_sampled
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.tables.frames import as_frame, open_table
from rosenblatt.tables.inference import forced_columns
from rosenblatt.tables.memory import fitting_cost, sample_rows
from rosenblatt.tables.names import find_columns
from rosenblatt.tables.sampling import Drawn, Sampler
from rosenblatt.training.ensemble import EnsembleFit, Options
from rosenblatt.training.loop import Block
from rosenblatt.training.shards import Part, Shard
from rosenblatt.training.streaming import SampledFit

MOST_BOOST = 2.0  # of the recipe's learning rate, where replicas are averaged


class MemberFit(EnsembleFit):
    """A worker sets it up, and the client runs a copy that has no inputs."""

    make_engine: Callable[[list[Learner], Recipe], Engine]
    first: list[Learner]
    on_a_worker: Callable[[Callable[["MemberFit"], Any]], Any]  # calls it with the original

    def engine(self, learners: list[Learner], recipe: Recipe) -> Engine:
        return self.make_engine(learners, recipe)

    def _learners(self) -> list[Learner]:
        return self.first

    def _add_linear_member(self) -> None:
        state = self.on_a_worker(partial(_with_linear_member, self._kept, self._verdict))
        self._kept, self._verdict, self._shares = state

    def for_client(self) -> "MemberFit":
        light = copy(self)
        light.rng = deepcopy(self.rng)  # a task must not change its input
        light.first = EnsembleFit._learners(light)
        light.data = light.judged = without_inputs(self.data)
        return light


def _with_linear_member(kept: Any, verdict: Any, original: MemberFit) -> tuple[Any, Any, Any]:
    fit = copy(original)
    fit._kept, fit._verdict = kept, verdict
    EnsembleFit._add_linear_member(fit)
    return fit._kept, fit._verdict, fit._shares


class RoundFit(SampledFit):
    def blocks(self, steps: int) -> Iterable[Block]:
        order = placeholder(steps * self.settings.batch_size)
        yield Block(self.data, [order] * self.settings.members)


class _SpreadFit(RoundFit, MemberFit):
    pass


def by_members(cluster: Cluster, estimator: Any, options: Options, table: Partitions) -> MemberFit:
    """For a table that fits a worker."""
    rows = cluster.submit(whole, *table.parts)
    there = cluster.submit(partial(_prepare_whole, estimator, options), rows)
    data = cluster.submit(attrgetter("data"), there)
    fit = cluster.submit(MemberFit.for_client, there).result()
    fit.make_engine = partial(MemberEngine, cluster, data, data)
    fit.on_a_worker = lambda task: cluster.submit(task, there).result()
    return fit


def by_rounds(cluster: Cluster, estimator: Any, options: Options, table: Partitions) -> MemberFit:
    """For a table that does not."""
    cost = fitting_cost(table.size, table.rows, table.columns) / table.rows
    size = sample_rows(cluster.budget, cost)
    draw = partial(_draw, estimator, size, min(1.0, size / table.rows))
    sampler = cluster.reduce(Sampler.merged, cluster.map(draw, table.parts))
    chosen = cluster.submit(_chosen, sampler)
    sample = cluster.reduce(whole, cluster.map(_select, table.parts, chosen))
    prepare = partial(_prepare_sample, estimator, options, table.rows)
    there = cluster.submit(prepare, sample, chosen)
    judged = cluster.submit(attrgetter("judged"), cluster.submit(itemgetter(0), there))
    light = cluster.submit(MemberFit.for_client, cluster.submit(itemgetter(0), there))
    encoded = cluster.map(_encode, table.parts, light, cluster.submit(itemgetter(1), there))
    fit = light.result()
    spread = Spread(cluster, cluster.shuffle(encoded, options.seed), judged, options.seed)
    fit.make_engine = partial(RoundEngine, spread, fit.barred, fit.settings.steps, MOST_BOOST)
    return fit


def _prepare_whole(estimator: Any, options: Options, part: Part) -> MemberFit:
    def make_fit(schema: Any, examples: Any, classes: Any, *_: Any) -> MemberFit:
        return MemberFit(schema, examples, classes, options)

    return estimator._prepare(*part[:3], make_fit=make_fit)


def _draw(estimator: Any, size: int, cut: float, part: Part) -> Sampler:
    table = open_table(part.table)
    forced = forced_columns(estimator.categorical_features, table.names)
    ignored = find_columns(estimator.ignore_features, table.names)
    # Columns go by position here, so that none can take the target's name.
    columns = {str(at): table.column(at) for at in range(len(table.names)) if at not in ignored}
    columns["y"] = part.y.reshape(len(part.y), -1)[:, 0]
    if part.weight is not None:
        columns["weight"] = part.weight
    # Partitions may differ in their time zones' offsets and in their categories.
    frame = as_frame(columns).with_columns(
        pl.selectors.datetime().to_physical(), pl.col(pl.Categorical).cast(pl.String)
    )
    keys = np.random.default_rng(part.ids[0]).random(len(frame))
    sampler = Sampler(size, "y" if is_classifier(estimator) else None, set(map(str, forced)), cut)
    sampler.add(Drawn(frame, part.ids, keys))
    return sampler


def _chosen(sampler: Sampler) -> tuple[np.ndarray, np.ndarray]:
    drawn, uniform = sampler.result()
    return drawn.marks, uniform


def _select(part: Part, chosen: tuple[np.ndarray, np.ndarray]) -> Part:
    first, end = chosen[0].searchsorted([part.ids[0], part.ids[-1] + 1])
    return choose(part, chosen[0][first:end] - part.ids[0])


def _prepare_sample(
    estimator: Any, options: Options, rows: int, sample: Part, chosen: tuple[np.ndarray, np.ndarray]
) -> tuple[RoundFit, PartReader]:
    return prepare_sampled(estimator, sample, *chosen, rows, _SpreadFit, options)


def _encode(part: Part, fit: RoundFit, read: PartReader) -> Shard:
    return fit.shard(*read(part))
