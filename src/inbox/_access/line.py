"""The back end that a server gives each request. Routes, MCP tools and the board all call through it."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from inbox._access import rights
from inbox._access.context import Request, ServedContext, is_needed
from inbox._access.identity import Identity
from inbox._api import right
from inbox._api.door import RULES, Backend, method
from inbox._api.session import Session
from inbox._core.context import Context
from inbox._core.view import View
from inbox._errors import InboxError, InvalidInput, nearest, quoted
from inbox._input import values
from inbox._input.caller import Caller
from inbox._model import COMMAND, ShowResult
from inbox._results import InitResult
from inbox._rules.mail import delivery, tokens
from inbox._upkeep.export import ExportResult, export
from inbox._upkeep.export_output import stream_output

_CONTENT = (
    "summary",
    "body",
    "payload",
    "payload_json",
    "attachments",
    "checkout",
    "printed",
    "idempotency_key",
)
_CARRIER = """SELECT m.thread_id, m.kind, m.to_agent, CASE WHEN {} THEN 1 ELSE 0 END AS is_own,
        CASE WHEN t.handin_event_id = m.event_id THEN 1 ELSE 0 END AS is_handed_in
    FROM artifacts a JOIN messages m ON m.event_id = a.event_id JOIN threads t ON t.thread_id = m.thread_id
    WHERE a.artifact_id = ?"""
_RUNS_AMONG = "SELECT DISTINCT run_id FROM threads WHERE run_id IN ({})"


def _no_path(path: str) -> NoReturn:
    raise InvalidInput("the server accepts no path", "Send what the file holds, or use the inbox command.")


def _own_name(context: Context) -> str:
    assert isinstance(context, ServedContext)
    return context.read(lambda view: context.identity.name)


def _token_for_lease(context: Context, thread: str, lease_token: str) -> str:
    assert isinstance(context, ServedContext)
    return tokens.for_lease(context, thread, lease_token, context.identity.name, context.identity.expires_at)


def _confirm_delivery(context: Context, events: list[int], lease: list[str] | None = None) -> bool:
    assert isinstance(context, ServedContext)
    if lease is not None and not (isinstance(lease, list) and len(lease) == 2):
        raise InvalidInput("lease must be a thread and a token", "Pass what the answer gave as `confirm`.")
    claim = lease and (values.label(lease[0], "thread"), values.label(lease[1], "lease_token"))
    return delivery.confirm(context, events, context.identity.thread, claim or None)


def _take_mail(context: Context, events: list[int], unread: list[int]) -> bool:
    assert isinstance(context, ServedContext)
    return delivery.confirm(context, events, context.identity.thread, unless_read=unread)


def _export(context: Context) -> ExportResult:
    """Its `content` is a temporary file, so that a slow client does not hold the snapshot open."""
    assert isinstance(context, ServedContext)
    context.read(lambda view: None)  # checks the token
    file = tempfile.TemporaryFile()  # noqa: SIM115  # closed once it is sent
    result = export(
        Context(context.store.unshared, context.caller), stream_output(None, file.write, None), None
    )
    vars(result)["content"] = file
    return result


class ServedSession(Session):
    """A handle on a `Served` line, with the calls that only a remote client makes."""

    export = method(lambda: _export, right.ADMIN_AGAIN)
    own_name = method(lambda: _own_name, right.LOOK)
    token_for_lease = method(lambda: _token_for_lease, right.RUN_AGAIN)
    confirm_delivery = method(lambda: _confirm_delivery, right.MAIL_AGAIN)
    take_mail = method(lambda: _take_mail, right.MAIL)

    def __init__(self, line: Served) -> None:
        self._backend = line


class Served(Backend):
    shares_disk = False

    def __init__(
        self, parent: Context, identity: Identity, asked: Caller, deferred: bool, anonymous: bool = False
    ) -> None:
        """`asked` is what the caller says of itself. The token decides how much of that counts."""
        rights.require_name(identity, asked.agent, "agent")
        # A viewer looks on without a name, which would limit `watch` to threads of its own.
        is_nameless = identity.role == "viewer" or (anonymous and identity.sees_everything)
        self.caller = Caller(
            None if is_nameless else asked.agent or identity.name,
            budget=asked.budget,
            lease=asked.lease,
            # Whatever opens a file asks this first.
            is_database=_no_path,
        )
        self.identity, self.name, self.target = identity, "this server", ""
        self._context = Context(parent.store, self.caller, parent, deferred)

    @property
    def agent(self) -> str | None:
        return self.identity.name if self.identity.role == "viewer" else self.caller.agent

    def call(self, name: str, keywords: dict[str, Any], request: Request | None = None) -> Any:
        identity, line = self.identity, self._context
        needed, request = rights.right_to(identity, name), request or Request()
        rule = RULES[name].find()
        keywords = _completed(name, keywords, identity, request)
        rights.require_arguments(identity, name, keywords)
        defers = line.undelivered is not None and name not in ("confirm_delivery", "take_mail")
        # `fetch` marks nothing read, and without a pool it needs a name.
        caller = Caller(identity.name) if (identity.role, name) == ("viewer", "fetch") else self.caller
        context = ServedContext(line, caller, identity, needed, request, defers)
        # Keys are looked up among the threads that the caller may see, so it learns nothing of the others.
        keywords = context.with_thread_ids(keywords)
        if not identity.sees_everything:
            self._confine(context, name, keywords)
        try:
            result = rule(context, **keywords)
        finally:
            if line.undelivered is not None:
                line.undelivered += context.undelivered or []
        if isinstance(result, ShowResult) and context.sees_only_result:
            result.messages = [each for each in result.messages if each.kind == "result"]
            vars(result).pop("dependencies", None)
        if isinstance(result, InitResult):
            result.db, result.warnings[:] = self.name, []
        return result

    def exchange(self, name: str, keywords: dict[str, Any]) -> dict[str, Any]:
        try:
            return self.answer(name, self.call(name, keywords))
        except InboxError as error:
            return self.answer(name, error)

    def answer(self, name: str, outcome: object) -> dict[str, Any]:
        """A call's result or error for a `Remote`, with the mail that it is to confirm."""
        answer = {"error" if isinstance(outcome, InboxError) else "result": outcome, "shown": self.shown()}
        return {**answer, "unread": self.shown(only_unread=True)} if name == "read" else answer

    def _confine(self, context: ServedContext, name: str, keywords: dict[str, Any]) -> None:
        named = values.labels(keywords.get("thread"), "thread")
        if name == "spending" and (runs := keywords["runs"]):
            asked = [values.label(each, "run") for each in runs]
            rows = context.read(lambda view: view.all_in(_RUNS_AMONG, asked))
            keywords["runs"] = [row["run_id"] for row in rows]
        context.is_narrowed = False
        if name == "record_check":
            named = values.labels(keywords["thread_ids"], "thread_ids")
            if (run := values.optional_label(keywords.get("run"), "run")) is not None:
                context.read(lambda view: self._require_run(view, run))
        if name == "artifact":
            artifact_id = values.label(keywords["artifact_id"], "the artifact's id")
            context.read(lambda view: self._require_artifact(view, artifact_id))
        for context.thread_id in named:  # the last is checked with the call's first transaction
            if len(named) > 1:
                context.read(lambda view: None)
        if context.right.thread == right.OWN_OR_NEEDED and keywords.get("mark_read"):
            context.right = right.Right(context.right.roles, repeatable=True)
        # A wait on one thread has to see the message that takes the thread away.
        waits_on_one = name == "wait_reply" or (name == "watch" and bool(named))
        is_command_mail = self.identity.role == COMMAND and context.right.is_mail
        context.is_narrowed = (context.right.narrowed and not waits_on_one) or is_command_mail

    def _require_run(self, view: View, run: str) -> None:
        own, given = self.identity.own_threads("t")
        if not view.one(
            f"SELECT 1 AS found FROM threads t WHERE run_id = ? AND {own} LIMIT 1", (run, *given)
        ):
            raise rights.forbidden(self.identity, f"record a check for the run {quoted(run)}")

    def _require_artifact(self, view: View, artifact_id: str) -> None:
        identity = self.identity
        own, given = identity.own_threads("t")
        row = view.one(_CARRIER.format(own), (*given, artifact_id))
        if row is None or row["is_own"] or (row["to_agent"] == identity.name and identity.role != COMMAND):
            return
        is_output = row["kind"] in ("result", "progress") or row["is_handed_in"]
        if not (is_output and is_needed(view, identity, row["thread_id"])):
            raise rights.forbidden(identity, f"see {artifact_id}")

    def session(self, caller: Caller, deferred: bool, anonymous: bool = False) -> Served:
        return Served(self._context, self.identity, caller, deferred, anonymous)

    def report_progress(self, on_progress: Callable[[int, int], None] | None) -> None:
        self._context.on_progress = on_progress

    def shown(self, only_unread: bool = False) -> list[int]:
        """Returns the events whose messages are to be marked read, once the client has the answer."""
        return [
            row["event_id"] for row in self._context.undelivered or [] if row["unread"] or not only_unread
        ]

    def delivered(self) -> None:
        self._context.acknowledge()

    @property
    def stopped(self) -> bool:
        return self._context.stopped

    def stop(self) -> None:
        self._context.stop()

    close = stop


