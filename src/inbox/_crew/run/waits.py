"""What a run waits for that none of its own runners and landers will bring about."""

from __future__ import annotations

from collections.abc import Iterator

from inbox._api.records import Group, Progress
from inbox._crew.events import Wait
from inbox._crew.run.posts import Posts
from inbox._model import HELD
from inbox._results import Need, Pause
from inbox._text.records import counted
from inbox._text.safe import line
from inbox._wording import shell_word

_SUMMARY_BYTES = 300


class Waits:
    """`names` are those of the crew's members, and `person` is who started the run."""

    def __init__(
        self, run: str, posts: Posts, names: set[str], person: str | None, outdated: list[Pause]
    ) -> None:
        self._run, self._posts, self._names, self._person = run, posts, names, person
        self._outdated = outdated

    def of(self, progress: Progress) -> list[Wait]:
        """They are safe to print."""
        live = progress.live
        found = [
            *map(self._asking, self._for_people(progress)),
            *self._paused(progress, live),
            *self._unserved(live),
            *self._others(progress),
        ]
        if live and not (found or progress.has_timer or any(each.stage in ("ready", *HELD) for each in live)):
            tasks = counted(sum(group.count for group in live), "task")
            remedy = f"inbox list --run {shell_word(self._run)} --graph"
            found.append(Wait("outside", f"threads outside this run, which hold up {tasks}", remedy))
        safe = (each._replace(what=line(each.what), remedy=line(each.remedy)) for each in found)
        return list({each.id: each for each in safe}.values())

    def _for_people(self, progress: Progress) -> Iterator[Need]:
        for item in progress.asking:
            pool = progress.review_pools.get(item.thread_id)
            if not (pool and self._posts.serves(f"pool:{pool}", "review")):
                yield item

    def _asking(self, item: Need) -> Wait:
        name, summary = line(item.key or item.thread_id, 64), line(item.summary, _SUMMARY_BYTES)
        whose = f" by {item.to_agent}" if item.to_agent else ""
        what = f"an answer to {name}" if item.reason == "question" else f"a review of {name}{whose}"
        return Wait(f"{item.message_id} {item.to_agent}", f"{what}: {summary}", item.remedy, item.thread_id)

    def _paused(self, progress: Progress, live: list[Group]) -> Iterator[Wait]:
        queues = {queue for group in live for queue in (group.work_queue, group.review_queue)}
        for pause in progress.pauses:
            id, name = f"{pause.name} {pause.reason} {pause.since}", pause.name
            if pause.scope == "branch":
                if pause not in self._outdated and any(group.land == name for group in live):
                    yield Wait(id, f"{name}: {pause.summary}")
            elif pause.reason == "budget":
                continue  # that ends the run
            elif any(f"pool:{each}" in queues for each in name.split(",")):
                whom = "the agent" if pause.scope == "runner" else f"the pool {name}"
                yield Wait(id, f"{whom}: {pause.summary}", pause.remedy or "")
            elif f"agent:{name}" in queues:
                yield Wait(id, f"{name}: {pause.summary}")

    def _unserved(self, live: list[Group]) -> Iterator[Wait]:
        branches = self._posts.branches
        for group in (each for each in live if each.stage == "ready"):
            kind, _, name = group.queue.partition(":")
            if group.step == "land" and group.land and group.land not in branches:
                yield Wait(
                    group.queue, f"a lander of {group.land}", f"inbox land --branch {shell_word(group.land)}"
                )
            elif group.step == "work" and group.queue == f"agent:{self._person}":
                remedy = f"inbox --agent {shell_word(name)} claim"
                yield Wait(group.queue, f"you, to take {counted(group.count, 'task')}", remedy)
            elif group.step == "work" and not self._posts.serves(group.queue, "work"):
                whom = f"a worker of the pool {name}" if kind == "pool" else name
                remedy = f"inbox work --{kind} {shell_word(name)} --with AGENT"
                yield Wait(group.queue, f"{whom}, for which this run has no agent", remedy)

    def _others(self, progress: Progress) -> Iterator[Wait]:
        for thread in progress.held:
            if (holder := thread.assigned_to) not in self._names and thread.status != "blocked":
                name = line(thread.key or thread.thread_id, 64)
                yield Wait(f"held by {holder}", f"{holder}, who holds {name}")
        for other in progress.path_holders:
            what = f"{other}, which is no part of this run and holds paths that a task needs"
            yield Wait(other, what, f"inbox show {other}")
