"""Checks the options that runners and landers share. One that is None or absent was not given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inbox._commands.runner import RUNNER_LEASE_SECONDS
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._wording import option

_SHORTEST_LEASE_SECONDS = 0.5


def lease_seconds(options: Mapping[str, Any]) -> float:
    given = options.get("lease_seconds")
    lease = values.lease_length(RUNNER_LEASE_SECONDS if given is None else given) / 1e6
    if lease < _SHORTEST_LEASE_SECONDS:
        raise InvalidInput(
            f"{option('lease_seconds')} {lease:g} is too short to keep alive",
            f"Pass {_SHORTEST_LEASE_SECONDS} or more.",
        )
    return lease


def limit(options: Mapping[str, Any], keyword: str) -> float | None:
    value = options.get(keyword)
    if value is not None and (type(value) not in (int, float) or not value > 0):
        raise InvalidInput(
            f"{option(keyword)} cannot be {quoted(value)}", "Pass a number above 0, or leave it out."
        )
    return value


def shell_command(options: Mapping[str, Any], keyword: str) -> str | None:
    value = options.get(keyword)
    if value is not None and not values.text(value, keyword, 1 << 16).strip():
        raise InvalidInput(f"{option(keyword)} is empty", "Pass a command, or leave it out.")
    return value
