"""Hot queries cost what they return. Steps of SQLite's virtual machine are counted, so nothing is timed."""

import contextlib
import re

import pytest
from evidence import SOAK

from inbox import NoMatchingWork
from inbox._store.sqlite.connection import Connection
from support import Team

HOT = {
    "send": lambda team, held: team.sent(),
    "fetch": lambda team, held: team.a.fetch(pool="p"),
    "fetch unread": lambda team, held: team.a.fetch(pool="p", unread=True),
    "fetch nothing ready": lambda team, held: team.b.fetch(),
    "claim": lambda team, held: team.a.claim(pool="p"),
    "claim nothing ready": lambda team, held: team.b.claim(),
    "update": lambda team, held: team.a.update(held, status="blocked", summary="s"),
    "reply": lambda team, held: team.leader.reply(held, summary="s"),
    "wait-reply": lambda team, held: team.a.wait_reply(held, timeout_seconds=0),
    "read": lambda team, held: team.a.read(timeout_seconds=0),
    "read again": lambda team, held: team.a.read(last=5),
    "list": lambda team, held: team.nobody.list(),
    "list by run": lambda team, held: team.nobody.list(run="r", status="pending"),
    "list by assignee": lambda team, held: team.nobody.list(assigned_to="worker-b"),
    "status": lambda team, held: team.a.status(),
    "watch": lambda team, held: team.a.watch(after_event=0, thread=held),
    "wait": lambda team, held: team.leader.wait(held, timeout_seconds=0),
    "done": lambda team, held: team.a.done(held, force=True),
}
BIG_TABLES = "threads|messages|events|thread_reads|dependencies|t|m|e|d|r"


def costs(folder, size):
    """Steps and full scans for each operation, with `size` threads in each of three backlogs."""
    steps, scans, current = dict.fromkeys(HOT, 0), set(), []
    real_all = Connection.all

    def step():
        steps[current[0]] += 1

    def explained(connection, sql, values=()):
        for row in connection.db.execute(f"EXPLAIN QUERY PLAN {sql}", values):
            # Scanning a partial index of the few open questions or lapses is what it is for.
            if re.match(rf"SCAN (TABLE )?({BIG_TABLES})\b(?!.*(messages_awaited|threads_lapsed))", row[3]):
                scans.add((current[0], row[3]))
        connection.db.set_progress_handler(step, 10)
        return real_all(connection, sql, values)

    with Team(str(folder / f"{size}.db")) as team:
        backlogs = ({"to": "worker-a"}, {"pool": "p"}, {"to": "worker-b", "depends_on": "0-0"})
        tasks = [
            {"key": f"{at}-{n}", "summary": "s", **each}
            for at, each in enumerate(backlogs)
            for n in range(size)
        ]
        held = team.a.claim(
            team.leader.plan({"run": "r", "tasks": tasks}).threads[1].thread_id
        ).thread.thread_id
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Connection, "all", explained)
            for name, operation in HOT.items():
                current[:] = [name]
                with contextlib.suppress(NoMatchingWork):
                    operation(team, held)
    return steps, scans


def test_hot_queries_use_indexes_and_do_not_grow_with_the_backlog(tmp_path):
    (small, _), (large, scans) = costs(tmp_path, 250), costs(tmp_path, 2000 if SOAK else 750)
    assert scans == set()
    assert min(small.values()) > 0
    assert {name: (small[name], large[name]) for name in HOT if large[name] > 1.2 * small[name] + 5} == {}


def question_and_answer(team, thread):
    team.a.update(thread, status="blocked", summary="Which?")
    team.leader.reply(thread, summary="That")
    team.a.wait_reply(thread)


def reply_to_no_question(team, thread):
    question_and_answer(team, thread)
    team.leader.reply(thread, summary="And another thing")


def update_without_reading(team, thread):
    team.leader.reply(thread, kind="progress", summary="News")
    team.a.update(thread, status="in_progress", summary="Busy")


@pytest.mark.parametrize("one_round", [question_and_answer, reply_to_no_question, update_without_reading])
def test_a_round_costs_the_same_however_many_came_before(sqlite_team, monkeypatch, one_round):
    thread, steps, real_all = sqlite_team.held(), [], Connection.all

    def counted(connection, sql, values=()):
        connection.db.set_progress_handler(lambda: steps.append(1), 10)
        return real_all(connection, sql, values)

    def cost_of_a_round():
        steps.clear()
        one_round(sqlite_team, thread)
        return len(steps)

    monkeypatch.setattr(Connection, "all", counted)
    rounds = [cost_of_a_round() for _ in range(120)]
    assert 0 < sum(rounds[-10:]) <= 1.1 * sum(rounds[25:35])
