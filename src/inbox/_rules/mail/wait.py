"""`wait`: until a set of threads is done, or until that cannot happen without the caller."""

from __future__ import annotations

from inbox._core.dependencies import downstream, stuck_hint, why_stuck
from inbox._core.transitions import require_run
from inbox._core.view import marks
from inbox._core.wait import Wait
from inbox._errors import InvalidInput, WorkFailed
from inbox._input import values
from inbox._model import DEFAULT_TIMEOUT_SECONDS, HELD, plain
from inbox._results import FinishedThread, WaitResult
from inbox._wording import TEXT, command, option, phrase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._errors import NoMatchingWork
    from inbox._input.values import Many

_FAILED = ("failed", "cancelled")
_UNFINISHED = ("ready", "waiting", *HELD)


def wait(
    context: Context,
    thread: Many = None,
    *,
    run: str | None = None,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
) -> WaitResult:
    """Sleep until the threads, or all of the run, are done. Raises `WorkFailed` if one cannot be."""
    thread_ids, run = values.labels(thread, "thread"), values.optional_label(run, "run")
    if not thread_ids and run is None:
        raise InvalidInput(
            "there is nothing to wait for",
            f"Pass {option('thread', 'ID')} (it may repeat) or {option('run', 'NAME')}.",
        )
    wait = Wait(context, values.timeout(timeout_seconds))
    looked_at = -1

    def first(view: View, stages: Sequence[str]) -> ThreadRow | None:
        found = [each for each in view.threads_by_id(thread_ids) if each.stage in stages]
        if run is not None and not found:
            found = view.threads(
                f"SELECT * FROM threads WHERE run_id = ? AND stage IN ({marks(stages)}) LIMIT 1",
                (run, *stages),
            )
        return found[0] if found else None

    def progress(view: View) -> tuple[int, int]:
        named = [each for each in view.threads_by_id(thread_ids) if run is None or each.run_id != run]
        by_stage = "SELECT stage, COUNT(*) AS n FROM threads WHERE run_id = ? GROUP BY stage"
        rows = [] if run is None else view.all(by_stage, (run,))
        done = sum(each.status == "done" for each in named) + sum(
            row["n"] for row in rows if row["stage"] == "done"
        )
        return done, len(named) + sum(row["n"] for row in rows)

    def look(view: View) -> WaitResult | None:
        nonlocal looked_at
        if looked_at == wait.seen:
            return None
        if run is not None:
            require_run(view, run)
        if context.on_progress:
            context.on_progress(*progress(view))
        if lost := first(view, _FAILED) or first(view, ["stuck"]):
            raise _failure(view, lost)
        if first(view, _UNFINISHED) is None:
            in_run = view.threads("SELECT * FROM threads WHERE run_id = ? ORDER BY seq", (run,))
            return WaitResult(
                threads=with_results(
                    view,
                    list(dict.fromkeys(view.threads_by_id(thread_ids) + in_run)),
                    context.caller.budget is not None,
                )
            )
        if view.agent:
            _stop_for_questions(view, wait, set(thread_ids), run)
            _stop_for_reviews(view, wait, set(thread_ids), run)
        looked_at = wait.seen
        return None

    def timed_out() -> NoMatchingWork:
        done, total = context.read(progress)
        message = f"{done} of {total} done after {wait.seconds:g} s"
        return wait.empty("timeout", message, f"Not a failure. {phrase('repeat')}.", done=done, total=total)

    topics = [f"thread:{each}" for each in thread_ids] + ([f"run:{run}"] if run else [])
    if context.agent:
        topics.append(f"mail:{context.agent}")  # a question may come from something that they depend on
    return wait.until(topics, lambda: wait.read(look), timed_out)


def with_results(
    view: View, threads: Sequence[ThreadRow], summaries_only: bool = False
) -> list[FinishedThread]:
    event_ids = [thread.result_event_id for thread in threads if thread.result_event_id]
    closing = view.messages_within(event_ids, 0 if summaries_only else None)
    for message in closing if summaries_only else ():
        if message.body:
            message.body, message.truncated = "", True
    results = {message.thread_id: message for message in closing}
    return [
        FinishedThread(**vars(record), result=results.get(record.thread_id))
        for record in view.records(threads)
    ]


def _failure(view: View, thread: ThreadRow) -> WorkFailed:
    name, finished = thread.thread_id, with_results(view, [thread])[0]
    shown = f"{name} [{thread.task_key}]" if thread.task_key else name
    if finished.result:
        reason, message = thread.status, f"{shown} is {thread.status}: {finished.result.summary}"
        hint = f"See why: {command('show', thread=name)}. Try it again: {command('reopen', thread=name)}"
    else:
        reason, message = "cannot_start", f"{shown} can never start: {why_stuck(view, thread)}"
        hint = stuck_hint(view, thread)
    details = {"reason": reason, "thread_id": name, "status": thread.status, "thread": finished.to_dict()}
    return WorkFailed(message, hint, details)


def _holds_up(view: View, thread: ThreadRow, thread_ids: set[str], run: str | None) -> bool:
    """Whether the thread is awaited, or keeps one that is from starting, as a dependency or by its paths."""
    view = view.unnarrowed or view

    def is_awaited(each: ThreadRow) -> bool:
        return each.thread_id in thread_ids or (run is not None and each.run_id == run)

    def is_needed(first: ThreadRow) -> bool:
        return is_awaited(first) or any(
            is_awaited(each) and each.status == "pending"
            for level in downstream(view, first).values()
            for each in level
        )

    if is_needed(thread):
        return True
    if not (thread.holds_paths or thread.holds_turn):
        return False
    from inbox._core.paths import Holders

    held = Holders([vars(thread)])
    ready = view.threads(
        "SELECT * FROM threads WHERE stage = ? AND COALESCE(paths, turn_files) IS NOT NULL", ("ready",)
    )
    return any(is_needed(each) for each in ready if held.in_way_of(vars(each)))


def _stop_for_questions(view: View, wait: Wait, thread_ids: set[str], run: str | None) -> None:
    rows = view.all(
        "SELECT event_id, thread_id FROM messages "
        "WHERE awaited = 1 AND COALESCE(to_agent, '') = ? AND from_agent <> to_agent",
        (view.agent,),
    )
    askers = view.threads_by_id([row["thread_id"] for row in rows])
    ours = [
        row["event_id"]
        for row, each in zip(rows, askers, strict=True)
        if _holds_up(view, each, thread_ids, run)
    ]
    if ours:
        questions = view.messages_at(sorted(ours)[:5])
        asked = questions[0]
        raise wait.empty(
            "question",
            f"{len(ours)} question(s) wait for your answer",
            f"Answer, then wait again: {command('reply', thread=asked.thread_id, summary=TEXT)}",
            thread_id=asked.thread_id,
            messages=plain(questions),
        )


def _stop_for_reviews(view: View, wait: Wait, thread_ids: set[str], run: str | None) -> None:
    for thread in view.threads(
        "SELECT * FROM threads WHERE step <> 'work' AND step = 'review' AND stage = 'ready' "
        "AND COALESCE(assigned_to, '') = ?",
        (view.agent,),
    ):
        name = thread.thread_id
        if _holds_up(view, thread, thread_ids, run):
            verdicts = f"{command('approve', thread=name)} or {command('reject', thread=name, summary=TEXT)}"
            hint = f"Look with {command('diff', thread=name)}, run {verdicts}, then wait again."
            raise wait.empty("review", f"{name} waits for your review", hint, thread_id=name)
