"""Runners, reviewers and a lander together."""

import pytest

from support import Cli, git
from support.landing import CHECK, Shop

# Adds a line to the log. When it comes back with a conflict, it keeps both sides.
APPEND = """if grep -q '^<<<<<<<' log; then grep -v '^[<=>]\\{7\\}' log > new; mv new log
else echo $INBOX_THREAD >> log; fi"""


@pytest.fixture
def cli(shop):
    with Cli(shop.team.db, shop.root) as cli:
        yield cli


def runner(cli, script, *flags, pool="coders", **options):
    words = ("work", "--pool", pool, "--worktree", "--until-idle", *flags, "--", "sh", "-c", script)
    return cli.start(*words, **options)


def leftovers(repository):
    worktrees = git(repository, "worktree", "list").count("worktrees/thr_")
    return worktrees, git(
        repository, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/inbox"
    ).split()


def test_eight_changes_to_one_changelog_all_land_with_one_rework_each(shop, cli):
    threads = [shop.team.sent(pool="coders", land="main") for _ in range(8)]
    coders = runner(cli, APPEND, "--concurrency", 8)
    shop.until_waiting(*threads)
    shop.lander()
    assert coders.answer().code == 0
    shop.close()
    assert sorted((shop.root / "log").read_text().split()) == sorted(["one", *threads])
    assert sorted(shop.team.thread(each).round for each in threads) == [1] + [2] * 7
    assert leftovers(shop.root) == (0, [])


def test_a_worktree_is_removed_only_if_all_that_it_holds_has_landed(shop, cli):
    threads = clean, edited, committed = [shop.team.sent(pool="coders", land="main") for _ in range(3)]
    coders = runner(cli, "touch $INBOX_THREAD")
    shop.until_waiting(*threads)
    coders.terminate()
    coders.answer()
    home = shop.root / ".inbox/worktrees"
    (home / edited / "later").touch()
    git(home / committed, "commit", "-q", "--allow-empty", "-m", "Later")
    shop.land()
    assert shop.files() == set(threads) and not (home / clean).exists()
    assert leftovers(shop.root) == (2, sorted([edited, committed]))


def test_coder_reviewer_and_lander_on_three_machines(served, tmp_path):
    leader = served.member("boss", "leader")
    shop = Shop(None, tmp_path)
    origin = shop.add_remote()
    steps = {"pool": "coders", "review_pool": "reviewers", "land": "main"}
    first = leader.send(summary="First", **steps).thread.thread_id
    second = leader.send(summary="Second", depends_on=first, **steps).thread.thread_id

    def machine(name, role, **scope):
        git(tmp_path, "clone", "-q", origin, name)
        return {"cwd": tmp_path / name, "env": {"INBOX_TOKEN": served.token(name, role, **scope)}}

    with Cli(served.url, tmp_path) as cli:
        push, review = (
            ("--push", "origin"),
            "inbox diff $INBOX_THREAD | grep +thr_ && inbox approve $INBOX_THREAD",
        )
        words = ("land", "--branch", "main", "--check", f'test -z "$INBOX_TOKEN" && {CHECK}', *push)
        lander = cli.start(*words, **machine("lander", "lander", branch="main"))
        coder = runner(cli, APPEND, *push, **machine("coder", "worker", pool=["coders"]))
        judge = runner(cli, review, *push, pool="reviewers", **machine("judge", "worker", pool=["reviewers"]))
        assert (coder.answer().code, judge.answer().code) == (0, 0)
        lander.terminate()
        assert lander.answer().json["data"]["counts"]["landed"] == 2
    assert git(origin, "show", "main:log").split() == ["one", first, second]
    assert leftovers(origin) == leftovers(tmp_path / "coder") == (0, [])
