"""Runners, landers and runs with short pauses: in this process, or in processes that start at once."""

import atexit
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from support import INBOX, PATIENCE, Answer, Cli, eventually

PAUSES = {
    "inbox._crew.land.lander._LOOK_SECONDS": (0.1, 0.5),
    "inbox._crew.land.lander._REMOTE_LOOK_SECONDS": (0.1, 0.5),
    "inbox._crew.land.lander._FIRST_RETRY_SECONDS": 0.2,
    # No test lasts until a red branch is tried again unasked, however busy the machine is.
    "inbox._crew.land.lander._RED_RETRY_FACTOR": 3000,
    "inbox._crew.run.run._LOOK_SECONDS": 0.1,
    "inbox._crew.run.run._REST_SECONDS": 0.03,
    "inbox._crew.work.execution.FLUSH_SECONDS": 0.1,
    "inbox._crew.work.recorder.FLUSH_SECONDS": 0.1,
    "inbox._crew.work.job._REST_SECONDS": 0.05,
    "inbox._crew.work.runner._HELD_SECONDS": 0.05,
    "inbox._rules.mail.hold._FIRST_BACKOFF_SECONDS": 0,
}


def shorten_pauses(monkeypatch):
    for name, value in PAUSES.items():
        monkeypatch.setattr(name, value)


class Stopwatch:
    """What times the commands and checks of this process. It runs as usual, and can be put forward."""

    def __init__(self, monkeypatch):
        self._ahead = self._looks = 0
        for module in ("inbox._crew.work.execution", "inbox._exec.process"):
            monkeypatch.setattr(f"{module}.time", self)

    def monotonic(self):
        self._looks += 1
        return time.monotonic() + self._ahead

    def advance(self, seconds):
        self._ahead += seconds

    def until_heeded(self):
        """Returns once whoever attends a silent command has been through a whole round since now."""
        enough = self._looks + 3
        eventually(lambda: self._looks >= enough, "a look at the time")


@cache
def _forker(packages):
    """The socket to `forker.py`, which ends once that is closed."""
    ours, theirs = socket.socketpair()
    words = [sys.executable, "-P", Path(__file__).with_name("forker.py"), *packages]
    with theirs:
        process = subprocess.Popen(words, cwd="/", stdin=theirs)
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


class Forked:
    """A real process, with as much of `Popen` as the tests use."""

    def __init__(self, packages, words, folder, env, constants):
        self._channel, far_end = socket.socketpair()
        (its_in, stdin), (stdout, its_out), (stderr, its_err) = os.pipe(), os.pipe(), os.pipe()
        with far_end:
            socket.send_fds(_forker(packages), [b"."], [far_end.fileno(), its_in, its_out, its_err])
        for each in (its_in, its_out, its_err):
            os.close(each)
        self.stdin = os.fdopen(stdin, "wb")
        self.stdout, self.stderr = os.fdopen(stdout, "rb"), os.fdopen(stderr, "rb")
        self._channel.sendall(json.dumps([words, str(folder), env, constants]).encode() + b"\n")
        self._lines = self._channel.makefile("rb", buffering=0)
        self.pid, self.returncode = int(self._lines.readline()), None

    def _ended_within(self, seconds):
        with selectors.PollSelector() as selector:
            selector.register(self._channel, selectors.EVENT_READ)
            if self.returncode is None and selector.select(seconds):
                self.returncode = int(self._lines.readline())
        return self.returncode is not None

    def poll(self):
        self._ended_within(0)
        return self.returncode

    def wait(self, timeout=2 * PATIENCE):
        if not self._ended_within(timeout):
            self.kill()
            raise subprocess.TimeoutExpired(INBOX, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def answer(self, stdin=None):
        with ThreadPoolExecutor(2) as threads:
            stdout, stderr = threads.submit(self.stdout.read), threads.submit(self.stderr.read)
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(stdin or b"")
            return Answer(self.wait(), stdout.result(), stderr.result())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.wait()
        for each in (self.stdin, self.stdout, self.stderr, self._lines, self._channel):
            each.close()


class Brisk(Cli):
    """Forks each command from a process that has loaded inbox, since loading takes longer than most runs.

    Options for `Popen` get the installed command, as `Cli` runs it.
    """

    packages = ("_api", "_cli.crew", "_crew", "_input", "_rules", "_store", "_text")
    constants = PAUSES

    def start(self, *words, json=True, env=None, cwd=None, constants=None, **popen):
        cwd = cwd or self.folder
        if popen:
            return super().start(*words, json=json, env=env, cwd=cwd, constants=constants, **popen)
        line = [INBOX, *(["--db", self.db] if self.db else []), *["--json"] * json, *map(str, words)]
        env, constants = {**os.environ, **(env or {})}, self.constants | (constants or {})
        self._started.append(Forked(self.packages, line, cwd, env, constants))
        return self._started[-1]
