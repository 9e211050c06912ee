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
- If a message above names an artifact, save it with: `inbox artifact ID --output FILE`
- If you cannot do all of it, do not hand in a part, but give up: `inbox fail --summary "why"`"""
_VERDICT = """\
End with one verdict. Without one nothing is approved, and the review is tried again.

- `inbox approve --thread {id} --summary "..."`
- `inbox reject --thread {id} --summary "what must change"`, with details in `--body`
- `inbox escalate --thread {id} --summary "why"`, if only the task's creator can decide

See the changes with `inbox diff --thread {id}`. Do not edit or commit: the author makes the changes."""
_SPLIT = """\
- If it is too large for one session, split it before you edit, and then stop. Up to {parts} parts are done \
by others, without your edits: `echo '{{tasks: [{{key: a, summary: "...", body: "..."}}, {{key: b, summary: \
"...", depends_on: [a]}}]}}' | inbox split -`"""
_PLAN = """\
You plan this goal, and others carry it out. Read the repository, and change nothing: your folder is thrown \
away. If only the person can settle something that shapes the plan, ask: `inbox ask --summary "..."`. If \
that times out, just stop: you are started again with the answer.

Write the criteria first. Each is one thing that can be observed by running the merged code, and together \
they cover the whole goal and no more. Then write as few tasks as will do, at most 50. Each is a whole \
piece of work with its own tests, for a fresh session that knows only the goal, the criteria and that task. \
Each must leave the check passing. Hand the plan in like this, mend it if it is refused, and then stop:

```sh
inbox split - <<'PLAN'
criteria:
  - "`till refund 7` prints the amount, and a second refund of sale 7 exits 1"
context: What every task should know. Optional.
tasks:
  - key: refunds
    summary: "Add refunds to the till"   # the subject of its commit
    body: |
      What to build, the names that other tasks rely on, and the tests to add.
    depends_on: []                       # keys of the tasks that must be merged first
    paths: ["till/**", "tests/**"]       # all that it will touch; tasks that overlap take turns
    check: "pytest tests/test_refund.py" # optional: fails now, and passes once the task is done
PLAN
```"""
_VERIFY = """\
You verify the finished run. Your folder is a throwaway clone of the merged code. Try it against the goal as \
the person worded it, and against each criterion. Run it as a user would: neither the tasks' results nor \
their own tests are proof. Judge only what was asked for, and mend nothing.

End with one verdict, or the run is not verified. Its body has a line for every criterion, by number: `met` \
or `unmet`, then what you ran and what you saw. If only work that was withdrawn would meet one, write \
`withdrawn`.

```sh
inbox reject --summary "what is missing" --body-file - <<'EVIDENCE'
1. met: ran ..., which printed ...
2. unmet: ran ..., which printed ... instead of ...
EVIDENCE
```

If the goal and every criterion are met, run `inbox approve --summary "what works"` with such a body. \
A rejection is all that the agent who mends it is told, so say how to reproduce each fault."""
_TESTS = """\
The tests that existed before your change judge it too. If you remove, skip or weaken one, or change how the \
tests are run, the work is held for review. So if a test looks wrong, ask. Each task must leave the check \
passing: a task that only writes tests marks the ones that cannot pass yet as expected failures (not \
strict ones), and the task that makes them pass takes the marks off."""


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
    if around.role in ("plan", "verify"):
        yield from (f"The project's check is {each}." for each in checks)
        yield _PLAN if around.role == "plan" else _VERIFY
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
            "not, and become one commit. A new file that git ignores counts only if you `git add -f` it. "
            "Remove what does not belong, and do not push."
        )
    if thread.land:
        yield (
            f"The work will be merged into {line(thread.land)} for you. If nothing needs to change, "
            'say so with `inbox done --no-changes --summary "why"`.'
        )
    if checks:
        yield f"Afterwards {'these checks' if checks[1:] else 'this check'} must pass: {' and '.join(checks)}"
    if not is_resumed:
        yield from [_TESTS] if checks and (thread.land or (around.run_check and situation.keeps_work)) else []
        split = f"\n{_SPLIT.format(parts=around.parts_left)}" if around.parts_left and thread.run_id else ""
        yield _COMMANDS.format(id=thread.thread_id) + split
