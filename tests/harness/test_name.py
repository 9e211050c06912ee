from support import git


def test_each_worktree_keeps_its_own_name(here, repo, tmp_path):
    worktree = tmp_path / "other"
    git(repo, "worktree", "add", worktree)
    (worktree / "deep").mkdir()
    assert here("name").data == {"name": None}
    assert here("name", " @Leader").data == {"name": "leader"}
    assert here("name", "worker-a", cwd=worktree / "deep").data == {"name": "worker-a"}
    assert here("send", "--to", "worker-a", "--summary", "A task").data["thread"]["created_by"] == "leader"
    assert here("claim", cwd=worktree).data["lease"]["agent"] == "worker-a"
    assert git(worktree, "status", "--short") == ""
    assert "name_shared" in here("name", "leader", cwd=worktree).warnings
    assert here("name", "--remove", cwd=worktree).data == {"name": None}
    assert here("name").data == {"name": "leader"}


def test_the_environment_wins_and_name_says_so(here):
    assert "name_overridden" in here("name", "worker-a", env={"INBOX_AGENT": "other"}).warnings


def test_bad_requests_change_nothing(here, home):
    here("name", "worker-a")
    for words in (["two words"], ["inbox"], [""], ["x", "--remove"]):
        here("name", *words).error(30, "invalid_input")
    assert here("name").data == {"name": "worker-a"}
    assert "INBOX_AGENT" in here("name", "a", cwd=home).error(30, "invalid_input")["hint"]
