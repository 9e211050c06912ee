"""Sees a plan through: checks the set-up, applies the plan, starts the crew, and knows when it is over."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol, TypeVar

from inbox._api.inbox import Inbox
from inbox._api.records import Progress
from inbox._api.session import Session
from inbox._crew.land.lander import Lander
from inbox._crew.notify.destinations import Destination
from inbox._crew.notify.notifier import Notifier
from inbox._crew.old_config import Config
from inbox._crew.patience import Patience
from inbox._crew.run import preflight, telling
from inbox._crew.run.crew import Crew, Demand
from inbox._crew.run.names import Names
from inbox._crew.run.planning import RunPlan
from inbox._crew.run.waits import Wait, Waits
from inbox._crew.work.runner import Runner
from inbox._errors import InboxError, NoInbox, NoMatchingWork
from inbox._model import HELD
from inbox._results import PlanResult
from inbox._text.answers import warning_text
from inbox._text.records import thread_name
from inbox._text.safe import line

T = TypeVar("T")

# A runner's own state wakes nobody, so it is looked at this often.
_LOOK_SECONDS = 1.0
# However many events there are, it takes no more snapshots than this allows.
_REST_SECONDS = 0.1
_MOST_EVENTS = 1000
_PARTING_SECONDS = 3


class Screen(Protocol):
    """Where a run shows itself. Only `confirm` may hold it up. All text is safe to print."""

    def say(self, text: str) -> None: ...
    def show(self, run: str, progress: Progress, waits: list[Wait]) -> None: ...
    def confirm(self, question: str, stop: threading.Event) -> bool: ...


class Run:
    """Works in its own thread. It ends with the `reason` `done`, `stuck`, `budget`, `outage` or `stopped`."""

    def __init__(self, inbox: Inbox, flags: Mapping[str, Any], config: Config, screen: Screen) -> None:
        """Reads the plan and the flags, and changes nothing. Raises `InvalidInput` if they are wrong."""
        assert inbox.agent is not None
        self._inbox, self._screen, self._say = inbox, screen, screen.say
        self._session, self._watcher = Session(inbox), Session(inbox)
        self._patience = Patience(screen.say)
        self._stopping = self._patience.stopping
        flags = config.fill(dict(flags), ["branch"], screen.say)
        self._plan, self._worktrees_in = RunPlan(inbox, flags), flags.get("worktrees_in")
        self.name, self.preview = self._plan.run, self._plan.apply(dry_run=True)
        try:
            groups = self._session.run_progress(self.name).groups
        except NoInbox:
            groups = []
        self._has_begun, added = bool(groups), set(self.preview.added)
        self._demand = Demand.of(groups, [each for each in self.preview.threads if each.key in added])
        from_file: list[str] = []
        self.crew = Crew(self._demand, flags, config, self._plan.own_pool, inbox.agent, from_file.append)
        for each in dict.fromkeys(from_file):
            self._say(line(each))
        self._runners: list[Runner] = []
        self._landers: list[Lander] = []
        self._keys: dict[str, str | None] = {}
        self.destinations: Sequence[Destination] = ()
        # Ends each command that is offered to the person.
        self.as_person = ""
        self.reason = "stopped"
        self.is_applied = False
        self.fault: Exception | None = None

    @property
    def _members(self) -> list[Runner | Lander]:
        return [*self._runners, *self._landers]

    def start(self, on_end: Callable[[], None]) -> None:
        threading.Thread(target=self._run, args=[on_end], daemon=True).start()

    def stop(self) -> None:
        """End the commands and hand their threads back. Safe from any thread."""
        self._stopping.set()
        self._watcher.close()

    def hurry(self) -> None:
        self._patience.hurry.set()
        self.stop()
        for member in self._members:
            member.hurry()

    def _run(self, on_end: Callable[[], None]) -> None:
        try:
            with ExitStack() as stack:
                self._see_through(stack)
        except Exception as error:
            if not (isinstance(error, InboxError) and self._stopping.is_set()):
                self.fault = error
        finally:
            self.fault = self.fault or next((each.fault for each in self._members if each.fault), None)
            on_end()

    def _is_set_up(self) -> bool:
        preflight.require_agents(self.crew, self._stopping.is_set)
        for base, outcome in preflight.base_checks(self.crew, self._say, self._stopping.is_set):
            if not (outcome.ok or outcome.stopped):
                self._say(telling.red_base(base, outcome, lands=bool(self.crew.landers)))
                # A run that carries on was agreed to when it began.
                if self.preview.added and not self._screen.confirm("Start all the same?", self._stopping):
                    return False
        return not self._stopping.is_set()

    def _see_through(self, stack: ExitStack) -> None:
        preflight.require_rights(self._inbox)
        names = Names(self.crew, self._plan.own_pool, self._worktrees_in, stack)
        if names.has_twin:
            self._say(f"warning: {line(self.name)} is already being run here; the two share its tasks")
        # Before the check of the base, during which the leases would lapse.
        asking = self._session.take_over(names.made) if self._has_begun else []
        if not self._is_set_up():
            return
        self._session.init()
        # Each of these may still refuse, so the plan is applied afterwards.
        self._runners = [
            Runner(self._inbox, post.settings, self._say, name)
            for post, name in zip(self.crew.posts, names.runners, strict=True)
        ]
        self._landers = [
            Lander(self._inbox, settings, self._say, name)
            for settings, name in zip(self.crew.landers, names.landers, strict=True)
        ]
        if self.destinations:
            notifier = Notifier(self._inbox, self.destinations, self._say, run=self.name)
            notifier.start()
            stack.callback(self._finish_notifying, notifier)
        self._announce(self._plan.apply())
        self.is_applied = True
        cursor = self._session.run_progress(self.name).last_event_id
        waits = Waits(self.name, self.crew, {*names.runners, *names.landers}, self.as_person)
        stack.callback(self._dismiss)
        for member in self._members:
            member.start()
        while not self._stopping.wait(_REST_SECONDS):
            progress = self._call(lambda: self._session.run_progress(self.name))
            found = waits.of(progress)
            if not {each.asks_on for each in found}.issuperset(asking):
                asking = self._call(partial(self._session.take_over, names.made, asking))
            # What happened comes before the waits that it led to.
            cursor = self._tell_events(cursor, 0)
            self._screen.show(self.name, progress, found)
            reason = self._ending(progress)
            if reason:
                self.reason = reason
                return
            if progress.live and cursor <= progress.last_event_id:
                cursor = self._tell_events(cursor, _LOOK_SECONDS)

    def _call(self, call: Callable[[], T]) -> T:
        return self._patience.call(call, lambda: not self._stopping.is_set())

    def _announce(self, applied: PlanResult) -> None:
        self._keys = {each.thread_id: each.key for each in applied.threads}
        for warning in applied.warnings:
            self._say(warning_text(warning.to_dict()))
        for each in telling.opening(applied, self.crew):
            self._say(each)

    def _tell_events(self, cursor: int, seconds: float) -> int:
        """Waits for events, and tells those that the crew's own lines leave out."""
        try:
            batch = self._call(
                lambda: self._watcher.watch(
                    after_event=cursor, run=self.name, all=True, limit=_MOST_EVENTS, timeout_seconds=seconds
                )
            )
        except NoMatchingWork:
            return cursor
        names = {member.name for member in self._members}
        for event in batch.events:
            if event.thread_id and (words := telling.event_words(event, names)):
                self._say(f"{self._thread_name(event.thread_id)} {words}")
        return batch.next_event_id

    def _thread_name(self, thread_id: str) -> str:
        return thread_name({"thread_id": thread_id, "key": self._keys.get(thread_id)})

    def _ending(self, progress: Progress) -> str | None:
        live = progress.live
        # An agent whose thread has moved on has yet to report what it used.
        is_working = any(runner.is_working_for(self.name) for runner in self._runners)
        if not (live or is_working):
            return "done" if progress.counts["done"] == sum(progress.counts.values()) else "stuck"
        for member in self._members:
            if member.wait(0) and member.reason != "dismissed":
                return member.reason
        spent = {
            queue
            for post, runner in zip(self.crew.posts, self._runners, strict=True)
            if runner.has_spent_budget
            for queue in post.queues
        }
        paused = {pause.name for pause in progress.pauses if pause.scope == "branch"}
        is_moving = any(
            group.land not in paused
            if group.step == "land"
            else group.stage in HELD and group.stage != "blocked"
            for group in live
        )
        if not (is_moving or is_working) and any(group.queue in spent for group in live):
            return "budget"
        return None

    def _dismiss(self) -> None:
        for member in self._members:
            member.stop()
        for member in self._members:
            member.wait()

    def _finish_notifying(self, notifier: Notifier) -> None:
        for problem in notifier.finish(_PARTING_SECONDS) if self._stopping.is_set() else notifier.finish():
            self._say(f"cannot notify {problem}")
