"""The few things that training asks of a Dask client."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from operator import getitem
from typing import Any

import numpy as np
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from rosenblatt.tables.memory import block_bytes, memory_budget
from rosenblatt.training.shards import Shard, join

_FAN = 16  # the most inputs or outputs of one task
_PATIENCE = 30  # seconds to wait for a worker, while there is none
_TRIES = 4


@contextmanager
def explaining_losses() -> Iterator[None]:
    """Word the losses that a fit cannot recover from."""
    try:
        yield
    except KilledWorker as error:
        raise ConnectionError(
            f"Workers keep dying on the same task, the last at {error.last_worker.address}. They "
            "may be short of memory, or have another version of Rosenblatt: see their logs."
        ) from None
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise ConnectionError(
            "The cluster lost the fit's tasks: its scheduler has stopped, cannot be reached, or "
            f"cancelled them ({type(error).__name__})."
        ) from None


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
        self._copies: dict[tuple[Future | Sent, str], Future] = {}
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
        self.budget = min(limits) // 3 if all(limits) else self.gather(self.submit(memory_budget))

    def submit(self, function: Callable[..., Any], *args: Any, slot: int | None = None) -> Future:
        """A task that prefers a slot's worker, but runs anywhere once that one is gone."""
        place = {} if slot is None else {"workers": [self.at(slot)], "allow_other_workers": True}
        with warnings.catch_warnings():
            # Dask would have us scatter large weights, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            given = [arg.future() if isinstance(arg, Sent) else arg for arg in args]
            return self.client.submit(function, *given, pure=False, **place)

    def at(self, slot: int) -> str:
        return self.slots[slot % len(self.slots)]

    def copy(self, data: Future | Sent, slot: int) -> Future:
        """``data`` under a key of its own on a slot's worker, for as long as this object lives.

        Between two tasks, Dask's memory manager drops all the replicas of a key but one.
        """
        key = data, self.at(slot)
        if key not in self._copies or self._copies[key].status in ("cancelled", "error"):
            self._copies[key] = self.submit(same, data, slot=slot)
        return self._copies[key]

    def results(self, start: Callable[[], list[Future]]) -> list[Any]:
        """Dask cancels a task whose `Sent` input is lost. Submitting it again sends that again."""
        for _ in range(_TRIES):
            try:
                return self.gather(start())
            except CancelledError:
                if self.client.status != "running":
                    raise
                time.sleep(0.5)  # for the news of what is lost to arrive
        raise ConnectionError("The cluster keeps losing the rows. Are its workers short of memory?")

    def shard_count(self, rows: int, size: int) -> int:
        """Equally many for every slot, unless there are very few rows."""
        slots = len(self.slots)
        return min(slots * -(-size // (slots * block_bytes(self.budget))), -(-rows // 100))

    def map(self, function: Callable[..., Any], items: Sequence[Any], *shared: Any) -> list[Future]:
        return [self.submit(function, item, *shared) for item in items]

    def gather(self, futures: Any) -> Any:
        """Dask itself would wait for ever once every worker is gone."""
        for future in [futures] if isinstance(futures, Future) else futures:
            deserted = 0
            while not future.done():
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    deserted = 0 if self.client.nthreads() else deserted + 1
                if deserted >= _PATIENCE:
                    raise ConnectionError(f"Every worker is gone, and none came in {_PATIENCE} s.")
            if future.status != "finished":
                break
        return self.client.gather(futures)

    def reduce(self, function: Callable[..., Any], futures: Sequence[Future]) -> Future:
        """Combine the results in a tree, on the workers."""
        while len(futures) > 1:
            groups = range(0, len(futures), _FAN)
            futures = [self.submit(function, *futures[at : at + _FAN]) for at in groups]
        return futures[0]

    def shuffle(self, shards: Sequence[Future], seed: int) -> list[Future]:
        """Deal the rows at random into equal shards. Shard ``i`` is on slot ``i``."""
        rows, size = np.sum(self.gather(self.map(_measure, shards)), axis=0).tolist()
        count = self.shard_count(rows, size)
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


class Sent:
    """Data of this process that `Cluster.submit` sends to a slot, whenever no worker has it."""

    def __init__(self, cluster: Cluster, make: Callable[[], Any], slot: int) -> None:
        self._cluster, self._make, self._slot = cluster, make, slot
        self._future: Future | None = None

    def future(self) -> Future:
        if self._future is None or self._future.status != "finished":
            client, home = self._cluster.client, self._cluster.at(self._slot)
            workers = [home] if home in client.nthreads() else None
            [self._future] = client.scatter([self._make()], workers, hash=False)
        return self._future


def same(value: Any) -> Any:
    return value


def _measure(shard: Shard) -> tuple[int, int]:
    x = shard.x
    size = x.nbytes if isinstance(x, np.ndarray) else 2 * x.data.nbytes
    return len(shard.fold), size + shard.y.nbytes + shard.fold.nbytes


def _cut(shard: Shard, sizes: list[int], seed: np.random.SeedSequence) -> list[Shard]:
    rng, rows = np.random.default_rng(seed), len(shard.fold)
    ends = (np.cumsum(sizes)[:-1] * rows / sum(sizes) + rng.random()).astype(np.int64)
    return [shard.take(part) for part in np.split(rng.permutation(rows), ends)]
