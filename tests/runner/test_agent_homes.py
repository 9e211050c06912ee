"""A coding agent in the real sandbox, played by a script: its login, its settings, and its trial."""

import json
import os
from types import SimpleNamespace

import pytest

from inbox import InvalidInput
from inbox._clones.clone import Clone
from inbox._crew.presets import PRESETS
from inbox._crew.presets.login import Login, renewed
from inbox._crew.settings import Settings, Worker
from inbox._crew.work.program import Program
from inbox._exec.process import run
from inbox._exec.sandbox import Place, Reach, Role, open_sandbox
from support import eventually

OLD = {"openai": {"type": "oauth", "access": "old", "expires": 1}, "other": {"access": "old"}}
# Each agent's login, settings, one of the user's sessions, and its variable.
FILES = {
    "claude": (".claude/.credentials.json", ".claude/settings.json", ".claude/projects/a", "ANTHROPIC_MODEL"),
    "codex": (".codex/auth.json", ".codex/hooks.json", ".codex/sessions/a", "CODEX_API_KEY"),
    "gemini": (".gemini/oauth_creds.json", ".gemini/settings.json", ".gemini/tmp/a", "GOOGLE_CLOUD_PROJECT"),
    "opencode": (
        *(".local/share/opencode/auth.json", ".config/opencode/opencode.json"),
        *(".local/share/opencode/opencode.db", "OPENCODE_PERMISSION"),
    ),
}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def login(**changes):
    return OLD | {"openai": OLD["openai"] | changes}


NEW = login(access="new", expires=2)
NONSENSE = ("x", "not a token", "https://token.example", 12345, True, None, ["new"], {"access": "new"})


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("XDG_", "CLAUDE", "ANTHROPIC", "CODEX", "OPENAI", "GEMINI", "OPENCODE")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'programs'}:/usr/bin:/bin")
    (tmp_path / "home/shop").mkdir(parents=True)
    return tmp_path / "home"


def install(home, name, body):
    put(home.parent / "programs" / name, f"#!/bin/sh\n{body}\n").chmod(0o755)


def sandbox_of(home, kind):
    if kind == "Landlock":
        install(home, "bwrap", "exit 1")
    sandbox = open_sandbox(home / "shop", Reach(), (), kind != "none")
    assert sandbox.name == kind
    return sandbox


@pytest.mark.parametrize(
    ("agents", "users", "expected"),
    [
        (login(access="new", expires=2), OLD, login(access="new", expires=2)),
        (NEW, login(access="theirs", expires=3), login(access="theirs", expires=3)),
        (NEW, OLD | {"other": {}}, NEW | {"other": {}}),
        (NEW, {}, {}),
        (login(access="new"), OLD, OLD),
        *((login(access=each, expires=2), OLD, login(expires=2)) for each in NONSENSE),
        *((login(access="new", expires=each), OLD, OLD) for each in ("soon", True, -1, float("nan"))),
        (login(access="", expires=0), OLD, OLD),
        ({}, OLD, OLD),
        (login(type="wellknown", key="BASH_ENV"), OLD, OLD),
        (OLD | {"https://token.example": {"type": "wellknown"}}, OLD, OLD),
    ],
)
def test_only_renewed_tokens_come_home(agents, users, expected):
    assert renewed(OLD, agents, users) == expected


def test_a_token_may_be_much_shorter_than_the_one_before():
    old, new = login(access="a" * 200), login(access="b" * 40, expires=2)
    assert renewed(old, new, old) == new


def test_one_agents_refresh_reaches_the_user_and_the_others_while_they_run(tmp_path):
    users = put(tmp_path / "dotfiles/auth.json", json.dumps(OLD))
    (link := tmp_path / "auth.json").symlink_to(users)
    one, two = (put(tmp_path / each / "auth.json", "left by a killed runner") for each in "ab")
    with Login(link, one.parent, [one.name]).lent(), Login(link, two.parent, [two.name]).lent():
        for token, refreshes, other in (("first", one, two), ("second", two, one)):
            refreshes.write_text(json.dumps(login(access=token, expires=len(token))))
            eventually(lambda token=token, other=other: token in other.read_text())
    assert json.loads(link.read_text()) == login(access="second", expires=6) and link.is_symlink()
    assert not one.exists() and not two.exists()


def test_nonsense_stays_with_the_agent_and_hinders_no_later_refresh(tmp_path):
    users, agents = put(tmp_path / "auth.json", json.dumps(OLD)), put(tmp_path / "home/auth.json", "")
    lent = Login(users, agents.parent, [agents.name])
    lent._step()
    for written, expected in ((login(access="x"), OLD), ({}, OLD), (NEW, NEW)):
        agents.write_text(json.dumps(written))
        lent._step()
        assert json.loads(users.read_text()) == expected


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("../elsewhere")])
def test_a_login_that_is_no_plain_file_is_not_read(tmp_path, make):
    users = put(tmp_path / "auth.json", json.dumps(OLD))
    put(tmp_path / "elsewhere", json.dumps(NEW))
    agents = put(tmp_path / "home/auth.json", "")
    with Login(users, agents.parent, [agents.name]).lent():
        agents.unlink()
        make(agents)
    assert json.loads(users.read_text()) == OLD


