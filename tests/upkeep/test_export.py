import contextlib
import io
import os
import random
import resource
import stat
import subprocess
import threading
import tracemalloc

import pytest

from inbox import Inbox, StorageError
from inbox._api import upkeep
from inbox._api.tokens import issue_token
from inbox._model import MAX_BODY_BYTES
from inbox._upkeep import paging
from inbox._upkeep.derived import DERIVED
from inbox._upkeep.format import PIECE_BYTES
from support import Team
from support.upkeep import SAMPLE, TABLES, every_row, exported, faults, imported, records, run_twice


def test_a_round_trip_keeps_every_column_of_every_row(db, stored_clock, tmp_path, monkeypatch):
    """From the stored database to either back end, and back to a file."""
    monkeypatch.setattr(paging, "PAGE_ROWS", 2)
    first, last = str(tmp_path / "first.db"), str(tmp_path / "last.db")
    (tmp_path / "first.db").write_bytes(SAMPLE.with_name("inbox.db").read_bytes())
    imported(db, io.BytesIO(exported(first)))
    imported(last, io.BytesIO(exported(db)))
    assert every_row(first) == every_row(db) == every_row(last)
    assert exported(last) == SAMPLE.read_bytes()


def test_no_table_is_forgotten(sqlite_team):
    tables = {row["name"] for row in sqlite_team.sql("SELECT name FROM sqlite_master WHERE type = 'table'")}
    of_the_server = {"tokens", "sign_ins", "answers", "unconfirmed_claims"}
    assert {name for name in tables if not name.startswith("search_")} - of_the_server == set(TABLES)


def test_tokens_are_left_out_with_a_warning(sqlite_team, sqlite_cli):
    issue_token(sqlite_team.leader, "reader", "admin")
    stream, file = sqlite_cli.text("export"), sqlite_cli("export", "--output", "backup.jsonl")
    assert file.warnings["tokens_left_out"] in stream.stderr
    assert sqlite_team.sql("SELECT hash FROM tokens")[0]["hash"] not in stream.stdout


def test_the_export_is_ascii_and_holds_no_counters(sample):
    export = exported(sample)
    assert export.isascii()
    fields = {name for each in records(export) if each["record"] != "end" for name in each}
    assert fields & {each.column for each in DERIVED} == {"artifacts"}


def test_the_largest_things_survive(team, tmp_path):
    content = random.Random(1).randbytes(2 * PIECE_BYTES + 1)
    body, payload = "\x01" * MAX_BODY_BYTES, ["é" * 400_000]
    sent = team.leader.send(to="a", summary="Big", body=body, payload=payload, artifact=io.BytesIO(content))
    export = exported(team.db)
    assert [each["offset"] for each in records(export) if each["record"] == "blob"] == [
        0,
        PIECE_BYTES,
        2 * PIECE_BYTES,
    ]
    imported(tmp_path / "copy.db", io.BytesIO(export))
    with Inbox(tmp_path / "copy.db") as copy:
        assert copy.show(sent.thread.thread_id).messages == [sent.message]
        assert copy.artifact(sent.message.artifacts[0].artifact_id).content == content


@pytest.mark.parametrize("payload", ["null", "0", "false", "[]", '""', "1e-7", "[" * 64 + "]" * 64])
def test_any_payload_survives(sqlite_team, tmp_path, payload):
    sqlite_team.sent(payload_json=payload)
    imported(tmp_path / "copy.db", io.BytesIO(exported(sqlite_team.db)))
    assert every_row(tmp_path / "copy.db") == every_row(sqlite_team.db)


def test_an_empty_inbox_makes_a_round_trip(team, tmp_path):
    assert set(imported(tmp_path / "copy.db", io.BytesIO(exported(team.db))).counts.values()) == {0}


def test_it_is_one_snapshot_and_stalls_no_writer(team, tmp_path):
    for _ in range(3):
        team.sent(body="x" * 300_000)
    held = team.held()
    before, chunks = every_row(team.db), []

    def write_meanwhile(chunk):
        if not chunks:
            team.a.done(held, artifact=io.BytesIO(b"late"))
            team.leader.read()
            upkeep.prune(team.b, "0")
        team.sent()
        chunks.append(chunk)

    upkeep.export_to_stream(team.nobody, write_meanwhile)
    assert len(chunks) > 2
    imported(tmp_path / "copy.db", io.BytesIO(b"".join(chunks)))
    assert every_row(tmp_path / "copy.db") == before


def test_a_lease_that_ran_out_on_the_way_lapses_and_its_work_is_still_taken(team, clock, tmp_path):
    thread = team.held(lease_seconds=5)
    clock.advance(10)
    imported(tmp_path / "copy.db", io.BytesIO(exported(team.db)))
    with Team(str(tmp_path / "copy.db")) as moved:
        assert moved.thread(thread).status == "pending"
        assert moved.a.done(thread).thread.status == "done"


