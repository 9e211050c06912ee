"""What a run asks of a forge, in GitHub's words and in Gitea's, which Forgejo shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar
from urllib.parse import quote

from inbox._crew.forge.web import Refused, Web, unless_missing

Data = dict[str, Any]


class State(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class Light(StrEnum):
    GREEN = "green"
    PENDING = "pending"
    RED = "red"


@dataclass(frozen=True)
class Request:
    number: int
    url: str
    state: State
    body: str


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    light: Light
    said: str = ""
    url: str = ""
    has_log: bool = False


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    body: str


# Whatever else a job has ended with, such as `cancelled`, is no pass.
_LIGHTS: dict[str | None, Light] = {
    **dict.fromkeys(("success", "neutral", "skipped", "warning"), Light.GREEN),
    **dict.fromkeys((None, "pending", "action_required"), Light.PENDING),
}


class Forge(ABC):
    _WANTS_CHANGES: ClassVar[str]

    def __init__(self, web: Web, owner: str) -> None:
        """`web` leads to the repository."""
        self.web, self._owner = web, owner

    @abstractmethod
    def find(self, branch: str, base: str) -> Request | None:
        """The branch's open request, or else one that is over."""

    @abstractmethod
    def jobs(self, commit: str) -> list[Job]:
        """The latest run of each of a commit's CI jobs."""

    @abstractmethod
    def log(self, job: Job, commit: str) -> str: ...

    @abstractmethod
    def _comments(self, path: str) -> list[Data]: ...

    def read(self, number: int) -> Request:
        return _request(self.web.get(f"/pulls/{number}"))

    def open(self, branch: str, base: str, title: str, body: str) -> Request:
        """Returns the one that is open, if there is one: an earlier answer may have been lost."""
        try:
            return _request(self.web.send("POST", "/pulls", head=branch, base=base, title=title, body=body))
        except Refused:
            if (found := self.find(branch, base)) and found.state is State.OPEN:
                return found
            raise

    def require_right(self, base: str) -> None:
        """No forge lists a token's rights, but each looks at them before it refuses a senseless request."""
        try:
            self.web.send("POST", "/pulls", head=base, base=base)
        except Refused as refusal:
            if refusal.status in (401, 403, 404):
                raise

    def describe(self, number: int, body: str) -> None:
        self.web.send("PATCH", f"/pulls/{number}", body=body)

    def requests_for_changes(self, number: int, is_new: Callable[[int], bool]) -> list[Review]:
        """Those by people who may write to the repository, and who have not approved since."""
        standing: list[Data] = []
        for each in (x for x in self.web.pages(f"/pulls/{number}/reviews") if x["user"]):
            if each["state"] == "APPROVED":
                standing = [other for other in standing if other["user"]["id"] != each["user"]["id"]]
            elif each["state"] == self._WANTS_CHANGES and not each.get("dismissed") and is_new(each["id"]):
                standing.append(each)
        return [
            Review(each["id"], each["user"]["login"], each["body"] or "")
            for each in standing
            if self._is_by_collaborator(each)
        ]

    def comments(self, number: int, review: Review) -> list[tuple[str, str]]:
        """Where each of the reviewer's own comments is, and what it says."""
        found = []
        for each in self._comments(f"/pulls/{number}/reviews/{review.id}/comments"):
            if each["user"] and each["user"]["login"] == review.author:
                found.append((f"{each['path']}\n{each['diff_hunk']}", each["body"]))
        return found

    def _is_by_collaborator(self, review: Data) -> bool:
        path = f"/collaborators/{quote(review['user']['login'], safe='')}/permission"
        with unless_missing():
            return self.web.get(path)["permission"] in ("write", "admin", "owner")
        return False

    def _workflows(self, commit: str) -> list[Data]:
        with unless_missing():
            return self.web.pages("/actions/runs", "workflow_runs", head_sha=commit)
        return []

    def _statuses(self, commit: str, field: str) -> list[Job]:
        return [
            Job(x["id"], x["context"], _light(x[field]), x["description"] or "", x["target_url"] or "")
            for x in self.web.pages(f"/commits/{commit}/status", "statuses")
        ]


