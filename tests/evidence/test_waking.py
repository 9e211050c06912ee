"""With the safety poll switched off, only a writer can wake a waiter."""

import pytest

from evidence.waits import WAITS, check_woken
from support import PATIENCE


@pytest.mark.parametrize("command", WAITS)
def test_the_writer_alone_wakes_each_kind_of_wait(team, monkeypatch, command):
    check_woken(team, monkeypatch, command, PATIENCE)
