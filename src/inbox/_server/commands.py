"""A route for each command, with the command line's JSON answer. Any HTTP client can use these."""

from __future__ import annotations

import asyncio
import json
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._access.line import ServedSession
from inbox._access.rights import right_to
from inbox._api.background import BackgroundCalls
from inbox._api.door import RULES
from inbox._board.faults import as_refusal
from inbox._commands import Command, Option, all_commands
from inbox._errors import InvalidInput, NoMatchingWork, quoted
from inbox._input import values
from inbox._input.caller import Caller
from inbox._input.files import Attachment, Spool
from inbox._mcp.arguments import checked_keywords
from inbox._mcp.tools import AGENT, PAYLOAD, needs_disk
from inbox._model import MAX_ARTIFACTS
from inbox._server import answers
from inbox._server.bodies import Body, read_call

PLAN = Option("--plan", "JSON", "The plan, shaped as in a plan's file", "json", required=True)


def served_commands() -> list[Command]:
    """The commands that are one call of a rule. The others run programs, or need the database itself."""
    return [command for command in all_commands() if command.method in RULES]


def options_of(command: Command) -> dict[str, Option]:
    """A route's arguments: the command's options, less those that name a file."""
    has_run_form = f"{command.method}_run" in RULES
    options = [
        each for each in command.options if (has_run_form or not each.cli_only) and not needs_disk(each)
    ]
    if any(each.keyword == "payload_json" for each in options):
        options.append(PAYLOAD)
    if command.name == "plan":
        options.append(PLAN)
    return {option.keyword: option for option in (*options, AGENT)}


class CommandRoute:
    def __init__(self, command: Command, gate: Gate, calls: BackgroundCalls) -> None:
        self._command, self._options, self._gate, self._calls = command, options_of(command), gate, calls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        right_to(scope["identity"], self._command.method)  # before the body, which may be large
        body = await read_call(Request(scope, receive), self._command.method)
        try:
            await self._answer(body, scope, receive, send)
        finally:
            body.close()

    async def _answer(self, body: Body, scope: Scope, receive: Receive, send: Send) -> None:
        keywords = checked_keywords(self._command.name, self._options, _arguments(body))
        caller = Caller(values.optional_name(keywords.pop("agent", None), "agent"))
        line = self._gate.line(scope["identity"], caller, deferred=True)
        session = ServedSession(line)
        call = self._calls.start(session, lambda: self._run(session, keywords, body))
        hang_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([call.outcome, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if hang_up.done():
                return
            hang_up.cancel()
            outcome = call.outcome.result()
            is_cut_short = isinstance(outcome, NoMatchingWork) and line.stopped
            call.leave()
            if answers.is_download(outcome):
                call.taken()  # it carries no mail, and the name's next calls must not wait for a slow reader
            await _response(scope["path"], answers.shutting_down() if is_cut_short else outcome)(
                scope, receive, send
            )
            call.taken()
        finally:
            hang_up.cancel()
            call.abandon()

    def _run(self, session: ServedSession, keywords: dict[str, Any], body: Body) -> Any:
        if body.uploads:
            if "artifact" not in self._options:
                raise InvalidInput(f"{self._command.name} takes no artifact", "Send its arguments as JSON.")
            keywords = _with_uploads(keywords, body)
        if self._command.name == "plan":
            if not isinstance(plan := keywords.pop("plan"), dict):
                raise InvalidInput("plan must be a JSON object", 'Pass {"run": ..., "tasks": [...]}.')
            return session.plan(plan, **keywords)
        name = self._command.method
        if name == "search":
            keywords["text"] = " ".join(keywords["text"])
        if "run" in keywords and f"{name}_run" in RULES:
            name += "_run"
        return session._call(name, keywords)


def _arguments(body: Body) -> dict[str, Any]:
    hint = 'Send a JSON object of the options, such as {"thread": "thr_...", "summary": "..."}.'
    try:
        arguments = json.loads(body.arguments or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the body is not valid JSON: {error}", hint) from None
    if not isinstance(arguments, dict):
        raise InvalidInput(f"the body cannot be {quoted(arguments)}", hint)
    return arguments


def _with_uploads(keywords: dict[str, Any], body: Body) -> dict[str, Any]:
    kinds, spool = keywords.pop("artifact_kind", None) or ["file"], Spool()
    if (
        "artifact" in keywords
        or len(kinds) not in (1, len(body.uploads))
        or len(body.uploads) > MAX_ARTIFACTS
    ):
        raise InvalidInput(
            "the uploads do not fit the arguments",
            f"Send URLs or up to {MAX_ARTIFACTS} files, with one artifact_kind for all or one for each.",
        )
    attachments = [
        Attachment(kinds[at % len(kinds)], upload.filename or "-", upload.file.read(), spool)
        for at, upload in enumerate(body.uploads)
    ]
    return {**keywords, "attachments": attachments}


def _response(path: str, outcome: Any) -> Response:
    if isinstance(outcome, Exception):
        return answers.refusal(path, as_refusal(outcome))
    if answers.is_download(outcome):
        return answers.download(outcome.content, {})
    return answers.envelope(path, {"ok": True, "data": outcome.to_dict()}, outcome.warnings)
