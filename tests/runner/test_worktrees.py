import shutil

import pytest

from support import eventually, git, new_repository
from support.runner import last, start, work

COMMIT = (
    "git add -A; git -c user.name=T -c user.email=t@example.invalid -c commit.gpgsign=false commit -qm work"
)


@pytest.fixture
def repo(tmp_path):
    folder = new_repository(tmp_path / "a repo")
    (folder / ".git/info").mkdir(exist_ok=True)
    (folder / ".git/info/exclude").write_text("*.log\n__pycache__\n")
    return folder


def test_each_thread_has_a_worktree_and_a_branch_of_its_own(team, cli, repo):
    threads = [team.sent() for _ in range(4)]
    script = f"echo $INBOX_THREAD > mine; mkdir __pycache__; touch __pycache__/x; {COMMIT}"
    assert work(cli, script, "--worktree", "--concurrency", 4, cwd=repo) == {"done": 4}
    for thread in threads:
        made = last(team, thread).git
        assert (made.branch, made.commit) == (f"inbox/{thread}", git(repo, "rev-parse", f"inbox/{thread}"))
        assert git(repo, "show", f"{made.commit}:mine") == thread
    assert len(git(repo, "worktree", "list").splitlines()) == 1
    assert not git(repo, "status", "--porcelain") and not (repo / "mine").exists()


@pytest.mark.parametrize(
    "script",
    [
        "touch new",
        "touch new; git add new",
        f"touch new; {COMMIT}; git update-index --assume-unchanged new; echo more > new",
        f"git checkout -q --detach; touch new; {COMMIT}",
    ],
)
def test_work_that_no_branch_has_is_never_removed(sqlite_team, sqlite_cli, repo, script):
    git(repo, "config", "status.showUntrackedFiles", "no")
    thread = sqlite_team.sent()
    work(sqlite_cli, script, "--worktree", cwd=repo)
    worktree = repo.resolve() / ".inbox/worktrees" / thread
    assert list(worktree.glob("new*"))
    assert last(sqlite_team, thread).payload_json == {"uncommitted_work_in": str(worktree)}
    assert not git(repo, "status", "--porcelain", "--untracked-files=all")


@pytest.mark.parametrize("deleted", [False, True])
def test_a_later_attempt_finds_the_earlier_ones_work(sqlite_team, sqlite_cli, repo, deleted):
    thread = sqlite_team.sent(max_attempts=1)
    work(sqlite_cli, f"touch committed; {COMMIT}; touch loose; exit 1", "--worktree", cwd=repo)
    if deleted:
        shutil.rmtree(repo / ".inbox")
    git(repo, "worktree", "add", "-q", repo.parent / "elsewhere")
    sqlite_team.leader.reopen(thread)
    work(sqlite_cli, "ls", "--worktree", cwd=repo if deleted else repo.parent / "elsewhere")
    assert last(sqlite_team, thread).body.split() == ["committed", *([] if deleted else ["loose"])]


def test_a_relative_program_runs_in_the_same_subfolder(sqlite_team, sqlite_cli, repo):
    (repo / "sub").mkdir()
    (repo / "sub/tracked").touch()
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Add")
    (repo / "sub/untracked.sh").write_text("#!/bin/sh\nls\n")
    (repo / "sub/untracked.sh").chmod(0o755)
    thread = sqlite_team.sent()
    flags = ["--agent", "worker-a", "--worktree", "--until-idle"]
    sqlite_cli("work", *flags, "--", "./untracked.sh", cwd=repo / "sub")
    assert last(sqlite_team, thread).body == "tracked\n"


@pytest.mark.parametrize("has_git", [False, True])
def test_it_needs_a_commit(sqlite_team, sqlite_cli, has_git):
    if has_git:
        git(sqlite_cli.folder, "init", "-q")
    thread = sqlite_team.sent()
    sqlite_cli("work", "--agent", "worker-a", "--worktree", "--", "true").error(30, "invalid_input")
    assert sqlite_team.thread(thread).attempts == 0


def test_a_new_holder_waits_until_the_former_ones_command_has_ended(sqlite_team, sqlite_cli, repo):
    thread = sqlite_team.sent()
    start(sqlite_cli, "trap '' TERM; echo $$ > pid.tmp; mv pid.tmp pid; sleep 600", "--worktree", cwd=repo)
    eventually((repo / ".inbox/worktrees" / thread / "pid").exists)
    sqlite_team.leader.reassign(thread, to="worker-b")
    script = "ps -o stat= -p $(cat pid) | grep -v Z || echo alone"
    work(sqlite_cli, script, "--worktree", agent="worker-b", cwd=repo)
    assert last(sqlite_team, thread).body == "alone\n"


def test_a_branch_named_inbox_is_explained(sqlite_team, sqlite_cli, repo):
    git(repo, "branch", "inbox")
    refusal = sqlite_cli("work", "--pool", "p", "--worktree", "--", "true", cwd=repo)
    assert "git branch -m" in refusal.error(30, "invalid_input")["hint"]


def test_a_pools_runner_does_not_take_the_worktrees_name(sqlite_team, sqlite_cli, repo):
    sqlite_cli("name", "leader", cwd=repo)

    def name(*flags):
        return sqlite_cli("work", *flags, "--until-idle", "--", "true", cwd=repo).data["agent"]

    assert name("--pool", "p").startswith("runner-") and name() == "leader"
