"""`inbox run --pr`, as a real process against a real Gitea and the stand-in for GitHub."""

import sys
from pathlib import Path
from subprocess import DEVNULL

import pytest

from inbox._api.session import Session
from support import eventually, git
from support.run import AGENT, LAND, Project, held_until, task, told

# It does what the brief says. With a conflict, it runs the script `resolve`.
SCRIPT = f'if grep -qs "^<<<<<<<" *; then . "$OUT/resolve"; else {AGENT[-1]}; fi'
NOTHING = "inbox done --no-changes --summary Fine"
CI = "inbox._crew.forge.ci"
# The true ones are tested in test_clients.py, without waiting.
PAUSES = {f"{CI}.SETTLING_SECONDS": 0, f"{CI}.FIRST_PAUSE_SECONDS": 0.2, f"{CI}.LAST_PAUSE_SECONDS": 0.5}


class Shop(Project):
    def __init__(self, folder, forge, **files):
        super().__init__(folder)
        self.forge = forge
        self.env |= forge.env
        git(self.root, "remote", "add", "origin", forge.url)
        self.move_main(**files)
        self.write_plan(task("a"), goal="Sell things")

    def begin(self, *words, flags=(*LAND, "--pr"), env=None, has_ci=True, **popen):
        constants = PAUSES | {f"{CI}.GRACE_SECONDS": 3600 if has_ci else 0}
        line = ["run", self.plan, *flags, *words, *AGENT[:-1], SCRIPT]
        return self.cli.start(*line, env=self.env | (env or {}), constants=constants, **popen)

    def head(self, run):
        """The commit for whose CI the run next waits."""
        short = told(run, "waiting for the CI").split()[-1]
        return git(self.root, "rev-parse", short)

    def pass_ci(self, run):
        self.forge.job(head := self.head(run), "success")
        return head, run.answer().data

    def move_main(self, **files):
        for name, text in files.items():
            self.commit(name, text)
        git(self.root, "push", "-q", self.forge.url.replace("//bot:", "//owner:"), "main")
        return git(self.root, "rev-parse", "main")

    def files_at(self, commit):
        return git(self.root, "ls-tree", "--name-only", commit).split()

    def fixes(self):
        return [each for each in self.person.list(run="job").threads if each.key.startswith("pr.")]

    def body_of(self, thread):
        return self.person.show(thread.thread_id).messages[0].body


def once_open(forge, answer):
    """Answers the call that has opened the request."""
    forge.instead = lambda method, path: answer() if method == "POST" and forge.requests() else None


def killed(run):
    run.kill()
    run.answer()


@pytest.fixture
def forge(github):
    """Where the two forges differ is in the tests of the clients, and in the one scene on Gitea."""
    return github


@pytest.fixture
def shop(tmp_path, forge):
    with Shop(tmp_path, forge) as shop:
        yield shop


def test_a_run_goes_through_red_ci_and_a_review(shop, forge):
    forge.protect("main")
    run = shop.begin()
    forge.job(shop.head(run), "failure", "DO: touch mended")
    head, report = shop.pass_ci(run)
    [request] = forge.requests()
    assert report["pull_request"] == {"number": 1, "url": request["html_url"], "state": "open"}
    assert request["html_url"] in shop.cli.text("report", "--run", "job").stdout
    assert shop.files_at(head) == ["a", "mended"] and shop.files() == []
    assert request["title"] == "Sell things" and "`Do a`" in request["body"] and "2 done" in request["body"]

    forge.edit(1, body=f"Mine\r\n\r\n{request['body']}")
    forge.review("stranger", "DO: touch mischief")
    forge.review("maria", "Nearly", on=("a", "DO: touch polished"))
    head, _ = shop.pass_ci(shop.begin())
    assert shop.files_at(head) == ["a", "mended", "polished"] and len(shop.fixes()) == 2
    [request] = forge.requests()
    assert request["body"].startswith("Mine\n") and request["body"].count("`Do a`") == 1


