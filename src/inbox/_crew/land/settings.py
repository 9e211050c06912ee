"""A lander's settings, checked and with their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inbox._commands.lander import CHECK_TIMEOUT_SECONDS
from inbox._commands.runner import RUNNER_LEASE_SECONDS
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._wording import option
from inbox._workspace.options import lease_seconds, limit, shell_command


@dataclass(frozen=True)
class Settings:
    """The flags of `inbox land`. `folder` lies in the checkout whose repository has the branch."""

    branch: str
    check: str | None
    push: str | None = None
    until_idle: bool = False
    copy: list[str] = field(default_factory=list)
    prepare: str | None = None
    worktrees_in: str | None = None
    lease_seconds: float = RUNNER_LEASE_SECONDS
    check_timeout_seconds: float = CHECK_TIMEOUT_SECONDS
    folder: str = "."


def settings_from(options: Mapping[str, Any]) -> Settings:
    """Read the keywords of `inbox land`'s options. None means not given, and other keys are ignored."""
    get = {keyword: value for keyword, value in options.items() if value is not None}.get
    if get("branch") is None:
        raise InvalidInput("the lander has no branch to serve", f"Name it: {option('branch', 'main')}")
    values.at_most_one({"check": get("check"), "no_check": get("no_check") or None})
    if get("check") is None and not get("no_check"):
        raise InvalidInput(
            "the lander has no check to run",
            f"Pass {option('check', 'COMMAND')}, or {option('no_check')} to land changes untested.",
        )
    return Settings(
        branch=values.branch(get("branch"), "branch"),
        check=shell_command(options, "check"),
        push=values.optional_label(get("push"), "push"),
        until_idle=bool(get("until_idle")),
        copy=[values.label(each, "copy") for each in get("copy", [])],
        prepare=shell_command(options, "prepare"),
        worktrees_in=get("worktrees_in"),
        lease_seconds=lease_seconds(options),
        check_timeout_seconds=limit(options, "check_timeout_seconds") or CHECK_TIMEOUT_SECONDS,
        folder=get("folder", "."),
    )
