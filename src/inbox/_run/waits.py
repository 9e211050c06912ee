"""What a run waits for that none of its own runners and landers will bring about."""

from __future__ import annotations

from typing import NamedTuple

from inbox._api.run import Progress
from inbox._model import HELD, Attention
from inbox._run.crew import Crew
from inbox._text.records import counted
from inbox._text.safe import line
from inbox._wording import shell_word

_SUMMARY_BYTES = 300


class Wait(NamedTuple):
    """`what` completes "waiting for". `id` tells a new wait from one that was already announced."""

    id: str
    what: str
    remedy: str = ""
    is_asking: bool = False


def is_for_a_person(item: Attention, progress: Progress, crew: Crew) -> bool:
    """False for a review that one of the run's own reviewers will take."""
    pool = progress.review_pools.get(item.thread_id)
    return not (pool and crew.serves(f"pool:{pool}", "review"))


def waits(progress: Progress, crew: Crew, run: str, as_person: str) -> list[Wait]:
    """`as_person` ends each command that is offered, to give it the person's name."""
    found = [
        _asking(each, run, as_person) for each in progress.asking if is_for_a_person(each, progress, crew)
    ]
    live = [group for group in progress.groups if group.stage != "stuck"]
    queues = {queue for group in live for queue in (group.work_queue, group.review_queue)}
    branches = {group.land for group in live}
    for pause in progress.pauses:
        is_ours = (
            pause.name in branches
            if pause.scope == "branch"
            else any({f"pool:{name}", f"agent:{name}"} & queues for name in pause.name.split(","))
        )
        if is_ours and pause.reason != "budget":
            what = pause.name if pause.scope == "branch" else f"the {pause.scope} {pause.name}"
            remedy = (
                f"inbox resume --pool {shell_word(pause.name)}{as_person}" if pause.scope == "pool" else ""
            )
            found.append(
                Wait(
                    f"{pause.name} {pause.reason} {pause.since}",
                    line(f"{what}: {pause.summary}"),
                    line(remedy),
                )
            )
    served = {settings.branch for settings in crew.landers}
    for group in live:
        if group.step == "land" and group.stage == "ready" and group.land not in served:
            remedy = f"inbox land --branch {shell_word(group.land or '')}"
            found.append(Wait(remedy, line(f"a lander of {group.land}"), line(remedy)))
        elif group.step == "work" and group.stage == "ready" and not crew.serves(group.queue, "work"):
            kind, _, name = group.queue.partition(":")
            whom = f"a worker of the pool {name}" if kind == "pool" else name
            remedy = f"inbox work --{kind} {shell_word(name)} --with AGENT"
            found.append(Wait(group.queue, line(f"{whom}, for which this run has no agent"), line(remedy)))
    if (
        live
        and not found
        and not any(group.stage in ("ready", *HELD) for group in live)
        and not progress.has_timer
    ):
        tasks = counted(sum(group.count for group in live), "task")
        remedy = f"inbox list --run {shell_word(run)} --graph"
        found.append(Wait("outside", f"threads outside this run, which hold up {tasks}", line(remedy)))
    return list({each.id: each for each in found}.values())


def _asking(item: Attention, run: str, as_person: str) -> Wait:
    name = line(item.key or item.thread_id, 64)
    thread = line(shell_word(f"{run}/{item.key}")) if item.key else item.thread_id
    summary = line(item.summary, _SUMMARY_BYTES)
    if item.reason == "question":
        what, remedy = f"an answer to {name}: {summary}", f'inbox reply {thread} "..."{as_person}'
    else:
        by = f" by {line(item.to_agent)}" if item.to_agent else ""
        what = f"a review of {name}{by}: {summary}"
        verdicts = f'inbox approve {thread}{as_person} or inbox reject {thread} "..."{as_person}'
        remedy = f"inbox diff {thread}, then {verdicts}"
    return Wait(f"{item.message_id} {item.to_agent}", what, remedy, is_asking=True)
