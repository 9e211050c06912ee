"""Decides which runners and landers a run needs, and with which settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from inbox._api.records import Group
from inbox._commands.runner import AGENT_NAMES
from inbox._crew.land import settings as lander
from inbox._crew.old_config import DEFAULT_POOL, FILE_NAME, Config, Options, Say
from inbox._crew.work import settings as runner
from inbox._errors import InvalidInput
from inbox._git.files import checkout_root
from inbox._input import values
from inbox._model import OPEN, Thread

_BUDGETS = ("budget_usd", "budget_tokens")
_FOR_WORKTREES = ("copy", "prepare")
_NOT_FOR_REVIEWERS = ("with_agent", "command", "check", "brief")


@dataclass
class Demand:
    """The queues and the branches that a run's open threads can reach."""

    work: set[str] = field(default_factory=set)
    review: set[str] = field(default_factory=set)
    branches: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, groups: Iterable[Group], new: Iterable[Thread]) -> Demand:
        routes = [(each.work_queue, each.review_queue, each.land) for each in groups if each.stage != "stuck"]
        routes += [
            (_queue(each.assigned_to, each.pool) or "", _queue(each.reviewer, each.review_pool), each.land)
            for each in new
            if each.status in OPEN and each.not_ready != "cannot_start"
        ]
        return cls(*({queue for route in routes if (queue := route[at])} for at in range(3)))


def _queue(agent: str | None, pool: str | None) -> str | None:
    return f"agent:{agent}" if agent else pool and f"pool:{pool}"


def _names(queues: set[str], kind: str) -> list[str]:
    return sorted(each.removeprefix(f"{kind}:") for each in queues if each.startswith(f"{kind}:"))


@dataclass(frozen=True)
class Post:
    """One runner. It has a `name` if tasks were sent to that name."""

    settings: runner.Settings
    step: str
    name: str | None = None

    @property
    def queues(self) -> list[str]:
        return [f"agent:{self.name}"] if self.name else [f"pool:{each}" for each in self.settings.pools]


class Crew:
    """A run's runners and landers, before any is started. `say` hears which commands the file supplied."""

    def __init__(
        self, demand: Demand, flags: Mapping[str, Any], config: Config, own_pool: str, person: str, say: Say
    ) -> None:
        self._config, self._own_pool, self._say = config, own_pool, say
        values.at_most_one({"check": flags.get("check"), "no_check": flags.get("no_check")})
        options = {**flags, "unattended": True, "until_idle": False}
        # A review is of one commit, so outside git there is no worktree to ask for.
        options["worktree"] = bool(
            flags.get("worktree") or demand.branches or (demand.review and checkout_root("."))
        )
        if not demand.branches and "check_timeout_seconds" in flags:
            raise InvalidInput(
                "--check-timeout-seconds is for the lander, and no task lands",
                "Pass --land BRANCH, or limit the work and its check with --task-timeout-seconds.",
            )
        wanted = [
            *([] if flags.get("no_check") else ["check"]),
            *(_FOR_WORKTREES if options["worktree"] else ()),
        ]
        options = config.fill(options, wanted, say)
        self.landers = [lander.settings_from({**options, "branch": each}) for each in sorted(demand.branches)]
        if self.landers:
            options.pop("check", None)
        wishes = [*self._workers(demand, options, person), *self._reviewers(demand, options)]
        has_agent = any(own.get("with_agent") for own, _, _ in wishes)
        self.posts: list[Post] = []
        for own, step, name in wishes:
            if has_agent and not own.get("with_agent"):
                own = {key: value for key, value in own.items() if key not in _BUDGETS}
            self._add(Post(runner.settings_from(own), step, name))

    def serves(self, queue: str, step: str) -> bool:
        return any(queue in post.queues and post.step == step for post in self.posts)

    def _add(self, post: Post) -> None:
        """Pools that have no settings of their own share a runner, and so its concurrency."""
        for at, other in enumerate(self.posts):
            pools = [*other.settings.pools, *post.settings.pools]
            merged = replace(other, settings=replace(other.settings, pools=pools))
            if self._config.pools.keys().isdisjoint(pools) and merged == replace(
                post, settings=replace(post.settings, pools=pools)
            ):
                self.posts[at] = merged
                return
        self.posts.append(post)

    def _workers(
        self, demand: Demand, options: Options, person: str
    ) -> list[tuple[Options, str, str | None]]:
        listed = self._config.pools
        # A file with a single pool plainly means that one for tasks that name none.
        spare = [each for each in listed if f"pool:{each}" not in demand.review]
        for_own = spare[0] if len(spare) == 1 else DEFAULT_POOL
        wishes: list[tuple[Options, str, str | None]] = []
        for pool in _names(demand.work, "pool"):
            sources = [pool, for_own if pool == self._own_pool else DEFAULT_POOL]
            wishes.append(({**self._with_pool(options, sources), "pool": pool}, "work", None))
        for name in _names(demand.work - {f"agent:{person}"}, "agent"):
            own = self._with_pool(options, [DEFAULT_POOL])
            wishes.append(({**own, "pool": None, "concurrency": 1}, "work", name))
        able = [each for each in wishes if each[0].get("with_agent") or each[0].get("command")]
        if wishes and not able:
            choose = f" Or choose a pool of {FILE_NAME}: --pool {spare[0]}" if spare else ""
            raise InvalidInput(
                "run has no agent to give the tasks to",
                f"Name one, as in --with claude, or end the line with -- COMMAND.{choose}",
            )
        return able

    def _reviewers(self, demand: Demand, options: Options) -> list[tuple[Options, str, str | None]]:
        """A review is left to people unless its pool has an agent of its own."""
        given = {key: value for key, value in options.items() if key not in _NOT_FOR_REVIEWERS}
        if options.get("review_with"):
            given["with_agent"] = values.choice(options["review_with"], "review_with", AGENT_NAMES)
            for pool in _names(demand.review & demand.work, "pool"):
                raise InvalidInput(
                    f"the pool {pool} both works and reviews, so --review-with cannot serve it",
                    "Give the reviews a pool of their own.",
                )
        found = [
            {**self._with_pool(given, [pool]), "pool": pool}
            for pool in _names(demand.review - demand.work, "pool")
        ]
        return [(own, "review", None) for own in found if own.get("with_agent") or own.get("command")]

    def _with_pool(self, options: Options, sources: list[str]) -> Options:
        return self._config.for_pools({**options, "pool": sources}, self._say)
