import pytest

from support.upkeep import SAMPLE, STORED_AT, imported


@pytest.fixture
def stored_clock(clock):
    """The clock as it stood when the fixtures were stored, so that their leases are live."""
    clock.now = STORED_AT
    return clock


@pytest.fixture
def sample(empty_db, stored_clock):
    """An inbox with every kind of record in every state."""
    imported(empty_db, SAMPLE)
    return empty_db


@pytest.fixture
def cli(quick_cli):
    return quick_cli


@pytest.fixture
def sqlite_cli(quick_sqlite_cli):
    return quick_sqlite_cli
