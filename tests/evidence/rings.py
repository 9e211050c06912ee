"""Checks, in random states, that whatever can end a wait also rings it.

The safety poll would hide a missing ring as a second's delay. So here the wait's sleep is replaced: it
runs other commands and notes whether they rang. The wait may end only after a sleep in which one did.
"""

import random
from collections import Counter

from evidence import SEED
from evidence.machine import Machine
from evidence.moves import AGENTS
from evidence.observer import ids
from inbox._store import Subscription

_SLEEPS = 25


class _Enough(BaseException):
    pass


class _Bell(Subscription):
    def __init__(self, topics, meanwhile):
        self.topics, self.meanwhile = set(topics), meanwhile
        self.sleeps, self.rung = 0, False

    def sleep(self, seconds):
        self.sleeps += 1
        if self.sleeps > _SLEEPS:
            raise _Enough
        self.rung = bool(self.topics & self.meanwhile())

    def close(self):
        pass


class RingMachine(Machine):
    note = staticmethod(print)

    def compare(self):
        """A sleeping holder renews its lease behind the model's back."""

    def _choose_wait(self, dice):
        command = dice.choice(("claim", "read", "wait_reply", "ask", "wait", "watch"))
        if command == "watch":
            task = dice.choice(self.model.tasks)
            options = dice.choice(({}, {"thread": task}, {"run": task.run}, {"status": "pending"}))
            return dice.choice((None, *AGENTS)), command, options
        move = self.moves.choose(dice, command)
        # Looking once tells the model of a question asked, and takes what is already there.
        self.run(dice, *move)
        return move

    def _rung_by_a_command(self, dice):
        store, rung = self.inbox._context.store, set()
        transact = store.transact

        def recording(mode, work):
            result, topics = transact(mode, lambda tx: (work(tx), set(tx.topics)))
            rung.update(topics)
            return result

        store.transact = recording
        try:
            self.command(dice)
        finally:
            del store.transact
        return rung

    def wait_among_commands(self, dice):
        agent, command, options = self._choose_wait(dice)
        self.note(f"# asleep: {agent}.{command}({ids(options)})")
        bells = []

        def subscribe(topics):
            bells.append(_Bell(topics, lambda: self._rung_by_a_command(dice)))
            return bells[0]

        self.inbox._context.store.subscribe = subscribe
        try:
            data = self.call(agent, command, {**options, "timeout_seconds": float("inf")})
        except _Enough:
            return
        if bells and bells[0].sleeps:
            assert bells[0].rung, f"{command} was not rung by what ended it: {data}"
            self.tally["rung", command] += 1


def check_rings(db, clock, waits):
    """How often each kind of wait was seen to be rung."""
    tally, dice = Counter(), random.Random(SEED)
    for _ in range(waits):
        machine = RingMachine(db, clock, tally)
        try:
            machine.start(dice)
            machine.commands(dice)
            machine.wait_among_commands(dice)
        finally:
            machine.teardown()
    return {key[1]: times for key, times in tally.items() if key[0] == "rung"}
