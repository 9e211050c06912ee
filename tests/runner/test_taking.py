"""Which threads a runner takes, how many at once, and when it is through."""

import pytest

from support import eventually, until_asleep
from support.runner import counts, events, everywhere, start, until, until_status, work


def test_an_empty_queue_is_idle_at_once(team, cli):
    team.sent(to="worker-b")
    assert work(cli, "true") == {}


def test_it_waits_on_a_dependency_in_another_pool(team, cli):
    first = team.sent(pool="other")
    team.sent(pool="p", depends_on=first)
    runner = start(cli, "true", "--pool", "p", "--until-idle")
    until_asleep(team.db)
    team.b.done(team.b.claim(first).thread.thread_id)
    assert counts(runner) == {"done": 1}


def test_it_does_not_wait_on_what_can_never_start(team, cli):
    first = team.sent(pool="other")
    stuck = team.sent(pool="p", depends_on=team.sent(pool="p", depends_on=first))
    runner = start(cli, "true", "--pool", "p", "--until-idle")
    until_asleep(team.db)
    team.leader.cancel(first)
    assert counts(runner) == {}
    assert team.thread(stuck).status == "pending"


@pytest.mark.parametrize(("ending", "expected"), [("release", {"done": 1}), ("done", {})])
def test_it_waits_on_what_another_worker_holds(team, cli, ending, expected):
    thread = team.b.claim(team.sent(pool="p")).thread.thread_id
    runner = start(cli, "true", "--pool", "p", "--until-idle")
    until_asleep(team.db)
    getattr(team.b, ending)(thread)
    assert counts(runner) == expected


@everywhere
def test_it_shows_in_status_takes_new_work_and_ends_when_dismissed(team, cli):
    runner = cli.start("work", "--", "sh", "-c", until("go"), env={"INBOX_POOL": "p"})
    agents = eventually(lambda: team.leader.status().agents)
    thread = team.sent(pool="p")
    until_status(team, thread, "claimed")
    team.leader.dismiss(pool="p")
    (cli.folder / "go").touch()
    data = runner.answer().data
    assert (data["reason"], data["counts"]["done"]) == ("dismissed", 1)
    assert data["agent"] == agents[0].agent


def test_a_dismissed_runner_still_retries_its_own_failure(team, crew):
    thread = team.sent()
    runner = crew.start(f"{until('go')}; grep 'Attempt 2'", concurrency=2, until_idle=False)
    until_status(team, thread, "claimed")
    team.leader.dismiss(to="worker-a")
    (crew.folder / "go").touch()
    assert crew.counts(runner) == {"retried": 1, "done": 1}


def test_it_runs_as_many_at_once_as_it_may_and_no_more(team, cli):
    for _ in range(7):
        team.sent()
    script = "touch $INBOX_THREAD; until [ $(ls thr_* | wc -l) -ge 3 ]; do sleep 0.02; done"
    assert work(cli, script, "--concurrency", 3) == {"done": 7}
    held = most = 0
    for event in events(team):
        held += {"claimed": 1, "done": -1}.get(event.type, 0)
        most = max(most, held)
    assert most == 3


@pytest.mark.parametrize(
    "words",
    [
        ["--pool", "p"],
        ["--", "true"],
        ["--pool", "a b", "--", "true"],
        ["--pool", "p", "--", ""],
        *(
            ["--pool", "p", flag, value, "--", "true"]
            for flag, value in [
                ("--concurrency", 0),
                ("--task-timeout-seconds", 0),
                ("--task-timeout-seconds", "nan"),
                ("--lease-seconds", "inf"),
                ("--lease-seconds", 0.01),
                ("--brief", "yaml"),
            ]
        ),
    ],
)
def test_bad_input_takes_nothing(team, cli, words):
    thread = team.sent(pool="p")
    cli("work", *words).error(30, "invalid_input")
    assert len(events(team, thread)) == 1


def test_a_missing_database_is_not_found(cli):
    cli("work", "--pool", "p", "--", "true").error(40, "not_found")


def test_the_log_escapes_what_users_wrote(team, cli):
    team.sent(summary="red \x1b[31m")
    answer = start(cli, r"printf '\033[2J'", "--until-idle", json=False).answer()
    assert answer.stdout == "worker-a is idle: 1 done\n"
    assert "\x1b" not in answer.stderr and r"red \x1b[31m" in answer.stderr
