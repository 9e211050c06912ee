"""The acceptance cases for `wait-reply`, with their exact command lines."""

import pytest

from support import eventually, sleepers


@pytest.fixture
def question(cli):
    thread = cli.held(by="worker-c")
    asked = cli(
        "update", "--agent", "worker-c", "--thread", thread, "--status", "blocked", "--summary", "Guests?"
    )
    return asked.data["message"]


def reply(cli, thread):
    return cli(
        *("reply", "--from", "leader", "--to", "worker-c", "--thread", thread),
        *("--summary", "Redirect to login", "--body", "Redirect guests to login for the MVP."),
    ).data


def wait_then_reply(cli, thread, *cursor):
    """The waiter has only two seconds, so the reply is started first and held back on its stdin."""
    replier = cli.start(
        *("reply", "--from", "leader", "--to", "worker-c", "--thread", thread),
        *("--summary", "Redirect to login", "--body-file", "-"),
    )
    waiter = cli.start(
        "--agent", "worker-c", "wait-reply", "--thread", thread, *cursor, "--timeout-seconds", "2"
    )
    eventually(lambda: sleepers(cli.db) or waiter.poll() is not None)
    answer = replier.answer(b"Redirect guests to login for the MVP.").data
    return waiter.answer().data, answer


def test_wait_reply_wakes_on_answer_after_message(cli, question):
    woken, answer = wait_then_reply(cli, question["thread_id"], "--after-message", question["message_id"])
    assert woken["woke"] is True
    assert woken["message"] == answer["message"]
    assert woken["message"]["kind"] == "answer"


def test_wait_reply_can_start_from_after_event(cli, question):
    thread = question["thread_id"]
    reply(cli, thread)
    cursor = cli("--agent", "worker-c", "wait-reply", "--thread", thread).data["next_event_id"]
    woken, answer = wait_then_reply(cli, thread, "--after-event", cursor)
    assert woken["message"] == answer["message"]
    assert woken["next_event_id"] == answer["event_id"] > cursor


def test_wait_reply_times_out_when_no_reply(cli, question):
    waited = cli(
        "--agent", "worker-c", "wait-reply", "--thread", question["thread_id"], "--timeout-seconds", "1"
    )
    assert waited.error(10, "no_matching_work")["details"]["reason"] == "timeout"
