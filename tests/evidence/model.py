"""The contract's writes, restated in memory.

`model_steps.py` has review and landing, and `model_reads.py` the commands that read and wait. A command
takes the agent and the library's keywords, and returns the facts that its answer must show.
"""

from collections import Counter
from contextlib import contextmanager
from itertools import takewhile

from evidence.records import ANYONE_ELSE, CLOSED, DAY, PRIORITIES, SECOND, Lease, Mail, Refused, Task


class Writes:
    def __init__(self, clock):
        self.clock = clock
        self.tasks = []
        self.dismissed = set()
        # How often each of the rarer rules has applied.
        self.reached = Counter()

    @property
    def now(self):
        return self.clock.now

    def due(self, task):
        return task.status == "pending" and task.unblocked and task.not_before <= self.now

    def passed_over(self, task):
        return self.due(task) and task.step == "work" and any(each.is_in_way_of(task) for each in self.tasks)

    def ready(self, task):
        return self.due(task) and not self.passed_over(task)

    @contextmanager
    def consequences(self):
        """Tells those whose thread a change to another one has freed or doomed."""
        before = {task: (task.unblocked, task.stuck) for task in self.tasks if task.status == "pending"}
        yield
        for task in self.tasks:
            was_unblocked, was_stuck = before.get(task, (True, False))
            if task.stuck and not was_stuck:
                self._post(task, "control", ANYONE_ELSE, task.creator).says_stuck = True
            elif task.status == "pending" and task.unblocked and not was_unblocked and task.assignee:
                self._post(task, "control", ANYONE_ELSE, task.assignee)
            if was_stuck and not task.stuck and task.status == "pending":
                for mail in takewhile(lambda mail: mail.says_stuck, task.unread(task.creator)):
                    task.mark_read(task.creator, mail)
                    task.withdrawn |= {mail}
            if task.status in CLOSED or (task.status == "pending" and not task.unblocked):
                task.holds_paths = task.holds_turn = False

    def let_time_pass(self):
        for task in self.tasks:
            task.not_before = task.not_before if task.not_before > self.now else 0
        lapsed = [task for task in self.tasks if task.lease and task.lease.ends <= self.now]
        for task in sorted(lapsed, key=lambda task: task.lease.ends):
            with self.consequences():
                if task.step == "land":
                    self._requeue(task)
                elif task.attempts >= task.max_attempts:
                    self._close(task, "failed")
                    self._post(task, "result", "inbox", task.creator)
                else:
                    lapsed_claim = (task.holder, task.lease.token)
                    self._requeue(task)
                    task.lapsed = lapsed_claim
                    self._post(task, "control", "inbox", task.creator)

    def _post(self, task, kind, sender, to, summary=None, answers=None):
        mail = Mail(kind, sender, to, summary, answers)
        task.mail.append(mail)
        if kind == "question":
            task.open_questions.append(mail)
        elif answers in task.open_questions:
            task.open_questions.remove(answers)
        lease = task.lease
        if lease and lease.paused and kind in ("answer", "control") and to == task.holder != sender:
            lease.paused, lease.ends, lease.active = False, self.now + lease.length, self.now
        return mail

    def _renew(self, task):
        lease = task.lease
        if not lease.paused:
            lease.active, lease.ends = self.now, self.now + lease.length

    def _set_status(self, task, status):
        if status in CLOSED:
            task.open_questions.clear()
        elif task.status == "blocked" != status:
            task.open_questions = [mail for mail in task.open_questions if mail.sender != task.assignee]
        task.status = status

    def _block(self, task):
        task.status = "blocked"
        task.lease.paused, task.lease.active, task.lease.ends = True, self.now, self.now + DAY

    def _resume(self, task):
        self._set_status(task, "in_progress")
        task.lease.paused = False
        self._renew(task)

    def _end_lease(self, task):
        task.lease = task.lapsed = None
        task.not_before = 0

    def _requeue(self, task):
        self._end_lease(task)
        self._set_status(task, "pending")
        task.assignee = None if task.pool or task.step == "land" else task.assignee

    def _close(self, task, status):
        self._end_lease(task)
        self._set_status(task, status)
        task.closed_at = len(task.mail)
        if task.step == "land":
            task.assignee, task.pool = task.author, task.workers[1]

    def _enter(self, task, step):
        self._requeue(task)
        task.step, task.attempts, task.is_landing = step, 0, False
        queues = {"work": task.workers, "review": task.reviewers or (task.creator, None)}
        task.assignee, task.pool = queues.get(step, (None, None))
        if step == "work":
            task.approved_by = None

    def _require_takers(self, task, step, to):
        """Nobody is named for both the work and its review."""
        others = [task.workers, (task.author, None)] if step == "review" else [task.reviewers]
        if to and (to, None) in others:
            raise Refused("invalid_input")

    def _address(self, task, to, pool):
        task.assignee, task.pool = to, pool
        if task.step == "review":
            task.reviewers = (to, pool)
        elif task.workers:
            task.workers = (to, pool)
        self.dismissed.discard(to or pool)

    def _require_open(self, task):
        if task.status in CLOSED:
            raise Refused("invalid_state")

    def _require_step(self, task, step):
        self._require_open(task)
        if task.step != step:
            raise Refused("invalid_state")

    def _require_not_landing(self, task):
        if task.is_landing:
            self.reached["refused while landing"] += 1
            raise Refused("invalid_state")

    def _require_instructions_read(self, agent, task):
        unread = task.unread(agent, [agent, None])
        if instructions := [mail for mail in unread if mail.kind in ("control", "answer")]:
            task.mark_read(agent, instructions[-1])
            raise Refused("unread_messages", messages=instructions)

    def _require_lease(self, agent, task, token):
        self._require_open(task)
        if task.holder != agent or token not in (None, task.lease.token):
            raise Refused("lease_conflict")

    def _by_holder(self, agent, task, mail):
        return {"thread": task, "message": mail, "unread": len(task.unread(agent, [agent, None]))}

    def send(self, agent, summary, thread=None, **options):
        if thread:
            return self.reply(agent, thread, summary, **{"kind": "control", **options})
        return self._open(agent, summary, **options)

    def _open(self, agent, summary, to=None, pool=None, depends_on=(), **options):
        reviewers = options.pop("reviewer", None), options.pop("review_pool", None)
        task = Task(agent, None, None, summary, needs=list(depends_on), **options)
        task.reviewers = reviewers if any(reviewers) else None
        task.workers = (to, pool) if task.reviewers or task.land else None
        self._require_takers(task, "work", to)
        self.dismissed.difference_update(reviewers)
        self._address(task, to, pool)
        self.tasks.append(task)
        return {"thread": task, "message": self._post(task, "task", agent, to, summary)}

    def plan(self, agent, file):
        keyed = {}
        for entry in file["tasks"]:
            options = {name: value for name, value in entry.items() if name != "key"}
            options["depends_on"] = [keyed[key] for key in entry["depends_on"]]
            keyed[entry["key"]] = self._open(agent, run=file["run"], **options)["thread"]
        return {"threads": list(keyed.values())}

    def reply(self, agent, thread, summary, kind="answer", to=None, in_reply_to=None):
        self._require_open(thread)
        if kind == "answer" and not in_reply_to:
            in_reply_to = self._latest_unanswered(agent, thread)
        is_instruction = kind == "control" or (kind == "answer" and not in_reply_to)
        is_remark = agent != thread.creator and agent in (thread.assignee, thread.author)
        interrupted = None
        if thread.step != "work" and is_instruction and to in (None, thread.author) and not is_remark:
            self._require_not_landing(thread)
            self.reached[f"instruction at {thread.step}"] += 1
            interrupted = thread.assignee if thread.step == "review" else None
            self._enter(thread, "work")
            to = thread.assignee
        else:
            to = to or (in_reply_to.sender if in_reply_to else self._other_party(agent, thread))
        mail = self._post(thread, kind, agent, to, summary, in_reply_to)
        self._tell(thread, agent, to, interrupted)
        if thread.holder != agent:
            return {"thread": thread, "message": mail}
        self._renew(thread)
        return self._by_holder(agent, thread, mail)

    def _other_party(self, agent, task):
        if agent == task.assignee or (task.step != "work" and agent != task.creator):
            return task.creator
        return task.author if task.step == "land" else task.assignee

    def _latest_unanswered(self, agent, task):
        """One's own questions to others do not count, nor those of a holder who has been replaced."""
        answered = [mail.answers for mail in task.mail]
        for mail in reversed(task.mail):
            own = mail.sender == agent != mail.to
            replaced = (
                task.lease and mail in task.lease.brief and mail.sender not in (task.holder, task.creator)
            )
            if mail.kind == "question" and mail not in answered and not own and not replaced:
                return mail
        return None

    def _require_run(self, run):
        if run and not any(task.run == run for task in self.tasks):
            raise Refused("not_found")

    def broadcast(self, agent, summary, run=None):
        self._require_run(run)
        held = [task for task in self.tasks if task.lease and task.step == "work" and run in (None, task.run)]
        for task in held:
            self._post(task, "control", agent, task.holder, summary)
        return {"thread_set": set(held)}

    def claim(self, agent, lease_seconds, thread=None, pool=None):
        task = thread or self._next(agent, pool)
        self._require_open(task)
        if task.step == "land":
            raise Refused("invalid_state")
        if task.lease or not task.may_be_taken_by(agent):
            raise Refused("lease_conflict")
        if not self.due(task):
            raise Refused("invalid_state")
        if task.assignee not in (None, agent):
            raise Refused("lease_conflict")
        if self.passed_over(task):
            self.reached["passed over"] += 1
            raise Refused("invalid_state")
        if task.step == "work":
            task.holds_paths, task.holds_turn = bool(task.paths), bool(task.turn_files)
        task.status, task.assignee, task.last_holder, task.lapsed = "claimed", agent, agent, None
        task.attempts += 1
        task.lease = Lease(
            lease_seconds * SECOND, self.now + lease_seconds * SECOND, self.now, list(task.mail)
        )
        task.mark_read(agent, task.mail[-1])
        return {"thread": task, "messages": list(task.mail), "dependencies": task.needs}

    def _next(self, agent, pool):
        mine = [task for task in self.tasks if task.assignee == agent or self._queued_in(task, pool)]
        self.reached["passed over"] += any(map(self.passed_over, mine))
        if ready := [task for task in mine if self.ready(task) and task.may_be_taken_by(agent)]:
            return max(ready, key=lambda task: PRIORITIES.index(task.priority))
        for_agent, for_pool = (
            any(task.can_reach(queue) for task in self.tasks) for queue in ((agent, None), (None, pool))
        )
        is_dismissed = agent in self.dismissed or (pool in self.dismissed and not for_pool)
        raise Refused("no_matching_work", dismissed=is_dismissed and not for_agent)

    def _queued_in(self, task, pool):
        return pool is not None and task.pool == pool and task.assignee is None

    def renew(self, agent, thread, lease_token, lease_seconds=None):
        self._require_lease(agent, thread, lease_token)
        if lease_seconds:
            thread.lease.length = lease_seconds * SECOND
        self._renew(thread)
        return {"thread": thread, "unread": len(thread.unread_or_pooled(agent))}

    def update(self, agent, thread, lease_token, status, summary):
        self._require_lease(agent, thread, lease_token)
        if status == "blocked":
            self._block(thread)
            mail = thread.lease.question = self._post(thread, "question", agent, thread.creator, summary)
        else:
            self._resume(thread)
            mail = self._post(thread, "progress", agent, thread.creator, summary)
        return self._by_holder(agent, thread, mail)

    def done(self, agent, thread, lease_token, summary, force, commit, files, no_changes):
        """The agent's checkout is at `commit`, and changes that many `files`."""
        self._require_step(thread, "work")
        late_holder, late_token = thread.lapsed or (None, None)
        if late_holder != agent or lease_token not in (None, late_token):
            self._require_lease(agent, thread, lease_token)
        if not force:
            self._require_instructions_read(agent, thread)
        if thread.land and bool(files) == no_changes:
            raise Refused("invalid_state")
        if thread.workers:
            return self._hand_in(agent, thread, summary, None if no_changes else commit)
        thread.assignee = agent
        self._close(thread, "done")
        return self._by_holder(agent, thread, self._post(thread, "result", agent, thread.creator, summary))

    def fail(self, agent, thread, lease_token, summary, retry):
        self._require_lease(agent, thread, lease_token)
        if retry and thread.attempts < thread.max_attempts:
            self._requeue(thread)
            thread.not_before = self.now + min(2**thread.attempts, 300) * SECOND
        else:
            self._close(thread, "failed")
        kind = "control" if thread.status == "pending" else "result"
        return self._by_holder(agent, thread, self._post(thread, kind, agent, thread.creator))

    def release(self, agent, thread, lease_token, summary):
        self._require_lease(agent, thread, lease_token)
        thread.attempts -= 1
        self._requeue(thread)
        return self._by_holder(agent, thread, self._post(thread, "control", agent, thread.creator))

    def _tell(self, task, agent, first, *others):
        """The command's own message goes to `first`; the others each hear of it once."""
        for other in dict.fromkeys(others):
            if other not in (None, agent, first):
                self._post(task, "control", ANYONE_ELSE, other)

    def cancel(self, agent, thread, reason):
        self._require_open(thread)
        self._require_not_landing(thread)
        self._close(thread, "cancelled")
        mail = self._post(thread, "control", agent, thread.assignee)
        self._tell(thread, agent, thread.assignee, thread.creator)
        return {"thread": thread, "message": mail}

    def reassign(self, agent, thread, to=None, pool=None):
        self._require_open(thread)
        if thread.step == "land":
            raise Refused("invalid_state")
        self._require_takers(thread, thread.step, to)
        former = thread.assignee or (thread.lapsed and thread.last_holder)
        thread.attempts -= bool(thread.lease)
        self._requeue(thread)
        self._address(thread, to, pool)
        self._post(thread, "control", agent, to).reassigns = True
        self._tell(thread, agent, to, former, thread.creator)
        return {"thread": thread}

    def reopen(self, agent, thread, summary, to=None, pool=None):
        if thread.status not in CLOSED:
            raise Refused("invalid_state")
        if not to and not pool:
            to, pool = thread.workers or (thread.assignee, None if thread.assignee else thread.pool)
        self._require_takers(thread, "work", to)
        thread.status, thread.attempts, thread.step, thread.round = "pending", 0, "work", 1
        thread.approved_by, thread.turn_files = None, frozenset()
        if thread.landed_commit:
            thread.commit = thread.landed_commit = None
        self._address(thread, to, pool)
        mail = self._post(thread, "task", agent, to, summary)
        self._tell(thread, agent, to, thread.creator)
        for task in self.tasks:
            if task.holder not in (None, agent) and thread in task.needs:
                self._post(task, "control", ANYONE_ELSE, task.holder)
        return {"thread": thread, "message": mail}

    def edit(self, agent, thread, subject=None, priority=None, depends_on=None):
        self._require_open(thread)
        if any(need is thread or need.depends_on(thread) for need in depends_on or []):
            raise Refused("invalid_input")
        thread.subject, thread.priority = subject or thread.subject, priority or thread.priority
        thread.needs = thread.needs if depends_on is None else list(depends_on)
        if thread.holder == agent:
            self._renew(thread)
        return {"thread": thread}

    def dismiss(self, agent, to=None, pool=None):
        self.dismissed.add(to or pool)
        return {}

    def prune(self, before):
        """Returns the threads that go."""
        still_open = [task for task in self.tasks if task.status not in CLOSED]

        def stays(task):
            return (
                task in still_open
                or task.updated > before
                or any(other.depends_on(task) or (task.run and task.run == other.run) for other in still_open)
                or any(mail.kind == "result" for mail in task.unread(task.creator))
                or any(mail in task.mail[task.closed_at :] for mail in task.unread(task.creator))
            )

        gone = [task for task in self.tasks if not stays(task)]
        self.tasks[:] = [task for task in self.tasks if task not in gone]
        for task in self.tasks:
            task.needs = [need for need in task.needs if need not in gone]
        return gone
