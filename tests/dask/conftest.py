import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def client():
    """Two worker processes on loopback. A nanny replaces one that is killed."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def too_large(monkeypatch):
    """Workers that seem too small for a few thousand rows."""
    from rosenblatt.dask.cluster import Cluster

    connect = Cluster.__init__

    def cramped(cluster, client):
        connect(cluster, client)
        cluster.budget = 600_000

    monkeypatch.setattr(Cluster, "__init__", cramped)
