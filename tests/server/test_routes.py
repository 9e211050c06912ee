"""The routes that any HTTP client can use, their limits, and the board behind its sign-in."""

import http.client
import json
import socket
from contextlib import suppress

import httpx
import pytest
from jsonschema import Draft202012Validator

from inbox._api import wire
from inbox._board.assets import STATIC
from inbox._server import listen
from support import PATIENCE, eventually, sleepers, until_asleep


@pytest.fixture
def boss(served):
    token = served.token("boss", "leader")
    return lambda command, **arguments: served.post(token, f"/v1/{command}", arguments).json()


def test_a_route_answers_as_the_command_does(served, boss, sqlite_cli):
    thread = boss("send", to="boss", summary="apple pie", payload={"a": [1]}, run="r")["data"]["thread"][
        "thread_id"
    ]
    assert boss("show", thread=thread) == sqlite_cli("show", "--thread", thread).json
    assert boss("show", thread="thr_0000000000") == sqlite_cli("show", "--thread", "thr_0000000000").json
    assert len(boss("search", text="pie apple")["data"]["messages"]) == 1
    assert boss("plan", plan={"run": "r", "tasks": [{"key": "k", "to": "w", "subject": "s"}]})["data"][
        "added"
    ]
    assert boss("claim")["ok"] and boss("done", thread=thread)["data"]["thread"]["status"] == "done"
    assert boss("claim")["error"]["code"] == "no_matching_work"
    assert len(boss("cancel", run="r")["data"]["threads"]) == 1
    assert boss("reopen", thread="k")["data"]["thread"]["status"] == "pending"


def test_the_document_describes_the_routes_and_needs_no_token(served, boss):
    assert served.http.get("/health").json()["ok"]
    document = served.http.get("/openapi.json").json()
    assert {"/v1/send", "/v1/wait-reply", "/v1/approve", "/v1/logs"} <= set(document["paths"])
    answer = Draft202012Validator(document["components"]["schemas"]["Answer"])
    for path, item in document["paths"].items():
        if "post" in item:
            Draft202012Validator.check_schema(
                item["post"]["requestBody"]["content"]["application/json"]["schema"]
            )
            answer.validate(
                said := boss(path.removeprefix("/v1/"), **{"timeout_seconds": 0} if "wa" in path else {})
            )
            assert said["ok"] or said["error"]["code"] != "internal_error", said


def test_the_server_accepts_no_path(served, boss, tmp_path):
    (file := tmp_path / "note.txt").write_text("private")
    task = {"key": "k", "to": "w", "subject": "s"}
    for command, arguments in (
        ("send", {"to": "w", "summary": "s", "body_file": str(file)}),
        ("send", {"to": "w", "summary": "s", "artifact": str(file)}),
        ("plan", {"plan": str(file)}),
        ("plan", {"plan": {"run": "r", "tasks": [{**task, "body_file": str(file)}]}}),
        ("plan", {"plan": {"run": "r", "tasks": [{**task, "artifact": str(file)}]}}),
        ("artifact", {"artifact_id": "art_x", "output": str(file)}),
    ):
        assert boss(command, **arguments)["error"]["code"] == "invalid_input", arguments
    assert boss("list")["data"]["threads"] == []


def test_artifacts_go_up_as_a_form_and_come_down_as_bytes(served):
    token, content = served.token("boss", "leader"), bytes(range(256)) * 5000
    arguments = {"arguments": json.dumps({"to": "w", "summary": "s"})}
    sent = served.post(token, "/v1/send", data=arguments, files={"artifact": ("a.bin", content)}).json()
    (artifact,) = sent["data"]["message"]["artifacts"]
    assert served.post(token, "/v1/artifact", {"artifact_id": artifact["artifact_id"]}).content == content


def test_a_client_that_hangs_up_ends_its_wait(served):
    head = f"POST /v1/claim HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {served.token('w', 'worker')}\r\n"
    with socket.create_connection(("127.0.0.1", served.port)) as client:
        client.sendall(f'{head}content-length: 14\r\n\r\n{{"wait": true}}'.encode())
        until_asleep(served.url)
    eventually(lambda: not sleepers(served.url), "the wait to end")
    assert served.local.send(to="w", summary="s").thread.status == "pending"


def exchanged(served, data):
    """The start of the server's answer, which is empty if it hangs up."""
    with socket.create_connection(("127.0.0.1", served.port), PATIENCE) as client, suppress(ConnectionError):
        client.sendall(data)
        return client.recv(12)
    return b""


def test_bodies_heads_and_connections_have_limits(served, monkeypatch):
    token = served.token("b", "leader")
    head = f"POST /v1/send HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n".encode()
    assert (
        exchanged(served, head + b"content-length: %d\r\n\r\n" % (wire.MAX_CALL_BYTES + 1)) == b"HTTP/1.1 413"
    )
    assert exchanged(served, head + b"x: " + b"x" * 2 * listen.MOST_HEAD_BYTES) == b""
    monkeypatch.setattr("inbox._server.bodies.STALL_SECONDS", 0.01)
    assert exchanged(served, head + b"content-length: 10\r\n\r\n{") == b"HTTP/1.1 408"
    monkeypatch.setattr(listen, "HEAD_SECONDS", 0.01)
    assert exchanged(served, head) == b""
    monkeypatch.setattr(listen, "MOST_CONNECTIONS", 0)
    assert exchanged(served, b"") == b"HTTP/1.1 503"


