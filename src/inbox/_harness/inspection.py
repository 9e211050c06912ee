"""Whether each harness of a project is set up. It only reads."""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass

from inbox._api.checkouts import Checkouts, checkouts_around, default_database
from inbox._errors import InboxError
from inbox._harness.drafts import Drafts
from inbox._harness.entries import command_line
from inbox._harness.harnesses import HARNESSES, Harness
from inbox._harness.installation import Installation
from inbox._harness.site import Site, is_url


@dataclass(frozen=True)
class SetupState:
    """`remedy` is empty if it is `ok`."""

    harness: str
    ok: bool
    message: str
    remedy: str


def inspect_setup(folder: str, db_in_use: str | None = None) -> list[SetupState]:
    """Returns one state for each harness that the project around `folder` uses or is set up for."""
    checkouts = checkouts_around(folder)
    return [
        _state(harness, checkouts, db_in_use)
        for harness in HARNESSES.values()
        if Installation(harness, checkouts, Drafts([])).is_used
    ]


def _state(harness: Harness, checkouts: Checkouts, db_in_use: str | None) -> SetupState:
    name, title = harness.name, harness.title
    drafts = Drafts(checkouts.all)
    installation = Installation(harness, checkouts, drafts)
    try:
        words, named = installation.hook_command(), installation.named_db()
        remedy = "Run: " + command_line(["inbox", "setup", name, *(["--db", named] if named else [])])
        if words is None:
            return SetupState(
                name, False, f"{title} is used here, but is not set up in this checkout", remedy
            )
        db = named or os.environ.get("INBOX_DB") or default_database(checkouts.here)
        db = db if is_url(db) else os.path.abspath(os.path.expanduser(db))
        installation.add(Site(checkouts, words[0] if words else "inbox", db, bool(named)))
    except InboxError as error:
        return SetupState(name, False, error.message, f"Correct that, then run: inbox setup {name}")
    if words and not shutil.which(words[0]):
        return SetupState(name, False, f"{title}'s hooks run {words[0]}, which is not found", remedy)
    if stale := [os.path.relpath(draft.path, checkouts.here) for draft in drafts.changed]:
        return SetupState(name, False, f"{title}: missing or out of date: {', '.join(stale)}", remedy)
    if named and db_in_use and _resolved(db_in_use) != _resolved(db):
        other = "another database" if is_url(db) else db
        remedy = f"Give your commands the hooks' --db too, or move the hooks: inbox setup {name} --db TARGET"
        return SetupState(name, False, f"{title}'s hooks use {other}, so they miss this one's mail", remedy)
    parts = "skill, hooks and MCP server" if installation.has_server() else "skill and hooks"
    return SetupState(name, True, f"{title} has the {parts}", "")


def _resolved(db: str) -> str:
    return db if is_url(db) else os.path.realpath(db)
