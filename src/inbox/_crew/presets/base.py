"""What all presets share: one start of a coding agent, and the reading of its JSON lines."""

from __future__ import annotations

import json
import operator
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from inbox._clones.clone import Clone
from inbox._crew.presets.home import Home
from inbox._crew.presets.trouble import Cause, Trouble, cause_of
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach
from inbox._model import Usage
from inbox._text.safe import block, line

Event = dict[str, Any]

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_STEP_BYTES = 400
_OUTPUT_LINES = 6
_TROUBLE_BYTES = 600
# A longer line is no event that is worth holding in memory.
_MAX_LINE_BYTES = 64 << 20


@dataclass(frozen=True)
class Request:
    """What the runner asks of one start."""

    # The user's own arguments for the agent.
    extra: Sequence[str] = ()
    # Folders outside the working folder that the agent must write, such as its way to the inbox.
    writable: Sequence[str] = ()
    budget_usd: float | None = None
    # Whether our sandbox is around the agent. Its own then leaves the network open.
    is_confined: bool = False
    uses_own_sandbox: bool = True

    def unless_given(self, flag: str, *values: str, aliases: Sequence[str] = ()) -> list[str]:
        """Returns the flag with its values, or nothing if the user's own arguments set it."""
        given = {each.partition("=")[0] for each in self.extra}
        return [] if given & {flag, *aliases} else [flag, *values]


class Tokens(NamedTuple):
    """`input` includes the cached tokens, and `output` the reasoning."""

    input: int = 0
    cached: int = 0
    output: int = 0

    def plus(self, other: Tokens) -> Tokens:
        return Tokens(*map(operator.add, self, other))


