"""SIGKILL at random moments among racing leaders, workers and waiters."""

from evidence import SOAK
from evidence.audit import weather_storm

KILLS = 2000 if SOAK else 16


def test_a_storm_of_kills_loses_nothing_and_leaves_no_one_asleep(db, tmp_path, report):
    figures = weather_storm(db, tmp_path, KILLS)
    report(figures)
    assert figures["kills"] >= KILLS
    # Without these the storm would have proved nothing.
    for reached in ("kills inside a write", "leases lapsed", "late writes refused", "wake-ups", "forks"):
        assert figures[reached] > 0, reached


def test_so_does_a_storm_that_kills_the_server_and_cuts_its_connections(db, tmp_path, report):
    figures = weather_storm(db, tmp_path, KILLS // 2, module="evidence.served_storm")
    report(figures)
    for reached in ("servings killed", "kills inside a write", "wake-ups"):
        assert figures[reached] > 0, reached
