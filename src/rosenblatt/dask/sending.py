"""Trains on a cluster from rows that only this process can read, as the command must."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import Client

from rosenblatt.backends import Engine
from rosenblatt.dask.cluster import Cluster, Sent
from rosenblatt.dask.engines import MemberEngine, RoundEngine, Spread
from rosenblatt.dask.tabular import MOST_BOOST, RoundFit
from rosenblatt.model.learning import Learner, Recipe
from rosenblatt.training.ensemble import EnsembleFit
from rosenblatt.training.streaming import StreamedFit

_PATIENCE = 10  # seconds


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address!r} ({error}). "
            "'dask scheduler' starts one, and prints its address."
        ) from None
    with client:
        yield Cluster(client)


class SentWhole(EnsembleFit):
    """Each worker gets all the encoded rows."""

    def __init__(self, cluster: Cluster, *args: Any) -> None:
        super().__init__(*args)
        self._cluster = cluster

    def engine(self, learners: list[Learner], recipe: Recipe) -> Engine:
        data = Sent(self._cluster, lambda: self.data, 0)
        return MemberEngine(self._cluster, data, data, learners, recipe)


class SentInShards(RoundFit, StreamedFit):
    """Each block of the spill goes to one worker, when a round first needs it."""

    def __init__(self, cluster: Cluster, *args: Any) -> None:
        super().__init__(*args)
        self._cluster = cluster

    def engine(self, learners: list[Learner], recipe: Recipe) -> Engine:
        cluster = self._cluster
        count = cluster.shard_count(self.spill.rows, self.spill.size)
        shards = [Sent(cluster, partial(self.spill.read, at, count), at) for at in range(count)]
        spread = Spread(cluster, shards, Sent(cluster, lambda: self.judged, 0), self.options.seed)
        return RoundEngine(spread, self.barred, self.settings.steps, MOST_BOOST, learners, recipe)
