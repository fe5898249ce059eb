"""Chooses how an estimator trains on a cluster."""

from typing import Any, TypeVar

from distributed import Client, default_client
from sklearn.base import clone

from rosenblatt.dask import mlp, tabular
from rosenblatt.dask.cluster import Cluster
from rosenblatt.dask.partitions import Partitions, load
from rosenblatt.estimators.mlp_base import BaseMLP
from rosenblatt.estimators.streaming import balanced, class_totals
from rosenblatt.estimators.tabular import BaseTabular
from rosenblatt.tables.memory import fitting_cost

Estimator = TypeVar("Estimator", bound=BaseTabular | BaseMLP)


def fit(
    estimator: Estimator, X: Any, y: Any, client: Client | None = None, *, sample_weight: Any = None
) -> Estimator:
    """Train an estimator on a cluster, without bringing the table's rows to this process.

    Parameters
    ----------
    estimator : TabularClassifier, TabularRegressor, MLPClassifier or MLPRegressor
    X : Dask array or frame of shape (n_rows, n_columns)
        Its partitions may be sorted, uneven or empty.
    y : Dask array, series or frame, or the name of a column of ``X``
    client : distributed.Client, optional
        By default, the one that was made last.
    sample_weight : Dask array or series, or the name of a column of ``X``, optional

    Returns
    -------
    estimator
        The one given, now fitted. It predicts and saves without Dask.
    """
    if not isinstance(estimator, BaseTabular | BaseMLP):
        raise TypeError(
            "rosenblatt.dask.fit trains Rosenblatt's TabularClassifier, TabularRegressor, "
            f"MLPClassifier and MLPRegressor, not a {type(estimator).__name__}."
        )
    estimator._validate_params()
    if estimator.device != "cpu":
        raise ValueError(f"A cluster trains on CPUs, so device cannot be {estimator.device!r}.")
    if isinstance(estimator, BaseTabular):
        options = estimator._options()  # a time limit runs from here
    cluster = Cluster(client or _usual_client())
    table = load(cluster, X, y, sample_weight)
    if isinstance(estimator, BaseTabular):
        lead = _plan_tabular(cluster, clone(estimator), options, table)
        del table  # lets the workers drop the raw rows
        lead.options = options
        estimator._train(lead)
    elif fits_a_worker(cluster, table):
        _replace(estimator, mlp.on_one_worker(cluster, estimator, table))
    else:
        model, solver = mlp.by_rounds(cluster, _balanced(cluster, estimator, table), table)
        del table
        _run_mlp(estimator, model, solver)
    return estimator


def fits_a_worker(cluster: Cluster, table: Partitions) -> bool:
    return fitting_cost(2 * table.size, table.rows, table.columns) <= cluster.budget


def _usual_client() -> Client:
    try:
        return default_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Connect with distributed.Client(address), or start workers "
            "on this machine with distributed.Client()."
        ) from None


def _balanced(cluster: Cluster, estimator: Any, table: Partitions) -> Any:
    return balanced(estimator, lambda: cluster.gather(cluster.map(class_totals, table.parts)))


def _plan_tabular(cluster: Cluster, estimator: Any, options: Any, table: Partitions) -> Any:
    if fits_a_worker(cluster, table):
        return tabular.by_members(cluster, estimator, options, table)
    return tabular.by_rounds(cluster, _balanced(cluster, estimator, table), options, table)


def _run_mlp(estimator: BaseMLP, model: BaseMLP, solver: mlp.RoundFit) -> None:
    """After an error the estimator is as it was; after Ctrl-C it has the best weights so far."""

    def keep() -> None:
        model._adopt(solver.finish())
        _replace(estimator, model)

    try:
        solver.run(None)
    except KeyboardInterrupt:
        keep()
        raise
    keep()


def _replace(estimator: BaseMLP, fitted: BaseMLP) -> None:
    state = fitted.__getstate__() | estimator.get_params(deep=False)
    estimator.__dict__.clear()
    estimator.__setstate__(state)
