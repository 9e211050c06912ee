"""The pages say what is so: of rework, of who is still around, and of what they leave out."""

import re

import pytest

from inbox._api.session import Session
from inbox._board import markdown
from inbox._model import Changes, Checkout, Git
from inbox._results import Terms
from support import Team, work_check


@pytest.fixture
def team(db):
    """These lean on queries, so they run on both databases."""
    with Team(db) as team:
        yield team


def test_a_body_is_shown_as_it_was_recorded_whoever_holds_the_thread(board, team):
    thread = team.held(pool="p")
    Session(team.a).fail(thread, retry=True, body="# \x1b[31m*one*\x1b[0m", printed=True)
    team.leader.send(thread=thread, body="**Two**\n\n+ more")
    team.leader.reassign(thread, to="worker-b")
    Session(team.b).begin_attempt(thread, lease_token=team.b.claim(thread).lease.lease_token)
    html = board.html(f"/threads/{thread}")
    assert '# <span class="a-red">*one*</span></pre>' in html and "<strong>Two</strong>" in html


@pytest.mark.parametrize(
    ("printed", "left"),
    [
        ("10%\r50%\r100%\r\nok\n", "100%\nok\n"),
        ("100%\r", "100%"),
        ("100%\r\x1b[?25h\nok", "100%\nok"),
        ("working\r\x1b[Kdone", "done"),
        ("working\x1b[2K\x1b[1Gdone", "done"),
        ("a 1%\nb 1%\n\x1b[2Aa 9%\nb 9%\n", "a 9%\nb 9%\n"),
        ("wait |\b/\b-", "wait -"),
        ("\x1b]0;title\x07\x1b]8;;file:///x\x1b\\x\x1b]8;;\x1b\\", "x"),
        ("\x1b[1;92m<ok>\x1b[m\t.", '<span class="a-green a-bold">&lt;ok&gt;</span>\t.'),
        ("\x1b[34ma\nb", '<span class="a-blue">a</span>\n<span class="a-blue">b</span>'),
        ("\x1b[31m1%\r2%\x1b[0m", '<span class="a-red">2%</span>'),
        pytest.param("\x1b[" + "9" * 5000 + "mok", "ok", id="overlong"),
        ("\x1b[8mhidden \u202e", "hidden \\u202e"),
    ],
)
def test_output_is_left_as_a_terminal_would_leave_it(printed, left):
    assert markdown.output(printed) == left


def test_a_table_loses_no_cell():
    html = markdown.body("| Command | Does |\n|---|---|\n| `ls | wc` | counts |\n| `a \\| b` | pipes |")
    assert re.findall("<td>(.*)</td>", html) == [
        "<code>ls | wc</code>",
        "counts",
        "<code>a | b</code>",
        "pipes",
    ]
    assert "surplus" in markdown.body("| a |\n|---|\n| one | surplus |")


def test_a_review_gives_the_reasons_for_the_latest_rework(board, team):
    def why():
        team.a.claim(thread)
        team.a.done(thread, summary="Handed", force=True)
        return re.search("Why it came back last time (.*?) Handed", board.text("/"))[1]

    team.a.done(thread := team.held(reviewer="leader"))
    team.leader.reject(thread, summary="Too long")
    assert why() == "Too long"
    team.leader.send(thread=thread, summary="Use tabs")
    assert why() == "Use tabs"
    team.leader.approve(thread)
    team.leader.reopen(thread, summary="Once more")
    assert why() == "Once more"


def test_a_thread_is_drawn_as_failed_at_the_step_that_failed_it(board, team):
    team.a.done(rejected := team.held(reviewer="leader", max_rounds=1))
    team.leader.reject(rejected, summary="No")
    team.a.fail(broken := team.held(reviewer="leader"))
    for thread, step in ((rejected, "Review"), (broken, "Work")):
        assert re.search(f'aria-current="step".*s-failed.*{step}<', board.html(f"/threads/{thread}"))


def test_a_runner_that_was_killed_with_a_question_open_is_said_to_be_gone(clock, board, team):
    runner = Session(team.a)
    thread, by_hand = team.sent(pool="p"), team.blocked()
    runner.begin_attempt(thread, lease_token=runner.claim(thread, lease_seconds=60).lease.lease_token)
    runner.update(thread, status="blocked", summary="Which?")
    for is_alive in (True, False):
        clock.advance(61)
        if is_alive:
            runner.renew(thread)
        for path in ("/", "/agents", "/threads", f"/threads/{thread}"):
            assert ("is gone" not in board.text(path)) == is_alive, path
    assert "is gone" not in board.text(f"/threads/{by_hand}")
    assert [each.thread_id for each in team.nobody.status().attention if each.reason == "unclaimed"] == [
        thread
    ]


def test_every_lapse_of_an_agent_is_shown(clock, board, team):
    for _ in range(6):
        team.held(lease_seconds=5)
    clock.advance(6)
    text = board.text("/agents")
    assert text.count("lease lapsed") == 4 and "and 2 more lapses" in text