@pytest.mark.parametrize("path", ["/mcp", "/actions/send"])
def test_the_tools_and_the_board_have_the_same_limits(served, monkeypatch, path):
    head = (
        f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {served.token('v', 'viewer')}\r\n"
        "origin: http://x\r\ncontent-type: application/x-www-form-urlencoded\r\ncontent-length: %d\r\n\r\n"
    ).encode()
    assert exchanged(served, head % (wire.MAX_CALL_BYTES + 1)) == b"HTTP/1.1 413"
    monkeypatch.setattr("inbox._server.bodies.STALL_SECONDS", 0.01)
    assert exchanged(served, head % 10) == b"HTTP/1.1 408"


def test_the_limit_on_a_head_is_exact_though_it_arrives_at_once(served):
    for over, answer in ((0, b"HTTP/1.1 200"), (1, b""), (5000, b"")):
        head = b"GET /health HTTP/1.1\r\nhost: x\r\nx: ".ljust(listen.MOST_HEAD_BYTES + over - 4, b"x")
        assert exchanged(served, head + b"\r\n\r\n") == answer


def test_a_foreign_origin_is_refused_though_it_has_a_token(served):
    token = {"authorization": f"Bearer {served.token('v', 'viewer')}"}
    for path in ("/mcp", "/v1/list", "/v1/call/list"):
        for origin in ("http://other.invalid", "null", "http://127.0.0.1:1", "http://["):
            assert served.http.post(path, headers={**token, "origin": origin}).status_code == 403, path
        assert served.http.post(path, headers={**token, "origin": served.url}).status_code != 403, path


def test_a_refused_client_that_falls_silent_is_let_go(served, monkeypatch):
    monkeypatch.setattr(listen, "IDLE_SECONDS", 0.5)
    with socket.create_connection(("127.0.0.1", served.port), PATIENCE) as client, suppress(ConnectionError):
        client.sendall(b"POST /v1/send HTTP/1.1\r\nhost: x\r\ncontent-length: 10\r\n\r\n")
        answer = http.client.HTTPResponse(client)
        answer.begin()
        assert answer.status == 401 and answer.read()
        client.sendall(b"{")
        assert client.recv(1) == b""


def test_a_slow_download_holds_up_no_other_call(served, tmp_path):
    (file := tmp_path / "large").write_bytes(bytes(24 << 20))
    (artifact,) = served.local.send(to="w", summary="s", artifact=file).message.artifacts
    token = served.token("w", "worker")
    wanted = {"json": {"artifact_id": artifact.artifact_id}, "headers": {"authorization": f"Bearer {token}"}}
    with served.http.stream("POST", "/v1/artifact", **wanted):
        assert served.post(token, "/v1/status").json()["ok"]


@pytest.mark.parametrize("path", ["/v1/send", "/v1/call/send"])
def test_a_body_that_makes_no_sense_is_bad_input(served, path):
    token = served.token("boss", "leader")
    for body in (b"{", b"[]", b"\xff", b"[" * 100_000, b'{"about": {}, "arguments": {"$": "os:system"}}'):
        assert (answer := served.post(token, path, content=body)).status_code == 400, body[:50]
        assert "protocol" not in answer.text


def test_the_board_needs_a_sign_in_and_a_role_that_sees_everything(served):
    thread = served.local.send(to="w", summary="A visible task").thread.thread_id
    headers = {"accept": "text/html", "origin": served.url}
    with httpx.Client(
        base_url=served.url, headers=headers, follow_redirects=True, trust_env=False, verify=False
    ) as browser:

        def sign_in(name, role):
            return browser.post("/sign-in", data={"token": served.token(name, role)})

        first = browser.get(f"/threads/{thread}")
        assert first.status_code == 401 and 'name="token"' in first.text and "visible" not in first.text
        assert browser.get(f"{STATIC}/board.js").status_code == 200
        assert browser.get(f"{STATIC}/none.js").status_code == 401
        assert sign_in("w", "worker").status_code == 403
        assert sign_in("v", "viewer").status_code == 200
        assert "A visible task" in browser.get(f"/threads/{thread}").text
        form = {"thread": thread, "text": "No need", "key": "k"}
        assert browser.post("/actions/cancel", data=form).status_code == 403
        assert "HttpOnly" in sign_in("boss", "leader").history[0].headers["set-cookie"]
        assert (
            browser.post("/actions/cancel", data=form, headers={"origin": "http://localhost:1"}).status_code
            == 403
        )
        assert browser.post("/actions/cancel", data=form).status_code == 200
        assert served.local.show(thread).messages[-1].from_agent == "boss"
        served.revoke("boss")
        assert "A visible task" not in browser.get(f"/threads/{thread}").text
