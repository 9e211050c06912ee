"""Whose check a change has to pass, and who is asked about what it does to its judges."""

import pytest

from inbox import InvalidInput, InvalidState
from inbox._access.gate import Gate
from inbox._access.line import ServedSession
from inbox._api.session import Session
from inbox._api.tokens import issue_token
from inbox._core.findings import add
from inbox._input.config import read_config
from inbox._results import Check
from support import eventually, git
from support.landing import CHECK, commit, on_postgres

DONE, WAITS, BACK = ("done", "land", 1), ("pending", "land", 1), ("pending", "work", 2)
IN_REVIEW = ("pending", "review", 1)
TESTS = 'for each in tests/test_*.sh; do test ! -e $each || sh $each || { echo "$each fails"; exit 1; }; done'


def findings(shop, thread):
    rows = shop.team.sql("SELECT * FROM findings")
    return {row["kind"]: row["allowed_by"] for row in rows if row["thread_id"] == thread}


def test_a_change_lands_only_after_its_own_runs_check(any_shop):
    shop = any_shop
    strict, loose, plain = (
        shop.hand_in("bad", run="strict"),
        shop.hand_in("a", run="loose"),
        shop.hand_in("b"),
    )
    shop.set_run("strict", check_command=CHECK)
    shop.land("true", run="loose")
    assert shop.landed() == [loose]
    assert shop.land("true")["waiting"] == 0
    assert shop.landed() == [loose, plain] and sum(CHECK in each for each in shop.said) == 1
    shop.land(CHECK)
    assert shop.standing(strict) == BACK


def test_the_landers_of_two_runs_take_turns(shop, monkeypatch):
    monkeypatch.setattr("inbox._crew.land.lander._BATCH_SIZE", 1)
    monkeypatch.setattr("inbox._crew.land.lander._TURN_SECONDS", 20)
    many, few = [shop.hand_in(f"a{each}", run="many") for each in range(2)], shop.hand_in("b", run="few")
    shop.at_gate(run="many")
    shop.lander(run="few")
    shop.gate.open()
    shop.until_done(few, *many)
    assert shop.landed() == [many[0], few, many[1]]


@on_postgres
def test_a_tasks_own_check_must_pass_on_the_merged_code(any_shop):
    shop = any_shop
    commands = {"a": "test -e a", "b": "echo no till; false", "c": "true"}
    good, half, idle = threads = [shop.hand_in(each) for each in commands]
    for thread, command in zip(threads, commands.values(), strict=True):
        shop.set_task(thread, check_command=command)
    shop.land()
    assert shop.landed() == [good, idle] and "no till" in shop.last_message(half).summary
    assert (findings(shop, good), findings(shop, idle)) == ({}, {"passed_before": None})


def test_a_change_may_mend_a_branch_that_cannot_be_checked_out(shop):
    blob = git(shop.bench, "rev-parse", "HEAD:log")
    git(shop.bench, "update-index", "--add", "--cacheinfo", f"100644,{blob},{'long' * 100}")
    git(shop.bench, "commit", "-qm", "A name that no disk can hold")
    git(shop.bench, "branch", "broken")
    git(shop.bench, "read-tree", "HEAD^")
    git(shop.bench, "commit", "-qm", "Take it out")
    thread = shop.hand_in("a", on="HEAD", land="broken", check="test -e a")
    shop.land(branch="broken")
    assert (shop.standing(thread), findings(shop, thread)) == (DONE, {})


@pytest.mark.parametrize(("failing_runs", "standing"), [("1", DONE), ("1|3", BACK)])
def test_a_commit_that_has_failed_needs_two_passes_in_a_row(shop, failing_runs, standing):
    thread, runs = shop.hand_in("race"), shop.folder / "runs"
    flake = f"echo >> {runs}; case $(($(wc -l < {runs}))) in {failing_runs}) exit 1;; esac"
    shop.land(f"test -e race || exit 0; {flake}")
    assert (shop.standing(thread), runs.read_text().count("\n")) == (standing, 3)
    assert ("flaky" in findings(shop, thread)) == (standing == DONE)


@pytest.mark.parametrize("is_collected", [False, True])
def test_a_failure_counts_after_a_restart(shop, is_collected):
    thread, once = shop.hand_in("race"), shop.folder / "once"
    check = f"mkdir {once} && exit 1; {shop.gate.check}"
    lander = shop.lander(check)
    shop.gate.reached()
    lander.stop()
    shop.counts(lander)
    shop.gate.open()
    if is_collected:
        git(shop.root, "gc", "-q", "--prune=now")
    assert shop.land(check)["checks"] == 2 and findings(shop, thread) == {"flaky": None}


