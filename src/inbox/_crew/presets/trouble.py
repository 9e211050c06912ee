"""Tells a provider's error, for which no thread is to blame, from an agent's other failures."""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    """Each says what to do."""

    LOGIN = "Log in again: {login}."
    CAP = "Add credit or raise the spending limit with the provider."
    LIMIT = "Wait for the limit to reset, or raise it with the provider."
    AWAY = "The provider is overloaded or out of reach. If that lasts, check the network."


@dataclass(frozen=True)
class Trouble:
    """`resets_at` is in seconds since 1970, if the agent gave a time."""

    cause: Cause
    message: str
    resets_at: float | None = None


# Some agents pass on nothing but the provider's words, and a spending cap comes as a plain 400.
_TOO_LONG = re.compile(
    r"prompt is too long|context.(window|length|limit)|maximum number of tokens|request too large", re.I
)
_WORDS = {
    Cause.CAP: r"API usage limits|spend(ing)?.(cap|limit)|credit balance|out of credits|insufficient.quota"
    r"|billing.(hard.limit|error|account)",
    Cause.LIMIT: r"usage.limit|rate.limit|too many requests|quota",
    Cause.LOGIN: r"unauthori[sz]ed|unauthenticated|authenticat(e|ion)|(log|sign) ?in again|invalid.grant"
    r"|token.{0,30}(expired|revoked|refresh)|(invalid|incorrect).{0,10}api.key"
    r"|api.key.{0,10}(valid|expired|missing)",
    Cause.AWAY: r"overloaded|at capacity|high demand|unavailable|fetch failed|error sending request"
    r"|(unable to|cannot) connect|connection (error|refused|failed|dropped)"
    r"|stream disconnected|request timed out",
}
_STATUSES = {401: Cause.LOGIN, 402: Cause.CAP, 403: Cause.LOGIN, 429: Cause.LIMIT}


def cause_of(message: str, status: int | None = None) -> Cause | None:
    """`message` is an agent's report of an error, and never the model's words or a command's output."""
    message = message[:10_000]
    if _TOO_LONG.search(message):
        return None
    by_words = next((cause for cause, words in _WORDS.items() if re.search(words, message, re.I)), None)
    by_status = Cause.AWAY if status and status >= 500 else _STATUSES.get(status or 0)
    return by_words if by_words is Cause.CAP else by_status or by_words
