import os
import signal
import time
from functools import partial
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss

import rosenblatt
from rosenblatt import MLPClassifier, MLPRegressor, Perceptron, TabularClassifier, TabularRegressor
from rosenblatt.dask import cluster as cluster_module
from rosenblatt.dask import engines, fit, predict, predict_proba
from rosenblatt.dask.cluster import Cluster
from rosenblatt.model.learning import Learner
from rosenblatt.model.network import Network
from rosenblatt.training.shards import Shard

SMALL = {"width": 16, "depth": 1, "n_members": 2, "random_state": 0, "effort": "fast"}
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    a, b, kind = rng.normal(size=rows), rng.normal(size=rows), rng.integers(4, size=rows)
    value = a + np.abs(b) + kind + 0.5 * rng.normal(size=rows)
    label = np.array(["low", "middle", "high"])[np.digitize(value, [1.5, 3.0])]
    return pd.DataFrame({"a": a, "b": b, "kind": np.array(list("pqrs"))[kind], "label": label})


def numbers(frame):
    return np.c_[frame.a, frame.b, pd.get_dummies(frame.kind)].astype(np.float32)


def awkward(frame):
    """Sorted by class, in partitions that are empty, uneven and mostly of one class."""
    frame = frame.sort_values("label", ignore_index=True)
    ends = (np.array([0, 0, 0.01, 0.25, 0.25, 0.5, 0.95, 1]) * len(frame)).astype(int)
    parts = [dask.delayed(frame[start:end]) for start, end in pairwise(ends)]
    return frame, dd.from_delayed(parts, meta=frame[:0])


def loss(model, X=None):
    new = table(5000, 1)
    return log_loss(new.label, model.predict_proba(new if X is None else X(new)))


def test_members_train_on_different_workers_and_give_the_local_model(client, tmp_path):
    from distributed import get_task_stream

    frame, parts = awkward(table(1000))
    with get_task_stream(client) as stream:
        model = fit(TabularClassifier(**SMALL), parts, "label", client)
    assert len({task["worker"] for task in stream.data if "train" in str(task["key"])}) == 2
    local = TabularClassifier(**SMALL).fit(frame.drop(columns="label"), frame.label)
    model.save(tmp_path / "model.safetensors")
    loaded = rosenblatt.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.predict_proba(frame), local.predict_proba(frame))
    assert model.validation_score_ == local.validation_score_
    assert len(model.model_.members) == len(local.model_.members)


@pytest.mark.parametrize("members", [1, 2])
def test_rounds_on_awkward_partitions_match_one_machine(client, too_large, monkeypatch, members):
    monkeypatch.setattr(engines, "_FEWEST_STEPS", 100)
    made, start = [], engines.RoundEngine.__init__
    monkeypatch.setattr(
        engines.RoundEngine, "__init__", lambda e, *args: made.append(e) or start(e, *args)
    )
    frame, parts = awkward(table(8000))
    model = TabularClassifier(**SMALL | {"n_members": members})
    local = clone(model).fit(frame.drop(columns="label"), frame.label)
    fit(model, parts.drop(columns="label"), parts.label, client)
    assert made[0].replicas == 2 // members and len(made[0]._table.shards) > 2
    # So small a sample has few rows to calibrate on.
    assert loss(model) < 1.04 * loss(local) < 0.6


def test_no_rows_reach_the_client_and_none_is_overlooked(client, too_large, monkeypatch):
    led, train = [], TabularClassifier.train
    monkeypatch.setattr(TabularClassifier, "train", lambda m, f: led.append(f) or train(m, f))
    hours = pd.date_range("2024-01-01", periods=6000, freq="h", tz="Europe/Paris")
    frame = table(6000).assign(weight=1.0, time=hours)
    frame.loc[4321, "label"], frame.loc[[5, 3000, 5999], "kind"] = "once", "rare"
    model = TabularClassifier(**SMALL, class_weight="balanced")
    fit(model, awkward(frame)[1], "label", client, sample_weight="weight")
    assert not hasattr(led[0], "sample") and led[0].data is None and len(led[0].setup.y) < 2000
    assert "once" in model.classes_ and "rare" in model.schema_.columns[2].levels
    assert model.schema_.names == ["a", "b", "kind", "time"] and model.class_weight == "balanced"


