import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from inbox import NoMatchingWork, StorageError
from inbox._store.open import open_store
from inbox._store.postgres import channels
from inbox._store.postgres.pool import MOST_CONNECTIONS
from support import PATIENCE, InProcess, Team, eventually, until_asleep
from support.cluster import Bouncer, find_pgbouncer
from support.postgres import connect, listeners, with_options

SOON = PATIENCE / 2
OURS = "FROM pg_stat_activity WHERE application_name LIKE 'inbox%'"


def connections(cluster):
    return cluster.sql(f"SELECT COUNT(*) {OURS}")[0][0]


def test_many_waits_share_one_listener_and_few_connections(own_db, cluster, no_safety_poll):
    with Team(own_db) as team:
        claims = {f"w{n}": team.waiting(team[f"w{n}"].claim) for n in range(15)}
        assert listeners(own_db) == 1
        assert connections(cluster) <= MOST_CONNECTIONS + 1
        for agent, claim in claims.items():
            assert team.sent(to=agent) == claim.result(SOON).thread.thread_id
        eventually(lambda: listeners(own_db) == 0)
    eventually(lambda: connections(cluster) == 0)


def test_a_waiting_command_holds_one_connection(own_db, cluster, tmp_path):
    with InProcess(own_db, tmp_path) as cli:
        cli("init")
        waiter = cli.start("claim", "--agent", "worker-a", "--wait")
        until_asleep(own_db)
        eventually(lambda: connections(cluster) == 1)
        assert cli.sent() == waiter.answer().data["thread"]["thread_id"]


def test_only_those_concerned_wake(postgres_db):
    with Team(postgres_db) as team:
        store = open_store(postgres_db)
        mine, other = store.subscribe(["mail:worker-a"]), store.subscribe(["mail:worker-b"])
        team.sent()
        mine.sleep(10 * PATIENCE)
        assert not other.woken.is_set()
        team.sent(to="worker-b")
        team.sent()
        mine.sleep(10 * PATIENCE)
        assert other.woken.is_set()
        for each in (mine, other, store):
            each.close()


@pytest.mark.parametrize("waits", [2, 40], ids=["a lock for each topic", "more topics than locks"])
def test_a_write_notifies_only_where_someone_listens(postgres_db, waits):
    with Team(postgres_db) as team, closing(open_store(postgres_db)) as store, connect(postgres_db) as spy:
        mine = [store.subscribe([f"mail:w{n}"]) for n in range(waits)]
        keys = {agent: channels.key(store.address.schema, f"mail:{agent}") for agent in ("nobody", "w1")}
        for agent, key in keys.items():
            spy.execute(f'LISTEN "inbox:{key}"')
            team.sent(to=agent)
        first = next(spy.notifies(timeout=PATIENCE, stop_after=1))
        assert first.channel == f"inbox:{keys['w1' if waits == 2 else 'nobody']}"
        assert mine[1].woken.wait(PATIENCE)
        for each in mine:
            each.close()
        held = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = %s"
        eventually(lambda: not spy.execute(held, (key >> 32,)).fetchall(), "the locks to go")


@pytest.mark.parametrize("cause", ["backoff", "shortened lease"])
def test_what_falls_due_before_the_next_poll_is_noticed(postgres_db, no_safety_poll, cause, monkeypatch):
    monkeypatch.setattr("inbox._rules.mail.hold._FIRST_BACKOFF_SECONDS", 1)
    with Team(postgres_db) as team:
        thread = team.held(pool="crew")
        claim = team.waiting(team.b.claim, pool="crew", timeout_seconds=10 * PATIENCE)
        team.a.fail(thread, retry=True) if cause == "backoff" else team.a.renew(thread, lease_seconds=0.2)
        assert claim.result(PATIENCE).thread.thread_id == thread


def test_more_topics_than_a_notification_holds_wake_everyone(postgres_db, no_safety_poll):
    with Team(postgres_db) as team:
        claim = team.waiting(team.a.claim)
        tasks = [{"key": f"k{n}", "to": "worker-a", "summary": "s"} for n in range(1000)]
        team.leader.plan({"run": "r", "tasks": tasks})
        assert claim.result(SOON).thread.key == "k0"


def test_closing_ends_each_wait(postgres_db, no_safety_poll):
    with Team(postgres_db) as team:
        claims = {member: team.waiting(member.claim) for member in (team.a, team.b, team["c"])}
        for member in (team.b, team.a, team["c"]):
            member.close()
            with pytest.raises(NoMatchingWork, match="closed"):
                claims[member].result(SOON)


@pytest.mark.parametrize("outage", ["dropped", "fast", "immediate"])
def test_waiters_listen_again_after_an_outage(own_db, cluster, tmp_path, outage, no_safety_poll):
    with Team(own_db) as team, InProcess(own_db, tmp_path) as cli:
        thread = team.blocked()
        here = [team.waiting(team.a.wait_reply, thread), team.waiting(team.b.claim)]
        there = cli.start("wait-reply", "--thread", thread, "--after-event", 3)
        until_asleep(own_db, 2)
        if outage == "dropped":
            cluster.sql(f"SELECT pg_terminate_backend(pid, 10000) {OURS}")
        else:
            cluster.restart(outage)
        until_asleep(own_db, 2)
        team.leader.reply(thread, summary="Blue")
        assert here[0].result(SOON).message.summary == there.answer().data["message"]["summary"] == "Blue"
        assert team.sent(to="worker-b") == here[1].result(SOON).thread.thread_id


def test_a_wait_that_ends_while_the_server_is_away_says_so(own_db, cluster, monkeypatch):
    with Team(own_db) as team:
        claim = team.waiting(team.a.claim)
        cluster.stop()
        # Its time runs out only now, however long the server took to stop.
        monkeypatch.setattr(
            "inbox._core.wait.time", SimpleNamespace(monotonic=lambda: time.monotonic() + PATIENCE)
        )
        with pytest.raises(StorageError, match="cannot be reached"):
            claim.result()


@pytest.fixture
def bouncer(cluster):
    if not find_pgbouncer():
        pytest.skip("PgBouncer is not installed")
    with Bouncer(cluster) as bouncer:
        yield bouncer


def test_teams_work_behind_pgbouncer_and_leave_nothing_on_its_connections(bouncer, cluster, name):
    def work(worker):
        return [worker.done(worker.claim(pool="p", wait=True).thread.thread_id) for _ in range(10)]

    first, second = (with_options(bouncer.url, schema=f"{name}_{n}") for n in (1, 2))
    with Team(first) as team, Team(second) as other:
        workers = [team.in_background(work, team[f"w{n}"]) for n in range(4)]
        for _ in range(40):
            team.sent(pool="p")
            other.sent(pool="p")
        assert len({done.thread.thread_id for worker in workers for done in worker.result()}) == 40
        assert other.leader.status().counts["pending"] == 40
        traces = """SELECT current_setting('search_path'), current_setting('enable_seqscan'),
            (SELECT COUNT(*) FROM pg_prepared_statements), (SELECT COUNT(*) FROM pg_listening_channels())"""
        assert bouncer.sql(traces) == bouncer.sql(traces) == [('"$user", public', "on", 0, 0)]

        claim = team.waiting(team.a.claim)
        cluster.restart()
        with Team(with_options(cluster.url, schema=f"{name}_1")) as direct:
            assert direct.sent() == claim.result().thread.thread_id
