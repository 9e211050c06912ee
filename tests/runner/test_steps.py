"""The check, and the runner's part in review and landing."""

import os
import re

import pytest

from support import eventually, git
from support.landing import commit
from support.runner import COMMIT, everywhere, last, story, until

SAVE = "cat > $OUT/brief"
OWN_DONE = "inbox done --summary Mine"


def brief(crew):
    return (crew.folder / "brief").read_text()


def handed_in(team, thread, round=1):
    """The commit, once it has been handed in."""
    eventually(lambda: (found := team.thread(thread)).step != "work" and found.round == round, "the hand-in")
    return team.thread(thread).commit


@pytest.mark.parametrize(
    ("db", "ending"), [("sqlite", "echo Mine"), ("postgres", OWN_DONE), ("http", OWN_DONE)], indirect=["db"]
)
def test_a_failed_check_fails_the_attempt_whoever_says_done(db, team, crew, ending):
    thread = team.sent()
    script = f"{SAVE}; grep -q '^99999' brief && touch fixed; {ending}"
    check = 'test -z "$INBOX_DB$INBOX_TOKEN" && test -e fixed || { seq 99999; echo it is missing; exit 3; }'
    assert crew.work(script, check=check) == {"retried": 1, "done": 1}, crew.said
    assert "99999\nit is missing" in brief(crew) and len(brief(crew)) < 12_000
    assert last(team, thread).summary == "Mine" and story(team, thread).count("done") == 1


def test_a_check_that_hangs_is_ended(team, crew, stopwatch):
    thread = team.sent(max_attempts=1)
    runner = crew.start("true", check="touch checking; sleep 600", task_timeout_seconds=100)
    eventually((crew.folder / "checking").exists)
    stopwatch.advance(101)
    assert crew.counts(runner) == {"failed": 1}
    assert last(team, thread).summary == "The check failed. Timed out after 100 s"


def test_an_instruction_during_the_check_means_another_run(team, crew):
    thread = team.sent(max_attempts=1)
    runner = crew.start("grep -o Tabs || echo stale", check=f"touch checking; {until('go')}")
    eventually((crew.folder / "checking").exists)
    team.leader.send(thread=thread, summary="Tabs")
    (crew.folder / "go").touch()
    assert crew.counts(runner) == {"done": 1} and last(team, thread).body == "Tabs\n"


@everywhere
def test_work_is_rejected_mended_approved_and_landed(team, crew, shop):
    thread = team.sent(pool="coders", review_pool="reviewers", land="main", summary="Add a sign")
    review = (
        f"{SAVE}; git rev-parse HEAD >> $OUT/reviewed; "
        "if grep better sign; then inbox approve; else inbox reject --summary 'Make it better'; fi"
    )
    reviewer = crew.start(review, agent="worker-b", pool="reviewers", worktree=True)
    shop.lander()
    script = "pwd >> $OUT/folders; { grep -o better || echo poor; } > sign; echo Made a sign"
    assert crew.work(script, pool="coders", worktree=True) == {"handed_in": 2}
    assert crew.counts(reviewer) == {"rejected": 1, "approved": 1}

    assert git(shop.root, "show", "main:sign") == "better"
    assert (crew.folder / "reviewed").read_text().split()[-1] == team.thread(thread).commit
    assert len(set((crew.folder / "folders").read_text().splitlines())) == 1
    for part in ("# Review: Add a sign", "Made a sign", "1 file, +1 -0", "Make it better", "inbox approve"):
        assert part in brief(crew)
    eventually(lambda: thread not in git(shop.root, "branch"))
    assert not os.path.exists((crew.folder / "folders").read_text().splitlines()[0])


def test_a_reviewer_that_gives_no_verdict_approves_nothing(team, crew, shop):
    thread = shop.hand_in("sign", reviewer="worker-b", max_attempts=1)
    assert crew.work("echo LGTM; inbox done; true", agent="worker-b", worktree=True) == {"failed": 1}
    assert last(team, thread).summary.startswith("No verdict") and "approved" not in story(team, thread)


