import json
import os
import re
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from inbox._harness.hook import CONTEXT_BYTES, MOST_BLOCKS_IN_A_ROW, MOST_REMINDERS, Hook
from inbox._harness.waking import wait_for_mail
from support import PATIENCE, git, until_asleep
from support.lease import runners_lease, variables

# The hook's rules are tested on every back end in tests/rules.
pytestmark = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


def under_a_runner(monkeypatch, inbox, thread):
    for name, value in variables(runners_lease(inbox, thread)).items():
        monkeypatch.setenv(name, value)
    return thread


def event(name, **fields):
    return json.dumps({"hook_event_name": name, "session_id": "one", **fields}).encode()


def start(cli, name, *flags, agent="worker-a", env=None, **options):
    """A hook process that has been given its event."""
    process = cli.start("hook", *flags, json=False, env={"INBOX_AGENT": agent, **(env or {})}, **options)
    process.stdin.write(name if isinstance(name, bytes) else event(name))
    process.stdin.close()
    process.stdin = None
    return process


def fire(cli, name, *flags, **options):
    answer = start(cli, name, *flags, **options).answer()
    assert (answer.code, answer.stderr) == (0, "")
    return answer.stdout and answer.json


def waiter_of(cli, **options):
    brisk = {f"inbox._harness.waking.{name}": 0.05 for name in ("_GRACE_SECONDS", "_CHECK_SECONDS")}
    return start(cli, "Stop", "--wake", env={"CLAUDE_CODE_ENTRYPOINT": "cli"}, constants=brisk, **options)


def answers(inbox, name, **fields):
    """What the hook prints, without the cost of a process."""
    printed = []
    hook = Hook(json.loads(event(name, **fields)), inbox, printed.append, [])
    hook.answer()
    hook.report()
    return [json.loads(each) for each in printed]


def said(inbox, name="PostToolUse", **fields):
    return "".join(map(context, answers(inbox, name, **fields)))


def context(answer):
    return answer.get("reason") or answer["hookSpecificOutput"]["additionalContext"]


def answered(team):
    thread = team.blocked()
    team.leader.reply(thread, summary="The second")
    return thread


def test_fault_23_one_answer_then_twenty_tool_calls_is_delivered_once(team, cli):
    answered(team)
    assert "The second" in context(fire(cli, "PostToolUse"))
    assert [said(team.a) for _ in range(19)] == [""] * 19


def test_hooks_that_run_at_once_deliver_once(team, cli):
    answered(team)
    hooks = [start(cli, "PostToolUse") for _ in range(6)]
    assert (
        sum(each.answer().stdout.count("The second") for each in hooks) + said(team.a).count("The second")
        == 1
    )


@pytest.mark.parametrize("name", ["UserPromptSubmit", "PostToolUseFailure", "BeforeAgent", "AfterTool"])
def test_each_event_is_answered_under_its_own_name(team, name):
    team.sent()
    assert answers(team.a, name)[0]["hookSpecificOutput"]["hookEventName"] == name


def test_no_encoding_gets_in_the_way(team, cli):
    team.sent(summary="完成😀")
    marked = b"\xef\xbb\xbf" + event("PostToolUse")
    answer = fire(cli, marked, env={"PYTHONIOENCODING": "cp1252"})["hookSpecificOutput"]
    assert re.search("from leader.*: 完成😀", answer["additionalContext"])


def test_mail_stays_unread_if_stdout_does_not_take_it(team, cli):
    answered(team)
    reader, writer = os.pipe()
    os.close(reader)
    assert start(cli, "PostToolUse", stdout=writer).answer().code == 0
    os.close(writer)
    assert "The second" in said(team.a)


def test_the_start_gives_the_name_the_guide_and_the_status(team):
    thread = team.held()
    briefing = said(team.a, "SessionStart", source="compact")
    for part in ("your name is worker-a", "Exit 10 is not a failure", f"holding {thread}"):
        assert part in briefing


@pytest.mark.usefixtures("db")
def test_the_name_and_the_inbox_are_those_of_the_events_worktree(here, repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "other")
    here("name", "leader")
    here("name", "worker-a", cwd=tmp_path / "other")
    here.sent()
    assert "mail for worker-a" in context(
        fire(here, event("PostToolUse", cwd=str(tmp_path / "other")), agent="")
    )


