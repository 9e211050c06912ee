"""`inbox land` and `inbox diff`, as they are typed."""

import signal

import pytest

from inbox._api.session import Session
from inbox._git.diff import own_diff
from support import git
from support.landing import commit

NO_BARE = {"GIT_CONFIG_PARAMETERS": "'safe.bareRepository=explicit'"}


def test_the_settings_file_is_read_once_and_its_commands_are_named(shop, cli):
    commit(shop.root, {"inbox.toml": 'branch = "main"\ncheck = "test ! -e bad"\n'})
    good, _ = shop.hand_in("a"), shop.hand_in("bad")
    answer = cli.text("land", "--until-idle")
    assert answer.code == 0 and answer.stdout.endswith("is idle: 1 landed, 1 sent back\n")
    assert "inbox.toml gives the check: test ! -e bad" in answer.stderr and shop.landed() == [good]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["--branch", "main"], "--no-check"),
        (["--no-check"], "--branch"),
        (["--branch", "mian", "--no-check"], "git branch"),
        (["--branch", "main", "--no-check", "--push", "origin"], "git remote add"),
        (["--branch", "main", "--check", " "], "Pass a command"),
    ],
)
def test_a_lander_that_could_not_work_is_refused(cli, words, advice):
    assert advice in cli("land", *words).error(30, "invalid_input")["hint"]


def test_ctrl_c_ends_the_check_and_puts_the_batch_back(shop, cli):
    thread = shop.hand_in("a")
    lander = cli.start("land", "--branch", "main", "--check", shop.gate.check)
    shop.gate.reached()
    lander.send_signal(signal.SIGINT)
    assert lander.answer().code == 130 and shop.standing(thread) == ("pending", "land", 1)


def test_diff_shows_a_threads_own_changes_before_and_after_it_lands(shop, cli):
    thread = shop.hand_in({"log": "one\n\x1b[2Jtwo\n", ".gitattributes": "log -diff\n"})
    commit(shop.root, {"theirs": "x\n"})
    before = cli.text("diff", thread, cwd=shop.bench, env=NO_BARE).stdout
    assert "+\\x1b[2Jtwo\n" in before and "theirs" not in before
    shop.land()
    stat = cli("diff", "--thread", thread, "--stat").data
    assert "2 files changed" in stat["diff"] and stat["since"] == shop.start


def test_diff_leaves_out_the_hand_in_that_a_change_is_stacked_on(shop, cli):
    under = shop.hand_in("under", reviewer="worker-b")
    above = shop.hand_in("above", on=shop.team.thread(under).commit)
    stat = cli.text("diff", above, "--stat").stdout
    assert "above" in stat and "1 file changed" in stat


def test_diff_since_the_review_has_no_other_work(shop, cli):
    thread = shop.hand_in({"a": "first\n", "b": "same\n"}, reviewer="worker-b")
    assert "no verdict" in cli("diff", thread, "--since-review").error(30, "invalid_input")["message"]
    shop.team.b.reject(thread, summary="Try again")
    commit(shop.root, {"theirs": "x\n"})
    shop.hand_in({"a": "first\n", "b": "same\n"}, thread=thread)
    assert "nothing has changed" in cli.text("diff", thread, "--since-review").stdout
    shop.team.b.reject(thread, summary="Really", commit=shop.team.thread(thread).commit)
    git(shop.bench, "switch", "-qc", f"inbox/{thread}")
    commit(shop.bench, {"half": "done\n"})
    assert "+done" in cli("diff", thread).data["diff"]
    commit(shop.root, {"theirs": "y\n"})
    shop.hand_in({"a": "second\n", "b": "same\n"}, thread=thread)
    patch = cli("diff", thread, "--since-review").data["diff"]
    assert patch.count("diff --git") == 1 and "-first\n+second" in patch


def test_diff_hides_nothing_that_only_an_earlier_round_left_out(shop, cli):
    hidden = commit(shop.root, {"hidden": "x\n"})
    thread = shop.hand_in("a", reviewer="worker-b")
    shop.team.b.reject(thread, summary="Try again")
    git(shop.root, "reset", "-q", "--hard", f"{hidden}^")
    git(shop.root, "reflog", "expire", "--expire=all", "--all")
    shop.hand_in("b", on="HEAD", thread=thread)
    for words in ([], ["--since-review"]):
        assert "b/hidden" in cli("diff", thread, *words).data["diff"]


def test_a_reviewer_passes_a_review_up_to_the_creator(shop, cli):
    thread = shop.hand_in("a", reviewer="worker-b")
    assert "passed up" in cli.text("--agent", "worker-b", "escalate", thread, "Is this meant?").stdout
    assert (shop.team.thread(thread).assigned_to, shop.standing(thread)) == (
        "leader",
        ("pending", "review", 1),
    )
    assert (
        "nobody" in cli("--agent", "leader", "escalate", thread, "Hm").error(30, "invalid_state")["message"]
    )
    cli("--agent", "worker-b", "approve", thread).error(20, "lease_conflict")


def test_diff_follows_a_thread_without_steps_from_its_branch_to_its_result(shop, cli):
    thread = shop.team.held()
    assert "no commit" in cli("diff", thread).error(30, "invalid_input")["message"]
    git(shop.bench, "switch", "-qc", f"inbox/{thread}")
    commit(shop.bench, {"a": "first\n"})
    assert "+first" in cli("diff", thread).data["diff"]
    Session(shop.team.a, folder=str(shop.bench)).done(thread)
    commit(shop.bench, {"a": "later\n"})
    own = Session(shop.team.nobody).own_commits(thread)
    assert "+first" in own_diff(str(shop.root), own).diff
    assert own_diff(str(shop.root), own, most_bytes=10).is_cut


def test_a_long_subject_is_cut_at_a_word_and_whole_in_the_body(shop):
    shop.hand_in("a", subject=(subject := "Mend the till, " * 12 + "please"))
    shop.land()
    first, body, *_ = git(shop.root, "log", "-1", "--format=%B").split("\n\n")
    assert first == ("Mend the till, " * 4 + "Mend the...") and " ".join(body.split()) == subject
