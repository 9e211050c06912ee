"""A board, an HTTP client that is let in, and a real browser. Unless a test says so, it runs on SQLite."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from inbox._board.server import listen_on
from support import PATIENCE
from support.board import BoardHere

DESKTOP = {"width": 1280, "height": 720}


@pytest.fixture
def team(sqlite_team):
    return sqlite_team


@pytest.fixture(scope="package")
def listener():
    """Boards take turns at one port, so that a browser fetches the scripts and styles only once."""
    with listen_on("127.0.0.1", 0) as listener:
        yield listener


@pytest.fixture
def board(team, tmp_path, monkeypatch, listener):
    monkeypatch.chdir(tmp_path)
    with BoardHere(team.leader, listener=listener.dup()) as board:
        yield board


# For this folder alone, since Playwright keeps an event loop running that other tests must not meet.
@pytest.fixture(scope="package")
def browser():
    # The shell takes a third of the time, since it draws no window around the page.
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH: install it to test the board in a browser")
    expect.set_options(timeout=PATIENCE * 1000)
    quiet = [
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    # Starting processes and compiling scripts would take longer than the tests themselves.
    frugal = [
        "--process-per-site",
        "--disable-gpu",
        "--in-process-gpu",
        "--disable-software-rasterizer",
        "--enable-features=NetworkServiceInProcess2",
        "--js-flags=--jitless",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet + frugal)


@contextmanager
def _watched_page(browser):
    """`faults` has what scripts threw, and where the content security policy had to step in."""
    faults = []
    with browser.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        yield context.new_page(), faults


@pytest.fixture(scope="package")
def shared_page(browser):
    with _watched_page(browser) as watched:
        yield watched


@pytest.fixture
def page(shared_page):
    """One page serves test after test. A board keeps nothing in it that another inbox would find."""
    page, faults = shared_page
    yield page
    for other in page.context.pages[1:]:
        other.close()
    page.goto("about:blank")
    page.mouse.move(0, 0)
    page.set_viewport_size(DESKTOP)
    found, faults[:] = list(faults), []
    assert found == []


@pytest.fixture
def own_page(browser):
    """For a test that closes it, or changes its clock or its scripts."""
    with _watched_page(browser) as (page, faults):
        yield page
    assert faults == []
