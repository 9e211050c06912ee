"""The one way to run git.

Users' text must never be read as an option. So a name or a revision goes to `commits_of`, which passes it on
stdin, and git's other commands get the commit id that comes back, a full ref, or a path after `--`.
"""

from __future__ import annotations

import os
import subprocess

from inbox._errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

Folder = str | os.PathLike[str]

# Git sets these for hooks and aliases. They would point every git command at the user's own checkout.
REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_CONFIG",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE",
        "GIT_NO_REPLACE_OBJECTS",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_QUARANTINE_PATH",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
        "GIT_WORK_TREE",
    }
)
_SETTINGS = {
    # Nobody is there to type a password.
    "GIT_TERMINAL_PROMPT": "0",
    # Otherwise `git status` takes the index's lock, and a person's command fails at that moment.
    "GIT_OPTIONAL_LOCKS": "0",
}
_SAID_CHARACTERS = 2000


class GitFailed(InvalidInput):
    """Git could not be run, or it refused."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint or "Put right what git reports, then try again.")


class Outcome:
    """How one git command ended. `out` lacks its last newline, and `said` is the end of stderr."""

    def __init__(self, name: str, code: int, out: str, said: str) -> None:
        self.name, self.code, self.out, self.said = name, code, out, said

    def failure(self) -> GitFailed:
        return GitFailed(f"git {self.name} failed: {self.said or f'exit {self.code}'}")


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for a program that must find its repository from its working directory."""
    return {name: value for name, value in env.items() if name not in REPOSITORY_VARIABLES}


def start_git(folder: Folder, *words: str, env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
    """Start git in `folder`, with a pipe for each of its three streams."""
    inherited = without_repository(os.environ)
    inherited.pop("INBOX_TOKEN", None)  # git runs hooks and filters, which may be a worker's code
    try:
        return subprocess.Popen(
            ["git", "-C", folder, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **_SETTINGS, **(env or {})},
            start_new_session=True,  # so that Ctrl-C leaves nothing half made
        )
    except OSError as error:
        raise GitFailed(f"git cannot be run ({error.strerror})", "Install git, and put it on PATH.") from None


class _RemoteCalls:
    """The commands that have a time limit, because they wait for a remote."""

    def __init__(self) -> None:
        self.running: set[int] = set()
        self.is_given_up = False


_remote_calls = _RemoteCalls()


def give_up_on_remotes() -> None:
    """End the git commands that wait for a remote, with what they started, and start no more."""
    import signal

    _remote_calls.is_given_up = True
    for pid in _remote_calls.running.copy():
        try:
            getattr(os, "killpg", os.kill)(pid, signal.SIGTERM)  # not a kill, so that git removes its locks
        except OSError:
            pass


def try_git(
    folder: Folder,
    *words: str,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout_seconds: float | None = None,
) -> Outcome:
    """Run git in `folder`, and return how it ended."""
    name = next(each for each in words if not each.startswith("-") and "=" not in each)
    if timeout_seconds and _remote_calls.is_given_up:
        return Outcome(name, -1, "", "it was not started, since inbox is stopping")
    with start_git(folder, *words, env=env) as process:
        try:
            if timeout_seconds:
                _remote_calls.running.add(process.pid)
            out, err = process.communicate(os.fsencode(stdin), timeout_seconds)
        except subprocess.TimeoutExpired:
            process.terminate()  # not a kill, so that git removes its locks
            return Outcome(name, -1, "", f"no answer after {timeout_seconds:g} s")
        finally:
            _remote_calls.running.discard(process.pid)
    said = err[-4 * _SAID_CHARACTERS :].decode(errors="replace").replace("\0", "").strip()
    return Outcome(name, process.returncode, os.fsdecode(out).removesuffix("\n"), said[-_SAID_CHARACTERS:])


def git(folder: Folder, *words: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run git in `folder`, and return its output. Raises `GitFailed` unless it exits 0."""
    outcome = try_git(folder, *words, stdin=stdin, env=env)
    if outcome.code:
        raise outcome.failure()
    return outcome.out


def commits_of(folder: Folder, revisions: Iterable[str]) -> list[str | None]:
    """Return the id of the commit that each revision names, or None for one that is not here."""
    asked = "".join(f"{each if each.isprintable() else ''}^{{commit}}\n" for each in revisions)
    lines = git(folder, "cat-file", "--batch-check=%(objectname)", stdin=asked).split("\n") if asked else []
    return [None if " " in each else each for each in lines]


def commit_of(folder: Folder, revision: str) -> str | None:
    return commits_of(folder, [revision])[0]


def is_ancestor(folder: Folder, commit: str, of: str) -> bool:
    """Return whether the history of `of` includes `commit`."""
    outcome = try_git(folder, "merge-base", "--is-ancestor", "--end-of-options", commit, of)
    if outcome.code not in (0, 1):
        raise outcome.failure()
    return outcome.code == 0


def fields(output: str) -> list[str]:
    """Split the output of a command that was given `-z`."""
    return [each for each in output.split("\0") if each]


def printable(path: str) -> str:
    """Return a file's name as text that can be stored, whatever its bytes are."""
    return os.fsencode(path).decode(errors="replace")
