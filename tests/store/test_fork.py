import subprocess
import sys
from pathlib import Path

import pytest

from inbox import Inbox
from support import PATIENCE


def check(scene, db):
    program = [sys.executable, Path(__file__).with_name("forking.py"), scene, db]
    done = subprocess.run(program, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    with Inbox(db) as inbox:
        assert inbox.status().counts["pending"] == int(done.stdout)


@pytest.mark.parametrize("scene", ["idle", "in_use", "waiting", "pool"])
def test_no_acknowledged_write_is_lost_to_a_fork(db, scene):
    check(scene, db)


def test_a_child_forked_within_a_transaction_refuses_the_file(sqlite_db):
    check("within_a_transaction", sqlite_db)
