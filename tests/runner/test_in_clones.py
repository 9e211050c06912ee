"""Runners whose commands work in private clones. tests/clones has the clones themselves."""

import re
from pathlib import Path

import pytest

from inbox._clones import clones
from inbox._clones.clones import lock_on
from support import eventually, git
from support.runner import COMMIT, last, start, until, work
from support.templates import copy_repository


@pytest.fixture
def repo(tmp_path):
    return copy_repository(tmp_path / "a repo")


def test_each_thread_has_a_clone_and_a_branch_of_its_own(team, cli, repo):
    threads, clones = [team.sent() for _ in range(3)], repo.parent / "clones"
    script = f"echo $INBOX_THREAD > mine; {COMMIT}; mkdir __pycache__; touch __pycache__/x.pyc"
    flags = ["--worktree", "--worktrees-in", "../clones", "--concurrency", 3]
    assert work(cli, f"{script}; pwd", *flags, cwd=repo) == {"done": 3}
    for thread in threads:
        made = last(team, thread).git
        assert (made.branch, made.commit) == (f"inbox/{thread}", git(repo, "rev-parse", f"inbox/{thread}"))
        assert git(repo, "show", f"{made.commit}:mine") == thread
        assert last(team, thread).summary == str(clones.resolve() / "threads" / thread / "clone")
    assert not list(clones.glob("**/mine"))
    assert not git(repo, "status", "--porcelain") and not (repo / "mine").exists()


@pytest.mark.parametrize("ending", ["exit 1", "inbox fail --summary Stuck"])
def test_a_failed_thread_names_the_branch_that_has_its_work(team, crew, shop, ending):
    busy, idle = team.sent(summary="Busy", max_attempts=1), team.sent(max_attempts=1)
    assert crew.work(f"grep -q Busy && touch half; {ending}", worktree=True) == {"failed": 2}
    made = last(team, busy).git
    assert (made.branch, made.commit) == (f"inbox/{busy}", git(shop.root, "rev-parse", f"inbox/{busy}"))
    assert git(shop.root, "diff", "--name-only", "main", made.branch) == "half"
    assert last(team, idle).git is None


KEY = "a1b2c3d4e5f6a7b8c9d0e1f2"


@pytest.mark.parametrize("ending", ["true", "exit 1", "inbox fail --summary Stuck"])
def test_no_secret_stays_on_the_branch_of_work_that_was_not_handed_in(team, crew, shop, ending):
    (shop.root / ".env").write_text(f"API_KEY={KEY}\n")
    thread = team.sent(max_attempts=2)
    script = (
        f"test -e mine || {{ echo 'key = {KEY}' > mine; cp .env copy; touch notes-{KEY}.txt; }}; {ending}"
    )
    assert crew.work(script, worktree=True, copy=[".env"])["failed"] == 1
    made = last(team, thread).git
    assert made.commit == git(shop.root, "rev-parse", f"inbox/{thread}")
    assert KEY not in git(shop.root, "log", "--patch", "--all")
    assert git(shop.root, "diff", "--name-only", "main", made.commit).split() == [
        "mine",
        "notes-SECRET_REMOVED_BY_INBOX.txt",
    ]
    assert git(shop.root, "show", f"{made.commit}:mine") == "key = SECRET_REMOVED_BY_INBOX"


def test_nor_in_any_ref_or_message_of_work_that_was(team, crew, shop):
    (shop.root / ".env").write_text(f"API_KEY={KEY}\n")
    thread = team.sent()
    tell = (
        f"inbox update --status in_progress --summary 'Using {KEY}' --artifact .env; inbox done 'With {KEY}'"
    )
    assert crew.work(
        f"touch mine; cp .env copy; pwd > {shop.folder}/where; {tell}", worktree=True, copy=[".env"]
    ) == {"done": 1}
    assert last(team, thread).summary == "With [withheld]"
    assert KEY not in git(shop.root, "log", "--patch", "--all")
    messages = team.leader.show(thread).messages
    (artifact,) = {each.artifact_id for message in messages for each in message.artifacts}
    assert KEY not in str([x.to_dict() for x in messages]) + team.leader.artifact(artifact).content.decode()
    (Path((shop.folder / "where").read_text().strip()) / "by-hand").touch()
    team.leader.reopen(thread)
    assert crew.work("echo $(ls by-hand copy mine)", worktree=True, copy=[".env"]) == {"done": 1}
    assert last(team, thread).body.strip() == "by-hand mine"
    assert KEY not in git(shop.root, "log", "--patch", "--all")


