"""Keeps a run's one pull request up to date, and turns what the forge says of it into tasks."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial

from inbox._api.records import Delivering, Progress
from inbox._api.session import Session
from inbox._crew.events import News, Tone, Wait
from inbox._crew.finisher import Step
from inbox._crew.forge import ci, words
from inbox._crew.forge.finding import open_forge
from inbox._crew.forge.fixes import Fixes
from inbox._crew.forge.forges import Forge, Job, Light, Request, State, foremost
from inbox._crew.forge.web import Away, Refused
from inbox._crew.service import Service
from inbox._crew.site import Site
from inbox._errors import NotFound, WorkFailed, quoted, without_passwords
from inbox._gate.merges import unconflicted
from inbox._git.command import GitFailed, git, is_ancestor
from inbox._model import CLOSED
from inbox._results import PlanResult, Terms
from inbox._text.safe import line

_OUTAGE_SECONDS = 24 * 3600
_MOST_TASKS = 1000


@contextmanager
def open_request(
    service: Service, session: Session, site: Site, run: str, terms: Terms, tokens: Mapping[str, str]
) -> Iterator[PullRequest]:
    assert site.remote
    forge = open_forge(git(site.repository.root, "remote", "get-url", "--", site.remote.name), tokens)
    with closing(forge.web):
        yield PullRequest(service, session, site, forge, run, terms)


class PullRequest:
    """All that it knows between two looks is on the forge or in the inbox, so a kill loses nothing."""

    def __init__(
        self, service: Service, session: Session, site: Site, forge: Forge, run: str, terms: Terms
    ) -> None:
        assert site.remote and terms.land and terms.base
        self._service, self._session, self._forge, self._run = service, session, forge, run
        self._call, self._tell = service.until_stopped, service.tell
        self._site, self._repository, self._remote = site, site.repository, site.remote
        self._branch, self._base = terms.land, terms.base
        self._request: Request | None = None
        self._wait: Wait | None = None
        self._jobs: tuple[str, list[Job]] = ("", [])
        self._has_ci = False
        # The keys of the tasks that had landed at the start, which a new or a pruned inbox does not know.
        self._on_branch: list[str] = []
        self._looked_at = self._due_at = self._changed_at = time.monotonic()
        self._away_since: float | None = None
        self._base_due_at = 0.0

    def is_delivered(self, preview: PlanResult) -> bool:
        """Whether the request was merged, and no work is left. Raises `WorkFailed` if it was closed."""
        # Unlike a list of requests, this tells a missing repository from one that has none.
        self._forge.web.get("")
        request = self._find()
        if request and request.state is State.CLOSED:
            hint = (
                "Reopen it there and run this again. Or start afresh with --run NAME, which leaves out "
                "what earlier requests have delivered."
            )
            raise WorkFailed(f"the pull request {line(request.url)} was closed", hint)
        if not request or self._known().state != State.MERGED:
            return False
        self._fixes(request).cancel()
        has_work = any(each.status not in CLOSED for each in preview.threads)
        return not (has_work or self._has_news(self._remote.tip(self._branch)))

    def require_right(self) -> None:
        self._base_tip()  # or else a missing base would look like a missing right
        self._forge.require_right(self._base)

    def meanwhile(self, progress: Progress) -> str | None:
        """While tasks are live, it only looks for a merged or closed request, and for a mended base."""
        self._wait, self._due_at = None, 0
        is_red = any((each.name, each.reason) == (self._branch, "red") for each in progress.pauses)
        if is_red and time.monotonic() > self._base_due_at:
            self._base_due_at = time.monotonic() + ci.LAST_PAUSE_SECONDS / 6
            with suppress(GitFailed):  # the lander tells of a remote that is away
                self._take_base_in()
        is_open = self._request and self._request.state is State.OPEN
        if not is_open or time.monotonic() < self._looked_at + ci.LAST_PAUSE_SECONDS / 2:
            return None
        self._looked_at = time.monotonic()
        try:
            request = self._find()
            if request and request.state is State.MERGED:
                self._fixes(request).cancel()
                if self._call(partial(self._session.run_progress, self._run)).live:
                    self.make_branch()
        except (Away, Refused, GitFailed):
            return None  # no reason to stop the agents; `finish` tells of it if it lasts
        return "closed" if request and request.state is State.CLOSED else None

    def _take_base_in(self) -> None:
        """The lander sees the branch move, and checks what waits on top of that."""
        tip, base = self._remote.tip(self._branch), self._base_tip()
        if tip and is_ancestor(self._repository.root, base, tip):
            return
        if not (tip and self._has_news(tip)):
            self.make_branch()
        elif (merged := self._repository.merge(tip, base)).is_clean:
            self._push_merge(merged.tree, tip, base)
        else:
            fixes = self._fixes(self._request)
            if fixes.is_new("conflict", base[:12]) and not fixes.is_spent("conflict"):
                fixes.open("conflict", base[:12], partial(words.about_conflict, self._base, base), base)
            return
        self._tell(News(f"{self._base} has moved, so {self._branch} takes it in"))

    def finish(self, progress: Progress, reason: str) -> Step:
        if (now := time.monotonic()) < self._due_at:
            return self._wait
        least = 0.0
        try:
            step, self._away_since = self._look(reason), None
            since = self._changed_at
        except (Away, GitFailed) as error:
            since = self._away_since = self._away_since or now
            if now > since + _OUTAGE_SECONDS:
                return "outage"
            least = error.seconds if isinstance(error, Away) else 0
            step = Wait("forge", f"the forge: {line(without_passwords(error.message), 300)}")
        self._wait, self._looked_at = step if isinstance(step, Wait) else None, time.monotonic()
        self._due_at = self._looked_at + max(ci.pause_after(now - since), least) if self._wait else 0
        return step

    def _look(self, reason: str) -> Step:
        request, tip = self._find(), self._remote.tip(self._branch)
        if request and request.state is State.CLOSED:
            return "closed"
        is_open = bool(request and request.state is State.OPEN)
        if not (tip and (is_open or self._has_news(tip))):
            if not request:
                self._tell(News(f"there is nothing to add to {self._base}, so no pull request is opened"))
            return reason
        request = self._publish(request if is_open else None)
        return self._mend(request, tip) if reason == "done" else reason

    def _mend(self, request: Request, tip: str) -> Step:
        """A conflict comes first, since a forge runs no CI on it, and other fixes would only add to it."""
        fixes, base = self._fixes(request), self._base_tip()
        if not self._repository.merge(tip, base).is_clean:
            if fixes.is_done("conflict", base[:12]) and self._merge_unchanged(tip, base):
                return None
            describe = partial(words.about_conflict, self._base, base)
            return fixes.open("conflict", base[:12], describe, merges=base)
        is_new = partial(fixes.is_new, "review")
        for review in self._forge.requests_for_changes(request.number, is_new)[:1]:
            comments = self._forge.comments(request.number, review)
            return fixes.open("review", review.id, partial(words.about_review, review, comments))
        jobs = self._forge.jobs(tip)
        if (tip, jobs) != self._jobs:
            self._jobs, self._changed_at = (tip, jobs), time.monotonic()
        self._has_ci = self._has_ci or bool(jobs or fixes.count("ci"))
        match ci.light_of(jobs, time.monotonic() - self._changed_at, self._has_ci):
            case Light.GREEN:
                self._tell(News("its CI is green" if jobs else "it has no CI", Tone.GOOD))
                return "done"
            case Light.RED:
                red = [each for each in jobs if each.light is Light.RED]

                def about() -> tuple[str, str]:
                    return words.about_ci(red, [self._forge.log(x, tip) for x in red[: words.MOST_LOGS]], tip)

                # Gitea numbers the statuses of each commit from one.
                return fixes.open("ci", f"{tip[:8]}-{max(each.id for each in red)}", about)
        return Wait(f"ci {tip}", f"the CI of {line(request.url)} at {tip[:12]}")

    def _merge_unchanged(self, tip: str, base: str) -> bool:
        """A task that settles every conflict in the branch's favour has nothing to land but the merge."""
        if git(self._repository.root, "diff-tree", tip, unconflicted(self._repository, tip, base)):
            return False
        self._push_merge(f"{tip}^{{tree}}", tip, base)
        return True

    def _push_merge(self, tree: str, tip: str, base: str) -> None:
        merge = self._repository.commit_tree(tree, [tip, base], f"Merge {self._base}\n")
        if (outcome := self._remote.update({f"refs/heads/{self._branch}": (tip, merge)})).code:
            raise outcome.failure()

    def _known(self) -> Delivering:
        return self._call(partial(self._session.delivering, self._run))

    def _fixes(self, request: Request | None) -> Fixes:
        known = self._known()
        known.fixes = dict.fromkeys(self._on_branch, "done") | known.fixes
        return Fixes(self._service, self._session, self._run, known, request.number if request else 0)

    def _find(self) -> Request | None:
        number = self._known().number
        request = self._forge.read(number) if number else None
        if not request or request.state is not State.OPEN:
            # A kill may have come between opening one and recording it.
            request = foremost([request, self._forge.find(self._branch, self._base)])
        return request and self._record(request)

    def _record(self, request: Request) -> Request:
        before, known, self._request = self._request, self._known(), request
        if not before or (before.number, before.state) != (request.number, request.state):
            self._tell(News(f"the pull request is {request.state}: {request.url}"))
        # A run has no record until its plan is applied, as when it carries on with a new inbox.
        if known.land and (known.number, known.state) != (request.number, request.state):
            unmerged = self._beyond(request) if request.state is State.MERGED else []
            facts = request.number, request.url, request.state.value, unmerged
            self._call(partial(self._session.record_request, self._run, *facts))
        return request

    def _beyond(self, merged: Request) -> list[str]:
        """The branch's commits that came too late for a request."""
        tip, head = self._remote.tip(self._branch), self._remote.refs(f"refs/pull/{merged.number}/head")
        others = ("--not", self._base_tip(), *head.values())
        return git(self._repository.root, "rev-list", "--ignore-missing", tip, *others).split() if tip else []

    def _publish(self, request: Request | None) -> Request:
        known = self._known()
        try:
            report = self._call(partial(self._session.report, run=self._run, limit=_MOST_TASKS)).to_dict()
        except NotFound:
            # The tasks are on the branch, and were done with another inbox, which described them.
            if request:
                return request
            report = {"counts": {}, "done": [], "failed": []}
        told = {each["thread"]["key"] for each in (*report["done"], *report["failed"])}
        report = words.without(report, set(known.merged))
        text = words.description(known.goal, report, [key for key in self._on_branch if key not in told])
        body = words.with_description(request.body if request else "", text)
        if not request:
            title = words.title(self._run, known.goal, [each["thread"]["subject"] for each in report["done"]])
            return self._record(self._forge.open(self._branch, self._base, title, body))
        if body != request.body.replace("\r\n", "\n").strip():
            self._forge.describe(request.number, body)
        return request

    def _base_tip(self) -> str:
        if tip := self._remote.tip(self._base):
            return tip
        hint = "Name a branch that is there with --land, or push this one."
        raise NotFound(f"{self._remote.name} has no branch {quoted(self._base)}", hint)

    def _has_news(self, tip: str | None) -> bool:
        """Whether the branch has anything that has not been merged."""
        if not tip or is_ancestor(self._repository.root, tip, self._base_tip()):
            return False
        if not (self._request and self._request.state is State.MERGED):
            return True
        # After a squash its commits are no part of the base, but the forge remembers what it merged.
        return tip not in self._remote.refs(f"refs/pull/{self._request.number}/head").values()

    def make_branch(self) -> None:
        """A branch that has nothing of its own starts again from the base as that now is."""
        tip, base = self._remote.tip(self._branch), self._base_tip()
        if tip == base:
            return
        if self._has_news(tip):
            own, old = (
                {*found["landed"], *found["landed_in_parts"]}
                for found in (self._site.settled_tasks(x, self._run) for x in (self._branch, self._base))
            )
            self._on_branch = sorted(each.partition(" ")[0] for each in own - old)
            return
        outcome = self._remote.update({f"refs/heads/{self._branch}": (tip or "", base)})
        if outcome.code and self._remote.tip(self._branch) in (tip, None):
            hint = "Git needs a login of its own that may push there. It is not given the forge's token."
            raise GitFailed(f"{self._remote.name} refuses the branch {self._branch}: {outcome.said}", hint)
