import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from inbox import Inbox, _store
from inbox._api import upkeep
from inbox._store.sqlite import health, mounts
from support import Answer, InProcess, git, new_repository
from support.postgres import sql, with_options
from support.upkeep import SAMPLE, every_row, imported, tamper


def examined(db):
    """The findings that are not `ok`, by check."""
    with Inbox(db) as inbox:
        findings = upkeep.doctor(inbox).findings
    for each in findings:
        assert each.message and bool(each.remedy) == (each.status != "ok")
        assert "inbox doctor" not in (each.remedy or "")
    return {each.check: each for each in findings if each.status != "ok"}


def broken(db):
    return {check: each for check, each in examined(db).items() if each.status == "broken"}


def altered(db, *statements):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def stored(sqlite_db):
    imported(sqlite_db, SAMPLE)
    return sqlite_db


def test_a_sound_inbox_exits_0_and_is_left_as_it_was(db, cli):
    """Its leases ran out long ago, and even that is not applied."""
    imported(db, SAMPLE)
    before = every_row(db)
    findings = cli("doctor").data["findings"]
    checks = {
        "database",
        "version",
        "permissions",
        "writing",
        "integrity",
        "invariants",
        "artifacts",
        "setup",
    }
    assert checks <= {each["check"] for each in findings if each["status"] == "ok"}
    answer = cli.text("doctor")
    assert answer.code == 0 and answer.stdout.splitlines()[-1].startswith("nothing is broken")
    assert every_row(db) == before


def test_a_missing_inbox_is_not_found_and_is_not_made(cli, tmp_path):
    error = cli("doctor").error(40, "not_found")
    assert "inbox init" in error["hint"] and error["details"]["findings"]
    assert list(tmp_path.iterdir()) == []


def test_something_broken_exits_50_with_every_finding(db, cli):
    imported(db, SAMPLE)
    tamper(db, "UPDATE inbox_state SET done = 9")
    error = cli("doctor").error(50, "storage_error")
    assert error["message"] == "inbox_state.done is wrong: the inbox has 9 for 4"
    assert "Nothing is lost" in error["hint"]
    assert [each["check"] for each in error["details"]["findings"] if each["status"] == "broken"] == [
        "invariants"
    ]
    answer = cli.text("doctor")
    assert answer.code == 50 and "broken  invariants" in answer.stdout and "remedy:" in answer.stdout


def test_changed_bytes_of_an_artifact_are_found(sample):
    tamper(sample, "UPDATE blobs SET content = 'All 13 tests pass.\n' WHERE length(content) = 19")
    (found,) = broken(sample).values()
    assert found.check == "artifacts" and "art_" in found.message


def test_a_missing_index_or_table_is_found(sample):
    tamper(sample, "DROP INDEX events_by_thread")
    assert "lacks events_by_thread" in broken(sample)["layout"].message
    tamper(sample, "DROP TABLE idempotency_keys")
    assert "idempotency_keys" in broken(sample)["layout"].message