def test_a_persons_edit_beside_a_blanked_secret_is_not_lost(team, crew, shop):
    (shop.root / ".env").write_text(f"API_KEY={KEY}\n")
    (shop.root / ".git/info/exclude").write_text("private\n")
    thread = team.sent(max_attempts=1)
    crew.work(f"echo n > private; echo 'key = {KEY}' > mine; pwd > {shop.folder}/where", worktree=True)
    clone = Path((shop.folder / "where").read_text().strip())
    (clone / "mine").write_text("key = read_it()\n")
    team.leader.reopen(thread)
    crew.work("true", worktree=True)
    assert [each.read_text() for each in clone.parent.glob("set-aside/*/mine")] == ["key = read_it()\n"]


def test_a_key_of_a_dotenv_that_was_not_copied_is_withheld_from_messages_too(team, crew, shop):
    (shop.root / ".env").write_text(f"API_KEY={KEY}\nMODEL=large-3-5-model-20241022\n")
    thread = team.sent()
    crew.work(f"echo large-3-5-model-20241022 > mine; echo $(cat mine) {KEY}", worktree=True)
    assert last(team, thread).body.strip() == "large-3-5-model-20241022 [withheld]"


def test_what_a_coding_agent_keeps_in_its_own_folder_is_no_work(team, crew, shop):
    (shop.root / ".git/info/exclude").write_text("settings.local.json\n")
    team.sent(run="r")
    crew.work("mkdir .claude; echo {} > .claude/settings.local.json; touch mine", worktree=True)
    assert team.leader.report(run="r").findings == []


def test_a_value_that_the_project_has_committed_is_no_secret(team, crew, shop):
    (shop.root / "settings").write_text("model = accounts.User\n")
    git(shop.root, "add", "settings")
    git(shop.root, "commit", "-qm", "Add settings")
    (shop.root / ".env").write_text("AUTH_MODEL=accounts.User\n")
    thread = team.sent()
    crew.work("inbox done 'See accounts.User'", worktree=True, copy=[".env"])
    assert last(team, thread).summary == "See accounts.User"


def test_a_thread_that_fails_its_last_round_names_its_branch_too(team, crew, shop):
    thread = team.sent(pool="p", land="main", max_rounds=1)
    shop.lander()
    assert crew.work("touch bad", pool="p") == {"handed_in": 1}
    assert (team.thread(thread).status, last(team, thread).git.branch) == ("failed", f"inbox/{thread}")


def test_a_result_names_the_spare_branch_while_a_person_has_the_usual_one(team, crew, shop):
    thread = team.sent()
    git(shop.bench, "switch", "-qc", f"inbox/{thread}")
    crew.work("touch new", worktree=True)
    made = last(team, thread).git
    assert (made.branch, made.commit) == (f"inbox/{thread}-2", git(shop.root, "rev-parse", made.branch))


def test_a_later_attempt_finds_the_earlier_ones_work_from_any_checkout(team, cli, repo):
    thread = team.sent(max_attempts=1)
    work(cli, f"touch committed; {COMMIT}; touch loose; exit 1", "--worktree", cwd=repo)
    git(repo, "worktree", "add", "-q", repo.parent / "elsewhere")
    team.leader.reopen(thread)
    work(cli, "ls", "--worktree", cwd=repo.parent / "elsewhere")
    assert last(team, thread).body.split() == ["committed", "loose"]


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


@pytest.mark.parametrize("is_needed", [True, False])
def test_a_builds_folder_is_named_if_the_work_refers_to_it(team, crew, shop, is_needed):
    (shop.root / ".git/info/exclude").write_text("dist/\n")
    team.sent(run="r")
    crew.work(
        f"mkdir dist; echo Read > dist/guide; echo {'re' * (not is_needed)}dist/guide > index", worktree=True
    )
    found = [each.summary for each in team.leader.report(run="r").findings]
    assert found == ["Left out: dist/ (git ignores it)"] * is_needed


