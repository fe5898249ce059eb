"""Chooses how an estimator trains on a cluster."""

from collections import Counter
from typing import Any

from distributed import Client, default_client
from sklearn.base import clone

from rosenblatt.dask import mlp
from rosenblatt.dask.cluster import Cluster, explaining_losses
from rosenblatt.dask.partitions import load
from rosenblatt.dask.sources import from_partitions
from rosenblatt.estimators.mlp_base import BaseMLP
from rosenblatt.estimators.tabular import BaseTabular
from rosenblatt.tables.errors import warn
from rosenblatt.tables.parts import class_totals
from rosenblatt.training.setup import setup_notes


@explaining_losses()
def fit[Estimator: BaseTabular | BaseMLP](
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
    options = estimator.options() if isinstance(estimator, BaseTabular) else None
    if options and options.model != "ensemble":
        raise ValueError(
            f"Of the table models, a cluster trains the ensemble, not {options.model!r}."
        )
    cluster = Cluster(client or _usual_client())
    table, totals = load(cluster, X, y, sample_weight), Counter[Any]()
    if getattr(estimator, "class_weight", None) == "balanced":
        totals = sum(cluster.gather(cluster.map(class_totals, table.parts)), totals)
    if options:
        source = from_partitions(cluster, clone(estimator), options, table, totals)
        del table  # lets the workers drop the raw rows
        for note in setup_notes(source.setup):
            warn(note)
        estimator.train(source)
    elif table.fits_a_worker(cluster):
        _replace(estimator, mlp.on_one_worker(cluster, estimator, table))
    else:
        model, solver = mlp.by_rounds(cluster, estimator, table, totals)
        del table
        _run_mlp(estimator, model, solver)
    return estimator


def _usual_client() -> Client:
    try:
        return default_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Connect with distributed.Client(address), or start workers "
            "on this machine with distributed.Client()."
        ) from None


def _run_mlp(estimator: Any, model: BaseMLP, solver: mlp.RoundFit) -> None:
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


def _replace(estimator: Any, fitted: BaseMLP) -> None:
    state = fitted.__getstate__() | estimator.get_params(deep=False)
    estimator.__dict__.clear()
    estimator.__setstate__(state)
