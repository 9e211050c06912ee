import shutil

import pytest

from support import eventually, git, new_repository
from support.runner import COMMIT, last, start, work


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
def test_work_that_no_branch_has_is_never_removed(team, cli, repo, script):
    git(repo, "config", "status.showUntrackedFiles", "no")
    thread = team.sent()
    work(cli, script, "--worktree", cwd=repo)
    worktree = repo.resolve() / ".inbox/worktrees" / thread
    assert list(worktree.glob("new*"))
    assert last(team, thread).payload_json == {"uncommitted_work_in": str(worktree)}
    assert not git(repo, "status", "--porcelain", "--untracked-files=all")


@pytest.mark.parametrize("deleted", [False, True])
def test_a_later_attempt_finds_the_earlier_ones_work(team, cli, repo, deleted):
    thread = team.sent(max_attempts=1)
    work(cli, f"touch committed; {COMMIT}; touch loose; exit 1", "--worktree", cwd=repo)
    if deleted:
        shutil.rmtree(repo / ".inbox")
    git(repo, "worktree", "add", "-q", repo.parent / "elsewhere")
    team.leader.reopen(thread)
    work(cli, "ls", "--worktree", cwd=repo if deleted else repo.parent / "elsewhere")
    assert last(team, thread).body.split() == ["committed", *([] if deleted else ["loose"])]


def test_a_relative_program_runs_in_the_same_subfolder(team, cli, repo):
    (repo / "sub").mkdir()
    (repo / "sub/tracked").touch()
    git(repo, "add", "-A")
    git(repo, "commit", "-m", "Add")
    (repo / "sub/untracked.sh").write_text("#!/bin/sh\nls\n")
    (repo / "sub/untracked.sh").chmod(0o755)
    thread = team.sent()
    flags = ["--agent", "worker-a", "--worktree", "--until-idle"]
    cli("work", *flags, "--", "./untracked.sh", cwd=repo / "sub")
    assert last(team, thread).body == "tracked\n"


@pytest.mark.parametrize("has_git", [False, True])
def test_it_needs_a_commit(team, cli, has_git):
    if has_git:
        git(cli.folder, "init", "-q")
    thread = team.sent()
    cli("work", "--agent", "worker-a", "--worktree", "--", "true").error(30, "invalid_input")
    assert team.thread(thread).attempts == 0


def test_a_new_holder_waits_until_the_former_ones_command_has_ended(team, cli, repo):
    thread = team.sent()
    start(cli, "trap '' TERM; echo $$ > pid.tmp; mv pid.tmp pid; sleep 600", "--worktree", cwd=repo)
    eventually((repo / ".inbox/worktrees" / thread / "pid").exists)
    team.leader.reassign(thread, to="worker-b")
    script = "ps -o stat= -p $(cat pid) | grep -v Z || echo alone"
    work(cli, script, "--worktree", agent="worker-b", cwd=repo)
    assert last(team, thread).body == "alone\n"


def test_a_branch_named_inbox_is_explained(team, cli, repo):
    git(repo, "branch", "inbox")
    refusal = cli("work", "--pool", "p", "--worktree", "--", "true", cwd=repo)
    assert "git branch -m" in refusal.error(30, "invalid_input")["hint"]


def test_a_pools_runner_does_not_take_the_worktrees_name(team, cli, repo):
    cli("name", "leader", cwd=repo)

    def name(*flags):
        return cli("work", *flags, "--until-idle", "--", "true", cwd=repo).data["agent"]

    assert name("--pool", "p").startswith("runner-") and name() == "leader"


@pytest.mark.parametrize(("from_head", "seen"), [(None, "a b"), (True, "")])
def test_a_dependent_starts_from_its_dependencies_code(team, crew, shop, from_head, seen):
    thread = team.sent(summary="last", depends_on=[team.sent(summary=each) for each in "ab"])
    script = f"read _ name; echo $(ls a b 2>/dev/null); touch $name; {COMMIT}"
    crew.work(script, worktree=True, from_head=from_head)
    assert (last(team, thread).body.strip(), last(team, thread).changes.paths) == (seen, ["last"])


def test_the_brief_says_what_is_left_to_merge_and_to_commit(team, crew, shop):
    thread = team.sent(depends_on=[team.sent(), team.sent()])
    crew.work(f"cat; echo $INBOX_THREAD > log; {COMMIT}", worktree=True)
    assert "Left to merge" in last(team, thread).body and "Commit your work" in last(team, thread).body


def test_a_result_says_what_changed_even_if_the_command_ran_done(team, crew, shop):
    thread = team.sent()
    crew.work(f"seq 3 > log; {COMMIT}; touch loose; inbox done --summary Mine", worktree=True)
    changes = last(team, thread).changes
    assert (changes.files, changes.added, changes.removed) == (1, 3, 1)
    assert changes.uncommitted_in.endswith(thread)


@pytest.mark.parametrize("damage", ["rm -rf $PWD", "echo junk > $(git rev-parse --git-path index)"])
def test_a_command_that_wrecks_its_worktree_fails_only_its_own_thread(team, crew, shop, damage):
    wrecked, other = team.sent(summary="Wreck", max_attempts=1), team.sent()
    crew.work(f"if grep Wreck; then {damage}; fi", worktree=True)
    assert [team.thread(each).status for each in (wrecked, other)] == ["failed", "done"]


def test_an_inherited_git_dir_does_not_reach_the_users_branch(team, cli, shop):
    thread = team.sent()
    work(cli, f"touch new; {COMMIT}", "--worktree", cwd=shop.root, env={"GIT_DIR": str(shop.root / ".git")})
    assert (shop.tip(), last(team, thread).changes.paths) == (shop.start, ["new"])


def test_worktrees_go_where_they_are_told_and_a_failing_hook_is_told(team, crew, shop):
    (hook := shop.root / ".git/hooks/post-checkout").write_text("#!/bin/sh\necho no git-lfs >&2; exit 2\n")
    hook.chmod(0o755)
    thread = team.sent()
    crew.work("pwd", worktree=True, worktrees_in="../trees")
    assert last(team, thread).summary == str((crew.folder / "trees" / thread).resolve())
    crew.until_said("no git-lfs")
