"""The MLP estimators on a cluster."""

import warnings
from copy import copy
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from rosenblatt.backends import Engine
from rosenblatt.dask.cluster import Cluster
from rosenblatt.dask.engines import RoundEngine, Spread, placeholder, without_inputs
from rosenblatt.dask.partitions import Partitions, whole
from rosenblatt.estimators.labels import class_indices, class_weights, classes_of
from rosenblatt.model.learning import Learner, Rows
from rosenblatt.training.mlp.stochastic import StochasticFit
from rosenblatt.training.shards import Part, Shard, join

_MOST_HELD = 50_000  # rows; more would tell little more


def on_one_worker(cluster: Cluster, model: Any, table: Partitions) -> Any:
    """A single network gains nothing from more, while its rows fit on one."""
    rows = cluster.submit(whole, *table.parts)
    fitted, caught = cluster.submit(partial(_fit_whole, model), rows).result()
    for warning in caught:
        warnings.warn(warning, stacklevel=3)
    return fitted


def _fit_whole(model: Any, part: Part) -> tuple[Any, list[Any]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = copy(model).fit(*part[:3])
    return fitted, [warning.message for warning in caught]


class RoundFit(StochasticFit):
    """Its ``data`` is the sample that `Spread.judged` holds, and its order only has a length."""

    def __init__(self, spread: Spread, barred: np.ndarray, rows: int, *args: Any) -> None:
        self._spread, self._barred, self._rows = spread, barred, rows
        super().__init__(*args)

    def _choose_rows(self, hold_out: bool, link: str) -> tuple[np.ndarray, np.ndarray | None]:
        return placeholder(self._rows), np.arange(len(self._barred)) if hold_out else None

    def _engine(self, learner: Learner) -> Engine:
        steps = self.settings.max_iter * self._rows // self.recipe.batch_size
        return RoundEngine(self._spread, [self._barred], steps, 1.0, [learner], self.recipe)

    def _blew_up(self) -> bool:
        self.order = np.arange(len(self.data.y))
        return super()._blew_up()


def by_rounds(cluster: Cluster, model: Any, table: Partitions) -> tuple[Any, RoundFit]:
    """A model that knows the table's columns and classes, and the fit that will train it."""
    if model.solver == "lbfgs" or (model.warm_start and hasattr(model, "coefs_")):
        raise ValueError(
            'The table does not fit on one worker, and solver="lbfgs" and warm_start need that. '
            "Use a stochastic solver from a fresh start, or workers with more memory."
        )
    random, classes = check_random_state(model.random_state), None
    model = type(model)(**model.get_params(deep=False))
    if is_classifier(model):
        classes = np.unique(np.concatenate(cluster.gather(cluster.map(_classes, table.parts))))
    model, dtype = cluster.submit(partial(_study, model, classes), table.parts[0]).result()
    network, seed = model._initialise(dtype, random), int(random.randint(2**31 - 1))
    model._prepare_optimiser(network, random, False)
    model.n_iter_ = 0

    encoded = cluster.map(partial(_encode, copy(model), dtype), table.parts)
    share = min(model.validation_fraction, _MOST_HELD / table.rows)
    sample = cluster.reduce(join, cluster.map(partial(_hold, share, seed), encoded))
    judged = cluster.submit(attrgetter("data"), sample)
    data, barred = cluster.submit(_for_client, sample).result()
    if model.early_stopping and len(barred) < 2:
        raise ValueError(f"validation_fraction={model.validation_fraction} holds out too few rows.")
    barred = barred if model.early_stopping else barred[:0]
    spread = Spread(cluster, cluster.shuffle(encoded, seed), judged, seed)
    settings = copy(model).set_params(shuffle=False)  # the workers shuffle
    place = (spread, barred, table.rows - len(barred))
    return model, RoundFit(
        *place, settings, model, network, model._loss(), data, None, random, False
    )


def _classes(part: Part) -> np.ndarray:
    return classes_of(part.y.ravel() if part.y.size == len(part.y) else part.y)


def _study(model: Any, classes: np.ndarray | None, part: Part) -> tuple[Any, np.dtype]:
    model, by_class = copy(model), getattr(model, "class_weight", None)
    model._check_parameters(False, False)
    if by_class is not None:
        model.class_weight = None  # these rows may all be of a class without weight
    [data] = model._rows([(part.table, part.y, None)], classes, None, True)
    if by_class is not None:
        model.class_weight = by_class
    return model, data.x.dtype


def _encode(model: Any, dtype: np.dtype, part: Part) -> Shard:
    """A partition may have no weight at all, which the estimator refuses of a whole table."""
    weight, plain = part.weight, copy(model)
    if (by_class := getattr(model, "class_weight", None)) is not None:
        plain.class_weight, classes = None, model.classes_
        factors = class_weights(by_class, classes, np.arange(len(classes)), None)
        weight = factors[class_indices(part.y.ravel(), classes)] * (1 if weight is None else weight)
    [data] = plain._rows([(part.table, part.y, None)], None, dtype, True)
    return Shard(data.x, data.y, None if weight is None else weight.astype(dtype), part.ids)


def _hold(share: float, seed: int, shard: Shard) -> Shard:
    """A random share of the rows, but never the first of a class."""
    held = np.random.default_rng([seed, shard.ids[0]]).random(len(shard.ids)) < share
    if shard.y.size == len(held):
        values, firsts = np.unique(shard.y, return_index=True)
        if shard.y.ndim == 1 or len(values) <= 2:  # class indices, or a column of 0 and 1
            held[firsts] = False
    return shard.take(np.flatnonzero(held))


def _for_client(sample: Shard) -> tuple[Rows, np.ndarray]:
    return without_inputs(sample.data), sample.ids
