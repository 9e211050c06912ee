"""A leader that replies and has a mishap: `python -m evidence.writers MISHAP DB THREAD`."""

import builtins
import os
import signal
import sys

from evidence import sabotage
from inbox import Inbox
from inbox._store.sqlite import wake


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def killed_before_notifying(patch, db):
    if db.startswith("postgres"):
        # There the notification is sent along with the commit, so the nearest thing is for it to get lost.
        sabotage.break_waking(patch)
    else:
        patch.setattr(wake, "notify", die)
    return die


def stopped_with_the_lock(patch, db):
    def stop_before_the_commit(work, tx):
        result = work(tx)
        tx.all("SELECT 1 AS flushed")
        os.kill(os.getpid(), signal.SIGSTOP)
        return result

    sabotage.around_work(patch, stop_before_the_commit)
    return lambda: None


if __name__ == "__main__":
    mishap, db, thread = sys.argv[1:]
    afterwards = globals()[mishap](builtins, db)
    Inbox(db, agent="leader").reply(thread, summary="From the unlucky writer", idempotency_key="unlucky")
    afterwards()
