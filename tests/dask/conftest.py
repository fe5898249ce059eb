import pytest

pytest.importorskip("distributed")


@pytest.fixture
def too_large(monkeypatch):
    """Workers that seem too small for a few thousand rows."""
    from rosenblatt.dask.cluster import Cluster

    connect = Cluster.__init__

    def cramped(cluster, client):
        connect(cluster, client)
        cluster.budget = 1_200_000

    monkeypatch.setattr(Cluster, "__init__", cramped)
