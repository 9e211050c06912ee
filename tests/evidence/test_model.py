"""Random commands, clock jumps and crashes, against a model of the contract."""

from evidence import SOAK
from evidence.machine import run_machine
from evidence.moves import WEIGHTS
from evidence.wake_ups import check_wake_ups

REFUSALS = {"no_matching_work", "work_failed", "lease_conflict", "invalid_state"}
RARE_REFUSALS = {"unread_messages", "invalid_input", "not_found"}
TURNS = {"crashed", "replayed", "landed", "returned by the lander", "instruction at review", "out of rounds"}
RARE_TURNS = {
    *("pruned", "read ahead", "passed over", "instruction at land"),
    *("refused while landing", "landing taken over"),
}


def test_the_inbox_does_what_the_model_does(db, clock, report):
    is_brief = db.startswith("postgres") and not SOAK
    examples, steps = (3, 20) if is_brief else (200 if SOAK else 10, 60)
    tally = run_machine(db, clock, examples, steps)
    outcomes = {key: times for key, times in tally.items() if isinstance(key, tuple)}
    others = {name: times for name, times in tally.items() if isinstance(name, str) and times}
    report({"commands": sum(outcomes.values()), **others})
    # Without these the run would have proved little.
    assert sum(outcomes.values()) > 50
    if is_brief:
        return
    reached = {command for command, outcome in outcomes if outcome == "ok" or not SOAK}
    assert reached == set(WEIGHTS) - {"instruct"}
    assert {outcome for _, outcome in outcomes} >= (REFUSALS | RARE_REFUSALS if SOAK else REFUSALS)
    assert others.keys() >= (TURNS | RARE_TURNS if SOAK else TURNS)


def test_whatever_ends_a_wait_also_wakes_it(sqlite_db, clock, report):
    """The topics are the same on every back end."""
    woken = check_wake_ups(sqlite_db, clock, waits=500 if SOAK else 12)
    report(woken)
    assert set(woken) == {"claim", "read", "wait_reply", "ask", "wait", "watch"}
