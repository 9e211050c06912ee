"""What a scripted model sees and may answer, the same for every harness."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Shell:
    """Run a command with the harness's shell tool. The script resumes when the command has ended."""

    command: str


@dataclass(frozen=True)
class Mcp:
    """Call a tool of an MCP server."""

    server: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Say:
    """Give a final answer, which ends the run unless a Stop hook blocks it."""

    text: str = "done"


@dataclass(frozen=True)
class UsageLimit:
    """Refuse the request as the provider does once a plan's allowance is used up."""

    resets_at: int


@dataclass(frozen=True)
class Refuse:
    """Refuse the request as the provider does: `login`, `overloaded`, `cap` or `too_long`."""

    why: str


@dataclass(frozen=True)
class Tool:
    """Call any other tool of the harness."""

    name: str
    arguments: dict[str, Any]


Step = Shell | Mcp | Say | UsageLimit | Refuse | Tool


@dataclass(frozen=True)
class Seen:
    """What the model was shown since its last step."""

    text: str
    """All of it: prompt, tool output, hook context and stop reasons."""
    output: str
    """Only the tool's result, with the harness's own framing."""
    exit_code: int | None
    """The exit code, if the last step was `Shell`."""
    body: dict[str, Any] = field(repr=False)
    """The whole request, as sent."""


Steps = Generator[Step, Seen, None]
Script = Callable[[Seen], Step | Steps]
"""A function called for each request, or a generator function called with the first one."""


class Player:
    """Steps through a script and records what it saw."""

    def __init__(self, script: Script) -> None:
        self.seen: list[Seen] = []
        self._script = script
        self._steps: Steps | None = None

    def answer(self, seen: Seen) -> Step:
        self.seen.append(seen)
        try:
            if self._steps is not None:
                return self._steps.send(seen)
            result = self._script(seen)
            if isinstance(result, Step):
                return result
            self._steps = result
            return next(result)
        except StopIteration:
            raise AssertionError(f"the script ended, but the harness went on with:\n{seen.text}") from None

    def assert_finished(self) -> None:
        """Fail if the harness stopped early, which would otherwise skip the script's later assertions."""
        assert self.seen, "the harness never asked the model"
        if self._steps is None:
            return
        try:
            # Nothing is shown after the last answer, so code that expects more fails on None.
            step = self._steps.send(None)  # type: ignore[arg-type]
        except StopIteration:
            return
        except AttributeError as error:
            raise AssertionError("the harness stopped, but the script expected another request") from error
        raise AssertionError(f"the harness stopped, but the script went on with {step}")
