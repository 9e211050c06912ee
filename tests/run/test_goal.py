"""`inbox run --goal`: from the proposed settings and the plan to the verdict."""

import json
import os
import signal
import tomllib

import pytest

from inbox._crew.run.proposal import usual_check
from support import INBOX, git
from support.run import AGENT, LAND, Project, held_until, task, told
from support.terminal import at_terminal

GOAL = "Add refunds to the till"
RUN = "add-refunds-till"
# It keeps each brief, and runs the script of its role: for work, what the task's body says.
CAST = """BRIEF=$(cat); echo "$INBOX_ROLE" >> "$OUT/sessions"; echo "$BRIEF" > "$OUT/$INBOX_ROLE.brief"
if test "$INBOX_ROLE" != work; then . "$OUT/$INBOX_ROLE"
else eval "$(printf %s "$BRIEF" | sed -n 's/.*DO: //p' | head -n 1)"; fi"""
WITH_CAST = ["--", "sh", "-c", CAST]
APPROVE = "inbox approve --body '1. met: I saw it'"
REJECT = "inbox reject --summary Missing --body '1. unmet: no such file. DO: date +%N >> docs'"


def cast(project, *tasks, plan='inbox split "$OUT/proposed"', verify=APPROVE):
    proposed = {"criteria": ["There are docs"], "tasks": tasks or [task("a")]}
    for name, text in {"proposed": json.dumps(proposed), "plan": plan, "verify": verify}.items():
        (project.out / name).write_text(text)


def start(project, *words, goal=GOAL, json=True):
    return project.cli.start("run", "--goal", goal, *words, json=json, env=project.env)


def sessions(project):
    return (project.out / "sessions").read_text().split()


# The other tests here are on SQLite.
@pytest.mark.parametrize("db", ["postgres"], indirect=True)
def test_a_goal_is_planned_reviewed_built_rejected_fixed_and_verified(db, tmp_path):
    with Project(tmp_path, db) as project:
        verify = f"touch litter; if test -e docs; then {APPROVE}; else {REJECT}; fi"
        cast(project, task("a"), task("b", depends_on="a"), verify=verify)
        run = start(project, *LAND, *WITH_CAST, json=False)
        shown = told(run, "└─ b: Do b")
        assert "1. There are docs" in shown
        assert project.cli("reject", f"{RUN}/plan", "Make it smaller").code == 0
        told(run, "└─ b: Do b")
        assert "Make it smaller" in (project.out / "plan.brief").read_text() and project.files() == []
        assert project.cli("approve", f"{RUN}/plan").code == 0
        answer = run.answer()
        assert answer.code == 0, answer.stderr
        assert sessions(project) == ["plan", "plan", "work", "work", "verify", "work", "verify"]
        assert project.files() == ["a", "b", "docs"] and "3 of 3 done" in answer.stderr
        brief = (project.out / "verify.brief").read_text()
        assert all(each in brief for each in (GOAL, "1. There are docs", "Task b (commit"))
        verdict = project.person.show("verify-2").messages[-1]
        assert verdict.git.commit == git(project.root, "rev-parse", "main")

        assert start(project, *LAND, *WITH_CAST).answer().code == 0 and len(sessions(project)) == 7
        other = start(project, "--dry-run", *LAND, *WITH_CAST, goal=f"{GOAL} again").answer()
        assert other.data["run_id"] == f"{RUN}-2"


def test_the_rounds_bound_a_goal_that_is_never_met_and_more_carry_it_on(project):
    cast(project, verify=REJECT)
    for rounds, verifiers in ((1, 1), (1, 1), (2, 2)):
        error = (
            start(project, "--yes", "--max-rounds", rounds, *LAND, *WITH_CAST)
            .answer()
            .error(11, "work_failed")
        )
        assert (error["details"]["reason"], sessions(project).count("verify")) == ("unmet", verifiers)
    assert sessions(project) == ["plan", "work", "verify", "work", "verify"]


