"""One run of a command: its arguments, its inbox, and the printing of its answer."""

from __future__ import annotations

import os
import sys

from inbox._api.door import RUNNER, is_server
from inbox._api.inbox import Inbox
from inbox._api.mail_session import MailSession
from inbox._commands.environment import given_lease
from inbox._errors import InboxError, InvalidInput, NoInbox, Undelivered, without_passwords
from inbox._input import values
from inbox._model import OUTPUT_BUDGET_BYTES, BroadcastResult, ClaimResult, ThreadResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TextIO

    from inbox._cli.parse import Line
    from inbox._model import Notice, Result

    Data = dict[str, Any]

_STEERING = [
    "send",
    "reply",
    "approve",
    "reject",
    "reopen",
    "cancel",
    "edit",
    "reassign",
    "broadcast",
    "plan",
    "pause",
    "resume",
    "answer",
    "revert",
]


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def write(stream: TextIO | None, content: str | bytes) -> None:
    """Returns only once the stream has taken all of it."""
    if stream is None:
        raise Undelivered(None)
    data = content.encode(stream.encoding, "backslashreplace") if isinstance(content, str) else content
    try:
        stream.flush()
        view = memoryview(data)
        while view:
            view = view[stream.buffer.write(view) or 0 :]
        stream.buffer.flush()
    except (OSError, ValueError) as error:
        raise Undelivered(error) from error


def _prints_utf8() -> bool:
    return sys.stdout is not None and sys.stdout.encoding.lower().replace("-", "") == "utf8"


def print_json(value: object) -> None:
    import json

    text = json.dumps(value, ensure_ascii=not _prints_utf8(), separators=(",", ":"))
    if not text.isascii():
        # Some readers split lines at these, and C1 controls can drive a terminal.
        text = text.translate({code: f"\\u{code:04x}" for code in (0x2028, 0x2029, *range(0x80, 0xA0))})
    write(sys.stdout, text + "\n")