def test_a_flood_comes_in_order_in_pieces_that_fit(team):
    thread = team.held()
    bodies = ["short", "\x7f" * 3000, "完" * 9000, *["x" * 2500] * 4, *["short"] * 25]
    for at, body in enumerate(bodies):
        team.leader.send(thread=thread, summary=f"note {at};", body=body)
    pieces = list(iter(lambda: said(team.a), ""))
    assert all(len(piece.encode()) <= CONTEXT_BYTES for piece in pieces)
    assert ["More is waiting" in piece for piece in pieces] == [True] * (len(pieces) - 1) + [False]
    whole = "".join(pieces)
    assert [int(each.partition(";")[0]) for each in whole.split(": note ")[1:]] == list(range(len(bodies)))
    assert whole.count("[truncated; for all of it: inbox show") == 2


def test_tool_calls_keep_a_lease_and_leave_a_pause_alone(clock, team):
    working, waiting = team.held(lease_seconds=10), team.blocked()
    for _ in range(3):
        clock.advance(6)
        assert said(team.a) == ""
    assert team.thread(working).status == "claimed"
    assert team.thread(waiting).lease.expires_at is None
    clock.advance(11)
    assert said(team.a) == ""
    assert team.thread(working).status == "pending"


def test_a_subagent_keeps_the_lease_but_gets_no_mail(clock, team):
    thread = answered(team)
    before = team.thread(thread).lease.expires_at
    clock.advance(5)
    assert said(team.a, agent_id="helper") == ""
    assert team.thread(thread).lease.expires_at > before
    assert "The second" in said(team.a)


def test_under_inbox_work_it_minds_only_its_own_thread(team, monkeypatch):
    mine, other = under_a_runner(monkeypatch, team.a, team.sent()), team.held()
    team.a.update(mine, status="blocked", summary="Which?")
    team.leader.send(thread=other, summary="For the other job")
    assert said(team.a) == said(team.a, "Stop") == ""
    team.leader.reply(mine, summary="For this job")
    assert "For this job" in said(team.a)
    assert team.a.status().unread == 1


def test_under_inbox_work_the_agent_is_not_told_to_claim_or_close(team, monkeypatch):
    thread = under_a_runner(monkeypatch, team.a, team.sent())
    start = said(team.a, "SessionStart")
    assert f"inbox show {thread}" in start and "inbox claim --wait" not in start
    assert "as your brief says" in start and "final answer" not in start  # it may be a planner
    assert said(team.a, "Stop") == ""
    team.leader.send(thread=thread, summary="Change of plan")
    assert "Change of plan" in said(team.a, "Stop")


def test_inbox_thread_set_by_hand_hides_no_mail(team, monkeypatch):
    mine, other = team.held(), team.held()
    team.leader.send(thread=other, summary="For the other thread")
    monkeypatch.setenv("INBOX_THREAD", mine)
    monkeypatch.setenv("INBOX_LEASE_TOKEN", "lease_x")
    assert "For the other thread" in said(team.a)


@pytest.mark.parametrize(("name", "decision"), [("Stop", "block"), ("AfterAgent", "deny")])
def test_a_stop_is_blocked_for_a_held_thread_a_few_times(team, name, decision):
    thread = team.held()
    blocks = [each for _ in range(MOST_REMINDERS + 1) for each in answers(team.a, name)]
    assert [each["decision"] for each in blocks] == [decision] * MOST_REMINDERS
    assert f"inbox done --thread {thread}" in blocks[0]["reason"]
    team.a.done(thread)
    assert team.held() in said(team.a, name)


def test_a_stop_is_free_while_blocked_until_the_answer_comes(team):
    thread = team.blocked()
    team.sent()
    assert said(team.a, "Stop") == ""
    assert "Which?" in said(team.leader, "Stop")
    team.leader.reply(thread, summary="The second")
    assert "The second" in said(team.a, "Stop")
    assert "you still hold work" in said(team.a, "Stop", stop_hook_active=True)


def test_endless_instructions_cannot_block_for_ever_and_none_is_lost(team):
    blocks = []
    thread = team.held()
    for at in range(MOST_BLOCKS_IN_A_ROW + 2):
        team.leader.send(thread=thread, summary=f"More {at}")
        blocks.append(f"More {at}" in said(team.a, "Stop", stop_hook_active=at > 0))
    assert blocks == [True] * MOST_BLOCKS_IN_A_ROW + [False] * 2
    assert team.a.status().unread == 2


def test_with_nowhere_to_count_a_stop_is_blocked_once(team, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.devnull)
    team.held()
    assert said(team.a, "Stop")
    assert said(team.a, "Stop", stop_hook_active=True) == ""


