import json
import os
import shlex
import shutil
import subprocess
import tomllib

import pytest

from inbox import _commands
from inbox._harness.entries import command_line
from inbox._harness.harnesses import HARNESSES
from inbox._harness.inspection import inspect_setup
from support import INBOX, git

THEIRS = {
    ".claude/settings.json": '\ufeff{\r\n\t"model": "é",\r\n\t"hooks": {\r\n\t\t"Stop": [\r\n'
    '\t\t\t{"hooks": [{"type": "command", "command": "make lint"}]}\r\n\t\t]\r\n\t}\r\n}\r\n',
    ".mcp.json": '{"mcpServers": {"other": {"command": "x"}}}',
    ".codex/config.toml": '# mine\na = 1\n\n[sandbox_workspace_write]\nwritable_roots = ["/data"] # why\n',
    ".gemini/settings.json": '{\n  // mine\n  "theme": "dark"\n}\n',
    "opencode.jsonc": '{\n  "model": "x", // mine\n}\n',
}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def tree(root):
    paths = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in paths}


def commands(path):
    hooks = json.loads(path.read_bytes())["hooks"]
    return {event: [each["command"] for group in hooks[event] for each in group["hooks"]] for event in hooks}


def codex_config(root):
    return tomllib.loads((root / ".codex/config.toml").read_text())


def grants(root):
    return codex_config(root).get("sandbox_workspace_write", {}).get("writable_roots", [])


@pytest.fixture
def worktree(repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "other")
    return tmp_path.resolve() / "other"


def test_the_command_table_knows_every_harness():
    assert _commands.find("setup").options[0].choices == tuple(HARNESSES)


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["empty", "merged"])
def test_setup_repeats_without_change_and_is_removed_without_a_trace(here, repo, home, theirs):
    write(repo, theirs)
    before = tree(repo)
    planned = here("setup", *HARNESSES, "--mcp", "--dry-run").data
    assert tree(repo) == before
    assert not (repo / ".git/inbox").exists()
    assert here("setup", *HARNESSES, "--mcp").data["files"] == planned["files"]
    assert here("list").code == 0
    after = tree(repo)
    assert [(state.harness, state.ok) for state in inspect_setup(str(repo))] == [
        (name, True) for name in HARNESSES
    ]
    assert {each["action"] for each in here("setup").data["files"]} == {"unchanged"}
    assert here("setup", "--remove", "--dry-run").data["files"]
    assert tree(repo) == after
    assert here("setup", "--remove").code == 0
    assert tree(repo) == before
    assert here.text("setup", "--remove").stdout == "nothing to remove\n"
    assert here("list").code == 0
    assert tree(home) == {}


def test_what_is_written(here, repo):
    write(repo, THEIRS)
    (repo / "deep").mkdir()
    steps = " ".join(here("setup", "--mcp", cwd=repo / "deep").data["next_steps"])
    assert "/hooks" in steps and "inbox name" in steps
    ours = ["inbox hook"]
    shared = dict.fromkeys(["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"], ours)
    assert commands(repo / ".codex/hooks.json") == shared
    assert commands(repo / ".claude/settings.json") == {
        **shared,
        "PostToolUseFailure": ours,
        "Stop": ["make lint", "inbox hook", "inbox hook --wake"],
    }
    assert grants(repo) == ["/data", str(repo / ".git/inbox")]
    assert codex_config(repo)["mcp_servers"]["inbox"]["required"] is True
    assert set(json.loads((repo / ".mcp.json").read_text())["mcpServers"]) == {"other", "inbox"}
    assert not (repo / "opencode.json").exists()
    assert (repo / ".claude/skills/inbox/SKILL.md").read_text() == (
        repo / ".agents/skills/inbox/SKILL.md"
    ).read_text()


