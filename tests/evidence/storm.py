"""Kills racing leaders, workers and waiters at random, then lets the survivors finish the work.

Run as `python -m evidence.storm DB FOLDER KILLS SEED [SABOTAGE]`. It is a process of its own, with no thread
and no connection, so that replacing a victim takes only a fork.
"""

import builtins
import gc
import json
import mmap
import os
import random
import signal
import sys
import time
import traceback
from collections import Counter
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

from evidence import sabotage
from evidence.actors import ACKNOWLEDGED, POOL, WRITING, Actor, Forker, Leader, Waiter, Watcher, Worker
from inbox._store import READ
from support import PATIENCE

MOST_EXTRA_KILLS = 200
# Two workers share a name, so only the lease token tells them apart.
CAST = [
    *((Leader, "leader-a"), (Forker, "leader-b")),
    *((Worker, "worker-a"), (Worker, "worker-a"), (Worker, "worker-b"), (Worker, "worker-c")),
    *((Watcher, "watcher"), (Waiter, "waiter")),
]


class Dismisser(Actor):
    def run(self):
        self.inbox.dismiss(pool=POOL)


class Stop(Exception):
    pass


def shared_numbers():
    return memoryview(mmap.mmap(-1, 64)).cast("q")


def flag_writes(store, memory):
    transact = store.transact

    def flagged(mode, work):
        def locked(tx):
            memory[WRITING] = mode != READ
            return work(tx)

        try:
            return transact(mode, locked)
        finally:
            memory[WRITING] = False

    store.transact = flagged


class Storm:
    def __init__(self, db, folder, seed):
        self.db, self.dice = db, random.Random(seed)
        self.journal_path = folder / "journal"
        self.journal = os.open(self.journal_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.calm = shared_numbers()
        self.running = {}
        self.kills = Counter()

    def start(self, role, name, memory):
        seed, memory[WRITING] = self.dice.random(), False
        if pid := os.fork():
            self.running[pid] = (role, name, memory)
            return
        actor = role(self.target(role), name, memory, lambda: self.calm[0], self.journal, random.Random(seed))
        try:
            if self.target(role) == self.db:
                flag_writes(actor.inbox._context.store, memory)
            actor.run()
        except BaseException:
            actor.note("fault", error=traceback.format_exc())
            os._exit(1)
        os._exit(0)

    def target(self, role):
        return self.db

    def is_over(self):
        return not self.running

    def until(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid and self.running.pop(pid) and status:
                raise Stop("an actor met a fault")
            if time.monotonic() > deadline:
                raise Stop(
                    f"left asleep: {what}, with {[name for _, name, _ in self.running.values()]} running"
                )
            time.sleep(0.0005)
        return value

    def progress(self):
        return sum(memory[ACKNOWLEDGED] for _, _, memory in self.running.values())

    def kill_one(self):
        # Paced by the work done, so that a slow machine gets the same storm.
        goal = self.progress() + self.dice.randint(2, 12)
        self.until(lambda: self.progress() >= goal, "no progress")
        if self.dice.random() < 0.4:
            pid = self.until(
                lambda: next((pid for pid, each in self.running.items() if each[2][WRITING]), 0), "no write"
            )
        else:
            pid = self.dice.choice(list(self.running))
        time.sleep(self.dice.random() * 0.001)
        role, name, memory = self.running.pop(pid)
        os.kill(pid, signal.SIGKILL)
        if os.waitpid(pid, 0)[1] != signal.SIGKILL:
            raise Stop("an actor ended by itself")
        self.kills.update(
            {"kills": 1, f"{role.__name__.lower()}s killed": 1, "kills inside a write": memory[WRITING]}
        )
        self.start(role, name, memory)

    def has_met_everything(self):
        journal = self.journal_path.read_text()
        is_noted = all(f'"what": "{what}"' in journal for what in ("refused", "woke", "forked"))
        return is_noted and self.kills["kills inside a write"]

    def run(self, kills):
        for role, name in CAST:
            self.start(role, name, shared_numbers())
        for _ in range(kills):
            self.kill_one()
        # Timing decides what a short storm meets, so it goes on if it has missed something.
        while self.kills["kills"] < kills + MOST_EXTRA_KILLS and not self.has_met_everything():
            self.kill_one()
        # The workers' and the waiters' waits have no time limit, so one left asleep never ends.
        self.calm[0] = True
        self.until(
            lambda: not any(issubclass(each[0], Leader) for each in self.running.values()), "work unfinished"
        )
        self.start(Dismisser, "leader-a", shared_numbers())
        self.until(self.is_over, "after the dismissal")


def main(db, folder, kills, seed, broken=None, kind=Storm):
    # Imported once here rather than after every fork.
    for package in ("inbox._api", "inbox._core", "inbox._input", "inbox._rules", "inbox._store"):
        for module in walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    if broken:
        getattr(sabotage, broken)(builtins)
    gc.freeze()  # or each child would copy all of that memory to look through it
    storm, stopped = kind(db, Path(folder), int(seed)), None
    try:
        storm.run(int(kills))
    except Stop as stop:
        stopped = str(stop)
    finally:
        for pid in storm.running:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    print(json.dumps({"stopped": stopped, "figures": storm.kills}))


if __name__ == "__main__":
    main(*sys.argv[1:])
