"""Plans, verdicts, findings, checks and reverts, with a real lander behind `inbox serve` or beside it."""

import ast
from pathlib import Path

import pytest
from playwright.sync_api import expect

import inbox
from board.test_board_served import sign_in
from inbox._api.session import Session
from inbox._board.wording import EVENTS
from inbox._model import CLOSED
from inbox._results import Terms
from inbox._rules.code.land import RETURNS
from inbox._rules.code.verdict import MET, UNMET
from support import Team
from support.landing import Shop, commit
from support.server import Served

TESTS = "seq 500; sh tests/test_log.sh"
PLAN = {
    "criteria": ["The log says <two>", "It has notes"],
    "tasks": [
        {"key": "log", "summary": "Count on", "check": "grep two log"},
        {"key": "docs", "summary": "Write it up", "depends_on": ["log"]},
    ],
}


@pytest.fixture
def shop(team, tmp_path, board, monkeypatch):
    shop = Shop(team, tmp_path)
    monkeypatch.chdir(shop.root)
    yield shop
    shop.close()


@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_goal_is_followed_from_its_plan_to_a_revert_behind_a_server(db, page, tmp_path, monkeypatch):
    with Team(db) as team, Served(db) as served:
        shop, leader = Shop(team, tmp_path), Session(team.leader)
        monkeypatch.chdir(shop.root)
        commit(shop.root, {"tests/test_log.sh": "grep one log || { echo LOST; false; }"})
        leader._plan(run="r", terms=Terms(pool="crew", land="main"), goal="Count <b>higher</b>", tasks=[])
        sign_in(page, served, "leader", "leader")
        for remarks, button in (("Say more", "Send back"), ("", "Accept the plan")):
            team.a.claim("plan")
            team.a.split("plan", PLAN)
            card = page.locator(".review:not(.settled)")
            expect(card.locator(".graph .node-subject")).to_have_text(["Count on", "Write it up"])
            expect(card.locator(".edge")).to_have_count(1)
            expect(card.get_by_label("Criteria").locator("li")).to_have_text(PLAN["criteria"])
            expect(card.locator(".proposed")).to_contain_text("grep two log")
            expect(card).to_contain_text("your remarks go to every task")
            card.get_by_label("Your remarks").fill(remarks)
            # A click so soon after the card appeared would be taken for a slip.
            card.get_by_role("button", name=button).press("Enter")
            expect(card).to_have_count(0)

        log = team.thread("log").thread_id
        shop.hand_in({"log": "two\n", "tests/test_log.sh": "grep two log"}, thread=log)
        shop.land(TESTS)
        expect(card).to_contain_text("Does the task call for this?")
        expect(card.locator(".file summary .mono")).to_have_text(["tests/test_log.sh", "log"])
        expect(card.locator(".diff")).to_have_css("max-height", "none")
        expect(card.locator(".output")).to_contain_text("500\nLOST")
        card.get_by_role("link", name="See the output").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("The earlier tests")
        frame, text = (page.locator(each).bounding_box() for each in (".output", ".output pre"))
        assert text["y"] < frame["y"] - 1000
        assert text["y"] + text["height"] == pytest.approx(frame["y"] + frame["height"], abs=2)
        page.get_by_role("link", name="Count on").click()
        page.get_by_role("button", name="Approve").click()
        shop.until_waiting(log)
        shop.land(TESTS)
        shop.hand_in("docs", thread=team.thread("docs").thread_id)
        shop.land(TESTS)

        page.goto(f"{served.url}/run?id=r")
        expect(page.locator("#goal")).to_have_text("Count <b>higher</b>")
        expect(page.locator("#criteria")).to_contain_text("not verified yet")
        leader.pursue_goal("r", "crew", False)
        team.b.claim("verify-1")
        team.b.reject("verify-1", body="1. met: ran `cat log`\n2. unmet: found none")
        expect(page.locator("#verdict h2")).to_contain_text("The goal is not met")
        expect(page.locator("#verdict .pill")).to_have_text(["Met", "Not met"])
        expect(page.locator("#verdict .prose")).to_have_text(["ran cat log", "found none"])
        expect(page.locator("#findings")).to_contain_text("Allowed by leader. See the output")
        expect(page.locator(".progress")).to_have_text("2 of 2")

        page.locator("#graph").get_by_text("Write it up").click()
        page.get_by_text("Revert…").click()
        page.get_by_role("button", name="Revert task").click()
        expect(page.locator("#reverts")).to_contain_text("inbox land")
        expect(page.locator("#reverting")).to_have_count(0)
        shop.land(TESTS)
        expect(page.locator("#status")).to_have_text("Reverted")
        assert "docs" not in shop.files()
        page.goto(f"{served.url}/run?id=r")
        expect(page.locator("#graph .node").last).to_contain_text("Reverted")
        expect(page.locator("#verdict")).to_contain_text("no longer holds")
        page.get_by_role("link", name="Checks").click()
        expect(page.locator("#checks")).to_contain_text("The earlier tests")