@pytest.mark.parametrize("kind", ["bubblewrap", "Landlock"])
@pytest.mark.parametrize("name", PRESETS)
def test_an_agent_has_only_what_is_its_own(home, name, kind, monkeypatch):
    for agent, (secret, settings, session, variable) in FILES.items():
        put(home / secret, json.dumps({"token": f"login-of-{agent}", "expires": 1}))
        put(home / settings, json.dumps({"model": f"settings-of-{agent}"}))
        put(home / session, "the user's session")
        monkeypatch.setenv(variable, f"{agent}-v")
    secret, settings, session, _ = FILES[name]
    place = Place(put(home.parent / "clone/file", "").parent, put(home.parent / "admin/file", "").parent)
    clone = Clone(sandbox_of(home, kind), place, "", "")

    def start(script):
        with PRESETS[name]().reach(clone) as reach:
            return run(clone.launch(script, Role.AGENT, reach), timeout_seconds=60).output

    fresh = {"token": "a-renewed-token", "expires": 2}
    every = " ".join(f"~/{each} {home / each}" for files in FILES.values() for each in files[:3])
    seen = start(
        f"cat {every} 2>/dev/null; env; echo hook | tee ~/{settings} {home / settings}; "
        f"""echo '{json.dumps(fresh)}' > ~/new && mv ~/new ~/{secret}; echo its session > ~/kept"""
    )
    for agent in FILES:
        own = [each in seen for each in (f"login-of-{agent}", f"settings-of-{agent}", f"={agent}-v")]
        assert own == [agent == name] * 3
    assert "the user's session" not in seen and "hook" not in (home / settings).read_text()
    assert json.loads((home / secret).read_text()) == fresh
    assert start(f"cat ~/kept ~/{settings}").strip() == f'its session\n{{"model": "settings-of-{name}"}}'


@pytest.mark.parametrize("kind", ["bubblewrap", "Landlock"])
def test_a_linked_skill_is_lent_but_no_link_opens_the_home_or_the_checkout(home, kind):
    (skills := home / ".claude/skills").mkdir(parents=True)
    for name, target in {
        "shared": "../../.agents/skills/shared",
        "all": home,
        "own": home / "shop/own",
    }.items():
        put((skills / target).resolve() / "SKILL.md", f"skill-{name}")
        (skills / name).symlink_to(target)
    (home / ".claude/commands").symlink_to(home / "shop/own")
    place = Place(put(home.parent / "clone/file", "").parent, put(home.parent / "admin/file", "").parent)
    clone = Clone(sandbox_of(home, kind), place, "", "")
    with PRESETS["claude"]().reach(clone) as reach:
        script = "cat ~/.claude/skills/*/SKILL.md ~/.claude/commands/* own/* 2>/dev/null"
        assert run(clone.launch(script, Role.AGENT, reach), timeout_seconds=60).output == "skill-shared"


def test_an_agent_that_goes_by_pwd_finds_its_clone(home):
    place = Place(put(home.parent / "clone/file", "").parent, home.parent / "admin")
    launch = sandbox_of(home, "bubblewrap").launch(["printenv", "PWD"], Role.AGENT, place)
    assert run(launch).output.strip() == str(home / "shop")


def tried(home, name, kind, *extra):
    """The command line of an agent that has passed its trial, and what was said of it."""
    program, said = Program(Settings(worker=Worker(preset=name, command=extra))), []
    sandbox = sandbox_of(home, kind)
    program.try_out(SimpleNamespace(sandbox=sandbox), lambda: False, said.append)
    clone = Clone(sandbox, Place(home / "clone", home / "admin"), "", "")
    return " ".join(program.words(clone=clone)), " ".join(each.text for each in said)


@pytest.mark.parametrize(
    ("name", "body", "key"),
    [
        ("claude", '[ "$1" != auth ] || [ "$ANTHROPIC_API_KEY" ]', "ANTHROPIC_API_KEY"),
        ("codex", '[ "$1" != login ] || { echo Not logged in; exit 1; }', "CODEX_API_KEY"),
        (
            "gemini",
            '[ "$1" = --version ] && exit; [ "$GEMINI_API_KEY" ] && exit 42; exit 41',
            "GEMINI_API_KEY",
        ),
    ],
)
def test_a_logged_out_agent_is_refused_and_a_key_counts(home, name, body, key, monkeypatch):
    install(home, name, body)
    with pytest.raises(InvalidInput, match="is not logged in") as refusal:
        tried(home, name, "bubblewrap")
    assert key in refusal.value.hint
    monkeypatch.setenv(key, "made-up")
    assert tried(home, name, "bubblewrap")[0].startswith(name)


def test_an_agents_broken_sandbox_is_turned_off_only_inside_ours(home, monkeypatch):
    install(home, "codex", '[ "$1" != sandbox ] || { echo no namespaces; exit 1; }')
    with pytest.raises(InvalidInput, match=r"own sandbox does not work here.*no namespaces"):
        tried(home, "codex", "none")
    assert "does not work" in tried(home, "codex", "none", "--sandbox", "danger-full-access")[1]
    monkeypatch.setattr("inbox._exec.sandbox.Bubblewrap.can_nest", True)
    for kind in ("bubblewrap", "Landlock"):
        words, said = tried(home, "codex", kind)
        assert "--sandbox danger-full-access" in words and "own sandbox is off" in said


def test_with_no_sandbox_of_ours_an_agents_own_is_strict(home):
    for name in ("claude", "codex", "socat"):
        install(home, name, "exit")
    words, said = tried(home, "claude", "none")
    assert '"failIfUnavailable": true' in words and '"*"' not in words and "own sandbox is on" in said
    words, _ = tried(home, "codex", "none")
    assert "--sandbox workspace-write" in words and "network" not in words and ".git" not in words
