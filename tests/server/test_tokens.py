"""Making, listing and revoking tokens, and what a bad one gets."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inbox import Inbox, Unauthorized
from inbox._server.guard import MOST_FAILURES_A_MINUTE
from support import PATIENCE, until_asleep
from support.server import Served


def test_a_token_is_shown_once_and_only_its_hash_is_kept(sqlite_cli):
    cli = sqlite_cli
    token = cli("token", "w", "--role", "worker", "--pool", "a,b", "--expires", "7d").data["token"]
    second = cli.text("token", "w", "--role", "worker")
    assert (
        second.stdout.startswith("inbox_") and second.stdout.count("\n") == 1 and "already" in second.stderr
    )
    listed = cli("token", "--list")
    assert [(each["pools"], bool(each["expires_at"])) for each in listed.data["tokens"]] == [
        (["a", "b"], True),
        ([], False),
    ]
    assert token not in listed.stdout
    assert not any(
        token.encode() in each.read_bytes() for each in Path(cli.folder).glob("*.db*") if each.is_file()
    )
    assert len(cli("token", "--revoke", "w").data["tokens"]) == 2
    cli("token", "--revoke", "w").error(40, "not_found")


def test_a_token_that_makes_no_sense_is_refused(sqlite_cli):
    bad = [
        "w",
        "w --role lander",
        "w --role leader --pool p",
        "w --role worker --branch main",
        "w --role worker --expires 7",
        "w --role worker --expires 0",
        "w --role command",
        "w --list",
    ]
    for running in [sqlite_cli.start("token", *words.split()) for words in bad]:
        running.answer().error(30, "invalid_input")


def test_no_token_a_bad_one_and_too_little_right_all_exit_60(served, sqlite_cli):
    sqlite_cli.db, token = served.url, served.token("v", "viewer")
    sqlite_cli("list").error(60, "unauthorized")
    for given, code in ((token[:-1], "unauthorized"), (f"{token}\nx", "unauthorized"), (token, "forbidden")):
        answer = sqlite_cli("send", "--to", "w", "--summary", "s", env={"INBOX_TOKEN": given})
        answer.error(60, code)
        assert token[:-1] not in answer.stdout + answer.stderr


def test_a_token_expires(served, clock):
    worker = served.member("w", "worker", lifetime=60_000_000)
    assert worker.list().threads == []
    clock.advance(60)
    with pytest.raises(Unauthorized):
        worker.list()


def test_revoking_holds_at_once_and_ends_waits(db, monkeypatch):
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)
    with Served(db) as served, ThreadPoolExecutor() as threads:
        worker = served.member("w", "worker")
        waiting = threads.submit(worker.claim, timeout_seconds=3600)
        until_asleep(served.url)
        served.revoke("w")
        with pytest.raises(Unauthorized):
            worker.list()
        assert isinstance(waiting.exception(PATIENCE), Unauthorized)


def test_bad_tokens_are_slowed_down_but_lock_nobody_out(served):
    statuses = [served.post("inbox_wrong", "/v1/list").status_code for _ in range(MOST_FAILURES_A_MINUTE + 1)]
    assert statuses == [401] * MOST_FAILURES_A_MINUTE + [429]
    with Inbox(served.url, token=served.token("new", "viewer")) as newcomer:
        assert newcomer.list().threads == []


def test_a_token_is_revoked_by_its_own_text_and_no_error_repeats_it(sqlite_cli):
    cli = sqlite_cli
    token, _ = (cli("token", "w", "--role", "worker").data["token"] for _ in range(2))
    assert [each["name"] for each in cli("token", "--revoke", token).data["tokens"]] == ["w"]
    assert len(cli("token", "--list").data["tokens"]) == 1
    mistakes = (
        ["token", "--revoke", token],
        ["token", "--revoke", token[:-9]],
        ["token", token, "--role", "worker"],
        ["token", "w", "--role", token],
        ["show", token],
        ["list", "--token", token],
        [token],
    )
    for running in [cli.start(*words) for words in mistakes]:
        answer = running.answer()
        assert answer.code in (30, 40) and token[6:40] not in answer.stdout + answer.stderr
