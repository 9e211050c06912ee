"""A program at a real pseudo-terminal."""

import os

import pexpect

from support import INBOX, PATIENCE


def at_terminal(words, cwd, **env):
    """A `pexpect` child, with the installed `inbox` on its path."""
    path = os.path.dirname(INBOX) + os.pathsep + os.environ["PATH"]
    return pexpect.spawn(
        words[0],
        list(words[1:]),
        cwd=cwd,
        env={**os.environ, "PATH": path, "TERM": "xterm", "NO_COLOR": "1", **env},
        encoding="utf-8",
        dimensions=(50, 200),
        timeout=PATIENCE,
    )


def ending(child):
    """The exit code, and what was printed since the last `expect`."""
    rest = child.read()
    child.close()
    return child.exitstatus, rest
