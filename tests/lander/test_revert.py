"""`inbox revert`: through the lander alone, through an agent, and what later starts make of it."""

import re
import shlex

import pytest

from inbox import InvalidState
from inbox._api.session import Session
from inbox._api.upkeep import prune
from inbox._git.merge import apply
from inbox._git.repository import Repository
from inbox._rules.code.verdict import WITHDRAWN
from inbox._text.report import report_text
from support import git
from support.landing import commit
from support.run import AGENT, LAND, Project, held_until, task, told

TESTS = 'for each in tests/*; do sh "$each" || exit 1; done'


def withdrawn(shop):
    tasks = "SELECT task_key FROM threads t WHERE task_key NOT LIKE ? AND " + WITHDRAWN
    return {row["task_key"] for row in shop.team.sql(tasks, ("revert-%",))}


def landed(shop, key, files=None, **options):
    thread = shop.hand_in(files or key, run="shop", key=key, **options)
    assert shop.land()["landed"] == 1
    return thread


def refusal(shop, name):
    with pytest.raises(InvalidState) as refused:
        shop.team.leader.revert(name)
    return refused.value.details["reason"]


def keys(threads):
    return [each.key for each in threads]


def test_the_lander_undoes_it_with_its_tests_and_asks_nobody(any_shop):
    shop = any_shop
    commit(shop.root, {"tests/test_log.sh": "test -e log\n"})
    files = {"till": "1\n", "notes": None, "tests/test_till.sh": "test -e till\n", "inbox.toml": ""}
    till = shop.hand_in(files, run="shop", key="till", reviewer="worker-b", subject="Add a till")
    shop.team.b.approve(till, summary="Fine")
    shop.land()
    shop.team.leader.approve(till, summary="inbox.toml too")
    shop.land()
    undone = shop.tip()
    landed(shop, "later")

    result = shop.team.leader.revert("till", reason="It rounds wrongly")
    assert result.command == "inbox land --branch main --check COMMAND --until-idle"
    assert (refusal(shop, "till"), refusal(shop, "revert-till")) == ("reverting", "is_revert")
    assert shop.land("test -e till")["landed"] == 0 and withdrawn(shop) == set()
    assert shop.standing("revert-till") == ("pending", "work", 2)
    shop.team.leader.cancel("revert-till")

    shop.team.leader.revert("till", reason="It rounds wrongly")
    assert shop.land(TESTS)["landed"] == 1
    assert shop.files() == {"later", "tests/test_log.sh"} and (shop.root / "notes").exists()
    message = git(shop.root, "log", "-1", "--format=%B")
    assert message.startswith('Revert "Add a till"\n') and "It rounds wrongly" in message
    assert f"Inbox-Reverts: {undone}" in message
    assert withdrawn(shop) == {"till"} and refusal(shop, "till") == "reverted"


def test_a_task_that_is_built_again_is_no_longer_withdrawn(shop):
    till = landed(shop, "till")
    shop.team.leader.revert(till)
    shop.land()
    shop.team.leader.reopen(till)
    assert withdrawn(shop) == set()
    shop.hand_in("till", thread=till)
    shop.land()
    assert withdrawn(shop) == set() and shop.files() == {"till"}
    shop.team.leader.revert(till)
    shop.land()
    assert withdrawn(shop) == {"till"} and shop.files() == set()


def test_only_a_tasks_own_commit_is_taken_back(shop):
    shop.hand_in("till", run="shop", key="first")
    shop.hand_in("till", run="shop", key="same")
    assert refusal(shop, "first") == "not_landed"
    shop.land()
    assert refusal(shop, "same") == "no_commit"


def test_a_merge_commit_of_the_last_release_is_undone_whole(shop):
    till = landed(shop, "till")
    git(shop.root, "reset", "-q", "--hard", shop.start)
    side = commit(shop.bench, {"drawer": "1\n"})
    commit(shop.root, {"mine": "1\n"})
    git(shop.root, "merge", "-q", "--no-ff", "-m", f"Merge {till}: Till\n\nInbox-Thread: {till}", side)
    set_commit = "UPDATE threads SET landed_commit = ? WHERE thread_id = ?"
    shop.team.leader._context.write(lambda change: change.run(set_commit, (shop.tip(), till)))
    shop.team.leader.revert(till)
    shop.land()
    assert shop.files() == {"mine"}


def test_dependents_are_named_and_none_starts_on_nothing(shop):
    till = landed(shop, "till")
    last = landed(shop, "receipt", depends_on=landed(shop, "drawer", depends_on=till))
    needs = {"begun": till, "fresh": till, "beyond": "fresh", "safe": last}
    for key, other in needs.items():
        shop.team.sent(run="shop", key=key, land="main", depends_on=other)
    shop.team.a.claim("begun")
    result = shop.team.leader.revert(till)
    assert keys(result.landed_dependents) == ["drawer", "receipt"]
    assert (keys(result.started_dependents), keys(result.cancelled)) == (["begun"], ["fresh", "beyond"])
    assert "is being reverted" in shop.last_message("begun").summary
    stages = {row["task_key"]: row["stage"] for row in shop.team.sql("SELECT * FROM threads")}
    assert [stages[key] for key in needs] == ["claimed", "cancelled", "cancelled", "ready"]

    report = shop.team.leader.report(run="shop")
    assert report.counts["cancelled"] == 0 and withdrawn(shop) == {"fresh", "beyond"}
    assert "Withdrawn:\n  fresh" in (text := report_text(report.to_dict())) and "on shop/till" in text
    # Without the revert they are owed again.
    shop.team.leader.cancel("revert-till")
    assert shop.team.leader.report(run="shop").counts["cancelled"] == 2