@pytest.mark.parametrize(("role", "reason"), [("plan", "unplanned"), ("verify", "unverified")])
def test_a_session_that_gives_up_is_no_success_and_the_hint_carries_on(project, role, reason):
    cast(project, **{role: "inbox fail 'I cannot'"})
    error = start(project, "--yes", *LAND, *WITH_CAST).answer().error(11, "work_failed")
    assert error["details"]["reason"] == reason
    cast(project)
    once = """test -e "$OUT/tried" || { touch "$OUT/tried"; exec inbox done 'All is well'; }; """
    (project.out / role).write_text(once + (project.out / role).read_text())
    assert project.cli(*error["hint"].split(": inbox ")[1].split(". ")[0].split()).code == 0
    assert start(project, "--yes", *LAND, *WITH_CAST).answer().code == 0
    assert sessions(project).count(role) == 3


@pytest.mark.parametrize("role", ["plan", "verify"])
def test_after_a_kill_the_same_thread_carries_on(project, role):
    cast(project)
    (project.out / role).write_text(held_until("go") + (project.out / role).read_text())
    run = start(project, "--yes", *LAND, *WITH_CAST)
    project.started()
    run.send_signal(signal.SIGKILL)
    run.wait()
    run = start(project, "--yes", *LAND, *WITH_CAST)
    project.started(2)
    (project.out / "go").touch()
    assert run.answer().code == 0
    assert sorted(each.key for each in project.person.list().threads) == ["a", "plan", "verify-1"]


def test_a_written_plan_is_verified_by_its_criteria_unless_that_is_turned_off(project):
    cast(project, verify=REJECT)
    project.write_plan(task("a"), criteria=["There are docs"])
    assert project.run("--no-verify", *LAND, *WITH_CAST).code == 0
    error = project.run("--max-rounds", 1, *LAND, *WITH_CAST).error(11, "work_failed")
    assert error["details"]["reason"] == "unmet" and sessions(project) == ["work", "verify"]


def splitting(project, before="", is_small=False, **fields):
    """The task `whole` splits into x and y, and `after` needs it. A small plan has only y."""
    parts = [task("y")] if is_small else [task("x"), task("y", depends_on="x")]
    (project.out / "parts").write_text(json.dumps({"tasks": parts}))
    again = 'echo "$BRIEF" > "$OUT/again"; touch z'
    script = f'if test -e y; then {again}; else {before} inbox split "$OUT/parts"; fi'
    whole = task("whole", script, max_attempts=1, paths=["*"], **fields)
    project.write_plan(whole, *([] if is_small else [task("after", "cp y after", depends_on="whole")]))


@pytest.mark.parametrize("terms", [LAND, []], ids=["landing", "on branches"])
def test_a_task_that_split_closes_on_its_parts_without_an_agent(project, terms):
    splitting(project, check="test -e x -a -e y")
    assert project.run(*terms, *AGENT).data["counts"]["done"] == 4
    assert not (project.out / "again").exists()
    assert project.files() == (["after", "x", "y"] if terms else [])


def test_it_gets_the_task_back_with_the_output_if_its_own_check_fails(project):
    splitting(project, is_small=True, check="test -e z || { echo lacks $((6*7)); exit 1; }")
    assert project.run(*LAND, *AGENT).code == 0
    assert "lacks 42" in (project.out / "again").read_text() and "z" in project.files()


def test_edits_from_before_a_split_are_kept_for_the_task_itself(project):
    splitting(project, before="echo mine > early;", is_small=True)
    assert project.run(*LAND, *AGENT).code == 0
    assert "edits from before the split" in (project.out / "again").read_text()
    assert project.files() == ["early", "y", "z"]


def test_a_fresh_clone_checks_a_split_task_and_builds_it_again_only_if_a_part_is_gone(project):
    splitting(project, check="test -e x")
    assert project.run(*LAND, *AGENT).code == 0
    project.cli.db = str(project.out / "fresh.db")
    assert [each["checks"] for each in project.run(*LAND, *AGENT).data["done"]] == [["test -e x"]]
    assert not (project.out / "again").exists()
    git(project.root, "revert", "--no-edit", "HEAD~2")
    project.cli.db = str(project.out / "fresher.db")
    project.run(*LAND, *AGENT)
    assert "You split this task" not in (project.out / "again").read_text()


def test_a_part_cannot_disarm_the_check_of_its_whole(project):
    project.commit("accept.sh", "test -e built")
    (project.out / "parts").write_text(json.dumps({"tasks": [task("x", "echo true > accept.sh")]}))
    project.write_plan(task("whole", 'inbox split "$OUT/parts"', check="sh accept.sh"))
    told(project.start(*LAND, *AGENT), "waiting for a review of whole/x by pat")
    assert (project.root / "accept.sh").read_text() == "test -e built"