@pytest.mark.parametrize("has_git", [False, True])
def test_it_needs_a_commit(team, cli, has_git):
    if has_git:
        git(cli.folder, "init", "-q")
    thread = team.sent()
    cli("work", "--agent", "worker-a", "--worktree", "--", "true").error(30, "invalid_input")
    assert team.thread(thread).attempts == 0


def test_a_new_holder_waits_until_the_former_ones_command_has_ended(team, cli, crew, shop, monkeypatch):
    thread = team.sent()
    script = "trap '' TERM; echo $$ > $OUT/pid.tmp; mv $OUT/pid.tmp $OUT/pid; "
    script += until("$OUT/go")
    start(cli, script, "--worktree", cwd=shop.root)
    eventually((crew.folder / "pid").exists)
    team.leader.reassign(thread, to="worker-b")
    look = "ps -o stat= -p $(cat $OUT/pid) | grep -v Z || echo alone"
    tries = []
    monkeypatch.setattr(clones, "lock_on", lambda folder: tries.append(folder.name) or lock_on(folder))
    runner = crew.start(look, agent="worker-b", worktree=True)
    eventually(lambda: tries.count(thread) > 3, "it to find the clone in use")
    (crew.folder / "go").touch()
    crew.counts(runner)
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


def test_a_dependent_starts_from_its_dependencies_code(team, crew, shop):
    thread = team.sent(summary="last", depends_on=[team.sent(summary=each) for each in "ab"])
    crew.work("read _ name; echo $(ls a b 2>/dev/null); touch $name", worktree=True)
    assert (last(team, thread).body.strip(), last(team, thread).changes.paths) == ("a b", ["last"])


@pytest.mark.parametrize("is_clone", [True, False], ids=["of this project", "of another"])
def test_a_dependency_whose_commit_is_elsewhere(team, cli, repo, is_clone):
    other = repo.parent / "other"
    if is_clone:
        git(repo, "clone", "-q", ".", str(other))
    else:
        git(copy_repository(other), "commit", "-q", "--amend", "--allow-empty", "-m", "Another project")
    thread = team.sent(to="worker-b", depends_on=[team.sent()], max_attempts=1)
    assert work(cli, "touch a", "--worktree", cwd=other) == {"done": 1}
    counts = work(cli, "touch b", "--worktree", agent="worker-b", cwd=repo)
    assert counts == {"failed" if is_clone else "done": 1}
    assert ("--push REMOTE" in last(team, thread).body) == is_clone


def test_a_task_that_only_joins_its_dependencies_is_published_too(team, cli, crew, shop):
    other = shop.folder / "other"
    git(shop.folder, "clone", "-q", str(shop.add_remote()), str(other))
    join = team.sent(summary="Look", depends_on=[team.sent(summary=each) for each in "ab"])
    script = "read _ name; test $name = Look || touch $name"
    assert work(cli, script, "--worktree", "--push", "origin", cwd=other) == {"done": 3}
    thread = team.sent(depends_on=[join])
    crew.work("echo $(ls a b)", worktree=True, push="origin")
    assert last(team, thread).body.strip() == "a b"


def test_but_none_that_builds_on_work_which_is_held_back(team, crew, shop):
    origin = shop.add_remote()
    team.sent(summary="b", depends_on=[team.sent(summary="a", depends_on=[team.sent(summary="inbox.toml")])])
    assert crew.work("read _ name; touch $name", worktree=True, push="origin") == {"done": 3}
    assert git(origin, "branch", "--list", "inbox/*") == ""


def test_unless_the_remote_has_that_by_now(team, crew, shop):
    origin, first = shop.add_remote(), team.sent(summary="inbox.toml")
    crew.work("read _ name; touch $name", worktree=True, push="origin")
    git(shop.root, "merge", "-q", "--ff-only", f"inbox/{first}")
    git(shop.root, "push", "-q", "origin", "main")
    second = team.sent(summary="b", depends_on=[first])
    crew.work("read _ name; touch $name", worktree=True, push="origin")
    assert git(origin, "branch", "--list", "inbox/*").split() == [f"inbox/{second}"]


