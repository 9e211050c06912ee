"""A whole plan on four runners, with everything going wrong that can. `make soak` makes it longer."""

import random
from collections import Counter

from evidence import SOAK

from support import PATIENCE, eventually
from support.runner import LINGER, events, last, lingering, start, until, until_gone

TASKS = 200 if SOAK else 50
UNCLEAR, OUTDATED, FATAL = (TASKS * fifths // 5 for fifths in (1, 2, 3))
WORKER = f"""
brief=$(cat)
has() {{ case $brief in *"$1"*) ;; *) return 1 ;; esac; }}
if has "is flaky" && has "Attempt 1 "; then echo "no luck" >&2; exit 1; fi
if has "is fatal" && has "Attempt 1 "; then echo $INBOX_AGENT > victim; {LINGER}; fi
if has "is unclear"; then exec inbox ask --summary "Which colour?"; fi
if has "is outdated" && ! has "Use plan B"; then touch outdated; {until("changed")}; echo "plan A"; exit; fi
if has "Use plan B"; then echo "plan B"; else echo finished; fi
"""


def plan():
    chance = random.Random(7)
    special = {UNCLEAR: "is unclear", OUTDATED: "is outdated", FATAL: "is fatal"}
    return [
        {
            "key": f"t{number}",
            "pool": "crew",
            "subject": f"Task {number}",
            "summary": special.get(number, "is flaky" if number % 10 == 3 else "is plain"),
            "depends_on": [f"t{each}" for each in chance.sample(range(number // 2), min(number // 8, 2))],
        }
        for number in range(TASKS)
    ]


def lead(leader):
    """Nothing but `read --wait` and `reply`. Returns the results that it saw."""
    results = []
    while True:
        mail = leader.read(timeout_seconds=PATIENCE)
        for message in mail.messages:
            if message.kind == "question":
                leader.reply(message.thread_id, summary="Blue")
            elif message.kind == "result":
                results.append(message.thread_id)
        if not mail.open_threads and not mail.more:
            return results


def cut_leases_short(team, agent):
    def held():
        threads = team.leader.list(limit=TASKS).threads
        return [each.thread_id for each in threads if each.lease and each.lease.agent == agent]

    for thread in held():
        team[agent].renew(thread, lease_seconds=0.5)
    eventually(lambda: not held(), "the leases to lapse")


def test_all_tasks_finish_once_each_and_in_order(team, cli):
    threads = {each.key: each for each in team.leader.plan({"run": "big", "tasks": plan()}).threads}
    flags = ["--pool", "crew", "--concurrency", 2, "--until-idle", "--lease-seconds", 6 if SOAK else 3600]
    runners = {name: start(cli, WORKER, *flags, agent=name) for name in ("r1", "r2", "r3", "r4")}
    leading = team.in_background(lead, team.leader)

    eventually((cli.folder / "outdated").exists)
    team.leader.reply(threads[f"t{OUTDATED}"].thread_id, summary="Use plan B")
    (cli.folder / "changed").touch()
    pids = lingering(cli.folder)
    victim = (cli.folder / "victim").read_text().strip()
    runners.pop(victim).kill()
    until_gone(pids)
    if not SOAK:
        cut_leases_short(team, victim)

    assert [runner.answer().data["reason"] for runner in runners.values()] == ["idle"] * 3
    assert Counter(leading.result(PATIENCE)) == Counter(each.thread_id for each in threads.values())
    log = events(team)
    closings = [event for event in log if event.status in ("done", "failed", "cancelled")]
    assert [event.type for event in closings] == ["done"] * TASKS
    done_at = {event.thread_id: event.event_id for event in closings}
    needs = {each.thread_id: each.depends_on for each in threads.values()}
    assert len(done_at) == TASKS and sum(map(len, needs.values())) > TASKS
    for claim in (event for event in log if event.type == "claimed"):
        assert all(done_at[other] < claim.event_id for other in needs[claim.thread_id])
    kinds = Counter(event.type for event in log)
    # The kill may also catch one flaky command before it has failed.
    assert kinds["retry"] >= TASKS // 10 - 1 and kinds["expired"] >= 1 and kinds["blocked"] >= 1
    assert "Blue" in last(team, threads[f"t{UNCLEAR}"].thread_id).body
    assert last(team, threads[f"t{OUTDATED}"].thread_id).body == "plan B\n"
    assert team.thread(threads[f"t{FATAL}"].thread_id).attempts == 2
