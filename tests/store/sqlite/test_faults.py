"""A SQLite file that is foreign, newer, damaged, locked, read-only or out of room."""

import fcntl
import os
import pickle
import resource
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from inbox import Inbox, NotFound, StorageBusy, _store
from support import Answer, eventually

SEND = ("send", "--from", "leader", "--to", "worker-a", "--summary", "s")
COMMANDS = [("init",), SEND, ("list",), ("fetch", "--agent", "a"), ("claim", "--agent", "a"), ("search", "x")]


@pytest.fixture
def cli(quick_sqlite_cli):
    return quick_sqlite_cli


def execute(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(statement)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "foreign", [b"notes\n" * 500, b"x", "CREATE TABLE threads (x)", "PRAGMA user_version = 1"], ids=range(4)
)
def test_a_foreign_file_is_left_untouched(cli, tmp_path, foreign):
    Path(cli.db).write_bytes(foreign) if isinstance(foreign, bytes) else execute(cli.db, foreign)
    before = contents(tmp_path)
    for command in COMMANDS:
        assert "not an inbox" in cli(*command).error(50, "storage_error")["message"]
    assert contents(tmp_path) == before


def test_a_newer_inbox_is_left_untouched(cli, tmp_path):
    cli.sent()
    execute(cli.db, "PRAGMA user_version = 99")
    before = contents(tmp_path)
    for command in COMMANDS:
        assert "Upgrade" in cli(*command).error(50, "storage_error")["hint"]
    assert contents(tmp_path) == before


def test_a_damaged_file_is_a_storage_error(cli):
    cli.sent()
    data = Path(cli.db).read_bytes()
    for damaged in (data[: len(data) // 2], data[:4096] + b"\xff" * (len(data) - 4096)):
        Path(cli.db).write_bytes(damaged)
        for command in COMMANDS:
            assert "inbox doctor" in cli(*command).error(50, "storage_error")["hint"]


def test_a_folder_or_an_impossible_path_is_explained(cli, tmp_path):
    (tmp_path / "file").touch()
    assert "is a folder" in cli("init", "--db", tmp_path).error(50, "storage_error")["message"]
    assert "--db" in cli("init", "--db", "file/x.db").error(50, "storage_error")["hint"]


def test_a_full_disk_writes_nothing(cli, tmp_path):
    cli.sent()
    (tmp_path / "big").write_bytes(os.urandom(900_000))
    answer = cli(
        *SEND,
        "--artifact",
        "big",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000,) * 2),
    )
    assert "space" in answer.error(50, "storage_error")["hint"]
    assert len(cli("list").data["threads"]) == 1
    assert cli(*SEND, "--artifact", "big").code == 0


# Loads the program first, since a plain user may not be able to read root's Python.
AS_PLAIN_USER = """
import os, sys, json
import inbox._cli.main, inbox._commands.leading, inbox._store.sqlite.errors
import inbox._store.errors, inbox._api.names, inbox._store.sqlite.locate, inbox._store.sqlite.store
import inbox._rules.mail.claim, inbox._rules.mail.list, inbox._rules.mail.send
if os.geteuid() == 0:
    os.setuid(65534)
sys.exit(inbox._cli.main.main(sys.argv[1:]))
"""


def test_a_read_only_folder_is_named_and_never_looks_empty():
    with tempfile.TemporaryDirectory() as folder:
        db = os.path.join(folder, "coord.db")
        with Inbox(db, agent="leader") as leader:
            leader.send(to="a", summary="s")
        os.chmod(db, 0o444)
        os.chmod(folder, 0o555)
        for command in (SEND, ("fetch", "--agent", "a"), ("claim", "--agent", "a")):
            done = subprocess.run(
                [sys.executable, "-c", AS_PLAIN_USER, "--db", db, "--json", *command], capture_output=True
            )
            answer = Answer(done.returncode, done.stdout, done.stderr)
            if answer.code == 0 and command[0] == "fetch":
                assert len(answer.data["threads"]) == 1
            else:
                hint = answer.error(50, "storage_error")["hint"]
                assert (folder in hint, "sandbox" in hint) == (True, True)


