"""Runners, reviewers and a lander together."""

from support import eventually, git
from support.brisk import Brisk
from support.landing import CHECK, Shop, commit

# Adds a line to the log. When it comes back with a conflict, it keeps both sides.
APPEND = """if grep -q '^<<<<<<<' log; then grep -v '^[<=>]\\{7\\}' log > new; mv new log
else echo $INBOX_THREAD >> log; fi"""


def runner(cli, script, *flags, pool="coders", **options):
    words = ("work", "--pool", pool, "--worktree", "--until-idle", *flags, "--", "sh", "-c", script)
    return cli.start(*words, **options)


def branches(repository):
    return git(repository, "for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/inbox").split()


def test_changes_to_one_place_all_land_with_one_rework_each(shop, cli):
    threads = [shop.team.sent(pool="coders", land="main") for _ in range(3)]
    coders = runner(cli, APPEND, "--concurrency", 3)
    shop.until_waiting(*threads)
    shop.lander()
    assert coders.answer().code == 0
    shop.close()
    assert sorted((shop.root / "log").read_text().split()) == sorted(["one", *threads])
    assert sorted(shop.team.thread(each).round for each in threads) == [1, 2, 2]
    assert branches(shop.root) == []


def test_a_fix_for_a_red_branch_is_built_on_the_change_that_waits(shop, cli):
    commit(shop.root, {"bad": ""})
    first = shop.team.sent(pool="coders", land="main")
    fix = shop.team.sent(pool="coders", land="main", depends_on=first)
    shop.lander()
    assert runner(cli, "test ! -e till && echo one > till || { echo two > till; rm bad; }").answer().code == 0
    assert shop.landed() == [first, fix] and git(shop.root, "show", "main^:till", "main:till") == "one\ntwo"


def test_a_judge_gets_the_question_and_can_pass_it_up(shop, cli):
    commit(shop.root, {"tests/test_log.sh": "echo not two; grep -q one log\n"})
    thread = shop.hand_in({"log": "two\n", "tests/test_log.sh": "grep -q two log\n"}, run="shop")
    shop.set_run("shop", judge_pool="judges")
    shop.lander("sh tests/test_log.sh")
    eventually(lambda: shop.team.thread(thread).pool == "judges")
    script = (
        f"cat > {shop.folder}/brief; inbox diff $INBOX_THREAD | grep +two && inbox escalate 'Is two meant?'"
    )
    judge = runner(cli, script, pool="judges")
    eventually(lambda: shop.team.thread(thread).assigned_to == "leader")
    brief = (shop.folder / "brief").read_text()
    assert "not two" in brief and "Does the task call for this?" in brief
    shop.team.leader.approve(thread)
    shop.until_done(thread)
    assert judge.answer().code == 0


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

    with Brisk(served.url, tmp_path) as cli:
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
    assert branches(origin) == []