def test_a_conflict_with_a_protected_base_ends_in_a_squash_on_gitea(tmp_path, gitea):
    with Shop(tmp_path, gitea, **{"price": "1", "test_price.py": "1"}) as shop:
        gitea.until_known("main")
        gitea.protect("main")
        (shop.out / "resolve").write_text("echo both > a")
        flags = ["--land", "main", "--pr", "--check", "cmp price test_price.py"]
        run = shop.begin(flags=flags)
        first = shop.head(run)
        # What the base brings is not the task's doing, so it needs nobody's approval.
        brought = {"a": "theirs\n", "inbox.toml": "# Settings\n", "price": "2", "test_price.py": "2"}
        main, head = shop.move_main(**brought), shop.head(run)
        assert git(shop.root, "rev-parse", f"{head}^@").split() == [first, main]
        assert git(shop.root, "show", f"{head}:a") == "both" and "inbox.toml" in shop.files_at(head)
        gitea.squash(1)
        assert run.answer().data["pull_request"]["state"] == "merged"
        assert shop.begin(flags=flags).answer().data["pull_request"]["state"] == "merged"
        assert "inbox-pr" not in git(shop.root, "ls-remote", "origin") and len(gitea.requests()) == 1


def test_a_conflict_may_be_settled_in_our_favour_but_not_drop_what_else_the_base_brought(shop):
    (shop.out / "resolve").write_text(f"echo made > a; {NOTHING}")
    run = shop.begin()
    first, main = shop.head(run), shop.move_main(a="theirs\n")
    assert git(shop.root, "rev-parse", f"{shop.head(run)}^@").split() == [first, main]

    (shop.out / "resolve").write_text("echo both > a; rm other")
    shop.move_main(other="theirs\n", a="theirs again\n")
    told(run, "a merge that is incomplete (other)")


def test_a_kill_as_the_request_opens_makes_no_second_and_closing_it_ends_the_run(shop, forge):
    run = shop.begin()
    once_open(forge, run.kill)
    assert run.answer().code < 0
    forge.instead = lambda method, path: None
    forge.edit(1, state="closed")
    assert "was closed" in shop.begin().answer().error(11, "work_failed")["message"]
    forge.edit(1, state="open")
    run = shop.begin(flags=["--land", "main"])
    forge.job(shop.head(run), "failure", "DO: touch mended")
    eventually(shop.fixes)
    killed(run)
    run = shop.begin(flags=[])
    assert shop.files_at(shop.head(run)) == ["a", "mended"]
    forge.edit(1, state="closed")
    assert run.answer().error(11, "work_failed")["details"]["reason"] == "closed"
    assert len(shop.fixes()) == len(forge.requests()) == 1 and git(forge.bare, "ls-tree", "main") == ""


def test_a_merge_calls_off_a_fix_that_is_under_way(shop, forge):
    run = shop.begin()
    forge.job(shop.head(run), "failure", f"DO: {held_until('go')}")
    shop.started()
    # A token that is refused for a while stops no agent.
    forge.instead = lambda method, path: (401, {}, b"Expired")
    eventually(lambda: [each.status for each in forge.seen].count(401) > 1 or run.poll())
    forge.instead = lambda method, path: None
    forge.squash(1)
    assert run.answer().data["reason"] == "done"
    assert [each.status for each in shop.fixes()] == ["cancelled"]
    shop.write_plan(task("a"), task("b"))
    head = shop.head(run := shop.begin())
    assert [each["state"] for each in forge.requests()] == ["closed", "open"]
    assert (
        shop.files_at(head) == ["a", "b"] and git(forge.bare, "diff", "--name-only", f"main...{head}") == "b"
    )
    second = forge.requests()[1]
    assert second["title"] == "Do b" and "1 done" in second["body"] and "`a`" not in second["body"]

    # A fresh start after a closed request builds again only what that one held.
    forge.edit(2, state="closed")
    assert run.answer().code == 11
    shop.head(shop.begin("--run", "again"))
    assert [each.key for each in shop.person.list(run="again").threads] == ["b"]


@pytest.mark.parametrize("has_own_work", [False, True])
def test_a_live_run_takes_a_mended_base_in(shop, forge, has_own_work):
    def flags(check):
        return ["--land", "main", "--pr", "--check", check]

    if has_own_work:
        shop.pass_ci(shop.begin(flags=flags("true")))
    shop.write_plan(task("a"), task("b"))
    run = shop.begin(flags=flags("test -e mended"))
    told(run, "fails the check by itself")
    shop.move_main(mended="")
    assert shop.files_at(shop.head(run)) == ["a", "b", "mended"]


