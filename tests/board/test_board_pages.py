"""What each page shows, and what each form does."""

import re

from inbox._api.session import Session
from inbox._model import Usage
from support import Team, git, new_repository, work_check
from support.board import BoardHere
from support.landing import Shop


def title(board, path="/"):
    return re.search("<title>(.*?)</title>", board.html(path))[1]


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text) is not None


def test_every_query_runs_on_postgres(postgres_db, tmp_path, monkeypatch):
    with Team(postgres_db) as team, BoardHere(team.leader) as board:
        checked = team.sent(reviewer="leader", run="r")
        claim = (runner := Session(team.a)).claim()
        runner.begin_attempt(checked, lease_token=claim.lease.lease_token)
        runner.record_check(work_check(), [checked])
        runner.record_attempt(checked, claim.event_id, usage=Usage(), log="printed")
        runner.conclude(checked, lease_token=claim.lease.lease_token)
        shop = Shop(team, tmp_path)
        monkeypatch.chdir(shop.root)
        landed, _ = (shop.hand_in({"log": text}, run="r") for text in ("mine", "theirs"))
        shop.land()
        broken = team.held(subject="Breaks", run="r")
        stuck = team.sent(depends_on=broken, run="r")
        team.a.fail(broken)
        team.held(lease_seconds=0.000001)
        asked = team.blocked(subject="Zebra")
        assert in_order(
            board.text("/"), "Which?", "The check passed", "Failed 1", "Lapsed", "It needs “Breaks”"
        )
        assert in_order(board.text("/landing"), "Came back 1", "Conflicts with main", "Landed 1")
        assert in_order(board.text("/run", id="r"), "1 of 5", "Timeline")
        assert "This cannot start" in board.text(f"/threads/{stuck}")
        assert "+mine" in board.text(f"/threads/{landed}/diff")
        assert "printed" in board.html(f"/threads/{checked}/log")
        assert "worker-a" in board.text("/agents")
        assert board.listed(q="ZEBRA", agent="worker-a") == [asked]
        board.http.post("/failures", data={"through": f"0-{2**62}"}, headers={"origin": board.origin})
        assert "1 failure set aside" in board.text("/")
        notices = [
            board.act("instruct", thread=asked, nonce="n", text="Go").json()["notice"] for _ in range(2)
        ]
        assert "already arrived" in notices[1]


def test_scripts_are_served_as_scripts_and_kept_by_browsers(board):
    address = re.search('src="(/static/.*?js)"', board.html("/"))[1]
    with board.stranger() as stranger:
        headers = stranger.get(address).headers
    assert headers["content-type"].startswith("text/javascript") and "immutable" in headers["cache-control"]
    assert board.http.get("/").headers["cache-control"] == "no-store"


def test_an_empty_inbox_says_what_to_do(board):
    assert in_order(board.text("/"), "No threads yet", "inbox send", "inbox demo --board")
    assert "No threads yet" in board.text("/threads")
    assert "inbox plan" in board.text("/runs")
    assert "--land main" in board.text("/landing")
    assert "inbox setup" in board.text("/agents")
    assert title(board) == "Needs you · inbox"


def test_what_needs_me_comes_in_order_and_is_counted(board, team):
    broken = team.held(subject="Breaks")
    stuck = team.sent(subject="Comes after", depends_on=broken)
    team.a.fail(broken, summary="No compiler")
    team.held(subject="Abandoned", lease_seconds=0.000001)
    asked = team.held(subject="Pick a store", body="The brief")
    team.a.update(
        asked, status="blocked", summary="Which?", payload={"options": ["redis", {"label": "disk"}, 3]}
    )
    assert in_order(
        board.text("/"),
        *("worker-a asks you about Pick a store", "Which? redis disk 3", "The brief"),
        *("Failed 1", "Breaks No compiler", "Lapsed leases 1", "Abandoned", "Cannot start 1", "Comes after"),
    )
    assert title(board, "/agents") == "(4) Agents · inbox"
    assert in_order(board.text(f"/threads/{stuck}"), "This cannot start", "Depends on 1 Breaks")