def test_whatever_is_missing_or_wrong_it_is_silent(cli, tmp_path):
    assert fire(cli, "SessionStart") == ""
    assert not os.path.exists(cli.db)
    cli.sent()
    for garbage in (b"", b"[]", b"\xff{", event(["Stop"]), event("Notification")):
        assert fire(cli, garbage) == ""
    for agent in ("", "two words"):
        assert fire(cli, "SessionStart", agent=agent) == ""
    assert fire(cli, "Stop", "--bogus") == ""
    (tmp_path / "junk.db").write_text("not a database")
    assert fire(cli, "Stop", "--db", tmp_path / "junk.db") == ""


def test_a_stuck_write_lock_holds_up_no_mail_and_a_mute_database_no_agent(team, cli):
    answered(team)
    with closing(sqlite3.connect(cli.db)) as other, socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"postgresql://127.0.0.1:{mute.getsockname()[1]}/inbox?connect_timeout=600"
        unheard = start(
            cli, "PostToolUse", "--db", url, constants={"inbox._cli.handlers.hook._MOST_SECONDS": 2}
        )
        other.execute("BEGIN IMMEDIATE")
        assert "The second" in context(fire(cli, "PostToolUse"))
        assert fire(cli, "PostToolUse") == ""
        answer = unheard.answer()
        assert (answer.code, answer.stdout, answer.stderr) == (0, "", "")
    assert team.a.status().unread == 1
    assert said(team.a) == ""
    assert team.a.status().unread == 0


def test_an_idle_hook_does_not_write(team, monkeypatch):
    team.blocked()
    said(team.a)  # records whose claim it is
    monkeypatch.setattr("inbox._core.context.Context.write", None)
    assert said(team.a) == said(team.a, "Stop") == said(team.b, "UserPromptSubmit") == ""


def test_an_idle_hook_imports_no_more_than_a_write_does(team, cli):
    def imported(answer):
        names = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
        return {name for name in names if not name.startswith("inbox")}

    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    hook = imported(start(cli, "PostToolUse", env=env).answer())
    assert "_sqlite3" in hook
    write = cli("send", "--agent", "leader", "--to", "leader", "--summary", "s", env=env)
    assert hook - imported(write) <= {"encodings.utf_8_sig"}


def test_the_waiter_wakes_once_for_an_answer_and_leaves_it_unread(team, cli):
    thread = team.blocked()
    waiter = waiter_of(cli)
    until_asleep(team.db)
    team.leader.reply(thread, summary="The second")
    woken = waiter.answer()
    assert (woken.code, woken.stdout) == (2, "")
    assert f"(answer) from leader on {thread}" in woken.stderr
    assert team.a.status().unread == 1


def test_a_waiter_gives_way_to_a_newer_one_and_to_a_prompt(team, cli):
    answered(team)
    assert waiter_of(cli).answer().code == 2
    older = waiter_of(cli)
    until_asleep(team.db)
    newer = waiter_of(cli)
    assert older.answer().code == 0
    assert newer.poll() is None
    said(team.a, "UserPromptSubmit")
    assert newer.answer().code == 0


def test_no_one_waits_for_nothing_or_for_nobody(team, cli):
    assert waiter_of(cli).answer().code == 0
    team.blocked()
    orphan = waiter_of(cli, stdout=subprocess.DEVNULL)
    until_asleep(team.db)
    orphan.stderr.close()
    assert orphan.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"},
        {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "0"},
        {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ID": "another"},
    ],
    ids=["another tool", "headless", "unattended", "started from Claude Code"],
)
def test_the_waiter_waits_only_on_a_sign_that_it_runs_in_the_background(team, monkeypatch, variables):
    answered(team)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert wait_for_mail(json.loads(event("Stop")), team.a) is None


def test_the_waiter_needs_no_poll(team, monkeypatch):
    answered(team)
    monkeypatch.delattr("select.poll")
    monkeypatch.setattr("inbox._harness.waking._GRACE_SECONDS", 0)
    assert "new mail (answer)" in wait_for_mail({"session_id": "ses_of_opencode"}, team.a)


def test_mail_and_reminders_name_the_flags_that_the_agent_needs_too(team, cli):
    answered(team)
    for name in ("PostToolUse", "Stop"):
        assert f"every inbox command: --db {team.db}" in context(fire(cli, name))