def test_settings_are_proposed_and_saved_only_with_consent(project):
    cast(project)
    project.commit("Makefile", "test:\n\ttrue\n")
    project.commit("inbox.toml", mine := "# Mine\n[pools.other]\nconcurrency = 2\n")
    project.program("claude", "")
    project.plan = project.out / "wish.txt"
    project.plan.write_text(GOAL)
    answer = project.run(json=False)
    proposed = tomllib.loads(answer.stdout)
    assert answer.code == 30 and (project.root / "inbox.toml").read_text() == mine
    pools = {"other": {"concurrency": 2}, "default": {"agent": "claude"}}
    assert proposed == {"check": "make test", "branch": "main", "pools": pools} and "# Mine" in answer.stdout
    assert project.run("--yes", *WITH_CAST).code == 0 and "a" in project.files()
    assert tomllib.loads((project.root / "inbox.toml").read_text())["check"] == "make test"


def test_at_a_terminal_the_person_agrees_to_the_settings_and_edits_the_plan(project):
    cast(project)
    project.commit("Makefile", "test:\n\ttrue\n")
    project.program(
        "edit",
        "import sys\np = sys.argv[1]\ns = open(p).read()\nopen(p, 'w').write(s.replace('> a', '> mine'))",
    )
    words = [INBOX, "--db", project.db, "run", "--goal", GOAL, *WITH_CAST]
    child = at_terminal(words, project.root, VISUAL="edit", **project.env)
    try:
        for expected, typed in (("Save it as", "y"), ("e edits it", "e"), ("e edits it", "a")):
            child.expect_exact(expected)
            child.expect_exact("[y/N] " if typed == "y" else "> ")
            child.sendline(typed)
        child.expect_exact("The goal is met")
    finally:
        child.close(force=True)
    assert project.files() == ["Makefile", "mine"] and (project.root / "inbox.toml").exists()


def test_an_edited_plan_can_be_given_to_approve(project):
    cast(project)
    run = start(project, *LAND, *WITH_CAST, json=False)
    told(run, "a: Do a")
    (edited := project.out / "edited.json").write_text(json.dumps({"criteria": "So", "tasks": [task("b")]}))
    assert project.cli("approve", f"{RUN}/plan", "--plan", edited).code == 0
    assert run.answer().code == 0 and project.files() == ["b"]


@pytest.mark.parametrize(
    "words",
    [[], ["--goal", " "], ["--goal", "gaol.md"], ["x", "--goal", "y"], ["--goal", "No tests"]],
    ids=str,
)
def test_what_is_no_goal_or_cannot_be_checked_is_refused(project, words):
    project.cli("run", *words, *AGENT).error(30, "invalid_input")
    assert not os.path.exists(project.db)


@pytest.mark.parametrize(
    ("files", "check"),
    [
        ({"test_a.py": ""}, "pytest -q"),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, "uv run pytest -q"),
        ({"package.json": '{"scripts": {"test": "jest"}}'}, "npm test"),
        ({"package.json": '{"scripts": {"test": "jest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": r'{"scripts": {"test": "echo \"Error: no test specified\""}}'}, None),
        ({"Cargo.toml": "", "go.mod": "", "Makefile": "test:"}, "cargo test && go test ./..."),
        ({"Makefile": "check: all\ntest := 1"}, "make check"),
    ],
)
def test_the_projects_own_test_command_is_found(tmp_path, files, check):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usual_check(tmp_path) == check


def test_a_verifier_that_gives_up_after_a_void_verdict_is_not_asked_for_ever(project):
    cast(project)
    project.write_plan(task("a"), criteria=["There are docs"])
    assert project.run(*LAND, *WITH_CAST).code == 0
    cast(
        project, verify=f'test "$(grep -c verify "$OUT/sessions")" = 2 && inbox fail "I cannot" || {APPROVE}'
    )
    project.write_plan(task("a"), criteria=["There are good docs"])
    assert project.run(*LAND, *WITH_CAST).error(11, "work_failed")["details"]["reason"] == "unverified"
