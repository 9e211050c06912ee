"""`inbox.toml`: what it gives each command, and what it refuses."""

import pytest

from inbox import InvalidInput
from inbox._crew.settings import Settings, Shell, settings_from
from inbox._input.config import Config, Worker, read_config
from support import new_repository

WHOLE = """
check = "pytest -q"
branch = "main"
copy = [".env"]
prepare = "make café"
notify = ["tools/tell"]

[pools.Coders]
agent = "claude"
command = ["--model", "a/b"]
concurrency = 4

[pools.reviewers]
command = ["./review.sh", "--strict"]
"""


@pytest.fixture
def config(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "inbox.toml").write_bytes(text.encode(encoding))
        return read_config(tmp_path)

    return read


def test_without_a_file_the_flags_stand_alone(tmp_path):
    given, said = {"pool": ["coders"], "command": ["true"], "worktree": True, "no_sandbox": True}, []
    wanted = Settings(pools=("coders",), worker=Worker(command=("true",)), worktree=True, sandbox=False)
    assert settings_from(given, read_config(tmp_path), said.append) == wanted and not said


def test_it_fills_gaps_and_says_which_commands_it_gave(config):
    def given(**flags):
        said = []
        settings = settings_from(flags, config(WHOLE), said.append)
        return settings.serving(["coders"], ["coders"], said.append), [each.text for each in said]

    settings, said = given()
    assert (settings.check, settings.prepare) == (Shell("pytest -q", True), Shell("make café", True))
    assert (settings.branch, settings.copy) == ("main", (".env",))
    assert settings.worker == Worker("claude", ("--model", "a/b"), 4)
    assert said == [
        "inbox.toml gives the set-up command: make café",
        "inbox.toml gives the check: pytest -q",
        "inbox.toml gives the pool coders its agent: claude --model a/b",
    ]
    settings, said = given(command=["mine"], prepare="mine", no_check=True)
    assert (settings.worker, settings.prepare) == (Worker(None, ("mine",), 4), Shell("mine"))
    assert settings.check is None and not said


def test_it_lies_at_the_top_of_the_checkout(config, tmp_path):
    config(WHOLE)
    (new_repository(tmp_path) / "deep").mkdir()
    found = read_config(tmp_path / "deep")
    assert found.pools["reviewers"].command == (str(tmp_path / "review.sh"), "--strict")
    assert found.notify == [str(tmp_path / "tools/tell")]
    assert read_config(new_repository(tmp_path / "deep")) == Config()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(config, encoding):
    assert config(WHOLE.replace("\n", "\r\n"), encoding) == config(WHOLE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('chek = "x"', "unknown key 'chek' Did you mean `check`?"),
        ('land = "main"', "Did you mean `branch`?"),
        ('agent = "claude"', "Put `agent` under [pools.NAME]"),
        ('[pools.a]\ncheck = "x"', "unknown key 'pools.a.check' Put `check` above"),
        ("[pools.a]\nconcurrency = 0", "`pools.a.concurrency` cannot be 0"),
        ('[pools.a]\ncommand = "a b"', "List its words"),
        ("[pools.a]\n[pools.A]", "listed twice"),
        ('[pools]\na = "claude"', "`pools.a` is not a table"),
        ('check = ["a"]', "Write a shell command"),
        ('branch = "-x"', "not a branch's name"),
        ("\ncheck = pytest", "line 2"),
        ('notify = ["ntfy://secret"]', "notify = true"),
    ],
)
def test_a_mistake_is_named(config, text, words):
    with pytest.raises(InvalidInput) as refused:
        config(text)
    said = f"{refused.value.message} {refused.value.hint}"
    assert words in said and "inbox.toml" in said and "secret" not in said