@on_postgres
def test_on_a_red_branch_a_fix_that_depends_on_a_waiting_change_starts_and_lands_with_it(any_shop):
    shop, team = any_shop, any_shop.team
    commit(shop.root, {"bad": ""})
    first, other = shop.hand_in("a"), shop.hand_in("bad-too")
    fix, deploy = team.sent(land="main", depends_on=first), team.sent(depends_on=first)
    lander = shop.lander()
    eventually(shop.pauses)
    (red,) = team.sql("SELECT * FROM checks WHERE kind = 'base' ORDER BY created_at DESC LIMIT 1")
    assert red["check_id"] in shop.notices()[0] and red["output"] == "bad\n"
    assert team.thread(fix).ready and not team.thread(deploy).ready
    shop.hand_in({"bad": None}, on=team.thread(first).commit, thread=fix)
    eventually(lambda: shop.standing(other) == BACK)
    lander.stop()
    assert shop.landed() == [first, fix] and team.thread(deploy).ready


def test_a_dependent_waits_again_once_the_change_on_the_red_branch_goes_back(shop):
    commit(shop.root, {"bad": ""})
    first = shop.hand_in("a")
    fix = shop.team.sent(land="main", depends_on=first)
    shop.land()
    assert shop.team.thread(fix).ready
    shop.team.leader.reply(first, kind="control", summary="Do more")
    assert not shop.team.thread(fix).ready


def test_on_a_red_branch_a_change_is_not_checked_over_and_over(shop):
    commit(shop.root, {"bad": ""})
    for each in "ab":
        shop.hand_in(each)
    shop.lander()
    eventually(shop.pauses)
    before = len(shop.team.sql("SELECT * FROM checks"))
    cure = shop.hand_in({"bad": None, "bad-too": ""})
    eventually(lambda: len(shop.team.sql("SELECT * FROM checks")) > before and shop.standing(cure) == WAITS)
    assert len(shop.team.sql("SELECT * FROM checks")) == before + 2


@pytest.fixture
def tested(shop):
    commit(shop.root, {"tests/test_log.sh": "grep -q one log\n", "tests/test_notes.sh": "test -e notes\n"})
    return shop


def test_a_change_that_passes_the_earlier_tests_troubles_nobody(tested):
    threads = [tested.hand_in({f"tests/test_{each}.sh": f"test -s {each}\n"}) for each in ("log", "notes")]
    assert tested.land(TESTS)["checks"] == 2 and tested.landed() == threads


@pytest.mark.parametrize("is_one_batch", [False, True])
@pytest.mark.parametrize(
    "weakening",
    [{"tests/test_log.sh": None}, {"tests/test_a.sh": "echo true > tests/test_log.sh\n"}],
    ids=["removed", "silenced"],
)
def test_a_test_that_one_task_took_out_still_judges_the_next(tested, weakening, is_one_batch):
    shop = tested
    first = shop.hand_in(weakening, run="shop")
    if not is_one_batch:
        shop.land(TESTS)
    harmless, thread = shop.hand_in("a", run="shop"), shop.hand_in({"log": "two\n"}, run="shop")
    shop.land(TESTS)
    assert (shop.landed(), shop.standing(thread)) == ([first, harmless], IN_REVIEW)
    assert "tests/test_log.sh fails" in shop.last_message(thread).body
    shop.team.leader.approve(thread)
    shop.land(TESTS)
    assert "Inbox-Tests-Allowed-By: leader" in git(shop.root, "log", "-1", "main")
    later = shop.hand_in("b", run="shop")
    assert shop.land(TESTS)["checks"] == 1 and shop.landed() == [first, harmless, thread, later]


@pytest.mark.parametrize(
    ("between", "standing"),
    [
        ({"notes": "A typo less\n"}, IN_REVIEW),
        ({"tests/test_log.sh": "test -e log # as I want it\n"}, DONE),
        ("a shallow clone", IN_REVIEW),
        ("another run", DONE),
    ],
)
def test_a_weakened_test_judges_until_its_run_ends_or_the_user_edits_it(tested, between, standing):
    tested.hand_in("a", run="shop")
    tested.hand_in({"tests/test_log.sh": "true\n"}, run="shop")
    tested.land(TESTS)
    if isinstance(between, dict):
        commit(tested.root, between)
    elif between == "a shallow clone":
        (tested.root / ".git/shallow").write_text(git(tested.root, "rev-parse", "main^") + "\n")
    thread = tested.hand_in({"log": "two\n"}, run="shop-2" if between == "another run" else "shop")
    tested.land(TESTS)
    assert tested.standing(thread) == standing


