"""`inbox setup`."""

from __future__ import annotations

import os

from inbox._cli.call import Call
from inbox._errors import InvalidInput
from inbox._harness.setup import Outcome, set_up, take_out
from inbox._text.safe import line

_WOULD = {"created": "would create", "updated": "would update", "removed": "would remove"}


def setup(call: Call) -> None:
    names = call.arguments.get("harness", [])
    mcp, dry_run, remove = (call.arguments.get(flag, False) for flag in ("mcp", "dry_run", "remove"))
    if remove and mcp:
        raise InvalidInput("--remove takes out all that setup added, the MCP server too", "Leave out --mcp.")
    if remove:
        outcome = take_out(call.inbox, names, dry_run)
    else:
        outcome = set_up(call.inbox, call.db, names, mcp, dry_run)
    data = {
        "db": call.inbox.db,
        "harnesses": [harness.name for harness in outcome.harnesses],
        "files": [{"path": str(draft.path), "action": draft.action} for draft in outcome.files],
        "next_steps": outcome.steps,
        "dry_run": dry_run,
    }
    call.report(data, _text(outcome, call.inbox.db, dry_run, remove), outcome.warnings)


def _text(outcome: Outcome, db: str, dry_run: bool, remove: bool) -> str:
    if not outcome.files and not outcome.steps:
        return "nothing to remove"
    titles = ", ".join(harness.title for harness in outcome.harnesses)
    lines = [f"{titles} in {outcome.root}" + (" (dry run: nothing was written)" if dry_run else "")]
    for draft in outcome.files:
        action = _WOULD.get(draft.action, draft.action) if dry_run else draft.action
        is_here = draft.path.is_relative_to(outcome.root)
        lines.append(f"  {action} {os.path.relpath(draft.path, outcome.root) if is_here else draft.path}")
    lines.append("The database was left alone." if remove else f"database: {db}")
    if outcome.steps:
        lines += ["Left for you:", *(f"  {at}. {step}" for at, step in enumerate(outcome.steps, 1))]
    return "\n".join(map(line, lines))
