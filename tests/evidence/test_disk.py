"""SQLite on a full disk, and in a damaged file."""

import os
import random
import resource
from collections import Counter
from pathlib import Path

import pytest

from evidence import SEED, SOAK, sabotage
from evidence.audit import check_integrity
from inbox import Inbox, StorageError
from support import Team

PAGE = 4096
BODY = "A line of the body.\n" * 5000


@pytest.fixture
def sqlite_cli(quick_sqlite_cli):
    return quick_sqlite_cli


def subjects(db):
    with Inbox(db) as inbox:
        return {thread.subject for thread in inbox.list(limit=1000).threads}


def files_up_to(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_write_cut_off_at_any_size_is_either_acknowledged_or_absent(sqlite_cli, sqlite_db):
    sqlite_cli.sent()
    acknowledged, sizes = {"A task"}, range(0, 400_000, 3_001 if SOAK else 33_001)
    for size in sizes:
        words = ("send", "--from", "leader", "--to", "worker-a", "--subject", size, "--body", "-")
        answer = sqlite_cli(*words, stdin=BODY.encode(), preexec_fn=files_up_to(size))
        if answer.code:
            assert "space" in answer.error(50, "storage_error")["hint"]
        else:
            acknowledged.add(str(size))
        assert subjects(sqlite_db) == acknowledged
    assert 1 < len(acknowledged) <= len(sizes)
    check_integrity(sqlite_db)


def test_doctor_on_a_full_disk_asks_for_space_and_not_for_a_restore(sqlite_cli):
    sqlite_cli.sent()
    findings = sqlite_cli("doctor", preexec_fn=files_up_to(0)).error(50, "storage_error")["details"][
        "findings"
    ]
    (remedy,) = [each["remedy"] for each in findings if each["status"] == "broken"]
    assert "space" in remedy and "export" not in remedy


def test_a_full_database_says_so_and_the_same_call_works_once_there_is_room(sqlite_db, monkeypatch):
    most_pages = [100]

    def with_quota(work, tx):
        tx.all(f"PRAGMA max_page_count = {most_pages[0]}")
        return work(tx)

    sabotage.around_work(monkeypatch, with_quota)
    with Team(sqlite_db) as team:
        thread = team.held()
        with pytest.raises(StorageError, match="is full") as full:
            team.a.done(thread, summary="Finished", body=BODY * 10)
        assert "Nothing was written" in full.value.hint
        assert team.thread(thread).lease.agent == "worker-a"
        most_pages[0] = 10_000
        team.a.done(thread, summary="Finished", body=BODY * 10)
        assert [each.body for each in team.leader.read().messages] == [BODY * 10]
    check_integrity(sqlite_db)


@pytest.fixture
def used(sqlite_db):
    """The bytes of an inbox with some history, and one of its held threads."""
    with Team(sqlite_db) as team:
        for number in range(12):
            thread = team.blocked(body=BODY[: number * 700], payload={"number": number})
            team.leader.reply(thread, summary="This one")
            if number % 2 == 0:
                team.a.done(thread, force=True)
        team.sent()
    assert not os.path.exists(f"{sqlite_db}-wal")
    return Path(sqlite_db).read_bytes(), thread


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: bytes(100) + data[100:], id="header wiped"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut in half"),
        pytest.param(lambda data: data[:PAGE] + b"\xff" * (len(data) - PAGE), id="pages overwritten"),
    ],
)
def test_a_ruined_file_is_a_storage_error_and_is_left_untouched(sqlite_cli, sqlite_db, used, damage):
    ruined = damage(used[0])
    Path(sqlite_db).write_bytes(ruined)
    for words in (["fetch"], ["claim"], ["read"], ["send", "--to", "worker-b", "--subject", "More"]):
        assert "damaged" in sqlite_cli("--agent", "worker-a", *words).error(50, "storage_error")["message"]
    assert sqlite_cli("doctor").code != 0
    assert Path(sqlite_db).read_bytes() == ruined


def test_any_one_page_overwritten_gives_the_right_answer_or_a_storage_error(tmp_path, used, report):
    data, thread = used
    calls = [
        lambda inbox: inbox.list().to_dict(),
        lambda inbox: inbox.show(thread).to_dict(),
        lambda inbox: inbox.status().counts,
        lambda inbox: inbox.read(peek=True).to_dict(),
        lambda inbox: inbox.watch(after_event=0, timeout_seconds=0).to_dict(),
        lambda inbox: inbox.claim().thread.thread_id,
        lambda inbox: inbox.done(thread, force=True).thread.status,
    ]

    def outcomes(content):
        path = tmp_path / "copy.db"
        path.write_bytes(content)
        with Inbox(path, agent="worker-a") as inbox:
            for call in calls:
                try:
                    yield call(inbox)
                except StorageError:
                    yield StorageError

    right, dice, tally = list(outcomes(data)), random.Random(SEED), Counter()
    for start in list(range(0, len(data), PAGE)) * (10 if SOAK else 1):
        found = list(outcomes(data[:start] + dice.randbytes(PAGE) + data[start + PAGE :]))
        for outcome, expected in zip(found, right, strict=True):
            tally["refused" if outcome is StorageError else "right" if outcome == expected else "wrong"] += 1
    report(tally)
    assert tally["refused"] and tally["right"] and not tally["wrong"], tally
