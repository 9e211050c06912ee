"""A stand-in for GitHub Enterprise on loopback, with one repository.

It gives only the fields that inbox reads. `make github` holds all that passes to GitHub's own description.
"""

import hashlib
import itertools
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from support import git
from support.openapi import departures

_ROOT = "/api/v3/repos/owner/shop"
_RIGHTS = {"owner": "admin", "maria": "write", "stranger": "read"}


class Seen(NamedTuple):
    method: str
    path: str
    token: str | None
    status: int


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.hub.lock:
            status, headers, content = self.server.hub.answer(self.command, self.path, self.headers, body)
            path = urlsplit(self.path).path
            self.server.hub.seen.append(Seen(self.command, path, self.headers["Authorization"], status))
        self.send_response(status)
        for each in {**headers, "Content-Length": len(content)}.items():
            self.send_header(*each)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *words):
        pass


class OnGitHub:
    token = "made-up-token-0123456789"

    def __init__(self, folder):
        self.bare = folder / "owner" / "shop.git"
        git(folder, "init", "-q", "--bare", "-b", "main", self.bare)
        git(self.bare, "config", "http.receivepack", "true")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub, self.lock, self._ids = self, threading.RLock(), itertools.count(100)
        self.site = f"http://127.0.0.1:{self._server.server_port}"
        self.url, self.env = f"{self.site}/owner/shop.git", {"GH_ENTERPRISE_TOKEN": self.token}
        self.seen, self.departures, self._pulls, self.reviews, self._comments = [], [], [], [], {}
        self.checks, self.workflows, self.statuses, self._logs = {}, {}, {}, {}
        # Is given the method and the path once a call has had its effect, and may return another answer.
        self.instead = lambda method, path: None

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        assert not self.departures

    def until_known(self, *branches):
        pass

    def protect(self, branch):
        (hook := self.bare / "hooks" / "update").write_text(f'#!/bin/sh\ntest "$1" != refs/heads/{branch}\n')
        hook.chmod(0o755)

    def requests(self):
        with self.lock:
            return [dict(each) for each in self._pulls]

    def edit(self, number, **fields):
        self._pulls[number - 1].update(fields)

    def job(self, commit, state, said="", name="tests", suite=1):
        id = next(self._ids)
        self._logs[id] = f"2026-01-01T00:00:00.0000000Z \x1b[31m{said}\x1b[0m\n##[error]Exit 1\nCleaning up\n"
        self.checks.setdefault(commit, {})[name, suite] = {
            "id": id,
            "name": name,
            "conclusion": None if state == "pending" else state,
            "html_url": None,
            "output": {"title": None, "summary": None, "text": None},
            "app": {"slug": "github-actions"},
            "check_suite": {"id": suite},
        }

    def workflow(self, commit, conclusion, suite=1):
        fields = {"workflow_id": 1, "event": "pull_request", "path": "ci.yml", "html_url": self.site}
        run = {"id": next(self._ids), "conclusion": conclusion, "check_suite_id": suite, **fields}
        self.workflows.setdefault(commit, {})[suite] = run

    def review(self, who, body, approves=False, on=None):
        id, user = next(self._ids), {"login": who, "id": len(who)}
        self._comments[id] = [{"user": user, "path": on[0], "body": on[1], "diff_hunk": "@@"}] if on else []
        state = "APPROVED" if approves else "CHANGES_REQUESTED"
        self.reviews.append({"id": id, "user": user, "body": body, "state": state})

    def squash(self, number):
        branch = self._pulls[number - 1]["head"]["ref"]
        tree = git(self.bare, "merge-tree", "--write-tree", "main", branch)
        commit = git(self.bare, "commit-tree", "-p", "main", "-m", "Squashed", tree)
        with self.lock:
            git(self.bare, "update-ref", f"refs/pull/{number}/head", branch)
            git(self.bare, "update-ref", "refs/heads/main", commit)
            git(self.bare, "update-ref", "-d", f"refs/heads/{branch}")
            self.edit(number, state="closed", merged_at="2026-01-01T00:00:00Z")

    def answer(self, method, target, headers, body):
        _, _, path, query, _ = urlsplit(target)
        if path.startswith("/owner/shop.git/"):
            return self._git(method, path, query, headers, body)
        if path.startswith("/storage/"):
            return 200, {}, self._logs[int(path.rpartition("/")[2])].encode()
        if path == "/api/v3/meta":
            return 200, {"X-GitHub-Enterprise-Version": "3.19.0"}, b"{}"
        if headers["Authorization"] != f"token {self.token}":
            return 401, {}, json.dumps({"message": f"Bad credentials: {headers['Authorization']}"}).encode()
        query, given = dict(parse_qsl(query)), json.loads(body or "null")
        status, data = self._route(f"{method} {path.removeprefix(_ROOT)}", query, given)
        more = {"Location": data} if status == 302 else {}
        if isinstance(data, tuple):
            (field, items), size, page = data, int(query.get("per_page", 30)), int(query.get("page", 1))
            if len(items) > page * size:
                more["Link"] = f'<{self.site}{path}?page={page + 1}>; rel="next"'
            items = items[(page - 1) * size : page * size]
            data = {field: items} if field else items
        self.departures += departures(method, path.removeprefix("/api/v3"), query, given, status, data)
        content = json.dumps(data).encode()
        more["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
        is_same = headers["If-None-Match"] == more["ETag"]
        return self.instead(method, path) or ((304, more, b"") if is_same else (status, more, content))

    def _route(self, call, query, given):
        """A list comes as its field, if it has one, and its items."""
        match re.split("[ /]+", call.strip()):
            case ["GET"]:
                return 200, {"name": "shop"}
            case ["GET", "pulls"]:
                return 200, (None, [x for x in self._pulls if f"owner:{x['head']['ref']}" == query["head"]])
            case ["POST", "pulls"]:
                return self._open(given)
            case ["GET" | "PATCH", "pulls", number]:
                self.edit(int(number), **given or {})
                return 200, self._pulls[int(number) - 1]
            case ["GET", "pulls", number, "reviews"]:
                return 200, (None, self.reviews if number == "1" else [])
            case ["GET", "pulls", _, "reviews", review, "comments"]:
                return 200, (None, self._comments[int(review)])
            case ["GET", "collaborators", who, "permission"] if who in _RIGHTS:
                return 200, {"permission": _RIGHTS[who]}
            case ["GET", "commits", commit, "check-runs"]:
                return 200, ("check_runs", list(self.checks.get(commit, {}).values()))
            case ["GET", "commits", commit, "status"]:
                return 200, ("statuses", self.statuses.get(commit, []))
            case ["GET", "actions", "runs"]:
                return 200, ("workflow_runs", list(self.workflows.get(query["head_sha"], {}).values()))
            case ["GET", "actions", "jobs", job, "logs"]:
                return 302, f"{self.site}/storage/{job}"
        return 404, {"message": "Not Found"}

    def _open(self, given):
        if given["head"] == given["base"]:
            return 422, {"message": "Validation Failed"}
        if any(each["head"]["ref"] == given["head"] and each["state"] == "open" for each in self._pulls):
            return 422, {"message": "A pull request already exists"}
        number = len(self._pulls) + 1
        own = {"number": number, "html_url": f"{self.site}/owner/shop/pull/{number}", "merged_at": None}
        refs = {each: {"ref": given[each]} for each in ("head", "base")}
        self._pulls.append({**given, **own, **refs, "state": "open"})
        return 201, self._pulls[-1]

    def _git(self, method, path, query, headers, body):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.bare.parents[1]),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        out = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True).stdout
        head, _, content = out.partition(b"\r\n\r\n")
        fields = dict(each.split(": ", 1) for each in head.decode().splitlines())
        return int(fields.pop("Status", "200")[:3]), fields, content
