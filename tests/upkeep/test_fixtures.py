"""Every stored format opens, whole, and its team can carry on."""

import io
import json
import shutil
import subprocess
import sys

import pytest

from inbox import InvalidState, LeaseConflict, NoMatchingWork, UnreadMessages
from inbox._api import upkeep
from inbox._model import KINDS, PRIORITIES, STATUSES, STEPS
from inbox._store import SCHEMA_VERSION
from inbox._store.open import open_store
from inbox._upkeep.format import RECORDS
from support import ROOT, Team
from support.keyed import keyed_writes
from support.postgres import sql
from support.upkeep import FIXTURES, SAMPLE, as_users_see_it, every_row, faults, imported, records

every_format = pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name
)


def assert_holds(found, expected, place="the inbox"):
    """Later releases may add fields, but change none."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for at, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, f"{place}[{at}]")
    else:
        assert found == expected, place


def assert_whole_and_alive(db, folder, clock):
    assert_holds(as_users_see_it(db), json.loads((folder / "expected.json").read_text()))
    stored = records((folder / "export.jsonl").read_text())
    threads = {each["subject"]: each for each in stored if each["record"] == "thread"}
    ids = {subject: thread["thread_id"] for subject, thread in threads.items()}
    with Team(db) as team:
        assert [each for each in upkeep.doctor(team.nobody).findings if each.status == "broken"] == []

        assert team.b.claim(ids["Claimed"], lease_seconds=90.5, idempotency_key="claim-1").replayed
        assert team.leader.broadcast(summary="Rebase first", idempotency_key="broadcast-1").replayed
        assert team.a.update(
            ids["In progress"], status="in_progress", summary="Half", idempotency_key="half"
        ).replayed

        with pytest.raises(LeaseConflict):
            team.a.done(ids["In progress"], lease_token="lease_other")
        with pytest.raises(UnreadMessages):
            team.a.done(ids["In progress"])
        done = team.a.done(ids["In progress"], lease_token=threads["In progress"]["lease_token"])
        assert done.event_id == stored[0]["last_event_id"] + 1
        assert team.a.done(ids["Lapsed"]).thread.status == "done"
        assert team.leader.reply(ids["Blocked"], summary="That one").question.summary == "Which?"

        team.b.done(team.b.claim(ids["Test it"]).thread.thread_id)
        assert team.thread(ids["Ship it"]).ready
        with pytest.raises(NoMatchingWork) as nothing:
            team["builder"].claim()
        assert nothing.value.details["reason"] == "dismissed"

        assert not team.thread(ids["Backing off"]).ready
        clock.advance(91)
        assert team.thread(ids["Backing off"]).ready
        assert team.thread(ids["Claimed"]).status == "pending"
    assert faults(db) == []


@every_format
def test_the_stored_database_opens(folder, sqlite_db, stored_clock):
    shutil.copyfile(folder / "inbox.db", sqlite_db)
    assert_whole_and_alive(sqlite_db, folder, stored_clock)


def restore(folder, postgres_db):
    schema = open_store(postgres_db).address.schema
    sql(postgres_db, (folder / "postgres.sql").read_bytes().replace(b"stored_inbox", schema.encode()))


@every_format
def test_the_stored_postgres_schema_opens(folder, postgres_db, stored_clock):
    restore(folder, postgres_db)
    assert_whole_and_alive(postgres_db, folder, stored_clock)


@every_format
def test_upgrading_and_importing_give_the_same_rows(folder, sqlite_db, postgres_db, tmp_path):
    shutil.copyfile(folder / "inbox.db", sqlite_db)
    restore(folder, postgres_db)
    imported(tmp_path / "imported.db", folder / "export.jsonl")
    assert every_row(sqlite_db) == every_row(postgres_db) == every_row(tmp_path / "imported.db")


@every_format
def test_stored_keys_and_plan_hashes_still_replay(folder, db, stored_clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported(db, folder / "keys.jsonl")
    before = every_row(db)["events"]
    replayed = keyed_writes(db, int(folder.name.removeprefix("format-")))
    assert [write for write, was in replayed.items() if not was] == []
    assert every_row(db)["events"] == before


def test_a_runner_of_the_first_release_is_known_by_its_name(db, stored_clock):
    """Its work goes back to its pool."""
    export = (FIXTURES / "format-1" / "keys.jsonl").read_bytes().replace(b'"claimer"', b'"runner-a1b2c3"')
    imported(db, io.BytesIO(export))
    with Team(db) as team:
        (thread,) = team.nobody.list(assigned_to="runner-a1b2c3").threads
        team.leader.cancel(thread.thread_id)
        assert team.leader.reopen(thread.thread_id).thread.pool == "claimed"


def test_imported_steps_go_on_where_they_stood(sample, team):
    ids = {each.subject: each.thread_id for each in team.nobody.list(limit=100).threads}
    assert team.thread(ids["Passed over"]).not_ready == "paths"
    assert team["critic"].claim(pool="critics").thread.thread_id == ids["In review"]
    assert team["critic"].approve(ids["In review"]).thread.step == "land"
    with pytest.raises(InvalidState, match="is being put on main"):
        team["planner"].cancel(ids["Landing"])
    returned = team.nobody.logs(ids["Returned"])
    assert (returned.text, returned.thread.round, returned.thread.usage.cost_usd) == ("…\n" * 2, 2, 0.5)
    assert [each.reason for each in team.nobody.status().pauses] == ["outage"]
    assert [
        each.summary for each in team["planner"].read().messages if each.thread_id == ids["Read ahead"]
    ] == ["Started"]


@every_format
def test_the_stored_export_imports(folder, db, stored_clock):
    assert imported(db, folder / "export.jsonl").warnings == []
    assert_whole_and_alive(db, folder, stored_clock)


def test_the_current_schema_has_a_fixture():
    assert (FIXTURES / f"format-{SCHEMA_VERSION}" / "inbox.db").is_file()


def test_the_fixture_holds_every_record_and_state():
    stored = records(SAMPLE.read_text())

    def seen(record, field):
        return [each[field] for each in stored if each["record"] == record]

    assert set(seen("thread", "status")) == set(STATUSES)
    assert set(seen("thread", "priority")) == set(PRIORITIES)
    assert set(seen("thread", "step")) == set(STEPS)
    assert set(seen("message", "kind")) == set(KINDS)
    assert stored[0]["pruned_through"] > 0
    for record, shape in RECORDS.items():
        for field, _, _ in shape.fields:
            assert field == "offset" or any(seen(record, field)), f"no {record} has a {field}"


def test_the_script_still_makes_a_sound_fixture(tmp_path, stored_clock):
    folder = tmp_path / "made"
    subprocess.run([sys.executable, ROOT / "scripts" / "make_fixtures.py", folder], check=True)
    assert_whole_and_alive(str(folder / "inbox.db"), folder, stored_clock)


def test_the_manual_lists_every_field_of_every_record():
    rows = (ROOT / "docs" / "upkeep.md").read_text().partition("## The export format")[2].splitlines()
    for record in records(SAMPLE.read_text()):
        row = next(row for row in rows if row.startswith(f"| `{record['record']}` |"))
        assert [field for field in record if field != "record" and f"`{field}`" not in row] == []


@every_format
def test_a_stored_database_has_the_fresh_schema_once_opened(folder, sqlite_team, tmp_path):
    """Fails if a migration was changed after its fixture was stored."""
    shutil.copyfile(folder / "inbox.db", tmp_path / "stored.db")
    query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with Team(str(tmp_path / "stored.db")) as stored:
        assert stored.sql(query) == sqlite_team.sql(query)
