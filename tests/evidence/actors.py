"""The processes of a storm. Each writes down what inbox has acknowledged, and may be killed at any moment."""

import json
import os
import random
import time
import traceback

from inbox import Inbox, InvalidState, LeaseConflict, NoMatchingWork
from inbox._api.session import Session

POOL = "crew"
LEASE_SECONDS = 0.5
BACKLOG = 4
FOREVER = float("inf")
# Memory shared with the supervisor, which outlives the actor.
PLACE, ACKNOWLEDGED, WRITING = range(3)


def body_of(summary):
    """From a few bytes to several pages, and checkable afterwards."""
    return summary * random.Random(summary).choice((1, 20, 1500))


class Actor:
    def __init__(self, db, name, memory, calm, journal, dice):
        self.inbox = Inbox(db, agent=name)
        self.db, self.name, self.memory = db, name, memory
        self.calm, self.journal, self.dice = calm, journal, dice

    def note(self, what, **facts):
        os.write(self.journal, f"\n{json.dumps({'what': what, 'by': self.name, **facts})}\n".encode())
        self.memory[ACKNOWLEDGED] += 1

    def write(self, method, summary, *thread, claim=None, **options):
        result = method(*thread, summary=summary, body=body_of(summary), **options)
        facts = {"message": result.message.message_id, "event": result.event_id, "summary": summary}
        self.note("wrote", claim=claim, replayed=result.replayed, **facts)

    def finished(self):
        counts = self.inbox.status().counts
        return self.calm() and sum(counts.values()) == counts["done"]


class Leader(Actor):
    def run(self):
        while True:
            while not self.calm() and self.inbox.status().counts["pending"] < BACKLOG:
                # After a kill this repeats a send that may have been committed.
                self.send(f"{self.name}-{self.memory[PLACE]} ")
                self.memory[PLACE] += 1
            if not self.answer_mail() and self.finished():
                self.answer_mail()
                return

    def send(self, key):
        self.write(self.inbox.send, key, pool=POOL, max_attempts=100, idempotency_key=key)

    def answer_mail(self):
        session = Session(self.inbox, deferred=True)
        try:
            mail = session.read(limit=1000, timeout_seconds=0.1).messages
        except NoMatchingWork:
            return False
        for question in (message for message in mail if message.kind == "question"):
            key = question.message_id
            try:
                self.write(self.inbox.reply, key, question.thread_id, in_reply_to=key, idempotency_key=key)
            except InvalidState:
                self.note("refused")
        self.note("read", messages=[message.message_id for message in mail])
        session.delivered()
        return True


class Forker(Leader):
    """A leader whose child sends through a handle of its own, while the parent closes and reopens its own."""

    def send(self, key):
        if not (child := os.fork()):
            try:
                self.inbox = Inbox(self.db, agent=self.name)
                super().send(key)
            except BaseException:
                self.note("fault", error=traceback.format_exc())
            os._exit(0)
        time.sleep(self.dice.random() * 0.005)
        self.inbox.close()
        self.inbox = Inbox(self.db, agent=self.name)
        os.waitpid(child, 0)
        self.note("forked")


class Worker(Actor):
    def run(self):
        while True:
            try:
                claim = self.inbox.claim(pool=POOL, lease_seconds=LEASE_SECONDS, timeout_seconds=FOREVER)
            except NoMatchingWork as empty:
                assert empty.details["reason"] == "dismissed"
                return
            self.note("claimed", event=claim.event_id, thread=claim.thread.thread_id)
            try:
                self.work(claim.thread.thread_id, claim.event_id, claim.lease.lease_token)
            except (LeaseConflict, InvalidState):
                self.note("refused")

    def dawdle(self, thread, token):
        """Lets the lease lapse, and gives another worker a moment to take the thread."""
        self.inbox.renew(thread, lease_seconds=0.01, lease_token=token)
        for _ in range(10):
            time.sleep(0.015)
            if self.inbox.show(thread, last=1).thread.status != "pending":
                return

    def work(self, thread, claim, token):
        held = {"claim": claim, "lease_token": token}
        dawdles = self.dice.random() < 0.15
        if dawdles:
            self.dawdle(thread, token)
        self.write(self.inbox.update, f"progress-{claim} ", thread, status="in_progress", **held)
        assert not dawdles, "a write was accepted after its lease had lapsed"
        if self.dice.random() < 0.4:
            reply = self.inbox.ask(
                thread, summary=f"question-{claim}", lease_token=token, timeout_seconds=FOREVER
            )
            self.note("woke", message=reply.message.message_id)
        self.write(self.inbox.done, f"result-{claim} ", thread, force=True, **held)


class Watcher(Actor):
    """Follows the event log with a cursor, until the dismissal that ends it."""

    def run(self):
        with Session(self.inbox, anonymous=True) as session:
            while True:
                after = self.memory[PLACE]
                batch = session.watch(
                    after_event=after, limit=self.dice.choice((1, 7, 100)), timeout_seconds=FOREVER
                )
                self.note("watched", after=after, events=[event.event_id for event in batch.events])
                self.memory[PLACE] = batch.next_event_id
                if any(event.thread_id is None for event in batch.events):
                    return


class Waiter(Actor):
    """Sleeps until one open thread after another has its result."""

    def run(self):
        while not self.finished():
            for thread in self.inbox.list(status="pending,claimed,in_progress,blocked", limit=1).threads:
                reply = self.inbox.wait_reply(
                    thread.thread_id, kinds="result", after_event=0, timeout_seconds=FOREVER
                )
                self.note("woke", message=reply.message.message_id)
            time.sleep(0.002)
