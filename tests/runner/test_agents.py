"""The runner with a coding agent: its result, its session, its usage and the budget."""

import json
import re

import pytest

from inbox import InvalidInput
from inbox._crew.presets import PRESETS
from support import eventually, git
from support.presets import COST
from support.runner import LINGER, everywhere, last, until, until_status

# The start of a recording, up to the agent's first reply.
BEGIN = "head -2 $here/stdout-$n"


def tokens(usage):
    return usage.input_tokens, usage.cached_tokens, usage.output_tokens


def resumed(replay):
    return [bool(re.search(r"(--| )resume[ =]|--session[ =]", each)) for each in replay.given("words")]


@pytest.mark.parametrize("name", PRESETS)
def test_an_agent_works_is_resumed_with_only_the_news_and_is_counted(team, crew, replay, name):
    replay.plays(name, "work", "resumed")
    thread = team.sent(summary="Greet", body="In a file", run="r")
    assert crew.work(with_agent=name) == {"done": 1}
    assert last(team, thread).body == "Wrote the greeting.\nÉt voilà."
    team.leader.reopen(thread, summary="Louder")
    assert crew.work(with_agent=name) == {"done": 1}

    first, second = replay.given("brief")
    assert "In a file" in first and "In a file" not in second and second.count("Louder") == 1
    assert resumed(replay) == [False, True]
    logs = team.leader.logs(thread)
    assert "$ echo hello | tee greeting.txt\n  hello\n" in logs.text and "{" not in logs.text
    assert [tokens(each.usage) for each in logs.attempts] == [(200, 80, 20), (100, 40, 10)]
    usage = team.leader.report(run="r").usage
    assert usage == team.thread(thread).usage and tokens(usage) == (300, 120, 30) and usage.seconds > 0
    assert usage.cost_usd == (pytest.approx(3 * COST[name]) if name in COST else None)


def test_a_copied_secret_that_is_a_plain_name_is_withheld_and_spoils_no_event(team, crew, shop, replay):
    (shop.root / ".env").write_text("COOKIE=session_id\nKEY=greeting.txt\n")
    replay.plays("claude", "work", "resumed")
    thread = team.sent()
    assert crew.work(with_agent="claude", worktree=True, copy=[".env"]) == {"done": 1}
    team.leader.reopen(thread, summary="Louder")
    assert crew.work(with_agent="claude", worktree=True, copy=[".env"]) == {"done": 1}
    assert resumed(replay) == [False, True] and "| tee [withheld]" in team.leader.logs(thread).text


@everywhere
def test_an_agent_that_ends_its_turn_on_a_question_gets_the_answer(team, crew, replay):
    replay.plays("claude", ("work", "inbox ask --summary Which? --timeout-seconds 0 >&2"), "resumed")
    thread = team.sent(body="In a file", max_attempts=1)
    runner = crew.start(with_agent="claude", budget_tokens=10_000)
    crew.until_said("waits for the answer")
    team.leader.reply(thread, summary="Blue")
    assert crew.counts(runner) == {"done": 1}
    assert "Blue" in replay.given("brief")[1] and "In a file" not in replay.given("brief")[1]
    assert (last(team, thread).body, tokens(team.thread(thread).usage)) == ("Still here.", (300, 120, 30))


def test_a_session_that_is_gone_costs_no_attempt(team, crew, replay):
    replay.plays("claude", "work", "unknown", ("work", "touch fixed"))
    thread = team.sent(body="In a file", max_attempts=3)
    assert crew.work(with_agent="claude", check="ls fixed") == {"retried": 1, "done": 1}
    assert resumed(replay) == [False, True, False]
    _, short, whole = replay.given("brief")
    assert "The check failed" in short and "In a file" not in short
    assert "The check failed" in whole and "In a file" in whole
    assert team.thread(thread).attempts == 2


def test_a_session_is_stored_while_the_agent_still_runs(team, crew, replay):
    replay.plays("claude", ("work", f"{BEGIN}; {LINGER}"), "resumed")
    thread = team.sent()
    runner = crew.start(with_agent="claude")
    eventually(lambda: team.sql("SELECT 1 FROM attempts WHERE session IS NOT NULL"))
    assert tokens(team.thread(thread).usage) == (100, 40, 10)
    runner.stop()
    assert crew.counts(runner) == {"released": 1}
    assert crew.work(with_agent="claude") == {"done": 1} and resumed(replay) == [False, True]


@pytest.mark.parametrize(
    ("name", "error"),
    [("claude", "login"), ("codex", "overloaded"), ("gemini", "cap"), ("opencode", "limited")],
)
def test_a_providers_error_spends_no_attempt(team, crew, replay, name, error):
    replay.plays(name, error, "work")
    thread = team.sent(pool="p", max_attempts=1)
    runner = crew.start(with_agent=name, pool="p")
    assert eventually(lambda: team.leader.status().pauses)[0].reason == "outage"
    assert team.thread(thread).attempts == 0
    team.leader.resume(pool="p")
    assert crew.counts(runner) == {"released": 1, "done": 1}


def test_the_runner_waits_until_the_stated_reset(team, crew, replay):
    in_two_hours = 'sed -i "s/\\"resetsAt\\":[0-9]*/\\"resetsAt\\":$(($(date +%s) + 7210))/g" $here/stdout-$n'
    replay.plays("claude", ("limited", in_two_hours))
    team.sent()
    crew.start(with_agent="claude")
    crew.until_said("tries again in 2h.")


