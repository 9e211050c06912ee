"""In Chromium: the board shows what is so, and says what it leaves out."""

import json
import re
import zipfile

from playwright.sync_api import expect

from inbox._api.session import Session
from inbox._model import Usage
from support import work_check

OUTPUT = (
    "pkg/__main__.py\nrm -rf build/*.o dist/*.o\n- old\n+ new\n\n"
    "[WARNING]: https://example.invalid/why\n    *indented*"
)


def test_output_is_shown_as_printed_and_every_message_has_a_plain_view(board, team, page):
    prose = "Run **pkg/__main__.py** after rm build/*.o dist/*.o\n\n[WARNING]: https://example.invalid/a_b."
    thread = team.held(body=prose)
    Session(team.a).done(thread, body=OUTPUT, printed=True)
    board.open(page, f"/threads/{thread}")
    assert page.locator(".e-done .printed").inner_text() == OUTPUT
    expect(page.locator(".k-task .prose")).to_have_text(prose.replace("**", ""))
    expect(page.locator(".k-task .prose a")).to_have_attribute("href", "https://example.invalid/a_b")
    page.locator(".k-task").get_by_role("link", name="Plain text").click()
    assert page.locator("pre").inner_text() == prose


def test_a_killed_worker_shows_until_it_is_seen_again(clock, board, team):
    thread = team.held(pool="p", run="r", lease_seconds=600)
    clock.advance(60)
    team.a.renew(thread)
    clock.advance(601)
    team.b.claim(pool="p")
    assert re.search(
        r"worker-a Worked: 1m Silent until its lease lapsed: \w+( \d+s)? 1m ", board.text("/run", id="r")
    )
    assert "worker-a A task lease lapsed" in board.text("/agents")
    clock.advance(600)
    team.held()
    assert "worker-a A task lease ends" in board.text("/agents")


def test_messages_and_waits_are_called_what_they_are(clock, board, team):
    thread = team.held(subject="Retries", run="r")
    team.a.release(thread)
    team.a.claim(thread)
    team.leader.send(thread=thread, summary="Hurry")
    team.a.fail(thread, retry=True)
    team.sent(depends_on=thread, run="r")
    dropped = team.sent()
    team.sent(depends_on=dropped, run="r")
    team.leader.cancel(dropped)
    waits = re.findall(r'<span class="tag s-\w+">(.*?)<', board.html("/threads", run="r"))
    assert sorted(waits) == ["Cannot start", "Waits for other work", "Waits to retry"]
    team.leader.cancel(thread)
    labels = re.findall('<span class="tag">(.*?)<', board.html(f"/threads/{thread}"))
    assert labels == ["Task", "Handed back", "Instruction", "Failed attempt", "Cancelled"]


def test_a_large_run_is_totalled_whole_and_shows_what_runs(clock, board, team, browser):
    tasks = [{"key": f"t{n}", "summary": f"Task {n}", "to": "worker-a"} for n in range(80)]
    team.leader.plan({"run": "r", "tasks": tasks})
    clock.now -= clock.now % (86400 * 10**6) - 86400 * 10**6  # the next midnight in UTC
    for _ in range(6):
        team.a.claim()
    for end in [team.a.done] * 60 + [team.a.fail] * 12:
        thread = team.a.claim().thread.thread_id
        clock.advance(1)
        end(thread)
    with browser.new_page(timezone_id="Asia/Tokyo", locale="en-GB") as page:
        board.open(page, "/run?id=r")
        expect(page.locator(".legend")).to_contain_text("Working 8m 24s")  # 6 times 72 s, and 72 s
        expect(page.locator(".lane", has_text="Task 0")).to_contain_text("1m 12s")
        expect(page.locator(".node.s-claimed")).to_have_count(6)
        expect(page.locator(".node.s-failed")).to_have_count(12)
        expect(page.locator("#graph h2")).to_contain_text("not drawn: 20 done")
        expect(page.locator("[data-clock]")).to_have_text("09:00 GMT+9")


def test_nothing_is_left_out_without_a_word(clock, board, team, page):
    asked = team.held(subject="Asks")
    team.a.update(asked, status="blocked", summary="Which?", payload={"options": list(range(25))})
    for _ in range(5):
        team.held()
    team.sent(to="wroker-a", subject="Mistyped")
    names = [
        {"key": f"t{n}", "summary": "Later", "to": f"idle-{n}", "depends_on": ["t0"][:n]} for n in range(205)
    ]
    team.leader.plan({"run": "first", "tasks": names})
    for number in range(101):
        team.sent(pool="p", run=f"run-{number}")
    clock.advance(601)
    assert "wroker-a was never seen" in board.text("/")
    assert "worker-a Asks" in board.text("/agents")
    assert 'rel="next" href="/agents?page=5"' in board.html("/agents", page=4)
    assert "wroker-a 1 thread waiting for this agent Is the name right?" in board.text("/agents", page=5)
    assert 'rel="next" href="/runs?page=3"' in board.html("/runs", page=2)
    assert re.findall(r'href="/run\?id=(.*?)"', board.html("/runs", page=3))[-1] == "first"
    board.open(page, f"/threads/{asked}")
    page.get_by_text("5 more options").click()
    page.get_by_role("button", name="24").click()
    expect(page.locator(".k-answer .summary")).to_have_text("24")


