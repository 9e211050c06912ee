"""A second cluster, which these tests may restart and reconfigure."""

import uuid

import pytest

from support.cluster import Cluster
from support.postgres import PASSWORD, require_binaries, with_options


@pytest.fixture(scope="session")
def _own_cluster():
    require_binaries()
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(_own_cluster):
    yield _own_cluster
    if _own_cluster.process is None:
        _own_cluster.start()


@pytest.fixture
def name():
    """For a schema, role or database that no other test uses."""
    return f"own_{uuid.uuid4().hex[:10]}"


@pytest.fixture
def own_db(cluster, name):
    return with_options(cluster.url, schema=name)


@pytest.fixture
def no_safety_poll(monkeypatch):
    """Only a notification can then end a sleep in time."""
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)


@pytest.fixture
def login(cluster, name, monkeypatch, tmp_path):
    """Makes the URL of a database owned by a role without any special right."""
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    monkeypatch.delenv("PGPASSWORD", raising=False)
    cluster.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'")
    cluster.sql(f"CREATE DATABASE {name} OWNER {name}")

    def url(password=PASSWORD, database=name):
        return f"postgresql://{name}{f':{password}' if password else ''}@127.0.0.1:{cluster.port}/{database}"

    return url