class Call:
    """What a handler gets. It prints through `answer` or `report`, and may return an exit code."""

    def __init__(self, line: Line) -> None:
        self.name = line.name and without_passwords(line.name)
        self.arguments = line.arguments
        self.json: bool = line.settings.get("json", False)
        self.db: str | None = line.settings.get("db")
        # The agent's settings start these, and name the inbox that its runner stands in for.
        if line.name in ("hook", "mcp") and os.environ.get("INBOX_DB", "").startswith(RUNNER):
            self.db = None
        self._line = line
        self._inbox: Inbox | None = None
        self._sessions: list[MailSession] = []
        self._login_name: str | None = None
        self._typed = bytearray()

    @property
    def given_agent(self) -> str | None:
        """The name from `--agent` or `INBOX_AGENT`."""
        agent: str | None = self._line.settings.get("agent", os.environ.get("INBOX_AGENT") or None)
        return agent

    @property
    def agent(self) -> str | None:
        if self.given_agent is not None or is_server(self.db):  # a server's token has the name
            return self.given_agent
        if self._login_name:
            return self._login_name
        from inbox._api.names import saved_name

        return saved_name()

    @property
    def inbox(self) -> Inbox:
        if self._inbox is None:
            self._inbox = Inbox(self.db, None if "from_agent" in self.arguments else self.agent)
        return self._inbox

    def act_as_person(self) -> bool:
        """Go on as the leader of the run that is being steered, else at a terminal under the login name."""
        if self._login_name:
            return False
        name = self._run_leader()
        if not (name or (sys.stdin and sys.stdin.isatty() and sys.stdout and sys.stdout.isatty())):
            return False
        self.close()
        self._login_name, self._inbox, self._sessions = name or login_name(), None, []
        return True

    def _run_leader(self) -> str | None:
        given = self.arguments
        if self.name not in _STEERING:
            return None
        from inbox._api.session import Session

        # A mistyped key or run is told as that. Only `send` and `plan` may name a run that is new.
        try:
            name = Session(self.inbox).leader_of(given.get("thread"), given.get("run"), given.get("pool"))
            if not name and given.get("run") and self.name not in ("send", "plan"):
                self.inbox.report(run=given["run"], limit=1)
        except NoInbox:
            return None  # the command may make one
        return name

    def _stdin(self, flag: str) -> Any:
        if sys.stdin is None:
            raise InvalidInput(f"{flag} is stdin, which is closed", "Pipe the text in, or name a file.")
        may_run_again = self.agent is None and (self.name in _STEERING or sys.stdin.isatty())
        if not (may_run_again or self._typed):
            return sys.stdin.buffer
        from inbox._cli.rereading import reread

        return reread(sys.stdin.buffer, self._typed)

    def session(self, on_progress: Callable[[int, int], None] | None = None) -> MailSession:
        """An inbox whose messages count as read only once an answer has been printed."""
        session = MailSession(
            self.inbox,
            deferred=True,
            # In another encoding, escapes may take three times the room.
            budget=OUTPUT_BUDGET_BYTES // (1 if _prints_utf8() else 3),
            lease=given_lease(),
            on_progress=on_progress,
            run_check=self._run_check,
        )
        self._sessions.append(session)
        return session

    def _run_check(self, needed: Data) -> None:
        from inbox._cli.own_check import run_own_check

        run_own_check(self.inbox, needed)

    def keywords(self) -> Data:
        """The arguments as the library takes them, with stdin in place of `-`."""
        assert self._line.command is not None
        keywords, readers = {}, []
        for option in self._line.command.options:
            if option.cli_only or (value := self.arguments.get(option.keyword)) is None:
                continue
            keyword = option.keyword
            if keyword == "body" and value == "-" and "body_file" not in self.arguments:
                keyword = "body_file"
            if option.type in ("file", "files") or keyword == "body_file":
                paths = value if option.type == "files" else [value]
                readers += [option.name] * paths.count("-")
                files = [self._stdin(option.name) if path == "-" else path for path in paths]
                value = files if option.type == "files" else files[0]
            keywords[keyword] = value
        if len(readers) > 1:
            raise InvalidInput(
                f"{' and '.join(readers)} cannot both read stdin", "Put one of them in a file."
            )
        return keywords

    def answer(self, result: Result) -> None:
        """Print the result of one of `Inbox`'s methods."""
        try:
            self.report(result.to_dict(), None, result.warnings)
        except (Undelivered, KeyboardInterrupt) as failure:
            for session in self._sessions:
                session.lost(result)
            if isinstance(failure, Undelivered) and _is_write(result):
                from inbox._text.answers import answer_text

                failure.outcome = answer_text(self.name or "", result.to_dict()).partition("\n")[0]
            raise

    def report(self, data: Data, text: str | None, warnings: Sequence[Notice] = ()) -> None:
        """Print `data` with --json, else `text`, which must already be safe for a terminal."""
        if self.json:
            self._print_envelope({"ok": True, "command": self.name, "data": data}, warnings)
        else:
            self.warn(warnings)
            if text is None and is_terminal(sys.stdout):
                from inbox._cli.terminal import print_answer

                print_answer(self.name or "", data)
            else:
                if text is None:
                    from inbox._text.answers import answer_text

                    text = answer_text(self.name or "", data)
                write(sys.stdout, text + "\n")
        self._delivered()

    def refuse(self, error: InboxError) -> None:
        if self.json:
            self._print_envelope(
                {"ok": False, "command": self.name, "error": error.to_dict()}, error.warnings
            )
        else:
            from inbox._text.answers import error_text

            self.warn(error.warnings)
            _print_aside(error_text(error.to_dict()))
        self._delivered()

    def warn(self, warnings: Sequence[Notice]) -> None:
        for warning in warnings:
            from inbox._text.answers import warning_text

            try:
                _print_aside(warning_text(warning.to_dict()))
            except Undelivered:
                pass  # the answer itself may still get through

    def _print_envelope(self, envelope: Data, warnings: Sequence[Notice]) -> None:
        print_json({**envelope, "warnings": [each.to_dict() for each in warnings]} if warnings else envelope)

    def _delivered(self) -> None:
        for session in self._sessions:
            try:
                session.delivered()
            except InboxError:
                pass  # the answer is out; its messages stay unread and will be shown again

    def forget_mail(self) -> None:
        """What was gathered for an answer that will not be printed stays unread."""
        self._sessions.clear()

    def close(self) -> None:
        if self._inbox is not None:
            self._inbox.close()


def _is_write(result: Result) -> bool:
    """Whether the answer reports a change that stands. A claim that never arrived is handed back."""
    from inbox._results import AdoptResult, DismissResult, PlanResult

    writes = (ThreadResult, PlanResult, BroadcastResult, DismissResult, AdoptResult)
    return (
        isinstance(result, writes) and not isinstance(result, ClaimResult) and not vars(result).get("dry_run")
    )


def login_name() -> str:
    """The name of the person at this machine, as an agent's name."""
    import getpass

    try:
        return values.name("-".join(getpass.getuser().split()), "agent")
    except (KeyError, OSError, InvalidInput):
        raise InvalidInput("your login name cannot serve as an agent's name", "Pass --agent NAME.") from None


def _print_aside(text: str) -> None:
    if is_terminal(sys.stderr):
        from inbox._cli.terminal import print_aside

        print_aside(text)
    else:
        write(sys.stderr, text + "\n")
