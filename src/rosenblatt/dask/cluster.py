"""The few things that training asks of a Dask client."""

import warnings
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future

from rosenblatt.tables.memory import block_bytes, memory_budget
from rosenblatt.training.shards import Shard, join

_FAN = 16  # the most inputs or outputs of one task
_PATIENCE = 30  # seconds to wait for a first worker


class Cluster:
    """The workers that a client has when a fit begins.

    Attributes
    ----------
    slots : list of str
        A worker's address for each of its threads.
    budget : int
        Bytes that one fit may take on the smallest worker.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        try:
            client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            raise ValueError(
                f"The scheduler has had no worker for {_PATIENCE} s. "
                f"Start one with: dask worker {client.scheduler.address}"
            ) from None
        workers = client.scheduler_info(n_workers=-1)["workers"]
        places = [(n, at) for at, worker in workers.items() for n in range(worker["nthreads"])]
        self.slots = [address for _, address in sorted(places)]
        # A worker begins to spill at 60% of its limit, and it also holds the raw partitions.
        limits = [worker["memory_limit"] for worker in workers.values()]
        self.budget = min(limits) // 3 if all(limits) else self.submit(memory_budget).result()

    def submit(self, function: Callable[..., Any], *args: Any, slot: int | None = None) -> Future:
        """A task that prefers a slot's worker, but runs anywhere once that one is gone."""
        place: dict[str, Any] = {}
        if slot is not None:
            place = {"workers": [self.slots[slot % len(self.slots)]], "allow_other_workers": True}
        with warnings.catch_warnings():
            # Dask would have us scatter large weights, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *args, pure=False, **place)

    def map(self, function: Callable[..., Any], items: Sequence[Any], *shared: Any) -> list[Future]:
        return [self.submit(function, item, *shared) for item in items]

    def gather(self, futures: Any) -> Any:
        return self.client.gather(futures)

    def reduce(self, function: Callable[..., Any], futures: Sequence[Future]) -> Future:
        """Combine the results in a tree, on the workers."""
        while len(futures) > 1:
            groups = range(0, len(futures), _FAN)
            futures = [self.submit(function, *futures[at : at + _FAN]) for at in groups]
        return futures[0]

    def shuffle(self, shards: Sequence[Future], seed: int) -> list[Future]:
        """Deal the rows at random into equal shards.

        Shard ``i`` is on slot ``i``, and every slot gets equally many.
        """
        rows, size = np.sum(self.gather(self.map(_measure, shards)), axis=0).tolist()
        slots = len(self.slots)
        count = min(slots * -(-size // (slots * block_bytes(self.budget))), -(-rows // 100))
        dealt = self._deal(shards, range(count), np.random.SeedSequence(seed))
        # Waiting here keeps the shuffle out of the pace of training.
        self.gather(self.map(_measure, dealt))
        return dealt

    def _deal(
        self, shards: Sequence[Future], goals: range, seed: np.random.SeedSequence
    ) -> list[Future]:
        """In stages, so that the number of tasks grows as n log n and not as n squared."""
        fan = min(_FAN, len(goals))
        groups = [goals[len(goals) * i // fan : len(goals) * (i + 1) // fan] for i in range(fan)]
        sizes, dealt = list(map(len, groups)), []
        cuts = [self.submit(_cut, shard, sizes, *seed.spawn(1)) for shard in shards]
        for index, group in enumerate(groups):
            pieces = self.map(getitem, cuts, index)
            count = min(len(group), len(pieces))
            joined = [self.submit(join, *pieces[i::count], slot=group[i]) for i in range(count)]
            dealt += joined if len(group) == 1 else self._deal(joined, group, *seed.spawn(1))
        return dealt


def _measure(shard: Shard) -> tuple[int, int]:
    x = shard.x
    size = x.nbytes if isinstance(x, np.ndarray) else 2 * x.data.nbytes
    return len(shard.ids), size + shard.y.nbytes + shard.ids.nbytes


def _cut(shard: Shard, sizes: list[int], seed: np.random.SeedSequence) -> list[Shard]:
    rng, rows = np.random.default_rng(seed), len(shard.ids)
    ends = (np.cumsum(sizes)[:-1] * rows / sum(sizes) + rng.random()).astype(np.int64)
    return [shard.take(part) for part in np.split(rng.permutation(rows), ends)]
