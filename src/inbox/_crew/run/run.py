"""Sees a plan through: checks the set-up, applies the plan, starts the crew, and knows when it is over."""

from __future__ import annotations

import hashlib
import platform
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from inbox._api.inbox import Inbox
from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._crew.check import Interrupted
from inbox._crew.events import Label, News, Tell, Tone, Wait
from inbox._crew.finisher import Finisher, Step, next_step
from inbox._crew.forge.terms import require_one_way
from inbox._crew.forge.tokens import take_tokens
from inbox._crew.land.lander import Lander
from inbox._crew.lease import Lease
from inbox._crew.notify.destinations import Destination
from inbox._crew.notify.notifier import Notifier
from inbox._crew.run import preflight, telling
from inbox._crew.run.ending import ending
from inbox._crew.run.landed import LandedWork
from inbox._crew.run.planning import RunPlan
from inbox._crew.run.posts import NoAgent, Posts
from inbox._crew.run.proposal import Proposal, propose
from inbox._crew.run.rechecking import Recheck
from inbox._crew.run.verifying import Verification
from inbox._crew.run.waits import Waits
from inbox._crew.service import Service
from inbox._crew.settings import Shell, settings_from
from inbox._crew.site import Site
from inbox._crew.work.runner import Runner
from inbox._errors import InboxError, InvalidInput, NoMatchingWork
from inbox._git.files import checkout_root
from inbox._input.config import Config
from inbox._model import CLOSED
from inbox._results import PlanResult
from inbox._text.graph import proposal_text, proposed_plan
from inbox._wording import option

if TYPE_CHECKING:
    from inbox._crew.forge.request import PullRequest

# A runner's own state wakes nobody, so it is looked at this often.
_LOOK_SECONDS = 1.0
# However many events there are, it takes no more snapshots than this allows.
_REST_SECONDS = 0.1
_MOST_EVENTS = 1000
_LAST_NOTICE_SECONDS = 20


class Screen(Protocol):
    """Where a run shows itself. Only `confirm` may hold it up."""

    def tell(self, news: News) -> None: ...
    def show(self, run: str, progress: Progress, waits: list[Wait]) -> None: ...
    def confirm(self, question: str, stop: threading.Event) -> bool: ...


