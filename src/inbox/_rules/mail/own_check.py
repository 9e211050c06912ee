"""A task's own check, for work that was done by hand and that no runner has therefore checked."""

from __future__ import annotations

from inbox._core.rows import ThreadRow
from inbox._core.view import View
from inbox._errors import InvalidState
from inbox._model import Changes
from inbox._wording import TEXT, command, shell_word

_LAST_VERDICT = """SELECT verdict FROM checks WHERE kind = 'own' AND git_commit = ? AND command = ?
    AND check_id IN (SELECT check_id FROM checked WHERE thread_id = ?) ORDER BY created_at DESC LIMIT 1"""


def require_checkable(
    view: View, thread: ThreadRow, check: str, commit: str | None, changes: Changes | None
) -> None:
    """Raises unless the check has passed on `commit`, or a lander can run it."""
    name = thread.thread_id

    def refusal(reason: str, why: str, hint: str, **more: str) -> InvalidState:
        details = {"thread_id": name, "status": thread.status, "reason": reason, **more}
        return InvalidState(f"{name} has a check of its own, {why}", hint, details)

    if thread.land_branch:
        # Without the branch at hand, the commit may hold changes that were not meant to land.
        if not (changes and changes.since):
            why = f"and this is no checkout that has {thread.land_branch}"
            raise refusal("no_changes", why, "Run this in one, so that a lander can run that check.")
        return
    ask = "Or ask its sender to cancel it, and to send it again without a check: " + command(
        "ask", thread=name, summary=TEXT
    )
    if not (commit and changes):
        hint = f"Run this in the git checkout that has your work. {ask}"
        raise refusal("no_checkout", "which runs on a commit, and here is none", hint)
    if changes.uncommitted_in:
        hint = "The check runs on a commit. See them with git status, and commit them or move them away."
        raise refusal("uncommitted", f"and {changes.uncommitted_in} has uncommitted changes", hint)
    if view.one(_LAST_VERDICT, (commit, check, name)) != {"verdict": "passed"}:
        # In a shell's words for every front end, since only the command line runs programs.
        hint = f"In a shell, `inbox done --thread {shell_word(name)}` runs it in a sandbox. {ask}"
        raise refusal(
            "check_needed", f"which has not passed on {commit[:12]}", hint, check=check, commit=commit
        )
