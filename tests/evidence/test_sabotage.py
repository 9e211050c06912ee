"""The other tests can fail: each runs here against an inbox with one part broken."""

import pytest

from evidence import sabotage
from evidence.audit import weather_storm
from evidence.machine import run_machine
from evidence.waits import check_woken
from evidence.wake_ups import check_wake_ups
from support import Team

# A broken storm stops at its first fault; the rest of the kills are for a run that is slow to show one.
KILLS = 300


def test_the_storm_catches_a_broken_lock(db, tmp_path):
    with pytest.raises(AssertionError, match=r"double claim|write lock|duplicate key|already exists"):
        weather_storm(db, tmp_path, KILLS, broken="break_lock")


def test_the_storm_catches_a_broken_lease_check(sqlite_db, tmp_path):
    with pytest.raises(AssertionError, match="a write without the lease"):
        weather_storm(sqlite_db, tmp_path, KILLS, broken="break_lease_check")


def test_the_model_catches_a_broken_lease_check(sqlite_db, clock, monkeypatch):
    sabotage.break_lease_check(monkeypatch)
    # Depending on the command that slips through, it is the answer or the stored state that differs.
    with pytest.raises(AssertionError):
        run_machine(sqlite_db, clock, examples=15, steps=60, shrink=False)


def test_the_model_catches_broken_waking(sqlite_db, clock, monkeypatch):
    sabotage.break_waking(monkeypatch)
    with pytest.raises(AssertionError, match="was not woken"):
        check_wake_ups(sqlite_db, clock, waits=40)


def test_a_real_waiter_catches_broken_waking(db, monkeypatch):
    sabotage.break_waking(monkeypatch)
    with Team(db) as team, pytest.raises(AssertionError, match="left asleep"):
        check_woken(team, monkeypatch, "wait_reply", seconds=1)
