"""What lands, what goes back, and how often the check runs."""

import pytest
from evidence import SOAK

from inbox._api.session import Session
from support import eventually, git
from support.brisk import Stopwatch
from support.landing import commit, on_postgres

DONE, WAITS, BACK = ("done", "land", 1), ("pending", "land", 1), ("pending", "work", 2)


def test_a_batch_lands_after_one_check_and_the_rest_goes_back_with_its_reason(any_shop):
    shop, team = any_shop, any_shop.team
    first, second = shop.hand_in("a"), shop.hand_in({"log": "two\n"})
    clash, elsewhere = shop.hand_in({"log": "three\n"}), shop.hand_in("c", land="release")
    dependent = team.sent(depends_on=first)
    assert shop.land() == {"landed": 2, "sent_back": 1, "waiting": 0, "checks": 1}
    assert shop.landed() == [first, second]
    assert [shop.standing(each) for each in (first, clash, elsewhere)] == [DONE, BACK, WAITS]
    commits = git(shop.root, "rev-list", "--reverse", f"{shop.start}..main").split()
    assert [team.thread(each).landed_commit for each in (first, second)] == commits
    assert team.thread(dependent).ready and shop.last_message(first).summary == "Changed"
    assert shop.last_message(clash).summary == "Conflicts with main in log"
    assert (shop.root / "a").exists() and git(shop.root, "status", "--porcelain") == ""
    assert git(shop.root, "for-each-ref", "refs/inbox") == ""


@pytest.mark.parametrize(
    ("count", "position", "slots", "most"),
    [(16, 0, 1, 8), (16, 15, 1, 8), (16, 7, 4, 12)] if SOAK else [(12, 11, 1, 8), (4, 1, 4, 8)],
)
def test_one_bad_change_among_many_is_found_within_a_few_checks(shop, count, position, slots, most):
    threads = [shop.hand_in("bad" if each == position else f"good-{each}") for each in range(count)]
    assert shop.land(check_concurrency=slots)["checks"] <= most
    bad = threads.pop(position)
    assert shop.landed() == threads and shop.standing(bad) == BACK
    assert shop.last_message(bad).body.endswith("output:\n\nbad") and shop.last_message(bad).printed


def test_of_two_that_fail_only_together_the_first_lands(shop):
    left, other, right = shop.hand_in("left"), shop.hand_in("other"), shop.hand_in("right")
    shop.land()
    assert shop.landed() == [left, other] and shop.standing(right) == BACK
    assert "left meets right" in shop.last_message(right).summary


def test_a_conflict_with_a_change_that_is_turned_down_costs_nothing(shop):
    bad, good = shop.hand_in({"bad": "", "log": "two\n"}), shop.hand_in({"log": "three\n"})
    shop.land()
    assert (shop.standing(bad), shop.standing(good)) == (BACK, DONE)


def test_the_last_round_fails_the_thread(shop):
    thread = shop.hand_in("bad", max_rounds=1)
    shop.land()
    assert shop.team.thread(thread).status == "failed" and shop.tip() == shop.start


@pytest.mark.parametrize("failing_runs", ["1", "1|2", "1|2|3", "1|3"] if SOAK else ["1|2|3"])
def test_a_flaky_check_blames_nobody_unless_the_same_tree_fails_twice(shop, failing_runs):
    threads = [shop.hand_in(f"good-{each}") for each in range(4)]
    runs = shop.folder / "runs"
    shop.land(f"echo >> {runs}; case $(($(wc -l < {runs}))) in {failing_runs}) exit 1;; esac")
    assert shop.landed() == threads


def test_a_red_branch_blames_nobody_and_a_change_that_mends_it_lands(shop):
    commit(shop.root, {"bad": ""})
    threads = [shop.hand_in("a"), shop.hand_in("bad-too")]
    for _ in range(2):
        assert shop.land()["waiting"] == 2
    assert [shop.standing(each) for each in threads] == [WAITS] * 2
    assert shop.pauses() == ["red"] and len(shop.notices()) == 1
    cure = shop.hand_in({"bad": None})
    shop.land()
    assert shop.landed() == [cure, threads[0]]
    assert shop.standing(threads[1]) == BACK and shop.pauses() == []


def test_a_waiting_lander_sees_a_person_mend_the_branch(shop):
    commit(shop.root, {"bad": ""})
    thread = shop.hand_in("a")
    shop.lander()
    eventually(shop.pauses)
    commit(shop.root, {"bad": None})
    shop.until_done(thread)
    eventually(lambda: not shop.pauses())


def test_only_the_pinned_commit_lands(shop):
    thread = shop.hand_in("a", reviewer="worker-b")
    git(shop.bench, "switch", "-qc", f"inbox/{thread}")
    commit(shop.bench, {"after-hand-in": ""})
    assert shop.land()["landed"] == 0
    shop.team.b.approve(thread)
    later = commit(shop.bench, {"after-approval": ""})
    shop.land()
    assert shop.files() == {"a"} and git(shop.root, "rev-parse", f"inbox/{thread}") == later


@pytest.mark.parametrize(
    ("db", "is_being_checked"), [("sqlite", False), ("sqlite", True), ("postgres", True)], indirect=["db"]
)
def test_a_cancelled_or_instructed_thread_does_not_land(any_shop, is_being_checked):
    shop = any_shop
    cancelled, instructed, other = (shop.hand_in(each) for each in "abc")
    lander = is_being_checked and shop.at_gate()
    shop.team.leader.cancel(cancelled)
    shop.team.leader.reply(instructed, kind="control", summary="Add a test too")
    shop.gate.open()
    shop.counts(lander) if lander else shop.land()
    assert shop.landed() == [other] and shop.files() == {"c"}
    assert shop.standing(instructed) == ("pending", "work", 1)


