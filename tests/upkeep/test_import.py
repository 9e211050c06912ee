import gzip
import io
import json
import random
import re
import subprocess
import sys

import pytest
from evidence import SOAK

from inbox import Inbox, InvalidInput, InvalidState
from inbox._api import upkeep
from inbox._upkeep import load as importing
from support.upkeep import SAMPLE, as_users_see_it, every_row, exported, faults, imported, records, run_twice

TEXT = SAMPLE.read_text()
LINES = TEXT.splitlines(keepends=True)


def joined(stored, **style):
    return "".join(json.dumps(each, **style) + "\n" for each in stored)


def edited(record, where=None, /, **changes):
    """The sample with one record changed, and that record's line. `...` removes a field."""
    stored = records(TEXT)
    at = next(
        at for at, each in enumerate(stored) if {"record": record, **(where or {})}.items() <= each.items()
    )
    stored[at] = {name: value for name, value in {**stored[at], **changes}.items() if value is not ...}
    return joined(stored), at + 1


def refusal(inbox, content):
    with pytest.raises(InvalidInput) as refused:
        upkeep.import_export(inbox, io.BytesIO(content.encode() if isinstance(content, str) else content))
    assert refused.value.hint.startswith("Nothing was imported. ")
    return refused.value.message


@pytest.fixture
def empty(team):
    """An inbox that must be as empty after the test as before."""
    before = every_row(team.db)
    yield team.nobody
    assert every_row(team.db) == before


RESAVED = {
    "bom": TEXT.encode("utf-8-sig"),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "blank lines": ("\n" + TEXT.replace("\n", " \n\n")).encode(),
    "no final newline": TEXT.rstrip().encode(),
    "jq": joined(records(TEXT), ensure_ascii=False).encode(),
    "numbers with a point": re.sub(
        r'("(?:version|attempts|event_id|size|thread)":\d+)', r"\1.0", TEXT
    ).encode(),
    "other zone": TEXT.replace('"2026-01-01T00:00:00.000000Z"', '"2026-01-01T02:00:00+02:00"').encode(),
    "fields reversed": joined(dict(reversed(each.items())) for each in records(TEXT)).encode(),
}


@pytest.mark.parametrize("form", RESAVED)
def test_a_file_saved_again_gives_the_same_inbox(sqlite_db, stored_clock, form):
    imported(sqlite_db, io.BytesIO(RESAVED[form]))
    assert exported(sqlite_db).decode() == TEXT


def test_an_endless_stream_is_refused_at_its_first_line(sqlite_cli):
    sqlite_cli("init")
    for program in (["yes"], ["cat", "/dev/zero"]):
        with subprocess.Popen(program, stdout=subprocess.PIPE) as endless:
            sqlite_cli.start("import", "-", stdin=endless.stdout).answer().error(30, "invalid_input")


def test_a_file_cut_anywhere_is_refused(empty):
    chance = random.Random(1)
    for cut in [*chance.sample(range(len(LINES[0]), len(TEXT) - 1), 15), len(TEXT) - 2]:
        assert "cut off" in refusal(empty, TEXT[:cut])
    for lines in (1, 30, len(LINES) - 1):
        assert f"cut off: it ends after line {lines}," in refusal(empty, "".join(LINES[:lines]))