def test_search_leads_to_the_message_and_long_names_keep_their_ends(board, team, page):
    task = {"key": "Fix-Login", "summary": "Log in", "to": "worker-a"}
    thread = team.leader.plan({"run": "a-long-name-" * 8, "tasks": [task]}).threads[0].thread_id
    team.a.claim(thread)
    path = "https://example.invalid/" + "folder/" * 30 + "second.txt"
    team.a.update(thread, status="in_progress", summary="Found the needle", artifact=path)
    for _ in range(60):
        team.a.update(thread, status="in_progress", summary="Hay")
    board.open(page, "/threads?q=fix-LOGIN")
    is_whole = "each => each.scrollWidth <= each.clientWidth"
    assert page.locator(".row .key").evaluate(is_whole)
    page.get_by_label("Search", exact=True).last.fill("needle")
    expect(page.locator(".row-note")).to_contain_text("needle")
    page.locator(".row-link").click()
    expect(page.locator(":target .summary")).to_have_text("Found the needle")
    expect(page.locator(":target")).to_be_in_viewport()
    assert page.locator(".chip .path").evaluate(is_whole)


def test_odd_content_stays_small_valid_and_well_named(board, team, tmp_path, page):
    (tmp_path / ".env.example").write_text("A=1")
    payload = {"text": "\x7f\u202e\U000e0041 é" * 5000}
    body = "[a] " * 2400 + "\n\n[a]: https://example.invalid/" + "x" * 9000
    thread = team.sent(body=body, payload=payload, artifact=str(tmp_path / ".env.example"))
    assert len(board.html(f"/threads/{thread}")) < 100_000
    board.open(page, f"/threads/{thread}")
    with page.expect_download() as download:
        page.get_by_role("link", name="As a zip").click()
    with zipfile.ZipFile(download.value.path()) as archive:
        assert archive.read(".env.example") == b"A=1"
    page.get_by_text("Payload", exact=True).click()
    page.get_by_role("link", name="See the whole payload").click()
    assert json.loads(page.locator("pre").inner_text()) == payload


def test_a_log_is_followed_and_the_check_is_shown_with_the_review(board, team, page):
    thread, runner = team.sent(reviewer="leader"), Session(team.a)
    board.open(page, f"/threads/{thread}")
    claim = runner.claim(thread)
    runner.begin_attempt(thread, lease_token=claim.lease.lease_token)
    runner.record_attempt(thread, claim.event_id, usage=Usage(), log="\x1b[31m<b>one\x1b[0m\n10%")
    expect(page.locator("#log .a-red")).to_have_text("<b>one")
    runner.record_attempt(thread, claim.event_id, usage=Usage(), log="\r100%\ntwo\n")
    expect(page.locator("#log")).to_contain_text("two")
    assert page.locator("#log").inner_text() == "<b>one\n100%\ntwo\n"
    runner.record_check(work_check("test -e go"), [thread])
    runner.conclude(thread, lease_token=claim.lease.lease_token)
    expect(page.locator(".check")).to_have_text("The check passed: test -e go")


def test_usage_is_shown_against_the_budget(board, team):
    worker = Session(team.a)
    for _ in range(2):
        claim = worker.claim(thread := team.sent(run="r"))
        worker.begin_attempt(thread, lease_token=claim.lease.lease_token, budget_usd=5, budget_tokens=10_000)
        used = Usage(input_tokens=1000, cached_tokens=400, output_tokens=200, cost_usd=0.75, seconds=65)
        worker.record_attempt(thread, claim.event_id, usage=used)
    own, runs = board.text(f"/threads/{thread}"), board.text("/run", id="r")
    assert "Used 1,200 tokens, $0.75" in own and "Used 2,400 tokens, $1.50" in runs
    assert all("$1.50 of $5.00 2,400 of 10,000 tokens" in each for each in (own, runs))


def test_pauses_give_their_reason_and_end_and_are_resumed(board, team, page):
    thread = team.sent(pool="docs")
    team.sent(pool="costly")
    team.leader.pause(pool="docs", reason="Release day")
    Session(team.a).pause_runner(["docs", "tests"], "outage", "A usage limit", 1800)
    Session(team.a).pause_runner(["costly"], "budget", "The budget is spent")
    board.open(page, f"/threads/{thread}")
    expect(page.locator(".notice")).to_contain_text(["Release day", "A usage limit"])
    board.open(page)
    expect(page.locator(".pause")).to_contain_text(["until someone resumes it", "in 30m", "budget is spent"])
    for reason, left in (("A usage limit", ["manual", "budget"]), ("Release day", ["budget"])):
        page.locator(".pause", has_text=reason).get_by_role("button", name="Resume").click()
        expect(page.locator(".pause")).to_have_count(len(left))
        assert [each.reason for each in team.nobody.status().pauses] == left
    expect(page.get_by_role("button", name="Resume")).to_have_count(0)
    assert team.b.claim(pool="docs").thread.thread_id == thread
