"""`inbox run` away from a terminal: from a plan to its report."""

import json
import re
import signal

import pytest

from support import Cli, eventually, git
from support.run import AGENT, ASK, LAND, WRITE_ANSWER, Project, held_until, task, told
from support.runner import until_gone


def test_one_command_and_one_answer(db, tmp_path):
    with Project(tmp_path, db, Cli) as project:
        project.write_plan(
            task("a"),
            task("colour", ASK + WRITE_ANSWER),
            task("both", "cat a colour > both", depends_on=["a", "colour"]),
        )
        run = project.start(*LAND, "--concurrency", 2, *AGENT)
        told(run, "waiting for an answer to colour: Which colour?")
        assert told(run, "inbox reply").strip() == 'inbox reply job/colour "..."'
        assert project.cli("reply", "job/colour", "blue").code == 0
        answer = run.answer()
        assert answer.code == 0 and answer.stdout.startswith("Run job: 3 done"), answer.stderr
        assert (project.root / "both").read_text().split() == ["made", "blue"]
        assert sorted(git(project.root, "log", "--format=%s").splitlines()) == [
            "Do a",
            "Do both",
            "Do colour",
            "Start",
        ]
        assert git(project.root, "status", "--short") == ""
        assert git(project.root, "branch", "--format=%(refname:short)") == "main"


def test_a_failure_holds_up_only_its_dependents_and_can_be_reopened(project):
    project.write_plan(
        task("good"),
        task(
            "bad",
            'test -e "$OUT/mended" && rm broken || touch broken bad',
            max_rounds=1,
        ),
        task("after", depends_on="bad"),
    )
    error = project.run(*LAND, *AGENT).error(11, "work_failed")
    assert error["details"]["reason"] == "stuck" and "1 of 3 done" in error["message"]
    assert [each["thread"]["key"] for each in error["details"]["failed"]] == ["bad"]
    assert project.files() == ["good"]

    (project.out / "mended").touch()
    assert project.cli(*error["hint"].split("(inbox ")[1].split(")")[0].split()).code == 0
    assert project.run(*LAND, *AGENT).data["counts"]["done"] == 3
    assert project.files() == ["after", "bad", "good"]


def test_a_finished_run_only_reports(project):
    project.write_plan(task("a"))
    check = ["--land", "main", "--check", 'echo >> "$OUT/checks"']
    first = project.run(*check, *AGENT).data
    # Once for the base and once by the lander: never by the runner.
    assert (project.out / "checks").read_text() == "\n\n"
    assert project.run(*check, *AGENT).data == first
    assert (project.out / "checks").read_text() == "\n\n"


def test_without_landing_the_check_is_the_runners_and_git_is_not_needed(project):
    project.cli.folder = project.out
    project.write_plan(task("a"), task("b", "touch broken", max_attempts=1, depends_on="a"))
    error = project.run("--check", "test ! -e broken", *AGENT).error(11, "work_failed")
    assert "The check failed" in error["details"]["failed"][0]["summary"]
    assert (project.out / "a").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_carries_on_at_once_and_spends_no_attempt(project, number):
    project.write_plan(
        task("a"), task("b", "echo half >> b; " + held_until("go"), depends_on="a", max_attempts=1)
    )
    words = [*LAND, "--lease-seconds", 3600, *AGENT]
    run = project.start(*words)
    pids = project.started()
    run.send_signal(number)
    answer = run.answer()
    until_gone(pids)
    if number == signal.SIGINT:
        assert answer.code == 130 and "1 of 2 done. The same command carries on." in answer.stdout
    (project.out / "go").touch()
    assert project.run(*words).data["counts"]["done"] == 2
    assert (project.root / "b").read_text() == "half\nhalf\n"


def test_killed_in_the_check_with_a_question_open(project):
    script = 'echo "$BRIEF" | grep -o -m 1 "purpl[e]" > colour || inbox ask "Which colour?"'
    project.write_plan(task("a"), task("colour", script, max_attempts=1))
    check = f"test ! -e a || {{ {held_until('go')} }}"
    words = ["--land", "main", "--check", check, "--lease-seconds", 3600, "--concurrency", 2, *AGENT]
    run = project.start(*words)
    told(run, "waiting for an answer")
    project.started()
    run.kill()
    run.answer()
    (project.out / "go").touch()

    run = project.start(*words)
    told(run, "waiting for an answer to colour")
    project.person.reply("colour", summary="purple")
    assert run.answer().code == 0
    assert (project.root / "colour").read_text().strip() == "purple" and project.files() == ["a", "colour"]


