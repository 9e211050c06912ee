"""The files that judge work or that run outside any sandbox. Only a task's creator may allow a change."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from inbox._clones.leftovers import FIRST_BYTES, Leftover, by_path, classify
from inbox._gate.manifests import name_of, parts
from inbox._gate.objects import LINK, Change, Entry, Objects
from inbox._gate.scripts import SHADOWS, Scripts
from inbox._git.command import git, try_git

HOOKS = "git hooks or their settings"
_BY_NAME = {
    "inbox's settings": r"(^|/)inbox\.toml$",
    "an agent's settings": r"""(^|/)(
        \.(claude|codex|gemini|opencode)(/|$) | (opencode\.jsonc?|\.(mcp|claude)\.json)$
    )""",
    HOOKS: r"""(^|/)(
        \.(husky|githooks|git-hooks|lefthook(-local)?|cargo-husky)(/|$)
      | ( \.pre-commit-config\.ya?ml | prek\.toml | \.?lefthook(-local)?\.\w+ | \.overcommit\.yml | \.gitlint
        | \.(husky|lintstaged|commitlint)rc(\.\w+)? | (husky|lint-staged|commitlint)\.config\.\w+
        | \.?simple-git-hooks\.\w+ )$
    )""",
    "a CI workflow": r"""^(
        \.(github|gitea|forgejo)($|/(workflows|actions)(/|$))
      | \.(circleci|buildkite|woodpecker|gitlab/ci)(/|$)
      | (\.(gitlab-ci|travis|drone|woodpecker|cirrus)|\.?appveyor|(azure|bitbucket)-pipelines)\.ya?ml$
      | jenkinsfile$
    )""",
}
_PATTERNS = {why: re.compile(each, re.VERBOSE) for why, each in _BY_NAME.items()}
_HOOK_KEYS = ("husky", "lint-staged", "simple-git-hooks", "pre-commit", "commitlint", "gitHooks")
# What macOS and Windows ignore in a name.
_IGNORED = re.compile(r"[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]|(?<=[^./])[. ]+(?=/|$)")
_STARTS_SCRIPT = re.compile(
    r"""( (p?npm\ run | yarn(\ run)?(?=\ \S+:))\ [\w:.-]+
        | ((uv|poetry|pdm)\ run\ | npx\ )? (\w[\w.]*(\ -[eux]+)*\ )?
          (?P<file>[\w./-]+\.(sh|py|[cm]?[jt]s) | \./[\w./-]+)
    )(\ [\w=./-]+)*""",
    re.VERBOSE,
)
_MOST_ALIASES = 100
# Anybody might write a shorter file.
_LEAST_OWN_BYTES = 24


def why_named(path: str) -> str | None:
    plain = _IGNORED.sub("", path).casefold()
    return next((why for why, pattern in _PATTERNS.items() if pattern.search(plain)), None)


def by_name(
    objects: Objects, base: str, changes: Sequence[Change], hook_folders: Collection[str]
) -> dict[str, str]:
    """For each changed path that is protected under its own name or through a link to it, why."""
    links = {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), objects.text(entry))).casefold()
        for path, entry in objects.files(base).items()
        if entry.mode == LINK
    }
    leading_to: dict[str, list[str]] = {}
    for path, target in links.items():
        leading_to.setdefault(target, []).append(path.casefold())
    found = {}
    for change in changes:
        for name in _aliases(change.path.casefold(), leading_to):
            is_hook = any(f"{name}/".startswith(f"{each.casefold()}/") for each in hook_folders)
            if why := why_named(name) or (HOOKS if is_hook else None):
                found[change.path] = why
                break
        if name_of(change.path) == "package.json":
            old, new = (
                parts(change.path, objects.text(each), _HOOK_KEYS) for each in (change.old, change.new)
            )
            # One that cannot be read has no settings to offer, and the hooks will say so.
            if old != new and (old.keys() | new.keys()) != {()}:
                found[change.path] = HOOKS
    return found


def _aliases(path: str, leading_to: dict[str, list[str]]) -> Iterator[str]:
    names = [path]
    for name in names:
        yield name
        steps = name.split("/")
        for end in range(1, len(steps) + 1) if leading_to and len(names) < _MOST_ALIASES else ():
            names += ["/".join([link, *steps[end:]]) for link in leading_to.get("/".join(steps[:end]), [])]


def leftovers(objects: Objects, changes: Sequence[Change]) -> dict[str, str]:
    """What is plainly not work. A folder of them is named once."""

    def leftover(path: str, entry: Entry | None) -> Leftover | None:
        if not entry:
            return None
        mode = int(entry.mode, 8)
        return by_path(path) or classify(
            path, mode, objects.size(entry), objects.content(entry)[:FIRST_BYTES]
        )

    found = {}
    for change in changes:
        # An edit to a tracked `.env` is ordinary work. Another key or another link is not.
        if not (change.old and by_path(change.path)) and (new := leftover(change.path, change.new)):
            found[new.path] = new.reason
    return found


def uncommitted(objects: Objects, base: str, changes: Sequence[Change]) -> dict[str, str]:
    """A clone can find what the user has stashed or staged among the objects that it shares."""
    new = [x for x in changes if x.new and objects.size(x.new) >= _LEAST_OWN_BYTES]
    if not new:
        return {}
    staged = try_git(objects.root, "diff-index", "--cached", "--no-renames", "HEAD", "--").out
    blobs = {each.split()[3]: "a file that you have staged" for each in staged.splitlines()}
    blobs |= dict.fromkeys(_stashed(objects), "a file from your stash")
    found = {each: each.new.id for each in new if each.new and each.new.id in blobs}
    public = {each.id for each in objects.files(base).values()} if found else set()
    return {each.path: blobs[blob] for each, blob in found.items() if blob not in public}


def _stashed(objects: Objects) -> Iterator[str]:
    if not objects.has("refs/stash"):
        return
    for entry in git(objects.root, "rev-list", "--walk-reflogs", "--parents", "refs/stash", "--").split("\n"):
        # The commit of the files, then those of HEAD, the index and any untracked files.
        files, head, *others = entry.split()
        for commit in (files, *others):
            yield from (each.new.id for each in objects.changes(head, commit) if each.new)


class Executed:
    """Says which of a change's files alter what some commands execute."""

    def __init__(
        self,
        objects: Objects,
        base: str,
        changes: Sequence[Change],
        is_test: Callable[[str], bool],
    ) -> None:
        def sides() -> list[Scripts]:
            before = objects.files(base)
            after = {**before, **{each.path: each.new for each in changes}}
            left = {path: entry for path, entry in after.items() if entry}
            return [Scripts(objects, each, is_test) for each in (before, left)]

        self._sides = cache(sides)
        self._paths = [each.path for each in changes]

    def altered(self, commands: Sequence[str], folders: Sequence[str]) -> list[str]:
        return [path for path, old, new in self._compared(commands, folders) if old != new]

    def rewritten(self, commands: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Those that take away or replace something that the commands already had to execute."""
        return [
            path
            for path, old, new in self._compared(commands, folders)
            if any(each and each not in new for each in old) or (SHADOWS in new and not old)
        ]

    def is_to_be_written(self, command: str, folders: Sequence[str]) -> bool:
        """Whether all that a command does is to start a script, which it names and the base lacks."""
        if not (found := _STARTS_SCRIPT.fullmatch(command.strip())):
            return False
        before = self._sides()[0]
        return not (before.has(found["file"] or "", folders) or before.footprint([command], folders))

    def _compared(
        self, commands: Sequence[str], folders: Sequence[str]
    ) -> list[tuple[str, list[object], list[object]]]:
        if not commands or not self._paths:
            return []
        old, new = (each.footprint(commands, folders) for each in self._sides())
        return [(each, old.get(each, []), new.get(each, [])) for each in self._paths]
