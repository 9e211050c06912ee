"""Fixtures for all tests. Whatever takes `db`, `team` or `cli` runs on every back end."""

import gc
import itertools
import os
import re
import signal

import pytest

from inbox._store import Store
from support import Cli, Clock, InProcess, Team, copy_empty_inbox

pytest_plugins = ["support.postgres", "support.server"]
_folder_numbers = itertools.count()


def pytest_configure(config):
    """A shell starts a background job with these ignored, which the processes under test would inherit."""
    config.addinivalue_line("markers", "not_over_http: it needs the database itself, or a missing one")
    for name, handler in (("SIGINT", signal.default_int_handler), ("SIGQUIT", signal.SIG_DFL)):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) is signal.SIG_IGN:
            signal.signal(getattr(signal, name), handler)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Tests wait on other processes and on the disk, so one worker for each core leaves a fifth unused."""
    return (yield) + 1


def pytest_collection_finish():
    """What was collected stays to the end, so the garbage collector need not go through it again."""
    gc.freeze()
    gc.set_threshold(20_000)


def _new_folder(tmp_path_factory, name):
    """`mktemp` would list the thousands of earlier folders to find a free number."""
    folder = tmp_path_factory.getbasetemp() / f"{name}-{next(_folder_numbers)}"
    folder.mkdir(0o700)
    return folder


@pytest.fixture
def tmp_path(request, tmp_path_factory):
    return _new_folder(tmp_path_factory, re.sub(r"\W", "_", request.node.name)[:26])


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("INBOX_")]:
        if not name.startswith(("INBOX_TEST_", "INBOX_HARNESS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(_new_folder(tmp_path_factory, "state")))
    # Most tests' commands leave traces outside their clones. The sandbox's own tests turn it on.
    monkeypatch.setenv("INBOX_SANDBOX", "off")


@pytest.fixture
def sqlite_db(tmp_path):
    return str(tmp_path / "coord.db")


def pytest_generate_tests(metafunc):
    """The rules', library's and acceptance tests also run through a server, unless marked `not_over_http`."""
    is_given = any("db" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "db" in metafunc.fixturenames and not is_given:
        is_served = metafunc.definition.path.parent.name in ("rules", "acceptance", "api")
        is_served = is_served and not metafunc.definition.get_closest_marker("not_over_http")
        metafunc.parametrize("db", ["sqlite", "postgres", *["http"] * is_served], indirect=True)


@pytest.fixture
def db(request):
    """Where an inbox can be made. It does not exist yet, except behind a server."""
    return request.getfixturevalue(f"{request.param}_db")


@pytest.fixture
def empty_db(db, request):
    """An inbox that exists and holds nothing, at a fraction of the cost of `init`."""
    if db.startswith("postgres"):
        request.getfixturevalue("schemas").provide(db)
    elif "://" not in db:
        copy_empty_inbox(db)
    return db


@pytest.fixture
def team(empty_db):
    """`team.leader`, `team.a`, `team.b` and `team["any-name"]` are `Inbox`es on one new inbox."""
    with Team(empty_db) as team:
        yield team


@pytest.fixture
def sqlite_team(sqlite_db):
    copy_empty_inbox(sqlite_db)
    with Team(sqlite_db) as team:
        yield team


@pytest.fixture
def cli(db, tmp_path):
    with Cli(db, tmp_path) as cli:
        yield cli


@pytest.fixture
def sqlite_cli(sqlite_db, tmp_path):
    with Cli(sqlite_db, tmp_path) as cli:
        yield cli


@pytest.fixture
def quick_cli(db, tmp_path):
    with InProcess(db, tmp_path) as cli:
        yield cli


@pytest.fixture
def quick_sqlite_cli(sqlite_db, tmp_path):
    with InProcess(sqlite_db, tmp_path) as cli:
        yield cli


@pytest.fixture
def clock(monkeypatch):
    """Stops the database's clock for this process; `clock.advance(seconds)` moves it."""
    clock = Clock()
    monkeypatch.setattr(Store, "clock", lambda store, now: clock.now)
    return clock


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there would hide a test that never ran."""
    report = yield
    if report.skipped and os.environ.get("INBOX_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped, which is not allowed here: {report.longrepr}"
    return report
