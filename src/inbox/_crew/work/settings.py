"""A runner's settings, checked and with their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inbox._commands.runner import BRIEF_FORMATS, DEFAULT_MAX_FAILURES, RUNNER_LEASE_SECONDS
from inbox._crew.presets import AGENTS
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._wording import option
from inbox._workspace.options import lease_seconds, limit, shell_command

NO_LIMIT = float("inf")
_MOST_AT_ONCE = 1000
_NEED_WORKTREE = ("copy", "prepare", "worktrees_in", "from_head", "push")


@dataclass(frozen=True)
class Settings:
    """The flags of `inbox work`. With `agent`, `command` holds that agent's further arguments."""

    command: list[str]
    pools: list[str] = field(default_factory=list)
    agent: str | None = None
    concurrency: int = 1
    until_idle: bool = False
    unattended: bool = False
    max_failures: int | None = None
    task_timeout_seconds: float = NO_LIMIT
    # None leaves it to the agent's preset.
    idle_timeout_seconds: float | None = None
    lease_seconds: float = RUNNER_LEASE_SECONDS
    budget_usd: float | None = None
    budget_tokens: int | None = None
    check: str | None = None
    json_brief: bool = False
    worktree: bool = False
    copy: list[str] = field(default_factory=list)
    prepare: str | None = None
    worktrees_in: str | None = None
    from_head: bool = False
    push: str | None = None


def _refuse_unfit(agent: str | None, given: Mapping[str, Any]) -> None:
    if "budget_usd" in given and not (agent and AGENTS[agent].reports_cost):
        with_cost = ", ".join(name for name, each in AGENTS.items() if each.reports_cost)
        instead = f"Use {option('budget_tokens', 'N')}, or" if agent else "Leave it out, or use"
        raise InvalidInput(
            f"{agent or 'a command'} reports no cost, so {option('budget_usd')} could not stop it",
            f"{instead} an agent that does: {with_cost}.",
        )
    if "budget_tokens" in given and not agent:
        raise InvalidInput(
            f"a command reports no tokens, so {option('budget_tokens')} could not stop it",
            f"Leave it out, or run a coding agent with {option('with', 'AGENT')}.",
        )
    if agent and str(given.get("brief")).strip().lower() == "json":
        raise InvalidInput(f"{agent} takes its brief in Markdown", f"Leave out {option('brief')}.")


def settings_from(options: Mapping[str, Any]) -> Settings:
    """Settings from the keywords of `inbox work`'s options. None means not given; other keys are ignored."""
    given = {keyword: value for keyword, value in options.items() if value is not None}
    get = given.get
    if not (get("command") or get("with_agent")):
        raise InvalidInput(
            "the runner has nothing to run",
            "Name a coding agent, as in --with claude, or end the line with: -- COMMAND",
        )
    for keyword in _NEED_WORKTREE:
        if get(keyword) and not get("worktree"):
            raise InvalidInput(
                f"{option(keyword)} applies only to worktrees", f"Add {option('worktree')}, or leave it out."
            )

    def count(keyword: str, least: int = 1) -> int | None:
        return values.count(given[keyword], keyword, least, 2**62) if keyword in given else None

    unattended = bool(get("unattended") or get("with_agent"))
    agent = values.choice(given["with_agent"], "with", list(AGENTS)) if "with_agent" in given else None
    _refuse_unfit(agent, given)
    failures = count("max_failures", least=0)
    return Settings(
        command=list(get("command", [])),
        pools=values.names(get("pool"), "pool"),
        agent=agent,
        concurrency=values.count(get("concurrency", 1), "concurrency", most=_MOST_AT_ONCE),
        until_idle=bool(get("until_idle")),
        unattended=unattended,
        max_failures=DEFAULT_MAX_FAILURES if failures is None and unattended else failures or None,
        task_timeout_seconds=limit(given, "task_timeout_seconds") or NO_LIMIT,
        idle_timeout_seconds=limit(given, "idle_timeout_seconds"),
        lease_seconds=lease_seconds(given),
        budget_usd=None if (dollars := limit(given, "budget_usd")) == NO_LIMIT else dollars,
        budget_tokens=count("budget_tokens"),
        check=shell_command(given, "check"),
        json_brief=values.choice(get("brief", "markdown"), "brief", BRIEF_FORMATS) == "json",
        worktree=bool(get("worktree")),
        copy=[values.label(each, "copy") for each in get("copy", [])],
        prepare=shell_command(given, "prepare"),
        worktrees_in=get("worktrees_in"),
        from_head=bool(get("from_head")),
        push=values.optional_label(get("push"), "push"),
    )
