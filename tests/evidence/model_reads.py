"""The contract's reads and waits, restated in memory. Every wait here looks once."""

from collections import Counter

from evidence.model_steps import Steps
from evidence.records import CLOSED, DAY, Refused


class Model(Steps):
    def _newest_first(self, tasks, limit):
        found = sorted(tasks, key=lambda task: -task.last_event)
        return {"threads": found[:limit], "more": len(found) > limit}

    def fetch(self, agent, pool, status, unread, limit):
        def listed(task):
            queued = self._queued_in(task, pool) and task.status == "pending"
            return (
                (task.assignee == agent or queued)
                and (task.status == (status or "pending") or (unread and not status))
                and (task.status != "pending" or self.ready(task))
                and (not unread or task.unread(agent, [agent, None] if queued else None))
            )

        facts = self._newest_first(filter(listed, self.tasks), limit)
        if not facts["threads"]:
            raise Refused("no_matching_work")
        return facts

    def list(self, agent, limit, **filters):
        names = {"assigned_to": "assignee", "created_by": "creator"}

        def listed(task):
            return all(getattr(task, names.get(name, name)) == value for name, value in filters.items())

        return self._newest_first(filter(listed, self.tasks), limit)

    def show(self, agent, thread, last=None, unread=False, mark_read=False):
        shown = (thread.unread_or_pooled(agent) if unread else thread.mail)[-(last or 0) :]
        passed = self._pass_over(agent, thread, shown) if mark_read and shown else []
        return {"thread": thread, "messages": shown, "earlier_unread": passed}

    def _pass_over(self, agent, task, shown):
        later = task.after(shown[-1])
        passed = [mail for mail in task.unread_or_pooled(agent) if mail not in shown and mail not in later]
        task.mark_read(agent, shown[-1])
        return passed

    def _needs_answer(self, mail, task):
        is_open_call = mail.is_call and task.step == "review" and self.due(task)
        return mail in task.open_questions or (is_open_call and mail in task.after(task.handed_in))

    def read(self, agent, limit, peek, timeout_seconds=None):
        unread = [(mail, task) for task in self.tasks for mail in task.unread(agent)]
        unread.sort(key=lambda pair: (not self._needs_answer(*pair), pair[0].event))
        if not unread or (timeout_seconds is not None and all(mail.kind == "progress" for mail, _ in unread)):
            raise Refused("no_matching_work")
        shown = sorted(unread[:limit], key=lambda pair: pair[0].event)
        for mail, task in [] if peek else shown:
            if mail is task.unread(agent)[0]:
                task.mark_read(agent, mail)
            else:
                self.reached["read ahead"] += 1
                task.read_ahead |= {mail}
        return {"messages": [mail for mail, _ in shown], "more": len(unread) > limit}

    def _woken(self, agent, task, mail):
        passed = self._pass_over(agent, task, [mail]) if mail.to == agent else []
        return {"thread": task, "message": mail, "earlier_unread": passed}

    def _keep_waiting(self, agent, task):
        if task.holder == agent and not (lease := task.lease).paused:
            answered = any(mail.kind in ("answer", "control") for mail in task.unread(agent))
            lease.paused = task.status == "blocked" and not answered
            limit = lease.active + DAY
            lease.ends = max(lease.ends, limit if lease.paused else min(self.now + lease.length, limit))

    def wait_reply(self, agent, thread, timeout_seconds, kinds=None, after_message=None):
        if after_message:
            candidates = thread.after(after_message)
        else:
            recent = thread.after(thread.latest("question", agent), thread.latest("task"))
            candidates = [mail for mail in thread.unread(agent) if mail in recent]
        for mail in candidates:
            if mail.sender != agent and mail.kind in (kinds or ("answer", "control", "result")):
                return self._woken(agent, thread, mail)
        self._keep_waiting(agent, thread)
        raise Refused("no_matching_work", reason="thread_closed" if thread.status in CLOSED else "timeout")

    def ask(self, agent, thread, lease_token, summary, timeout_seconds):
        self._require_lease(agent, thread, lease_token)
        question = thread.lease.question
        if question and question.summary == summary:
            ending = [
                mail
                for mail in thread.after(question)
                if mail.sender != agent
                and (mail.answers is question or (mail.is_instruction and mail.to == agent))
            ]
            answers = [mail for mail in ending if mail.kind == "answer"]
            if found := answers[-1:] or [mail for mail in ending if mail in thread.unread(agent)]:
                if answers and thread.status == "blocked":
                    self._resume(thread)
                elif thread.status != "blocked":
                    self._renew(thread)
                return self._woken(agent, thread, found[0])
            if thread.status != "blocked":
                self._block(thread)
                thread.open_questions.append(question)
            self._keep_waiting(agent, thread)
        else:
            self.update(agent, thread, lease_token, "blocked", summary)
        raise Refused("no_matching_work", reason="timeout")

    def wait(self, agent, timeout_seconds, thread=None, run=None):
        tasks = thread or [task for task in self.tasks if task.run == run]
        if not tasks:
            raise Refused("not_found")
        if any(task.is_lost for task in tasks):
            raise Refused("work_failed")
        if all(task.status == "done" for task in tasks):
            return {"thread_set": set(tasks)}
        upstream = [
            each for each in self.tasks if any(t.status == "pending" and t.depends_on(each) for t in tasks)
        ]
        needed = [*tasks, *upstream]
        needed += [
            each for each in self.tasks if any(self.passed_over(t) and each.is_in_way_of(t) for t in needed)
        ]
        asked = any(mail.to == agent != mail.sender for task in needed for mail in task.open_questions)
        to_review = any(
            task.step == "review" and self.due(task) and task.assignee == agent for task in needed
        )
        raise Refused(
            "no_matching_work", reason="question" if asked else "review" if to_review else "timeout"
        )

    def status(self, agent):
        return {
            "counts": Counter(task.status for task in self.tasks),
            "unread": sum(len(task.unread(agent)) for task in self.tasks),
            "holding": {task for task in self.tasks if task.holder == agent},
        }

    def search(self, agent, text):
        found = [mail for task in self.tasks for mail in task.mail if mail.summary == text]
        return {"includes": found}