class Preset(ABC):
    """One start of a coding agent: its command line, and what its output has said so far.

    The prompt goes on stdin. Pass the output to `feed` and `feed_stderr` as it comes, then call `finish`.
    All three return lines for the log, which are safe to print.
    """

    name: ClassVar[str]
    reports_cost: ClassVar[bool] = False
    # Longer than the agent's own longest silent command.
    idle_seconds: ClassVar[float] = 900
    how_to_log_in: ClassVar[str]
    # Arguments with which it tells, for free, whether it is logged in.
    login_question: ClassVar[tuple[str, ...]] = ()
    # Flags by which the user may have named another login, or chosen the agent's sandbox themselves.
    login_flags: ClassVar[tuple[str, ...]] = ()
    sandbox_flags: ClassVar[tuple[str, ...]] = ()
    # The arguments that turn its own sandbox off, if it has one.
    unconfined: ClassVar[str | None] = None

    def __init__(self, session: str | None = None) -> None:
        """`session` is that of an earlier start, which this one resumes."""
        earlier = json.loads(session) if session else {}
        self._resumed: str | None = earlier.get("id")
        # The session's totals, for the agents that go on counting after a resume.
        self._session_tokens = Tokens(*earlier.get("tokens", ()))
        self._session_cost_usd: float = earlier.get("cost_usd", 0)
        self._session_id: str | None = None
        self._tokens: Tokens | None = None
        self._cost_usd: float | None = None
        self._stdout, self._stderr = bytearray(), bytearray()
        self.text = ""
        # Set as soon as it is known. An agent that then goes on running only waits, and can be ended.
        self.trouble: Trouble | None = None
        self.failure: str | None = None
        self.over_budget = False
        self.unknown_session = False

    @abstractmethod
    def command(self, request: Request) -> list[str]:
        """Returns the command line."""

    @contextmanager
    def reach(self, clone: Clone | None) -> Iterator[Reach]:
        """Yields what this start needs beyond its clone, if it has one: its settings, login and variables."""
        with ExitStack() as stack:
            parent = clone.place.admin if clone else None
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inbox-", dir=parent)))
            reach = Reach(read=(folder,), env=self._equip(folder, clone))
            if clone and clone.sandbox.confines:
                home = Home(clone, self.name, stack)
                reach |= self._move_in(home)
                reach |= Reach(read=tuple(home.linked), home=home.path)
            yield reach | Reach(keep=self._variables())

    def _equip(self, folder: Path, clone: Clone | None) -> dict[str, str]:
        """Writes the files that this start needs in any case. Returns the variables that name them."""
        return {}

    @abstractmethod
    def _variables(self) -> tuple[str, ...]:
        """Returns patterns for the variables of the agent and its provider."""

    @abstractmethod
    def _move_in(self, home: Home) -> Reach:
        """Lends the user's settings and login. Returns whatever else it needs when it is confined."""

    def is_logged_out(self, answer: Finished) -> bool:
        """Reads the answer to `login_question`."""
        return False

    @classmethod
    def sandbox_trial(cls, program: str) -> list[str] | None:
        """Returns a command that succeeds only where the agent's own sandbox works."""
        return None

    @classmethod  # noqa: B027
    def tidy(cls, clone: Path) -> None:
        """Removes what a killed start has left in a clone, and what is no work. It must follow no link."""

    @abstractmethod
    def _read(self, event: Event) -> Iterator[str]:
        """Takes note of one event, and yields its lines for the log."""

    def _read_stderr(self, text: str) -> Iterator[str]:
        yield _plain(text)

    def _exited(self, code: int) -> None:  # noqa: B027
        """Takes note of what the exit code alone says."""

    def _fail(self, message: str) -> str:
        """Takes note of a failure, and returns its line for the log."""
        self.failure = message
        return problem(message)

    def _judge(
        self,
        message: str,
        status: int | None = None,
        resets_at: float | None = None,
        cause: Cause | None = None,
    ) -> None:
        """Takes note of an error if it is the provider's."""
        if cause := cause or cause_of(message, status):
            advice = cause.format(login=self.how_to_log_in)
            said = line(message, _TROUBLE_BYTES).rstrip(". ")
            self.trouble = Trouble(cause, f"{self.name}: {said}. {advice}", resets_at)

    @property
    def session(self) -> str | None:
        """A short text with which a later start resumes this session, or None if there is no session."""
        session_id = None if self.unknown_session else self._session_id or self._resumed
        # It comes from the agent's output and goes on its command line, where a path would open a file.
        if not re.fullmatch(r"\w[\w.-]*", str(session_id)):
            return None
        totals = {"tokens": self._session_tokens, "cost_usd": self._session_cost_usd}
        return session_id and json.dumps({"id": session_id, **totals})

    def usage(self, seconds: float) -> Usage:
        """Returns what this start alone has used so far."""
        sent, cached, received = self._tokens or (None, None, None)
        cost = self._cost_usd and round(self._cost_usd, 8)
        return Usage(
            input_tokens=sent, cached_tokens=cached, output_tokens=received, cost_usd=cost, seconds=seconds
        )

    def feed(self, data: bytes) -> list[str]:
        return [each for text in _whole_lines(self._stdout, data) for each in self._read_line(text)]

    def feed_stderr(self, data: bytes) -> list[str]:
        return [each for text in _whole_lines(self._stderr, data) for each in self._read_stderr(text)]

    def finish(self, code: int | None) -> list[str]:
        """Reads the rest of the output. `code` is None if the runner ended the agent."""
        lines = self.feed(b"\n") + self.feed_stderr(b"\n")
        if code is not None:
            self._exited(code)
            # Each agent names its session first, so one that failed before that could not resume.
            if code and self._resumed and not self._session_id and not self.trouble:
                self.unknown_session = True
        return lines

    def _read_line(self, text: str) -> list[str]:
        try:
            return _split(self._read(json.loads(text)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # Plain text, or an event whose shape has changed: the log is the place to see it.
            return [_plain(text)]

    def _add(self, tokens: Tokens, cost_usd: float | None = None) -> None:
        """Counts one reply of the model."""
        self._tokens = tokens.plus(self._tokens or Tokens())
        self._session_tokens = tokens.plus(self._session_tokens)
        if cost_usd is not None:
            self._cost_usd = (self._cost_usd or 0) + cost_usd

    def _set_totals(self, tokens: Tokens, cost_usd: float | None = None) -> None:
        """Counts what the totals of the whole session, earlier starts included, add to the count so far."""
        more = (max(total - counted, 0) for total, counted in zip(tokens, self._session_tokens, strict=True))
        self._add(Tokens(*more), cost_usd and max(cost_usd - self._session_cost_usd, 0))
        if tokens.input:  # a start that could not begin reports zeros
            self._session_tokens, self._session_cost_usd = tokens, cost_usd or 0


def _whole_lines(pending: bytearray, data: bytes) -> list[str]:
    """Returns the lines that `data` completes, and leaves the unfinished one in `pending`."""
    pending += data
    if b"\n" not in data and len(pending) <= _MAX_LINE_BYTES:
        return []
    end = pending.rfind(b"\n") + 1 or len(pending)
    lines = pending[:end].decode(errors="replace").split("\n")
    del pending[:end]
    return [each.rstrip("\r") for each in lines if each.strip()]


def _split(entries: Iterable[str]) -> list[str]:
    return [each for entry in entries for each in entry.split("\n") if each]


def _plain(text: str) -> str:
    return line(_COLOURS.sub("", text[: 10 * _STEP_BYTES]).expandtabs(4), _STEP_BYTES)


def said(text: str) -> str:
    """Formats the agent's own words for the log."""
    return block(text, indent="")


def called(tool: str, arguments: Mapping[str, Any]) -> str:
    """Formats a tool call for the log: a shell command after `$`, any other tool by its name."""
    if "command" in arguments:
        return _plain(f"$ {arguments['command']}")
    names = ("file_path", "filePath", "path", "pattern", "url", "query", "description")
    subject = next((arguments[name] for name in names if name in arguments), None)
    return _plain(f"> {tool} {subject or json.dumps(arguments, ensure_ascii=False)}")


def returned(output: str) -> str:
    """Formats the end of a tool's output for the log."""
    lines = [each for each in output.splitlines() if each.strip()]
    left_out = [f"... {len(lines) - _OUTPUT_LINES} more lines"] if len(lines) > _OUTPUT_LINES else []
    return "\n".join(f"  {_plain(each)}" for each in left_out + lines[-_OUTPUT_LINES:])


def problem(message: str) -> str:
    """Formats an error for the log."""
    return _plain(f"! {message}")