def test_looking_changes_nothing(board, team):
    thread = team.blocked(run="r")
    tables = ("recipients ORDER BY name", "thread_reads", "messages ORDER BY event_id", "inbox_state")
    before = [team.sql(f"SELECT * FROM {table}") for table in tables]
    for path in ("/", "/threads", f"/threads/{thread}", "/runs", "/agents", "/new"):
        board.html(path)
    board.html("/run", id="r")
    board.html("/threads", q="which")
    assert [team.sql(f"SELECT * FROM {table}") for table in tables] == before
    assert [message.summary for message in team.leader.read().messages] == ["Which?"]


def test_threads_are_filtered_searched_and_counted(board, team):
    held = team.held(run="r1", body="Mind the 100% naïve cache")
    pooled = team.sent(pool="docs", run="r1")
    other = team.b.send(to="worker-b", run="r2", summary="Cache it").thread.thread_id
    assert board.listed() == [held, other, pooled]
    assert board.listed(run="r1") == board.listed(agent="leader") == [held, pooled]
    assert board.listed(agent="@Worker-B") == [other]
    assert board.listed(pool="docs") == board.listed(run="r1", status="pending") == [pooled]
    assert board.listed(q="CACHE") == [held, other]
    assert board.listed(q="cache", run="r1") == board.listed(q="naïve 100%") == board.listed(q=held) == [held]
    assert in_order(board.text("/threads", run="r1"), "All 2", "Claimed 1", "Pending 1", "Done 0")
    assert in_order(board.text("/threads", q="naïve"), "All 1", "Mind the 100% naïve cache")
    assert "No threads match" in board.text("/threads", q="zebra")
    assert in_order(
        board.text("/agents"), "worker-a A task lease ends in", "seen", "leader You Holds nothing"
    )


def test_a_bad_address_is_explained(board):
    for path, status, words in [
        ("/threads/thr_none", 404, "There is no thread"),
        ("/run?id=none", 404, "There is no run"),
        ("/artifacts/art_none", 404, "There is no artifact"),
        ("/static/none.js", 404, "There is no such page"),
        ("/run", 400, "The run is empty"),
        ("/threads?page=0", 400, "whole number"),
        ("/threads?status=busy", 400, "Use one of"),
        ("/threads?q=a%00", 400, "NUL"),
        ("/threads/%00", 400, "NUL"),
    ]:
        response = board.http.get(path)
        assert (response.status_code, words in response.text) == (status, True), path


def test_a_thread_shows_all_that_its_messages_carry(board, team, tmp_path):
    repository = new_repository(tmp_path / "repository")
    thread = team.held(
        body="Be **quick**\n\n| a |\n|--:|\n| 1 |", payload={"size": 3}, lease_seconds=0.000001
    )
    team.leader.reassign(thread, to="worker-b")
    team.b.claim(thread)
    Session(team.b, folder=str(repository)).done(thread, summary="Shipped", artifact="http://127.0.0.1:9/pr")
    source = board.html(f"/threads/{thread}")
    assert "<strong>quick</strong>" in source and '<td class="align-right">' in source
    assert in_order(
        board.text(f"/threads/{thread}"),
        *(
            '"size": 3',
            "Shipped",
            "http://127.0.0.1:9/pr",
            "main " + git(repository, "rev-parse", "HEAD")[:10],
        ),
        *("Attempts 2", "worker-b · done", "worker-a · lease lapsed"),
    )


def test_a_long_thread_is_cut_and_all_of_it_can_be_reached(board, team):
    body = "word " * 100_000 + "the end"
    thread = team.held(body=body)
    for step in range(52):
        team.a.update(thread, status="in_progress", summary=f"Step {step}.")
    source = board.html(f"/threads/{thread}")
    assert len(source) < 100_000 and "Step 1." not in source and "Show earlier messages (2)" in source
    assert "Step 0." in board.text(f"/threads/{thread}", last=250)
    whole = board.http.get(re.search('href="([^"]*/body)"', source)[1])
    assert (whole.text, whole.headers["content-type"]) == (body, "text/plain; charset=utf-8")


