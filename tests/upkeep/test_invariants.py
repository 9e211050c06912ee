"""Each invariant is shown to catch its fault."""

import io

import pytest

from inbox._core.view import View
from inbox._store import WRITE
from inbox._upkeep import invariants
from inbox._upkeep.derived import DERIVED
from support.upkeep import every_row, exported, faults, imported, tamper


def thread(subject, change):
    return f"UPDATE threads SET {change} WHERE subject = '{subject}'"


def of(subject):
    return f"(SELECT thread_id FROM threads WHERE subject = '{subject}')"


COUNTERS = {
    "threads.dependencies": thread("Ship it", "dependencies = 5"),
    "threads.unfinished": thread("Ship it", "unfinished = 2"),
    "threads.failed_dependencies": thread("Ship it", "failed_dependencies = 1"),
    "threads.has_dependents": thread("Test it", "has_dependents = 0"),
    "threads.stage": thread("Cannot start", "stage = 'ready'"),
    "messages.unread": "UPDATE messages SET unread = 0 WHERE summary = 'Keep the old flag'",
    "messages.instruction": "UPDATE messages SET instruction = 1 WHERE summary = 'Three'",
    "messages.artifacts": "UPDATE messages SET artifacts = 0",
    "messages.answered": "UPDATE messages SET answered = 0",
    "recipients.open_threads": "UPDATE recipients SET open_threads = 0 WHERE name = 'worker-b'",
    "recipients.unread": "UPDATE recipients SET unread = 99 WHERE name = 'leader'",
    **{
        f"inbox_state.{each.column}": f"UPDATE inbox_state SET {each.column} = 99"
        for each in DERIVED
        if each.table == "inbox_state"
    },
}
RULES = {
    "lease is not that of its latest claim": thread("Claimed", "assigned_to = 'worker-a'"),
    "does not point at its latest claim": thread("Lapsed", "claim_event_id = NULL"),
    "a lease outlives its claim": thread("Backing off", "lease_token = 'lease_x'"),
    "no attempt left": thread("Lapsed", "attempts = 3"),
    "neither an assignee nor a pool": thread("Fails", "assigned_to = NULL"),
    "at a step that it does not have": thread("Claimed", "step = 'review'"),
    "was handed in lacks": thread("In review", "handin_event_id = seq"),
    "reviewed by its author": thread("Returned", "step = 'review'"),
    "the approval that it needs": thread("Landing", "review_queue = 'pool:critics'"),
    "done before its commit landed": thread("Landed", "landed_commit = NULL"),
    "holds paths that it should": thread("Untidy", "holds_paths = 1"),
    "an attempt is not that of a claim": "UPDATE attempts SET thread_id = 'thr_x'",
    "a log belongs to no thread": "UPDATE logs SET thread_id = 'thr_x'",
    "a task or a finding belongs to no thread": "UPDATE findings SET thread_id = 'thr_x'",
    "one of them is missing": "DELETE FROM checks",
    "does not begin with its task": "UPDATE messages SET kind = 'control' WHERE summary = 'Fails'",
    "disagrees with its latest event": thread("Claimed", "stage = 'in_progress'"),
    "does not point at its latest message": thread("Fails", "latest_message_id = 'msg_x'"),
    "lacks the message that closed it": thread("Fails", "result_event_id = seq"),
    "lacks the question": thread("Blocked", "question_event_id = seq"),
    "forbidden move, such as claiming a held": "UPDATE events SET type = 'claimed' WHERE type = 'progress'",
    "or reviving a closed one": "UPDATE events SET type = 'message' WHERE type = 'reopened'",
    "an event lacks its message": "DELETE FROM messages WHERE summary = 'Half'",
    "disagrees with its event": "UPDATE messages SET from_agent = 'x' WHERE summary = 'Half'",
    "replies to nothing": "UPDATE messages SET in_reply_to = 'msg_x' WHERE summary = 'Three'",
    "is no open question": "UPDATE messages SET awaited = 1 WHERE summary = 'Which limit?'",
    "an open question is not awaited": "UPDATE messages SET awaited = 0",
    "a read cursor": "UPDATE thread_reads SET last_read_message_id = 'msg_x'",
    "with open threads is not on record": "DELETE FROM recipients WHERE name = 'worker-b'",
    "with unread mail is not on record": "DELETE FROM recipients WHERE name = 'leader'",
    "of another size": "UPDATE artifacts SET size = size + 1",
    "belong to no artifact": "DELETE FROM artifacts WHERE path = 'empty'",
    "an idempotency key": "UPDATE idempotency_keys SET event_id = 1",
    "would be used again": "UPDATE inbox_state SET last_event_id = last_event_id - 1",
    "were not pruned": "DELETE FROM events WHERE type = 'dismissed'",
    "in a cycle": f"INSERT INTO dependencies VALUES ({of('Build it')}, {of('Ship it')}, 0, 0)",
}


class Undo(Exception):
    pass


def faults_after(team, statement):
    def look(tx):
        tx.run(statement)
        raise Undo(invariants.violations(View(tx, None)))

    with pytest.raises(Undo) as undone:
        team.nobody._context.store.transact(WRITE, look)
    return "\n".join(undone.value.args[0])


def test_each_fault_is_caught(sample, team):
    assert faults(sample) == []
    for said, statement in RULES.items():
        assert said in faults_after(team, statement)
    for column, statement in COUNTERS.items():
        assert f"{column} is wrong" in faults_after(team, statement)


def test_each_invariant_has_a_case_above():
    assert set(COUNTERS) == {f"{each.table}.{each.column}" for each in DERIVED}
    assert [rule for rule in invariants._RULES if not any(said in rule for said in RULES)] == []


def test_export_and_import_mend_every_counter(sample, tmp_path):
    sound = every_row(sample)
    tamper(sample, *COUNTERS.values())
    imported(tmp_path / "mended.db", io.BytesIO(exported(sample)))
    assert every_row(tmp_path / "mended.db") == sound


def test_a_long_chain_written_backwards_is_sound_and_imports_as_stuck(team, tmp_path, monkeypatch):
    monkeypatch.setattr(invariants, "_PAGE", 7)
    tasks = [{"key": f"t{n}", "summary": "x", "pool": "p", "depends_on": [f"t{n + 1}"]} for n in range(50)]
    threads = team.leader.plan(
        {"run": "r", "tasks": [*tasks, {"key": "t50", "summary": "x", "pool": "p"}]}
    ).threads
    team.leader.cancel(threads[-1].thread_id)
    imported(tmp_path / "copy.db", io.BytesIO(exported(team.db)))
    assert every_row(tmp_path / "copy.db") == every_row(team.db)
    closing = f"INSERT INTO dependencies VALUES ('{threads[-1].thread_id}', '{threads[0].thread_id}', 0, 0)"
    assert "in a cycle" in faults_after(team, closing)
