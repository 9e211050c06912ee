import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from inbox._harness.hook import CONTEXT_BYTES, MOST_BLOCKS_IN_A_ROW, MOST_REMINDERS, Hook
from support import PATIENCE, git, until_asleep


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


def said(inbox, name="PostToolUse", **fields):
    """What the model is told, without the cost of a process."""
    printed = []
    Hook(json.loads(event(name, **fields)), inbox, printed.append).answer([])
    return "".join(context(json.loads(each)) for each in printed)


def context(answer):
    return answer.get("reason") or answer["hookSpecificOutput"]["additionalContext"]


def answered(team):
    thread = team.blocked()
    team.leader.reply(thread, summary="The second")
    return thread


def test_fault_23_one_answer_then_twenty_tool_calls_is_delivered_once(team, cli):
    answered(team)
    assert "from leader: The second" in context(fire(cli, "PostToolUse"))
    assert [said(team.a) for _ in range(19)] == [""] * 19


def test_hooks_that_run_at_once_deliver_once(team, cli):
    answered(team)
    hooks = [start(cli, "PostToolUse") for _ in range(6)]
    assert (
        sum(each.answer().stdout.count("The second") for each in hooks) + said(team.a).count("The second")
        == 1
    )


@pytest.mark.parametrize("name", ["UserPromptSubmit", "PostToolUseFailure", "BeforeAgent", "AfterTool"])
def test_each_event_is_answered_under_its_own_name(sqlite_team, sqlite_cli, name):
    sqlite_team.sent(summary="完成😀")
    answer = fire(sqlite_cli, name, env={"PYTHONIOENCODING": "cp1252"})["hookSpecificOutput"]
    assert answer["hookEventName"] == name
    assert "from leader: 完成😀" in answer["additionalContext"]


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
    mine, other = team.blocked(), team.held()
    team.leader.send(thread=other, summary="For the other job")
    monkeypatch.setenv("INBOX_JOB", f"{mine}:worker-a")
    assert said(team.a) == said(team.a, "Stop") == ""
    team.leader.reply(mine, summary="For this job")
    assert "For this job" in said(team.a)
    assert team.a.status().unread == 1


def test_under_inbox_work_the_agent_is_not_told_to_claim_or_close(team, monkeypatch):
    thread = team.held()
    monkeypatch.setenv("INBOX_JOB", f"{thread}:worker-a")
    start = said(team.a, "SessionStart")
    assert f"inbox show --thread {thread}" in start and "inbox claim --wait" not in start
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
def test_a_stop_is_blocked_for_a_held_thread_a_few_times(sqlite_team, sqlite_cli, name, decision):
    thread = sqlite_team.held()
    answers = [fire(sqlite_cli, name) for _ in range(MOST_REMINDERS + 1)]
    assert [each and each["decision"] for each in answers] == [decision] * MOST_REMINDERS + [""]
    assert f"inbox done --thread {thread}" in answers[0]["reason"]
    sqlite_team.a.done(thread)
    assert sqlite_team.held() in said(sqlite_team.a, name)


def test_a_stop_is_free_while_blocked_until_the_answer_comes(team):
    thread = team.blocked()
    team.sent()
    assert said(team.a, "Stop") == ""
    assert "Which?" in said(team.leader, "Stop")
    team.leader.reply(thread, summary="The second")
    assert "The second" in said(team.a, "Stop")
    assert "you still hold work" in said(team.a, "Stop", stop_hook_active=True)


def test_endless_instructions_cannot_block_for_ever_and_none_is_lost(sqlite_team):
    team, blocks = sqlite_team, []
    thread = team.held()
    for at in range(MOST_BLOCKS_IN_A_ROW + 2):
        team.leader.send(thread=thread, summary=f"More {at}")
        blocks.append(f"More {at}" in said(team.a, "Stop", stop_hook_active=at > 0))
    assert blocks == [True] * MOST_BLOCKS_IN_A_ROW + [False] * 2
    assert team.a.status().unread == 2


def test_with_nowhere_to_count_a_stop_is_blocked_once(sqlite_team, monkeypatch):
    monkeypatch.setenv("TMPDIR", os.devnull)
    sqlite_team.held()
    assert said(sqlite_team.a, "Stop")
    assert said(sqlite_team.a, "Stop", stop_hook_active=True) == ""


