import pytest

from support.brisk import Brisk, shorten_pauses
from support.landing import Shop
from support.upkeep import faults


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    shorten_pauses(monkeypatch)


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


@pytest.fixture
def cli(shop):
    with Brisk(shop.team.db, shop.root) as cli:
        yield cli
