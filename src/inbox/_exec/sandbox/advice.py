"""Guesses, from the output of a check that fails only in the sandbox, which grant it lacks."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from inbox._exec.environment import EVERYONES, inherited, matching
from inbox._exec.sandbox.base import Sandbox
from inbox._exec.sandbox.confining import Confining
from inbox._exec.sandbox.paths import is_hidden, is_within, is_within_any, real

_MOST = 5
# A path in quotes may hold spaces.
_PATH = re.compile(r"""(?<=['"`‘])/[^'"`’\n]+(?=['"`’])|(?<![\w./:-])/[^\s'"`’:,;()\[\]<>]+""")
_THROWAWAY_HOME = re.compile(r".*/inbox-\w+/home(?=/)")
_WRITING = re.compile(r"read-only|cannot (create|touch)|can't create|EROFS|mkdir", re.IGNORECASE)
_NETWORK = re.compile(
    r"connection refused|ECONNREFUSED|ENETUNREACH|EAI_AGAIN|ENOTFOUND|network is unreachable|resolve host"
    r"|name resolution|name or service not known|(failed|unable|couldn't|could not) (to )?connect",
    re.IGNORECASE,
)
_SET_ANYWAY = ("HOME", "PWD", "OLDPWD", "TMPDIR", "SHLVL")


def suggest_grant(sandbox: Sandbox, output: str) -> str | None:
    """A `[sandbox]` table for inbox.toml, with what to add. None if the output gives no clue."""
    if not isinstance(sandbox, Confining):
        return None
    outside, grants = inherited(), sandbox.grants
    passed = matching(outside, (*EVERYONES, *_SET_ANYWAY, *grants.keep))
    names = [name for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", output) if name in outside]
    wanted: dict[str, list[str]] = {"read": [], "write": [], "env": [n for n in names if n not in passed]}
    for line in output.splitlines():
        kind = "write" if _WRITING.search(line) else "read"
        for word in _PATH.findall(line):
            path = Path(_THROWAWAY_HOME.sub(lambda _: str(Path.home()), word.rstrip(".")))
            if kind == "write" and not os.path.exists(path):
                path = path.parent
            if _would_help(sandbox, path, kind):
                is_at_home = is_within(path, Path.home())
                wanted[kind].append(f"~/{path.relative_to(Path.home())}" if is_at_home else str(path))
    lines = [
        f"{kind} = {json.dumps(list(dict.fromkeys(values))[:_MOST], ensure_ascii=False)}"
        for kind, values in wanted.items()
        if values
    ]
    if _NETWORK.search(output) and sandbox.can_mount and not grants.network:
        lines.append("network = true")
    return "\n".join(["[sandbox]", *lines]) if lines else None


def _would_help(sandbox: Confining, named: Path, kind: str) -> bool:
    """Never the checkout, which a check must not test, nor anything as wide as the home."""
    if not os.path.exists(named):
        return False
    path, grants = real(named), sandbox.grants
    given = [*map(real, grants.write), Path("/dev"), Path("/proc"), real(sandbox.checkout)]
    if kind == "read":
        given += [*map(real, grants.read), *sandbox.readable]
    is_wide = is_within(real(Path.home()), path) or is_within(real(sandbox.checkout), path)
    return not (is_wide or is_within_any(path, given) or is_hidden(path, list(map(real, sandbox.hidden))))
