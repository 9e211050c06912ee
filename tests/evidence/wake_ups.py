"""Checks, in random states, that whatever can end a wait also wakes it.

The safety poll would hide a missing wake-up as a second's delay. So here the wait's sleep is replaced: it
runs other commands and notes whether they would wake it. The wait may end only after such a sleep.
"""

import random
from collections import Counter

from evidence import SEED
from evidence.machine import Machine
from evidence.moves import AGENTS
from evidence.observer import ids
from inbox._store import Subscription

_SLEEPS = 25
_MOST_EXTRA_WAITS = 100
_WAITS = ("claim", "read", "wait_reply", "ask", "wait", "watch")


class _Enough(BaseException):
    pass


class _Sleeper(Subscription):
    def __init__(self, topics, meanwhile):
        self.topics, self.meanwhile = set(topics), meanwhile
        self.sleeps, self.woken = 0, False

    def sleep(self, seconds):
        self.sleeps += 1
        if self.sleeps > _SLEEPS:
            raise _Enough
        self.woken = bool(self.topics & self.meanwhile())

    def close(self):
        pass


class WakingMachine(Machine):
    note = staticmethod(print)

    def compare(self):
        """A sleeping holder renews its lease behind the model's back."""

    def _choose_wait(self, dice, commands):
        command = dice.choice(commands)
        if command == "watch":
            task = dice.choice(self.model.tasks)
            options = dice.choice(({}, {"thread": task}, {"run": task.run}, {"status": "pending"}))
            return dice.choice((None, *AGENTS)), command, options
        move = self.moves.choose(dice, command)
        # Looking once tells the model of a question asked, and takes what is already there.
        self.run(dice, *move)
        return move

    def _topics_of_a_command(self, dice):
        store, woken = self.inbox._context.store, set()
        transact = store.transact

        def recording(mode, work):
            result, topics = transact(mode, lambda tx: (work(tx), set(tx.topics)))
            woken.update(topics)
            return result

        store.transact = recording
        try:
            self.run(dice, *dice.choice((self.moves.choose, self.moves.choose_step))(dice))
        finally:
            del store.transact
        return woken

    def wait_among_commands(self, dice, commands):
        agent, command, options = self._choose_wait(dice, commands)
        self.note(f"# asleep: {agent}.{command}({ids(options)})")
        sleepers = []

        def subscribe(topics):
            sleepers.append(_Sleeper(topics, lambda: self._topics_of_a_command(dice)))
            return sleepers[0]

        self.inbox._context.store.subscribe = subscribe
        try:
            data = self.call(agent, command, {**options, "timeout_seconds": float("inf")})
        except _Enough:
            return
        if sleepers and sleepers[0].sleeps:
            assert sleepers[0].woken, f"{command} was not woken by what ended it: {data}"
            self.tally["woken", command] += 1


def check_wake_ups(db, clock, waits):
    """How often each kind of wait was seen to be woken."""
    tally, dice = Counter(), random.Random(SEED)
    for tried in range(waits + _MOST_EXTRA_WAITS):
        # Any change to the rules changes the course of the run, so a kind that luck left out gets more tries.
        commands = [each for each in _WAITS if tried < waits or not tally["woken", each]]
        if not commands:
            break
        machine = WakingMachine(db, clock, tally)
        try:
            machine.start(dice)
            machine.commands(dice)
            machine.steps(dice)
            machine.wait_among_commands(dice, commands)
        finally:
            machine.teardown()
    return {key[1]: times for key, times in tally.items() if key[0] == "woken"}
