"""The end of a brief: how the work is judged, and how to respond."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from inbox._api.records import Outline
from inbox._text.safe import line

_COMMANDS = """\
- Ask and wait for the answer: `inbox ask --summary "..."`. If it times out, just stop: you are started \
again with the answer.
- Report progress: `inbox update --status in_progress --summary "..."`
- See new instructions: `inbox show --thread {id} --unread --mark-read`
- Save an artifact named above: `inbox artifact ID --output FILE`
- If you cannot do all of it, do not hand in a part, but give up: `inbox fail --summary "why"`"""
_VERDICT = """\
End with one verdict. Without one nothing is approved, and the review is tried again.

- `inbox approve --thread {id} --summary "..."`
- `inbox reject --thread {id} --summary "what must change"`, with details in `--body`
- `inbox escalate --thread {id} --summary "why"`, if only the task's creator can decide

See the changes with `inbox diff --thread {id}`. Do not edit or commit: the author makes the changes."""
_TESTS = """\
The tests that existed before your change judge it too. If you remove, skip or weaken one, or change how the \
tests are run, the work is held for review. So if a test looks wrong, ask. Each task must leave the check \
passing: a task that only writes tests marks the ones that cannot pass yet as expected failures, and the \
task that makes them pass takes the marks off."""


@dataclass(frozen=True)
class Situation:
    """What the brief says of the runner's own set-up."""

    is_agent: bool = False
    in_clone: bool = False
    keeps_work: bool = False
    check: str | None = None
    notes: list[str] = field(default_factory=list)


def how_to_respond(outline: Outline, situation: Situation, is_resumed: bool) -> Iterator[str]:
    thread, around = outline.thread, outline.surroundings
    checks = [
        f"`{line(each)}`"
        for each in dict.fromkeys((situation.check or around.run_check, around.check))
        if each
    ]
    if thread.step == "review":
        if situation.in_clone:
            yield f"Your folder is a checkout of the commit under review, {(thread.commit or '')[:12]}."
        yield _VERDICT.format(id=thread.thread_id)
        return
    result = "Your final message" if situation.is_agent else "What you print on stdout"
    ending = "ending your turn" if situation.is_agent else "exit 0"
    effect = "hands the work in" if thread.round else "closes the thread"
    yield (
        f"{result} is the result, and {ending} {effect}. Say in it what you built, and what you did not. "
        "You need no `inbox claim` or `done`."
    )
    if situation.keeps_work:
        yield (
            "You are in a git clone of your own. The files that you leave there are your work, committed or "
            "not, and become one commit. Remove what does not belong in it, and do not push."
        )
    if thread.land:
        yield (
            f"The work will be merged into {line(thread.land)} for you. If nothing needs to change, "
            'say so with `inbox done --no-changes --summary "why"`.'
        )
    if checks:
        yield f"Afterwards {'these checks' if checks[1:] else 'this check'} must pass: {' and '.join(checks)}"
    if not is_resumed:
        yield from [_TESTS] if checks and thread.land else []
        yield _COMMANDS.format(id=thread.thread_id)
