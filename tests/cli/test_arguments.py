import base64
import inspect
import json

import pytest

import inbox
from inbox import Inbox
from inbox._commands import all_commands
from inbox._commands.options import CONTENT
from support.lease import runners_lease, variables

BODY = "---\n`ls` $(ls) 'a' \"b\" ✓完成😀\r\n"


@pytest.fixture
def cli(quick_sqlite_cli):
    return quick_sqlite_cli


@pytest.mark.parametrize(
    ("words", "command", "hint"),
    [
        (["bogus"], "bogus", "inbox --help"),
        (["clam"], "clam", "Did you mean claim?"),
        (["wait_reply"], "wait_reply", "Did you mean wait-reply?"),
        ([], None, "inbox --help"),
        (["fetch", "--limit", "x"], "fetch", "whole number"),
        (["fetch", "--limit", "0"], "fetch", "from 1"),
        (["fetch", "--lim", "1"], "fetch", "Did you mean --limit?"),
        (["fetch", "--limit"], "fetch", "--limit N"),
        (["fetch", "--status", "blokced"], "fetch", "Did you mean blocked?"),
        (["fetch", "--unread=yes"], "fetch", "--unread"),
        (["update", "--status", "blocked"], "update", "inbox update retries"),
        (["update", "--thread", "t", "--status", "done"], "update", "inbox done --thread t"),
        (["reply", "thr_x", "two", "words"], "reply", "quotes"),
        (["retry"], "retry", "Did you mean reopen?"),
        (["cancel"], "cancel", "--thread"),
        (["watch", "--timeout", "1"], "watch", "--timeout-seconds"),
        (["watch", "--timeout-seconds", "nan"], "watch", "inf"),
        (["claim", "--lease-seconds", "-1"], "claim", "more than 0"),
        (["send", "--to", "a", "--to", "b"], "send", "one --to"),
        (["send", "--to", "a", "--summary", "s", "--payload-json", "{question:x}"], "send", "quoting"),
        (["send", "--to", "a", "--body", "-"], "send", "Pipe"),
        (["send", "--to", "a", "--body", "-", "--payload-file", "-"], "send", "file"),
        (["send", "--to", "a", "--summary", "\udcff"], "send", "UTF-8"),
        (["--db", "mysql://u:secret@h/d", "list"], "list", "postgresql://"),
    ],
)
def test_usage_errors_are_one_json_line_with_a_hint(cli, tmp_path, words, command, hint):
    answer = cli("--agent", "a", *words)
    assert hint in answer.error(30, "invalid_input")["hint"]
    assert (answer.json["command"], answer.stderr) == (command, "")
    assert "secret" not in answer.stdout
    assert list(tmp_path.iterdir()) == []


def test_global_flags_work_on_either_side_and_values_may_start_with_a_dash(cli):
    sent = cli.text(
        "send", "--summary", "--json", "--to=w", "--body=-x", "--agent", "other", "--from", "me", "--json"
    )
    message = sent.data["message"]
    assert (message["summary"], message["body"], message["from_agent"]) == ("--json", "-x", "me")
    cli.text("bogus", "--json").error(30, "invalid_input")


def test_a_write_needs_an_agent(cli):
    assert "INBOX_AGENT" in cli("send", "--to", "w", "--summary", "s").error(30, "invalid_input")["hint"]


def test_a_body_arrives_exactly_by_flag_file_and_stdin(sqlite_cli, tmp_path):
    (tmp_path / "body").write_bytes(BODY.encode("utf-16"))
    for source in (("--body", BODY), ("--body-file", "body"), ("--body", "-"), ("--body-file", "-")):
        sent = sqlite_cli("send", "--from", "a", "--to", "b", *source, stdin=BODY.encode("utf-8-sig"))
        assert sent.data["message"]["body"] == BODY


@pytest.mark.parametrize("encoding", ["gbk", "cp1252", "ascii"])
def test_output_survives_a_narrow_encoding(cli, encoding):
    thread, env = cli.sent("--body", "✓完成😀"), {"PYTHONIOENCODING": encoding}
    shown = json.loads(cli("show", "--thread", thread, env=env).raw.decode("ascii"))
    assert shown["data"]["messages"][0]["body"] == "✓完成😀"
    assert "\\U0001f600" in cli.text("show", "--thread", thread, env=env).raw.decode(encoding)


