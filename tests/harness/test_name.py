from support import git


def test_each_worktree_keeps_its_own_name(here, repo, tmp_path):
    worktree = tmp_path / "other"
    git(repo, "worktree", "add", worktree)
    (worktree / "deep").mkdir()
    assert here("name").data == {"name": None, "agent": None}
    assert here("name", " @Leader").data == {"name": "leader", "agent": "leader"}
    assert here("name", "worker-a", cwd=worktree / "deep").data["name"] == "worker-a"
    assert here("send", "--to", "worker-a", "--summary", "A task").data["thread"]["created_by"] == "leader"
    assert here("claim", cwd=worktree).data["lease"]["agent"] == "worker-a"
    assert git(worktree, "status", "--short") == ""
    assert "name_shared" in here("name", "leader", cwd=worktree).warnings
    assert here("name", "--remove", cwd=worktree).data["name"] is None
    assert here("name").data == {"name": "leader", "agent": "leader"}


def test_the_environment_wins_and_name_says_so(here):
    shown = here.text("name", env={"INBOX_AGENT": "Other"})
    assert (shown.stdout, shown.stderr) == ("you are other (from --agent or INBOX_AGENT)\n", "")
    named = here("name", "worker-a", env={"INBOX_AGENT": "other"})
    assert named.data == {"name": "worker-a", "agent": "other"}
    assert "name_overridden" in named.warnings


def test_a_name_saved_by_a_windows_editor_is_read(here, repo):
    (repo / ".git/inbox-agent").write_bytes(b"\xef\xbb\xbfworker-a\r\n")
    assert here.text("name").stdout == "you are worker-a (from this worktree)\n"


def test_bad_requests_change_nothing(here, home):
    here("name", "worker-a")
    for words in (["two words"], ["inbox"], [""], ["x", "--remove"]):
        here("name", *words).error(30, "invalid_input")
    assert here("name").data["name"] == "worker-a"
    assert "INBOX_AGENT" in here("name", "a", cwd=home).error(30, "invalid_input")["hint"]
