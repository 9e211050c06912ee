"""A runner's `done`, with what it has found out about the work, and any question that this raises."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from inbox._core import findings as stored
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.rows import ThreadRow, queue_name
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.content import Content, note
from inbox._model import MAX_BODY_BYTES, Checkout, MessageResult
from inbox._rules.mail.done import finish

if TYPE_CHECKING:
    from inbox._input.content import ContentArguments

_RUNNERS_KINDS = (
    "protected",
    "tests_changed",
    "incomplete",
    "check_broken",
    "tests_dropped",
    "no_changes",
    "left_out",
)


def conclude(
    context: Context,
    thread: str,
    *,
    lease_token: str,
    findings: dict[str, str] | None = None,
    question: str | None = None,
    check_ids: dict[str, str] | None = None,
    **content: Unpack[ContentArguments],
) -> MessageResult:
    """Once the work has passed its checks. Without a text, it is that of the command's own `done`.

    With a `question` about its `findings`, it goes to review. `check_ids` has the failed check of each kind.
    """
    if not (isinstance(findings, dict | None) and isinstance(check_ids, dict | None)):
        raise InvalidInput("findings and check_ids must be mappings", "Give each kind's summary and check.")
    summaries = {
        values.choice(kind, "findings", _RUNNERS_KINDS): values.text(summary, kind, MAX_BODY_BYTES)
        for kind, summary in (findings or {}).items()
    }
    body = question and values.text(question, "question", MAX_BODY_BYTES)
    checks = {kind: values.label(each, "check_ids") for kind, each in (check_ids or {}).items()}

    def record(change: Change, thread: ThreadRow, checkout: Checkout) -> tuple[str, Content] | None:
        if "tests_changed" in summaries and (thread.land_branch or not body):
            # An ordinary approval would allow it, without the output of the earlier tests.
            raise InvalidInput(
                "only a lander can find that the tests have changed", "Leave that finding out."
            )
        if not (checkout.git and checkout.git.commit):
            return None
        for kind, summary in summaries.items():
            stored.add(change, thread.thread_id, checkout.git.commit, kind, summary, checks.get(kind))
        # A lander asks about protected files itself.
        asked = [
            x for x in stored.HOLDING if x in summaries and not (x == "protected" and thread.land_branch)
        ]
        if not (body and asked):
            return None
        words = note(" ".join(summaries[each] for each in asked))
        words.body, words.is_printed = body, bool(checks)
        thread.work_queue = thread.work_queue or queue_name(
            None if thread.pool else change.agent, thread.pool
        )
        return thread.review_queue or stored.judge_of(change, thread, asked[0]), words

    return finish(context, thread, lease_token, content, False, False, record)
