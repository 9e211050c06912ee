"""Writes the stored inbox that every later release must open: python scripts/make_fixtures.py [FOLDER]

It holds every kind of record in every state. Once a format is released, its folder is never written again.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from inbox import Inbox, NoMatchingWork
from inbox._api import upkeep
from inbox._api.session import Session
from inbox._core.dependencies import waive
from inbox._core.tasks import set_task
from inbox._model import Changes, Checkout, Git, Usage
from inbox._results import Check, Terms
from inbox._store import SCHEMA_VERSION, Store

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support import Clock, Team, git, new_repository  # noqa: E402
from support.cluster import Cluster, dump_of  # noqa: E402
from support.keyed import keyed_writes  # noqa: E402
from support.landing import commit  # noqa: E402
from support.upkeep import STORED_AT, as_users_see_it, exported, imported  # noqa: E402

DAY = 86400
PLAN = {
    "run": "release",
    "tasks": [
        {"key": "ship", "summary": "Ship it", "pool": "backend", "depends_on": ["test", "build"]},
        {"key": "build", "summary": "Build it", "to": "builder", "priority": "high"},
        {"key": "test", "summary": "Test it", "pool": "testers", "depends_on": ["build"]},
    ],
}


def old_history(team, clock):
    team.leader.plan({"run": "past", "tasks": [{"key": "old", "summary": "Pruned", "to": "worker-a"}]})
    team.a.done(team.a.claim().thread.thread_id)
    team.leader.read()
    clock.advance(40 * DAY)
    upkeep.prune(team.nobody, "30d")
    team.leader._context.write(lambda change: change.run("UPDATE pruned_tasks SET is_reverted = 1"))


def closed_threads(team, clock):
    Path("report.txt").write_text("All 12 tests pass.\n")
    Path("bytes.bin").write_bytes(bytes(range(256)))
    Path("empty").write_bytes(b"")
    done = team.held(
        subject="重试 ✓ 😀",
        body='---\r\n`code` $(not run) "quoted" \\ \t\x1b[0m\u2028end\n',
        payload={"nested": [1, 2.5, None, True, "\0"], "big": 2**70},
        artifact="report.txt",
        idempotency_key="send-1",
    )
    team.a.update(done, status="blocked", summary="Which limit?", payload=["a", "b"])
    team.leader.reply(done, summary="Three")
    team.a.wait_reply(done, timeout_seconds=0)
    files = ["report.txt", "bytes.bin", "empty", "https://example.com/build/7"]
    team.a.done(done, summary="Added", artifact=files, artifact_kind=["report", "file", "file", "link"])
    team.leader.read()

    failed = team.held(summary="Fails")
    team.a.fail(failed, summary="No network")
    stuck = team.sent(summary="Cannot start", depends_on=[failed])
    team.sent(summary="Cannot start either", depends_on=[stuck, done], pool="backend")
    team.b.cancel(team.sent(summary="Cancelled", priority="low"), reason="Not needed")
    team.held(summary="Out of attempts", lease_seconds=1, max_attempts=1)
    team.held(summary="Lapsed", lease_seconds=1)
    clock.advance(2)


def steps(team, clock):
    """It has agents of its own, so that the others' mail is the same in every format."""
    coder, lander = team["coder"], Session(team["lander"])

    def handed_in(summary, **options):
        thread = team["planner"].send(summary=summary, pool="coders", land="main", **options).thread.thread_id
        coder.claim(thread)
        git(".", "checkout", "-q", "--detach", "main")
        commit(".", {f"{thread}.py": "pass\n"})
        coder.done(thread, summary="Changed")
        return thread

    handed_in("In review", review_pool="critics", paths="docs")
    team["planner"].send(summary="Passed over", pool="coders", paths="docs/*.md")
    landed, landing = handed_in("Landed", reviewer="critic"), handed_in("Landing")
    returned = handed_in("Returned", max_rounds=2)
    team["critic"].approve(landed)
    base, tip, batch = git(".", "rev-parse", "main"), git(".", "rev-parse", "HEAD"), ("main", "lease_lander")
    lander.take_landings("main", [landed, landing, returned], "lease_lander", 1800)
    lander.return_landing(*batch, returned, "conflict", "It conflicts", "", ["CHANGES"])
    lander.begin_landing(*batch, [landed, landing], base, tip)
    lander.finish_landing(*batch, {landed: tip})

    runner = Session(coder)
    usage = Usage(input_tokens=900, cached_tokens=500, output_tokens=70, cost_usd=0.25, seconds=1.5)
    terms = {"preset": "claude", "budget_usd": 5, "budget_tokens": 10**6, "check": "make test"}
    for is_lost in (True, False):
        claim = runner.claim(returned)
        token = claim.lease.lease_token
        runner.begin_attempt(returned, lease_token=token, base_commit=base, **terms)
        runner.record_attempt(
            returned,
            claim.event_id,
            usage=usage,
            log="…\n",
            session="s",
            briefed_through=9,
            outcome="failed" if is_lost else None,
        )
        if is_lost:
            runner.fail(returned, retry=True)
            runner.give_back_attempt(returned, claim.event_id, "An outage")
            clock.advance(2)
    runner.pause_runner(["coders"], "outage", "Usage limit reached", 600)

    asked = team["planner"].send(summary="Read ahead", to="asker").thread.thread_id
    team["asker"].claim(asked)
    Session(team["asker"]).hook_report("session", claimed=[asked])
    team["planner"].read(limit=100)
    team["asker"].update(asked, status="in_progress", summary="Started")
    team["asker"].update(asked, status="blocked", summary="May I?")
    team["planner"].read(limit=1)
    with contextlib.suppress(NoMatchingWork):
        team["idler"].claim(pool="idle,spare", timeout_seconds=0.01)
    notifier = Session(team.nobody)
    notifier.start_notifying("0123abcd")
    notifier.notified("0123abcd", 9)
    team["asker"].claim(
        untidy := team["planner"].send(summary="Untidy", to="asker", paths="x").thread.thread_id
    )
    changes = Changes(since=base, files=1, added=2, removed=3, paths=["draft"], uncommitted_in="/shop")
    checkout = Checkout(git=Git(branch="main", commit=tip), changes=changes)
    team["asker"]._call("done", {"thread": untidy, "checkout": checkout})


