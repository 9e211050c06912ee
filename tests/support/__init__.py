"""What the tests share: real `inbox` processes, library handles, and waiting on conditions."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir
from functools import cache
from pathlib import Path
from unittest.mock import patch

from inbox import Inbox
from inbox._cli.main import main
from inbox._results import Check
from inbox._store import READ

ROOT = Path(__file__).parents[2]
INBOX = str(Path(sys.executable).with_name("inbox"))
# For waits that are expected to end well before; generous, since the machine may be busy.
PATIENCE = 60
# The servers that run in this process, by URL.
SERVERS = {}


def eventually(condition, what="the condition"):
    """The first true value of `condition`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def database(db):
    """The database itself, even if `db` is a server in front of it."""
    return SERVERS[db].db if db in SERVERS else db


def sleepers(db):
    """How many waiters are subscribed (on PostgreSQL: how many processes)."""
    if db in SERVERS:
        return len(SERVERS[db].sleepers)
    if db.startswith("postgres"):
        from support.postgres import listeners

        return listeners(db)
    from inbox._store.sqlite import wake

    return len(wake.pipes(os.path.realpath(db)))


def until_asleep(db, count=1):
    eventually(lambda: sleepers(db) >= count, f"{count} waiter(s)")


def git(folder, *words):
    settings = (
        "user.name=Test",
        "user.email=test@example.invalid",
        "commit.gpgsign=false",
        "maintenance.auto=0",
    )
    options = [word for each in settings for word in ("-c", each)]
    done = subprocess.run(
        ["git", *options, *map(str, words)], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def new_repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    return folder


@cache
def _empty_inbox():
    with tempfile.TemporaryDirectory() as folder:
        with Inbox(Path(folder, "db")) as inbox:
            inbox.init()
        files = Path(folder).iterdir()
        return [(each.name.removeprefix("db"), each.stat().st_mode, each.read_bytes()) for each in files]


def copy_empty_inbox(path):
    """Leaves the files that `init` would, unless there is an inbox already."""
    if not os.path.exists(path):
        for suffix, mode, content in _empty_inbox():
            Path(path + suffix).write_bytes(content)
            os.chmod(path + suffix, mode)


class Clock:
    def __init__(self):
        self.now = time.time_ns() // 1000

    def advance(self, seconds):
        self.now += round(seconds * 1_000_000)


class Team:
    def __init__(self, db):
        self.db = db
        self._members = {}
        self._threads = ThreadPoolExecutor(16)
        self.leader, self.a, self.b, self.nobody = (
            self["leader"],
            self["worker-a"],
            self["worker-b"],
            self[None],
        )
        self.leader.init()

    def __getitem__(self, agent):
        if agent not in self._members:
            # A server's token always has a name, so the nameless member looks at the database itself.
            self._members[agent] = Inbox(self.db if agent else database(self.db), agent=agent)
        return self._members[agent]

    def sent(self, **options):
        """The id of a new thread from the leader, by default for worker-a."""
        destination = {} if "pool" in options else {"to": "worker-a"}
        return self.leader.send(**{"summary": "A task", **destination, **options}).thread.thread_id

    def held(self, lease_seconds=1800, **options):
        """The id of a new thread that worker-a has claimed."""
        return self.a.claim(self.sent(**options), lease_seconds=lease_seconds).thread.thread_id

    def blocked(self, **options):
        thread = self.held(**options)
        self.a.update(thread, status="blocked", summary="Which?")
        return thread

    def thread(self, thread_id):
        return self.nobody.show(thread_id, last=1).thread

    def in_background(self, call, *arguments, **keywords):
        return self._threads.submit(call, *arguments, **keywords)

    def waiting(self, method, *arguments, **keywords):
        """The future of a wait by one of the members, once it sleeps."""
        member = method.__self__
        asleep = SERVERS[member.db].sleepers if member.db in SERVERS else member._context._sleepers
        before = len(asleep)
        future = self.in_background(method, *arguments, **{"timeout_seconds": PATIENCE, **keywords})
        eventually(lambda: len(asleep) > before or future.done(), "the wait to begin")
        return future

    def sql(self, query, values=()):
        return self.nobody._context.store.transact(READ, lambda tx: tx.all(query, values))

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for member in self._members.values():
            member.close()
        self._threads.shutdown()


class Answer:
    """A finished `inbox` process."""

    def __init__(self, code, stdout, stderr):
        self.code, self.raw = code, stdout
        self.stdout, self.stderr = (each.decode(errors="replace") for each in (stdout or b"", stderr or b""))

    @property
    def json(self):
        assert self.stdout.count("\n") == 1, (self.stdout, self.stderr)
        return json.loads(self.stdout)

    @property
    def data(self):
        assert self.code == 0, (self.code, self.stdout, self.stderr)
        return self.json["data"]

    def error(self, exit_code, code):
        error = self.json.get("error", {})
        assert (self.code, error.get("code")) == (exit_code, code), self.stdout
        assert error["message"] and error["hint"]
        return error

    @property
    def warnings(self):
        return {warning["code"]: warning["message"] for warning in self.json.get("warnings", [])}


class Process(subprocess.Popen):
    def answer(self, stdin=None):
        stdout, stderr = self.communicate(stdin, timeout=2 * PATIENCE)
        return Answer(self.returncode, stdout, stderr)


def _with_constants(constants):
    lines = ["from inbox._cli.main import run"]
    for name, value in constants.items():
        # Reading it first fails if it has been renamed.
        lines += [f"import {name.rpartition('.')[0]}", name, f"{name} = {value!r}"]
    return "\n".join([*lines, "run()"])


class Cli:
    """Runs the installed command. `cli(...)` asks for JSON; `cli.text(...)` does not."""

    def __init__(self, db, folder):
        self.db, self.folder = db, folder
        self._started = []

    def _line(self, words, json):
        return [*(["--db", self.db] if self.db else []), *(["--json"] if json else []), *map(str, words)]

    def start(self, *words, json=True, env=None, constants=None, **popen):
        """`constants` replaces some of the product's own, by their dotted names, to shorten its pauses."""
        program = [sys.executable, "-Pc", _with_constants(constants)] if constants else [INBOX]
        command = [*program, *self._line(words, json)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = Process(
            command, env={**os.environ, **(env or {})}, **{"cwd": self.folder, **pipes, **popen}
        )
        self._started.append(process)
        return process

    def __call__(self, *words, stdin=None, **options):
        return self.start(*words, **options).answer(stdin)

    def text(self, *words, **options):
        return self(*words, json=False, **options)

    def sent(self, *words, to="worker-a"):
        answer = self("send", "--from", "leader", "--to", to, "--subject", "A task", *words)
        return answer.data["thread"]["thread_id"]

    def held(self, *words, by="worker-a"):
        return self("claim", "--agent", by, "--thread", self.sent(to=by), *words).data["thread"]["thread_id"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self._started:
            with process:
                process.kill()


class InProcess(Cli):
    """Calls the command's `main` here, which borrows this process's folder, environment and streams.

    `start` still makes a process, and so does a call that sets one up: its limits, files or interpreter.
    """

    # These end their whole process when their time is up.
    _TIMED = frozenset({"hook", "completion"})

    def __call__(self, *words, stdin=None, json=True, env=None, cwd=None, **popen):
        env, cwd = env or {}, cwd or self.folder
        if popen or self._TIMED.intersection(words) or any(name.startswith("PYTHON") for name in env):
            return super().__call__(*words, stdin=stdin, json=json, env=env, cwd=cwd, **popen)
        with ExitStack() as stack:
            streams = {
                name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
                for name in ("stdin", "stdout", "stderr")
            }
            streams["stdin"].buffer.write(stdin or b"")
            streams["stdin"].seek(0)
            stack.callback(_restore_handlers, {each: signal.getsignal(each) for each in signal.Signals})
            with chdir(cwd), patch.dict(os.environ, env), patch.multiple(sys, **streams):
                code = main(self._line(words, json))
            for stream in streams.values():
                stream.seek(0)
            return Answer(code, streams["stdout"].buffer.read(), streams["stderr"].buffer.read())


def _restore_handlers(handlers):
    for number, handler in handlers.items():
        if signal.getsignal(number) is not handler:
            signal.signal(number, handler)


def work_check(command="true", verdict="passed"):
    """A check of a thread's work that has just ended, for `record_check`."""
    facts = {"kind": "work", "branch": None, "commit": None, "cause": "", "seconds": 0}
    return Check(check_id=f"chk_{os.urandom(6).hex()}", command=command, verdict=verdict, **facts)
