"""Runs each command on a real inbox and on the model, and compares them after every step."""

import os
from collections import Counter
from contextlib import contextmanager
from itertools import count

from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from evidence import SEED
from evidence.model_reads import Model
from evidence.moves import AGENTS, Moves
from evidence.observer import Observer, check_answer, data_of, ids, messages_in, stamp
from evidence.records import SECOND, Refused
from inbox import Inbox, InboxError
from inbox._api import upkeep
from inbox._api.session import Session
from inbox._model import Changes, Checkout, Git
from inbox._store import READ
from inbox._store.open import open_store
from inbox._upkeep.invariants import violations
from support import copy_empty_inbox, postgres

# Around the lease lengths, the first backoffs and the 24 hours of a pause, and backwards too.
_DELAYS = (0.5, 1, 2, 4, 9, 10, 30, 60, 1799, 1800, 50_000, 86_400, 200_000, -5, -4000)
SETTINGS = settings(
    deadline=None, database=None, report_multiple_bugs=False, suppress_health_check=list(HealthCheck)
)
_DICE = st.randoms(use_true_random=True)


class Crash(BaseException):
    pass


def _crash():
    raise Crash


@contextmanager
def _first_write_crashing(store, statements):
    transact = store.transact

    def crashing(mode, work):
        def doomed(tx):
            run, so_far = tx.run, count()
            tx.run = lambda *statement: run(*statement) if next(so_far) < statements else _crash()
            try:
                work(tx)
            finally:
                del tx.run
            _crash()

        return transact(mode, work if mode == READ else doomed)

    store.transact = crashing
    try:
        yield
    finally:
        del store.transact


def _with_checkout(commit, files, **options):
    """Returns the keywords of `done` as the caller's side passes them, which spares running git."""
    changes = Changes(since="0" * 40, files=files, added=files, removed=0, paths=[], uncommitted_in=None)
    return {**options, "checkout": Checkout(git=Git(branch=None, commit=commit), changes=changes)}


