"""What a person types, and what they are told when the answer cannot reach them."""

import getpass
import os
import pty

import pytest

from inbox._text.safe import line, name


@pytest.fixture
def cli(quick_sqlite_cli):
    return quick_sqlite_cli


def test_the_thread_and_the_summary_need_no_flags(cli):
    def said(*words, agent="leader", **options):
        message = cli("--agent", agent, *words, **options).data["message"]
        return message["kind"], message["summary"]

    thread = cli("--agent", "leader", "send", "--to", "a", "Set it").data["thread"]["thread_id"]
    start, held = thread[:9], {"INBOX_THREAD": thread}
    cli("--agent", "a", "claim", start)
    assert said("update", "--status", "blocked", "How long?", agent="a", env=held) == (
        "question",
        "How long?",
    )
    assert cli.text("--agent", "leader", "reply", start, "30 s").stdout.startswith(f"{thread} answered @a")
    cli("--agent", "a", "done", "leeway", env=held).error(40, "not_found")
    assert said("send", start, "Also log it") == ("control", "Also log it")
    assert said("cancel", "--thread", thread, "Dropped") == ("control", "Dropped")


def test_at_a_terminal_a_missing_name_is_the_login_name(cli):
    ours, theirs = pty.openpty()
    assert cli.start("send", "--to", "a", "Hello", stdin=theirs, stdout=theirs).wait() == 0
    os.close(ours), os.close(theirs)
    assert cli("list").data["threads"][0]["created_by"] == getpass.getuser().lower()


def test_a_write_whose_answer_is_lost_says_that_it_took_effect(cli):
    with open(os.devnull) as unwritable:
        answer = cli.text("send", "--from", "leader", "--to", "a", "Hello", stdout=unwritable)
    assert answer.code == 50
    assert f"do not repeat it: {cli('list').data['threads'][0]['thread_id']}" in answer.stderr


def test_no_guess_names_a_command_that_deletes(cli):
    for word in ("purne", "prun", "pruned"):
        assert "prune" not in cli(word).error(30, "invalid_input")["hint"]


def test_invisible_characters_are_shown_but_writing_is_left_alone():
    assert [name(each) for each in ("leader\u200b", "in\u3164box", "шеф\u200d")] == [
        r"leader\u200b",
        r"in\u3164box",
        r"шеф\u200d",
    ]
    assert line("held by leader\u200d") == r"held by leader\u200d"
    writing = "\U0001f469\u200d\U0001f4bb 1\ufe0f\u20e3 \u0645\u06cc\u200c\u0631\u0648\u0645"
    assert line(writing) == writing


@pytest.mark.parametrize("text", ["-1", "-0.5s", "- the first", "--force is fine"])
def test_a_summary_may_start_with_a_dash(cli, text):
    assert cli("--agent", "leader", "send", "--to", "a", text).data["message"]["summary"] == text


def test_the_lease_token_in_the_environment_binds_however_its_thread_is_named(cli):
    thread, other = cli.held(), cli.held()
    env = {"INBOX_AGENT": "worker-a", "INBOX_THREAD": thread, "INBOX_LEASE_TOKEN": "lease_stale"}
    cli("done", thread[:11], env=env).error(20, "lease_conflict")
    assert cli("done", other[:11], env=env).data["thread"]["status"] == "done"
