"""A new thread's options, checked."""

from __future__ import annotations

from inbox._input import values
from inbox._input.content import gather
from inbox._model import DEFAULT_MAX_ATTEMPTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from inbox._input.values import Many

_DERIVED_SUBJECT_BYTES = 120
_MOST_CHECK_BYTES = 64 << 10
# Each task of a section or an epic holds a copy, so this is what keeps a plan's size in proportion.
MOST_CONTEXT_BYTES = 64 << 10


def optional_text(value: object, name: str, most_bytes: int) -> str | None:
    return None if value is None else values.text(value, f"`{name}`", most_bytes).strip() or None


class Task:
    def __init__(
        self,
        given: Mapping[str, Any],
        *,
        to: str | None = None,
        pool: Many = None,
        subject: str | None = None,
        priority: str | None = None,
        run: str | None = None,
        max_attempts: int | None = None,
        reviewer: str | None = None,
        review_pool: str | None = None,
        land: str | None = None,
        max_rounds: int | None = None,
        paths: Many = None,
        check: str | None = None,
        context: str | None = None,
    ) -> None:
        self.to, self.pool = values.destination(to, pool, required=run is None)
        self.priority = values.priority("normal" if priority is None else priority)
        self.run = values.optional_label(run, "run")
        self.max_attempts = values.count(
            DEFAULT_MAX_ATTEMPTS if max_attempts is None else max_attempts, "max_attempts"
        )
        values.at_most_one({"reviewer": reviewer, "review_pool": review_pool})
        self.reviewer = values.optional_name(reviewer, "reviewer")
        self.review_pool = values.optional_name(review_pool, "review_pool")
        self.land = None if land is None else values.branch(land, "land")
        self.max_rounds = None if max_rounds is None else values.count(max_rounds, "max_rounds")
        self.paths = values.path_patterns(paths)
        self.check = optional_text(check, "check", _MOST_CHECK_BYTES)
        if self.check:
            values.shell_command(self.check, "check")
        self.context = optional_text(context, "context", MOST_CONTEXT_BYTES)
        if self.to is not None and self.to == self.reviewer:
            raise values.own_review(self.to)
        if subject is not None and values.text(subject, "subject").strip():
            summary = given.get("summary")
            if summary is None or not values.text(summary, "summary").strip():
                given = {**given, "summary": subject}
        else:
            subject = None
        self.content = gather(given)
        self.subject = subject or self.content.summary
        if self.content.summary_is_derived:
            self.subject = values.clipped(self.subject, _DERIVED_SUBJECT_BYTES)

    def options(self) -> list[object]:
        """What is hashed into idempotency keys and plan hashes. Stored hashes must stay true.

        So the first six keep their places for ever, and any later option counts only when it is given.
        The context never counts: others share it, and editing an introduction changes no task.
        """
        later = {
            "reviewer": self.reviewer,
            "review_pool": self.review_pool,
            "land": self.land,
            "max_rounds": self.max_rounds,
            "paths": self.paths,
            "check": self.check,
        }
        first = [self.to, self.pool, self.subject, self.priority, self.run, self.max_attempts]
        return [*first, *values.named_options(**later)]