def test_weighted_arrays_with_several_targets(client, too_large):
    x = np.random.default_rng(0).normal(size=(6000, 2))
    y, weight = x + np.repeat([0.0, 1.0, 50.0], 2000)[:, None], np.repeat([1, 3, 0], 2000)
    X = da.from_array(x, chunks=(1000, 1))
    given = {"y": da.from_array(y, chunks=(1700, 2)), "sample_weight": da.from_array(weight)}
    for model in (TabularRegressor(**SMALL), MLPRegressor(max_iter=30, random_state=0)):
        fit(model, X, **given)
        np.testing.assert_allclose((model.predict(x) - x).mean(axis=0), 0.75, atol=0.08)


def test_an_mlp_whose_rows_fit_is_the_local_one(client):
    frame, model = table(300), MLPClassifier(solver="lbfgs", max_iter=5, random_state=0)
    X, y = numbers(frame), frame.label.to_numpy(str)
    local = clone(model).fit(X, y)
    with pytest.warns(UserWarning, match="(?i)converge"):
        assert fit(model, da.from_array(X, chunks=(70, 6)), da.from_array(y)) is model
    np.testing.assert_allclose(model.predict_proba(X), local.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(("early", "form"), [(False, np.asarray), (True, sparse.csr_array)])
def test_an_mlp_is_averaged_over_sorted_partitions(client, too_large, early, form):
    frame = table(8000).sort_values("label")
    X, y = numbers(frame), frame.label.to_numpy(str)
    model = MLPClassifier(
        (16,), batch_size=32, max_iter=20, learning_rate_init=0.01, learning_rate="cosine"
    ).set_params(early_stopping=early, scoring="loss", random_state=0)
    local = clone(model).fit(X, y)
    chunks = da.from_array(X, chunks=((0, 100, 2900, 5000), 6)).map_blocks(form)
    fit(model, chunks, da.from_array(y), client)
    assert loss(model, numbers) < 1.02 * loss(local, numbers) < 0.6
    assert model.t_ < 20 * 8000 if early else model.t_ == 20 * 8000
    assert model.get_params() == local.get_params()
    model.set_params(learning_rate="constant").partial_fit(X[:10], y[:10])


def test_divergence_on_the_workers_is_explained(client, too_large):
    X, model = da.random.default_rng(0).normal(size=(6000, 3), chunks=2000), MLPRegressor()
    with pytest.raises(ValueError, match="diverged"):
        fit(model.set_params(solver="sgd", learning_rate_init=50.0), X, 1e3 * X[:, 0], client)
    assert not hasattr(model, "coefs_")


@pytest.mark.parametrize("rounds", [False, True])
def test_a_worker_killed_in_mid_fit_changes_nothing(own_client, request, monkeypatch, rounds):
    if rounds:
        request.getfixturevalue("too_large")
    parts = awkward(table(4000))[1]
    calm = fit(TabularClassifier(**SMALL), parts, "label", own_client)
    victims, judge = list(own_client.run(os.getpid).values())[:1], engines.MemberEngine.predict
    judged = []

    def kill_one(engine, *args):
        judged.append(engine)
        if len(judged) == 3:
            os.kill(victims.pop(), signal.SIGKILL)
        return judge(engine, *args)

    monkeypatch.setattr(engines.MemberEngine, "predict", kill_one)
    shaken = fit(TabularClassifier(**SMALL), parts, "label", own_client)
    assert not victims and loss(shaken) == loss(calm)


def test_a_worker_is_sent_the_rows_once(client, monkeypatch):
    def received(dask_worker):
        return sum(sent["total"] for sent in dask_worker.transfer_incoming_log)

    cluster = Cluster(client)
    rows = cluster.submit(np.ones, 1_000_000)
    engine = engines.MemberEngine(cluster, rows, [], None)
    before = sum(client.run(received).values())
    for _ in range(4):
        assert engine._each([partial(np.sum)] * 2) == [1e6, 1e6]
        client.amm.run_once()
        time.sleep(0.2)  # the workers drop what they are told to in their own time
    assert 8e6 <= sum(client.run(received).values()) - before < 9e6


def test_workers_that_keep_dying_are_explained(own_client):
    def fatal(block):
        os.kill(os.getpid(), signal.SIGKILL)

    def allow(dask_scheduler, failures):
        dask_scheduler.allowed_failures = failures

    X = da.ones((10, 2)).map_blocks(fatal, meta=np.ones((0, 2)))
    own_client.run_on_scheduler(allow, failures=0)
    with pytest.raises(ConnectionError, match="Workers keep dying"):
        fit(MLPRegressor(), X, da.ones(10), own_client)


@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_a_cluster_that_is_gone_ends_the_fit(monkeypatch, lost):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(cluster_module, "_PATIENCE", 1)
    options = {"processes": False, "host": "127.0.0.1", "protocol": "tcp", "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    model, run = TabularClassifier(**SMALL), engines.MemberEngine.run
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        LocalCluster(n_workers=1, dashboard_address=None, **options) as own,
        Client(own.scheduler_address, timeout=1, set_as_default=False) as client,
    ):

        def desert(*args):
            own.sync(own.scheduler.close if lost == "scheduler" else own.workers[0].close)
            return run(*args)

        monkeypatch.setattr(engines.MemberEngine, "run", desert)
        with pytest.raises(ConnectionError, match=lost):
            fit(model, dd.from_pandas(table(300), 2), "label", client)
    assert not hasattr(model, "schema_")


def test_replicas_are_averaged_by_their_rows():
    def outcome(value, rows):
        network = Network.of([np.full((1, 1), value, "f4")], [np.full(1, -value, "f4")], ("relu",))
        return engines.Outcome(Learner(network, [network.map(np.square)]), value * rows, rows)

    learner, total, rows = engines.average(
        engines.average(outcome(1.0, 10), outcome(np.nan, 0)), outcome(5.0, 30)
    )
    assert (total, rows, learner.network.dtype) == (160, 40, np.float32)
    assert [
        a.item() for a in (*learner.network.parameters().values(), *learner.moments[0].weights)
    ] == [
        4,
        -4,
        19,
    ]


def test_a_shuffle_in_stages_deals_every_row_once_and_evenly(client, monkeypatch):
    monkeypatch.setattr(cluster_module, "_FAN", 3)
    cluster, cuts = Cluster(client), np.split(np.arange(20_000), [0, 50, 9000, 12_000])
    cluster.budget = 600_000
    shards = [Shard(np.zeros((len(ids), 4), "f4"), ids, None, ids) for ids in cuts]
    dealt = client.gather(cluster.shuffle(client.scatter(shards), 0))
    assert len(dealt) == 14
    assert sorted(np.concatenate([shard.y for shard in dealt])) == list(range(20_000))
    for shard in dealt:
        np.testing.assert_allclose(np.bincount(shard.y // 5000), 5000 / 14, rtol=0.2)


def test_predictions_are_lazy_and_equal_the_local_ones(client):
    frame, parts = awkward(table(400))
    model = TabularClassifier(**SMALL).fit(frame.drop(columns="label"), frame.label)
    predict(model, parts.map_partitions(lambda _: 1 / 0, meta=frame[:0]))
    np.testing.assert_array_equal(predict(model, parts).compute(), model.predict(frame))
    np.testing.assert_allclose(predict_proba(model, parts).compute(), model.predict_proba(frame))
    X = numbers(frame)
    for model in (MLPRegressor(max_iter=2).fit(X, X[:, :2]), Perceptron().fit(X, frame.label)):
        lazy, expected = predict(model, da.from_array(X, chunks=(150, 2))), model.predict(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(lazy.compute(), expected)


def test_what_cannot_be_served_is_refused_by_name(client, too_large):
    frame = table(6000)
    parts, X = dd.from_pandas(frame, npartitions=3), da.from_array(numbers(frame))
    frame.loc[4500, "label"] = None
    refusals = {
        "not a Perceptron": (Perceptron(), X, X[:, 0]),
        "must be a Dask array or frame": (TabularClassifier(), frame, "label"),
        "no column 'lable'": (TabularClassifier(), parts, "lable"),
        "3 partitions, but y has 2": (TabularClassifier(), parts, dd.from_pandas(frame.a, 2)),
        "A partition of X has": (TabularClassifier(), parts[parts.a > 0], parts.label),
        "missing .* 4500": (TabularClassifier(), dd.from_pandas(frame, 3), "label"),
        "no rows": (TabularClassifier(), parts[parts.a > 99], "label"),
        "lbfgs": (MLPRegressor(solver="lbfgs"), X, X[:, 0]),
        "CPUs": (MLPRegressor(device="cuda"), X, X[:, 0]),
    }
    for message, arguments in refusals.items():
        with pytest.raises((ValueError, TypeError), match=message):
            fit(*arguments, client)
