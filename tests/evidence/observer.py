"""Holds a real inbox against the model, through its event log and its public answers."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from evidence.records import ANYONE_ELSE, CLOSED, HELD, Mail, Task
from inbox import InboxError, NoMatchingWork
from inbox._store import READ


def ids(value):
    """The value with ids in place of the model's records."""
    if isinstance(value, Task | Mail):
        return value.id
    if isinstance(value, list | set):
        return type(value)(map(ids, value))
    if type(value) is dict:
        return {ids(name): ids(each) for name, each in value.items()}
    return value


def stamp(microseconds):
    moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def events_after(inbox, cursor, limit=1000):
    events = []
    while True:
        try:
            batch = inbox.watch(after_event=cursor, limit=limit, timeout_seconds=0)
        except NoMatchingWork:
            return events
        events += batch.events
        cursor = batch.next_event_id


def sql(inbox, query):
    return inbox._context.store.transact(READ, lambda tx: tx.all(query))


def messages_in(value):
    """The id of every whole message anywhere in an answer."""
    if isinstance(value, dict):
        if "message_id" in value and "body" in value:
            yield value["message_id"]
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from messages_in(each)


def data_of(answer):
    if isinstance(answer, InboxError):
        return {**answer.details, "error": answer.code}
    return answer.to_dict() if hasattr(answer, "to_dict") else {"value": answer}


_FACTS = {
    "thread": lambda data: data["thread"]["thread_id"],
    "message": lambda data: data["message"]["message_id"],
    "threads": lambda data: [each["thread_id"] for each in data["threads"]],
    "thread_set": lambda data: {each["thread_id"] for each in data["threads"]},
    "candidates": lambda data: {each["thread_id"] for each in data["candidates"]},
    "holding": lambda data: {each["thread_id"] for each in data["holding"]},
    "dependencies": lambda data: [each["thread_id"] for each in data["dependencies"]],
    "messages": lambda data: [each["message_id"] for each in data["messages"]],
    "earlier_unread": lambda data: [each["message_id"] for each in data["earlier_unread"]],
    "counts": lambda data: Counter(data["counts"]),
    "dismissed": lambda data: data.get("reason") == "dismissed",
}


def check_answer(data, facts):
    for name, expected in ids(facts).items():
        if name == "includes":
            assert set(expected) <= set(_FACTS["messages"](data)), "the answer leaves out a message"
        else:
            actual = _FACTS[name](data) if name in _FACTS else data.get(name)
            assert actual == expected, f"the answer has the wrong {name}: {actual}, not {expected}"


def _follows_from_time(event):
    return event.agent == "inbox" and event.type != "review_wanted"