def test_work_that_is_rejected_in_its_last_round_is_no_lapse(board, team):
    thread = team.held(reviewer="leader", max_rounds=1)
    team.a.done(thread)
    assert team.leader.reject(thread, summary="No").thread.status == "failed"
    assert "lapsed" not in board.text("/agents")


def test_a_review_says_that_a_check_passed_only_if_one_did_on_this_work(clock, board, team):
    thread, runner = team.sent(reviewer="leader", max_rounds=9), Session(team.a)
    for verdicts in ([], ["failed", "passed"], [], ["passed", "failed"]):
        token = runner.claim(thread).lease.lease_token
        runner.begin_attempt(thread, lease_token=token, check="make test")
        for verdict in verdicts:
            clock.advance(1)
            runner.record_check(work_check("make test", verdict), [thread])
        runner.conclude(thread, lease_token=token)
        assert ("The check passed: make test" in board.text("/")) == (verdicts[-1:] == ["passed"])
        clock.advance(1)
        team.leader.reject(thread, summary="Again")


def test_the_queue_of_a_run_that_has_stopped_names_the_command_that_carries_on(board, team):
    leader, terms = Session(team.leader), Terms(pool="crew", land="main")
    leader._plan(run="r", tasks=[{"key": "a", "summary": "Do a"}], terms=terms)
    leader.mark_run("r", "stopped", command="inbox run plan.yaml")
    changes = Changes(since="b" * 40, files=1, added=1, removed=0, paths=["a"], uncommitted_in=None)
    checkout = Checkout(git=Git(branch="work", commit="c" * 40), changes=changes)
    Session(team.a).conclude("a", lease_token=team.a.claim("a").lease.lease_token, checkout=checkout)
    text = board.text("/landing")
    assert "inbox run plan.yaml" in text and "inbox land" not in text


def test_a_pool_says_why_its_work_waits(clock, board, team):
    def standing():
        return re.search(r'id="status".*</svg>(.*?)<', board.html(f"/threads/{thread}"))[1]

    thread, runner = team.sent(pool="p"), Session(team.a)
    assert standing() == "Nobody serves its pool"
    runner.check_in(["q", "p"], 60)
    assert standing() == "Pending"
    runner.pause_runner(["q", "p"], "outage", "A usage limit", 3600)
    clock.advance(500)
    Session(team.b).check_in(["q", "p"], 60)
    assert standing() == "Paused" and "The next try" in board.text("/")
    clock.advance(601)
    assert standing() == "Nobody serves its pool" and not team.nobody.status().pauses
    assert "The next try" not in board.text("/") and "Nobody serves the pool p" in board.text("/")
    team.leader.pause(pool="p")
    assert standing() == "Paused" and team.nobody.status().attention == []


def test_a_large_run_shows_what_blocks_it_and_calls_nothing_linked_alone(board, team):
    def plan(run, needs):
        tasks = [{"key": f"t{n}", "summary": "Step", "pool": "p", "depends_on": needs(n)} for n in range(140)]
        return [each.thread_id for each in team.leader.plan({"run": run, "tasks": tasks}).threads]

    plan("pairs", lambda n: [f"t{n - 1}"] * (n % 2))
    text = board.text("/run", id="pairs")
    assert "On their own" not in text and "Linked only to threads that are not drawn" in text
    first = plan("chain", lambda n: [f"t{n - 1}"][:n])[0]
    team.leader.cancel(first)
    assert f'id="box-{first}"' in board.html("/run", id="chain")


def test_filters_keep_a_thread_that_is_in_review(board, team):
    team.a.done(thread := team.held(pool="p", reviewer="worker-b"))
    team.sent(pool="other")
    for wanted in (
        {"pool": "p"},
        {"agent": "worker-a"},
        {"agent": "worker-b"},
        {"pool": "p", "agent": "leader"},
    ):
        assert board.listed(**wanted) == board.listed(**wanted, q="task") == [thread], wanted


def test_an_exact_key_comes_first_and_a_long_search_is_no_error(board, team):
    task = {"key": "login", "summary": "Sign in", "to": "worker-a"}
    thread = team.leader.plan({"run": "r", "tasks": [task]}).threads[0].thread_id
    team.leader.cancel(thread)
    for _ in range(9):
        team.leader.cancel(team.sent(subject="After login"))
    words = " ".join(f"w{n}" for n in range(70))
    wordy = team.blocked(subject="Fix login", body=words)
    assert board.listed(q="login")[:2] == [thread, wordy]
    assert board.listed(q=words) == [wordy] and "left out the last 6" in board.text("/threads", q=words)
    assert board.listed(q=f"{words} " * 200) == [wordy]


def test_one_who_may_not_review_is_told_how_to(board, team):
    thread = team["ann"].send(to="worker-a", summary="Hers", reviewer="ann").thread.thread_id
    team.a.claim(thread)
    team.a.done(thread)
    text = board.text("/")
    assert "reassign the review to leader" in text and "--agent ann" in text and "Approve" not in text
    board.act("reassign", thread=thread, kind="agent", name="leader")
    assert "Approve" in board.text("/")
