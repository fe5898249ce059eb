"""Engines whose steps are pure tasks on a cluster.

The learners return to the client after each round, so that a lost worker costs one round's work
on top of its share of the rows, which Dask computes again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from distributed import Future

from rosenblatt.backends import Engine, make_engine
from rosenblatt.dask.cluster import Cluster, Sent, same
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
    learner: Learner, recipe: Recipe, order: np.ndarray, rates: np.ndarray, step: int, held: Any
) -> tuple[Learner, float]:
    engine = _engine([learner], recipe, held.data)
    [loss] = engine.run(held.data, [np.ascontiguousarray(order, np.int64)], rates, step)
    return _plain(engine.learners()[0]), loss


def _predict(learner: Learner, recipe: Recipe, rows: np.ndarray, held: Any) -> np.ndarray:
    return _engine([learner], recipe, held.data).predict(held.data, [rows])[0]


class MemberEngine:
    """Each learner trains on a worker that holds all the rows, just as it would on one machine.

    The rows that `run` and `predict` are given stand for ``sample.data`` on the workers. Payloads
    go into `partial`, where Dask does not search them for tasks.
    """

    def __init__(
        self, cluster: Cluster, sample: Future | Sent, learners: list[Learner], recipe: Recipe
    ) -> None:
        self.recipe, self.burst_work = recipe, _TASK_WORK * min(len(learners), len(cluster.slots))
        self._cluster, self._sample, self._learners = cluster, sample, learners

    def learners(self) -> list[Learner]:
        return self._learners

    def run(
        self, data: Rows, orders: Sequence[np.ndarray], rates: np.ndarray, step: int
    ) -> list[float]:
        tasks = [
            partial(_train, learner, self.recipe, order, rates, step)
            for learner, order in zip(self._learners, orders, strict=True)
        ]
        self._learners, losses = map(list, zip(*self._each(tasks), strict=True))
        return losses

    def predict(self, data: Rows, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        tasks = [
            partial(_predict, replace(learner, moments=[]), self.recipe, chosen)
            for learner, chosen in zip(self._learners, rows, strict=True)
        ]
        return self._each(tasks)

    def _each(self, tasks: Sequence[partial]) -> list:
        cluster, data = self._cluster, self._sample
        return cluster.results(
            lambda: [cluster.submit(t, cluster.copy(data, i), slot=i) for i, t in enumerate(tasks)]
        )

    def gradient(self, data: Rows) -> tuple[float, dict[str, np.ndarray]]:
        raise NotImplementedError("Only stochastic solvers run on a cluster.")


@dataclass
class Start:
    """What all the replicas of a learner begin a round with."""

    learner: Learner
    recipe: Recipe
    fold: int  # held out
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
    allowed = shard.allowed(start.fold)
    if not len(allowed):
        return Outcome(start.learner, 0.0, 0)
    first, offset = divmod(visited, len(allowed))
    passes = range(first, (visited + count - 1) // len(allowed) + 1)
    order = np.concatenate([np.random.default_rng([*seed, n]).permutation(allowed) for n in passes])
    own = replace(start.learner, seed=(start.learner.seed + 7919 * replica) % 2**31)
    learner, loss = _train(
        own, start.recipe, order[offset : offset + count], start.rates, start.step, shard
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
            each = [(n.parameters(), o.rows / rows) for n, o in zip(networks, counted, strict=True)]
            sums = {name: sum(own[name] * share for own, share in each) for name in each[0][0]}
        means.append(networks[0].with_parameters(sums))
    learner = Learner(means[0], means[1:], counted[0].learner.seed)
    return Outcome(learner, sum(outcome.loss for outcome in counted), rows)


class Shuffled(NamedTuple):
    """A table whose rows have been shuffled over the workers."""

    cluster: Cluster
    shards: Sequence[Future | Sent]
    sample: Future | Sent
    seed: int


class RoundEngine(MemberEngine):
    """Trains on shards that stay on their workers. Of an order, only the length counts.

    Each shard is a random sample, so a learner can take one after another. Slots beyond one for
    each learner run replicas, which share out its steps and are averaged after each round.
    """

    def __init__(
        self,
        table: Shuffled,
        folds: Sequence[int],
        steps: int,
        boost: float,
        learners: list[Learner],
        recipe: Recipe,
    ) -> None:
        """The rate is multiplied by the root of the number of replicas, up to ``boost``."""
        super().__init__(table.cluster, table.sample, learners, recipe)
        slots = min(len(table.cluster.slots), len(table.shards))
        self.replicas = max(1, min(slots // len(learners), steps // _FEWEST_STEPS))
        self.burst_work *= self.replicas
        self._table, self._folds, self._boost = table, folds, min(self.replicas**0.5, boost)
        self._visited = np.zeros((len(learners), len(table.shards)), np.int64)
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
        places %= len(self._table.shards)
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
        cluster, shards, _, seed = self._table
        start: Start | Future
        start = Start(self._learners[member], self.recipe, self._folds[member], rates, self._step)
        if len(counts) > 2:  # sent once, and passed on between the workers
            start = cluster.submit(partial(same, start))
        outcomes = []
        for replica, (count, at) in enumerate(zip(counts.tolist(), places.tolist(), strict=True)):
            visited = int(self._visited[member, at])
            work = partial(_local_steps, (seed, member, at), visited, count, replica)
            outcomes.append(cluster.submit(work, start, shards[at], slot=at))
        return cluster.reduce(average, outcomes)


def placeholder(rows: int) -> np.ndarray:
    """An order of this length that takes no memory."""
    return np.broadcast_to(np.int64(0), rows)