def test_a_review_shows_what_changed_since_the_last_one(board, shop):
    thread = shop.hand_in({"a": "first\n"}, reviewer="leader")
    assert "since the last review" not in board.text("/")
    shop.team.leader.reject(thread, summary="More")
    shop.hand_in({"a": "first\n", "b": "second\n"}, thread=thread)
    assert f'href="/threads/{thread}/diff?since=review"' in board.html("/")
    text = board.text(f"/threads/{thread}/diff", since="review")
    assert "+second" in text and "+first" not in text and "Approve" in text
    shop.team.leader.reject(thread, summary="More")
    shop.hand_in({"a": "first\n", "b": "second\n"}, thread=thread)
    assert "Nothing has changed since" in board.text(f"/threads/{thread}/diff", since="review")


def test_a_review_that_was_passed_up_says_why(board, shop):
    shop.team.b.escalate(shop.hand_in("a", reviewer="worker-b"), summary="It drops a table")
    assert "worker-b passed this up It drops a table" in board.text("/")


def test_a_red_branch_leads_to_its_output(board, shop, page):
    thread = shop.hand_in("a", run="r")
    shop.land(r"printf '1%%\r100%%\n\033[31m<i>broken\033[0m\n'; false")
    board.open(page)
    page.get_by_role("link", name="Read the check's output").click()
    expect(page.locator(".output")).to_have_text("100%\n<i>broken")
    expect(page.locator(".output .a-red")).to_have_text("<i>broken")
    assert "broken" in board.html(page.get_by_role("link", name="Plain text").get_attribute("href"))
    assert [board.http.get(each).status_code for each in ("/red?branch=other", "/checks/x")] == [404, 404]
    Session(shop.team.b).take_landings("main", [thread], "lease_next_try", 60)
    text = board.text("/run", id="r")
    assert "Being checked" in text and "Landing on main is held up" in text and "may be the fix" in text


def test_the_landers_output_stays_printed_when_its_last_round_fails(board, shop):
    thread = shop.hand_in("bad", max_rounds=1)
    shop.land()
    assert (shop.standing(thread)[0], shop.last_message(thread).printed) == ("failed", True)


def test_a_lock_file_beyond_what_is_read_hides_no_file(board, shop):
    thread = shop.hand_in({"a.lock": f"{'x' * 99}\n" * 90_000, "z.py": "LAST\n"}, reviewer="leader")
    text = board.text(f"/threads/{thread}")
    assert "+ LAST" in text.replace("+L", "+ L") and "a.lock new over +" in text and "only part of" in text


@pytest.mark.parametrize(("state", "words"), [("stopped", "has stopped"), ("running", "was killed")])
def test_an_idle_run_says_how_to_carry_on_and_shows_its_pull_request(board, shop, state, words):
    thread = shop.team.sent(run="r")
    request = {"request_number": 7, "request_url": "https://forge.example/pulls/7", "request_state": "open"}
    shop.set_run("r", state=state, alive_until=1, command="inbox run '<a>.md'", **request)
    for text in (board.text("/"), board.text("/run", id="r"), board.text(f"/threads/{thread}")):
        assert f"The run r {words}" in text and "To carry on: inbox run '<a>.md'" in text
    assert 'href="https://forge.example/pulls/7"' in board.html("/run", id="r")


def test_every_type_of_event_has_words():
    types, root = {*CLOSED, *RETURNS, MET, UNMET}, Path(inbox.__file__).parent
    for file in (*root.glob("_core/*.py"), *root.glob("_rules/*/*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            match node:
                case (
                    ast.Call(func=ast.Attribute(attr="log" | "post"), args=[_, given, *_])
                    | ast.Call(func=ast.Attribute(attr="send_back"), args=[_, _, given, *_])
                    | ast.Assign(
                        targets=[ast.Name(id="event_type") | ast.Tuple(elts=[ast.Name(id="event_type"), *_])],
                        value=given,
                    )
                ):
                    choices = (given.body, given.orelse) if isinstance(given, ast.IfExp) else (given,)
                    firsts = (each.elts[0] if isinstance(each, ast.Tuple) else each for each in choices)
                    types |= {each.value for each in firsts if isinstance(each, ast.Constant)}
    assert types == EVENTS.keys()