def test_it_judges_the_rest_of_a_batch_that_lands_in_steps(tested):
    changes = [{"tests/test_log.sh": None}, {"notes": None}, {"log": "two\n"}]
    threads = [tested.hand_in(each, run="shop") for each in changes]
    tested.land(TESTS)
    assert [tested.standing(each) for each in threads] == [DONE, BACK, IN_REVIEW]


def test_the_question_tells_of_both_sets_of_tests(tested):
    tested.hand_in({"tests/test_log.sh": None}, run="shop")
    tested.land(TESTS)
    thread = tested.hand_in({"log": "two\n", "notes": None, "tests/test_notes.sh": None}, run="shop")
    tested.land(TESTS)
    body = tested.last_message(thread).body
    assert "test_notes.sh fails" in body and "test_log.sh fails" in body


def test_allowing_one_change_does_not_let_through_another_that_was_turned_down(tested):
    shop = tested
    shop.hand_in({"tests/test_log.sh": None, "tests/test_notes.sh": None}, run="shop")
    allowed, refused = (shop.hand_in(each, run="shop") for each in ({"log": "two\n"}, {"notes": None}))
    shop.land(TESTS)
    shop.team.leader.approve(allowed)
    shop.team.leader.reject(refused, summary="The notes must stay")
    shop.land(TESTS)
    shop.hand_in({"notes": None}, thread=refused)
    shop.land(TESTS)
    assert (shop.standing(allowed), shop.standing(refused)) == (DONE, ("pending", "review", 2))


BOTH = "grep -q one log &&\n: &&\n: &&\ntest -e notes\n"


@pytest.mark.parametrize("file", ["tests/test_notes.sh", "tests/test_log.sh"], ids=["apart", "same file"])
def test_allowing_a_change_allows_nothing_that_another_task_did_to_the_tests(shop, file):
    commit(shop.root, {"tests/test_log.sh": "grep -q one log\n", file: BOTH})
    shop.hand_in({file: BOTH.replace("test -e notes", ":")}, run="shop")
    shop.land(TESTS)
    tests = {"tests/test_log.sh": "grep -q two log\n", file: "grep -q two log &&\n: &&\n: &&\n:\n"}
    fair = shop.hand_in({"log": "two\n", **tests}, run="shop")
    shop.land(TESTS)
    assert "also accepts" not in shop.last_message(fair).summary
    shop.team.leader.approve(fair)
    harmless, breaking = shop.hand_in("a", run="shop"), shop.hand_in({"notes": None}, run="shop")
    shop.land(TESTS)
    assert [shop.standing(each) for each in (fair, harmless, breaking)] == [DONE, DONE, IN_REVIEW]


def test_an_approval_accepts_the_edits_that_it_was_shown_and_no_later_ones(tested):
    shop = tested
    shop.hand_in({"tests/test_log.sh": "true\n"}, run="shop")
    asked, _ = (
        shop.hand_in({"log": "two\n"}, run="shop"),
        shop.hand_in({"tests/test_notes.sh": None}, run="shop"),
    )
    shop.land(TESTS)
    question = shop.last_message(asked)
    assert "also accepts" in question.summary and "-grep -q one log\n+true" in question.body
    assert "test_notes" not in question.body
    shop.team.leader.approve(asked)
    breaking = shop.hand_in({"notes": None}, run="shop")
    shop.land(TESTS)
    assert (shop.standing(asked), shop.standing(breaking)) == (DONE, IN_REVIEW)


def test_a_rename_does_not_bring_another_tasks_edit_through_unseen(shop):
    commit(shop.root, {"tests/test_log.sh": BOTH})
    shop.hand_in({"tests/test_log.sh": "grep -q one log\n"}, run="shop")
    shop.land(TESTS)
    files = {"log": "two\n", "tests/test_log.sh": None, "tests/test_new.sh": "grep -q two log\n"}
    thread = shop.hand_in(files, run="shop")
    shop.land(TESTS)
    assert "-test -e notes" in shop.last_message(thread).body


def test_a_removed_test_that_still_passes_lands_and_is_a_finding(shop):
    commit(shop.root, {"tests/test_a.py": "def test_kept(): ...\ndef test_gone(): ...\n"})
    thread = shop.hand_in({"tests/test_a.py": "def test_kept(): ...\n"})
    shop.land()
    assert (shop.standing(thread), findings(shop, thread)) == (DONE, {"tests_dropped": None})


def test_a_change_that_fails_is_told_what_was_left_out_of_it(shop):
    thread = shop.hand_in("bad")
    pinned = shop.team.thread(thread).commit
    shop.team.leader._context.write(lambda change: add(change, thread, pinned, "left_out", "Left out: lib/"))
    shop.land()
    assert "Left out: lib/" in shop.last_message(thread).body