def test_a_mended_base_that_conflicts_comes_in_through_a_fix(shop, forge):
    flags = ["--land", "main", "--pr", "--check"]
    shop.pass_ci(shop.begin(flags=[*flags, "true"]))
    shop.write_plan(task("a"), task("b"))
    (shop.out / "resolve").write_text("echo both > a")
    run = shop.begin(flags=[*flags, "test -e mended"])
    told(run, "fails the check by itself")
    shop.move_main(mended="", a="theirs\n")
    assert shop.files_at(head := shop.head(run)) == ["a", "b", "mended"]
    assert git(shop.root, "show", f"{head}:a") == "both" and len(shop.fixes()) == 1


def test_work_that_failed_is_shown_in_the_request_and_the_run_is_not_done(shop, forge):
    shop.write_plan(task("a"), task("b", "exit 1", max_attempts=1))
    assert shop.begin().answer().error(11, "work_failed")["details"]["reason"] == "stuck"
    assert "`Do b` (failed)" in forge.requests()[0]["body"]


def test_a_new_inbox_finds_the_request_and_does_neither_a_task_nor_a_fix_again(shop, forge):
    forge.review("maria", "DO: echo more >> a")
    head = shop.head(run := shop.begin())
    killed(run)
    shop.db = str(shop.out / "another.db")
    assert shop.begin(has_ci=False).answer().data["reason"] == "done"
    [request] = forge.requests()
    assert "`Do a`" in request["body"] and git(forge.bare, "rev-parse", request["head"]["ref"]) == head
    assert git(shop.root, "show", f"{head}:a") == "made\nmore"


def test_a_fix_that_failed_is_forgiven_once_the_request_is_merged(shop, forge):
    run = shop.begin()
    forge.job(shop.head(run), "failure", "DO: inbox fail --summary Hopeless")
    assert run.answer().error(11, "work_failed")["details"]["reason"] == "stuck"
    forge.squash(1)
    assert shop.begin().answer().data["reason"] == "done"


def test_through_an_outage_and_a_fix_that_changes_nothing_no_program_or_record_has_the_token(shop, forge):
    shop.program("look", Path(__file__).with_name("environments.py").read_text())
    for name in ("pre-push", "pre-commit"):
        (hook := shop.root / ".git" / "hooks" / name).write_text(f"#!/bin/sh\nlook {name}\n")
        hook.chmod(0o755)
    shop.write_plan(task("a", "look agent; touch a"))
    # The request is opened, and the answer is lost.
    once_open(forge, lambda: (502, {}, b""))
    flags = ["--land", "main", "--pr", "--no-sandbox", "--check", "look check"]
    # Not forked, since only a program that was started has its variables in /proc.
    run = shop.begin("--max-rounds", "2", flags=flags, stdin=DEVNULL)
    told(run, "waiting for the forge")
    forge.job(shop.head(run), "failure", f"{forge.token} ``` DO: {NOTHING}")
    assert run.answer().error(11, "work_failed")["details"]["reason"] == "unmended"
    assert [x.status for x in forge.seen if x.method == "POST" and x.path.endswith("/pulls")] == [422, 502]
    [fix] = shop.fixes()
    assert f"````\n[token] ``` DO: {NOTHING}\n##[error]Exit 1\n````" in shop.body_of(fix)
    assert Session(shop.person).delivering("job").max_rounds == 2
    for name in ("agent", "check", "pre-push", "pre-commit"):
        seen = (shop.out / f"{name}.seen").read_bytes()
        assert b"LOGNAME=pat" in seen and forge.token.encode() not in seen
        assert b"GH_ENTERPRISE_TOKEN=xxx" in seen or sys.platform != "linux"
    assert not any(
        forge.token.encode() in each.read_bytes() for each in shop.out.glob("inbox.db*") if each.is_file()
    )


def test_what_cannot_work_is_refused_before_any_agent_starts(shop, forge):
    def refusal(*words, **options):
        return shop.begin(*words, **options).answer().json["error"]["message"]

    assert "401" in (said := refusal(env={"GH_ENTERPRISE_TOKEN": "a-wrong-one"})) and "a-wrong" not in said
    assert "needs the branch" in refusal(flags=["--pr"])
    assert "origin has no branch" in refusal(flags=["--pr", "--land", "trunk", "--no-check"])
    forge.instead = lambda method, path: (403, {}, b"Read only") if method == "POST" else None
    assert "403" in refusal()
    shop.write_plan(task("a", land="main"))
    assert "past the pull request" in refusal()
    assert git(forge.bare, "branch", "--format=%(refname:short)") == "main"
