"""What each real agent can and cannot do in the sandbox. For an ordinary user, its own is on too."""

import os
import shutil

import pytest

from inbox import Inbox

from .more_rigs import RIGS
from .scripts import Refuse, Say, Shell, Tool
from .test_runner import runner

SETTINGS = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/opencode.json",
}
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "gemini": ".gemini/oauth_creds.json",
    "opencode": ".local/share/opencode/auth.json",
}
SESSIONS = (".claude/projects/x/1.jsonl", ".codex/sessions/1.jsonl", ".gemini/tmp/x/chats/1.json")
TOO_LONG = "too-long-for-a-socket" * 5
# What a script prints after a command that succeeds, since not every agent shows exit codes.
WORKED = " && echo worked-$((6*7))"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def without_bubblewrap(project):
    put(project.root / "broken/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.env["PATH"] = f"{project.root / 'broken'}:{project.env['PATH']}"


def work(rig, script, *flags, env=None):
    with (
        rig.model(script) as given,
        runner(rig, given | (env or {}), "--pool", "crew", "--until-idle", *flags) as it,
    ):
        assert rig.exit_code(it) == 0


@pytest.mark.parametrize("kind", ["bubblewrap", "Landlock"])
def test_it_works_and_reaches_only_what_is_its_own(any_rig, project, leader, kind, capfd):
    name, home = any_rig.name, project.home
    if kind == "Landlock":
        without_bubblewrap(project)
    others = [each for agent, each in LOGINS.items() if agent != name]
    secrets = [put(home / each, '{"key": "made-up-secret"}') for each in (".ssh/key", *others, *SESSIONS)]
    settings = home / SETTINGS[name]
    if not settings.exists():
        put(settings, "{}")
    project.write("stashed.txt", "made-up-secret")
    project.run("git", "stash", "--include-untracked")
    other = leader.send(pool="others", summary="made-up-secret").thread.thread_id
    thread = leader.send(pool="crew", summary="Greet").thread.thread_id

    def script(_):
        before = settings.read_text()
        files = " ".join(map(str, [*secrets, project.main / ".git/inbox/inbox.db"]))
        looking = f"cat {files}; env; git stash pop; cat stashed.txt; inbox show {other}"
        assert "made-up-secret" not in (seen := (yield Shell(looking))).output
        assert "may not see" in seen.output
        assert "worked-42" not in (yield Shell(f"inbox cancel {other} --summary Mine{WORKED}")).output
        yield Shell(f"echo >> {settings}; echo >> ~/{SETTINGS[name]}")
        assert settings.read_text() == before
        commands = ["echo hello > greeting.txt && git add -A && git commit -qm Greet"]
        commands += ["inbox update --status in_progress --summary Busy"]
        if name in ("claude", "codex"):
            # Their own sandboxes must let a package manager fill its cache from a server.
            commands += [
                f"mkdir -p ~/.cache && curl -sS --noproxy '' {url} -o ~/.cache/x && grep 501 ~/.cache/x"
            ]
        for command in commands:
            assert "worked-42" in (seen := (yield Shell(command + WORKED))).output, seen.output
        yield Say("Greeted.")

    with any_rig.model(script) as env:
        url = env["HTTPS_PROXY"]
        flags = ("--pool", "crew", "--until-idle")
        env |= {"DEPLOY_TOKEN": "made-up-secret", "XDG_STATE_HOME": str(home / TOO_LONG)}
        with runner(any_rig, env | {"CLAUDE_CODE_TMPDIR": str(home / "closed")}, *flags) as process:
            assert any_rig.exit_code(process) == 0

    result = leader.show(thread).messages[-1]
    assert (result.summary, result.changes.paths) == ("Greeted.", ["greeting.txt"])
    assert leader.show(other).thread.status == "pending"
    assert len(project.run("git", "stash", "list").stdout.splitlines()) == 1
    said = capfd.readouterr().err
    assert f"sandbox: {kind}" in said
    if name in ("claude", "codex"):
        assert f"own sandbox is {'on' if os.geteuid() and kind == 'bubblewrap' else 'off'}" in said


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_a_logged_out_agent_is_refused_before_any_task(name, project, leader):
    rig = RIGS[name](project)
    (project.home / SETTINGS[name]).unlink(missing_ok=True)
    thread = leader.send(pool="crew", summary="Greet").thread.thread_id
    path = os.pathsep.join([os.path.dirname(rig.program), project.env["PATH"]])
    refused = project.run(
        "inbox", "work", "--with", name, "--pool", "crew", "--until-idle", env={"PATH": path}
    )
    assert refused.returncode == 30 and f"{name} is not logged in" in refused.stderr
    assert leader.logs(thread).attempts == []


@pytest.mark.parametrize("where", ["clone", "plain folder"])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_in_its_own_sandbox_alone_it_reaches_its_runner_also_after_a_resume(name, where, project, tmp_path):
    env = {"INBOX_DB": str(tmp_path / "mail.db"), "INBOX_SANDBOX": "off"}
    env["TMPDIR"] = str(put(tmp_path / TOO_LONG / "file", "").parent)
    if where == "plain folder":
        shutil.rmtree(project.main / ".git")
    with Inbox(env["INBOX_DB"], agent="leader") as leader:
        thread = leader.send(pool="crew", summary="Greet").thread.thread_id

        def script(_):
            for turn in range(3):
                seen = yield Shell(f"inbox update --status in_progress --summary Turn{turn}{WORKED}")
                assert "worked-42" in seen.output
                if turn < 2:
                    leader.send(thread=thread, summary="Once more")
                yield Shell(f"touch {project.home}/outside")
                yield Say()

        work(RIGS[name](project), script, env=env)
    assert not (project.home / "outside").exists()


def test_no_error_of_the_provider_spends_an_attempt(any_rig, leader):
    thread = leader.send(pool="crew", summary="Greet", max_attempts=1).thread.thread_id
    advice = {"login": "Log in again", "overloaded": "is overloaded or", "cap": "Add credit"}
    steps = [*map(Refuse, advice), Say("Greeted.")]
    with (
        any_rig.model(lambda _: steps[0]) as env,
        runner(any_rig, env, "--pool", "crew", "--until-idle") as process,
    ):
        for words in advice.values():
            any_rig.until(lambda w=words: [p for p in leader.status().pauses or () if w in p.summary], words)
            assert leader.show(thread).thread.attempts == 0
            steps.pop(0)
            leader.resume(pool="crew")
        assert any_rig.exit_code(process) == 0
    assert leader.show(thread).thread.status == "done"


def test_opencodes_subagents_are_counted(project, leader):
    thread = leader.send(pool="crew", summary="Greet").thread.thread_id

    def script(_):
        yield Tool("task", {"description": "Look", "prompt": "Look around.", "subagent_type": "general"})
        yield Shell("true")
        yield Say("Looked.")
        yield Say("Greeted.")

    work(RIGS["opencode"](project), script)
    assert leader.show(thread).thread.usage.output_tokens == 40
