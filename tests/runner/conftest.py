"""Here `team` and `cli` are on SQLite, unless the test also asks for `db`."""

import os

import pytest

from support import Team, copy_empty_inbox
from support.brisk import Brisk, Stopwatch, shorten_pauses
from support.landing import Shop
from support.runner import Crew, Replay


@pytest.fixture
def where(request):
    return request.getfixturevalue("db" if "db" in request.fixturenames else "sqlite_db")


@pytest.fixture
def team(where, request):
    if "db" in request.fixturenames:
        request.getfixturevalue("empty_db")
    else:
        copy_empty_inbox(where)
    with Team(where) as team:
        yield team


@pytest.fixture
def cli(where, tmp_path):
    with Brisk(where, tmp_path) as cli:
        yield cli


@pytest.fixture
def crew(team, tmp_path, monkeypatch):
    """Its commands find its folder in $OUT, even from a clone. A failed thread is retried at once."""
    shorten_pauses(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OUT", str(tmp_path))
    yield (crew := Crew(team, tmp_path))
    crew.close()


@pytest.fixture
def shop(team, crew, tmp_path, monkeypatch):
    """A repository, in which the crew works."""
    shop = Shop(team, tmp_path)
    monkeypatch.chdir(shop.root)
    yield shop
    shop.close()


@pytest.fixture
def stopwatch(monkeypatch):
    return Stopwatch(monkeypatch)


@pytest.fixture
def replay(tmp_path, monkeypatch):
    replay = Replay(tmp_path / "agent")
    monkeypatch.setenv("PATH", f"{replay.folder}{os.pathsep}{os.environ['PATH']}")
    return replay
