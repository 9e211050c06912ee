"""Decides which runners and landers a run needs, and with which settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inbox._commands.runner import AGENT_NAMES
from inbox._crew.events import Tell
from inbox._crew.settings import Settings
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.config import DEFAULT_POOL, FILE_NAME, Worker
from inbox._results import Route, Terms


@dataclass(frozen=True)
class Post:
    """One runner. It has a `name` if tasks were sent to that name."""

    settings: Settings
    step: str
    name: str | None = None
    # It reviews only what inbox itself is in doubt about, such as changes to the tests.
    is_judge: bool = False

    @property
    def queues(self) -> list[str]:
        return [f"agent:{self.name}"] if self.name else [f"pool:{each}" for each in self.settings.pools]


class Posts:
    """The runners and the branches for a run's open threads, and for any that are added under its terms."""

    def __init__(
        self,
        settings: Settings,
        terms: Terms,
        routes: Sequence[Route],
        review_with: str | None,
        person: str,
        tell: Tell,
    ) -> None:
        self._settings, self._terms, self._tell = settings, terms, tell
        self._work = {each.work_queue for each in routes}
        self._review = {each.review_queue or "" for each in routes} | {f"pool:{terms.review_pool or ''}"}
        self.branches = sorted({branch for branch in (terms.land, *(each.land for each in routes)) if branch})
        wishes = [*self._workers(person), *self._reviewers(review_with)]
        has_preset = any(post.settings.worker.preset for post in wishes)
        self.runners: list[Post] = []
        for post in wishes:
            if has_preset and not post.settings.worker.preset:
                post = replace(post, settings=replace(post.settings, budget_usd=None, budget_tokens=None))
            self._add(post)
        if terms.judge_pool and (self.branches or (settings.worktree and settings.check)):
            own = own_settings(settings, terms.pool, self._review, lambda news: None)
            self.runners.append(Post(replace(own, pools=(terms.judge_pool,)), "review", is_judge=True))

    @property
    def pool_for_fixes(self) -> str:
        """The run's own pool comes first, if it has an agent."""
        pools = (each.settings.pools for each in self.runners if each.step == "work")
        return next((each[0] for each in pools if each), self._terms.pool)

    def serves(self, queue: str, step: str) -> bool:
        return any(queue in post.queues and post.step == step for post in self.runners)

    def _add(self, post: Post) -> None:
        """Pools that have no settings of their own share a runner, and so its concurrency."""
        for at, other in enumerate(self.runners):
            pools = (*other.settings.pools, *post.settings.pools)
            merged, alike = (
                replace(each, settings=replace(each.settings, pools=pools)) for each in (other, post)
            )
            if self._settings.listed.keys().isdisjoint(pools) and merged == alike:
                self.runners[at] = merged
                return
        self.runners.append(post)

    def _workers(self, person: str) -> list[Post]:
        settings, own_pool, tell = self._settings, self._terms.pool, self._tell
        posts = [Post(own_settings(settings, own_pool, self._review, tell), "work")]
        posts += [
            Post(settings.serving([pool], [pool, DEFAULT_POOL], tell), "work")
            for pool in _names(self._work, "pool")
            if pool != own_pool
        ]
        for name in _names(self._work - {f"agent:{person}"}, "agent"):
            own = settings.serving([], [DEFAULT_POOL], tell)
            posts.append(Post(replace(own, worker=replace(own.worker, concurrency=1)), "work", name))
        able = [post for post in posts if post.settings.worker.words]
        if self._work - {f"agent:{person}"} and not any(
            self._work.intersection(post.queues) for post in able
        ):
            spare = [each for each in settings.listed if f"pool:{each}" not in self._review]
            choose = f" Or choose a pool of {FILE_NAME}: --pool {spare[0]}" if spare else ""
            raise NoAgent(
                "run has no agent to give the tasks to",
                f"Name one, as in --with claude, or end the line with -- COMMAND.{choose}",
            )
        return able

    def _reviewers(self, preset: str | None) -> list[Post]:
        """A review is left to people unless its pool has an agent of its own."""
        preset = preset and values.choice(preset, "review_with", AGENT_NAMES)
        for pool in _names(self._review & self._work, "pool") if preset else ():
            raise InvalidInput(
                f"the pool {pool} both works and reviews, so --review-with cannot serve it",
                "Give the reviews a pool of their own.",
            )
        worker = Worker(preset, concurrency=self._settings.worker.concurrency)
        given = replace(self._settings, worker=worker, json_brief=False)
        found = (
            given.serving([pool], [pool], self._tell) for pool in _names(self._review - self._work, "pool")
        )
        return [Post(each, "review") for each in found if each.worker.words]


class NoAgent(InvalidInput):
    pass


def own_settings(settings: Settings, pool: str, reviewing: set[str], tell: Tell) -> Settings:
    """For the run's own pool. A file with a single pool for work plainly means that one."""
    spare = [each for each in settings.listed if f"pool:{each}" not in reviewing]
    return settings.serving([pool], [pool, spare[0] if len(spare) == 1 else DEFAULT_POOL], tell)


def _names(queues: set[str], kind: str) -> list[str]:
    return sorted(
        name for each in queues if each.startswith(f"{kind}:") and (name := each.removeprefix(f"{kind}:"))
    )
