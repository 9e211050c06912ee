"""Lends a confined agent a copy of its login, and keeps that copy and the user's own file in step.

The file itself cannot be lent. Agents replace it by renaming, which a sandbox cannot allow for one name
alone, and it can hold more than tokens: OpenCode's can name a server from which it loads settings.
"""

from __future__ import annotations

import copy
import json
import math
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inbox._exec.folders import opened, put_file

_LOOK_SECONDS = 0.05
_MOST_BYTES = 1 << 20
# From this length on, a token may follow one of any length.
_SURELY_A_TOKEN = 24
_RENEWABLE = re.compile(r"token|access|refresh|expir", re.IGNORECASE)
_TIME = re.compile(r"expir|last.?refresh", re.IGNORECASE)
# No spaces, and no address, to which the user's own sessions might send their tokens.
_TOKEN = re.compile(r"(?!.*://)[!-~]+")


def renewed(lent: dict[str, Any], agents: dict[str, Any], users: dict[str, Any]) -> dict[str, Any]:
    """The user's login, with the tokens that the agent alone has renewed since it was `lent`.

    Only the provider could tell a good token, so this goes by what every refresh looks like: a time moves,
    and each token gives way to one like it. Nothing is taken away, since an agent that loses the race for a
    refresh logs itself out.
    """
    result, changes = copy.deepcopy(users), list[tuple[dict[str, Any], str, Any]]()

    def compare(before: dict[str, Any], now: dict[str, Any], theirs: dict[str, Any]) -> None:
        for name, new in now.items():
            old = before.get(name)
            if isinstance(old, dict) and isinstance(new, dict) and isinstance(theirs.get(name), dict):
                compare(old, new, theirs[name])
            elif new != old == theirs.get(name) and _RENEWABLE.search(name) and _is_like(new, old):
                changes.append((theirs, name, new))

    compare(lent, agents, result)
    if any(_TIME.search(name) for _, name, _ in changes):
        for entry, name, new in changes:
            entry[name] = new
    return result


def _is_like(new: object, old: object) -> bool:
    if isinstance(new, str) and isinstance(old, str | None):
        return bool(_TOKEN.fullmatch(new)) and len(new) >= min(len(old or "") / 2, _SURELY_A_TOKEN)
    is_number = isinstance(new, int | float) and not isinstance(new, bool) and 0 < new < math.inf
    return is_number and isinstance(old, int | float | None)


class Login:
    def __init__(self, users: Path, home: Path, parts: Sequence[str]) -> None:
        self._users, self._home, self._parts = Path(os.path.realpath(users)), home, parts
        # What each file held when they were last brought in step.
        self._users_had: dict[str, Any] | None = None
        self._agent_had: dict[str, Any] = {}

    @contextmanager
    def lent(self) -> Iterator[None]:
        """A refresh spends the old token, so every other session needs the new one at once."""
        over = threading.Event()

        def follow() -> None:
            while not over.wait(_LOOK_SECONDS):
                self._step()

        self._take_away()
        self._step()
        (follower := threading.Thread(target=follow, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            follower.join()
            self._step()
            self._take_away()

    def _step(self) -> None:
        # Either file may be missing, or half written.
        with suppress(OSError, ValueError, RecursionError):
            if self._users_had is not None and (agents := _read(self._home, self._parts)) != self._agent_had:
                self._bring_home(self._users_had, agents)
        with suppress(OSError, ValueError):
            if (users := self._read_users()) != self._users_had:
                put_file(self._home, self._parts, json.dumps(users, indent=2))
                self._users_had = self._agent_had = users

    def _bring_home(self, lent: dict[str, Any], agents: dict[str, Any]) -> None:
        import fcntl

        with opened(self._users.parent, ()) as folder:
            fcntl.flock(folder, fcntl.LOCK_EX)  # against the other agents' runners
            users = self._read_users()
            if (merged := renewed(lent, agents, users)) != users:
                put_file(self._users.parent, [self._users.name], json.dumps(merged, indent=2))
        self._agent_had = agents
        if merged == agents:
            self._users_had = merged

    def _read_users(self) -> dict[str, Any]:
        return _read(self._users.parent, [self._users.name])

    def _take_away(self) -> None:
        with suppress(OSError), opened(self._home, self._parts[:-1]) as folder:
            os.unlink(self._parts[-1], dir_fd=folder)


def _read(root: Path, parts: Sequence[str]) -> dict[str, Any]:
    with opened(root, parts[:-1]) as folder:
        file = os.open(parts[-1], os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        found = json.loads(os.read(file, _MOST_BYTES))
    finally:
        os.close(file)
    if not isinstance(found, dict):
        raise ValueError("it is no login")
    return found
