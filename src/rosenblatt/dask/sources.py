"""A table's rows on a cluster, as sources for the one fit. The client leads it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import polars as pl
from distributed import Client, Future
from sklearn.base import is_classifier

from rosenblatt.backends import Engine
from rosenblatt.dask.cluster import Cluster, Sent, explaining_losses
from rosenblatt.dask.engines import MemberEngine, RoundEngine, Shuffled, placeholder
from rosenblatt.dask.partitions import Partitions, choose, whole
from rosenblatt.estimators.table_fit import PartReader, study
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.tables.frames import as_frame, open_table
from rosenblatt.tables.inference import forced_columns
from rosenblatt.tables.memory import fitting_cost, sample_rows
from rosenblatt.tables.names import find_columns
from rosenblatt.tables.parts import Labelled, Part
from rosenblatt.tables.sampling import Drawn, Sampler
from rosenblatt.training.loop import Block
from rosenblatt.training.setup import Options, Sample, Setup
from rosenblatt.training.shards import Shard
from rosenblatt.training.sources import Source, Spilled

_MOST_BOOST = 2.0  # of the recipe's learning rate, where replicas are averaged
_PATIENCE = 10  # seconds


class OnWorkers(Source):
    """Each member trains on a worker that holds all the rows or, with ``shards``, by rounds."""

    def __init__(
        self,
        cluster: Cluster,
        setup: Setup,
        sample: Future | Sent,
        shards: Sequence[Future | Sent] = (),
        close: Callable[[], None] = lambda: None,
    ) -> None:
        self.cluster, self.setup, self.threads = cluster, setup, len(cluster.slots)
        self._sample, self._shards, self._close, self.shared = sample, shards, close, not shards
        self.data: Any = None

    def on_sample(self, function: Callable[[Sample], Any]) -> Any:
        return self.cluster.results(lambda: [self.cluster.submit(function, self._sample)])[0]

    def engine(
        self,
        learners: list[Learner],
        recipe: Recipe,
        folds: Sequence[int],
        steps: int,
        threads: int,
    ) -> Engine:
        if not self._shards:
            return MemberEngine(self.cluster, self._sample, learners, recipe)
        seed = self.setup.options.seed + learners[0].seed
        table = Shuffled(self.cluster, self._shards, self._sample, seed)
        return RoundEngine(table, folds, steps, _MOST_BOOST, learners, recipe)

    def blocks(self, folds: Sequence[int], batch: int, rng: np.random.Generator) -> Iterator[Block]:
        if not self._shards:
            return super().blocks(folds, batch, rng)
        return repeat(Block(self.data, [placeholder(batch * 2**30)] * len(folds)))

    def close(self) -> None:
        self._close()


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address!r} ({error}). "
            "'dask scheduler' starts one, and prints its address."
        ) from None
    # Dask logs a traceback for each loss, which the fit either survives or explains.
    logging.disable(logging.ERROR)
    try:
        with client, explaining_losses():
            yield Cluster(client)
    finally:
        logging.disable(logging.NOTSET)


def sent(cluster: Cluster, local: Source) -> OnWorkers:
    """Rows that only this process can read. A block goes to a worker when first needed there."""
    shards = []
    if isinstance(local, Spilled):
        count = cluster.shard_count(local.spill.rows, local.spill.size)
        shards = [Sent(cluster, partial(local.spill.read, at, count), at) for at in range(count)]
    return OnWorkers(
        cluster, local.setup, Sent(cluster, lambda: local.sample, 0), shards, local.close
    )


def from_partitions(
    cluster: Cluster, estimator: Any, options: Options, table: Partitions, totals: Any
) -> OnWorkers:
    """The workers read, sample and encode the rows. ``totals`` are those of the classes."""
    parts, chosen, shards = table.parts, None, []
    if not table.fits_a_worker(cluster):
        cost = fitting_cost(table.size, table.rows, table.columns) / table.rows
        size = sample_rows(cluster.budget, cost)
        draw = partial(_draw, estimator, size, min(1.0, size / table.rows))
        chosen = cluster.submit(_chosen, cluster.reduce(Sampler.merged, cluster.map(draw, parts)))
        parts = cluster.map(_select, parts, chosen)
    prepare = partial(_study, estimator, options, table.rows, totals)
    studied = cluster.submit(prepare, cluster.reduce(whole, parts), chosen)
    sample = cluster.submit(itemgetter(0), studied)
    setup = cluster.submit(attrgetter("setup"), sample)
    if chosen is not None:
        encoded = cluster.map(_encode, table.parts, setup, cluster.submit(itemgetter(1), studied))
        shards = cluster.shuffle(encoded, options.seed)
    return OnWorkers(cluster, cluster.gather(setup), sample, shards)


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


def _study(
    estimator: Any, options: Options, rows: int, totals: Any, part: Part, chosen: Any
) -> tuple[Sample, PartReader]:
    return study(estimator, Labelled(part, False, rows, totals, *chosen or ()), options)


def _encode(part: Part, setup: Setup, read: PartReader) -> Shard:
    return setup.shard(read(part))
