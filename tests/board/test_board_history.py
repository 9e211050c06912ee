"""Whatever has happened, every page can be drawn."""

from inbox._api.session import Session
from inbox._board.wording import EVENTS
from inbox._model import Changes, Checkout, Git
from inbox._results import Terms
from support import Team
from support.board import BoardHere
from support.upkeep import SAMPLE, STORED_AT, imported

CHANGED = Checkout(
    git=Git(branch=None, commit="1" * 40),
    changes=Changes(since="0" * 40, files=1, added=1, removed=0, paths=[], uncommitted_in=None),
)


def add_what_the_sample_lacks(team):
    leader, worker, lander = Session(team.leader), Session(team["newcomer"]), Session(team["lander"])
    leader.pause(pool="new")
    leader.resume(pool="new")
    terms = Terms(pool="new", land="side")
    leader._plan(run="goal", terms=terms, goal="Count", tasks=[])
    worker.claim("goal/plan")
    worker.split("goal/plan", {"criteria": ["It counts"], "tasks": [{"key": "one", "summary": "One"}]})
    leader.approve("goal/plan")
    leader.edit("goal/one", body="From one")
    worker.begin_attempt("goal/one", lease_token=(token := worker.claim("goal/one").lease.lease_token))
    for no_changes in (False, True):
        worker.done("goal/one", no_changes=no_changes, force=True)
    worker.conclude("goal/one", lease_token=token)
    leader._plan(run="other", terms=terms, tasks=[{"key": "one", "summary": "One"}])
    worker.done(worker.claim("other/one").thread.thread_id, no_changes=True)
    for run, verdict, judge in (("goal", "unmet", team.b.reject), ("other", "met", team.b.approve)):
        leader.pursue_goal(run, "new", True)
        judge(team.b.claim(f"{run}/verify-1").thread.thread_id, body=f"1. {verdict}: tried it")

    worker.claim(whole := team.sent(pool="new", run="other"))
    worker.split(whole, {"tasks": [{"key": key, "summary": "Half"} for key in ("left", "right")]})

    thread = team.sent(to="newcomer", run="goal", land="side", reviewer="worker-b", max_rounds=9)

    def hand_in():
        token = worker.claim(thread).lease.lease_token
        worker.conclude(thread, lease_token=token, checkout=CHANGED)

    hand_in()
    team.b.escalate(thread, summary="Unsure")
    leader.reject(thread, summary="Again")
    for reason in ("check_failed", "stacked", None):
        hand_in()
        leader.approve(thread)
        lander.take_landings("side", [thread], "lease_side", 60)
        if reason:
            lander.return_landing("side", "lease_side", thread, reason, "No", "", [])

    tasks = [{"key": "one", "summary": "One"}, {"key": "two", "summary": "Two", "depends_on": ["one"]}]
    leader._plan(run="undone", terms=Terms(pool="new", land="third"), tasks=tasks)
    first = worker.claim("undone/one")
    worker.conclude(name := first.thread.thread_id, lease_token=first.lease.lease_token, checkout=CHANGED)
    lander.take_landings("third", [name], "lease_third", 60)
    lander.begin_landing("third", "lease_third", [name], "0" * 40, "2" * 40)
    lander.finish_landing("third", "lease_third", {name: "2" * 40})
    leader.record_request("undone", 1, "https://example.invalid/pulls/1", "merged", [])
    leader.revert(name)
    team["heir"].adopt(from_leader="planner")


def test_every_page_is_drawn_after_every_type_of_event(sqlite_db, clock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clock.now = STORED_AT
    imported(sqlite_db, SAMPLE)
    with Team(sqlite_db) as team, BoardHere(team.leader) as board:
        add_what_the_sample_lacks(team)
        clock.advance(61)  # the lander was killed, and its lapse has no message
        threads = team.nobody.list(limit=1000).threads
        assert {row["type"] for row in team.sql("SELECT type FROM events")} == EVENTS.keys()
        for path in ("/", "/threads", "/runs", "/landing", "/checks", "/agents"):
            board.html(path)
        for thread in threads:
            assert thread.thread_id in board.text(f"/threads/{thread.thread_id}")
        runs = {run: board.text("/run", id=run) for run in {each.run_id for each in threads} - {None}}
        assert "Silent until its lease lapsed" in runs["goal"]
