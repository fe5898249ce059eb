"""Engines whose steps are pure tasks on a cluster.

The learners return to the client after each round, so that a lost worker costs one round's work
on top of its share of the rows, which Dask computes again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from distributed import Future

from rosenblatt.backends import Engine, make_engine
from rosenblatt.dask.cluster import Cluster, Sent
from rosenblatt.model.learning import Learner, Recipe, Rows
from rosenblatt.training.loop import step_sizes
from rosenblatt.training.shards import Shard

_TASK_WORK = 20_000_000_000  # forward multiply-adds: about a second, which dwarfs a task's cost
_FEWEST_STEPS = 1000  # of a replica in a whole fit; fewer could not do the work of a single one
_FIRST_ROUND = 50  # steps


def _engine(learners: Sequence[Learner], recipe: Recipe, data: Rows) -> Engine:
    return make_engine("cpu", learners, recipe, not isinstance(data.x, np.ndarray), 1)


def _plain(learner: Learner) -> Learner:
    """Without the engine's padding."""
    return Learner(learner.network.copy(), [m.copy() for m in learner.moments], learner.seed)


def _train(
    learner: Learner, recipe: Recipe, order: np.ndarray, rates: np.ndarray, step: int, data: Rows
) -> tuple[Learner, float]:
    engine = _engine([learner], recipe, data)
    [loss] = engine.run(data, [np.ascontiguousarray(order, np.int64)], rates, step)
    return _plain(engine.learners()[0]), loss


def _predict(learner: Learner, recipe: Recipe, rows: np.ndarray, data: Rows) -> np.ndarray:
    return _engine([learner], recipe, data).predict(data, [rows])[0]


def without_inputs(data: Rows) -> Rows:
    """What the client needs of some rows to judge predictions for them."""
    return data._replace(x=data.x[:0].copy())


