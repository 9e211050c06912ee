"""Review and landing, restated in memory. Every thread that lands does so on one branch."""

from evidence.model import Writes
from evidence.records import SECOND, Lease, Refused


class Steps(Writes):
    def _hand_in(self, agent, task, summary, commit):
        unread = len(task.unread(agent, [agent, None]))
        task.author, task.commit, task.approved_by, task.approvers = agent, commit, None, ()
        self._enter(task, "review" if task.reviewers else "land" if commit else "work")
        mail = task.handed_in = self._post(task, "progress", agent, task.creator, summary)
        task.accounts = (*task.accounts, summary)
        if task.step == "work":
            mail = self._finish(task)
        elif task.step == "review" and task.assignee:
            self._post(task, "control", "inbox", task.assignee).is_call = True
        return {"thread": task, "message": mail, "unread": unread}

    def _finish(self, task):
        self._close(task, "done")
        task.assignee, task.pool, task.is_landing = task.author, task.workers[1], False
        first, *later = dict.fromkeys(task.accounts)
        account, task.accounts = first + "".join(f" (Later: {each})" for each in later), ()
        return self._post(task, "result", task.author, task.creator, account)

    def _send_back(self, agent, task, summary, files=()):
        self._enter(task, "work")
        task.turn_files, task.holds_turn = task.turn_files.union(files), False
        if task.round < task.max_rounds:
            task.round += 1
            return self._post(task, "control", agent, task.assignee, summary)
        self.reached["out of rounds"] += 1
        self._close(task, "failed")
        task.assignee = task.author
        return self._post(task, "result", "inbox", task.creator)

    def _judge(self, agent, task, token, commit, verdict):
        self._require_step(task, "review")
        if agent == task.author:
            raise Refused("lease_conflict")
        is_named = task.reviewers == (agent, None) and task.assignee != task.creator
        if token or not (is_named or agent in (task.assignee, task.creator)):
            self._require_lease(agent, task, token)
        if commit not in (None, task.commit):
            raise Refused("invalid_state")
        reviewer = task.assignee
        told_more = any(m.is_instruction and not (m.is_call or m.reassigns) for m in task.unread(agent))
        if task.holder == agent or (told_more and not commit and agent != task.creator):
            self._require_instructions_read(agent, task)
        mail = verdict()
        self._tell(task, agent, None, reviewer)
        return {"thread": task, "message": mail}

    def approve(self, agent, thread, lease_token, summary, commit):
        def verdict():
            self._enter(thread, "land" if thread.land and thread.commit else "review")
            thread.approved_by, thread.approvers = agent, (*thread.approvers, agent)
            for kind in ("tests_changed", *["protected"] * (agent == thread.creator)):
                if (thread.commit, kind) in thread.findings:
                    thread.findings[thread.commit, kind] = True
            mail = self._post(thread, "progress", agent, thread.creator, summary)
            if thread.step == "review":
                self._finish(thread)
            return mail

        return self._judge(agent, thread, lease_token, commit, verdict)

    def reject(self, agent, thread, lease_token, summary, commit):
        return self._judge(
            agent, thread, lease_token, commit, lambda: self._send_back(agent, thread, summary)
        )

    def escalate(self, agent, thread, lease_token, summary, commit):
        def verdict():
            if thread.creator in (agent, thread.author):
                raise Refused("invalid_state")
            self._enter(thread, "review")
            thread.assignee, thread.pool = thread.creator, None
            call = self._post(thread, "control", agent, thread.creator, summary)
            call.is_call = True
            return call

        return self._judge(agent, thread, lease_token, commit, verdict)

    def batch(self, token=None):
        """The threads that a lander holds."""
        held = [task for task in self.tasks if task.step == "land" and task.lease]
        return [task for task in held if token in (None, task.lease.token)]

    def take_landings(self, agent, branch, lease_token, thread_ids, lease_seconds):
        if self.batch() != self.batch(lease_token):
            return {"is_busy": True, "candidates": set()}
        for task in self.tasks:
            if task.step == "land" and self.due(task) and (task in thread_ids or task.is_landing):
                self.reached["landing taken over"] += task.is_landing
                length = lease_seconds * SECOND
                task.status, task.assignee = "claimed", agent
                task.lease = Lease(length, self.now + length, self.now, list(task.mail), token=lease_token)
        return {"is_busy": False, "candidates": set(self.batch())}

    def note_finding(self, agent, branch, lease_token, thread, kind, summary):
        if thread not in self.batch(lease_token):
            return {"value": False}
        if kind == "protected":
            is_agreed = thread.creator in (thread.author, *thread.approvers)
        else:
            is_agreed = thread.creator == thread.author and thread.reviewers in (None, (thread.creator, None))
        key = (thread.commit, kind)
        thread.findings[key] = thread.findings.get(key, False) or is_agreed
        return {"value": thread.findings[key]}

    def begin_landing(self, agent, branch, lease_token, thread_ids, base, tip):
        may_begin = set(thread_ids) <= set(self.batch(lease_token))
        for task in thread_ids if may_begin else ():
            task.is_landing = True
            self._resume(task)
        return {"value": may_begin}

    def finish_landing(self, agent, branch, lease_token, landed):
        finished = [task for task in landed if task in self.batch(lease_token)]
        for task in finished:
            self.reached["landed"] += 1
            task.landed_commit = landed[task]
            self._finish(task)
        return {"value": finished}

    def call_off_landing(self, agent, branch, lease_token):
        for task in self.batch(lease_token):
            task.is_landing = False
        return {}

    def return_landing(self, agent, branch, lease_token, thread, reason, summary, body, files):
        if thread not in self.batch(lease_token):
            return {"value": None}
        self.reached["returned by the lander"] += 1
        if reason in ("protected", "tests_changed"):
            self._enter(thread, "review")
            if reason == "protected" or not thread.reviewers:
                thread.assignee, thread.pool = thread.creator, None
            self._post(thread, "control", "inbox", thread.assignee, summary).is_call = True
        else:
            self._send_back(agent, thread, summary, files)
        return {"thread_id": thread}

    def release_landings(self, agent, branch, lease_token):
        for task in self.batch(lease_token):
            self._requeue(task)
        return {}
