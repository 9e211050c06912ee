import pytest

from support.landing import Shop
from support.upkeep import faults


def _shop(team, folder):
    yield (shop := Shop(team, folder))
    shop.close()
    assert faults(team.db) == []


@pytest.fixture
def shop(sqlite_team, tmp_path):
    yield from _shop(sqlite_team, tmp_path)


@pytest.fixture
def any_shop(team, tmp_path):
    """On every back end."""
    yield from _shop(team, tmp_path)