def test_work_that_lands_starts_from_its_branch_and_never_in_the_runners_checkout(team, crew, shop):
    git(shop.bench, "checkout", "-q", "-b", "next")
    tip = commit(shop.bench, {"ahead": ""})
    thread = team.sent(land="next")
    crew.start("touch new")
    assert git(shop.root, "rev-parse", f"{handed_in(team, thread)}^") == tip
    assert not git(shop.root, "status", "--porcelain")


def test_a_conflict_is_left_for_the_command_and_its_markers_are_never_committed(team, crew, shop):
    thread = team.sent(land="main")
    script = (
        f"{SAVE}; grep -q 'Why earlier attempts failed' $OUT/brief && echo both > log; "
        "grep -q 'round 1' $OUT/brief && echo mine > log; true"
    )
    runner = crew.start(script, worktree=True)
    handed_in(team, thread)
    commit(shop.root, {"log": "theirs\n"})
    shop.lander()
    assert crew.counts(runner) == {"handed_in": 2, "retried": 1}
    assert re.search(r"(?is)## Your folder\n[^#]*conflict[^#]*\blog\b", brief(crew)), brief(crew)
    assert git(shop.root, "show", "main:log") == "both"
    assert "<<<<<<<" not in git(shop.root, "log", "-p", "-m", "main")


def test_neither_copied_files_nor_the_checks_are_committed(team, crew, shop):
    (shop.root / "local.ini").write_text("secret")
    thread = team.sent(land="main")
    check = "touch coverage.xml; echo formatted >> log"
    options = {"copy": ["*.ini"], "prepare": "touch built", "check": check}
    crew.start("cat local.ini && touch new", worktree=True, **options)
    assert git(shop.root, "diff", "--name-only", "main", handed_in(team, thread)) == "new"


@pytest.mark.parametrize(
    ("script", "status", "summary"),
    [
        ("echo Did it", "failed", "Nothing was"),
        ("inbox done --no-changes --summary No", "done", "No"),
    ],
)
def test_no_change_fails_unless_the_worker_says_so(team, crew, shop, script, status, summary):
    thread = team.sent(land="main", max_attempts=1)
    assert crew.work(script, worktree=True) == {status: 1}
    assert last(team, thread).summary.startswith(summary)
    assert not git(shop.root, "diff", "--name-only", shop.start, "main")


def test_a_change_that_breaks_the_set_up_is_reviewed_with_that_news(team, crew, shop):
    shop.hand_in("broken", reviewer="worker-b", max_rounds=1)
    script, prepare = f"{SAVE}; inbox reject --summary No", "! ls broken"
    assert crew.work(script, agent="worker-b", worktree=True, prepare=prepare) == {"rejected": 1}
    assert "The set-up failed here. Exit 1 from the set-up command: broken" in brief(crew)


def test_a_clone_goes_once_its_review_has_closed_the_thread(team, crew, shop):
    thread = team.sent(reviewer="leader")
    runner = crew.start("touch new; pwd", worktree=True)
    handed_in(team, thread)
    team.leader.approve(thread)
    assert crew.counts(runner) == {"handed_in": 1}
    assert not os.path.exists(last(team, thread).summary) and thread in git(shop.root, "branch")


def test_work_reaches_a_reviewer_a_dependent_and_a_lander_on_other_machines(team, cli, crew, shop):
    origin = shop.add_remote()
    for machine in ("coding", "reviewing"):
        git(crew.folder, "clone", "-q", origin, machine)
    first = team.sent(pool="coders", review_pool="reviewers", land="main")
    second = team.sent(pool="reviewers", depends_on=first)
    shop.lander(push="origin")
    runners = [
        cli.start(
            *("work", "--pool", pool, "--worktree", "--push", "origin", "--until-idle"),
            *("--", "sh", "-c", script),
            cwd=crew.folder / machine,
        )
        for machine, pool, script in [
            ("coding", "coders", f"echo open > sign; {COMMIT}"),
            ("reviewing", "reviewers", "cat sign && if grep -q '^# Review'; then inbox approve; fi"),
        ]
    ]
    assert [each.answer().data["reason"] for each in runners] == ["idle"] * 2
    assert shop.landed(origin) == [first] and last(team, second).body == "open\n"
    assert first not in git(crew.folder / "coding", "branch")