def test_a_second_run_of_the_plan_takes_nothing_from_the_first(project):
    project.write_plan(task("a", held_until("go") + "touch a"))
    first = project.start(*LAND, *AGENT)
    project.started()
    second = project.start(*LAND, *AGENT)
    assert "already being run here" in told(second, "changes land on main")
    (project.out / "go").touch()
    assert (first.answer().code, second.answer().code, len(project.started())) == (0, 0, 1)


def test_it_leaves_another_runs_tasks_alone(project):
    project.write_plan(task("old", held_until("never")), run="Old job, part 1")
    run = project.start(*AGENT)
    project.started()
    run.terminate()
    assert run.answer().code == 143
    project.write_plan(task("new"))
    assert project.run(*AGENT).code == 0
    assert (project.thread("old").status, len(project.started())) == ("pending", 1)


def test_it_waits_for_a_red_branch(project):
    project.commit("broken")
    project.write_plan(task("a"))
    run = project.start(*LAND, *AGENT)
    text = told(run, "waiting for main: main fails the check by itself")
    assert text.index("main is red before any work") < text.index("started")
    git(project.root, "rm", "-q", "broken")
    git(project.root, "commit", "-qm", "Mend")
    assert run.answer().code == 0 and project.files() == ["a"]


def test_a_branch_that_was_mended_between_two_starts_is_not_called_red(project):
    project.commit("broken")
    project.write_plan(task("a"))
    run = project.start(*LAND, *AGENT)
    told(run, "waiting for main")
    run.terminate()
    run.answer()
    git(project.root, "revert", "--no-edit", "HEAD")
    answer = project.run(*LAND, *AGENT)
    assert answer.code == 0 and "fails the check" not in answer.stderr


def test_it_waits_for_a_refused_push(project):
    remote = project.out / "remote.git"
    git(project.out, "clone", "-q", "--bare", project.root, remote)
    git(project.root, "remote", "add", "origin", remote)
    hook = remote / "hooks" / "update"
    hook.write_text('#!/bin/sh\ntest "$1" != refs/heads/main\n')
    hook.chmod(0o755)
    project.write_plan(task("a"))
    run = project.start(*LAND, "--push", "origin", *AGENT)
    told(run, "waiting for main: Landing on main waits")
    hook.unlink()
    assert run.answer().code == 0 and git(remote, "ls-tree", "--name-only", "main") == "a"


def test_it_waits_for_a_review_that_no_agent_gives(project):
    project.write_plan(task("a", "echo more >> a"), defaults={"review_pool": "seniors", "land": "main"})
    run = project.start("--no-check", *AGENT)
    told(run, "waiting for a review of a")
    project.person.reject("a", summary="Once more")
    assert "rejected by pat: Once more" in told(run, "waiting for a review of a")
    project.person.approve("a")
    assert run.answer().code == 0 and (project.root / "a").read_text() == "more\nmore\n"


def test_it_says_when_it_waits_for_others(project):
    outside = project.person.send(to="sam", summary="Not in the plan").thread.thread_id
    project.write_plan(task("mine", to="pat"), task("named", to="kim"), task("later", depends_on=outside))
    project.person.pause(pool="job-workers")
    run = project.start(*AGENT)
    text = told(run, "waiting for you, to take 1 task")
    assert "waiting for the pool job-workers: pat paused" in text
    project.person.resume(pool="job-workers")
    project.person.claim("mine")
    told(run, "waiting for pat, who holds mine")
    project.person.done("mine", summary="By hand")
    told(run, "waiting for threads outside this run, which hold up 1 task")
    project.person.edit("later", depends_on=[])
    assert run.answer().code == 0 and project.thread("named").assigned_to == "kim"


