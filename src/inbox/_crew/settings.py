"""The crew's settings: the flags of `run`, `work` and `land` over `inbox.toml`, checked and with defaults."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from inbox._commands.lander import CHECK_TIMEOUT_SECONDS
from inbox._commands.runner import AGENT_NAMES, BRIEF_FORMATS, DEFAULT_MAX_FAILURES, RUNNER_LEASE_SECONDS
from inbox._crew.events import News, Tell
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._input.config import FILE_NAME, MOST_AT_ONCE, Config, Grants, Worker
from inbox._wording import option

NO_LIMIT = float("inf")
SANDBOX_VARIABLE = "INBOX_SANDBOX"
_SHORTEST_LEASE_SECONDS = 0.5
_MOST_CHECKS_AT_ONCE = 64


@dataclass(frozen=True)
class Shell:
    """A shell command. One `from_file` runs at the top of its checkout, wherever inbox was started."""

    command: str
    from_file: bool = False


@dataclass(frozen=True)
class Settings:
    # It lies in the user's checkout.
    folder: str = "."
    until_idle: bool = False
    lease_seconds: float = RUNNER_LEASE_SECONDS

    worker: Worker = field(default_factory=Worker)
    pools: tuple[str, ...] = ()
    # What the file says of each pool.
    listed: Mapping[str, Worker] = field(default_factory=dict)
    json_brief: bool = False
    task_timeout_seconds: float = NO_LIMIT
    # None leaves it to the agent's preset.
    idle_timeout_seconds: float | None = None
    max_failures: int = DEFAULT_MAX_FAILURES
    budget_usd: float | None = None
    budget_tokens: int | None = None

    # Whether every thread gets a clone. One that lands always does.
    worktree: bool = False
    worktrees_in: str | None = None
    copy: tuple[str, ...] = ()
    prepare: Shell | None = None
    sandbox: bool = True
    grants: Grants = field(default_factory=Grants)

    branch: str | None = None
    push: str | None = None
    check: Shell | None = None
    check_timeout_seconds: float = CHECK_TIMEOUT_SECONDS
    check_concurrency: int = 1
    tests: tuple[str, ...] | None = None
    changelogs: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()

    @property
    def concurrency(self) -> int:
        return self.worker.concurrency or 1

    def serving(self, pools: Sequence[str], like: Sequence[str], tell: Tell) -> Settings:
        """The settings of a runner for `pools`. The first listed pool of `like` fills in the flags' gaps."""
        pool = next((each for each in like if each in self.listed), "")
        given, listed = self.worker, self.listed.get(pool, Worker())
        if not given.words and listed.words:
            tell(News(f"{FILE_NAME} gives the pool {pool} its agent: {shlex.join(listed.words)}"))
        worker = replace(
            given if given.words else listed, concurrency=given.concurrency or listed.concurrency
        )
        return replace(self, pools=tuple(pools), worker=worker)


def settings_from(flags: Mapping[str, Any], config: Config, tell: Tell) -> Settings:
    """`flags` are by keyword. None means not given, and other keys are ignored."""
    given = {keyword: value for keyword, value in flags.items() if value is not None}
    get = given.get
    values.at_most_one({"check": get("check"), "no_check": get("no_check") or None})

    def count(keyword: str, least: int = 1, most: int = 2**62) -> int | None:
        return values.count(given[keyword], keyword, least, most) if keyword in given else None

    def limit(keyword: str) -> float | None:
        if (value := get(keyword)) is not None and (type(value) not in (int, float) or not value > 0):
            hint = "Pass a number above 0, or leave it out."
            raise InvalidInput(f"{option(keyword)} cannot be {quoted(value)}", hint)
        return value

    def shell(keyword: str, from_file: str | None, what: str) -> Shell | None:
        if keyword in given:
            if not values.text(given[keyword], keyword, 1 << 16).strip():
                raise InvalidInput(f"{option(keyword)} is empty", "Pass a command, or leave it out.")
            return Shell(given[keyword])
        if from_file:
            tell(News(f"{FILE_NAME} gives {what}: {from_file}"))
        return Shell(from_file, from_file=True) if from_file else None

    failures = count("max_failures", least=0)
    return Settings(
        folder=get("folder", "."),
        until_idle=bool(get("until_idle")),
        lease_seconds=_lease_seconds(get("lease_seconds", RUNNER_LEASE_SECONDS)),
        worker=Worker(
            values.choice(given["with_agent"], "with", AGENT_NAMES) if "with_agent" in given else None,
            tuple(get("command", ())),
            count("concurrency", most=MOST_AT_ONCE),
        ),
        pools=tuple(values.names(get("pool"), "pool")),
        listed=config.pools,
        json_brief=values.choice(get("brief", "markdown"), "brief", BRIEF_FORMATS) == "json",
        task_timeout_seconds=limit("task_timeout_seconds") or NO_LIMIT,
        idle_timeout_seconds=limit("idle_timeout_seconds"),
        max_failures=DEFAULT_MAX_FAILURES if failures is None else failures,
        budget_usd=None if (dollars := limit("budget_usd")) == NO_LIMIT else dollars,
        budget_tokens=count("budget_tokens"),
        worktree=bool(get("worktree")),
        worktrees_in=get("worktrees_in"),
        copy=tuple(values.label(each, "copy") for each in get("copy", config.copy)),
        prepare=shell("prepare", config.prepare, "the set-up command"),
        sandbox=not get("no_sandbox") and _wants_sandbox(),
        grants=config.grants,
        branch=values.branch(given["branch"], "branch") if "branch" in given else config.branch,
        push=values.optional_label(get("push"), "push"),
        check=None if get("no_check") else shell("check", config.check, "the check"),
        check_timeout_seconds=limit("check_timeout_seconds") or CHECK_TIMEOUT_SECONDS,
        check_concurrency=count("check_concurrency", most=_MOST_CHECKS_AT_ONCE) or 1,
        tests=config.tests,
        changelogs=config.changelogs,
        programs=config.programs,
    )


def _lease_seconds(given: Any) -> float:
    if (seconds := values.lease_length(given) / 1e6) < _SHORTEST_LEASE_SECONDS:
        raise InvalidInput(
            f"{option('lease_seconds')} {seconds:g} is too short to keep alive",
            f"Pass {_SHORTEST_LEASE_SECONDS} or more.",
        )
    return seconds


def _wants_sandbox() -> bool:
    return values.choice(os.environ.get(SANDBOX_VARIABLE) or "on", SANDBOX_VARIABLE, ("on", "off")) == "on"
