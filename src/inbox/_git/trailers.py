"""The trailers of a landed commit: writing them so that nobody's text poses as one, and reading them back."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inbox._git.command import fields, git, try_git
from inbox._git.repository import Repository

THREAD, TASK, AGENT = "Inbox-Thread", "Inbox-Task", "Inbox-Agent"
REVIEWER, REVERTS, SIGN_OFF = "Inbox-Reviewer", "Inbox-Reverts", "Signed-off-by"
# Who let the change alter what the tests expect.
TESTS_ALLOWED = "Inbox-Tests-Allowed-By"
# The last thread whose edits to the tests were allowed along with it.
ACCEPTS = "Inbox-Accepts-Tests-Up-To"
# Names a reverted task as `TASK` did, so that it stays withdrawn whatever becomes of the commits' ids.
WITHDRAWS = "Inbox-Withdraws"
# On each part of a split task: the threads of all its parts, and then that task as `TASK` would name it.
PARTS = "Inbox-Parts"

_POSING = re.compile(
    r"^(?=[ \t]*((inbox-[\w-]+|signed-off-by|reviewed-by)[ \t]*:|this reverts commit))", re.I | re.M
)
_TRAILERS = re.compile(r"\w+-[\w-]+: .*(\n\w+-[\w-]+: .*)*")
# Anywhere in a body, since a forge that squashes commits strings their messages together.
_THREAD = re.compile(rf"^{THREAD}: (\S+)$", re.M)
_DIGEST = re.compile(rf"^({TASK}|{WITHDRAWS}): (.+)$", re.M)
_PARTS = re.compile(rf"^{PARTS}: (\S+) (.+)$", re.M)
_ALLOWED = re.compile(rf"^{TESTS_ALLOWED}: ", re.M)
_ACCEPTS = re.compile(rf"^{ACCEPTS}: (\S+)$", re.M)
_UNDOES = re.compile(
    rf"^(?:This reverts commit|{REVERTS}:) ([0-9a-f]{{7,}})(?:, reversing\nchanges made to ([0-9a-f]+))?",
    re.M,
)


class Stretch(NamedTuple):
    """Commits whose edits to the tests count: people's, merges and reverts, or one that `is_allowed`."""

    start: str
    end: str
    is_allowed: bool


def with_trailers(message: str, trailers: Iterable[tuple[str, str | None]]) -> str:
    """Add the trailers that have a value. Lines of the body that would pass for one become quotations."""
    subject, _, body = message.strip().partition("\n")
    lines = "".join(f"{key}: {' '.join(value.split())}\n" for key, value in trailers if value)
    body = _POSING.sub("> ", body.strip("\n"))
    # Git looks for trailers in the last paragraph alone, and a hook may have added some.
    gap = "\n" if _TRAILERS.fullmatch(body.rpartition("\n\n")[2]) else "\n\n"
    return f"{subject}\n\n{body}{gap}{lines}" if body else f"{subject}\n\n{lines}"


def landed_threads(repository: Repository, since: str, tip: str) -> dict[str, str]:
    """Return the latest commit of each thread that landed between two commits."""
    found = _bodies(repository, [f"{THREAD}: "], f"{since}..{tip}")
    return {thread: commit for commit, body in reversed(list(found)) for thread in _THREAD.findall(body)}


def has_agents_work(repository: Repository, tip: str) -> bool:
    return bool(git(repository.root, "rev-list", "-1", f"--grep=^ *{THREAD}: ", tip, "--"))


def latest_thread(repository: Repository, tip: str) -> str | None:
    return next(reversed(_THREAD.findall(_latest(repository, tip, f"{THREAD}: "))), None)


def _latest(repository: Repository, tip: str, text: str) -> str:
    """The message of the last commit on a branch's own line that has this text."""
    words = ("rev-list", "-1", "--first-parent", "--no-commit-header", "--format=%B", "--fixed-strings")
    return git(repository.root, *words, f"--grep={text}", tip, "--")


def since_tests_were_accepted(repository: Repository, since: str, tip: str) -> tuple[str, list[Stretch]]:
    """Return the last commit up to `tip` whose tests were accepted as a whole, or else `since`.

    With it come the stretches after it, oldest first.
    """
    words = ("rev-list", "--first-parent", "--no-commit-header", "--format=%x00%H %P%n%B")
    log = git(repository.root, *words, tip, "--not", since, "--")
    start, stretches, accepted = tip, list[Stretch](), set[str]()
    for entry in fields(log):
        ids, _, message = entry.partition("\n")
        (commit, *parents), threads = ids.split(), _THREAD.findall(message)
        accepted.update(named := _ACCEPTS.findall(message))
        # If the thread that a commit names did not land before it, that commit takes its place.
        is_in_its_place = not all(_latest(repository, commit, f"{THREAD}: {each}") for each in named)
        if not parents or accepted.intersection(threads) or is_in_its_place:
            break
        start = parents[0]
        if parents[1:] or _UNDOES.search(message) or not threads:
            goes_on = stretches and stretches[-1].start == commit and not stretches[-1].is_allowed
            stretches.append(Stretch(start, stretches.pop().end if goes_on else commit, False))
        elif _ALLOWED.search(message):
            stretches.append(Stretch(start, commit, True))
    return start, stretches[::-1]


def settled_tasks(repository: Repository, tip: str) -> dict[str, str]:
    """Map the `RUN/KEY DIGEST` of each task in the history of `tip` to its trailer.

    That is `TASK`, `WITHDRAWS`, or `PARTS` if all its parts are there. One that a person has undone with
    `git revert` is left out, and so is built again.
    """
    digests: dict[str, str] = {}
    undone: set[str] = set()
    threads: set[str] = set()
    parts: dict[str, list[str]] = {}
    # The newest first, so that a revert which was reverted undoes nothing.
    for commit, body in _bodies(repository, [f"{TASK}: ", f"{REVERTS}: ", "This reverts commit "], tip):
        if any(commit[:length] in undone for length in range(7, len(commit) + 1)):
            continue
        for trailer, digest in reversed(_DIGEST.findall(body)):
            digests.setdefault(digest, trailer)
        threads.update(_THREAD.findall(body))
        for needed, digest in reversed(_PARTS.findall(body)):
            if digest not in digests:
                parts.setdefault(digest, needed.split(","))
        for reverted, kept_parent in _UNDOES.findall(body):
            undone.add(reverted)
            if kept_parent:
                undone.update(try_git(repository.root, "rev-list", f"{kept_parent}..{reverted}").out.split())
    return digests | {digest: PARTS for digest, needed in parts.items() if threads.issuperset(needed)}


def _bodies(repository: Repository, starts: list[str], revisions: str) -> Iterator[tuple[str, str]]:
    """Yield the commits that have a line with one of these starts, each with what follows its subject."""
    wanted = [f"--grep=^{each}" for each in starts]
    words = ("rev-list", "--topo-order", "--no-commit-header", "--format=%x00%H %B", *wanted)
    for entry in fields(git(repository.root, *words, "--end-of-options", revisions, "--")):
        yield entry.partition(" ")[0], entry.partition("\n")[2]
