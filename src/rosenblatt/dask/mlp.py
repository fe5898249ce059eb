"""The MLP estimators on a cluster."""

import warnings
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from rosenblatt.backends import Engine
from rosenblatt.dask.cluster import Cluster
from rosenblatt.dask.engines import RoundEngine, Shuffled, placeholder
from rosenblatt.dask.partitions import Partitions, whole
from rosenblatt.estimators.labels import class_indices, class_weights, classes_of
from rosenblatt.model.learning import Learner, Rows
from rosenblatt.tables.parts import Part
from rosenblatt.training.holdout import NO_FOLD
from rosenblatt.training.mlp.stochastic import StochasticFit
from rosenblatt.training.shards import Shard, join

_MOST_HELD = 50_000  # rows; more would tell little more


def on_one_worker(cluster: Cluster, model: Any, table: Partitions) -> Any:
    """A single network gains nothing from more, while its rows fit on one."""
    rows = cluster.submit(whole, *table.parts)
    fitted, caught = cluster.gather(cluster.submit(partial(_fit_whole, model), rows))
    for warning in caught:
        warnings.warn(warning, stacklevel=4)
    return fitted


def _fit_whole(model: Any, part: Part) -> tuple[Any, list[Any]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted = copy(model).fit(*part[:3])
    return fitted, [warning.message for warning in caught]


class RoundFit(StochasticFit):
    """Its ``data`` is the sample that `Shuffled.sample` holds, and its order only has a length."""

    def __init__(self, table: Shuffled, rows: int, *args: Any) -> None:
        self._table, self._rows = table, rows
        super().__init__(*args)

    def _choose_rows(self, hold_out: bool, link: str) -> tuple[np.ndarray, np.ndarray | None]:
        return placeholder(self._rows), np.arange(len(self.data.y)) if hold_out else None

    def _engine(self, learner: Learner) -> Engine:
        steps = self.settings.max_iter * self._rows // self.recipe.batch_size
        fold = 0 if self.settings.early_stopping else 1  # which has no rows
        return RoundEngine(self._table, [fold], steps, 1.0, [learner], self.recipe)

    def _blew_up(self) -> bool:
        self.order = np.arange(len(self.data.y))
        return super()._blew_up()


def by_rounds(cluster: Cluster, model: Any, table: Partitions, totals: Any) -> tuple[Any, RoundFit]:
    """A model that knows the table's columns and classes, and the fit that will train it."""
    if model.solver == "lbfgs" or (model.warm_start and hasattr(model, "coefs_")):
        raise ValueError(
            'The table does not fit on one worker, and solver="lbfgs" and warm_start need that. '
            "Use a stochastic solver from a fresh start, or workers with more memory."
        )
    random, classes = check_random_state(model.random_state), None
    model = type(model)(**model.get_params(deep=False))
    if totals:  # "balanced" goes by the whole table
        model.class_weight = {c: totals.total() / len(totals) / own for c, own in totals.items()}
    if is_classifier(model):
        classes = np.unique(np.concatenate(cluster.gather(cluster.map(_classes, table.parts))))
    model, dtype = cluster.gather(cluster.submit(partial(_study, model, classes), table.parts[0]))
    network, seed = model._initialise(dtype, random), int(random.randint(2**31 - 1))
    model._prepare_optimiser(network, random, False)
    model.n_iter_ = 0

    share = min(model.validation_fraction, _MOST_HELD / table.rows)
    encoded = cluster.map(partial(_encode, copy(model), dtype, share, seed), table.parts)
    sample = cluster.reduce(join, cluster.map(_held, encoded))
    data = cluster.gather(cluster.submit(_without_inputs, sample))
    if model.early_stopping and len(data.y) < 2:
        raise ValueError(f"validation_fraction={model.validation_fraction} holds out too few rows.")
    shuffled = Shuffled(cluster, cluster.shuffle(encoded, seed), sample, seed)
    settings = copy(model).set_params(shuffle=False)  # the workers shuffle
    rows = table.rows - len(data.y) * bool(model.early_stopping)
    return model, RoundFit(
        shuffled, rows, settings, model, network, model._loss(), data, None, random, False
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


def _encode(model: Any, dtype: np.dtype, share: float, seed: int, part: Part) -> Shard:
    """A partition may have no weight at all, which the estimator refuses of a whole table."""
    weight, plain = part.weight, copy(model)
    if (by_class := getattr(model, "class_weight", None)) is not None:
        plain.class_weight, classes = None, model.classes_
        factors = class_weights(by_class, classes, np.arange(len(classes)), None)
        weight = factors[class_indices(part.y.ravel(), classes)] * (1 if weight is None else weight)
    [data] = plain._rows([(part.table, part.y, None)], None, dtype, True)
    # A random share of the rows is held out, but never the first of a class.
    held = np.random.default_rng([seed, part.ids[0]]).random(len(part.ids)) < share
    if data.y.size == len(held):
        values, firsts = np.unique(data.y, return_index=True)
        if data.y.ndim == 1 or len(values) <= 2:  # class indices, or a column of 0 and 1
            held[firsts] = False
    weight = None if weight is None else weight.astype(dtype)
    return Shard(data.x, data.y, weight, np.where(held, 0, NO_FOLD))


def _held(shard: Shard) -> Shard:
    return shard.take(np.flatnonzero(shard.fold == 0))


def _without_inputs(sample: Shard) -> Rows:
    """What the client needs of some rows to score predictions for them."""
    return sample.data._replace(x=sample.x[:0].copy())
