"""Finds out whose token a request carries, and slows down whoever keeps sending bad ones."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from concurrent.futures import Executor

from starlette.types import Scope

from inbox._access.gate import Gate
from inbox._access.identity import Identity, refused_token
from inbox._errors import Unauthorized
from inbox._server.answers import too_many_failures

MOST_FAILURES_A_MINUTE = 20
_MOST_ADDRESSES = 10_000


def bearer_token(scope: Scope) -> str:
    for name, value in scope["headers"]:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            return str(value[7:].decode("latin-1").strip())
    return ""


class Guard:
    """A valid token always passes, so that bad ones from behind the same proxy lock nobody out."""

    def __init__(self, gate: Gate, threads: Executor) -> None:
        self._gate, self._threads = gate, threads
        self._failures = Counter[str]()
        self._minute_began = time.monotonic()

    async def identify(self, scope: Scope, token: str) -> Identity:
        if not token:
            raise refused_token("is missing: send it as Authorization: Bearer TOKEN")
        if identity := self._gate.known(token):
            return identity
        if time.monotonic() - self._minute_began > 60:
            self._failures, self._minute_began = Counter(), time.monotonic()
        address = (scope.get("client") or [""])[0]
        is_crowded = len(self._failures) >= _MOST_ADDRESSES
        is_suspect = is_crowded or self._failures[address] >= MOST_FAILURES_A_MINUTE
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._threads, self._gate.identify, token, is_suspect)
        except Unauthorized:
            if is_suspect:
                raise too_many_failures() from None
            self._failures[address] += 1
            raise
