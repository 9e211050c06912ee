"""A runner whose database goes away for a while."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from inbox._api.session import Session
from inbox._crew.settings import Settings
from inbox._crew.work.runner import Runner
from inbox._exec.process import Process
from inbox._input.config import Worker
from inbox._store.postgres.errors import in_doubt
from support import Team, eventually
from support.brisk import Brisk
from support.cluster import Cluster
from support.postgres import require_binaries, with_options
from support.runner import LINGER, counts, last, lingering, start, story, until, until_gone

PASSWORD = "correct-horse"


@pytest.fixture(scope="module")
def cluster():
    require_binaries()
    with Cluster() as cluster:
        cluster.sql(f"CREATE ROLE crew LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        yield cluster


@pytest.fixture
def served(cluster, tmp_path):
    url = cluster.url.replace("postgres@", f"crew:{PASSWORD}@")
    db = with_options(url, schema=tmp_path.name.lower().replace("-", "_"))
    with Team(db) as team, Brisk(db, tmp_path) as cli:
        yield team, cli
        if cluster.process is None:
            cluster.start()


def until_logged(runner, words):
    assert any(words in line for line in runner.stderr)


def test_a_result_waits_for_the_server_and_the_runner_carries_on(cluster, served):
    team, cli = served
    first = team.sent()
    second = team.sent(depends_on=first)
    runner = start(cli, f"echo $$ > pid; mv pid pids; {until('go')}; echo kept", "--until-idle")
    pids = lingering(cli.folder)
    cluster.stop("immediate")
    (cli.folder / "go").touch()
    until_gone(pids)
    until_logged(runner, b"waiting for the database")
    cluster.start()
    assert counts(runner) == {"done": 2}
    assert story(team, first) == ["claimed", "done"]
    assert [last(team, each).body for each in (first, second)] == ["kept\n"] * 2


def test_an_idle_runner_and_a_busy_one_ride_out_a_restart(cluster, served):
    team, cli = served
    thread = team.sent()
    runner = start(cli, f"grep quick || {{ {LINGER}; }}", "--concurrency", 2)
    pids = lingering(cli.folder)
    cluster.restart()
    team.leader.wait(team.sent(summary="quick"))
    assert story(team, thread) == ["claimed"]
    team.leader.cancel(thread)
    until_gone(pids)
    team.leader.dismiss(to="worker-a")
    assert counts(runner) == {"done": 1, "lost": 1}


def test_a_command_does_not_outlive_a_lease_that_cannot_be_renewed(cluster, served):
    team, cli = served
    thread = team.sent()
    runner = start(cli, f"test -e again || {{ {LINGER}; }}", "--lease-seconds", 3, "--until-idle")
    pids = lingering(cli.folder)
    (cli.folder / "again").touch()
    cluster.stop()
    until_gone(pids)
    cluster.start()
    assert counts(runner)["done"] == 1
    # It was the runner that was cut off, so the thread loses no attempt.
    assert (story(team, thread).count("claimed"), team.thread(thread).attempts) == (2, 1)


def test_stopping_during_an_outage_keeps_the_result_in_a_file(cluster, served):
    team, cli = served
    team.sent()
    script = f"echo $$ > pid; mv pid pids; {until('go')}; echo kept"
    runner = start(cli, script, env={"TMPDIR": str(cli.folder)})
    (pid,) = lingering(cli.folder)
    cluster.stop()
    (cli.folder / "go").touch()
    # Reaped, not just ended: only then does the runner know that there is a result.
    eventually(lambda: subprocess.run(["ps", "-p", str(pid)], capture_output=True).returncode)
    until_logged(runner, b"waiting for the database")
    runner.send_signal(signal.SIGTERM)
    runner.send_signal(signal.SIGINT)
    answer = runner.answer()
    answer.error(50, "storage_error")
    assert Path(re.search(r"kept in (.*)", answer.stderr)[1]).read_text() == "kept\n"
    assert PASSWORD not in answer.stdout + answer.stderr


def test_only_the_commands_environment_has_the_password(served):
    team, cli = served
    thread = team.sent()
    answer = start(cli, "cat; echo $INBOX_DB | tee seen", "--until-idle").answer()
    assert PASSWORD in (cli.folder / "seen").read_text()
    body = last(team, thread).body
    assert team.leader.db in body and PASSWORD not in body + answer.stdout + answer.stderr


@pytest.mark.parametrize(("script", "ending"), [("echo fine", "done"), ("exit 1", "failed")])
def test_a_write_in_doubt_is_made_once(db, team, monkeypatch, script, ending):
    thread, doubted = team.sent(max_attempts=1), []

    def doubting(method):
        def call(*arguments, **keywords):
            result = method(*arguments, **keywords)
            if method in doubted:
                return result
            doubted.append(method)
            raise in_doubt("the server")

        return call

    for name in ("claim", "conclude", "fail"):
        monkeypatch.setattr(Session, name, doubting(getattr(Session, name)))
    settings = Settings(worker=Worker(command=("sh", "-c", script)), until_idle=True)
    runner = Runner(team.a, settings, print, "worker-a")
    runner.start()
    runner.wait()
    assert (runner.fault, runner.counts[ending], len(doubted)) == (None, 1, 2)
    assert story(team, thread) == ["claimed", ending]


def test_a_command_that_has_exited_keeps_its_result_before_it_is_reaped(team, monkeypatch):
    thread = team.sent()
    settings = Settings(worker=Worker(command=("echo", "precious")), until_idle=True)
    runner = Runner(team.a, settings, print, "worker-a")

    def stop_instead(run):
        until_gone([run._process.pid])
        runner.stop()

    monkeypatch.setattr(Process, "_reap", stop_instead)
    runner.start()
    runner.wait()
    assert last(team, thread).body == "precious\n"
