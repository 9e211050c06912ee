"""The board behind the sign-in of `inbox serve`, where every call is checked against a role."""

import pytest
from playwright.sync_api import expect

from support import Cli, Team
from support.board import Board
from support.landing import Shop
from support.server import Served


@pytest.fixture
def team(db):
    with Team(db) as team:
        yield team


@pytest.fixture
def served(db):
    with Served(db) as served:
        yield served


def sign_in(page, served, name, role):
    page.goto(served.url)
    page.get_by_label("Token").fill(served.token(name, role))
    page.get_by_role("button", name="Sign in").click()
    page.locator("#connection[data-state=Live]").wait_for()


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_viewer_sees_every_page_and_a_leader_acts(served, team, page, tmp_path, monkeypatch):
    shop = Shop(team, tmp_path)
    monkeypatch.chdir(shop.root)
    thread = shop.hand_in("file", reviewer="leader", run="r")
    team.blocked()
    team.leader.pause(pool="docs")
    sign_in(page, served, "guest", "viewer")
    expect(page.locator(".added td")).to_have_text("+text")
    expect(page.locator("#cards button")).to_have_count(0)
    parts = (f"/threads/{thread}{part}" for part in ("", "/diff", "/log"))
    for path in ("/threads?q=task", "/runs", "/run?id=r", "/landing", "/agents", "/new", *parts):
        assert page.request.get(served.url + path).status == 200, path
    page.get_by_role("button", name="Sign out").click()

    sign_in(page, served, "leader", "leader")
    page.get_by_label("Your answer").fill("Green")
    for button, left in (("Answer", "(2) "), ("Resume", "(1) "), ("Approve", "")):
        page.get_by_role("button", name=button).click()
        expect(page).to_have_title(f"{left}Needs you · inbox")
    assert team.thread(thread).approved_by == "leader"

    page.get_by_role("link", name="New task").click()
    page.get_by_label("Subject").fill("Find the needle")
    page.get_by_label("Name of the agent").fill("worker-b")
    page.get_by_role("button", name="Send task").click()
    page.get_by_text("Cancel…").click()
    page.get_by_label("Reason for cancelling").press("Control+Enter")
    expect(page.locator("#status")).to_have_text("Cancelled")
    page.goto(f"{served.url}/threads?q=needle")
    expect(page.locator("#group-cancelled mark")).to_have_text("needle")


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_local_board_shows_a_servers_inbox_under_the_tokens_name(served, team, tmp_path):
    thread, token = team.blocked(run="r", land="main"), served.token("ann", "leader")
    with Cli(served.url, tmp_path) as cli, Board(cli, agent=None, env={"INBOX_TOKEN": token}) as board:
        for path in ("/", "/threads", f"/threads/{thread}", "/runs", "/landing", "/agents"):
            assert "Acting as <b>ann</b>" in board.html(path)
        assert "Timeline" in board.text("/run", id="r")
        board.act("instruct", thread=thread, nonce="n", text="Hurry")
    assert team.nobody.show(thread, last=1).messages[0].from_agent == "ann"


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_revoked_page_stops_asking_and_its_sign_in_leads_back_to_it(served, team, own_page):
    page = own_page
    address = f"{served.url}/threads/{team.blocked()}?page=1"
    page.clock.install()
    sign_in(page, served, "ann", "leader")
    page.goto(address)
    served.revoke("ann")
    link = page.locator("#outage").get_by_role("link", name="Sign in")
    link.wait_for()
    page.evaluate("() => { window.asked = 0; window.fetch = window.EventSource = function () { asked++; }; }")
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0
    link.click()
    page.get_by_label("Token").fill(served.token("ann", "leader"))
    page.get_by_role("button", name="Sign in").click()
    expect(page).to_have_url(address)