def test_no_line_can_be_lost_or_doubled(sqlite_team):
    kinds = [each["record"] for each in records(TEXT)]
    firsts = {kinds.index(kind) for kind in kinds}
    for at in firsts | {at - 1 for at in firsts if at}:
        refusal(sqlite_team.nobody, "".join(LINES[:at] + LINES[at + 1 :]))
        refusal(sqlite_team.nobody, "".join(LINES[: at + 1] + LINES[at:]))
    assert sqlite_team.nobody.list().threads == []


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "it is empty"),
        (b"hello\n", "line 1 is not JSON"),
        (b"[]\n", "line 1 is not a JSON object"),
        (b'{"ok":false}\n', "header of an inbox export"),
        (b"[" * 100_000, "line 1 cannot be read"),
        (gzip.compress(TEXT.encode()), "not valid UTF-8"),
        (SAMPLE.with_name("inbox.db").read_bytes(), "not valid UTF-8"),
        (joined(records(TEXT), indent=2), "line 1 is not JSON"),
        (TEXT.replace("Half", "Hälfte").encode("cp1252"), "not valid UTF-8"),
        (TEXT + TEXT, f"line {len(LINES) + 1} comes after the closing record"),
        (TEXT.replace('"attempts":1,', '"attempts":1,"attempts":2,', 1), "'attempts' is given twice"),
        ("".join([LINES[0], *LINES[2:-1], LINES[1], LINES[-1]]), "every recipient must come before"),
        (edited("header", version="1")[0], "version must be a number"),
        (edited("header", version=99)[0], "format version 99"),
        (edited("header", last_event_id="9")[0], "in the header, last_event_id must be"),
        (edited("end", counts=None)[0], "its closing record says None"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_is_no_whole_export_is_named(sqlite_team, content, said):
    assert said in refusal(sqlite_team.nobody, content)


@pytest.mark.parametrize(
    ("record", "changes", "said"),
    [
        ("thread", {"record": "threads"}, "record cannot be 'threads'"),
        ("thread", {"status": "finished"}, "status must be one of pending,"),
        ("thread", {"pool": ...}, "the field pool is missing"),
        ("thread", {"created_by": "Leader"}, "created_by must be a lower-case name"),
        ("thread", {"thread_id": "thr_\x1b[2J"}, "thread_id must be an id"),
        ("thread", {"attempts": 2**40}, "attempts must be a whole number"),
        ("thread", {"created_at": "2026-01-01T00:00:00"}, "created_at must be a time with its zone"),
        ("thread", {"subject": "a\0b"}, "subject holds a NUL"),
        ("thread", {"step": "merge"}, "step must be one of work,"),
        ("thread", {"pinned_commit": "--force"}, "pinned_commit must be a commit's full hash"),
        ("thread", {"paths": ["a\nb"]}, "paths must be a list of texts"),
        ("thread", {"usage": {"seconds": 1}}, "the field input_tokens is missing"),
        ("message", {"body": "\ud800"}, "body is not valid Unicode"),
        ("message", {"summary": "x" * 5000}, "the limit is 4 KiB"),
        ("message", {"payload_json": float("nan")}, "cannot be stored as JSON"),
        ("message", {"payload_json": ...}, "the field payload_json is missing"),
        ("message", {"artifacts": [{}]}, "the field artifact_id is missing"),
        ("blob", {"content_base64": "QUJD" * 100}, "do not match its size and hash"),
        ("blob", {"content_base64": "?"}, "not base64"),
        ("blob", {"offset": 1}, "missing or out of order"),
    ],
)
def test_a_bad_field_is_named_with_its_line(sqlite_team, record, changes, said):
    content, line = edited(record, **changes)
    message = refusal(sqlite_team.nobody, content)
    assert f"line {line}: " in message and said in message


def test_a_row_that_the_schema_refuses_is_named_with_its_line(empty):
    taken = next(each["thread_id"] for each in records(TEXT) if each["record"] == "thread")
    for (content, line), said in [
        (edited("thread", {"subject": "Blocked"}, thread_id=taken), "another record has the same thread_id"),
        (edited("thread", {"subject": "Blocked"}, lease_token=None), "its fields contradict each other"),
        (edited("event", {"type": "reopened"}, thread_id="thr_nothing"), "it refers to something that no"),
    ]:
        assert f"line {line}: {said}" in refusal(empty, content)


def test_records_that_do_not_fit_together_are_refused(empty):
    for (content, _), said in [
        (edited("header", last_event_id=10), "event ids would be used again"),
        (edited("header", pruned_through=0), "missing, and were not pruned"),
        (edited("thread", {"subject": "Blocked"}, assigned_to="worker-b"), "not that of its latest claim"),
        (edited("cursor", last_read_event_id=10_000), "a read cursor points at no message"),
    ]:
        assert said in refusal(empty, content)


def test_no_value_in_any_field_gets_past_as_a_crash_or_a_broken_inbox(tmp_path, stored_clock):
    chance = random.Random(2)
    odd = [None, True, -1, 0, 7, 2**63, 1.5, "", "x", "worker-b", "pending", [], [1], {}, {"a": 1}]
    accepted, rounds = 0, 150 if SOAK else 50
    for round_number in range(rounds):
        stored = records(TEXT)
        record = chance.choice(stored)
        record[chance.choice(list(record))] = chance.choice(odd)
        db = tmp_path / f"{accepted}.db"
        try:
            imported(db, io.BytesIO(joined(stored).encode()))
        except InvalidInput:
            continue
        accepted += 1
        assert faults(db) == [] and as_users_see_it(db), round_number
    assert 0 < accepted < rounds / 2


def test_a_body_can_be_redacted_and_unknown_fields_warn(db, stored_clock):
    content, _ = edited("message", body="[removed]", colour="red")
    (warning,) = imported(db, io.BytesIO(content.encode())).warnings
    assert warning.code == "unknown_fields" and "message.colour" in warning.message
    with Inbox(db) as inbox:
        assert len(inbox.search("[removed]").messages) == 1


def test_a_used_inbox_is_refused_even_when_pruned_bare(team):
    team.leader.cancel(team.sent())
    for _ in range(2):
        before = every_row(team.db)
        with pytest.raises(InvalidState, match="needs an empty inbox"):
            upkeep.import_export(team.nobody, str(SAMPLE))
        assert every_row(team.db) == before
        upkeep.prune(team.nobody, "0")
    assert team.nobody.list().threads == []


def test_a_worker_already_waiting_gets_the_imported_work(team, stored_clock):
    claim = team.waiting(team["工人"].claim)
    upkeep.import_export(team.nobody, str(SAMPLE))
    assert claim.result().thread.subject == "Reassigned"
    assert faults(team.db) == []


def test_a_transaction_run_again_reads_the_file_again(team, stored_clock, monkeypatch):
    monkeypatch.setattr(importing, "_BATCH_ROWS", 3)
    run_twice(monkeypatch, team.nobody)
    upkeep.import_export(team.nobody, io.BytesIO(RESAVED["powershell"]))
    assert sorted(exported(team.db).decode().splitlines()) == sorted(TEXT.splitlines())


def test_an_import_killed_halfway_leaves_nothing(empty):
    """The child dies with rows written and its transaction open."""
    script = (
        "import os, sys; from inbox import Inbox; from inbox._api import upkeep\n"
        "upkeep.import_export(Inbox(sys.argv[1]), sys.argv[2], lambda *_: os.kill(os.getpid(), 9))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, empty._context.store.target, SAMPLE]).returncode == -9
    )


def test_of_racing_imports_one_wins(cli):
    cli("init")
    racers = [cli.start("import", SAMPLE) for _ in range(3)]
    assert sorted(racer.answer().code for racer in racers) == [0, 30, 30]


def test_the_command_says_what_to_do(sqlite_cli, tmp_path):
    assert "inbox init" in sqlite_cli("import", SAMPLE).error(40, "not_found")["hint"]
    assert list(tmp_path.iterdir()) == []
    sqlite_cli("init")
    for file, said in [("nothing.jsonl", "No such file"), (".", "directory"), ("coord.db", "own database")]:
        assert said in sqlite_cli("import", file).error(30, "invalid_input")["message"]
    assert "stdin: it is empty" in sqlite_cli("import", "-", stdin=b"").error(30, "invalid_input")["message"]
    assert sqlite_cli.text("import", SAMPLE).stdout.startswith("imported 27 thread(s), ")
