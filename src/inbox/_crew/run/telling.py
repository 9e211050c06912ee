"""A run's own lines, beside those of its runners and landers."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from inbox._api.records import LandedCommit, Progress
from inbox._crew.events import News, Tone
from inbox._crew.run.posts import Posts
from inbox._crew.settings import Settings
from inbox._model import HELD, SYSTEM, Event
from inbox._results import Check, PlanResult
from inbox._text.records import counted
from inbox._text.safe import line
from inbox._text.usage import dollars, duration, tokens

_OUTPUT_LINES = 12
_SUMMARY_BYTES = 300
_TO_DO = {"work": "to do", "review": "to review", "land": "to land"}
# The crew has lines of its own for everything else that it does.
_OF_THE_CREW = ("progress", "met", "unmet")
# A wait says these, or nobody needs them.
_UNTOLD = ("blocked", "ready", "notice", "review_wanted", "sent", "resumed", "landing", "merged", "withdrawn")
_TONES = {
    **dict.fromkeys(("done", "approved", "met"), Tone.GOOD),
    **dict.fromkeys(("failed", "rejected", "unmet", "expired", "cannot_start", "cancelled"), Tone.BAD),
}


def last_lines(output: str) -> str:
    return "\n".join(output.rstrip().split("\n")[-_OUTPUT_LINES:])


def red_base(base: str, check: Check, lands: bool) -> News:
    effect = (
        "Nothing lands until it is mended, or a change makes it pass"
        if lands
        else "Each task has to make it pass"
    )
    return News(
        f"{base} is red before any work: the check fails ({check.cause}). {effect}.",
        Tone.WARNING,
        output=last_lines(check.output or ""),
    )


def opening(applied: PlanResult, goal: str | None) -> str:
    """What the plan added."""
    if goal:
        return (
            f"run {applied.run_id}: {'planning' if applied.added else 'carrying on with'} {line(goal, 200)}"
        )
    old = len(applied.threads) - len(applied.added)
    facts = [
        counted(len(applied.added), "new task") if applied.added or not old else "",
        f"carrying on with {counted(old, 'task')}" if old else "",
        f"left out {applied.finished} finished" if applied.finished else "",
        f"left out {applied.landed} that the branch already has" if applied.landed else "",
        f"skipped {applied.skipped} (deferred, or not tasks)" if applied.skipped else "",
    ]
    return f"run {applied.run_id}: {', '.join(filter(None, facts))}"


def crew_lines(posts: Posts, settings: Settings) -> Iterator[str]:
    """Who will do it."""
    for post in (each for each in posts.runners if not each.is_judge):
        own = post.settings
        who = line(own.worker.preset or shlex.join(own.worker.command), 100)
        is_usual = len([each for each in posts.runners if each.step == post.step and not each.is_judge]) == 1
        whom = f" as {post.name}" if post.name else "" if is_usual else f" for {', '.join(own.pools)}"
        where = "" if own.worktree else ", in this folder"
        yield (
            f"{who} {'works' if post.step == 'work' else 'reviews'}{whom}, {own.concurrency} at a time{where}"
        )
    if settings.worktree and not posts.branches:
        what = "merged" if settings.check else "checked or merged"
        yield f"nothing is {what}: each task leaves a branch. To have it merged, pass --land BRANCH"
    for branch in posts.branches:
        after = f"once `{settings.check.command}` passes" if settings.check else "without a check"
        yield f"changes land on {branch}{f' at {settings.push}' if settings.push else ''} {after}"


def already_done(landings: Sequence[LandedCommit]) -> str:
    branches = ", ".join(dict.fromkeys(each.branch for each in landings))
    return f"nothing is left to do{f': its work has landed on {branches}' if branches else ''}"


def of_event(event: Event, crew_names: set[str]) -> News | None:
    """None for an event that another line tells."""
    if event.type in _UNTOLD or (event.agent in crew_names and event.type not in _OF_THE_CREW):
        return None
    by = "" if event.agent in (*crew_names, SYSTEM) else f" by {event.agent}"
    text = f"{event.type.replace('_', ' ')}{by}: {line(event.summary, _SUMMARY_BYTES)}"
    # Its summary begins with those words.
    text = line(event.summary, _SUMMARY_BYTES) if event.type == "cannot_start" else text
    return News(text, _TONES.get(event.type, Tone.NOTE))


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
