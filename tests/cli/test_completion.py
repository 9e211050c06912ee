"""Tab completion, typed into real interactive shells."""

import shutil

import pytest

from inbox._api.session import Session
from support.terminal import at_terminal

# Each shell's command, and how a person loads the completion.
SHELLS = {
    "bash": (["bash", "--norc"], 'eval "$(inbox completion bash)"'),
    "zsh": (["zsh", "-f"], 'autoload compinit; compinit -uD; eval "$(inbox completion zsh)"'),
    "fish": (["fish", "--no-config"], "inbox completion fish | source"),
}
# What is typed before Tab, and the last word that the command then gets.
CASES = {
    "inbox --agent a wait-": "wait-reply",
    "inbox claim --lea": "--lease-seconds",
    "inbox send --priority ur": "urgent",
    "inbox show lee": "leeway",
    "inbox reply --thread=v2/ag": "--thread=v2/age",
    "inbox show odd": "odd: $(touch ran) it's",
    "inbox status --run v": "v2",
    "inbox claim --pool x,cod": "x,coders",
    "inbox send --to wri": "writer",
    "inbox plan pla": "plan.yaml",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_words_names_and_files(shell, sqlite_team, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    keys = ("leeway", "age", CASES["inbox show odd"])
    tasks = [{"key": key, "summary": "s", "pool": "coders"} for key in keys]
    sqlite_team.leader.plan({"run": "v2", "tasks": tasks})
    sqlite_team.sent(to="writer")
    (tmp_path / "plan.yaml").touch()
    words, load = SHELLS[shell]
    child = at_terminal(words, tmp_path, HOME=str(tmp_path), INBOX_DB=sqlite_team.db, EDITOR="", VISUAL="")
    child.delaybeforesend = None
    try:
        child.sendline(f"{load}; printf '<%s>' loaded")
        child.expect_exact("<loaded>")
        for typed, expected in CASES.items():
            # Ctrl-A goes to the start of the line, to have its words printed instead of run.
            child.send(f"{typed}\t end\x01printf '<%s>' \r")
            child.expect(r"<inbox>.*<([^<>]*)><end>")
            assert child.match[1] == expected
    finally:
        child.close(force=True)
    assert not (tmp_path / "ran").exists()


def test_a_key_of_two_runs_is_offered_with_its_run(team):
    for run in ("v1", "v2"):
        tasks = [{"key": key, "summary": "Fix it", "pool": "coders"} for key in ("age", f"only-{run}")]
        team.leader.plan({"run": run, "tasks": tasks})
    offers = Session(team.nobody).names_starting
    assert offers("thread", "") == dict.fromkeys(("only-v1", "only-v2", "v1/age", "v2/age"), "Fix it")
    assert (list(offers("run", "")), list(offers("pool", "c"))) == (["v1", "v2"], ["coders"])


def test_without_an_inbox_nothing_is_offered_or_made(sqlite_cli, tmp_path):
    answer = sqlite_cli.text("completion", "zsh", "--", "inbox", "show", "", env={"INBOX_DB": sqlite_cli.db})
    assert (answer.stdout, answer.stderr, list(tmp_path.iterdir())) == ("words\n", "", [])
