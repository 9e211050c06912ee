import os
import pty
import re
import shlex

import pytest

import inbox
from inbox._cli.parse import Line
from inbox._commands import all_commands

HOSTILE = "\x1b[2J\x07\x9b\u202e[bold red]x[/]\nthr_fake done"


@pytest.fixture
def cli(quick_sqlite_cli):
    return quick_sqlite_cli


def on_terminal(cli, *words, **env):
    ours, theirs = pty.openpty()
    process = cli.start(
        *words, json=False, stdout=theirs, stderr=theirs, env={"TERM": "xterm", "NO_COLOR": "", **env}
    )
    os.close(theirs)
    seen = b""
    try:
        while chunk := os.read(ours, 65536):
            seen += chunk
    except OSError:
        pass  # Linux reports the end of a terminal as an error
    os.close(ours)
    return process.wait(), seen.decode()


def test_a_write_answers_in_one_line_and_echoes_nothing(cli):
    thread = cli.held()
    answer = cli.text(
        "--agent", "worker-a", "done", "--thread", thread, "--summary", "Secret", "--body", "Secret"
    )
    assert re.fullmatch(rf"{thread} done @worker-a; result msg_\w+ to leader\n", answer.stdout)


def test_text_errors_go_to_stderr_with_what_they_carry(cli):
    thread = cli.held()
    cli("send", "--from", "leader", "--thread", thread, "--summary", "Change", "--body", "Use the other API")
    refused = cli.text("--agent", "worker-a", "done", "--thread", thread)
    assert (refused.code, refused.stdout) == (30, "")
    assert "Use the other API" in refused.stderr
    assert "hint: " in refused.stderr
    assert cli.text("--agent", "worker-a", "done", "--thread", thread).code == 0


def test_a_long_backlog_is_cut_and_says_so(cli, sqlite_team):
    tasks = [{"key": f"k{n}", "body": "x" * 50_000, "to": "worker-a"} for n in range(233)]
    sqlite_team.leader.plan({"run": "r", "tasks": tasks})
    fetched = cli("fetch", "--agent", "worker-a")
    assert (len(fetched.data["threads"]), fetched.data["more"]) == (20, True)
    assert len(fetched.raw) < 12_000
    lines = cli.text("fetch", "--agent", "worker-a").stdout.splitlines()
    assert (len(lines), "[k232]" in lines[0], lines[-1].startswith("more")) == (21, True, True)
    for command in ("claim", "read"):
        answer = cli.text(command, "--agent", "worker-a")
        assert len(answer.raw) < 25_000
        assert "[truncated" in answer.stdout


def test_users_text_cannot_drive_a_terminal_or_pose_as_a_line(cli):
    sent = cli(
        "send", "--from", "a", "--to", "b", "--summary", HOSTILE, "--body", HOSTILE + "!", "--run", "r"
    )
    thread = sent.data["thread"]["thread_id"]
    cli("--agent", "b", "claim"), cli("--agent", "b", "fail", "--thread", thread, "--summary", HOSTILE)
    for words in (
        *(["show", "--thread", thread], ["list"], ["list", "--graph"], ["status"], ["search", "bold"]),
        *(["watch", "--after-event", "0"], ["--agent", "a", "read", "--peek"], ["wait", "--run", "r"]),
    ):
        piped = cli.text(*words)
        _, coloured = on_terminal(cli, *words, COLUMNS="200")
        for output in (piped.stdout + piped.stderr, coloured):
            assert "[bold red]x[/]" in output, words
            assert not re.search(r"\x1b\[2J|[\x07\x9b\u202e]|^thr_fake", output, re.MULTILINE), words
        assert "\x1b" not in piped.stdout + piped.stderr


def test_colour_is_for_terminals_that_want_it(cli):
    cli.held()
    assert "\x1b[" in on_terminal(cli, "status")[1]
    assert "\x1b" not in on_terminal(cli, "status", NO_COLOR="1")[1]


def test_wait_shows_a_bar_on_a_terminal(cli):
    cli.sent("--run", "r")
    code, seen = on_terminal(cli, "wait", "--run", "r", "--timeout-seconds", "0.2")
    assert (code, "0/1" in seen) == (10, True)


def test_the_graph_is_a_tree_or_mermaid(cli, sqlite_team):
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    tasks = [{"key": key, "summary": 'x"]', "pool": "p", "depends_on": needs[key]} for key in needs]
    a, b, _, _ = (each.thread_id for each in sqlite_team.leader.plan({"run": "r", "tasks": tasks}).threads)
    tree = cli.text("list", "--run", "r", "--graph").stdout
    assert re.findall(r"(?m)^(.*)thr_\w+ \[(\w)\]", tree) == [
        ("", "a"),
        ("├─ ", "b"),
        ("└─ ", "c"),
        ("   └─ ", "d"),
    ]
    assert tree.endswith("(also after b)\n")
    mermaid = cli.text("list", "--run", "r", "--graph", "--mermaid").stdout
    assert (mermaid.count(" --> "), f"{a} --> {b}" in mermaid, 'x"]' in mermaid) == (4, True, False)


def test_the_help_shows_a_few_commands_and_how_to_see_all(cli):
    overview = cli.text("--help").stdout
    shown = [each.name for each in all_commands() if f"\n  {each.name} " in overview]
    assert {"run", "send", "claim"} <= {*shown} and len(shown) <= 16
    assert "inbox --help --all" in overview


def test_help_and_version(cli):
    overview = cli.text("--help", "--all").stdout
    assert all(f"\n  {command.name} " in overview for command in all_commands())
    assert "default: 1800" in cli.text("claim", "--help").stdout == cli.text("help", "claim").stdout
    assert cli.text("--version").stdout == f"inbox {inbox.__version__}\n"


def test_every_example_in_the_help_parses():
    for command in all_commands():
        assert command.examples, command.name
        for example in command.examples:
            if example.startswith("inbox ") and not re.search(r" [|<>&]+ ", example):
                line = Line(shlex.split(example)[1:])
                assert (line.problem, line.command) == (None, command), example
                line.complete()


@pytest.mark.parametrize(
    ("unit", "form", "encoding"), [("1\n", False, "utf-8"), ("\x7f", False, "utf-8"), ("я", True, "cp1252")]
)
def test_the_budget_holds_for_what_is_really_printed(cli, sqlite_team, unit, form, encoding):
    thread = sqlite_team.sent(body=unit * 100_000)
    for words in (["claim"], ["read"], ["done", "--thread", thread]):
        answer = cli("--agent", "worker-a", *words, json=form, env={"PYTHONIOENCODING": encoding})
        assert 5_000 < len(answer.stdout + answer.stderr) < 26_000
        sqlite_team.leader.send(thread=thread, summary="s", body=unit * 100_000)
