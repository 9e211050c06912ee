"""`inbox setup`: work out every change, make them, and say what is left for the user."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from inbox._api.checkouts import Checkouts, checkouts_around, default_database
from inbox._api.inbox import Inbox
from inbox._errors import InboxError, InvalidInput, missing_extra, nearest, quoted
from inbox._harness.drafts import Draft, Drafts
from inbox._harness.harnesses import HARNESSES, Harness
from inbox._harness.installation import MARK, Installation
from inbox._harness.site import Site, folder_of, is_url, may_hold_password, own_program
from inbox._model import Notice

_CHOICES = f"Name one of {', '.join(HARNESSES)}. For example: inbox setup claude"
_MOST_WORKTREES_NAMED = 5


@dataclass
class Outcome:
    root: Path
    harnesses: list[Harness]
    files: list[Draft]
    steps: list[str] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


def set_up(inbox: Inbox, given_db: str | None, names: list[str], mcp: bool, dry_run: bool) -> Outcome:
    """`given_db` is the value of --db, which the hooks must then be told as well."""
    checkouts = checkouts_around(os.getcwd())
    drafts = Drafts(checkouts.all)
    installations = _chosen(names, checkouts, drafts)
    if not installations:
        raise InvalidInput(f"found no sign of a coding agent in {checkouts.here}", _CHOICES)
    if mcp and find_spec("mcp") is None:
        raise InvalidInput(*missing_extra("mcp", "--mcp"))
    names_db = (
        given_db is not None
        and not may_hold_password(given_db)
        and inbox.db != default_database(checkouts.here)
    )
    site = Site(checkouts, own_program(), inbox.db, names_db)
    for installation in installations:
        installation.add(site, mcp)
    drafts.check()
    outcome = Outcome(checkouts.here, [each.harness for each in installations], drafts.files)
    if not dry_run:
        # First, since a sandbox ignores a grant for a folder that does not exist.
        outcome.warnings += inbox.init().warnings
        drafts.write()
    outcome.warnings += _warnings(site, installations, drafts)
    outcome.steps += _steps(site, installations, mcp, inbox.agent is not None)
    return outcome


def take_out(inbox: Inbox, names: list[str], dry_run: bool) -> Outcome:
    """The database stays."""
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


def _warnings(site: Site, installations: list[Installation], drafts: Drafts) -> Iterator[Notice]:
    for skill in dict.fromkeys(each.skill for each in installations):
        if MARK not in (drafts.file(skill).after or ""):
            yield Notice(code="skill_kept", message=f"{skill} is your own, so it was left as it is")
    folder = folder_of(site.db)
    if folder is None or not any(each.harness.grant_place(site.checkouts.here) for each in installations):
        return
    advice = "give the database a folder of its own"
    if site.grant is None:
        yield Notice(code="no_grant", message=f"{folder} is too much to open to a sandbox; {advice}")
    elif any(root.is_relative_to(folder) for root in site.checkouts.all):
        yield Notice(code="wide_grant", message=f"sandboxed commands may now write all of {folder}; {advice}")


def _steps(site: Site, installations: list[Installation], mcp: bool, has_name: bool) -> Iterator[str]:
    harnesses = [each.harness for each in installations]
    for harness in harnesses:
        yield harness.approval
        if mcp and harness.mcp_approval:
            yield harness.mcp_approval
    if site.needs_inbox_db:
        why = ": a URL with a password is never written to a file" if is_url(site.db) else ""
        yield f"Set INBOX_DB wherever you start an agent{why}."
    has_codex = HARNESSES["codex"] in harnesses
    if is_url(site.db) and has_codex and not mcp:
        yield (
            "Codex's sandbox cannot reach PostgreSQL. Run setup again with --mcp, or set "
            "network_access = true under [sandbox_workspace_write], which opens the whole network."
        )
    if site.program != "inbox":
        yield f"inbox is not on PATH, so the files name {site.program}. Run setup again if it moves."
    elif sys.prefix != sys.base_prefix and Path(shutil.which("inbox") or "").parent.parent == Path(
        sys.prefix
    ):
        yield (
            "inbox is in a virtual environment: start agents with it active, or install inbox with pipx."
            + (
                " Codex's login shell may drop it from PATH; the hook then gives the agent the full path."
                if has_codex
                else ""
            )
        )
    if site.checkouts.git_dir:
        yield _worktree_step(site.checkouts, harnesses)
    if not has_name:
        how = "run inbox name NAME once in its worktree, or set" if site.checkouts.git_dir else "set"
        yield f"Give each agent a name: {how} INBOX_AGENT. Without one the hooks stay silent."


def _worktree_step(checkouts: Checkouts, harnesses: list[Harness]) -> str:
    step = "Each worktree needs these files: commit them, or run the same setup there."
    lacking = [
        str(root) for root in checkouts.all[1:] if not _has_all(replace(checkouts, here=root), harnesses)
    ]
    if more := lacking[_MOST_WORKTREES_NAMED:]:
        lacking[_MOST_WORKTREES_NAMED:] = [f"and {len(more)} more"]
    return f"{step} Not set up yet: {', '.join(lacking)}" if lacking else step


def _has_all(checkouts: Checkouts, harnesses: list[Harness]) -> bool:
    try:
        return all(
            each.skill.exists()
            and (checkouts.here / each.harness.signs[0]).exists()
            and each.hook_command() is not None
            for each in (Installation(harness, checkouts, Drafts([])) for harness in harnesses)
        )
    except InboxError:
        return False
