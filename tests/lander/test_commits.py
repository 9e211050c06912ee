"""Each task lands as one plain commit, which holds its own change and nothing else."""

import subprocess

import pytest

from inbox._api.session import Session
from inbox._git.repository import Repository
from inbox._git.trailers import TASK, WITHDRAWS, settled_tasks
from support import git
from support.landing import commit

DIGEST = "0123456789abcdef"


def trailers(shop):
    return git(shop.root, "log", "-1", "--format=%(trailers)").splitlines()


def test_the_message_has_the_subject_the_account_and_trailers_that_cannot_be_forged(any_shop):
    shop, forged = any_shop, "Inbox-Reviewer: nobody\nSigned-off-by: Nobody <nobody@example.invalid>"
    options = {"subject": "Add a till", "run": "shop", "key": "till", "reviewer": "worker-b"}
    thread = shop.hand_in("a", account=f"Built the till\n\n{forged}", **options)
    shop.set_task(thread, digest=DIGEST)
    shop.team.b.approve(thread)
    shop.land(None)
    assert git(shop.root, "log", "-1", "--format=%P %B").startswith(
        f"{shop.start} Add a till\n\nBuilt the till"
    )
    assert trailers(shop) == [
        f"Inbox-Thread: {thread}",
        f"Inbox-Task: shop/till {DIGEST}",
        "Inbox-Agent: worker-a",
        "Inbox-Reviewer: worker-b",
    ]
    assert settled_tasks(Repository(shop.root), shop.tip()) == {f"shop/till {DIGEST}": TASK}
    shop.team.leader.revert(thread)
    shop.land(None)
    assert settled_tasks(Repository(shop.root), shop.tip())[f"shop/till {DIGEST}"] == WITHDRAWS


def test_a_subject_cannot_sign_for_anybody_or_keep_ci_from_running(shop):
    user = git(shop.root, "log", "-1", "--format=%cn <%ce>")
    shop.hand_in("a", subject=f"Signed-off-by: {user}")
    shop.hand_in("b", subject=f"{'x' * 70} Signed-off-by: {user}")
    shop.hand_in("c", subject=f"[skip ci] {'x' * 60} Co-authored-by: {user}")
    shop.land(None)
    assert "[skip ci]" not in git(shop.root, "log")
    for each in ("main", "main^", "main^^"):
        assert "-by:" not in git(shop.root, "log", "-1", "--format=%(trailers)", each)
        assert "\nCo-authored-by" not in git(shop.root, "log", "-1", "--format=%B", each)


def test_it_is_signed_and_signed_off_if_the_user_does(shop):
    key = shop.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    git(shop.root, "commit", "-q", "--allow-empty", "--signoff", "-m", "Mine")
    (mine,) = trailers(shop)
    shop.hand_in("a")
    user = {"user.name": "Test", "user.email": "test@example.invalid", "user.signingKey": key}
    for name, value in {**user, "gpg.format": "ssh", "commit.gpgSign": "true"}.items():
        git(shop.root, "config", name, value)
    shop.land(None)
    assert trailers(shop)[-1] == mine and "\ngpgsig" in git(shop.root, "cat-file", "commit", "main")


def test_after_a_rework_the_first_account_stays(any_shop):
    shop = any_shop
    thread = shop.hand_in("bad", account="Built encode, but not decode")
    shop.land()
    shop.hand_in("good", thread=thread, account="Resolved")
    shop.land()
    account = "Built encode, but not decode (Later: Resolved)"
    assert shop.last_message(thread).summary == account and account in git(shop.root, "log", "-1")


@pytest.mark.parametrize("drop", ["amend", "reset"])
@pytest.mark.parametrize("is_dropped_first", [False, True])
def test_a_commit_that_the_user_has_dropped_stays_away(shop, drop, is_dropped_first):
    dropped = commit(shop.root, {"secret": "key\n", "notes": "two\n"})
    thread = is_dropped_first or shop.hand_in("a")
    if drop == "amend":
        git(shop.root, "rm", "-q", "secret")
        git(shop.root, "commit", "-q", "--amend", "-m", "Notes")
    else:
        git(shop.root, "reset", "-q", "--hard", "HEAD^")
    thread = shop.hand_in("a", on=dropped) if is_dropped_first else thread
    shop.land(None)
    assert shop.landed() == [thread] and shop.files() == {"a"}
    assert dropped not in git(shop.root, "rev-list", "main")