def test_a_run_of_any_name_shows_its_graph_and_timeline(board, team):
    name = "../a b&c"
    first = team.blocked(run=name, subject="First")
    team.sent(run=name, subject="Second", depends_on=[first, team.sent(subject="Elsewhere")])
    assert 'href="/run?id=..%2Fa+b%26c"' in board.html("/runs")
    source, text = board.html("/run", id=name), board.text("/run", id=name)
    assert sorted(re.findall(r'class="node ([^"]*)"', source)) == [
        "s-blocked",
        "s-pending",
        "s-pending outside",
    ]
    assert source.count('class="edge') == 2
    assert in_order(text, "0 of 2", "Timeline", "First worker-a Worked", "Waited for an answer")


def test_pages_stay_small_with_thousands_of_threads_in_one_run(board, team):
    tasks = [
        {"key": f"t{n}", "summary": f"Task {n}", "pool": "p", "depends_on": ["t0"][:n]} for n in range(2000)
    ]
    first = team.leader.plan({"run": "big", "tasks": tasks}).threads[0].thread_id
    team.a.fail(team.a.claim(first).thread.thread_id)
    for path in ("/", "/threads", "/threads?q=task", "/runs", "/run?id=big", "/agents", f"/threads/{first}"):
        response = board.http.get(path)
        assert response.status_code == 200 and len(response.content) < 100_000, path
    assert title(board).startswith("(2000)")
    assert "of 2,000 threads" in board.text("/run", id="big")
    pages = [board.listed(status="pending", page=page) for page in (39, 40, 41)]
    assert list(map(len, pages)) == [50, 49, 0] and len({*pages[0], *pages[1]}) == 99


def test_an_answer_names_its_question_and_is_sent_once(board, team):
    thread = team.held()
    first, second = (
        team.a.update(thread, status="blocked", summary=text).message for text in ("One?", "Two?")
    )
    for notice in ("Answer sent to worker-a.", "This had already arrived, so it was not sent again."):
        response = board.act(
            "reply", thread=thread, question=first.message_id, nonce="n", option="A", text="x\r\ny"
        )
        assert response.json()["notice"] == notice
    (answer,) = (each for each in team.nobody.show(thread).messages if each.kind == "answer")
    assert (answer.in_reply_to, answer.summary, answer.body) == (first.message_id, "A", "A\n\nx\ny")
    assert re.findall(r'id="ask-(\w+)"', board.html("/")) == [second.message_id]


def test_every_action_is_safe_to_repeat(board, team):
    def twice(action, **fields):
        answers = [board.act(action, nonce=action, **fields) for _ in range(2)]
        assert [each.status_code for each in answers] == [200, 200], answers[0].text
        return answers[0].json()

    sent = twice(
        "send", kind="pool", name="docs", subject="Write", text="All of it", priority="high", run="r"
    )
    assert sent["warnings"] == ["First use of the pool docs."]
    thread = sent["location"].removeprefix("/threads/")
    twice("instruct", thread=thread, text="Briefly")
    twice("reassign", thread=thread, kind="agent", name="worker-b", text="")
    twice("cancel", thread=thread, text="Not now")
    twice("reopen", thread=thread, kind="agent", name="", text="Now")
    shown = team.nobody.show(thread)
    assert [(each.kind, each.summary) for each in shown.messages] == [
        ("task", "Write"),
        ("control", "Briefly"),
        ("control", "Reassigned to worker-b"),
        ("control", "Not now"),
        ("task", "Now"),
    ]
    assert (shown.thread.assigned_to, shown.thread.priority, shown.thread.run_id) == ("worker-b", "high", "r")
    assert len(team.nobody.list().threads) == 1


def test_a_refused_form_comes_back_with_its_text(board, team):
    thread = team.sent()
    team.leader.cancel(thread, reason="Too late")
    for action in ("reply", "instruct", "cancel", "reassign", "reopen", "send"):
        response = board.act(action, "text/html", thread=thread, name="a b", text="My <long> text")
        assert response.status_code in (400, 409) and "My &lt;long&gt; text</textarea>" in response.text, (
            action
        )
    refused = board.act("instruct", thread=thread, text="More").json()
    assert "Too late" in refused["message"] and "“Reopen” on the thread's page" in refused["hint"]
    headers = {"origin": board.origin, "content-type": "application/x-www-form-urlencoded"}
    too_long = f"thread={thread}&text=" + "%C3%A9" * 2_100_000
    assert "limit is 4 MiB" in board.http.post("/actions/instruct", content=too_long, headers=headers).text