def test_a_cancelled_task_counts_even_if_its_key_begins_like_a_fixs(shop):
    leader = shop.team.leader
    leader.plan({"run": "r", "defaults": {"to": "worker-a"}, "tasks": [task("pr.notes")]})
    leader.cancel("pr.notes")
    assert leader.report(run="r").counts["cancelled"] == 1


@pytest.mark.parametrize(
    ("before", "task_left", "later", "expected"),
    [
        ("#\n0\n", "#\na\n0\n", "#\nb\na\n0\n", "#\nb\n0\n"),
        ("0\n", "a\n0\n", "b\na\nc\n0\n", "b\nc\n0\n"),
        ("b\n0\n", "a\nb\n0\n", "a\n0\n", "0\n"),
        ("0\n", "# New\n\na\n0\n", "# New\n\nb\na\n0\n", "# New\n\nb\n0\n"),
        ("0\n", "New\n---\na\n0\n", "New\n---\na\nb\n0\n", "New\n---\nb\n0\n"),
        ("0\n", "# 1\na\n0\n", "# 2\nb\n# 1\na\n0\n", "# 2\nb\n0\n"),
        ("0\n", "a\n0\n", "a, reworded\n0\n", None),
    ],
)
def test_a_changelogs_line_goes_from_beside_later_ones(shop, before, task_left, later, expected):
    *_, base, tip = (commit(shop.root, {"NEWS": each}) for each in (before, task_left, later))
    merged = apply(repository := Repository(shop.root), base, repository.undoing(base), tip)
    assert (git(shop.root, "show", f"{merged.tree}:NEWS") + "\n" if merged.is_clean else None) == expected


@pytest.mark.parametrize(
    ("files", "left"),
    [
        ({"log": "one\nthree\n", "till": None}, None),
        ({"log": "one, reworded\nthree\n", "till": None}, None),
        ({"log": "three\n", "till": None}, "log"),
        (None, "till"),
        ({"log": "two\nthree\none\n", "till": None}, "log"),
        ({"log": "one\nthree\n"}, "till"),
    ],
)
def test_a_rework_that_keeps_some_of_the_task_is_asked_about(shop, files, left):
    landed(shop, "till", {"log": "two\n", "till": "1\n"})
    landed(shop, "more", {"log": "two\nthree\n"})
    revert = shop.team.leader.revert("till").threads[0].thread_id
    assert shop.land()["sent_back"] == 1 and "take out all that" in shop.last_message(revert).body
    if files:
        shop.hand_in(files, thread=revert)
    else:
        shop.team.a.claim(revert)
        Session(shop.team.a, folder=str(shop.root)).done(revert, no_changes=True, force=True)
    if left:
        assert shop.land()["landed"] == 0 and "Does later work need" in shop.last_message(revert).body
        assert re.match(f"(.*\n)*{left}, (still there|not put back): ", shop.last_message(revert).body)
        shop.team.leader.approve(revert)
    assert shop.land()["landed"] == 1
    report = shop.team.leader.report(run="shop")
    assert [each.summary.split()[-1] for each in report.findings] == ([left] if left else [])
    assert ("then reverted" in report_text(report.to_dict())) == (not left)


def test_a_split_task_is_undone_part_by_part_from_the_last(shop):
    whole = shop.team.sent(run="shop", key="whole", land="main")
    for key in ("one", "two"):
        shop.set_task(landed(shop, key, {"till": key}), parent_id=whole)
    assert refusal(shop, whole) == "not_landed"
    shop.team.a.claim(whole)
    Session(shop.team.a, folder=str(shop.root)).done(whole, summary="Done in its parts", no_changes=True)
    assert keys(shop.team.leader.revert(whole).threads) == ["revert-two", "revert-one"]
    assert shop.land()["landed"] == 2
    assert shop.files() == set() and withdrawn(shop) == {"whole", "one", "two"}
    assert "landed in parts, then reverted" in report_text(shop.team.leader.report(run="shop").to_dict())


def test_a_revert_that_fails_keeps_its_run_from_being_done_until_another_is_opened(shop):
    def counts():
        return {status: n for status, n in Session(shop.team.leader).run_progress("shop").counts.items() if n}

    landed(shop, "till", {"log": "two\n"})
    landed(shop, "more", {"log": "two three\n"})
    revert = shop.team.leader.revert("till").threads[0].thread_id
    assert shop.land()["sent_back"] == 1 and counts() == {"done": 2}
    shop.team.a.claim(revert)
    shop.team.a.fail(revert, summary="I cannot")
    assert counts() == {"done": 2, "failed": 1}
    shop.team.leader.cancel(shop.team.leader.revert("till").threads[0].thread_id)
    assert counts() == {"done": 2} and shop.team.leader.report(run="shop").failed == []
    assert shop.team.leader.status().attention == [] == shop.team.leader.reopen_run("shop").threads