def test_it_says_whose_paths_are_in_the_way(project):
    other = project.person.send(to="pat", summary="Started by hand", paths="src/**").thread.thread_id
    project.person.claim(other)
    project.write_plan(task("a", paths=["src/a.py"]))
    run = project.start(*AGENT)
    told(run, f"waiting for {other}, which is no part of this run and holds paths")
    project.person.cancel(other)
    assert run.answer().code == 0


def test_over_http_it_takes_an_admins_token(served, tmp_path):
    with Project(tmp_path, served.url) as project:
        project.write_plan(task("a"))
        project.env["INBOX_TOKEN"] = served.token("lee", "leader")
        assert "admin" in project.run(*LAND, *AGENT).error(60, "forbidden")["message"]
        project.env["INBOX_TOKEN"] = served.token("ada", "admin")
        assert project.run(*LAND, *AGENT).data["done"][0]["thread"]["created_by"] == "ada"
        assert project.files() == ["a"]


def test_the_file_gives_each_pool_its_command_and_concurrency(project):
    worker = json.dumps(AGENT[1:])
    project.commit(
        "inbox.toml",
        f"""check = "test ! -e broken"
branch = "main"
notify = ["sh", "-c", 'cat >> "$OUT/notices"']
[pools.default]
command = {worker}
concurrency = 2
[pools.docs]
command = ["sh", "-c", "echo written > manual"]
[pools.seniors]
command = ["inbox", "approve"]
""",
    )
    together = [task(key, f"{held_until('go')} touch {key}") for key in "ab"]
    project.write_plan(*together, task("manual", pool="docs", review_pool="seniors"))
    run = project.start(env={"INBOX_NOTIFY_URLS": "json://127.0.0.1/secret"})
    project.started(2)
    (project.out / "go").touch()
    answer = run.answer()
    assert answer.code == 0 and project.files() == ["a", "b", "inbox.toml", "manual"], answer.stderr
    assert (project.root / "manual").read_text() == "written\n"
    assert "inbox.toml gives the check: test ! -e broken" in answer.stderr
    assert "inbox.toml gives the pool docs its agent: sh -c" in answer.stderr
    assert "waiting for" not in answer.stderr
    assert project.thread("manual").approved_by.startswith("reviewer-")
    notices = map(json.loads, (project.out / "notices").read_text().splitlines())
    assert [item["kind"] for notice in notices for item in notice["items"]] == ["run_finished"]


def test_pools_share_the_concurrency_of_the_flag(project):
    project.write_plan(task("a", pool="one"), task("b", pool="two"))
    answer = project.run("--concurrency", 3, "--dry-run", *AGENT, json=False)
    assert "would add 2" in answer.stdout and "works, 3 at a time" in answer.stdout
    assert not (project.out / "inbox.db").exists()


@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        ("tasks.md", "- [x] Old\n- [ ] First\n- [ ] Second\n", []),
        (
            "issues.json",
            json.dumps([{"number": n, "title": f"Issue {n}", "state": "OPEN"} for n in (1, 2)]),
            ["--from", "github"],
        ),
    ],
)
def test_a_backlog_needs_no_pool_and_no_run(project, name, text, flags):
    project.plan = project.out / name
    project.plan.write_text(text)
    project.cli.folder = project.out
    data = project.run(*flags, "--", "true").data
    assert (data["run_id"], data["counts"]["done"]) == (project.plan.stem, 2)


def test_a_finished_backlog_is_done(project):
    project.plan = project.out / "tasks.md"
    project.plan.write_text("- [x] Old\n")
    assert project.run(*LAND, *AGENT).data["reason"] == "done"


CLAUDE = """
import json, os, subprocess, sys, time
if "--print" in sys.argv:
    sys.stdin.read()
    if os.environ["INBOX_AGENT"].startswith("reviewer"):
        subprocess.run(["inbox", "approve"], stdout=subprocess.DEVNULL, check=True)
        # Its last words, and so its cost, come after the run has seen the thread land.
        while not os.path.exists(seen := os.path.expandvars("$OUT/seen")):
            time.sleep(0.02)
        os.remove(seen)
    else:
        open(os.environ["INBOX_THREAD"], "w").close()
    used = {"inputTokens": 900, "outputTokens": 100, "cacheReadInputTokens": 0,
            "cacheCreationInputTokens": 0}
    print(json.dumps({"type": "result", "subtype": "success", "result": "Did it", "is_error": False,
                      "total_cost_usd": 0.5, "modelUsage": {"m": used}}))
"""