def test_memory_does_not_grow_with_the_inbox(sqlite_team, tmp_path):
    def peak(action, *arguments):
        tracemalloc.start()
        action(*arguments)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    for number in range(40):
        sqlite_team.sent(body="x" * 500_000, artifact=io.BytesIO(bytes([number]) * 500_000))
    file = tmp_path / "backup.jsonl"
    assert peak(upkeep.export_to_file, sqlite_team.nobody, str(file)) < 10e6
    assert peak(imported, tmp_path / "copy.db", file) < 10e6
    assert file.stat().st_size > 40e6


def test_a_snapshot_taken_again_restarts_a_file_but_not_a_stream(team, tmp_path, monkeypatch):
    team.sent()
    expected = records(exported(team.db))[1:]
    run_twice(monkeypatch, team.nobody)
    upkeep.export_to_file(team.nobody, str(tmp_path / "backup.jsonl"))
    assert records((tmp_path / "backup.jsonl").read_bytes())[1:] == expected
    assert not list(tmp_path.glob("*.partial"))
    with pytest.raises(StorageError, match="cut off"):
        upkeep.export_to_stream(team.nobody, lambda chunk: None)


def test_the_command_writes_a_private_file_or_a_stream(cli, tmp_path):
    cli.sent()
    data = cli("export", "--output", "backup.jsonl").data
    file = tmp_path / "backup.jsonl"
    assert (data["output"], data["bytes"], data["counts"]["thread"]) == (str(file), file.stat().st_size, 1)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    for answer in (cli("export"), cli.text("export", "--output", "-")):
        assert (answer.code, answer.stderr) == (0, "")
        assert records(answer.stdout)[1:] == records(file.read_text())[1:]


def test_a_missing_inbox_leaves_no_file(cli, tmp_path):
    cli("export", "--output", "backup.jsonl").error(40, "not_found")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "name",
    [
        "coord.db",
        "coord.db-wal",
        "coord.db-journal",
        "coord.db-lock",
        "link",
        "hard",
        "other.db",
        ".",
        "no/such",
        "",
    ],
)
def test_output_never_replaces_a_database(sqlite_cli, tmp_path, name):
    sqlite_cli.sent()
    (tmp_path / "link").symlink_to("coord.db")
    os.link(tmp_path / "coord.db", tmp_path / "hard")
    (tmp_path / "other.db").write_bytes((tmp_path / "coord.db").read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    sqlite_cli("export", "--output", name).error(30, "invalid_input")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_stdout_is_never_the_database(sqlite_cli):
    sqlite_cli.sent()
    with open(sqlite_cli.db, "ab") as database:
        answer = sqlite_cli.text("export", stdout=database)
    assert answer.code == 30 and "own database" in answer.stderr
    assert faults(sqlite_cli.db) == []


def test_a_failed_write_keeps_the_earlier_backup(sqlite_cli, tmp_path):
    sqlite_cli.sent("--body", "x" * 100_000)
    file = tmp_path / "backups" / "backup.jsonl"
    file.parent.mkdir()
    file.write_text("earlier")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    error = sqlite_cli("export", "--output", file, preexec_fn=little_room).error(30, "invalid_input")
    assert "cannot write --output" in error["message"]
    assert os.listdir(file.parent) == ["backup.jsonl"] and file.read_text() == "earlier"


def test_a_link_and_its_mode_are_kept(sqlite_team, tmp_path):
    real, link = tmp_path / "real.jsonl", tmp_path / "link.jsonl"
    real.touch()
    real.chmod(0o640)
    link.symlink_to(real)
    upkeep.export_to_file(sqlite_team.nobody, str(link))
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o640
    assert records(real.read_text())[-1]["record"] == "end"


def test_a_named_pipe_is_written_to(sqlite_team, tmp_path):
    pipe, received = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()))
    reader.start()
    upkeep.export_to_file(sqlite_team.nobody, str(pipe))
    reader.join()
    assert pipe.is_fifo() and records(received[0])[-1]["record"] == "end"


def test_export_pipes_into_import(cli, tmp_path):
    cli.held()
    target = tmp_path / "copy.db"
    cli("init", "--db", target)
    source = cli.start("export", json=False)
    answer = cli.start("import", "-", "--db", target, stdin=source.stdout).answer()
    assert answer.data["counts"]["thread"] == 1
    assert every_row(target) == every_row(cli.db)


def test_progress_shows_on_a_terminal(sqlite_cli, tmp_path):
    def on_a_terminal(*words):
        screen, device = os.openpty()
        process = sqlite_cli.start(*words, stderr=device, stdin=subprocess.DEVNULL, env={"TERM": "xterm"})
        os.close(device)
        shown = b""
        with open(screen, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
        assert process.answer().data
        return shown.decode()

    sqlite_cli("init")
    kibibytes = SAMPLE.stat().st_size // 1024
    assert f"{kibibytes}/{kibibytes}" in on_a_terminal("import", SAMPLE)
    total = len(records(SAMPLE.read_text())) - 2
    assert f"{total}/{total}" in on_a_terminal("export", "--output", "backup.jsonl")
    assert "closed threads" in on_a_terminal("prune", "--older-than", "1d")