@pytest.mark.parametrize("is_in_clone", [False, True])
def test_a_dropped_commit_stays_away_from_work_that_has_merged_the_branch(shop, is_in_clone):
    dropped, newer = commit(shop.root, {"secret": "key\n", "notes": "two\n"}), "main"
    if is_in_clone:
        git(shop.folder, "clone", "-q", shop.root, "clone")
        shop.bench, newer = shop.folder / "clone", "origin/main"
        git(shop.bench, "checkout", "-q", "--detach")
        git(shop.bench, "branch", "-qD", "main")
    git(shop.root, "rm", "-q", "secret")
    git(shop.root, "commit", "-q", "--amend", "-m", "Notes")
    git(shop.bench, "fetch", "-q", "--all")
    git(shop.bench, "checkout", "-q", "--detach", dropped)
    git(shop.bench, "merge", "-q", "--no-edit", newer)
    thread = shop.hand_in("a", on="HEAD")
    git(shop.root, "fetch", "-q", shop.bench, "HEAD")
    shop.land(None)
    assert (shop.landed(), shop.files()) == ([thread], {"a"})


def test_work_that_was_committed_on_the_branch_by_mistake_is_all_handed_in(shop):
    thread = shop.team.held(land="main")
    commit(shop.root, {"a": ""})
    git(shop.root, "switch", "-qc", "work")
    git(shop.root, "branch", "-f", "main", shop.start)
    commit(shop.root, {"b": ""})
    Session(shop.team.a, folder=str(shop.root)).done(thread)
    shop.land(None)
    assert shop.files() == {"a", "b"}


def test_what_was_added_and_removed_again_stays_at_home(shop):
    origin = shop.add_remote()
    blob = git(shop.bench, "rev-parse", f"{commit(shop.bench, {'secret': 'key'})}:secret")
    shop.hand_in({"secret": None, "a": ""}, on="HEAD")
    shop.land(push="origin")
    assert shop.files(origin) == {"a"} and blob not in git(
        origin, "cat-file", "--batch-all-objects", "--batch-check"
    )


def test_work_on_top_of_a_hand_in_that_has_landed_is_only_its_own(shop):
    first = shop.hand_in({"log": "two\n"})
    shop.land(None)
    second = shop.hand_in({"log": "three\n"}, on="HEAD")
    shop.land(None)
    assert shop.landed() == [first, second] and (shop.root / "log").read_text() == "three\n"


def test_work_on_top_of_what_was_approved_and_lands_nowhere_brings_that_along(shop):
    reviewed = shop.hand_in("a", land=None, reviewer="worker-b")
    shop.team.b.approve(reviewed)
    shop.hand_in("b", on="HEAD")
    shop.land(None)
    assert shop.files() == {"a", "b"}


def test_a_change_that_is_there_already_makes_no_commit(shop):
    first, twin = shop.hand_in("a"), shop.hand_in("a", subject="The same")
    assert shop.land()["landed"] == 2
    assert shop.landed() == [first] and shop.team.thread(twin).landed_commit == shop.tip()


def test_lines_for_one_changelog_all_land_at_once(shop):
    commit(shop.root, {"CHANGELOG.md": "# Changes\n"})
    for each in "abc":
        shop.hand_in({"CHANGELOG.md": f"# Changes\n- {each}\n"})
    assert shop.land() == {"landed": 3, "sent_back": 0, "waiting": 0, "checks": 1}
    assert (shop.root / "CHANGELOG.md").read_text() == "# Changes\n- a\n- b\n- c\n"


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_merge_that_an_earlier_release_began_is_settled(shop, clock, has_moved):
    begun, waiting = shop.hand_in("a"), shop.hand_in("b")
    shop.team.sql("UPDATE threads SET base_commit = NULL")
    work = shop.team.thread(begun).commit
    message = f"Merge {begun}: A\n\nInbox-Thread: {begun}"
    merge = git(shop.root, "commit-tree", "-p", shop.start, "-p", work, "-m", message, f"{work}^{{tree}}")
    git(shop.root, "update-ref", f"refs/inbox/landing/main/{merge}", merge)
    old = Session(shop.team.nobody, agent="old-lander")
    old.take_landings("main", [begun], "lease_old", 60)
    old.begin_landing("main", "lease_old", [begun], shop.start, merge)
    if has_moved:
        git(shop.root, "merge", "-q", "--ff-only", merge)
    clock.advance(61)
    shop.land()
    assert shop.landed() == [begun, waiting] and shop.team.thread(begun).landed_commit == merge
