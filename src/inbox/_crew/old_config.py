"""Reads `inbox.toml`, which holds defaults for the flags of `run`, `work` and `land`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from inbox._errors import InvalidInput, nearest, quoted
from inbox._git.files import checkout_root
from inbox._input import values
from inbox._wording import size_text

FILE_NAME = "inbox.toml"
# `run` takes this pool's settings for tasks whose own pool is not listed.
DEFAULT_POOL = "default"
_MOST_BYTES = 1 << 20
_MOST_AT_ONCE = 1000
_KEYS = ("check", "branch", "copy", "prepare", "notify", "pools")
_POOL_KEYS = ("agent", "command", "concurrency")
# The names that the same settings have as flags or in other tools.
_MEANT = {"land": "branch", "with": "agent", "setup": "prepare", "test": "check"}

Options = dict[str, Any]
Say = Callable[[str], None]


class AtTop(str):
    """A shell command from the file. It runs at the top of its checkout, wherever inbox was started."""


@dataclass(frozen=True)
class Config:
    """What the file says, by the flags' keywords. Each `for_` method returns `given` with its gaps filled.

    `say` gets a line for each command that the file supplied. The line is not yet safe for a terminal.
    """

    settings: Options = field(default_factory=dict)
    pools: dict[str, Options] = field(default_factory=dict)
    # True for the URLs in the environment, or a command.
    notify: bool | list[str] = False

    def for_work(self, given: Options, say: Say) -> Options:
        # Where work lands, the check is the lander's.
        keywords = ["check"] if "branch" not in self.settings else []
        keywords += ["copy", "prepare"] if given.get("worktree") else []
        return self.for_pools(self.fill(given, keywords, say), say)

    def for_land(self, given: Options, say: Say) -> Options:
        return self.fill(
            given, ["branch", "copy", "prepare", *([] if given.get("no_check") else ["check"])], say
        )

    def for_pools(self, given: Options, say: Say) -> Options:
        """Takes the agent and the concurrency from the first of the given pools that the file lists."""
        pool = next((each for each in values.names(given.get("pool"), "pool") if each in self.pools), "")
        own = dict(self.pools.get(pool, {}))
        if given.get("with_agent") or given.get("command"):
            own = {"concurrency": own["concurrency"]} if "concurrency" in own else {}
        elif words := [*filter(None, [own.get("with_agent")]), *own.get("command", [])]:
            say(f"{FILE_NAME} gives the pool {pool} its agent: {shlex.join(words)}")
        return {**own, **given}

    def fill(self, given: Options, keywords: list[str], say: Say) -> Options:
        taken = {
            each: self.settings[each] for each in keywords if each in self.settings and each not in given
        }
        for keyword, what in (("check", "the check"), ("prepare", "the set-up command")):
            if keyword in taken:
                say(f"{FILE_NAME} gives {what}: {taken[keyword]}")
        return {**taken, **given}


def read_config(folder: str = ".") -> Config:
    """Reads the file at the top of the checkout around `folder`, or outside git the one in `folder`."""
    folder = os.path.abspath(folder)
    top = checkout_root(folder) or folder
    path = os.path.join(top, FILE_NAME)
    if not os.path.lexists(path):
        return Config()
    try:
        return _config(_parsed(path), top)
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error.message}", error.hint) from None


def _parsed(path: str) -> Options:
    import tomllib
    from json import detect_encoding

    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InvalidInput(f"it is over {size_text(_MOST_BYTES)}", "Shorten it.")
        return tomllib.loads(data.decode(detect_encoding(data)))
    except OSError as error:
        raise InvalidInput(f"it cannot be read ({error.strerror})", "Mend it, or remove it.") from None
    except UnicodeError:
        raise InvalidInput("it is not valid UTF-8", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            f"it is not valid TOML: {error}",
            "Put text in straight quotes, as in check = \"pytest -q\", and in 'single' ones if it holds a "
            "backslash.",
        ) from None


def _config(table: Options, top: str) -> Config:
    _require_known(table, _KEYS, "")
    settings: Options = {key: _shell_command(table[key], key) for key in ("check", "prepare") if key in table}
    if "branch" in table:
        settings["branch"] = values.branch(table["branch"], "`branch`")
    if "copy" in table:
        globs = table["copy"] if isinstance(table["copy"], list) else [table["copy"]]
        settings["copy"] = [values.label(each, "`copy`") for each in globs]
    notify = table.get("notify", False)
    pools: dict[str, Options] = {}
    for written, own in _table(table.get("pools", {}), "pools").items():
        if (name := values.name(written, "the pool")) in pools:
            raise InvalidInput(f"the pool {name} is listed twice", "Letter case is ignored, so keep one.")
        pools[name] = _pool(_table(own, f"pools.{name}"), f"pools.{name}.", top)
    return Config(settings, pools, notify if isinstance(notify, bool) else _notifier(notify, top))


def _pool(table: Mapping[str, Any], prefix: str, top: str) -> Options:
    _require_known(table, _POOL_KEYS, prefix)
    own: Options = {}
    if "agent" in table:
        own["with_agent"] = values.label(table["agent"], f"`{prefix}agent`")
    if "command" in table:
        # After an agent, the words are its further arguments.
        words = _words(table["command"], f"{prefix}command")
        own["command"] = words if "agent" in table else _from_top(words, top)
    if "concurrency" in table:
        own["concurrency"] = values.count(table["concurrency"], f"`{prefix}concurrency`", most=_MOST_AT_ONCE)
    return own


def _notifier(value: object, top: str) -> list[str]:
    if not isinstance(value, list) or (value and "://" in str(value[0])):
        # The value is not repeated, since a URL holds a secret.
        raise InvalidInput(
            "`notify` must be true, false or a command",
            'Write notify = true and put the URLs in INBOX_NOTIFY_URLS, or write notify = ["./tell-me"].',
        )
    return _from_top(_words(value, "notify"), top)


def _require_known(table: Mapping[str, Any], known: tuple[str, ...], prefix: str) -> None:
    for key in table:
        if key in known:
            continue
        word = _MEANT.get(key.lower(), key.lower())
        if word in _KEYS and prefix:
            advice = f"Put `{word}` above the first [pools.NAME]. "
        elif word in _POOL_KEYS and not prefix:
            advice = f"Put `{word}` under [pools.NAME]. "
        else:
            advice = "".join(f"Did you mean `{near}`? " for near in nearest(word, known)[:1])
        raise InvalidInput(
            f"unknown key {quoted(prefix + key)}", f"{advice}The keys are: {', '.join(known)}."
        )


def _table(value: object, key: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise InvalidInput(f"`{key}` is not a table", 'Write [pools.coders], and under it agent = "claude".')
    return value


def _shell_command(value: object, key: str) -> str:
    if not isinstance(value, str) or not values.text(value, f"`{key}`", 1 << 16).strip():
        raise InvalidInput(
            f"`{key}` cannot be {quoted(value)}", f'Write a shell command: {key} = "make {key}".'
        )
    return AtTop(value)


def _words(value: object, key: str) -> list[str]:
    if not isinstance(value, list) or not value:
        raise InvalidInput(
            f"`{key}` cannot be {quoted(value)}", 'List its words, as in ["python", "agent.py", "--fast"].'
        )
    return [values.text(each, f"`{key}`", 1 << 16) for each in value]


def _from_top(words: list[str], top: str) -> list[str]:
    """Makes a program's relative path mean the same from every folder of the checkout."""
    program, *arguments = words
    return [os.path.normpath(os.path.join(top, program)) if os.path.dirname(program) else program, *arguments]
