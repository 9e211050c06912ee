"""Which proxy a client uses, and what it tells one."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox import Inbox, InvalidInput, StorageError
from inbox._api import remote_call
from inbox._api.remote_proxy import proxy_for
from support import PATIENCE


@pytest.fixture(autouse=True)
def only_the_tests_proxy(monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("https_proxy", "proxy.invalid:3128")


@pytest.mark.parametrize(
    ("host", "covering", "others"),
    [
        (
            "a.team.test",
            "* team.test .team.test *.team.test A.Team.Test team.test:7434 *.team.test:7434",
            "eam.test b.team.test team.test:443 10.0.0.0/8 . : :7434",
        ),
        (
            "10.1.2.3",
            "10.1.2.3 10.0.0.0/8 10.1.2.9/24 10.1.2.3:7434",
            "10.1.2.30 10.2.0.0/16 10.1.2.3:1 ::/0",
        ),
        ("fd00::1", "fd00::1 [fd00::1] [fd00::1]:7434 fd00::/8", "fd00::2 [fd00::1]:1 0.0.0.0/0"),
    ],
)
def test_the_forms_of_no_proxy(monkeypatch, host, covering, others):
    for entry in (*covering.split(), *others.split()):
        monkeypatch.setenv("NO_PROXY", f"elsewhere.test, {entry},")
        expected = None if entry in covering.split() else ("proxy.invalid", 3128, {})
        assert proxy_for(host, 7434) == expected, entry


@pytest.mark.parametrize("form", ["https://{}:1", "socks5://{}:1", "http://{}:x", "http://{}:99999"])
def test_a_proxy_that_cannot_be_used_safely_is_never_called(monkeypatch, form):
    monkeypatch.setenv("https_proxy", form.format("me:made-up@proxy.invalid"))
    with pytest.raises(InvalidInput, match="https_proxy") as refused:
        proxy_for("inbox.invalid", 443)
    assert "made-up" not in str(refused.value.to_dict())


def test_a_proxy_gets_its_login_but_no_token_and_its_refusal_is_explained(monkeypatch):
    monkeypatch.setattr(remote_call, "FIRST_CONTACT_SECONDS", 0)
    with socket.create_server(("127.0.0.1", 0)) as proxy, ThreadPoolExecutor() as threads:
        proxy.settimeout(PATIENCE)
        monkeypatch.setenv("https_proxy", f"http://me:a%40b@127.0.0.1:{proxy.getsockname()[1]}")
        call = threads.submit(Inbox("https://inbox.invalid", token="made-up").list)
        with proxy.accept()[0] as client, client.makefile("rb") as lines:
            heard = b"".join(iter(lines.readline, b"\r\n"))
            client.sendall(b"HTTP/1.1 407 Who\r\n\r\n")
        error = call.exception(PATIENCE)
    assert heard.startswith(b"CONNECT inbox.invalid:443") and b"Basic bWU6YUBi" in heard
    assert b"made-up" not in heard
    assert isinstance(error, StorageError) and "407" in error.message and "https_proxy" in error.hint
