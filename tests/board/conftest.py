"""A board, an HTTP client that is let in, and a real browser. Unless a test says so, it runs on SQLite."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import PATIENCE
from support.board import BoardHere


@pytest.fixture
def team(sqlite_team):
    return sqlite_team


@pytest.fixture
def board(team, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BoardHere(team.leader) as board:
        yield board


# For this folder alone, since Playwright keeps an event loop running that other tests must not meet.
@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("there is no Chromium on PATH: install it to test the board in a browser")
    expect.set_options(timeout=PATIENCE * 1000)
    quiet = [
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test if a script throws or the content security policy has to step in."""
    faults = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
        yield context.new_page()
    assert faults == []