def test_another_clone_lands_it_on_the_remote(shop):
    origin = shop.add_remote()
    git(shop.folder, "clone", "-q", origin, "other")
    shop.hand_in("till", run="shop", key="till")
    shop.land(push="origin")
    shop.set_run("shop", state="done", push="origin", check_command="true")
    command = shop.team.leader.revert("till").command
    assert command == "inbox land --branch main --check true --push origin --until-idle"
    assert shop.land("true", push="origin", folder=str(shop.folder / "other"))["landed"] == 1
    assert shop.files(origin) == set() and len(shop.landed(origin)) == 2


def test_a_live_run_lands_it_and_does_not_count_it(tmp_path):
    with Project(tmp_path) as project:
        project.write_plan(task("till"), task("slow", held_until("go") + "touch slow", depends_on="till"))
        run = project.start(*LAND, *AGENT, json=True)
        project.started()
        assert project.person.revert("till").command is None
        told(run, "revert-till landed")
        project.person.cancel("slow")
        counts = run.answer().json["error"]["details"]["counts"]
        assert counts["done"] == counts["cancelled"] == 1 and project.files() == []


def test_a_rework_may_take_away_no_tests_but_the_tasks_own(shop):
    landed(shop, "till", {"log": "two\n", "tests/test_till.sh": "grep -q two log\n"})
    landed(shop, "more", {"log": "two three\n", "tests/test_more.sh": "grep -q three log\n"})
    revert = shop.team.leader.revert("till").threads[0].thread_id
    assert shop.land(TESTS)["sent_back"] == 1
    gone = {"log": "one\n", "tests/test_till.sh": None}
    shop.hand_in({**gone, "tests/test_more.sh": "true\n"}, thread=revert)
    shop.land(TESTS)
    assert shop.standing(revert) == ("pending", "review", 2)
    shop.team.leader.reject(revert, summary="Keep that test")
    shop.hand_in({**gone, "log": "one three\n"}, thread=revert)
    assert shop.land(TESTS)["landed"] == 1


def test_an_agent_gets_a_conflict_and_no_later_start_builds_the_task(tmp_path):
    resolve = 'grep -q "^<<<<<<<" log && test ! -e till && echo "one three" > log'
    agent = [*AGENT[:-1], f'test -e "$OUT/reverting" && {{ {resolve}; exit; }}; {AGENT[-1]}']
    tasks = [
        task("till", "echo two > log; touch till"),
        task("more", "echo two three > log", depends_on="till"),
    ]
    with Project(tmp_path) as project:
        project.commit("log", "one\n")
        project.write_plan(*tasks)
        assert project.run(*LAND, *agent).code == 0
        for typo in (["revert", "nope"], ["cancel", "--run", "nope"]):
            assert "nope" in project.cli(*typo).json["error"]["message"]
        answer = project.cli("revert", "till", json=False)
        assert answer.code == 0 and "[more]" in answer.stdout, answer.stderr
        assert project.thread("revert-till").created_by == "pat"

        (tmp_path / "reverting").touch()
        words = shlex.split(answer.stdout.partition("to land it: ")[2].partition("&& inbox ")[2])
        ended = project.cli.start(*words[: words.index("--")], *agent, json=False, env=project.env).answer()
        assert ended.data["reason"] == "done", ended.stderr
        assert project.files() == ["log"] and (project.root / "log").read_text() == "one three\n"
        assert "-two three\n+one three" in project.cli("diff", "revert-till").data["diff"]
        (tmp_path / "reverting").unlink()

        project.write_plan(*tasks, task("drawer", depends_on="till"), task("other"))
        for db in ("inbox.db", "fresh.db"):
            ended = project.run("--db", tmp_path / db, *LAND, *agent)
            assert ended.code == 0 and "drawer on till" in ended.stderr, ended.stderr
            assert project.files() == ["log", "other"]


def test_a_reverted_task_stays_withdrawn_after_a_prune(shop):
    leader, tasks = shop.team.leader, [task("a"), task("b", depends_on="a")]
    plan = {"run": "r", "defaults": {"to": "worker-a", "land": "main"}, "tasks": tasks}
    thread = shop.hand_in("a", thread=leader.plan(plan).threads[0].thread_id)
    shop.land()
    leader.revert(thread)
    shop.land()
    leader.read(limit=100)
    assert prune(shop.team.nobody, "0").threads == 3
    assert [(each.key, each.status) for each in leader.plan(plan).threads] == [("b", "cancelled")]


def test_a_revert_lands_after_a_prune(shop):
    thread = shop.hand_in("a")
    shop.land()
    shop.team.leader.read()
    (revert,) = shop.team.leader.revert(thread).threads
    prune(shop.team.nobody, "0")
    assert refusal(shop, revert.thread_id) == "is_revert"
    assert shop.land()["landed"] == 1 and shop.files() == set()
