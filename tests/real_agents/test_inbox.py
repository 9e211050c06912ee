"""`inbox setup`, then a whole thread through the real harnesses."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox._harness.hook import MOST_REMINDERS
from support import PATIENCE, eventually, sleepers, until_asleep

from .more_rigs import OpenCode
from .rigs import ClaudeCode, Codex, needs_sandbox
from .scripts import Mcp, Say, Shell

BRIEFING = "inbox: your name is worker-a"


def send(leader):
    return leader.send(to="worker-a", summary="Add retries", body="See the client.").thread.thread_id


def answer_in_background(leader, thread):
    def answer():
        leader.wait_reply(thread, kinds="question", after_event=0, timeout_seconds=PATIENCE)
        leader.reply(thread, summary="Use three attempts")

    return ThreadPoolExecutor(1).submit(answer)


def assert_finished(leader, thread):
    shown = leader.show(thread)
    assert shown.thread.status == "done"
    assert [each.kind for each in shown.messages] == ["task", "question", "answer", "result"]
    assert (shown.messages[-1].from_agent, shown.messages[-1].git.branch) == ("worker-a", "work")


@pytest.mark.parametrize("way", ["committed", "in the worktree"])
def test_codex_claims_asks_and_finishes_inside_its_sandbox(codex, project, leader, way):
    codex.set_up(way=way)
    thread = send(leader)
    answered = answer_in_background(leader, thread)

    def script(first):
        assert BRIEFING in first.text
        assert "inbox/SKILL.md" in json.dumps(first.body), "the skill is not on offer"
        for beyond_the_grant in (project.main / "probe", project.main / ".git/probe"):
            assert (yield Shell(f"touch {shlex.quote(str(beyond_the_grant))}")).exit_code != 0
        seen = yield Shell("inbox claim")
        assert "See the client." in seen.output
        seen = yield Shell(f"inbox ask --thread {thread} --summary 'How many attempts?'")
        assert "Use three attempts" in seen.output
        assert seen.text.count("Use three attempts") == 1
        seen = yield Shell(f"inbox done --thread {thread} --summary Added")
        assert seen.exit_code == 0, seen.output
        yield Say()

    codex.run(script)
    answered.result()
    assert_finished(leader, thread)


def test_codex_without_setup_is_told_why_it_cannot_write(project, leader):
    send(leader)

    def script(_):
        seen = yield Shell("inbox claim --agent worker-a")
        assert seen.exit_code == 50
        assert "inbox setup" in seen.output
        yield Say()

    Codex(project).run(script)


def test_the_briefing_says_where_inbox_is_in_case_a_login_shell_loses_it(project, leader):
    codex = Codex(project)
    codex.set_up()
    send(leader)
    (project.home / ".bash_profile").write_text("PATH=/usr/bin:/bin\n")

    def script(first):
        assert (yield Shell("bash -lc 'inbox fetch'")).exit_code == 127
        program = re.search(r"If your shell does not find inbox, it is (.+)", first.text)[1]
        seen = yield Shell(f"bash -lc {shlex.quote(program + ' fetch')}")
        assert "Add retries" in seen.output
        yield Say()

    codex.run(script)


def hook_delivers_the_answer(leader, thread):
    def script(first):
        assert first.text.count(BRIEFING) == 1
        assert "Add retries" in first.text
        yield Shell("inbox claim")
        yield Shell(f"inbox update --thread {thread} --status blocked --summary 'How many attempts?'")
        leader.reply(thread, summary="Use three attempts")
        # Even a command that fails brings the mail.
        seen = yield Shell("sh -c 'exit 10'")
        assert seen.text.count("Z: Use three attempts") == 1
        assert "Use three attempts" not in (yield Shell("true")).text
        seen = yield Say("I am off")
        assert f"inbox done --thread {thread}" in seen.text
        yield Shell(f"inbox done --thread {thread} --summary Added")
        yield Say()

    return script


@pytest.mark.parametrize("way", ["committed", "in the worktree"])
def test_the_hook_delivers_the_answer_and_holds_the_agent_to_its_thread(rig, leader, way):
    rig.set_up(way=way)
    thread = send(leader)
    rig.run(hook_delivers_the_answer(leader, thread))
    assert_finished(leader, thread)


def test_claude_in_a_worktree_has_the_hooks_before_anything_is_committed(claude, leader):
    claude.set_up(way="uncommitted")
    thread = send(leader)
    claude.run(hook_delivers_the_answer(leader, thread))
    assert_finished(leader, thread)


def test_an_agent_that_will_not_finish_is_let_go(rig, leader):
    rig.set_up()
    send(leader)

    def script(_):
        yield Shell("inbox claim")
        for _ in range(MOST_REMINDERS):
            assert "you still hold work" in (yield Say("no")).text
        yield Say("no")

    rig.run(script)


def test_the_longest_delivery_reaches_the_model_whole(rig, leader):
    rig.set_up()
    thread = send(leader)

    def script(_):
        yield Shell("inbox claim")
        leader.send(thread=thread, summary="New plan", body="".join(f"step {at}\n" for at in range(5000)))
        seen = yield Shell("true")
        steps = [int(each) for each in re.findall(r"step (\d+)\n", seen.text)]
        assert steps[:600] == list(range(600))
        assert "[truncated; for all of it: inbox show" in seen.text
        yield Shell(f"inbox done --thread {thread}")
        yield Say()

    rig.run(script)


def test_a_whole_thread_over_mcp(rig, leader):
    rig.set_up("--mcp")
    if isinstance(rig, Codex):
        # The project's own settings must make Codex wait for the server.
        rig.config.write_text(re.sub("mcp_optional_startup_grace_ms.*", "", rig.config.read_text()))
    thread = send(leader)
    answered = answer_in_background(leader, thread)

    def script(_):
        assert "See the client." in (yield Mcp("inbox", "claim")).output
        seen = yield Mcp("inbox", "ask", {"thread": thread, "summary": "How many attempts?"})
        assert "Use three attempts" in seen.output
        yield Mcp("inbox", "done", {"thread": thread, "summary": "Added"})
        yield Say()

    rig.run(script)
    answered.result()
    assert_finished(leader, thread)


@pytest.mark.parametrize(
    "inherited",
    [{}, {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "1"}],
    ids=["alone", "nested"],
)
def test_headless_claude_ends_while_its_question_is_open(claude, leader, inherited):
    claude.set_up()
    thread = send(leader)

    def script(_):
        yield Shell("inbox claim")
        yield Shell(f"inbox update --thread {thread} --status blocked --summary 'How many attempts?'")
        yield Say("I will wait")

    claude.run(script, env=inherited)
    assert leader.show(thread).thread.status == "blocked"


@pytest.mark.parametrize("harness", [ClaudeCode, OpenCode])
def test_the_answer_wakes_an_idle_agent(harness, project, leader):
    rig = harness(project)
    rig.set_up()
    thread = send(leader)

    def script(_):
        yield Shell("inbox claim")
        assert "you still hold work" in (yield Say("I am off")).text
        yield Shell(f"inbox update --thread {thread} --status blocked --summary 'How many attempts?'")
        woken = yield Say("I will wait")
        assert f"new mail (answer) from leader on {thread}" in woken.text
        seen = yield Shell("inbox read")
        assert (woken.text + seen.text).count("Use three attempts") == 1
        yield Shell(f"inbox done --thread {thread} --summary Added")
        yield Say()

    with rig.interactive(script):
        leader.wait_reply(thread, kinds="question", after_event=0, timeout_seconds=120)
        if isinstance(rig, ClaudeCode):
            # Its waiter starts beside the Stop hook, which would deliver an early answer itself.
            eventually(lambda: rig.finished_stops() == 2, "the end of the turn")
        until_asleep(leader.db)
        leader.reply(thread, summary="Use three attempts")
        leader.wait(thread, timeout_seconds=PATIENCE)
    assert_finished(leader, thread)


def test_the_waiter_ends_when_claude_is_killed(claude, leader):
    claude.set_up()
    claude.project.inbox("send", "--from", "worker-a", "--to", "worker-b", "--summary", "Help")
    with claude.interactive(lambda _: Say()):
        until_asleep(leader.db)
    eventually(lambda: sleepers(leader.db) == 0, "the waiter to end")


def test_gemini_and_opencode_are_briefed_and_get_their_mail(other_rig, leader):
    other_rig.set_up("--mcp")
    thread = send(leader)

    def script(first):
        assert BRIEFING in json.dumps(first.body)
        assert "Hand work to other agents" in json.dumps(first.body), "the skill is not on offer"
        assert "Add retries" in first.text
        yield Shell("inbox claim")
        yield Shell(f"inbox update --thread {thread} --status blocked --summary 'How many attempts?'")
        leader.reply(thread, summary="Use three attempts")
        assert "Z: Use three attempts" in (yield Shell("sh -c 'exit 10'")).text
        assert "Use three attempts" not in (yield Shell("true")).text
        if other_rig.name == "gemini":  # opencode run ends with the turn, before a plugin can go on
            assert "Use three attempts" in (yield Say("I am off")).text  # a subagent may have had it
            assert "you still hold work" in (yield Say("I am off")).text
        yield Mcp("inbox", "done", {"thread": thread, "summary": "Added"})
        leader.send(to="worker-a", summary="Add logging")
        assert "Z: Add logging" in (yield Mcp("inbox", "show", {"thread": thread})).text
        yield Say()

    other_rig.run(script)
    assert_finished(leader, thread)


def test_a_one_off_session_under_the_same_name_takes_no_instruction(claude, leader):
    claude.set_up()
    thread = send(leader)

    def one_off(first):
        assert "Keep the ledger" in first.text
        yield Say("It is held by no stop.")

    def script(_):
        yield Shell("inbox claim")
        leader.send(thread=thread, summary="Keep the ledger")
        claude.run(one_off)
        assert "Keep the ledger" in (yield Shell("true")).text
        assert (yield Shell(f"inbox done {thread}")).exit_code == 0
        yield Say()

    claude.run(script)


@needs_sandbox
def test_claude_hands_in_code_from_inside_its_sandbox(claude, project, leader):
    project.write(".claude/settings.json", json.dumps({"sandbox": {"enabled": True}}))
    claude.set_up()
    thread = leader.send(to="worker-a", summary="Add retries", land="main").thread.thread_id

    def script(_):
        yield Shell("inbox claim && echo 3 > retries && git add retries && git commit -m Add")
        seen = yield Shell(f"test -c .zshrc && inbox done {thread}")
        assert seen.exit_code == 0, seen.output
        yield Say()

    claude.run(script)
    assert leader.show(thread).thread.step == "land"
