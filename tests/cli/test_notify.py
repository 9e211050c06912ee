"""`inbox notify` as a process, against a loopback server and a command."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import apprise
import pytest

from inbox import InvalidInput
from inbox._crew.notify import destinations
from inbox._crew.notify.notifier import Notifier
from support import ROOT, eventually

SECRET = "s3cret-token"
POLL = "inbox._crew.notify.notifier.POLL_SECONDS"


class Service(ThreadingHTTPServer):
    """Keeps the notices that it accepts. It answers with `status`, once `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        self.notices, self.attempts, self.status, self.open = [], 0, 200, threading.Event()
        self.open.set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        notice, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.attempts += 1
        self.server.open.wait()
        if status == 200:
            self.server.notices.append(notice)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(POLL, 0.05)
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.open.set()
        server.shutdown()


def test_it_tells_a_service_and_carries_on_where_it_left_off(team, cli, quick_cli, service):
    team.blocked(subject="Pick a store")
    running = cli.start("notify", env={"INBOX_NOTIFY_URLS": service.url}, constants={POLL: 0.05})
    while b"told URL 1" not in (said := running.stderr.readline()):
        assert said and SECRET.encode() not in said
    assert "(Pick a store) has a question" in service.notices[0]["title"]
    assert service.notices[0]["message"] == "Which?\nNext: inbox answer"
    running.terminate()
    assert running.answer().json["data"] == {"sent": 1}
    team.a.fail(team.held(), summary="Broke")
    assert quick_cli("notify", "--once", service.url).data == {"sent": 1}
    assert [notice["message"] for notice in service.notices[1:]] == ["Broke\nNext: inbox status"]
    assert SECRET not in str(team.sql("SELECT * FROM notifiers"))


def test_a_failed_delivery_is_tried_again_and_a_hung_one_holds_up_no_writer(sqlite_team, sqlite_cli, service):
    service.status = 500
    service.open.clear()
    sqlite_team.blocked()
    running = sqlite_cli.start("notify", service.url, constants={POLL: 0.05})
    eventually(lambda: service.attempts)
    for _ in range(14):
        sqlite_team.blocked()
    service.status = 200
    service.open.set()
    (notice,) = eventually(lambda: service.notices)
    assert notice["title"] == "inbox: 15 questions"
    assert notice["message"].endswith("\nand 5 more\nNext: inbox answer")
    running.terminate()
    said = running.answer().stderr
    assert "trying again" in said and SECRET not in said


def test_a_command_gets_json_and_not_the_urls(sqlite_team, sqlite_cli, tmp_path):
    keep = "import os, sys; assert 'INBOX_NOTIFY_URLS' not in os.environ; "
    keep += "open('got', 'xb').write(sys.stdin.buffer.read())"
    words, env = ["notify", "--once", "--", sys.executable, "-c", keep], {"INBOX_NOTIFY_URLS": SECRET}
    thread = sqlite_team.held(run="v2")
    sqlite_team.a.update(thread, status="blocked", summary="$(Größe)?")
    (got := tmp_path / "got").touch()  # makes the command fail
    assert "exited with 1" in sqlite_cli(*words, env=env).error(50, "delivery_failed")["message"]
    got.unlink()
    assert sqlite_cli(*words, env=env).data == {"sent": 1}
    (item,) = json.loads(got.read_bytes())["items"]
    expected = {"kind": "question", "summary": "$(Größe)?", "thread_id": thread, "run_id": "v2", "key": None}
    assert item.items() >= expected.items()
    assert sqlite_cli(*words, env=env).data == {"sent": 0}


@pytest.mark.parametrize("words", [[], [f"nothing://{SECRET}"], [SECRET], ["--onse", f"json://{SECRET}"]])
def test_a_bad_destination_is_refused_and_not_shown(sqlite_team, quick_sqlite_cli, words):
    answer = quick_sqlite_cli("notify", *words)
    answer.error(30, "invalid_input")
    assert SECRET not in answer.stdout + answer.stderr


def test_a_test_notice_says_whether_it_arrived(sqlite_team, quick_sqlite_cli, service):
    assert quick_sqlite_cli("notify", "--test", service.url).data == {"sent": 1}
    service.status = 403
    refused = quick_sqlite_cli("notify", "--test", service.url)
    assert "URL 1 (JSON)" in refused.error(50, "delivery_failed")["message"]
    assert SECRET not in refused.stdout + refused.stderr


@pytest.mark.parametrize("limit", [160, 1024])
def test_a_notice_is_cut_to_what_the_service_takes_and_keeps_its_next_step(service, monkeypatch, limit):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", limit)
    (destination,) = destinations.services([service.url])
    text = "Which way, 左 or 右?\n" * 200 + "Next: inbox answer"
    assert destination.send({"title": "inbox: 200 questions", "text": text, "items": []}) is None
    (sent,) = service.notices
    assert limit / 2 < len((sent["title"] + sent["message"]).encode()) <= limit
    assert sent["message"].startswith("Which way") and sent["message"].endswith("...\nNext: inbox answer")


def test_no_example_of_an_ntfy_url_publishes_to_the_public_service():
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.py"), ROOT / "README.md"]
    urls = {url for file in files for url in re.findall(r"ntfys?://[\w@:./-]+", file.read_text())}
    assert urls
    for url in urls:
        plugin = apprise.Apprise.instantiate(url)
        assert plugin.mode == "private" and (plugin.token or plugin.user), url


def test_an_ntfy_topic_without_a_host_is_refused():
    with pytest.raises(InvalidInput, match="names no host"):
        destinations.services(["ntfys://my-topic"])
    assert len(destinations.services(["ntfys://ntfy.sh/my-topic", "ntfys://own.example/my-topic"])) == 2


def test_a_hurried_notifier_does_not_wait_for_a_hung_destination(sqlite_team, service):
    service.open.clear()
    sqlite_team.blocked()
    notifier = Notifier(sqlite_team.leader, destinations.services([service.url]), lambda news: None)
    notifier.parting_seconds = 3600
    notifier.stop()
    notifier.start()
    eventually(lambda: service.attempts)
    notifier.hurry()
    notifier.join()
    assert (notifier.sent, notifier.problems) == (0, ["URL 1 (JSON): it is too slow"])