class Observer:
    def __init__(self, inbox, model):
        self.inbox, self.model = inbox, model
        self.log = []
        self.shown = defaultdict(set)
        self._statuses = {}
        self._unmatched = []

    def read_log(self, batch_size):
        """The events since the last call."""
        events = events_after(self.inbox, self.log[-1].event_id if self.log else 0, batch_size)
        self.log += events
        for event in events:
            self._check_transition(event)
        threads = {event.thread_id for event in events if event.message_id}
        messages = {each.message_id: each for thread in threads for each in self.inbox.show(thread).messages}
        self._unmatched += [(event, messages.get(event.message_id)) for event in events if event.thread_id]
        return events

    def _check_transition(self, event):
        before, self._statuses[event.thread_id] = self._statuses.get(event.thread_id), event.status
        if event.type == "claimed":
            assert before not in HELD, f"two holders at once: {event}"
        if before in CLOSED and event.status != before:
            assert (event.type, event.status) == ("reopened", "pending"), f"a closed thread changed: {event}"

    def match_mail(self, expiries_only=False):
        """Pairs each message that the model expects with one that came with an event."""
        while self._unmatched and (not expiries_only or _follows_from_time(self._unmatched[0][0])):
            event, message = self._unmatched.pop(0)
            known = {task.id: task for task in reversed(self.model.tasks)}
            task = known.get(event.thread_id) or known.get(None)
            assert task, f"an unexpected thread: {event}"
            task.id, task.last_event, task.updated = event.thread_id, event.event_id, event.created_at
            if event.message_id:
                assert message, f"an event without its message: {event}"
                fitting = [mail for mail in task.mail if mail.id is None and self._fits(mail, message)]
                assert fitting, f"an unexpected message: {message}"
                fitting[0].id, fitting[0].event = message.message_id, event.event_id
                fitting[0].sender = message.from_agent
        for task in self.model.tasks:
            task.mail.sort(key=lambda mail: mail.event)
            assert all(mail.id for mail in task.mail), f"a message or its event is missing: {task.mail[-1]}"

    @staticmethod
    def _fits(mail, message):
        sender = ANYONE_ELSE if message.from_agent != message.to_agent else None
        return (
            (mail.kind, mail.to, ids(mail.answers)) == (message.kind, message.to_agent, message.in_reply_to)
            and mail.sender in (message.from_agent, sender)
            and mail.summary in (None, message.summary)
        )

    def check_threads(self):
        threads = {each.thread_id: each.to_dict() for each in self.inbox.list(limit=1000).threads}
        assert set(threads) == {task.id for task in self.model.tasks}
        for task in self.model.tasks:
            lease = task.lease
            expected = {
                "status": task.status,
                "subject": task.subject,
                "priority": task.priority,
                "created_by": task.creator,
                "assigned_to": task.assignee,
                "pool": task.pool,
                "run_id": task.run,
                "depends_on": ids(task.needs),
                "ready": task.unblocked and not task.not_before and not self.model.passed_over(task),
                "attempts": task.attempts,
                "max_attempts": task.max_attempts,
                "lease": lease
                and {"agent": task.holder, "expires_at": None if lease.paused else stamp(lease.ends)},
                "latest_message_id": task.mail[-1].id,
                "updated_at": task.updated,
                "step": task.step,
                "landed_commit": task.landed_commit,
            }
            if task.workers:
                reviewer, review_pool = task.reviewers or (None, None)
                expected |= {"reviewer": reviewer, "review_pool": review_pool, "round": task.round}
                expected |= {"author": task.author, "commit": task.commit, "approved_by": task.approved_by}
            wrong = {
                name: (threads[task.id].get(name), value)
                for name, value in expected.items()
                if threads[task.id].get(name) != value
            }
            assert not wrong, f"{task.id} differs from the model: {wrong}"
            assert self._statuses[task.id] == task.status, "a change without its event"

    def check_cursors(self, agents):
        rows = sql(self.inbox, "SELECT thread_id, agent, last_read_message_id FROM thread_reads")
        cursors = {(row["thread_id"], row["agent"]): row["last_read_message_id"] for row in rows}
        ahead = {row["message_id"] for row in sql(self.inbox, "SELECT * FROM messages WHERE read_ahead = 1")}
        for task in self.model.tasks:
            order = [None, *ids(task.mail)]
            for agent in agents:
                passed = order.index(cursors.get((task.id, agent)))
                mine = [mail for mail in task.mail if mail.to == agent != mail.sender]
                read = {mail for mail in mine if mail in task.mail[:passed] or mail.id in ahead}
                assert ids(read - task.withdrawn) <= self.shown[agent], (
                    f"mail to {agent} was marked read unseen"
                )
                unread = [mail for mail in mine if mail not in read]
                assert ids(unread) == ids(task.unread(agent)), f"{agent}'s unread mail differs"

    def check_whole_log(self):
        """The cursor, moved in batches of every size, has seen what the table holds, once and in order."""
        kept = {None, *ids(self.model.tasks)}
        stored = [row["event_id"] for row in sql(self.inbox, "SELECT event_id FROM events ORDER BY event_id")]
        seen = [event.event_id for event in self.log]
        assert seen == sorted(set(seen)), "the cursor repeated an event"
        seen = [event.event_id for event in self.log if event.thread_id in kept]
        assert seen == stored, "the cursor skipped an event"
