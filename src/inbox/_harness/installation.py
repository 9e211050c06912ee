"""One harness in one checkout: what is installed, and the drafts that add or remove it."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from inbox._api.checkouts import Checkouts, default_database
from inbox._errors import InboxError
from inbox._harness import entries
from inbox._harness.drafts import Drafts
from inbox._harness.guide import skill_text
from inbox._harness.harnesses import HARNESSES, Harness, Place
from inbox._harness.site import Site, folder_of, is_url

# In each file that is wholly ours. Without it, the file is the user's.
MARK = "managed-by: inbox setup"
_PLACEHOLDER = "# Made by inbox setup: in a worktree, Codex runs hooks only if this folder exists.\n"
_DEFAULT_FOLDER = re.compile(r"\.git[/\\]inbox$")
_PLUGIN = Path(__file__).with_name("opencode.js")
_PLUGIN_COMMAND = re.compile(r"^const COMMAND = (\[.*\])", re.MULTILINE)


class Installation:
    def __init__(self, harness: Harness, checkouts: Checkouts, drafts: Drafts) -> None:
        self.harness, self._checkouts, self._drafts = harness, checkouts, drafts
        self._root = checkouts.here
        self.skill = self._root / harness.skills / "inbox" / "SKILL.md"

    @property
    def is_used(self) -> bool:
        """True if this checkout or the main one shows signs of the harness."""
        roots = {self._root, self._checkouts.main or self._root}
        return any((root / sign).exists() for root in roots for sign in self.harness.signs)

    def hook_command(self) -> list[str] | None:
        """Returns the hook's words: empty if the user has changed them, None if there is no hook."""
        if self.harness.plugin:
            plugin = self._drafts.file(self._root / self.harness.plugin).after
            if found := _PLUGIN_COMMAND.search(plugin or ""):
                with suppress(ValueError):
                    return list(map(str, json.loads(found[1])))
            return None if plugin is None else []
        place = self.harness.hook_files(self._checkouts)[0]
        with self._drafts.edit(place.path, place.parse) as document:
            hooks = [hook for event in self.harness.events for hook in entries.hooks(document, event)]
        return next((hook.words for hook in hooks if hook.words), []) if hooks else None

    def named_db(self) -> str | None:
        words = self.hook_command() or []
        db = words[words.index("--db") + 1] if "--db" in words[:-1] else None
        return db if db is None or is_url(db) else os.path.normpath(db)

    def has_server(self) -> bool:
        place = self.harness.server_place(self._root)
        try:
            # Not one of the drafts: without --mcp, setup neither lists this file nor refuses it.
            with Drafts([]).edit(place.path, place.parse) as document:
                return entries.has_server(document, place.keys)
        except InboxError:
            return False

    def add(self, site: Site, mcp: bool = False, all_worktrees: bool = False) -> None:
        harness = self.harness
        if (earlier := self.named_db()) and folder_of(earlier) != site.grant:
            self._revoke(earlier)
        self._put_own_file(self.skill, skill_text())
        if harness.plugin:
            line = f"const COMMAND = {json.dumps(site.command('hook'))}"
            plugin = _PLUGIN_COMMAND.sub(lambda _: line, _PLUGIN.read_text(encoding="utf-8"))
            self._put_own_file(self._root / harness.plugin, plugin)
        self._add_hooks(site, all_worktrees)
        if mcp or self.has_server():
            place = harness.server_place(self._root)
            with self._drafts.edit(place.path, place.parse) as document:
                # Local for a server's inbox too: under a runner an agent has no token to send there.
                entries.add_server(document, place.keys, harness.server(site))
        if grant := harness.grant_place(self._root):
            with self._drafts.edit(grant.path, grant.parse) as document:
                if site.grant and harness.grant_is_read_only:
                    entries.remove_item(document, grant.keys, str(site.grant))
                elif site.grant and harness.needs_grant(site.grant, self._checkouts):
                    entries.add_item(document, grant.keys, str(site.grant))
                # A committed file brings along the grant of the machine that it was written on.
                for item in map(str, document.items(grant.keys)):
                    if item != str(site.grant) and _DEFAULT_FOLDER.search(item) and not Path(item).exists():
                        entries.remove_item(document, grant.keys, item)
            if self._drafts.file(grant.path).after is None:
                self._drafts.file(grant.path).after = _PLACEHOLDER

    def _has_hooks(self, place: Place) -> bool:
        with suppress(InboxError), Drafts([]).edit(place.path, place.parse) as document:
            return any(entries.hooks(document, "SessionStart"))
        return False

    def _add_hooks(self, site: Site, all_worktrees: bool) -> None:
        harness = self.harness
        for place in harness.hook_files(self._checkouts):
            if place.is_for_worktrees and not all_worktrees and not self._has_hooks(place):
                continue
            if place.bars_bom:
                self._drafts.file(place.path).drop_bom()
            with self._drafts.edit(place.path, place.parse) as document:
                for event in harness.events:
                    entries.add_hook(document, event, site.command("hook"), harness.hook_settings)
                if harness.wake_settings:
                    entries.add_hook(document, "Stop", site.command("hook", "--wake"), harness.wake_settings)

    def remove(self, db: str) -> None:
        """Removes all but the skill, which another harness may share."""
        harness = self.harness
        for each in (db, self.named_db() or db, default_database(self._root)):
            self._revoke(each)
        for place in harness.hook_files(self._checkouts):
            with self._drafts.edit(place.path, place.parse) as document:
                for event in harness.events:
                    entries.remove_hooks(document, event)
        place = harness.server_place(self._root)
        with self._drafts.edit(place.path, place.parse) as document:
            entries.remove_server(document, place.keys)
        draft = self._drafts.file(place.path)
        if draft.after and draft.after.startswith(_PLACEHOLDER):
            draft.after = draft.after.removeprefix(_PLACEHOLDER).lstrip("\n") or None
        if harness.plugin:
            self._put_own_file(self._root / harness.plugin, None)

    def remove_skill(self, leaving: list[Harness]) -> None:
        """Removes the skill, unless a harness that stays reads it too."""
        for harness in HARNESSES.values():
            other = Installation(harness, self._checkouts, Drafts([]))
            if other.skill.resolve() == self.skill.resolve() and harness not in leaving:
                with suppress(InboxError):
                    if other.hook_command() is not None:
                        return
        self._put_own_file(self.skill, None)

    def _revoke(self, db: str) -> None:
        folder, place = folder_of(db), self.harness.grant_place(self._root)
        if folder and place and self.harness.needs_grant(folder, self._checkouts):
            with self._drafts.edit(place.path, place.parse) as document:
                entries.remove_item(document, place.keys, str(folder))

    def _put_own_file(self, path: Path, text: str | None) -> None:
        draft = self._drafts.file(path)
        # Git may have checked it out with other line ends.
        if draft.after is None or (MARK in draft.after and draft.after.replace("\r\n", "\n") != text):
            draft.after, draft.encoding = text, "utf-8"
