"""Instructions, questions and answers that come while the command runs."""

import pytest

from support import eventually
from support.runner import counts, everywhere, last, start, story, until, until_status, work

FIRST_RUN = f"cat > brief.md; echo run >> runs; {until('go')}"


def runs(cli):
    return len((cli.folder / "runs").read_text().split())


def instructed(team, cli, script):
    thread = team.sent(max_attempts=1)
    runner = start(cli, f"{FIRST_RUN}; {script}", "--until-idle")
    eventually((cli.folder / "runs").exists)
    team.leader.send(thread=thread, summary="Use tabs")
    (cli.folder / "go").touch()
    assert counts(runner) == {"done": 1}
    assert team.thread(thread).attempts == 1
    return thread


@pytest.mark.parametrize("script", ["grep 'Use tabs' brief.md || echo stale", "grep 'Use tabs' brief.md"])
def test_an_unseen_instruction_means_another_run_at_no_cost(team, cli, script):
    thread = instructed(team, cli, script)
    assert runs(cli) == 2 and last(team, thread).body == "Use tabs\n"
    assert "## Just in" in (cli.folder / "brief.md").read_text()


@pytest.mark.parametrize("script", ["inbox read", "inbox show --thread $INBOX_THREAD --unread --mark-read"])
def test_an_instruction_that_the_command_saw_does_not(team, cli, script):
    thread = instructed(team, cli, script)
    assert runs(cli) == 1 and "Use tabs" in last(team, thread).body


def test_an_instruction_ends_the_commands_wait_and_leaves_its_question_open(team, cli, crew):
    thread = team.sent(max_attempts=1)
    runner = crew.start("echo run >> runs; inbox ask --summary Which? >> heard")
    until_status(team, thread, "blocked")
    team.leader.send(thread=thread, summary="Use tabs")
    crew.until_said("waits for the answer")
    assert runs(cli) == 1 and "Use tabs" in (cli.folder / "heard").read_text()
    team.leader.reply(thread, summary="The blue one")
    assert crew.counts(runner) == {"done": 1}
    assert runs(cli) == 2 and "The blue one" in (cli.folder / "heard").read_text()


def test_an_instruction_from_before_the_claim_is_in_the_first_brief(team, cli):
    thread = team.sent(pool="p")
    team.leader.send(thread=thread, summary="Use tabs")
    work(cli, "echo run >> runs; grep 'Use tabs'", "--pool", "p")
    assert runs(cli) == 1 and team.thread(thread).status == "done"


def test_the_command_asks_and_is_answered(team, cli):
    thread = team.sent()
    runner = start(cli, "inbox ask --summary Which?", "--until-idle")
    assert team.leader.read(wait=True).messages[0].summary == "Which?"
    team.leader.reply(thread, summary="The blue one")
    assert counts(runner) == {"done": 1}
    assert "The blue one" in last(team, thread).body


@everywhere
def test_when_ask_gives_up_the_runner_waits_for_the_answer(team, cli):
    thread = team.sent(max_attempts=1)
    runner = start(cli, "echo run >> runs; inbox ask --summary Which? --timeout-seconds 0", "--until-idle")
    assert any(b"waits for the answer" in line for line in runner.stderr)
    assert team.thread(thread).status == "blocked"
    team.leader.reply(thread, summary="The blue one")
    assert counts(runner) == {"done": 1}
    assert runs(cli) == 2 and "The blue one" in last(team, thread).body
    assert story(team, thread).count("blocked") == 1


def test_a_failure_withdraws_the_question(team, crew):
    team.sent(max_attempts=1)
    assert crew.work("inbox update --status blocked --summary Which?; exit 1") == {"failed": 1}
    assert "question" not in [each.reason for each in team.leader.status().attention]


def test_an_answer_that_the_command_never_saw_means_another_run(team, cli):
    thread = team.sent()
    script = f"grep blue && exit; inbox update --status blocked --summary Which?; {until('go')}"
    runner = start(cli, script, "--until-idle")
    until_status(team, thread, "blocked")
    team.leader.reply(thread, summary="The blue one")
    (cli.folder / "go").touch()
    assert counts(runner) == {"done": 1}
    assert last(team, thread).body == "The blue one\n"


def test_a_script_that_runs_again_gets_past_its_answered_questions(team, cli):
    thread = team.sent(max_attempts=1)
    script = "set -e; for each in One Two One; do inbox ask --summary $each --timeout-seconds 0; done"
    runner = start(cli, script, "--until-idle")
    for number, question in enumerate(["One", "Two", "One"]):
        assert any(b"waits for the answer" in line for line in runner.stderr)
        assert team.leader.reply(thread, summary=f"Answer {number}").question.summary == question
    assert counts(runner) == {"done": 1}
    assert story(team, thread).count("blocked") == 3
    assert [line[-8:] for line in last(team, thread).body.splitlines()] == [f"Answer {n}" for n in range(3)]