class Run(Service):
    """It ends with the `reason` `done`, or with another of the rules' `ENDINGS`."""

    def __init__(
        self,
        inbox: Inbox,
        flags: Mapping[str, Any],
        config: Config,
        screen: Screen,
        agree: Callable[[Proposal], None],
    ) -> None:
        """Reads the plan and the flags, and changes nothing. Raises `InvalidInput` if they are wrong.

        `agree` raises it too, unless the settings that are proposed for those that it lacks may be used.
        """
        super().__init__(screen.tell)
        self._session, self._watcher, self._screen = Session(inbox), Session(inbox), screen
        self._flags, self._plan = flags, RunPlan(self._session, flags)
        self.name, from_file = self._plan.run, list[News]()
        lack = self._arrange(config, from_file.append)
        if (lack or self._plan.goal) and (
            proposal := propose(config, self.settings, flags, bool(lack), bool(self._plan.goal))
        ):
            agree(proposal)
            lack = self._arrange(proposal.config, lambda news: None)
        if lack:
            raise lack
        if self.posts.branches and not (self.settings.check or flags.get("no_check")):
            hint = f"Pass {option('check', 'COMMAND')}, or {option('no_check')} to land changes untested."
            raise InvalidInput("the tasks land, and there is no check to run", hint)
        # Before any agent, check or hook can inherit them.
        self._tokens = take_tokens() if self._terms.base else {}
        for each in dict.fromkeys(from_file):
            self.tell(each)
        self._runners: list[Runner] = []
        self._landers: list[Lander] = []
        pool = None if flags.get("no_verify") else self.posts.pool_for_fixes
        self._verification = Verification(self, self._session, self.name, pool, self.posts)
        self._request: PullRequest | None = None
        self._keys: dict[str, str | None] = {}
        self.destinations: Sequence[Destination] = ()
        # The command line that carries on, for `status` to show.
        self.command: str | None = None
        self.is_applied = False
        # Whether the screen's own prompt shows a plan that waits for review.
        self.has_prompts = False

    def _arrange(self, config: Config, tell: Tell) -> NoAgent | None:
        """Work out the terms, the settings and the crew. A missing agent is returned, not raised."""
        flags, person = self._flags, self._session.agent
        assert person is not None
        given = settings_from({**flags, "pool": None}, config, tell)
        self._plan.set_terms(given)
        self.preview = self._plan.apply(dry_run=True)
        terms, routes = vars(self.preview).pop("terms"), vars(self.preview).pop("routes")
        require_one_way(terms, routes)
        self._terms = terms
        self.settings = replace(
            given,
            worktree=given.worktree or checkout_root(given.folder) is not None,
            branch=terms.land,
            push=terms.push,
            check=given.check or (Shell(terms.check) if terms.check else None),
        )
        try:
            self.posts = Posts(self.settings, terms, routes, flags.get("review_with"), person, tell)
        except NoAgent as lack:
            return lack
        return None

    @property
    def _members(self) -> list[Runner | Lander]:
        return [*self._runners, *self._landers]

    def _wake(self) -> None:
        self._watcher.close()
        for member in self._members if self.hurrying.is_set() else ():
            member.hurry()

    def _serve(self) -> None:
        try:
            with ExitStack() as stack, suppress(Interrupted):
                self._see_through(stack)
        finally:
            self.fault = self.fault or next((each.fault for each in self._members if each.fault), None)

    def _see_through(self, stack: ExitStack) -> None:
        session, settings = self._session, self.settings
        preflight.require_rights(session)
        site = Site(settings, session.db, self.tell) if settings.worktree or self.posts.branches else None
        if site and self._terms.base and not self._prepare_request(site, stack):
            self.reason, self.is_applied = "done", True
            return self._mark_ended()
        made = self._gather(site, stack)
        # Before the check of the base, during which the leases would lapse.
        asking = session.take_over(made)
        trial = preflight.Preflight(self, session, settings, self.name)
        is_over = self._is_over()
        if landed := LandedWork(self, session, self.name, site) if site else None:
            landed.require(landed.finished())
        if not (is_over or self._is_set_up(trial, site)) or self.stopping.is_set():
            return None
        if self.destinations:
            notifier = Notifier(session, self.destinations, self.tell, run=self.name)
            notifier.start()
            stack.callback(self._finish_notifying, notifier)
        if site and settings.branch:
            self._plan.keywords.update(site.settled_tasks(settings.branch, self.name))
        self._announce(self._plan.apply(), is_over)
        self.is_applied = True
        if self._flags.get("no_verify"):
            self._verification.pursue()  # which calls off a verifier that an earlier start left
        progress = session.run_progress(self.name)
        cursor = progress.last_event_id
        for each in progress.asking:
            self._tell_plan(each.thread_id, each.message_id)
        pool = self.posts.pool_for_fixes
        recheck = Recheck(self, session, landed, pool, progress.has_ended_done) if landed else None
        stack.callback(self._mark_ended)
        keep = partial(session.mark_run, self.name, "running", settings.lease_seconds)
        keep(command=self.command)
        stack.enter_context(Lease(self, settings.lease_seconds, keep))
        stack.callback(self._dismiss)
        for member in self._members:
            member.start()
        finishers: list[Finisher] = [
            *filter(None, [trial, recheck, self._verification, self._request, landed])
        ]
        names = {member.name for member in self._members}
        waits = Waits(self.name, self.posts, names, session.agent, trial.outdated(progress.pauses))
        return self._watch(cursor, made, asking, finishers, waits)

    def _prepare_request(self, site: Site, stack: ExitStack) -> bool:
        """Returns whether there is anything left to do."""
        from inbox._crew.forge.request import open_request

        request = open_request(self, self._session, site, self.name, self._terms, self._tokens)
        self._request = stack.enter_context(request)
        if self._request.is_delivered(self.preview) and self._verification.pursue() == "done":
            return False
        self._request.require_right()
        self._request.make_branch()
        return True

    def _gather(self, site: Site | None, stack: ExitStack) -> list[str]:
        """Make the crew, and return the names that were made up for it.

        They follow from a lock that this process holds, so the same command gets them again after a kill,
        and whatever they hold at the start was left by the dead. Without such a lock they are random.
        """
        slot = (
            stack.enter_context(site.clones.slot(f"run-{self._plan.keywords['terms'].pool}"))
            if site
            else None
        )
        if slot and slot > 1:
            self.tell(News(f"{self.name} is already being run here; the two share its tasks", Tone.WARNING))
        seed = (
            (platform.node(), str(site.repository.root), self.name, slot) if site and slot else uuid.uuid4()
        )
        made: list[str] = []

        def name(role: str, serves: list[str]) -> str:
            made.append(f"{role}-{hashlib.sha256(repr((seed, role, serves)).encode()).hexdigest()[:6]}")
            return made[-1]

        for post in self.posts.runners:
            own = post.name or name("runner" if post.step == "work" else "reviewer", post.queues)
            self._runners.append(Runner(self._session, post.settings, self.tell, own, site))
            self._runners[-1].try_out(self.stopping.is_set)
        # Only now that the agents are known to start. A lander looks at its queue as it is made.
        self._session.init()
        for branch in self.posts.branches:
            assert site is not None
            settings = replace(self.settings, branch=branch)
            self._landers.append(
                Lander(self._session, settings, site, self.tell, name("lander", [branch]), self.name)
            )
        return made

    def _is_over(self) -> bool:
        """Whether it has ended as done, and no work is going to start."""
        threads, progress = self.preview.threads, self._session.run_progress(self.name)
        return progress.has_ended_done and not progress.live and all(x.status in CLOSED for x in threads)

    def _is_set_up(self, trial: preflight.Preflight, site: Site | None) -> bool:
        threads = self.preview.threads
        subjects = [each.subject for each in threads if each.status == "pending" and not self._plan.goal]
        branches = self.posts.branches
        for base, check in trial.in_clones(site, branches, subjects) if site else trial.in_this_folder():
            self.tell(telling.red_base(base, check, lands=bool(branches)))
            # A run that carries on was agreed to when it began.
            if self.preview.added and not self._screen.confirm("Start all the same?", self.stopping):
                return False
        return True

    def _announce(self, applied: PlanResult, is_over: bool) -> None:
        self._keys = {each.thread_id: each.key for each in applied.threads}
        for warning in applied.warnings:
            self.tell(News(warning.message, Tone.WARNING))
        self.tell(News(telling.opening(applied, self._plan.goal)))
        if is_over:
            self.tell(News(telling.already_done(self._session.finished_tasks(self.name).landings)))
        for each in () if is_over else telling.crew_lines(self.posts, self.settings):
            self.tell(News(each))

    def _watch(
        self, cursor: int, made: list[str], asking: list[str], finishers: list[Finisher], waits: Waits
    ) -> None:
        rested_at = 0.0
        while not self.stopping.wait(max(rested_at - time.monotonic(), 0)):
            rested_at = time.monotonic() + _REST_SECONDS
            # Before the snapshot and after it, since a job's last act may be to reopen its thread.
            was_working = self._is_working()
            progress = self.until_stopped(lambda: self._session.run_progress(self.name))
            found = waits.of(progress)
            if not {each.asks_on for each in found}.issuperset(asking):
                asking = self.until_stopped(partial(self._session.take_over, made, asking))
            # What happened comes before the waits that it led to.
            cursor = self._tell_events(cursor, 0)
            spent = {
                queue
                for post, runner in zip(self.posts.runners, self._runners, strict=True)
                if runner.has_spent_budget
                for queue in post.queues
            }
            step: Step = ending(progress, was_working or self._is_working(), spent, self._gone(progress))
            if isinstance(step, str) and not progress.live:
                step = next_step(finishers, progress, step)
            elif self._request and not step:
                step = self._request.meanwhile(progress)
            self._screen.show(self.name, progress, [*found, step] if isinstance(step, Wait) else found)
            if isinstance(step, str):
                self.reason = "unmet" if step == "budget" and progress.is_unmet else step
                return
            if (progress.live or step) and cursor <= progress.last_event_id:
                cursor = self._tell_events(cursor, _LOOK_SECONDS)

    def _gone(self, progress: Progress) -> list[str]:
        """Why members have ended. One that was dismissed is missed only once there is work for it again."""
        gone = [each.reason for each in self._members if each.wait(0) and each.reason != "dismissed"]
        ready = {group.queue for group in progress.live if group.stage == "ready"}
        for post, runner in zip(self.posts.runners, self._runners, strict=True):
            if runner.reason == "dismissed" and ready.intersection(post.queues):
                gone.append("stopped")
        return gone

    def _is_working(self) -> bool:
        return any(runner.is_working_for(self.name) for runner in self._runners)

    def _tell_events(self, cursor: int, seconds: float) -> int:
        """Waits for events, and tells those that the crew's own lines leave out."""
        try:
            batch = self.until_stopped(
                lambda: self._watcher.watch(
                    after_event=cursor, run=self.name, all=True, limit=_MOST_EVENTS, timeout_seconds=seconds
                )
            )
        except NoMatchingWork:
            return cursor
        names = {member.name for member in self._members}
        for event in batch.events:
            if event.thread_id and event.thread_id not in self._keys:
                with suppress(InboxError):
                    self._keys[event.thread_id] = self._session.show(event.thread_id, last=1).thread.key
            if event.thread_id and (
                event.type == "handed_in" or (event.type == "done" and self._flags.get("yes"))
            ):
                self._tell_plan(event.thread_id, event.message_id)
            if event.thread_id and (news := telling.of_event(event, names)):
                self.tell(replace(news, about=Label(event.thread_id, self._keys.get(event.thread_id))))
        return batch.next_event_id

    def _tell_plan(self, thread_id: str, message_id: str | None) -> None:
        """Shows a plan that a planner has handed in, if that is what the message is."""
        if self._plan.goal and (self._flags.get("yes") or not self.has_prompts):
            with suppress(InboxError):
                shown = self._session.show(thread_id, message=message_id)
                if plan := proposed_plan(shown.thread.to_dict(), shown.messages[0].to_dict()):
                    self.tell(News("proposes this", about=shown.thread, output=proposal_text(plan)))

    def _dismiss(self) -> None:
        for member in self._members:
            member.stop()
        for member in self._members:
            member.wait()

    def _mark_ended(self) -> None:
        with suppress(InboxError):  # it will be taken for killed instead
            self._session.mark_run(self.name, self.reason)

    def _finish_notifying(self, notifier: Notifier) -> None:
        if not self.stopping.is_set():
            notifier.parting_seconds = _LAST_NOTICE_SECONDS
        notifier.stop()
        while not notifier.wait(0.05):
            if self.hurrying.is_set():
                notifier.hurry()
        for problem in notifier.problems:
            self.tell(News(f"cannot notify {problem}", Tone.WARNING))