@cache
def _parameters(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """The keywords that a rule takes, and those that it needs."""
    known, needed = set[str](), set[str]()
    for each in list(inspect.signature(RULES[name].find()).parameters.values())[1:]:
        known.update(_CONTENT if each.kind is each.VAR_KEYWORD else [each.name])
        if each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            needed.add(each.name)
    return frozenset(known), frozenset(needed)


def _completed(name: str, keywords: dict[str, Any], identity: Identity, request: Request) -> dict[str, Any]:
    """The keywords, checked against the rule's, with what the token and a resumed wait add to them."""
    known, needed = _parameters(name)
    for keyword in sorted(keywords.keys() - known):
        guess = "".join(f"Did you mean {near}? " for near in nearest(keyword, known)[:1])
        raise InvalidInput(
            f"{name} has no argument {quoted(keyword)}", f"{guess}Is the server as new as the client?"
        )
    for keyword in sorted(needed - keywords.keys()):
        raise InvalidInput(f"{name} needs {keyword}", f"Pass {keyword}.")
    if identity.role == COMMAND and "lease_token" in known and keywords.get("lease_token") is None:
        keywords = {**keywords, "lease_token": identity.lease_token}
    has_cursor = keywords.get("after_event") is not None or keywords.get("after_message") is not None
    if request.resumed and "after_event" in known and not has_cursor:
        keywords = {**keywords, "after_event": request.resumed[0]}
    return keywords
