"""Handlers for the commands that act on one thread or on a whole run."""

from __future__ import annotations

from inbox._cli.call import Call
from inbox._errors import InvalidInput


def cancel(call: Call) -> None:
    if _is_for_run(call):
        call.answer(call.inbox.cancel_run(call.arguments["run"], **call.keywords()))
    else:
        call.answer(call.inbox.cancel(**call.keywords()))


def reopen(call: Call) -> None:
    if _is_for_run(call):
        status = call.arguments.get("status", "failed")
        call.answer(call.inbox.reopen_run(call.arguments["run"], status=status, **call.keywords()))
    elif "status" in call.arguments:
        raise InvalidInput("--status chooses among the threads of a run", "Add --run NAME, or leave it out.")
    else:
        call.answer(call.inbox.reopen(**call.keywords()))


def _is_for_run(call: Call) -> bool:
    if ("run" in call.arguments) == ("thread" in call.arguments):
        raise InvalidInput(
            f"{call.name} needs --thread ID or --run NAME, and not both",
            f"For example: inbox {call.name} --thread thr_k3x9q2ab7d",
        )
    return "run" in call.arguments
