import pytest


@pytest.fixture
def postgres_db():
    pytest.skip("no PostgreSQL")


def listeners(db):
    raise NotImplementedError