@everywhere
@pytest.mark.parametrize("budget", [{"budget_tokens": 400}, {"budget_usd": 3.5 * COST["claude"]}], ids=list)
def test_a_budget_stops_new_attempts_even_after_a_restart(team, crew, replay, budget):
    replay.plays("claude", *["work"] * 4)
    threads = [team.sent(pool="p", run="r") for _ in range(4)]
    for expected in ({"done": 2}, {}):
        runner = crew.start(with_agent="claude", pool="p", **budget)
        assert (crew.counts(runner), runner.reason) == (expected, "budget")
    assert [team.thread(each).status for each in threads] == ["done", "done", "pending", "pending"]
    assert sum("budget is spent" in each.summary for each in team.leader.read().messages) == 1
    assert [each.reason for each in team.leader.status().pauses] == ["budget"]
    assert crew.work(with_agent="claude", pool="p") == {"done": 2} and not team.leader.status().pauses


def test_a_budget_of_tokens_ends_a_running_agent(team, crew, replay, monkeypatch):
    monkeypatch.setattr("inbox._crew.work.execution.GRACE_SECONDS", 0)
    replay.plays("claude", ("work", f"{BEGIN}; {until('never')}"))
    thread = team.sent()
    assert crew.work(with_agent="claude", budget_tokens=50) == {"released": 1}
    assert (team.thread(thread).attempts, tokens(team.thread(thread).usage)) == (0, (100, 40, 10))


def test_agents_that_run_at_once_share_the_dollars(team, crew, replay):
    def capped(total):
        result = {"type": "result", "subtype": "error_max_budget_usd", "is_error": True}
        return "work", f"{BEGIN}; echo '{json.dumps({**result, 'total_cost_usd': total})}'; exit 1"

    replay.plays("claude", capped(6), capped(10))
    thread = team.sent(max_attempts=1)
    assert crew.work(with_agent="claude", budget_usd=10, concurrency=2) == {"released": 1}
    assert "--max-budget-usd 5.0" in replay.given("words")[0] and resumed(replay) == [False, True]
    assert team.thread(thread).status == "pending"


@pytest.mark.parametrize(
    "options",
    [
        {"with_agent": "codex", "budget_usd": 1},
        {"command": ["true"], "budget_usd": 1},
        {"command": ["true"], "budget_tokens": 1},
    ],
)
def test_a_budget_that_could_not_be_kept_is_refused(crew, options):
    with pytest.raises(InvalidInput, match="reports no"):
        crew.start(**options)


def test_what_a_sandbox_leaves_is_not_committed(team, crew, shop, replay):
    replay.plays("claude", ("work", "touch new .bashrc; chmod 444 .bashrc"))
    thread = team.sent(reviewer="leader")
    crew.start(with_agent="claude", worktree=True)
    eventually(lambda: team.thread(thread).step == "review")
    assert git(shop.root, "diff", "--name-only", "main", team.thread(thread).commit) == "new"


@pytest.mark.parametrize("is_source", [True, False])
def test_an_agent_is_told_once_of_new_files_that_git_ignores(team, crew, shop, replay, is_source):
    (shop.root / ".git/info/exclude").write_text("lib/\n")
    write = "mkdir -p src/lib; echo code | tee src/lib/util.js > app.js; inbox done 'Wrote it all' >&2"
    replay.plays("claude", ("work", write), ("resumed", "git add -f src/lib" * is_source))
    thread = team.sent(max_attempts=1)
    assert crew.work(with_agent="claude", worktree=True) == {"done": 1}
    assert ("src/lib/util.js" in last(team, thread).changes.paths) == is_source
    assert "Git ignores src/lib/" in replay.given("brief")[1] and last(team, thread).summary == "Wrote it all"


def test_but_not_once_the_budget_is_spent(team, crew, shop, replay):
    (shop.root / ".git/info/exclude").write_text("*.db\n")
    replay.plays("claude", ("work", "touch app.js; echo rows > local.db"))
    team.sent(pool="p", run="r")
    assert crew.work(with_agent="claude", worktree=True, pool="p", budget_usd=COST["claude"]) == {"done": 1}


def test_outside_git_an_agent_without_a_sandbox_of_its_own_is_refused(crew, replay, monkeypatch):
    monkeypatch.setenv("INBOX_SANDBOX", "on")
    replay.plays("gemini", "work")
    with pytest.raises(InvalidInput, match="no sandbox of its own"):
        crew.start(with_agent="gemini").try_out()
    crew.start(with_agent="gemini", no_sandbox=True).try_out()


def test_a_hook_that_names_the_inbox_still_goes_through_the_runner(team, crew, replay, tmp_path):
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"})
    replay.plays("claude", ("work", f"echo '{event}' | inbox hook --db $OUT/hidden.db > $OUT/said"))
    thread = team.sent()
    assert crew.work(with_agent="claude") == {"done": 1}
    assert thread in (tmp_path / "said").read_text()


def test_an_agents_own_failure_stands(team, crew, replay):
    replay.plays("claude", ("work", "inbox fail --summary 'I cannot do this' >&2"))
    thread = team.sent()
    crew.start(with_agent="claude")
    until_status(team, thread, "failed")
    eventually(lambda: getattr(team.thread(thread).usage, "cost_usd", None))


def test_a_dry_run_prints_the_command_line_and_what_the_file_gave(team, cli):
    (cli.folder / "inbox.toml").write_text('check = "make test"\n[pools.p]\nagent = "codex"\n')
    thread = team.sent(pool="p")
    answer = cli.text("work", "--pool", "p", "--dry-run")
    assert answer.stdout.startswith("codex exec ") and "gives the check: make test" in answer.stderr
    words = cli("work", "--with", "claude", "--dry-run", "--", "--model", "small").data["command"]
    assert (words[0], words[-2:], team.thread(thread).attempts) == ("claude", ["--model", "small"], 0)