def test_with_no_name_it_takes_those_found(here, repo):
    assert "inbox setup claude" in here("setup").error(30, "invalid_input")["hint"]
    assert "Did you mean codex?" in here("setup", "codx").error(30, "invalid_input")["hint"]
    assert inspect_setup(str(repo)) == []
    write(repo, {"CLAUDE.md": ""})
    assert here("setup").data["harnesses"] == ["claude"]
    assert not (repo / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        (".claude/settings.json", '{\n"a": 1,\n', "line 3"),
        (".claude/settings.json", '{"hooks": []}', '"hooks" should hold keys'),
        (".claude/settings.json", "{}".encode("utf-16"), "not UTF-8"),
        (".claude/settings.json/file", "", "not a file"),
        (".codex", "", "Not a directory"),
        (".codex/hooks.json", '{"hooks": {"Stop": {}}}', '"hooks.Stop" should be a list'),
        (".codex/hooks.json", '{"hooks": {"Stop": [null]}}', "should hold keys"),
        (".codex/config.toml", "a = \n", "line 1"),
        (".codex/config.toml", '[sandbox_workspace_write]\nwritable_roots = "/a"', "should be a list"),
        (".mcp.json", '{"mcpServers": {"inbox": {"command": "email"}}}', "already has an MCP server"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_everything(here, repo, name, content, why):
    write(repo, {name: content})
    before = tree(repo)
    error = here("setup", *HARNESSES, "--mcp").error(30, "invalid_input")
    assert why in error["message"] and error["details"]["path"] in error["message"]
    assert tree(repo) == before
    assert not (repo / ".git/inbox").exists()


def test_links_and_modes_are_kept(here, repo, tmp_path):
    write(tmp_path, {"shared.json": '{"model": "x"}'})
    (tmp_path / "shared.json").chmod(0o600)
    (repo / ".claude").mkdir()
    (repo / ".claude/settings.json").symlink_to(tmp_path / "shared.json")
    here("setup", "claude")
    assert "Stop" in commands(tmp_path / "shared.json")
    assert (tmp_path / "shared.json").stat().st_mode & 0o777 == 0o600
    here("setup", "--remove")
    assert (repo / ".claude/settings.json").is_symlink()
    assert (tmp_path / "shared.json").read_text() == '{"model": "x"}'


def test_user_level_settings_are_never_written(here, repo, home):
    write(home, {".claude/settings.json": "{}"})
    before = tree(home)
    (repo / ".claude").symlink_to(home / ".claude")
    for folder in (home, repo):
        assert "user-level" in here("setup", "claude", cwd=folder).error(30, "invalid_input")["message"]
    assert tree(home) == before
    git(repo, "worktree", "add", home / ".codex/worktrees/one")
    assert here("setup", "codex", cwd=home / ".codex/worktrees/one").code == 0


def test_what_the_user_changed_is_neither_doubled_nor_removed(here, repo):
    wrapped = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "uv run inbox hook"}]}]}}
    write(repo, {".codex/hooks.json": json.dumps(wrapped), ".agents/skills/inbox/SKILL.md": "Mine"})
    assert "skill_kept" in here("setup").warnings
    assert commands(repo / ".codex/hooks.json")["Stop"] == ["uv run inbox hook"]
    assert "by hand" in here("setup", "--remove").data["next_steps"][0]
    assert json.loads((repo / ".codex/hooks.json").read_text()) == wrapped
    assert (repo / ".agents/skills/inbox/SKILL.md").read_text() == "Mine"


def test_a_shared_skill_stays_until_its_last_harness_goes(here, repo):
    here("setup", "codex", "gemini")
    here("setup", "codex", "--remove")
    assert (repo / ".agents/skills/inbox/SKILL.md").exists()
    here("setup", "gemini", "--remove")
    assert tree(repo) == {}


def test_from_a_worktree_each_file_goes_where_its_harness_reads_it(here, repo, worktree):
    steps = here("setup", "codex", "claude", cwd=worktree).data["next_steps"]
    assert any(step.endswith(f"Not set up yet: {repo}") for step in steps)
    assert grants(worktree) == [str(repo / ".git/inbox")]
    assert {name for name, content in tree(repo).items() if content} == {
        ".codex/hooks.json",
        ".claude/settings.local.json",
    }
    assert [state.ok for state in inspect_setup(str(worktree))] == [True, True]
    assert [state.ok for state in inspect_setup(str(repo))] == [False, False]