def test_a_change_does_not_bring_along_one_that_was_turned_down(any_shop):
    shop = any_shop
    rejected, cancelled = (shop.hand_in(each, reviewer="worker-b") for each in "ab")
    above = {
        under: shop.hand_in(f"on-{under}", on=shop.team.thread(under).commit)
        for under in (rejected, cancelled, shop.hand_in("bad"))
    }
    shop.team.leader.reject(rejected, summary="No")
    shop.team.leader.cancel(cancelled, reason="No")
    shop.land()
    assert shop.tip() == shop.start
    for under, thread in above.items():
        assert shop.standing(thread) == BACK and under in shop.last_message(thread).summary


def test_a_change_waits_for_the_one_that_it_is_stacked_on(shop):
    under = shop.hand_in("a", reviewer="worker-b")
    above = shop.hand_in("b", on=shop.team.thread(under).commit, priority="high")
    assert shop.land()["waiting"] == 1
    assert shop.tip() == shop.start and shop.pauses() == ["stacked"]
    shop.team.b.approve(under)
    shop.land()
    assert shop.landed() == [under, above] and shop.pauses() == []


@on_postgres
def test_a_change_to_the_settings_needs_the_creator(any_shop):
    shop = any_shop
    thread, other = shop.hand_in({"inbox.toml": 'check = "true"\n'}, reviewer="worker-b"), shop.hand_in("a")
    shop.team.b.approve(thread)
    shop.land()
    assert shop.landed() == [other] and shop.standing(thread) == ("pending", "review", 1)
    assert "inbox.toml" in shop.notices()[0]
    assert "inbox.toml" in shop.team.leader.status().attention[0].summary
    shop.team.leader.approve(thread)
    shop.land()
    assert shop.landed() == [other, thread]


def test_each_check_starts_clean_and_without_the_inbox(shop, monkeypatch):
    monkeypatch.setenv("INBOX_TOKEN", "secret")
    (shop.root / ".env").write_text("KEY=1\n")
    good, floods = shop.hand_in("a"), shop.hand_in("floods")
    shop.land(
        "! env | grep ^INBOX_TOKEN && test ! -e litter && grep -q KEY .env "
        "&& test -e ready && grep -q one log || exit 9;"
        "mkdir -p litter/deep; chmod 500 litter; echo > .env; echo > log;"
        "if test -e floods; then yes | head -c 20000000; echo the end; exit 1; fi",
        copy=[".env"],
        prepare="touch ready",
    )
    assert shop.landed() == [good] and shop.files() == {"a"}
    flood = shop.last_message(floods)
    assert flood.summary.endswith("the end") and len(flood.body) < 30_000


def test_hooks_that_a_change_brings_do_not_run_outside_the_check(shop):
    git(shop.root, "config", "core.hooksPath", "hooks")
    thread = shop.team.held(land="main")
    (hook := shop.bench / "hooks/post-checkout").parent.mkdir()
    hook.touch(0o755)
    commit(shop.bench, {"hooks/post-checkout": f"#!/bin/sh\ntouch {shop.folder}/ran\n", "bad": ""})
    Session(shop.team.a, folder=str(shop.bench)).done(thread)
    assert shop.land()["sent_back"] == 1 and not (shop.folder / "ran").exists()


def test_a_check_that_hangs_has_failed(shop, monkeypatch):
    thread, hanging, stopwatch = shop.hand_in("hangs"), shop.folder / "hanging", Stopwatch(monkeypatch)
    check = f"test ! -e hangs || {{ touch {hanging}; sleep 600; }}"
    lander = shop.lander(check, until_idle=True, check_timeout_seconds=100, check_concurrency=1)
    for _ in range(2):
        eventually(hanging.exists)
        hanging.unlink()
        stopwatch.advance(101)
    shop.counts(lander)
    assert shop.standing(thread) == BACK and "Timed out after 100 s" in shop.last_message(thread).summary


def test_the_oldest_lands_first_within_a_priority(shop):
    order = [
        shop.hand_in(f"f{at}", priority=each) for at, each in enumerate(("low", "normal", "high", "normal"))
    ]
    shop.land(None)
    assert shop.landed() == [order[each] for each in (2, 1, 3, 0)]


def test_urgent_work_does_not_starve_the_longest_wait(shop, monkeypatch):
    monkeypatch.setattr("inbox._crew.land.lander._BATCH_SIZE", 2)
    low = shop.hand_in("low", priority="low")
    for each in range(2):
        shop.hand_in(f"high-{each}", priority="high")
    shop.land(None)
    assert shop.landed().index(low) == 1


def test_work_that_a_person_has_merged_is_done_without_a_second_merge(shop):
    thread = shop.hand_in("a")
    git(shop.root, "merge", "-q", "--no-ff", "-m", "By hand", shop.team.thread(thread).commit)
    merge, tip = shop.tip(), commit(shop.root, {"b": ""})
    shop.land()
    assert (shop.team.thread(thread).landed_commit, shop.tip()) == (merge, tip)


def test_odd_names_and_output_stay_text(any_shop):
    shop, name = any_shop, "-:(odd)\n\udcff*"
    git(shop.root, "switch", "-qc", "release/1.0")
    options = {"land": "release/1.0", "subject": "--amend $(touch x)"}
    first, clash = (shop.hand_in({name: text}, **options) for text in "12")
    noisy = shop.hand_in("bad", **options)
    shop.land(r"test ! -e bad || { printf '\377\0\33[2J'; exit 1; }", branch="release/1.0")
    assert [shop.standing(each) for each in (first, clash, noisy)] == [DONE, BACK, BACK]
    assert git(shop.root, "log", "-1", "--format=%s") == "--amend $(touch x)"
    assert (shop.root / name).read_text() == "1"