@pytest.mark.parametrize("judge", ["reviewer", "pool", "creator"])
def test_a_change_that_fails_the_earlier_tests_goes_to_review(tested, judge):
    shop, team = tested, tested.team
    harmless = shop.hand_in({"tests/test_notes.sh": "test -s notes\n"})
    options = {"reviewer": "worker-b"} if judge == "reviewer" else {}
    thread = shop.hand_in({"log": "two\n", "tests/test_log.sh": None}, run="shop", **options)
    if judge == "reviewer":
        team.b.approve(thread)
    elif judge == "pool":
        shop.set_run("shop", judge_pool="judges")
    shop.land(TESTS)
    assert (shop.landed(), shop.standing(thread)) == ([harmless], IN_REVIEW)
    body = shop.last_message(thread).body
    assert "tests/test_log.sh fails" in body and "Does the task call for this?" in body
    approver = team.leader if judge == "creator" else team.b
    if judge == "pool":
        approver.claim(pool="judges")
    approver.approve(thread)
    shop.land(TESTS)
    assert findings(shop, thread) == {"tests_changed": approver.agent}
    assert shop.landed() == [harmless, thread]


def test_what_the_hooks_refuse_goes_back(shop):
    refused, other = shop.hand_in("secret"), shop.hand_in("a")
    hook = shop.root / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\n! git diff --cached --name-only | grep secret\n")
    hook.chmod(0o755)
    shop.land()
    assert (shop.landed(), shop.standing(refused)) == ([other], BACK)
    assert "hooks" in shop.last_message(refused).summary and git(shop.root, "status", "--porcelain") == ""


@pytest.mark.parametrize("recorder", ["runner", "runner of another thread", "token"])
def test_hooks_are_skipped_only_on_the_word_of_the_threads_own_runner(shop, recorder):
    thread, other = shop.hand_in("secret"), shop.team.sent()
    (hook := shop.root / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    session = Session(shop.team.a)
    if recorder == "token":
        gate = Gate(shop.team.nobody)
        token = issue_token(shop.team.nobody, "worker-a", "worker").token
        session = ServedSession(gate.line(gate.identify(token)))
    fields = {"branch": "main", "command": "hooks", "verdict": "passed", "cause": "", "seconds": 1.0}
    check = Check(check_id="chk_1", kind="hooks", commit=shop.team.thread(thread).commit, **fields)
    session.record_check(check, [other if "another" in recorder else thread])
    shop.land()
    assert shop.standing(thread) == (DONE if recorder == "runner" else BACK)


@pytest.mark.parametrize(
    "setting", ['notify = ["./tools/run"]', 'pools.judges.command = ["sh", "tools/run"]']
)
def test_a_program_that_the_settings_name_is_the_creators_to_change(shop, setting):
    commit(shop.root, {"inbox.toml": setting, "tools/run": "#!/bin/sh\n"})
    thread, other = shop.hand_in({"tools/run": "#!/bin/sh\ntrue\n"}), shop.hand_in("tools/other")
    shop.land(config=read_config(str(shop.root)))
    assert (shop.landed(), shop.standing(thread)) == ([other], IN_REVIEW)


def test_a_question_about_tests_cannot_be_answered_before_it_is_asked(tested):
    thread = tested.team.sent(land="main", reviewer="worker-b")
    token = tested.team.a.claim(thread).lease.lease_token
    commit(tested.bench, {"log": "two\n"})
    worker = Session(tested.team.a, folder=str(tested.bench))
    with pytest.raises(InvalidInput, match="only a lander"):
        worker.conclude(thread, lease_token=token, findings={"tests_changed": "A comment"})


def test_files_outside_a_tasks_paths_are_a_finding(shop):
    thread = shop.hand_in({"a": "", "b": ""}, paths="a")
    shop.land()
    assert (shop.standing(thread), findings(shop, thread)) == (DONE, {"outside_paths": None})


@pytest.mark.parametrize(
    ("command", "standing"), [("true", ("done", "land", 1)), ("false", ("pending", "work", 2))]
)
def test_saying_by_hand_that_nothing_had_to_change_does_not_skip_a_tasks_own_check(shop, command, standing):
    shop.set_task(thread := shop.team.held(land="main"), check_command=command)
    with pytest.raises(InvalidState, match="no checkout that has main"):
        Session(shop.team.a, folder=str(shop.folder)).done(thread, no_changes=True)
    Session(shop.team.a, folder=str(shop.bench)).done(thread, no_changes=True)
    shop.land()
    assert (shop.standing(thread), shop.tip()) == (standing, shop.start)