def test_whatever_is_missing_or_wrong_it_is_silent(sqlite_cli, tmp_path):
    assert fire(sqlite_cli, "SessionStart") == ""
    assert not os.path.exists(sqlite_cli.db)
    sqlite_cli.sent()
    for garbage in (b"", b"[]", b"\xff{", event(["Stop"]), event("Notification")):
        assert fire(sqlite_cli, garbage) == ""
    for agent in ("", "two words"):
        assert fire(sqlite_cli, "SessionStart", agent=agent) == ""
    assert fire(sqlite_cli, "Stop", "--bogus") == ""
    (tmp_path / "junk.db").write_text("not a database")
    assert fire(sqlite_cli, "Stop", "--db", tmp_path / "junk.db") == ""


def test_it_gives_up_on_a_locked_or_mute_database_and_loses_nothing(sqlite_team, sqlite_cli):
    answered(sqlite_team)
    with closing(sqlite3.connect(sqlite_cli.db)) as other, socket.create_server(("127.0.0.1", 0)) as mute:
        other.execute("BEGIN IMMEDIATE")
        url = f"postgresql://127.0.0.1:{mute.getsockname()[1]}/inbox?connect_timeout=600"
        for hook in [start(sqlite_cli, "PostToolUse"), start(sqlite_cli, "PostToolUse", "--db", url)]:
            answer = hook.answer()
            assert (answer.code, answer.stdout, answer.stderr) == (0, "", "")
    assert "The second" in said(sqlite_team.a)


def test_an_idle_hook_does_not_write(sqlite_team, monkeypatch):
    sqlite_team.blocked()
    monkeypatch.setattr("inbox._core.context.Context.write", None)
    assert said(sqlite_team.a) == said(sqlite_team.a, "Stop") == said(sqlite_team.b, "UserPromptSubmit") == ""


def test_an_idle_hook_imports_no_more_than_fetch_does(sqlite_team, sqlite_cli):
    def imported(answer):
        names = {line.rpartition("|")[2].strip() for line in answer.stderr.splitlines()}
        return {name for name in names if not name.startswith("inbox")}

    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    hook = imported(start(sqlite_cli, "PostToolUse", env=env).answer())
    assert "_sqlite3" in hook
    assert hook - imported(sqlite_cli("fetch", "--agent", "worker-a", env=env)) == set()


def test_the_waiter_wakes_once_for_an_answer_and_leaves_it_unread(team, cli):
    thread = team.blocked()
    waiter = start(cli, "Stop", "--wake")
    until_asleep(team.db)
    team.leader.reply(thread, summary="The second")
    woken = waiter.answer()
    assert (woken.code, woken.stdout) == (2, "")
    assert f"(answer) from leader on {thread}" in woken.stderr
    assert team.a.status().unread == 1


def test_a_waiter_gives_way_to_a_newer_one_and_to_a_prompt(sqlite_team, sqlite_cli):
    answered(sqlite_team)
    assert start(sqlite_cli, "Stop", "--wake").answer().code == 2
    older = start(sqlite_cli, "Stop", "--wake")
    until_asleep(sqlite_team.db)
    newer = start(sqlite_cli, "Stop", "--wake")
    assert older.answer().code == 0
    assert newer.poll() is None
    said(sqlite_team.a, "UserPromptSubmit")
    assert newer.answer().code == 0


def test_no_one_waits_for_nothing_or_for_nobody(sqlite_team, sqlite_cli):
    assert fire(sqlite_cli, "Stop", "--wake") == ""
    sqlite_team.blocked()
    assert fire(sqlite_cli, "Stop", "--wake", env={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}) == ""
    orphan = start(sqlite_cli, "Stop", "--wake", stdout=subprocess.DEVNULL)
    until_asleep(sqlite_team.db)
    orphan.stderr.close()
    assert orphan.wait(PATIENCE) == 0


def test_mail_and_reminders_name_the_flags_that_the_agent_needs_too(sqlite_team, sqlite_cli):
    answered(sqlite_team)
    for name in ("PostToolUse", "Stop"):
        assert f"every inbox command: --db {sqlite_team.db}" in context(fire(sqlite_cli, name))


def test_a_question_that_someone_else_answered_does_not_ask_for_a_reply(team):
    team["person"].reply(team.blocked(), summary="No")
    text = said(team.leader)
    assert "already answered" in text and "inbox reply" not in text