def test_a_worktree_of_a_bare_repository(here, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", tmp_path / "one")
    assert here("setup", "codex", "claude", cwd=tmp_path / "one").code == 0
    assert grants(tmp_path / "one") == [str(tmp_path.resolve() / "bare.git/inbox")]
    assert (tmp_path / "one/.codex/hooks.json").exists()


def test_another_database_reaches_the_hook_and_the_sandbox(here, repo, tmp_path):
    db = tmp_path.resolve() / "it's $HOME" / "team.db"
    assert here("setup", "codex", "claude", "--mcp", "--db", db).code == 0
    assert grants(repo) == [str(db.parent)]
    assert codex_config(repo)["mcp_servers"]["inbox"]["args"] == ["mcp", "--db", str(db)]
    assert all(state.ok for state in inspect_setup(str(repo)))
    (command,) = commands(repo / ".codex/hooks.json")["SessionStart"]
    event, env = '{"hook_event_name": "SessionStart"}', {**os.environ, "INBOX_AGENT": "a"}
    said = subprocess.run(command, shell=True, cwd=repo, env=env, input=event, text=True, capture_output=True)
    assert (
        f"--db {shlex.quote(str(db))}" in json.loads(said.stdout)["hookSpecificOutput"]["additionalContext"]
    )
    assert str(db) in here("setup", "codex").warnings["database_changed"]
    assert grants(repo) == [str(repo / ".git/inbox")]
    assert codex_config(repo)["mcp_servers"]["inbox"]["args"] == ["mcp"]
    here("setup", "--remove")
    assert tree(repo) == {}


def test_the_home_folder_is_never_granted(here, repo, home):
    assert "no_grant" in here("setup", "codex", "--db", home / "team.db").warnings
    assert grants(repo) == []
    here("setup", "--remove")
    assert tree(repo) == {}


def test_codex_users_hear_that_their_own_grants_are_replaced(here, home):
    write(home, {".codex/config.toml": '[sandbox_workspace_write]\nwritable_roots = ["/cache"]'})
    assert any("/cache" in step for step in here("setup", "codex").data["next_steps"])


@pytest.mark.parametrize("url", ["u:s3@h/d", "h/d?password=s3", "h/d?pass%77ord=s3", "h/d?sslpassword=s3"])
def test_a_url_with_a_password_is_left_to_inbox_db(here, url):
    def steps(url):
        return " ".join(here("setup", "claude", "--dry-run", "--db", url).data["next_steps"])

    assert "Set INBOX_DB" in steps(f"postgresql://{url}")
    assert "Set INBOX_DB" not in steps("postgresql://u@h:5432/d")


def test_codex_and_gemini_pass_on_the_variables_of_a_runner_and_of_libpq(here, repo, postgres_db):
    here("setup", "codex", "gemini", "--mcp")
    assert {"INBOX_THREAD", "INBOX_LEASE_TOKEN"} <= set(
        codex_config(repo)["mcp_servers"]["inbox"]["env_vars"]
    )
    here("setup", "codex", "gemini", "--db", postgres_db)
    gemini = json.loads((repo / ".gemini/settings.json").read_text())["mcpServers"]["inbox"]["env"]
    assert (gemini["PGPASSWORD"], gemini["INBOX_LEASE_TOKEN"]) == ("$PGPASSWORD", "$INBOX_LEASE_TOKEN")
    assert {"INBOX_DB", "PGPASSWORD", "PGUSER"} <= set(codex_config(repo)["mcp_servers"]["inbox"]["env_vars"])


@pytest.mark.parametrize(
    ("command", "is_ours"),
    [
        ("cd /src/inbox && git hook run x", False),
        ("/src/inbox hook.sh", False),
        ("uv run inbox --db 'a b.db' --agent=x hook", True),
        ("sh -c 'inbox hook'", True),
        ("inbox --agent $(cat .name) hook", True),
    ],
)
def test_only_a_call_of_inbox_hook_counts_as_ours(here, repo, command, is_ours):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
    write(repo, {".codex/hooks.json": json.dumps({"hooks": hooks})})
    here("setup", "codex")
    expected = [command] if is_ours else [command, "inbox hook"]
    assert commands(repo / ".codex/hooks.json")["SessionStart"] == expected


def test_doctor_notices_hooks_that_use_another_database(here, repo, tmp_path):
    db = tmp_path.resolve() / "elsewhere" / "team.db"
    here("init")
    here("setup", "codex", "--db", db)

    def state(*flags):
        return next(each for each in here("doctor", *flags).data["findings"] if each["check"] == "setup")

    assert state()["status"] == "warning" and str(db) in state()["message"]
    (tmp_path / "link").symlink_to(db.parent)
    assert state("--db", tmp_path / "link" / db.name)["status"] == "ok"


def test_a_postgres_password_is_written_nowhere(here, repo, postgres_db):
    url = f"{postgres_db}{'&' if '?' in postgres_db else '?'}sslpassword=s3cret"
    answer = here("setup", *HARNESSES, "--mcp", "--db", url)
    assert any("INBOX_DB" in step for step in answer.data["next_steps"])
    assert "s3cret" not in answer.stdout
    assert not any(
        b"s3cret" in content or b"postgres" in content for content in tree(repo).values() if content
    )
    assert grants(repo) == []


def test_inbox_off_path_is_named_in_full_and_inspection_notices_trouble(here, repo, monkeypatch):
    here("setup", "codex", env={"PATH": "/nowhere"})
    assert commands(repo / ".codex/hooks.json")["Stop"] == [shlex.join([INBOX, "hook"])]
    here("setup", "codex")
    (repo / ".codex/config.toml").unlink()
    (state,) = inspect_setup(str(repo))
    assert (state.ok, state.remedy) == (False, "Run: inbox setup codex")
    assert ".codex/config.toml" in state.message
    monkeypatch.setenv("PATH", "/nowhere")
    assert "not found" in inspect_setup(str(repo))[0].message
    write(repo, {".codex/hooks.json": "{"})
    assert "line 1" in inspect_setup(str(repo))[0].message


def test_a_worktree_made_after_the_commit_is_set_up_too(here, repo, tmp_path):
    here("setup", *HARNESSES)
    git(repo, "add", "--all")
    git(repo, "commit", "-m", "Set up")
    git(repo, "worktree", "add", tmp_path / "later")
    assert [state.ok for root in (repo, tmp_path / "later") for state in inspect_setup(str(root))] == [
        True
    ] * 8


def test_the_bom_that_would_make_codex_ignore_its_hooks_is_dropped(here, repo):
    here("setup", "codex")
    plain = (repo / ".codex/hooks.json").read_bytes()
    write(repo, {".codex/hooks.json": b"\xef\xbb\xbf" + plain})
    assert not inspect_setup(str(repo))[0].ok
    here("setup", "codex")
    assert (repo / ".codex/hooks.json").read_bytes() == plain


def test_another_clone_drops_a_committed_grant_that_leads_nowhere(here, repo, tmp_path):
    write(repo, THEIRS)
    here("setup", "codex")
    git(repo, "add", "--all")
    git(repo, "commit", "-m", "Set up")
    git(tmp_path, "clone", repo, clone := tmp_path.resolve() / "clone")
    here("setup", "codex", cwd=clone)
    assert str(repo / ".git/inbox") in grants(clone)
    shutil.rmtree(repo / ".git/inbox")
    here("setup", "codex", cwd=clone)
    assert grants(clone) == ["/data", str(clone / ".git/inbox")]


def test_gemini_gets_no_grant_that_its_container_would_mount_read_only(here, repo, monkeypatch):
    for is_container in (False, True):
        monkeypatch.setattr(HARNESSES["gemini"], "grant_is_read_only", is_container)
        steps = here("setup", "gemini").data["next_steps"]
        assert ("sandboxAllowedPaths" in (repo / ".gemini/settings.json").read_text()) != is_container
    assert any(step.endswith(f"{repo}/.git/inbox:rw") for step in steps)


def test_a_windows_hook_line_survives_bash(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", "win32")
        line = command_line([r"C:\Tools\inbox.exe", "hook", "--db", r"C:\O'Neil & Co\team.db"])
    words = subprocess.run(["bash", "-c", f"printf '%s\\n' {line}"], text=True, capture_output=True).stdout
    assert words.splitlines() == ["C:/Tools/inbox.exe", "hook", "--db", "C:/O'Neil & Co/team.db"]


def test_the_mcp_server_needs_its_extra_even_for_a_servers_inbox(here, repo, monkeypatch):
    monkeypatch.setattr("inbox._harness.setup.find_spec", lambda name: None)
    answer = here("setup", "codex", "--mcp", "--db", "https://127.0.0.1:1", env={"INBOX_TOKEN": "made-up"})
    assert "[mcp] extra" in answer.stdout and tree(repo) == {}


def test_setup_points_at_a_server_and_back_and_writes_no_token(here, repo):
    url, env = "https://127.0.0.1:1/team", {"INBOX_TOKEN": "s3cret"}
    here("setup", *HARNESSES, "--mcp")
    local = tree(repo)
    answer = here("setup", "--db", url + "/", env=env)
    assert any("INBOX_TOKEN" in step for step in answer.data["next_steps"])
    for name in (".mcp.json", ".codex/config.toml", ".gemini/settings.json", "opencode.json"):
        text = (repo / name).read_text()
        assert '"--db"' in text and f'"{url}"' in text
    assert "s3cret" not in answer.stdout + str(tree(repo))
    assert commands(repo / ".codex/hooks.json")["Stop"] == [f"inbox hook --db {url}"]
    assert all(state.ok for state in inspect_setup(str(repo)))
    here("setup")
    assert tree(repo)[".mcp.json"] == local[".mcp.json"]
    assert "url" not in codex_config(repo)["mcp_servers"]["inbox"]
    here("setup", env=env | {"INBOX_DB": url})
    assert tree(repo)[".mcp.json"] == local[".mcp.json"]
    here("setup", "--remove", env=env | {"INBOX_DB": url})
    assert tree(repo) == {}