def test_a_writer_waits_for_another_programs_lock_and_a_reader_does_not(sqlite_cli):
    thread = sqlite_cli.held()
    with (
        closing(sqlite3.connect(sqlite_cli.db, isolation_level=None)) as other,
        open(sqlite_cli.db + "-lock") as lock,
    ):
        other.execute("BEGIN IMMEDIATE")
        update = sqlite_cli.start(
            "update", "--agent", "worker-a", "--thread", thread, "--status", "blocked", "--summary", "s"
        )

        def update_is_queued():
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            return fcntl.flock(lock, fcntl.LOCK_UN)

        eventually(update_is_queued)
        assert sqlite_cli("fetch", "--agent", "worker-a", "--status", "claimed").code == 0
        assert update.poll() is None
        other.execute("ROLLBACK")
    assert update.answer().data["thread"]["status"] == "blocked"


@pytest.mark.parametrize("holder", ["another program", "another inbox"])
def test_a_lock_that_stays_taken_is_storage_busy_and_names_its_holder(sqlite_team, monkeypatch, holder):
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.05)
    with (
        closing(sqlite3.connect(sqlite_team.db, isolation_level=None)) as other,
        open(sqlite_team.db + "-lock") as lock,
    ):
        other.execute("BEGIN IMMEDIATE") if holder == "another program" else fcntl.flock(lock, fcntl.LOCK_EX)
        descriptors = set()
        for _ in range(3):
            with pytest.raises(StorageBusy, match="not free") as busy:
                sqlite_team.sent()
            descriptors.add(len(os.listdir("/dev/fd")))
        assert len(descriptors) == 1
        if holder == "another program" or sys.platform == "linux":
            assert pickle.loads(pickle.dumps(busy.value)).details["holder_pid"] == os.getpid()
    monkeypatch.undo()
    # The abandoned wait must not keep the lock once it is granted.
    sent = sqlite_team.a.send(to="b", summary="s").thread.thread_id
    assert {sent, sqlite_team.sent()} == {each.thread_id for each in sqlite_team.nobody.list().threads}


def test_the_lock_file_is_open_for_writing_as_nfs_demands(sqlite_team, monkeypatch):
    modes, flock = set(), fcntl.flock
    monkeypatch.setattr(
        fcntl,
        "flock",
        lambda fd, how: modes.add(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE) or flock(fd, how),
    )
    sqlite_team.sent()
    assert modes == {os.O_RDWR}


def test_on_macos_a_reader_syncs_fully_too(sqlite_db, monkeypatch):
    with Inbox(sqlite_db) as creator:
        creator.init()
    monkeypatch.setattr(sys, "platform", "darwin")
    with Inbox(sqlite_db) as reader:
        assert reader._context.read(lambda view: view.all("PRAGMA fullfsync")) == [{"fullfsync": 1}]


def test_the_database_is_never_opened_as_an_input(cli, tmp_path, sqlite_team):
    sqlite_team.sent()
    os.link(cli.db, tmp_path / "hard-link")
    os.symlink(cli.db + "-wal", tmp_path / "soft-link")
    for path in ("coord.db", "coord.db-shm", "hard-link", "soft-link"):
        for flag in ("--artifact", "--body-file", "--payload-file"):
            assert "own database" in cli(*SEND, flag, path).error(30, "invalid_input")["message"]


def test_a_wait_ends_when_its_database_is_deleted(sqlite_team, monkeypatch):
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 0.05)
    wait = sqlite_team.waiting(sqlite_team.a.read)
    os.unlink(sqlite_team.db)
    with pytest.raises(NotFound):
        wait.result()


@pytest.mark.parametrize("suffix", ["-wal", "-shm", "-journal", "-wake/x"])
def test_no_output_goes_to_a_name_that_the_database_may_use(cli, suffix):
    (cli.folder / "notes").write_text("notes")
    sent = cli("send", "--from", "a", "--to", "b", "--summary", "s", "--artifact", "notes")
    artifact = sent.data["message"]["artifacts"][0]["artifact_id"]
    for command in (["artifact", artifact], ["export"]):
        error = cli(*command, "--output", cli.db + suffix).error(30, "invalid_input")
        assert "own database" in error["message"]