class MemberEngine:
    """Each learner trains on a worker that holds all the rows, just as it would on one machine.

    The rows that `run` and `predict` are given stand for ``data`` and ``judged`` on the workers.
    Payloads go into `partial`, where Dask does not search them for tasks.
    """

    def __init__(
        self,
        cluster: Cluster,
        data: Future | Sent | None,
        judged: Future | Sent,
        learners: list[Learner],
        recipe: Recipe,
    ) -> None:
        self.recipe, self.burst_work = recipe, _TASK_WORK * min(len(learners), len(cluster.slots))
        self._cluster, self._data, self._judged, self._learners = cluster, data, judged, learners

    def learners(self) -> list[Learner]:
        return self._learners

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        tasks = [
            partial(_train, learner, self.recipe, order, rates, step)
            for learner, order in zip(self._learners, orders, strict=True)
        ]
        self._learners, losses = map(list, zip(*self._each(tasks, self._data), strict=True))
        return losses

    def predict(self, data: Rows, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        tasks = [
            partial(_predict, replace(learner, moments=[]), self.recipe, chosen)
            for learner, chosen in zip(self._learners, rows, strict=True)
        ]
        return self._each(tasks, self._judged)

    def _each(self, tasks: Sequence[partial], data: Future | Sent | None) -> list:
        submit = self._cluster.submit
        return self._cluster.results(lambda: [submit(t, data, slot=i) for i, t in enumerate(tasks)])

    def gradient(self, data: Rows) -> tuple[float, list[np.ndarray]]:
        raise NotImplementedError("Only stochastic solvers run on a cluster.")


@dataclass
class Start:
    """What all the replicas of a learner begin a round with."""

    learner: Learner
    recipe: Recipe
    barred: np.ndarray
    rates: np.ndarray
    step: int


class Outcome(NamedTuple):
    learner: Learner
    loss: float
    rows: int


def _local_steps(
    seed: tuple[int, ...], visited: int, count: int, replica: int, start: Start, shard: Shard
) -> Outcome:
    """Train on the next ``count`` rows of an endless shuffle, of which ``visited`` are done."""
    allowed = shard.allowed(start.barred)
    if not len(allowed):
        return Outcome(start.learner, 0.0, 0)
    first, offset = divmod(visited, len(allowed))
    passes = range(first, (visited + count - 1) // len(allowed) + 1)
    order = np.concatenate([np.random.default_rng([*seed, n]).permutation(allowed) for n in passes])
    own = replace(start.learner, seed=(start.learner.seed + 7919 * replica) % 2**31)
    learner, loss = _train(
        own, start.recipe, order[offset : offset + count], start.rates, start.step, shard.data
    )
    return Outcome(replace(learner, seed=start.learner.seed), loss, count)


def average(*outcomes: Outcome) -> Outcome:
    """The mean of the weights and of the optimiser's moments, by the rows that each has seen."""
    counted = [outcome for outcome in outcomes if outcome.rows] or [outcomes[0]]
    if len(counted) == 1:
        return counted[0]
    rows = sum(outcome.rows for outcome in counted)
    means = []
    for networks in zip(*([o.learner.network, *o.learner.moments] for o in counted), strict=True):
        with np.errstate(all="ignore"):  # the fit reports divergence
            sums = [
                np.sum([a * (o.rows / rows) for a, o in zip(arrays, counted, strict=True)], axis=0)
                for arrays in zip(*(network.arrays() for network in networks), strict=True)
            ]
        means.append(networks[0].with_arrays(sums))
    learner = Learner(means[0], means[1:], counted[0].learner.seed)
    return Outcome(learner, sum(outcome.loss for outcome in counted), rows)


class Spread(NamedTuple):
    """A table whose rows have been shuffled over the workers."""

    cluster: Cluster
    shards: Sequence[Future | Sent]
    judged: Future | Sent
    seed: int


class RoundEngine(MemberEngine):
    """Trains on shards that stay on their workers. Of an order, only the length counts.

    Each shard is a random sample, so a learner can take one after another. Slots beyond one for
    each learner run replicas, which share out its steps and are averaged after each round.
    """

    def __init__(
        self,
        spread: Spread,
        barred: Sequence[np.ndarray],
        steps: int,
        boost: float,
        learners: list[Learner],
        recipe: Recipe,
    ) -> None:
        """The rate is multiplied by the root of the number of replicas, up to ``boost``."""
        super().__init__(spread.cluster, None, spread.judged, learners, recipe)
        slots = min(len(spread.cluster.slots), len(spread.shards))
        self.replicas = max(1, min(slots // len(learners), steps // _FEWEST_STEPS))
        self.burst_work *= self.replicas
        self._spread, self._barred, self._boost = spread, barred, min(self.replicas**0.5, boost)
        self._visited = np.zeros((len(learners), len(spread.shards)), np.int64)
        self._round = self._step = 0

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        losses, done = np.zeros(len(self._learners)), 0
        batch, replicas = self.recipe.batch_size, self.replicas
        while done < len(rates):
            # Replicas drift apart fastest at the start, so they are averaged more often then.
            local = len(rates) if replicas == 1 else max(_FIRST_ROUND, self._step // 2)
            steps = slice(done, done := done + local * replicas)
            rows = len(orders[0][steps.start * batch : steps.stop * batch])
            losses += self._play_round(rows, self._boost * rates[steps, 0][::replicas])
        return losses.tolist()

    def _play_round(self, rows: int, rate: np.ndarray) -> list[float]:
        numbers = self._step + 1.0 + np.arange(len(rate))
        rates = np.stack([rate, step_sizes(self.recipe, rate, numbers)], axis=1)
        members, replicas = len(self._learners), min(self.replicas, rows)
        counts = (rows + np.arange(replicas)) // replicas
        # Neighbouring shards are on different slots, and each replica moves on by one a round.
        places = self._round + np.arange(members * replicas).reshape(members, replicas)
        places %= len(self._spread.shards)
        results = self._cluster.results(
            lambda: [self._submit(m, rates, counts, places[m]) for m in range(members)]
        )
        np.add.at(self._visited, (np.arange(members)[:, None], places), counts)
        self._learners = [outcome.learner for outcome in results]
        self._round, self._step = self._round + 1, self._step + len(rate)
        return [outcome.loss * rows / max(outcome.rows, 1) for outcome in results]

    def _submit(
        self, member: int, rates: np.ndarray, counts: np.ndarray, places: np.ndarray
    ) -> Future:
        cluster, shards, _, seed = self._spread
        start: Start | Future
        start = Start(self._learners[member], self.recipe, self._barred[member], rates, self._step)
        if len(counts) > 2:  # sent once, and passed on between the workers
            start = cluster.submit(partial(_same, start))
        outcomes = []
        for replica, (count, at) in enumerate(zip(counts.tolist(), places.tolist(), strict=True)):
            visited = int(self._visited[member, at])
            work = partial(_local_steps, (seed, member, at), visited, count, replica)
            outcomes.append(cluster.submit(work, start, shards[at], slot=at))
        return cluster.reduce(average, outcomes)


def _same(start: Start) -> Start:
    return start


def placeholder(rows: int) -> np.ndarray:
    """An order of this length that takes no memory."""
    return np.broadcast_to(np.int64(0), rows)
