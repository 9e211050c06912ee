import pytest

from support.mcp import Official


@pytest.fixture
def connect(tmp_path):
    clients = []

    def connect(db, *words, folder=tmp_path, **options):
        clients.append(Official(db, folder, *words, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()
