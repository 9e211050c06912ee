"""An `inbox serve` in this process, on a Python thread, so that it is cheap and obeys the test's clock."""

import asyncio
import subprocess
import threading
from contextlib import suppress
from functools import cached_property

import httpx
import pytest
import uvicorn.server

from inbox import Inbox
from inbox._api import wire
from inbox._api.tokens import issue_token, revoke_tokens
from support import PATIENCE, SERVERS, copy_empty_inbox


class _Hurried:
    """Stands in for `asyncio` in uvicorn's server, which sleeps for 0.1 s twice on its way out."""

    def __init__(self):
        self.this_thread = threading.local()

    def __getattr__(self, name):
        return getattr(asyncio, name)

    async def sleep(self, seconds):
        stopping = getattr(self.this_thread, "stopping", None)
        if stopping is None:  # not a `Served`
            await asyncio.sleep(seconds)
        elif stopping.is_set():
            await asyncio.sleep(0.002)
        else:
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), seconds)


uvicorn.server.asyncio = _hurried = _Hurried()


class Served:
    """`served.token(name, role)` makes a token, and `served.member(name, role)` an `Inbox` that has one."""

    def __init__(self, db, port=0, certificate=None, key=None):
        from inbox._server.listen import Server

        self.db, self.local = db, Inbox(db, agent="leader")
        self.local.init()
        self._own = Inbox(db)
        self._server = Server(self._own, "127.0.0.1", port, certificate, key)
        self.url, self.gate = self._server.url, self._server.app.gate
        self.port = int(self.url.rpartition(":")[2])
        self.sleepers = self.gate._root._sleepers
        self._members = []
        is_ready, self._stopping = threading.Event(), asyncio.Event()

        def on_ready():
            self._loop, _hurried.this_thread.stopping = asyncio.get_running_loop(), self._stopping
            is_ready.set()

        self._thread = threading.Thread(target=self._server.serve_forever, args=(on_ready,), daemon=True)
        self._thread.start()
        assert is_ready.wait(PATIENCE)
        SERVERS[self.url] = self

    def token(self, name, role, **scope):
        return issue_token(self.local, name, role, **scope).token

    def revoke(self, name):
        revoke_tokens(self.local, name)

    def member(self, name, role, url=None, **scope):
        self._members.append(Inbox(url or self.url, token=self.token(name, role, **scope)))
        return self._members[-1]

    def post(self, token, path, arguments=None, **options):
        """What any HTTP client gets."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        if path.startswith(wire.CALL_PATH):
            headers[wire.VERSION_HEADER] = wire.VERSION
        return self.http.post(path, json=arguments, headers=headers, **options)

    @cached_property
    def http(self):
        self._members.append(httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False))
        return self._members[-1]

    def stop(self):
        """Shuts the server down as a signal does, and leaves the members open."""
        if SERVERS.get(self.url) is self:
            del SERVERS[self.url]
        self._server.should_exit = True
        with suppress(RuntimeError):  # it has stopped already
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(PATIENCE)
        assert not self._thread.is_alive()
        self._own.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for member in (*self._members, self.local):
            member.close()
        self.stop()


@pytest.fixture
def served(sqlite_db):
    copy_empty_inbox(sqlite_db)
    with Served(sqlite_db) as served:
        yield served


@pytest.fixture
def http_db(served, monkeypatch):
    """A server's URL. The environment has an admin's token, with which a caller may take any name."""
    monkeypatch.setenv("INBOX_TOKEN", served.token("admin", "admin"))
    return served.url


def make_certificate(folder, address="127.0.0.1"):
    """The paths of a self-signed certificate and of its key."""
    certificate, key = str(folder / "cert.pem"), str(folder / "key.pem")
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=inbox"
    files = ["-addext", f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key]
    subprocess.run([*words.split(), *files], check=True, capture_output=True)
    return certificate, key