def test_the_environment_gives_defaults(cli):
    other = cli.held()
    cli("send", "--from", "leader", "--pool", "q", "--summary", "s")
    env = {"INBOX_AGENT": "worker-a", "INBOX_POOL": "p,q"}
    claim = cli("claim", env=env).data
    env |= {"INBOX_THREAD": claim["thread"]["thread_id"], "INBOX_LEASE_TOKEN": "lease_stale"}
    cli("renew", env=env).error(20, "lease_conflict")
    assert cli("renew", "--thread", other, env=env).data["thread"]["thread_id"] == other
    assert cli("done", env={**env, "INBOX_LEASE_TOKEN": claim["lease"]["lease_token"]}).data["unread"] == 0
    cli("cancel", env=env).error(30, "invalid_input")


def test_a_question_of_one_word_is_not_taken_for_a_thread(cli):
    env = {"INBOX_AGENT": "worker-a", "INBOX_THREAD": cli.held()}
    cli("ask", "Which?", "--timeout-seconds", "0", env=env).error(10, "no_matching_work")


def test_an_artifact_comes_back_on_stdout_in_json_and_in_a_file(sqlite_cli, tmp_path):
    data = bytes(range(256))
    sent = sqlite_cli("send", "--from", "a", "--to", "b", "--summary", "s", "--artifact", "-", stdin=data)
    artifact = sent.data["message"]["artifacts"][0]["artifact_id"]
    assert sqlite_cli.text("artifact", artifact).raw == data
    assert base64.b64decode(sqlite_cli("artifact", artifact).data["content_base64"]) == data
    assert sqlite_cli("artifact", artifact, "--output", "out").data["artifact"]["size"] == 256
    assert (tmp_path / "out").read_bytes() == data
    sqlite_cli("artifact", artifact, "--output", sqlite_cli.db).error(30, "invalid_input")


def test_the_command_table_matches_the_library():
    commands = [command for command in all_commands() if hasattr(inbox.Inbox, command.method)]
    methods = {name for name in vars(inbox.Inbox) if not name.startswith("_")}
    assert methods - {command.method for command in commands} == {"follow", "cancel_run", "reopen_run"}
    further = {"SenderArguments": "from_agent", "ReasonArguments": "reason"}
    for command in commands:
        parameters = dict(inspect.signature(getattr(inbox.Inbox, command.method)).parameters)
        del parameters["self"]
        parameters.pop("defaults", None)  # a mapping has no flag
        content = set()
        if keywords := parameters.pop("content", None):
            content = {each.keyword for each in CONTENT}
            content |= {name for kind, name in further.items() if kind in keywords.annotation}
        options = {option.keyword: option for option in command.options if not option.cli_only}
        assert options.keys() == parameters.keys() | content, command.name
        for name, parameter in parameters.items():
            is_either_or = name == "thread" and hasattr(inbox.Inbox, f"{command.name}_run")
            assert is_either_or or options[name].required == (parameter.default is parameter.empty), (
                command.name,
                name,
            )
            if parameter.default not in (None, False, parameter.empty):
                assert options[name].default == parameter.default, (command.name, name)


def test_a_runners_command_does_not_take_its_siblings_mail(cli):
    mine, siblings = cli.sent(to="worker-a"), cli.held()
    with Inbox(cli.db, "worker-a") as runner:
        env = {"INBOX_AGENT": "worker-a", **variables(runners_lease(runner, mine))}
    for thread in (siblings, mine):
        cli("send", "--from", "leader", "--thread", thread, "--summary", "Change")
    assert [each["thread_id"] for each in cli("read", env=env).data["messages"]] == [mine]
    cli("read", env=env).error(10, "no_matching_work")
    cli("done", "--agent", "worker-a", "--thread", siblings).error(30, "unread_messages")


def test_a_password_in_the_wrong_place_is_not_repeated(cli, tmp_path):
    url = "postgresql://u:Sekret1@db.invalid/d"
    cli("init")
    for words in (
        *(
            ["init", url],
            [url, "init"],
            ["import", url],
            ["export", "--output", url],
            ["list", "--limit", url],
        ),
        *(["--db", url.replace("//", "/"), "init"], ["--db", "host=db.invalid password=Sekret1", "init"]),
    ):
        answer = cli(*words)
        assert (answer.code, "Sekret1" in answer.stdout) == (30, False), answer.stdout
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith("coord.db")] == []
