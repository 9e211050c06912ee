"""What `inbox setup` cannot do itself, and so tells the user."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from inbox._api.checkouts import Checkouts
from inbox._api.door import is_server
from inbox._errors import InboxError
from inbox._harness.drafts import Drafts
from inbox._harness.harnesses import HARNESSES, Harness
from inbox._harness.installation import MARK, Installation
from inbox._harness.site import Site, folder_of, is_url
from inbox._model import Notice

_MOST_WORKTREES_NAMED = 5


def warnings(site: Site, installations: list[Installation], drafts: Drafts) -> Iterator[Notice]:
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


def steps(
    site: Site, installations: list[Installation], drafts: Drafts, mcp: bool, has_name: bool
) -> Iterator[str]:
    harnesses = [each.harness for each in installations]
    is_postgres = is_url(site.db) and not is_server(site.db)
    for harness in harnesses:
        yield harness.approval
        if mcp and harness.mcp_approval:
            yield harness.mcp_approval
    if site.needs_inbox_db:
        why = ": a URL with a password is never written to a file" if is_postgres else ""
        yield f"Set INBOX_DB wherever you start an agent{why}."
    if is_server(site.db):
        yield "Set INBOX_TOKEN wherever you start an agent. It gives the agent its name, and is in no file."
    if site.grant and HARNESSES["gemini"] in harnesses:
        yield (
            "Only if you run Gemini CLI in a container, mount the database: "
            f"SANDBOX_MOUNTS={site.grant}:{site.grant}:rw"
        )
    has_codex = HARNESSES["codex"] in harnesses
    if has_codex and (hidden := _hidden_grants(site.checkouts.here, drafts)):
        yield (
            "Codex takes the project's writable_roots in place of your own. "
            f"To keep these, add them to .codex/config.toml: {', '.join(hidden)}"
        )
    if is_url(site.db) and has_codex and not mcp:
        yield (
            f"Codex's sandbox cannot reach {'PostgreSQL' if is_postgres else 'the server'}. "
            "Run setup again with --mcp, or set "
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


def _hidden_grants(root: Path, drafts: Drafts) -> list[str]:
    place = HARNESSES["codex"].grant_place(root)
    assert place is not None
    user_file = Path(os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex"), "config.toml")
    try:
        with drafts.edit(place.path, place.parse) as ours, Drafts([]).edit(user_file, place.parse) as theirs:
            granted = ours.items(place.keys)
            return [str(each) for each in theirs.items(place.keys) if granted and each not in granted]
    except InboxError:
        return []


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
