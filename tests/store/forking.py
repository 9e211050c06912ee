"""Forks while it uses an inbox, and prints how many sends were made: `python forking.py SCENE DB`."""

import multiprocessing
import os
import sys
import threading
import time

from inbox import Inbox, NoMatchingWork, StorageError
from inbox._store import WRITE

FORK = multiprocessing.get_context("fork")
scene, db = sys.argv[1:]
parent = Inbox(db, agent="parent")
acknowledged = FORK.Value("i")


def send(inbox=parent):
    inbox.send(to="worker", summary="A chore")
    with acknowledged.get_lock():
        acknowledged.value += 1


def outlive_the_parents_handle(before_closing=lambda: None):
    """The child writes through a new handle and the inherited one, while the parent closes its own."""
    started, closed = FORK.Event(), FORK.Event()

    def child():
        own = Inbox(db, agent="child")
        send(own)
        started.set()
        closed.wait()
        send(own)
        send()

    process = FORK.Process(target=child)
    process.start()
    while process.is_alive() and not started.wait(0.01):
        pass
    before_closing()
    parent.close()
    closed.set()
    process.join()
    assert process.exitcode == 0


def idle():
    outlive_the_parents_handle()


def in_use():
    stop = threading.Event()

    def keep_sending():
        while not stop.is_set():
            parent.send(to="worker", summary="A chore")
            sent.append(1)

    sent, sender = [], threading.Thread(target=keep_sending)
    sender.start()
    while len(sent) < 3:
        time.sleep(0.001)
    outlive_the_parents_handle(lambda: (stop.set(), sender.join()))
    acknowledged.value += len(sent)


def waiting():
    def wait():
        try:
            parent.claim(timeout_seconds=60)
        except NoMatchingWork as empty:
            reasons.append(empty.details["reason"])

    reasons, waiter = [], threading.Thread(target=wait)
    waiter.start()
    while not parent._context._sleepers:
        time.sleep(0.001)
    outlive_the_parents_handle()
    waiter.join()
    assert reasons == ["closed"]


def send_one(_):
    with Inbox(db, agent="pooled") as own:
        send(own)
    send()


def pool():
    with FORK.Pool(3, maxtasksperchild=2) as workers:
        workers.map(send_one, range(6), chunksize=1)
        parent.close()


def within_a_transaction():
    """Nothing can make this safe, so the child must refuse the file and leave the parent's write alone."""

    def fork(tx):
        tx.run("UPDATE threads SET subject = 'Kept'")
        if pid := os.fork():
            assert os.waitpid(pid, 0)[1] == 0
            return
        try:
            send(Inbox(db, agent="child"))
        except StorageError as error:
            os._exit("spawn" not in error.hint)
        os._exit(1)

    parent._context.store.transact(WRITE, fork)
    assert parent.list().threads[0].subject == "Kept"


send()
globals()[scene]()
print(acknowledged.value)