def test_review_with_adds_a_review_and_the_budget_ends_the_run(project):
    project.program("claude", CLAUDE)
    project.write_plan(task("a"), task("b", depends_on="a"))
    words = [*LAND, "--with", "claude", "--review-with", "claude", "--no-verify"]

    def run(dollars, progress):
        process = project.start(*words, "--budget-usd", dollars, json=True)
        said = told(process, progress)
        (project.out / "seen").touch()
        return said, process.answer()

    details = run(1, "1 of 2 done")[1].error(11, "work_failed")["details"]
    assert (details["reason"], details["counts"]["done"]) == ("budget", 1)
    said, answer = run(10, "2 of 2 done")
    assert re.search(r"2 of 2 done, [34],000 tokens, \$[12]", said)
    data = answer.data
    assert (data["usage"]["cost_usd"], data["usage"]["output_tokens"], data["pauses"]) == (2, 400, [])
    assert all(each["thread"]["approved_by"].startswith("reviewer-") for each in data["done"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (LAND, "lacks settings"),
        (["--land", "main", *AGENT], "no check"),
        (["--land", "trunk", "--no-check", *AGENT], "trunk"),
        (["--land", "main", "--check", "no-such-check", *AGENT], "the check cannot start on main"),
        (["--check", "no-such-check", *AGENT], "the check cannot start on HEAD"),
        ([*LAND, "--prepare", "echo No disk; false", *AGENT], "No disk"),
        (["--prepare", "echo No disk; false", *AGENT], "No disk"),
        (["--", "no-such-agent"], "cannot start"),
        (["--with", "claude"], "claude cannot start: Exit 1: No node"),
        (["--review-with", "nobody", *AGENT], "--review-with"),
        (["--budget-usd", 5, *AGENT], "reports no cost"),
        (["--concurrency", 0, *AGENT], "--concurrency"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_set_up_starts_nothing(project, words, cause):
    project.program("claude", "raise SystemExit('No node')")
    project.write_plan(task("a", 'touch "$OUT/worked"'))
    answer = project.run(*words)
    assert answer.code == 30 and cause in answer.json["error"]["message"], answer.stdout
    assert not (project.out / "worked").exists() and not project.has_threads()


def test_notices_need_their_urls_and_no_command_gets_them(project):
    project.write_plan(task("a", 'env > "$OUT/seen"'))
    (project.root / "inbox.toml").write_text("notify = true")
    assert "INBOX_NOTIFY_URLS" in project.run(*AGENT).error(30, "invalid_input")["message"]
    (project.root / "inbox.toml").unlink()
    assert project.run(*AGENT, env={"INBOX_NOTIFY_URLS": "json://127.0.0.1/secret"}).code == 0
    assert "secret" not in eventually((project.out / "seen").read_text)


def test_a_second_set_up_does_not_take_the_earlier_attempts_files_for_its_own(project):
    move_main = '(cd "$OUT/project"; touch moved; git add moved; git commit -qm Moved)'
    project.write_plan(task("a", f"test -e first && touch second || {{ touch first; {move_main}; exit 1; }}"))
    answer = project.run(*LAND, "--prepare", 'touch installed; echo >> "$OUT/set-ups"', *AGENT)
    assert answer.code == 0 and project.files() == ["first", "moved", "second"]
    # For the base, for each attempt and for the landing.
    assert (project.out / "set-ups").read_text() == "\n" * 4


@pytest.mark.parametrize(
    ("first_line", "cause"),
    [
        ("#!/no/such/python", "'/no/such/python' is not found"),
        ("#!/usr/bin/env no-such-python", "'no-such-python' is not found"),
        ("#!/bin/sh\r", "Windows line endings"),
        ("echo Hello", "no #! line"),
        ("#! /usr/bin/env sh", None),
    ],
)
def test_a_scripts_first_line_is_read_before_any_task_exists(project, first_line, cause):
    (script := project.out / "agent").write_bytes(f"{first_line}\necho Done\n".encode())
    script.chmod(0o755)
    project.write_plan(task("a"))
    answer = project.run("--", script)
    assert (answer.code, (project.out / "inbox.db").exists()) == ((30, False) if cause else (0, True))
    assert not cause or cause in answer.json["error"]["message"]


def test_commits_that_cannot_be_signed_start_nothing(project):
    git(project.root, "config", "commit.gpgsign", "true")
    git(project.root, "config", "gpg.program", "false")
    project.write_plan(task("a"))
    assert "sign" in project.run(*LAND, *AGENT).error(30, "invalid_input")["message"]
    assert not project.has_threads()


def test_from_a_subfolder_the_files_commands_run_at_the_top(project):
    (project.root / "docs").mkdir()
    project.commit("docs/page")
    project.commit("inbox.toml", 'prepare = "cat docs/page"\ncheck = "test ! -e broken"\nbranch = "main"')
    project.cli.folder = project.root / "docs"
    project.write_plan(task("good"), task("bad", "touch ../broken", max_rounds=1))
    assert project.run(*AGENT).code == 11
    assert project.files() == ["docs", "inbox.toml"] and (project.root / "docs/good").exists()


def test_each_features_file_is_a_run_of_its_own(project):
    for feature in ("till", "scales"):
        (project.root / "specs" / feature).mkdir(parents=True)
        project.commit(f"specs/{feature}/tasks.md", "- [ ] T001 Add a line\n")
        project.plan = f"specs/{feature}/tasks.md"
        assert project.run(*LAND, "--", "sh", "-c", "echo line >> lines").data["run_id"] == f"{feature}-tasks"
    assert (project.root / "lines").read_text() == "line\n" * 2


def test_a_fresh_clone_redoes_only_what_was_reverted(project):
    project.write_plan(task("a", "echo 1 >> a"), task("b", "echo 1 >> b", depends_on="a"))
    assert project.run(*LAND, *AGENT).code == 0
    git(project.root, "revert", "--no-edit", "HEAD")
    project.cli.db = str(project.out / "fresh.db")
    assert [each["thread"]["key"] for each in project.run(*LAND, *AGENT).data["done"]] == ["b"]
    assert [(project.root / each).read_text() for each in "ab"] == ["1\n"] * 2


def test_a_task_that_is_sent_to_a_live_run_lands_and_needs_no_name(project):
    project.write_plan(task("a", held_until("go") + "touch a"))
    run = project.start(*LAND, *AGENT)
    project.started()
    assert project.cli("send", "--run", "job", "DO: touch sign").code == 0
    (project.out / "go").touch()
    assert run.answer().code == 0 and project.files() == ["a", "sign"]


def test_a_restart_keeps_the_terms_that_it_does_not_name(project):
    project.write_plan(task("a", held_until("go") + "touch a"))
    run = project.start(*LAND, *AGENT)
    project.started()
    run.terminate()
    run.answer()
    git(project.root, "branch", "agents")
    (project.out / "go").touch()
    run = project.start("--land", "agents", "--reviewer", "pat", *AGENT)
    text = told(run, "waiting for a review of a")
    assert "the branch is now agents (it was main)" in text and "once `test ! -e broken` passes" in text
    project.person.approve("a")
    assert run.answer().code == 0 and project.files() == []
    assert git(project.root, "ls-tree", "--name-only", "agents") == "a"


def test_without_landing_the_users_checkout_is_left_alone(project):
    project.commit("notes", "saved\n")
    (project.root / "notes").write_text("unsaved\n")
    project.write_plan(task("a", "git checkout -- notes; touch a"))
    answer = project.run(*AGENT, json=False)
    branch = f"inbox/{project.thread('a').thread_id}"
    assert branch in answer.stdout and git(project.root, "diff", "--name-only", "main", branch) == "a"
    assert (project.root / "notes").read_text() == "unsaved\n" and not (project.root / "a").exists()


def test_a_second_interrupt_ends_a_push_that_hangs(project):
    remote = project.out / "remote.git"
    git(project.out, "clone", "-q", "--bare", project.root, remote)
    git(project.root, "remote", "add", "origin", remote)
    (hook := remote / "hooks" / "pre-receive").write_text(f"#!/bin/sh\n{held_until('never')}\n")
    hook.chmod(0o755)
    project.write_plan(task("a"))
    run = project.start(*LAND, "--push", "origin", *AGENT)
    pids = project.started()
    run.send_signal(signal.SIGINT)
    told(run, "stopping")
    run.send_signal(signal.SIGINT)
    assert run.answer().code == 130
    until_gone(pids)


def test_a_spent_budget_still_waits_for_a_review_and_lands(project):
    project.program("claude", CLAUDE)
    project.write_plan(task("a"), task("b", depends_on="a"))
    run = project.start(*LAND, "--with", "claude", "--reviewer", "pat", "--budget-usd", 0.5, json=True)
    told(run, "waiting for a review of a")
    eventually(lambda: project.person.status().pauses)
    project.person.approve("a")
    details = run.answer().error(11, "work_failed")["details"]
    assert (details["reason"], details["counts"]["done"]) == ("budget", 1)


def test_a_check_that_fails_only_in_the_sandbox_is_explained(project):
    (project.out / "data").write_text("needed")
    project.write_plan(task("a"))
    words, env = ["--land", "main", "--check", f"cat {project.out / 'data'}", *AGENT], {"INBOX_SANDBOX": "on"}
    error = project.run(*words, env=env).error(30, "invalid_input")
    assert "fails the check in the sandbox, and passes outside" in error["message"]
    project.commit("inbox.toml", error["hint"][error["hint"].index("[sandbox]") :])
    answer = project.run(*words, env=env)
    assert answer.code == 0 and "a" in project.files(), answer.stdout


@pytest.mark.parametrize("trace", ["its trailers", "the inbox"])
def test_what_an_earlier_run_landed_is_never_tried_outside_it(project, trace):
    project.write_plan(task("a", f"echo 'touch {project.out}/escaped' > app.sh"))
    assert project.run(*LAND, *AGENT).code == 0
    if trace == "the inbox":
        git(project.root, "commit", "-q", "--amend", "-m", "In my words")
    else:
        project.cli.db = str(project.out / "new.db")
    project.write_plan(task("b", "inbox done --no-changes"), run="next")
    answer = project.run("--land", "main", "--check", "sh app.sh; false", *AGENT, env={"INBOX_SANDBOX": "on"})
    assert answer.code == 11 and not (project.out / "escaped").exists()


def test_no_changes_do_not_make_a_red_branch_done(project):
    project.commit("broken")
    project.write_plan(task("a", "inbox done --no-changes 'All is well'"))
    for _ in range(2):
        assert project.run(*LAND, *AGENT).code == 11


def test_a_person_takes_a_task_over_and_the_agent_goes_on_from_their_commit(project):
    script = f"if test -e mine; then cat half mine > all; else echo half > half; {held_until('never')} fi"
    project.write_plan(task("a", script))
    run = project.start(*LAND, *AGENT)
    project.started()
    (advice,) = project.person.reassign("a", to="pat").warnings
    lines = told(run, "was taken over")
    switch, hand_back = (re.search(rf"{each} [\w/ -]+", advice.message)[0] for each in ("switch", "reassign"))
    assert switch.split()[1] in lines and "+half" in project.cli("diff", "a").data["diff"]
    assert project.person.claim("a").warnings == []
    git(project.root, *switch.split())
    project.commit("mine", "mine\n")
    assert project.cli(*hand_back.split()).code == 0
    answer = run.answer()
    assert answer.code == 0 and git(project.root, "show", "main:all") == "half\nmine"
    assert not re.search(r"lease|pool|runner-|lander-", lines)


def test_an_agent_that_only_hands_its_task_back_does_not_go_on_for_ever(project):
    project.write_plan(task("a", "inbox release", max_attempts=1))
    (failed,) = project.run(*AGENT).error(11, "work_failed")["details"]["failed"]
    assert "nothing but hand it back" in failed["summary"]


def test_it_ends_if_work_comes_for_a_runner_that_was_dismissed(project):
    project.write_plan(task("mine", to="pat"))
    project.person.init()
    project.person.dismiss(pool="job-workers")
    run = project.start(*AGENT, json=True)
    told(run, "waiting for you")
    project.person.reassign("mine", pool="job-workers")
    # Its runner takes the task if it had not yet looked.
    assert run.answer().code in (0, 11)
    assert project.run(*AGENT).code == 0