def test_a_question_that_someone_else_answered_does_not_ask_for_a_reply(team):
    team["person"].reply(team.blocked(), summary="No")
    text = said(team.leader)
    assert "already answered" in text and "inbox reply" not in text


def test_a_question_behind_a_flood_is_shown_at_the_stop(team):
    chatty = team.held()
    for step in range(200):
        team.a.update(chatty, status="in_progress", summary=f"Step {step}")
    team.blocked()
    text = said(team.leader, "Stop")
    assert text.index("Which?") < text.index("progress notes from worker-a")
    assert len(text) < 1000
    assert "Step 199" in "".join(iter(lambda: said(team.leader), ""))


def nested(inbox):
    """All that a one-off headless session is told."""
    return [said(inbox, name, session_id="nested") for name in ("SessionStart", "UserPromptSubmit", "Stop")]


@pytest.mark.parametrize("under_runner", [False, True])
def test_a_nested_session_sees_an_instruction_but_leaves_it_to_the_holder(team, monkeypatch, under_runner):
    thread = under_a_runner(monkeypatch, team.a, team.sent()) if under_runner else team.held()
    said(team.a, "SessionStart")
    team.leader.send(thread=thread, summary="Keep the ledger")
    briefing, mail, stop = nested(team.a)
    assert "nother" in briefing and "Keep the ledger" in mail and stop == ""
    assert said(team.a, session_id="nested") == ""
    assert team.a.status().unread == 1
    assert "Keep the ledger" in said(team.a, "Stop")
    assert team.a.done(thread).unread == 0


def test_a_nested_session_leaves_a_leaders_question_unread(team):
    said(team.leader, "SessionStart")
    team.blocked()
    assert nested(team.leader)[2] == ""
    assert "Which?" in said(team.leader, "Stop")


@pytest.mark.parametrize("ending", ["Stop", "SessionEnd"])
def test_a_command_that_the_runner_starts_again_is_the_holder(team, monkeypatch, ending):
    thread = under_a_runner(monkeypatch, team.a, team.sent())
    assert said(team.a) == said(team.a, ending) == ""
    team.leader.send(thread=thread, summary="Keep the ledger")
    assert "Keep the ledger" in said(team.a, "Stop", session_id="second")
    assert team.a.status().unread == 0


def test_what_may_have_reached_only_a_gemini_subagent_is_shown_again_at_the_stop(team):
    thread = team.held()
    team.leader.send(thread=thread, summary="Keep the ledger")
    assert ["Keep the ledger" in said(team.a, "AfterTool") for _ in range(2)] == [True, False]
    assert team.a.status().unread == 1
    assert "Keep the ledger" in said(team.a, "AfterAgent")
    assert team.a.status().unread == 0


def test_a_claim_belongs_to_the_session_that_made_it_until_another_takes_it_over(team):
    def ran(command, thread, session):
        return said(team.a, session_id=session, tool_input={"command": command}, tool_response=thread)

    said(team.a, "SessionStart")
    thread = team.held()
    ran("/bin/inbox --db a.db claim --wait", thread, "two")
    assert said(team.a, "Stop") == ""
    assert thread in said(team.a, "Stop", session_id="two")
    assert "inbox renew ID" in said(team.a, "SessionStart", session_id="three")
    assert said(team.a, "Stop", session_id="three") == ""
    ran(f"inbox renew {thread}", thread, "three")
    assert thread in said(team.a, "Stop", session_id="three")


def test_clearing_the_conversation_keeps_the_claim(team):
    thread = team.held()
    said(team.a)
    assert "inbox renew ID" not in said(team.a, "SessionStart", session_id="cleared", source="clear")
    assert thread in said(team.a, "Stop", session_id="cleared")


def test_a_review_is_asked_for_and_the_work_sent_back(team, monkeypatch):
    thread = team.held(reviewer="worker-b")
    said(team.a)
    team.a.done(thread, summary="Added")
    assert said(team.a, "Stop") == ""
    assert "inbox claim" in said(team.b, "Stop")
    team.b.claim(thread)
    assert f"inbox approve --thread {thread}" in said(team.b, "Stop")
    with monkeypatch.context() as patch:
        team.b.release(thread)
        under_a_runner(patch, team.b, thread)
        assert "verdict" in said(team.b, "SessionStart") and "verdict" in said(team.b, "Stop")
    team.b.reject(thread, summary="The sign is wrong")
    back = said(team.a, "Stop")
    assert "The sign is wrong" in back and "inbox claim" in back
