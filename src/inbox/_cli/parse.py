"""Reads a command line by the command table. argparse would cost more start-up time than the whole write."""

from __future__ import annotations

from inbox import _commands
from inbox._commands import GLOBAL_OPTIONS, Command, Option
from inbox._commands.environment import from_environment
from inbox._errors import InvalidInput, nearest, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_REPEATABLE = ("list", "texts", "files", "words")
_GLOBAL = {option.name: option for option in GLOBAL_OPTIONS}
# What people and models reach for that is not a misspelling.
_MEANT = {
    "ls": "list",
    "get": "show",
    "retry": "reopen",
    "stop": "cancel",
    "merge": "land",
    "complete": "done",
    "finish": "done",
    "close": "done",
    "create": "send",
    "new": "send",
    "next": "claim",
    "take": "claim",
    "log": "logs",
    "check": "read",
    "--message": "--summary",
    "-m": "--summary",
    "--text": "--summary",
    "--question": "--summary",
    "--id": "--thread",
    "--timeout": "--timeout-seconds",
    "--payload": "--payload-json",
    "--reason": "--summary",
}


# A guess may be followed blindly, so it never names what deletes.
_NEVER_SUGGESTED = ("prune", "--remove", "--revoke")


class Line:
    """A parsed command line. Reading goes on past the first `problem`, to learn whether to answer in JSON."""

    def __init__(self, words: list[str]) -> None:
        self.name: str | None = None
        self.command: Command | None = None
        self.settings: dict[str, Any] = {}
        self.arguments: dict[str, Any] = {}
        self.wants_help = self.wants_all = self.wants_version = False
        self.problem: InvalidInput | None = None
        self._flags = _GLOBAL
        self._positionals: list[Option] = []
        self._bare_words: list[str] = []
        remaining = iter(words)
        for word in remaining:
            try:
                self._take(word, remaining)
            except InvalidInput as problem:
                self.problem = self.problem or problem

    def _take(self, word: str, remaining: Iterator[str]) -> None:
        if word == "--":
            if self._positionals[1:] and self._positionals[-1].type == "words":
                del self._positionals[:-1]  # what follows is a program, even if nothing came before
            for rest in remaining:
                self._take_positional(rest)
        elif word in ("-h", "--help") or (word == "help" and self.name is None):
            self.wants_help = True
        elif word == "--all" and self.wants_help:
            self.wants_all = True
        elif word == "--version":
            self.wants_version = True
        elif _is_flag(word):
            self._take_flag(word, remaining)
        else:
            self._take_positional(word)

    def _take_flag(self, word: str, remaining: Iterator[str]) -> None:
        flag, has_value, value = word.partition("=")
        option = self._flags.get(flag)
        if option is None:
            raise self._unknown_flag(flag)
        if option.type == "switch":
            if has_value:
                raise InvalidInput(f"{flag} takes no value", f"Pass just {flag}, or leave it out.")
            self._store(option, True)
            return
        given = value if has_value else next(remaining, None)
        if given is None:
            raise InvalidInput(f"{flag} needs a value", f"Pass {flag} {option.value}.")
        self._store(option, _converted(option, given))

    def _take_positional(self, word: str) -> None:
        if self.name is None:
            self._take_command(word)
        elif self._positionals:
            option = self._positionals[0]
            self._store(option, _converted(option, word))
            if option.type not in _REPEATABLE:
                del self._positionals[0]
        else:
            self._bare_words.append(word)

    def _take_command(self, word: str) -> None:
        self.name, self.command = word, _commands.find(word)
        if self.command is None:
            guess = _guess(word, [command.name for command in _commands.all_commands()])
            raise InvalidInput(
                f"there is no command {quoted(word)}", f"{guess}See all with: inbox --help --all"
            )
        self._flags = {
            **_GLOBAL,
            **{each.name: each for each in self.command.options if not each.is_positional},
        }
        self._positionals = [option for option in self.command.options if option.is_positional]

    def _store(self, option: Option, value: Any) -> None:
        if option.name in _GLOBAL:
            self.settings[option.keyword] = value
        elif option.type in _REPEATABLE:
            self.arguments.setdefault(option.keyword, []).append(value)
        elif self.arguments.setdefault(option.keyword, value) not in (value,):
            raise InvalidInput(f"{option.name} was given twice", f"{self.name} takes one {option.name}.")

    def _unknown_flag(self, flag: str) -> InvalidInput:
        if self.name is None:
            hint = f"{_guess(flag, list(self._flags))}A command's own flags go after it. See: inbox --help"
            return InvalidInput(f"there is no flag {quoted(flag)} before a command", hint)
        hint = f"{_guess(flag, list(self._flags))}See: inbox {self.name} --help"
        return InvalidInput(f"{self.name} has no flag {quoted(flag)}", hint)

    def complete(self) -> None:
        """Fill in what the environment gives, and check that nothing required is missing."""
        assert self.command is not None
        if self._bare_words:
            from inbox._cli.positional import assign

            for option, word in assign(self.command, self._bare_words, self.arguments):
                self._store(option, word)
            self._bare_words = []
        for option in self.command.options:
            is_unset = option.env and option.keyword not in self.arguments
            if is_unset and (value := from_environment(option, self.arguments.get("thread", ""))):
                self._store(option, _converted(option, value))
            if option.required and option.keyword not in self.arguments:
                what = option.value if option.is_positional else f"{option.name} {option.value}"
                raise InvalidInput(f"{self.name} needs {what}", f"For example: {self.command.examples[0]}")


def _is_flag(word: str) -> bool:
    """Text may start with a dash too, as in `inbox reply offset -1`."""
    name = word.partition("=")[0]
    return name.startswith("-") and word != "-" and not name[1:2].isdigit() and len(name.split()) == 1


def _converted(option: Option, text: str) -> Any:
    if option.type not in ("int", "number"):
        return text
    try:
        return int(text) if option.type == "int" else float(text)
    except ValueError:
        wanted = "a whole number" if option.type == "int" else "a number"
        raise InvalidInput(f"{option.name} cannot be {quoted(text)}", f"Pass {wanted}, such as 5.") from None


def _guess(word: str, known: list[str]) -> str:
    word = word.lower().replace("_", "-")
    known = [name for name in known if name not in _NEVER_SUGGESTED]
    starting = [name for name in known if len(word) > 3 and name.startswith(word)]
    meant = [name for name in known if name == _MEANT.get(word)]
    # Dashes are left out of the comparison, or every flag would look like every other.
    bare = {name.lstrip("-"): name for name in known}
    guesses = meant or starting or [bare[near] for near in nearest(word.lstrip("-"), bare)]
    return f"Did you mean {guesses[0]}? " if guesses else ""