class Machine(RuleBasedStateMachine):
    note = staticmethod(note)

    def __init__(self, db, clock, tally):
        super().__init__()
        self.db, self.clock, self.tally = db, clock, tally
        if not db.startswith("postgres"):
            copy_empty_inbox(db)
        self.inbox = Inbox(db)
        self.inbox.init()
        self.model = Model(clock)
        self.observer = Observer(self.inbox, self.model)
        self.moves = Moves(self.model)

    @initialize(dice=_DICE)
    def start(self, dice):
        for move in ("send", "send", "claim"):
            self.run(dice, *self.moves.choose(dice, move))

    @rule(dice=_DICE)
    def command(self, dice):
        self.run(dice, *self.moves.choose(dice))

    @rule(dice=_DICE)
    def commands(self, dice):
        for _ in range(6):
            self.command(dice)

    @rule(dice=_DICE)
    def steps(self, dice):
        """Moves threads with steps along, since chance alone seldom takes one to its end."""
        for _ in range(8):
            self.run(dice, *self.moves.choose_step(dice))

    @rule(dice=_DICE)
    def command_after_a_delay(self, dice):
        """Nothing looks at the inbox in between, so the command itself must apply what fell due."""
        delay = dice.choice(_DELAYS[:8] if dice.random() < 0.6 else _DELAYS)
        self.note(f"clock.advance({delay})")
        self.clock.advance(delay)
        self.command(dice)

    @rule(dice=_DICE)
    def command_that_crashes(self, dice):
        move = self.moves.choose(dice)
        try:
            self.run(dice, *move, crash_after=dice.randrange(8))
        except Crash:
            self.tally["crashed"] += 1
            assert not self.observer.read_log(100), "a command that broke off left an event"
            self.compare()

    @rule(dice=_DICE)
    def answer_that_never_arrives(self, dice):
        move = self.moves.choose(dice, dice.choice(("read", "show", "wait_reply", "ask", "done")))
        self.run(dice, *move, delivered=False)

    @rule(dice=_DICE)
    def prune(self, dice):
        seconds = dice.choice((0, 30, 86_400))
        self.note(f"prune(older_than='{seconds}s')")
        gone = self.model.prune(stamp(self.clock.now - seconds * SECOND))
        assert upkeep.prune(self.inbox, f"{seconds}s").threads == len(gone)
        self.tally["pruned"] += len(gone)
        self.audit()

    def call(self, agent, command, options, delivered=True):
        with Session(self.inbox, agent=agent, deferred=not delivered) as session:
            try:
                if command == "done":
                    return data_of(session._call(command, _with_checkout(**ids(options))))
                return data_of(getattr(session, command)(**ids(options)))
            except InboxError as error:
                assert error.hint, f"an error without a hint: {error}"
                return data_of(error)

    def run(self, dice, agent, command, options, delivered=True, crash_after=None):
        remark = "" if delivered else "  # undelivered"
        self.note(f"{agent}.{command}({', '.join(f'{k}={v!r}' for k, v in ids(options).items())}){remark}")
        keyed = (
            "summary" in options
            and command not in ("ask", "return_landing", "note_finding")
            and dice.random() < 0.2
        )
        given = (
            {**options, "idempotency_key": f"key-{len(self.observer.log)}-{dice.random()}"}
            if keyed
            else options
        )
        if crash_after is None:
            data = self.call(agent, command, given, delivered)
        else:
            self.note(f"# ... crashing after {crash_after} statements")
            with _first_write_crashing(self.inbox._context.store, crash_after):
                data = self.call(agent, command, given)
        self.note(f"#   -> {data.get('error') or ''} {data.get('thread', {}).get('thread_id', '')}")
        self.tally[command, data.get("error", "ok")] += 1
        if delivered:
            self.observer.shown[agent].update(messages_in(data))

        self.observer.read_log(dice.choice((1, 2, 100)))
        self.model.let_time_pass()
        self.observer.match_mail(expiries_only=True)
        facts = self.expect(agent, command, options, delivered)
        outcome, expected = data.get("error", "ok"), facts.get("error", "ok")
        assert outcome == expected, f"the outcome is {outcome}, not {expected}: {data}"
        self.observer.match_mail()
        check_answer(data, facts)
        if command == "claim" and "lease" in data:
            facts["thread"].lease.token = self.moves.tokens[facts["thread"], agent] = data["lease"][
                "lease_token"
            ]
        if keyed and "message" in data:
            again = self.call(agent, command, given)
            assert (again.get("replayed"), again.get("message")) == (True, data["message"]), again
            assert not self.observer.read_log(100), "a replay wrote an event"
            self.tally["replayed"] += 1
        self.compare()

    def expect(self, agent, command, options, delivered):
        cursors = [(task, dict(task.cursors), task.read_ahead) for task in self.model.tasks]
        try:
            with self.model.consequences():
                return getattr(self.model, command)(agent, **options)
        except Refused as refusal:
            return refusal.facts
        finally:
            for task, *before in [] if delivered else cursors:
                task.cursors, task.read_ahead = before

    def compare(self):
        self.observer.check_threads()
        self.observer.check_cursors(AGENTS)

    @rule()
    def audit(self):
        self.compare()
        assert self.inbox._context.read(violations) == []
        self.observer.check_whole_log()

    def teardown(self):
        self.tally.update(self.model.reached)
        self.inbox.close()
        _erase(self.db)


def _erase(db):
    if db.startswith("postgres"):
        postgres.sql(db, f"DROP SCHEMA {open_store(db).address.schema} CASCADE")
    else:
        os.remove(db)


def run_machine(db, clock, examples, steps, shrink=True):
    """How often each command had each outcome."""
    tally = Counter()
    phases = [Phase.generate, Phase.shrink] if shrink else [Phase.generate]
    chosen = settings(SETTINGS, max_examples=examples, stateful_step_count=steps, phases=phases)
    run_state_machine_as_test(seed(SEED)(lambda: Machine(db, clock, tally)), settings=chosen)
    return tally