class GitHub(Forge):
    _WANTS_CHANGES = "CHANGES_REQUESTED"

    def find(self, branch: str, base: str) -> Request | None:
        found = self.web.pages("/pulls", state="all", head=f"{self._owner}:{branch}", base=base)
        return foremost(map(_request, found))

    def jobs(self, commit: str) -> list[Job]:
        # A job that needs another has no check run until that one is over, but its workflow is there.
        runs = self._workflows(commit)
        latest = {(x["workflow_id"], x["event"]): x for x in sorted(runs, key=lambda x: x["id"])}.values()
        replaced = {x.get("check_suite_id") for x in runs} - {x.get("check_suite_id") for x in latest}
        checks = [
            each
            for each in self.web.pages(f"/commits/{commit}/check-runs", "check_runs")
            if (each["check_suite"] or {}).get("id") not in replaced
        ]
        jobs = list(map(_check_run, checks))
        for run in latest:
            light, suite = _light(run["conclusion"]), {"id": run.get("check_suite_id")}
            # One that could not start has no jobs to tell of that.
            if light is Light.PENDING or not any(each["check_suite"] == suite for each in checks):
                name, said = run.get("name") or run["path"], run["conclusion"] or ""
                jobs.append(Job(run["id"], name, light, said, run["html_url"]))
        return [*jobs, *self._statuses(commit, "state")]

    def log(self, job: Job, commit: str) -> str:
        return self.web.log(f"/actions/jobs/{job.id}/logs") if job.has_log else ""

    def _comments(self, path: str) -> list[Data]:
        return self.web.pages(path)


class Gitea(Forge):
    _WANTS_CHANGES = "REQUEST_CHANGES"

    def __init__(self, web: Web, owner: str) -> None:
        super().__init__(web, owner)
        web.page_size_name = "limit"

    def find(self, branch: str, base: str) -> Request | None:
        with unless_missing():
            first = _request(self.web.get(f"/pulls/{quote(base, safe='')}/{quote(branch)}"))
            # That is any one of the branch's requests.
            for each in () if first.state is State.OPEN else self.web.pages("/pulls", state="open"):
                head, target = each["head"], each["base"]
                if (head["ref"], target["ref"], head["repo_id"]) == (branch, base, target["repo_id"]):
                    return _request(each)
            return first
        return None

    def jobs(self, commit: str) -> list[Job]:
        return self._statuses(commit, "status")

    def log(self, job: Job, commit: str) -> str:
        # Forgejo and older Giteas give no logs.
        with suppress(Refused):
            for run in self._workflows(commit) if job.url else ():
                for each in self.web.pages(f"/actions/runs/{run['id']}/jobs", "jobs"):
                    if each["html_url"].endswith(job.url):
                        return self.web.log(f"/actions/jobs/{each['id']}/logs")
        return ""

    def _comments(self, path: str) -> list[Data]:
        return list(self.web.get(path))

    def _is_by_collaborator(self, review: Data) -> bool:
        """Only a repository's admin may ask what others may do. Anyone can see whose review counts."""
        try:
            return review["official"] or super()._is_by_collaborator(review)
        except Refused:
            return False


def foremost(requests: Iterable[Request | None]) -> Request | None:
    """The open one, or else the latest."""
    return max(filter(None, requests), key=lambda x: (x.state is State.OPEN, x.number), default=None)


def _request(data: Data) -> Request:
    state = State.MERGED if data["merged_at"] else State(data["state"])
    return Request(data["number"], data["html_url"], state, data["body"] or "")


def _light(outcome: str | None) -> Light:
    return _LIGHTS.get(outcome, Light.RED)


def _check_run(data: Data) -> Job:
    said = "\n".join(filter(None, (data["output"][part] for part in ("title", "summary", "text"))))
    is_action = (data["app"] or {}).get("slug") == "github-actions"
    return Job(data["id"], data["name"], _light(data["conclusion"]), said, data["html_url"] or "", is_action)
