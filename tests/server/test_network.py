"""The promises across a network that loses answers, and what the client refuses to do with a token."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from inbox import Inbox, InvalidInput, NoMatchingWork, StorageError
from inbox._api import remote_call
from support import PATIENCE, eventually, sleepers, until_asleep
from support.relay import Relay
from support.server import Served, make_certificate


@pytest.fixture
def relay(served):
    with Relay(served.port) as relay:
        relay.url = f"http://127.0.0.1:{relay.port}"
        yield relay


@pytest.fixture
def threads():
    with ThreadPoolExecutor() as threads:
        yield threads


def lose_answer(relay, text, for_good=False):
    """The next call that holds the text reaches the server, but its answer is dropped."""

    def act(link, data):
        link.is_mute, relay.is_down = True, for_good
        link.server.sendall(data)
        eventually(lambda: b'"result"' in link.dropped, "the answer")
        link.cut()

    relay.on(text, act)


def test_a_write_whose_answer_is_lost_is_applied_once(served, relay):
    boss, worker = served.member("boss", "leader", relay.url), served.member("w", "worker", relay.url)
    lose_answer(relay, b"A task")
    thread = boss.send(to="w", summary="A task").thread.thread_id
    lose_answer(relay, b"lease_seconds")
    assert worker.claim(lease_seconds=60).thread.attempts == 1
    lose_answer(relay, b"Halfway")
    worker.update(thread, status="in_progress", summary="Halfway")
    lose_answer(relay, b"Finished")
    assert worker.done(thread, summary="Finished").thread.status == "done"
    lose_answer(relay, b'"unread":')
    assert [each.summary for each in boss.read().messages] == ["Halfway", "Finished"]
    assert not relay._traps
    events = served.local.watch(after_event=0, all=True).events
    assert [each.type for each in events] == ["sent", "claimed", "progress", "done"]


def test_lost_mail_stays_unread_and_a_lost_claim_goes_back(served, relay, monkeypatch):
    monkeypatch.setattr(remote_call, "IN_DOUBT_SECONDS", 0)
    monkeypatch.setattr("inbox._access.gate.CONFIRM_SECONDS", 0)
    thread = served.local.send(to="w", summary="A task").thread.thread_id
    worker = served.member("w", "worker", relay.url)
    for call, keyword in ((worker.read, "limit"), (worker.claim, "lease_seconds")):
        relay.is_down = False
        lose_answer(relay, keyword.encode(), for_good=True)
        with pytest.raises(StorageError):
            call(**{keyword: 600})
    eventually(lambda: served.local.show(thread).thread.status == "pending", "the claim to go back")
    assert served.local.show(thread).thread.attempts == 0
    assert served.member("w", "worker").read().messages[0].summary == "A task"


def test_a_wait_rides_through_cut_connections_and_a_restart(served, relay, threads):
    thread = served.local.send(to="w", summary="A task").thread.thread_id
    worker, viewer = served.member("w", "worker", relay.url), served.member("v", "viewer", relay.url)
    worker.claim()
    asking = threads.submit(worker.ask, thread, summary="Which?", timeout_seconds=PATIENCE)
    until_asleep(served.url)
    watching = threads.submit(viewer.watch, timeout_seconds=PATIENCE)
    until_asleep(served.url, 2)
    before = set(served.sleepers)
    eventually(lambda: all(each._first_event for each in [*viewer._backend._running]), "the client to know")
    for link in list(relay._links):
        link.cut()
    eventually(lambda: len(set(served.sleepers) - before) == 2, "both to wait again")
    served.stop()
    answer = served.local.reply(thread, summary="This one")  # while no server runs
    with Served(served.db, served.port):
        assert asking.result(PATIENCE).message.summary == "This one"
        assert watching.result(PATIENCE).events[0].event_id == answer.event_id
    assert [each.kind for each in served.local.show(thread).messages] == ["task", "question", "answer"]


def test_two_servers_share_one_database(postgres_db, threads, monkeypatch):
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)
    with Served(postgres_db) as one, Served(postgres_db) as other:
        waiting = threads.submit(one.member("w", "worker", other.url).claim, timeout_seconds=PATIENCE)
        until_asleep(other.url)
        one.member("boss", "leader").send(to="w", summary="A task")
        assert waiting.result(PATIENCE / 2).thread.subject == "A task"


def test_writes_that_are_committed_together_fail_alone(db, threads):
    with Served(db) as served:
        boss, store = served.member("boss", "leader"), served.gate._store
        plan = {"run": "r", "tasks": [{"key": "k", "to": "w", "subject": "Only rehearsed"}]}
        boss.list()
        is_holding, may_go = threading.Event(), threading.Event()
        threads.submit(store.transact, "write", lambda tx: is_holding.set() or may_go.wait(PATIENCE))
        assert is_holding.wait(PATIENCE)
        calls = [
            threads.submit(boss.send, to="w", summary="First"),
            threads.submit(boss.plan, plan, dry_run=True),
            threads.submit(boss.cancel, "thr_0000000000"),
            threads.submit(boss.send, to="w", summary="Second"),
        ]
        eventually(lambda: len(store._queue) == 5, "the writes to queue up")
        may_go.set()
        assert [getattr(each.exception(PATIENCE), "code", None) for each in calls] == [
            None,
            None,
            "not_found",
            None,
        ]
        assert sorted(each.subject for each in boss.list().threads) == ["First", "Second"]


def test_closing_ends_the_wait_on_the_server_too(served, threads):
    worker = served.member("w", "worker")
    waiting = threads.submit(worker.claim, timeout_seconds=PATIENCE)
    until_asleep(served.url)
    worker.close()
    assert isinstance(waiting.exception(PATIENCE), NoMatchingWork)
    eventually(lambda: not sleepers(served.url), "the server's wait to end")


def test_tls_with_a_certificate_of_ones_own(sqlite_db, tmp_path, monkeypatch, threads):
    certificate, key = make_certificate(tmp_path)
    with Served(sqlite_db, 0, certificate, key) as served:
        with pytest.raises(StorageError, match="not trusted"):
            served.member("w", "worker").list()
        monkeypatch.setenv("INBOX_CA_FILE", certificate)
        worker = served.member("w", "worker")
        waiting = threads.submit(worker.claim, timeout_seconds=PATIENCE)
        until_asleep(served.url)
        served.local.send(to="w", summary="A task")
        assert waiting.result(PATIENCE).thread.subject == "A task"
        waiting = threads.submit(worker.claim, timeout_seconds=PATIENCE)
        until_asleep(served.url)
        worker.close()
        assert isinstance(waiting.exception(PATIENCE), NoMatchingWork)


def test_plain_http_to_another_machine_needs_an_opt_in(monkeypatch):
    """Nothing is opened before the first call."""
    for url in (
        "http://inbox.invalid",
        "http://127.0.0.1.invalid",
        "https://me:inbox_x@h",
        "https://h?t=inbox_x",
    ):
        with pytest.raises(InvalidInput) as refused:
            Inbox(url, token="t")
        assert "inbox_x" not in str(refused.value.to_dict())
    monkeypatch.setenv("INBOX_ALLOW_HTTP", "1")
    assert Inbox("http://inbox.invalid/", token="t").db == "http://inbox.invalid"


def test_a_token_follows_no_redirect(threads):
    paths = []

    class Redirect(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(307)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with (
        HTTPServer(("127.0.0.1", 0), Redirect) as web,
        Inbox(f"http://127.0.0.1:{web.server_port}", token="t") as inbox,
    ):
        threads.submit(web.handle_request)
        with pytest.raises(StorageError, match="redirect"):
            inbox.list()
    assert paths == ["/v1/call/list"]


def test_serve_says_where_it_listens_or_why_it_cannot(sqlite_cli, tmp_path):
    serving = sqlite_cli.start("serve", "--port", 0, json=False)
    url = serving.stdout.readline().decode().strip()
    assert url.startswith("http://127.0.0.1:")
    refusals = [
        ["--port", url.rpartition(":")[2]],
        ["--tls-cert", "c"],
        ["--tls-cert", "c", "--tls-key", "k"],
    ]
    for running in [sqlite_cli.start("serve", *words) for words in refusals]:
        running.answer().error(30, "invalid_input")
    serving.terminate()
    assert serving.answer().stderr == ""
    with Inbox(url, token="t") as inbox, pytest.raises(StorageError, match="cannot reach"):
        inbox.list()