def test_a_remote_that_is_away_spends_no_attempt_and_keeps_the_work(team, crew, shop, monkeypatch):
    monkeypatch.setattr("inbox._crew.work.cloned._PUSH_TRIES", 1)
    origin = shop.add_remote()
    git(shop.root, "config", "remote.origin.pushurl", shop.folder / "away")
    thread = team.sent(pool="p", land="main", max_attempts=1)
    crew.start("touch new", pool="p", push="origin")
    (pause,) = eventually(lambda: team.leader.status().pauses, "the outage")
    assert "git push failed" in pause.summary and team.thread(thread).attempts == 0
    assert git(shop.root, "diff", "--name-only", "main", f"inbox/{thread}") == "new"
    git(shop.root, "config", "--unset", "remote.origin.pushurl")
    team.leader.resume(pool="p")
    assert handed_in(team, thread) == git(origin, "rev-parse", f"inbox/{thread}")


def test_a_task_that_changes_nothing_still_passes_its_own_check(team, crew, shop):
    met, unmet = (team.sent(land="main", check=f"cat {each}", max_attempts=1) for each in ("log", "sign"))
    assert crew.work("inbox done --no-changes --summary Already") == {"done": 1, "failed": 1}
    assert [team.thread(each).status for each in (met, unmet)] == ["done", "failed"]
    assert last(team, unmet).summary.startswith("The task's own check failed") and last(team, unmet).printed


@everywhere
def test_done_by_hand_runs_a_tasks_own_check_on_a_clean_clone(team, cli, shop):
    thread = team.held(check="cat sign local")

    def done(folder=shop.root):
        return cli(
            "done", thread, "--agent", "worker-a", "--body-file", "/dev/stdin", stdin=b"Signed", cwd=folder
        )

    assert done(cli.folder).error(30, "invalid_state")["details"]["reason"] == "no_checkout"
    for name in ("sign", "local"):
        (shop.root / name).write_text("Open")
    assert done().error(30, "invalid_state")["details"]["reason"] == "uncommitted"
    commit(shop.root, {"sign": "Open"})
    assert "local: No such file" in done().error(30, "invalid_state")["message"]
    assert team.sql("SELECT verdict, output FROM checks") == [{"verdict": "failed", "output": ""}]
    commit(shop.root, {"local": "Open"})
    assert done().data["thread"]["status"] == "done" and last(team, thread).summary == "Signed"


def test_source_that_git_ignores_is_named_as_left_out(team, crew, shop):
    commit(shop.root, {".gitignore": "build\n*.log\n"})
    thread = team.sent(land="main")
    crew.start(
        "mkdir -p src/build build __pycache__; touch src/build/cmd.py build/b __pycache__/a.pyc a a.log"
    )
    handed_in(team, thread)
    found = team.sql("SELECT summary FROM findings")
    assert [row["summary"] for row in found] == ["Left out: src/build/ (git ignores it)"]


def test_a_tasks_own_check_never_passes_on_the_users_checkout(team, crew, shop):
    thread = team.sent(check=f"test -e {shop.root}/log", max_attempts=1)
    assert crew.work("rm log") == {"failed": 1}
    assert "relative to" in last(team, thread).body


@pytest.mark.parametrize("is_far", [False, True])
def test_what_was_held_back_from_the_remote_lands_once_it_is_allowed(team, crew, shop, is_far):
    origin, options = shop.add_remote(), {}
    if is_far:
        git(crew.folder, "clone", "-q", origin, "far")
        options = {"folder": str(crew.folder / "far")}
    thread = team.sent(land="main")
    crew.start("echo '# Mine' > inbox.toml", push="origin")
    shop.lander(push="origin", **options)
    eventually(lambda: team.thread(thread).step == "review", "the question for its creator")
    assert "only its creator may allow: inbox.toml" in last(team, thread).summary
    assert git(origin, "for-each-ref", "--format=%(refname)", "refs/heads") == "refs/heads/main"
    team.leader.approve(thread)
    if is_far:
        (pause,) = eventually(lambda: team.leader.status().pauses, "the lander to say what it lacks")
        git(shop.root, *re.search(r"run: git (push origin \S+\w)", pause.summary)[1].split())
    shop.until_done(thread)
    assert shop.files(origin) == {"inbox.toml"}
