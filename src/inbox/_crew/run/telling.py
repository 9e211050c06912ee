"""A run's own lines, beside those of its runners and landers. All are safe to print."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator

from inbox._api.records import Progress
from inbox._crew.run.crew import Crew
from inbox._exec.process import Finished
from inbox._model import HELD, SYSTEM, Event
from inbox._results import PlanResult
from inbox._text.records import counted
from inbox._text.safe import block, line
from inbox._text.usage import dollars, duration, tokens

_OUTPUT_LINES = 12
_SUMMARY_BYTES = 300
_TO_DO = {"work": "to do", "review": "to review", "land": "to land"}
# The crew has lines of its own for everything else that it does.
_OF_THE_CREW = ("progress",)
# A wait says these, or nobody needs them.
_UNTOLD = ("blocked", "ready", "notice", "review_wanted", "sent", "resumed", "landing")


def red_base(base: str, outcome: Finished, lands: bool) -> str:
    effect = (
        "Nothing lands until it is mended, or a change makes it pass"
        if lands
        else "Each task has to make it pass"
    )
    end = "\n".join(outcome.output.rstrip().split("\n")[-_OUTPUT_LINES:])
    head = line(f"warning: {base} is red before any work: the check fails ({outcome.cause}). {effect}.")
    return f"{head}\n{block(end)}".rstrip()


def opening(applied: PlanResult, crew: Crew) -> Iterator[str]:
    """What the plan added, and who will do it."""
    old = len(applied.threads) - len(applied.added)
    facts = [
        counted(len(applied.added), "new task") if applied.added or not old else "",
        f"carrying on with {counted(old, 'task')}" if old else "",
        f"left out {applied.finished} finished" if applied.finished else "",
        f"skipped {applied.skipped} (deferred, or not tasks)" if applied.skipped else "",
    ]
    yield line(f"run {applied.run_id}: {', '.join(filter(None, facts))}")
    yield from crew_lines(crew)


def crew_lines(crew: Crew) -> Iterator[str]:
    for post in crew.posts:
        settings = post.settings
        who = line(settings.agent or shlex.join(settings.command), 100)
        whom = f"as {post.name}" if post.name else f"for {', '.join(settings.pools)}"
        where = "" if settings.worktree else ", in this folder"
        verb = "works" if post.step == "work" else "reviews"
        yield line(f"{who} {verb} {whom}, {settings.concurrency} at a time{where}")
        if settings.agent and settings.concurrency > 1 and not settings.worktree:
            yield "warning: the agents share this folder. To part them, add --land BRANCH or --worktree."
    for lander in crew.landers:
        after = f"once `{lander.check}` passes" if lander.check else "without a check"
        yield line(f"changes land on {lander.branch}{f' at {lander.push}' if lander.push else ''} {after}")


def event_words(event: Event, crew_names: set[str]) -> str | None:
    """None for an event that another line tells."""
    if event.type in _UNTOLD or (event.agent in crew_names and event.type not in _OF_THE_CREW):
        return None
    by = "" if event.agent in (*crew_names, SYSTEM) else f" by {line(event.agent)}"
    return f"{event.type.replace('_', ' ')}{by}: {line(event.summary, _SUMMARY_BYTES)}"


def progress_facts(progress: Progress, seconds: float | None = None) -> list[str]:
    """How many threads are done, what those that nobody holds wait for, the time taken and the usage."""
    counts = progress.counts
    tally = Counter({each: counts[each] for each in ("failed", "cancelled")})
    for group in progress.groups:
        if group.stage not in HELD:
            tally["cannot start" if group.stage == "stuck" else _TO_DO[group.step]] += group.count
    facts = [f"{counts['done']} of {sum(counts.values())} done"]
    facts += [f"{count} {what}" for what, count in sorted(tally.items()) if count]
    facts += [] if seconds is None else [duration(seconds)]
    usage = progress.usage.to_dict()
    facts += [f"{tokens(usage):,} tokens"] if tokens(usage) else []
    return facts + ([] if usage["cost_usd"] is None else [dollars(usage["cost_usd"])])