def test_a_clock_that_went_back_warns(sample, stored_clock):
    stored_clock.advance(-3600)
    assert examined(sample)["clock"].status == "warning"


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_a_file_that_is_not_ours_is_a_finding_and_is_untouched(sqlite_cli, tmp_path, kind):
    file = tmp_path / "coord.db"
    if kind == "text":
        file.write_text("notes\n" * 100)
    elif kind == "foreign":
        altered(file, "CREATE TABLE other (x)")
    else:
        sqlite_cli("init")
        altered(file, "PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    error = sqlite_cli("doctor").error(50, "storage_error")
    assert ("Upgrade" in error["hint"]) if kind == "newer" else ("not an inbox" in error["message"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_damage_to_any_page_is_a_finding(tmp_path):
    sound = SAMPLE.with_name("inbox.db").read_bytes()
    for start in range(0, len(sound), 4096):
        damaged = tmp_path / f"{start}.db"
        damaged.write_bytes(sound[:start] + b"\xff" * 4096 + sound[start + 4096 :])
        assert broken(damaged), start
    (tmp_path / "cut.db").write_bytes(sound[: len(sound) // 2])
    assert "export" in broken(tmp_path / "cut.db")["database"].remedy


def test_what_another_program_left_behind_is_found(stored):
    altered(stored, "PRAGMA journal_mode = DELETE")
    assert "journal mode is delete" in examined(stored)["layout"].message
    altered(stored, "DELETE FROM threads WHERE subject = 'Blocked'", "UPDATE events SET created_at = 'noon'")
    found = broken(stored)
    assert "refers to nothing in threads" in found["integrity"].message
    assert "wrong type" in found["clock"].message


def test_a_network_file_system_warns_and_points_to_postgres(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(mounts, "mount_table", lambda: [("/", "ext4"), (str(tmp_path), "nfs4")])
    found = examined(stored)["file_system"]
    assert found.status == "warning" and "nfs4" in found.message and "postgresql://" in found.remedy


def test_a_log_that_a_reader_keeps_growing_warns(sqlite_team, monkeypatch):
    monkeypatch.setattr(health, "_LARGE_WAL_BYTES", 1 << 20)
    assert "wal" not in examined(sqlite_team.db)
    with closing(sqlite3.connect(sqlite_team.db)) as reader:
        reader.executescript("BEGIN; SELECT * FROM inbox_state")
        sqlite_team.sent(body="x" * (2 << 20))
        assert "Never delete" in examined(sqlite_team.db)["wal"].remedy


def test_a_lock_that_is_never_let_go_is_found(stored, monkeypatch):
    monkeypatch.setattr(_store, "LOCK_TIMEOUT_SECONDS", 0.1)
    with closing(sqlite3.connect(stored, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert list(broken(stored)) == ["writing"]


def test_a_world_writable_file_no_pipes_and_little_room_warn(stored, monkeypatch):
    os.chmod(stored, 0o666)
    with open(stored + "-wake", "w"):
        pass
    monkeypatch.setattr(health, "_LITTLE_ROOM_BYTES", 1 << 62)
    found = examined(stored)
    assert {check: each.status for check, each in found.items()} == dict.fromkeys(
        ("permissions", "waking", "disk"), "warning"
    )


# Root may write anywhere, so the child gives that up once the code is loaded.
_AS_A_PLAIN_USER = """
import os, sys
from inbox._cli.main import main
sys.stdout = open(os.devnull, "w")
main(["--db", sys.argv[1], "--json", "doctor"])
import inbox._store.sqlite.errors
sys.stdout = sys.__stdout__
os.chmod(sys.argv[2], 0o555)
if os.getuid() == 0:
    os.setuid(65534)
sys.exit(main(["--db", sys.argv[1], "--json", "doctor"]))
"""


@pytest.mark.parametrize("read_only", ["folder", "file"])
def test_a_read_only_place_names_itself_and_the_remedy(read_only):
    with tempfile.TemporaryDirectory() as folder:
        db = os.path.join(os.path.realpath(folder), "inbox.db")
        imported(db, SAMPLE)
        os.chmod(folder, 0o777)
        place = os.path.dirname(db) if read_only == "folder" else db
        done = subprocess.run(
            [sys.executable, "-c", _AS_A_PLAIN_USER, db, place], capture_output=True, cwd=folder
        )
    error = Answer(done.returncode, done.stdout, done.stderr).error(50, "storage_error")
    (found,) = [each for each in error["details"]["findings"] if each["check"] == "permissions"]
    assert found["status"] == "broken" and place in found["message"]
    assert ("writable_roots" if read_only == "folder" else "chmod u+rw") in found["remedy"]


def test_the_state_of_setup_warns_but_breaks_nothing(tmp_path):
    project = new_repository(tmp_path / "project")
    (project / ".claude").mkdir()
    home = {"HOME": str(tmp_path), "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]}

    def setup_findings():
        return [each for each in cli("doctor", env=home).data["findings"] if each["check"] == "setup"]

    with InProcess(None, project) as cli:
        cli("init")
        (found,) = setup_findings()
        assert found["status"] == "warning" and "inbox setup claude" in found["remedy"]
        assert cli("setup", "claude", env=home).code == 0
        assert [each["status"] for each in setup_findings()] == ["ok"]


def test_kept_worktrees_are_listed_with_their_size(tmp_path):
    project = new_repository(tmp_path / "project")
    git(project, "worktree", "add", "-q", kept := tmp_path / "thr_0123456789")
    (kept / "draft").write_bytes(bytes(3 << 20))
    with InProcess(None, project) as cli:
        cli("init")
        each, total = (
            each["message"] for each in cli("doctor").data["findings"] if each["check"] == "worktree"
        )
    assert each == f"{kept} takes 3 MiB, with uncommitted work" and total.startswith("1 in all, of 3 MiB")


def test_a_newer_postgres_inbox_says_to_upgrade(postgres_db):
    imported(postgres_db, SAMPLE)
    sql(postgres_db, "UPDATE inbox_schema SET version = 99")
    assert "Upgrade" in broken(postgres_db)["database"].remedy


def test_a_missing_right_on_postgres_comes_with_its_grant(postgres_db):
    imported(postgres_db, SAMPLE)
    sql(postgres_db, "REVOKE DELETE ON messages FROM CURRENT_USER")
    ((is_superuser,),) = sql(postgres_db, "SELECT rolsuper FROM pg_roles WHERE rolname = current_user")
    limited = with_options(postgres_db, options="-crole%3Dpg_read_all_data") if is_superuser else postgres_db
    found = broken(limited)["permissions"]
    assert "messages" in found.message
    sql(postgres_db, found.remedy.partition("run: ")[2])
    assert broken(limited) == {}


def test_a_server_that_is_not_there_is_a_finding_without_the_password(tmp_path):
    with InProcess(f"postgresql://me:secret@/team?host={tmp_path}", tmp_path) as cli:
        answer = cli("doctor")
    assert "cannot be reached" in answer.error(50, "storage_error")["message"]
    assert "secret" not in answer.stdout + answer.stderr
