"""The rigs themselves, checked with stand-in hooks and servers."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from .rigs import ClaudeCode, Codex
from .scripts import Mcp, Say, Shell

ECHO_MCP = str(Path(__file__).with_name("echo_mcp.py"))


def add_hook(rig, event, command, approve=True):
    name = ".codex/hooks.json" if isinstance(rig, Codex) else ".claude/settings.json"
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
    rig.project.write(name, json.dumps({"hooks": hooks}))
    rig.project.commit()
    if approve and isinstance(rig, Codex):
        rig.approve_hooks()


def echo_json(value):
    return f"echo {shlex.quote(json.dumps(value))}"


def inject(event, text):
    return echo_json({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})


def test_shell_output_and_exit_code_reach_the_model(rig, monkeypatch):
    monkeypatch.setenv("OUTER", "leaked")

    def script(first):
        assert "the prompt" in first.text
        seen = yield Shell('echo "$((6 * 7)) $GIVEN ${OUTER-unset} $PWD"')
        assert f"42 given unset {rig.project.worktree}" in seen.output
        assert seen.exit_code == 0
        seen = yield Shell("sh -c 'exit 10'")
        assert seen.exit_code == 10
        assert "given" not in seen.text
        yield Say()

    rig.run(script, "the prompt", env={"GIVEN": "given"})


def test_codex_polls_a_command_that_outlasts_the_first_yield(codex):
    def script(_):
        # The sleep is the subject here: Codex hands a command back after 10 s.
        seen = yield Shell("echo early; sleep 11; echo late; exit 3")
        assert "early" in seen.output
        assert "late" in seen.output
        assert seen.exit_code == 3
        yield Say()

    codex.run(script)


@pytest.mark.parametrize("granted", [False, True])
def test_codex_writes_to_the_git_folder_only_with_a_grant(codex, project, granted):
    folder = project.main / ".git" / "inbox"
    folder.mkdir()
    if granted:
        grant = f"[sandbox_workspace_write]\nwritable_roots = [{json.dumps(str(folder))}]\n"
        project.write(".codex/config.toml", grant)
        project.commit()

    def script(_):
        for path, allowed in [(project.worktree, True), (project.main, False), (folder, granted)]:
            seen = yield Shell(f"touch {shlex.quote(str(path / 'probe'))}")
            assert (seen.exit_code == 0) == (path / "probe").exists() == allowed, seen.output
        yield Say()

    codex.run(script)


def test_context_from_a_hook_reaches_the_model(rig):
    add_hook(rig, "PostToolUse", inject("PostToolUse", "you have mail"))

    def script(first):
        assert "you have mail" not in first.text
        seen = yield Shell("true")
        assert "you have mail" in seen.text
        yield Say()

    rig.run(script)


def test_codex_skips_a_hook_that_is_not_approved(codex):
    add_hook(codex, "SessionStart", inject("SessionStart", "you have mail"), approve=False)
    assert "you have mail" not in codex.run(lambda _: Say()).seen[0].text
    codex.approve_hooks()
    assert "you have mail" in codex.run(lambda _: Say()).seen[0].text


def test_a_stop_block_is_honoured(rig):
    block = echo_json({"decision": "block", "reason": "finish your thread"})
    add_hook(rig, "Stop", f"test -e finished || {block}")

    def script(_):
        seen = yield Say("leaving early")
        assert "finish your thread" in seen.text
        yield Shell("touch finished")
        yield Say()

    rig.run(script)


def call_echo_server(_):
    seen = yield Mcp("echo", "shout", {"text": "quiet"})
    assert "QUIET" in seen.output
    yield Say()


def test_codex_calls_a_project_mcp_server(codex, project):
    project.write(
        ".codex/config.toml",
        f"[mcp_servers.echo]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps([ECHO_MCP])}\n"
        'default_tools_approval_mode = "approve"\n',
    )
    project.commit()
    codex.run(call_echo_server)


def test_claude_calls_a_project_mcp_server(project):
    server = {"type": "stdio", "command": sys.executable, "args": [ECHO_MCP]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"echo": server}}))
    project.commit()
    ClaudeCode(project, allowed_tools="mcp__echo").run(call_echo_server)


def test_a_failed_assertion_in_a_script_fails_the_run(rig):
    def script(_):
        seen = yield Shell("true")
        assert "never shown" in seen.text, "from the script"

    with pytest.raises(AssertionError, match="from the script"):
        rig.run(script)


def test_a_harness_that_stops_before_the_script_fails_the_run(rig):
    def script(_):
        seen = yield Say()
        assert "blocked" in seen.text

    with pytest.raises(AssertionError, match="the harness stopped"):
        rig.run(script)
