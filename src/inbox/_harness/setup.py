"""`inbox setup`: work out every change, make them, and say what is left for the user."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from inbox._api.checkouts import Checkouts, checkouts_around, default_database
from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._errors import InvalidInput, missing_extra, nearest, quoted
from inbox._harness import advice
from inbox._harness.drafts import Draft, Drafts
from inbox._harness.harnesses import HARNESSES, Harness
from inbox._harness.installation import Installation
from inbox._harness.site import Site, is_url, own_program
from inbox._model import Notice

_CHOICES = f"Name one of {', '.join(HARNESSES)}. For example: inbox setup claude"


@dataclass
class Outcome:
    root: Path
    harnesses: list[Harness]
    files: list[Draft]
    steps: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


def set_up(inbox: Inbox, given_db: str | None, names: list[str], mcp: bool, dry_run: bool) -> Outcome:
    """Installs inbox for the harnesses. `given_db` is the value of --db, which the hooks then get too."""
    checkouts = checkouts_around(os.getcwd())
    drafts = Drafts(checkouts.all)
    installations = _chosen(names, checkouts, drafts)
    if not installations:
        raise InvalidInput(f"found no sign of a coding agent in {checkouts.here}", _CHOICES)
    is_remote = is_server(inbox.db)
    if mcp and find_spec("mcp") is None:
        raise InvalidInput(*missing_extra("mcp", "--mcp"))
    has_secret = Session(inbox).target != inbox.db
    names_db = given_db is not None and not has_secret and inbox.db != default_database(checkouts.here)
    site = Site(checkouts, own_program(), inbox.db, names_db)
    earlier = {each.named_db() for each in installations} - {None, site.db}
    for installation in installations:
        installation.add(site, mcp, all_worktrees=bool(checkouts.linked))
    drafts.check()
    outcome = Outcome(checkouts.here, [each.harness for each in installations], drafts.files)
    if not dry_run:
        # First, since a sandbox ignores a grant for a folder that does not exist.
        outcome.warnings += [] if is_remote else inbox.init().warnings
        drafts.write()
    for db in earlier:
        shown = "another database" if is_url(db or "") else db
        message = f"the hooks used {shown} until now; to keep it, run setup with that as --db"
        outcome.warnings.append(Notice(code="database_changed", message=message))
    outcome.warnings += advice.warnings(site, installations, drafts)
    outcome.steps += advice.steps(site, installations, drafts, mcp, is_remote or inbox.agent is not None)
    return outcome


def take_out(inbox: Inbox, names: list[str], dry_run: bool) -> Outcome:
    """Removes what `set_up` added, except the database."""
    checkouts = checkouts_around(os.getcwd())
    drafts = Drafts(checkouts.all)
    installations = _chosen(names, checkouts, drafts)
    harnesses = [each.harness for each in installations]
    for installation in installations:
        installation.remove(inbox.db)
        installation.remove_skill(harnesses)
    drafts.check()
    outcome = Outcome(checkouts.here, harnesses, drafts.changed)
    for installation in installations:
        if installation.hook_command() is not None:
            outcome.steps.append(
                f"{installation.harness.title} keeps a hook that you changed: take it out by hand."
            )
    if not dry_run:
        drafts.write()
    return outcome


def _chosen(names: list[str], checkouts: Checkouts, drafts: Drafts) -> list[Installation]:
    every = {name: Installation(harness, checkouts, drafts) for name, harness in HARNESSES.items()}
    wanted = dict.fromkeys(word.strip().lower() for name in names for word in name.split(","))
    for name in wanted:
        if name not in every:
            guess = "".join(f"Did you mean {near}? " for near in nearest(name, every)[:1])
            raise InvalidInput(f"setup does not know {quoted(name)}", guess + _CHOICES)
    return [every[name] for name in wanted] or [each for each in every.values() if each.is_used]