def runs(team, clock):
    leader, runner = Session(team["foreman"]), Session(team["runner"])
    terms = Terms(
        pool="crew",
        judge_pool="judges",
        land="main",
        push="origin",
        base="stable",
        check="make test",
        reviewer="critic",
        max_rounds=2,
    )
    tasks = [
        {"key": "till", "summary": "Add the till", "context": "The shop", "check": "./till", "land": "till"},
        {"key": "docs", "summary": "Describe it", "depends_on": ["till"], "land": "till"},
    ]
    purpose = {"goal": "Take money", "criteria": ["It adds up", "It prints"], "context": "A small shop"}
    threads = leader._plan(run="shop", source="plan.yaml", tasks=tasks, terms=terms, **purpose).threads
    till, docs = (each.thread_id for each in threads)
    leader.mark_run("shop", "running", 30, "inbox run plan.yaml")
    token = runner.claim(till).lease.lease_token
    runner.begin_attempt(till, lease_token=token, base_commit=(base := git(".", "rev-parse", "main")))
    tip = git(".", "rev-parse", "HEAD")
    check = Check(
        check_id="chk_1",
        kind="own",
        branch="main",
        commit=tip,
        tree=git(".", "rev-parse", "HEAD^{tree}"),
        command="./till",
        verdict="passed",
        cause="Exit 0",
        seconds=1.5,
        output="ok\n",
    )
    runner.record_check(check, [till], "shop")
    leader.record_request("shop", 7, "https://example.invalid/shop/pulls/7", "open", [])
    leader.open_fix("shop", "pr.7-conflict", "Merge stable", "It has moved", tip)
    changes = Changes(since=base, files=1, added=1, removed=0, paths=["till"], uncommitted_in=None)
    checkout = Checkout(git=Git(branch="work", commit=tip), changes=changes)
    runner.conclude(
        till, lease_token=token, body="Added", printed=True, checkout=checkout, findings={"left_out": ".env"}
    )

    team["critic"].approve(till)

    def add_the_rest(change):
        set_task(change, docs, parent_id=till)
        waive(change, change.thread(till))
        change.run("UPDATE findings SET check_id = 'chk_1', allowed_by = 'foreman', accepts = ?", (docs,))

    leader._context.write(add_the_rest)


def open_threads(team, clock):
    team.leader.plan(PLAN)
    team["builder"].done(team["builder"].claim().thread.thread_id, summary="Built")

    reopened = team.held(summary="Reopened")
    team.a.done(reopened)
    team.leader.reopen(reopened, summary="Once more")
    team.leader.edit(reopened, priority="urgent", subject="Reopened and edited")
    moved = team.held(summary="Reassigned", pool="backend")
    team.a.release(moved)
    team.leader.reassign(moved, to="工人")
    clock.advance(0.25)

    team.b.claim(team.sent(summary="Claimed", to="worker-b"), lease_seconds=90.5, idempotency_key="claim-1")
    working = team.held(summary="In progress")
    team.a.update(working, status="in_progress", summary="Half", idempotency_key="half")
    answered = team.blocked(summary="Answered")
    team.leader.broadcast(summary="Rebase first", idempotency_key="broadcast-1")
    team.leader.reply(answered, summary="The first")
    team.a.ask(answered, summary="Which?", timeout_seconds=0)
    team.leader.send(thread=working, summary="Keep the old flag")
    team.blocked(summary="Blocked")
    team.a.fail(team.held(summary="Backing off"), retry=True, summary="Flaky")
    team.leader.dismiss(pool="testers", to="builder")
    team.leader.search("tests")


def main(folder):
    clock = Clock()
    clock.now = STORED_AT - round((40 * DAY + 4.25) * 1e6)
    Store.clock = lambda store, now: clock.now
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(new_repository(Path(scratch))):
        Path(".git/info/exclude").write_text("inbox.db*\n")
        with Team("inbox.db") as team:
            for part in (old_history, steps, runs, closed_threads, open_threads):
                part(team, clock)
        assert clock.now == STORED_AT
        shutil.copyfile("inbox.db", folder / "inbox.db")
        with Inbox("inbox.db") as inbox:
            upkeep.export_to_file(inbox, "export.jsonl")
        shutil.copyfile("export.jsonl", folder / "export.jsonl")
        seen = json.dumps(as_users_see_it("inbox.db"), separators=(",", ":"))
        (folder / "expected.json").write_text(seen + "\n")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        keyed_writes("keys.db", SCHEMA_VERSION)
        (folder / "keys.jsonl").write_bytes(exported("keys.db"))
    with Cluster() as cluster:
        imported(f"{cluster.url}?schema=stored_inbox", folder / "export.jsonl")
        (folder / "postgres.sql").write_bytes(dump_of(cluster, "stored_inbox"))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else ROOT / f"tests/fixtures/format-{SCHEMA_VERSION}").absolute())
