"""The main jobs, in Firefox."""

import shutil

import pytest

from inbox._api.session import Session
from inbox._model import Usage
from support import eventually
from support.firefox import CONTROL, ENTER, TAB, firefox
from support.landing import Shop


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("there is no Firefox on PATH: install it to test the board there")
    with firefox(program, tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


@pytest.fixture
def tab(browser, board):
    browser.open(board.url)
    yield browser
    assert browser.errors == []


def test_questions_are_announced_and_answered_and_no_click_goes_astray(board, team, tab):
    tab.evaluate(
        """window.Notification = class extends Notification {
          constructor(title, options) { super(title, options); window.shown = options.body; }
        }"""
    )
    tab.click("#notify")
    tab.sees("#toasts", "notifications are on")
    first, second = team.held(), team.held(subject="Second")
    for thread in (first, second):
        team.a.update(thread, status="blocked", summary="Go?", payload={"options": ["Yes", "No"]})
    tab.sees(".question", "Second")
    assert tab.evaluate("shown") == "Go?"
    tab.hover(".option", "Yes")
    team.leader.reply(first, summary="Elsewhere")
    tab.sees(".settled")
    tab.click()
    tab.click(".question textarea")
    tab.type("Not yet")
    tab.open(board.origin)
    tab.sees("textarea", "Not yet")
    tab.type("j" + TAB * 3)
    tab.type(ENTER, held=CONTROL)
    tab.sees(".settled", "Answer sent to worker-a")
    assert [each.summary for each in team.nobody.show(second).messages[2:]] == ["Not yet"]


def test_a_task_is_sent_followed_in_its_log_and_found(board, team, tab):
    tab.click("#compose")
    tab.click("input[name=subject]")
    tab.type(f"Find the needle{TAB * 3}worker-a{ENTER}")
    eventually(lambda: team.nobody.list().threads)
    tab.sees("#status", "Pending")
    runner = Session(team.a)
    claim = runner.claim()
    runner.begin_attempt(claim.thread.thread_id, lease_token=claim.lease.lease_token)
    runner.record_attempt(claim.thread.thread_id, claim.event_id, usage=Usage(), log="looking")
    tab.sees("#log", "looking")
    tab.click("#cancelling summary")
    tab.click("button", "Cancel thread")
    tab.sees("#status", "Cancelled")
    tab.open(f"{board.origin}/threads")
    tab.type("/needle")
    tab.sees(".row-link mark", "needle")


def test_work_is_reviewed_and_seen_to_land(board, team, tab, tmp_path, monkeypatch):
    shop = Shop(team, tmp_path)
    monkeypatch.chdir(shop.root)
    thread = shop.hand_in({"a.py": "import os\n"}, reviewer="leader", run="r")
    tab.sees(".added .t-keyword", "import")
    tab.click("button", "Approve")
    tab.sees(".settled", "Approved")
    tab.open(f"{board.origin}/landing")
    shop.land()
    tab.sees("[aria-label=Landed]", team.thread(thread).landed_commit[:10])
    tab.open(f"{board.origin}/run?id=r")
    tab.sees(".node", "Landed")


def test_typing_goes_on_when_its_form_moves(board, team, tab):
    thread = team.held()
    tab.open(f"{board.origin}/threads/{thread}")
    tab.click("#cancelling summary")
    tab.click("#cancelling textarea")
    tab.type("Too slow")
    team.a.done(thread)
    tab.sees(".kept")
    tab.type(" now")
    tab.sees(".kept textarea", "Too slow now")