def test_the_brief_names_a_conflict_between_dependencies(team, crew, shop):
    thread = team.sent(depends_on=[team.sent(), team.sent()])
    crew.work("cat; grep -c '^<<<<<<<' log; echo $INBOX_THREAD > log", worktree=True)
    body = last(team, thread).body
    assert re.search(r"(?i)conflict.*\blog\b", body) and body.endswith("1\n"), body


def test_a_result_says_what_changed_even_if_the_command_ran_done(team, crew, shop):
    thread = team.sent()
    crew.work(f"seq 3 > log; {COMMIT}; touch loose; inbox done --summary Mine", worktree=True)
    changes = last(team, thread).changes
    assert (changes.files, changes.added, changes.removed) == (2, 3, 1)
    assert (changes.paths, changes.uncommitted_in) == (["log", "loose"], None)


@pytest.mark.parametrize(("damage", "saved"), [("rm -rf $PWD", None), ("echo junk > .git/index", ["new"])])
def test_a_command_that_wrecks_its_clone_harms_no_other_thread(team, crew, shop, damage, saved):
    wrecked, other = team.sent(summary="Wreck", max_attempts=1), team.sent()
    crew.work(f"if grep Wreck; then touch new; {damage}; fi", worktree=True)
    assert team.thread(other).status == "done"
    assert team.thread(wrecked).status == ("done" if saved else "failed")
    assert not saved or last(team, wrecked).changes.paths == saved


def test_an_inherited_git_dir_does_not_reach_the_users_branch(team, cli, shop):
    thread = team.sent()
    work(cli, f"touch new; {COMMIT}", "--worktree", cwd=shop.root, env={"GIT_DIR": str(shop.root / ".git")})
    assert (shop.tip(), last(team, thread).changes.paths) == (shop.start, ["new"])


def test_an_agent_is_told_that_its_work_is_on_another_branch(team, crew, shop):
    thread = team.sent(land="main", max_attempts=1, max_rounds=1)
    crew.work("git switch -qc side; echo a > new; git add new; git commit -qm New; git switch -q -")
    assert "on another branch" in team.leader.report().failed[0].summary
    assert team.thread(thread).status == "failed"


def test_the_report_points_at_a_task_that_changed_nothing(team, crew, shop):
    team.sent(land="main")
    crew.work("inbox done --no-changes --summary 'It was there'")
    (finding,) = team.leader.report().findings
    assert (finding.kind, finding.summary) == ("no_changes", "It changed nothing, and said: It was there")


def test_work_that_the_remote_refuses_goes_back_and_is_no_outage(team, crew, shop, monkeypatch):
    monkeypatch.setattr("inbox._crew.work.cloned._PUSH_TRIES", 2)
    (hook := shop.add_remote() / "hooks/pre-receive").write_text("#!/bin/sh\necho it has a secret; exit 1\n")
    hook.chmod(0o755)
    thread = team.sent(max_attempts=1)
    assert crew.work("echo a > new", worktree=True, push="origin") == {"failed": 1}
    assert "it has a secret" in team.leader.show(thread).messages[-1].body


@pytest.mark.parametrize("ignored", ["", "local"])
def test_work_that_waits_to_land_keeps_its_files_only_if_some_are_nowhere_else(team, crew, shop, ignored):
    thread, clones = team.sent(pool="p", land="main"), shop.folder / "clones"
    options = {"pool": "p", "worktrees_in": str(clones)}
    runner = crew.start(f"touch bad half {ignored}", **options)
    crew.until_said("handed in")
    runner.stop()
    assert crew.counts(runner) == {"handed_in": 1}
    assert (clones / "threads" / thread / "clone").exists() == bool(ignored)
    shop.lander()
    assert crew.work(f"ls {ignored} && rm bad", **options) == {"handed_in": 1}
    assert shop.files() == {"half"}


def test_colours_and_progress_bars_reach_neither_a_summary_nor_a_commit(team, crew, shop):
    thread = team.sent(pool="p", land="main")
    shop.lander()
    crew.work(r"touch a; printf '\r\033[32m1 of 2\r2 of 2\033[0m\nAll pass\n'", pool="p")
    assert last(team, thread).summary == "2 of 2"
    assert git(shop.root, "log", "-1", "--format=%b", "main").startswith("2 of 2\nAll pass\n")
