"""Reads `inbox.toml`, which holds defaults for the flags of `run`, `work` and `land`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inbox._errors import InvalidInput, nearest, quoted
from inbox._git.files import checkout_root
from inbox._input import values
from inbox._wording import size_text

FILE_NAME = "inbox.toml"
# `run` takes this pool's settings for tasks whose own pool is not listed.
DEFAULT_POOL = "default"
_MOST_BYTES = 1 << 20
MOST_AT_ONCE = 1000
_KEYS = ("check", "branch", "copy", "prepare", "tests", "changelogs", "notify", "sandbox", "pools")
_POOL_KEYS = ("agent", "command", "concurrency")
_SANDBOX_KEYS = ("read", "write", "env", "network")
# The names that the same settings have as flags or in other tools.
_MEANT = {"land": "branch", "with": "agent", "setup": "prepare", "test": "check"}

Table = Mapping[str, Any]


@dataclass(frozen=True)
class Worker:
    """Who does the work. After a `preset`, the `command` is that agent's further arguments."""

    preset: str | None = None
    command: tuple[str, ...] = ()
    concurrency: int | None = None

    @property
    def words(self) -> tuple[str, ...]:
        return (self.preset, *self.command) if self.preset else self.command


@dataclass(frozen=True)
class Grants:
    """What the sandbox allows beyond its defaults. `network` opens the check's."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    env: tuple[str, ...] = ()
    network: bool = False


@dataclass(frozen=True)
class Config:
    check: str | None = None
    branch: str | None = None
    copy: tuple[str, ...] = ()
    prepare: str | None = None
    tests: tuple[str, ...] | None = None
    changelogs: tuple[str, ...] = ()
    # True for the URLs in the environment, or a command.
    notify: bool | list[str] = False
    grants: Grants = field(default_factory=Grants)
    pools: Mapping[str, Worker] = field(default_factory=dict)
    # The notifier's and the pools' commands as they are written, each as a line for a shell.
    programs: tuple[str, ...] = ()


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


def _parsed(path: str) -> Table:
    import tomllib
    from json import detect_encoding

    try:
        with open(path, "rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise InvalidInput(f"it is over {size_text(_MOST_BYTES)}", "Shorten it.")
        text = data.decode(detect_encoding(data))
        return tomllib.loads(text)
    except OSError as error:
        raise InvalidInput(f"it cannot be read ({error.strerror})", "Mend it, or remove it.") from None
    except UnicodeError:
        raise InvalidInput("it is not valid UTF-8", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        if _fails_on_a_space(text, error):
            raise InvalidInput(
                f"a no-break space stands where a plain one is needed: {error}", values.RETYPE_SPACES
            ) from None
        raise InvalidInput(
            f"it is not valid TOML: {error}",
            "Put text in straight quotes, as in check = \"pytest -q\", and in 'single' ones if it holds a "
            "backslash.",
        ) from None


def _fails_on_a_space(text: str, error: Exception) -> bool:
    """Whether plain spaces in place of no-break ones get the parser past that error."""
    import tomllib

    try:
        tomllib.loads(text.translate(dict.fromkeys(map(ord, values.NO_BREAK_SPACES), " ")))
    except (ValueError, RecursionError) as later:
        return later.args != error.args
    return True


def _config(table: Table, top: str) -> Config:
    _require_known(table, _KEYS, "")
    pools: dict[str, Worker] = {}
    example = 'Write [pools.coders], and under it agent = "claude".'
    for written, own in _table(table.get("pools", {}), "pools", example).items():
        if (name := values.name(written, "the pool")) in pools:
            raise InvalidInput(f"the pool {name} is listed twice", "Letter case is ignored, so keep one.")
        pools[name] = _worker(_table(own, f"pools.{name}", example), f"pools.{name}.", top)
    notify = table.get("notify", False)
    commands = [notify, *(each.get("command") for each in table.get("pools", {}).values())]
    return Config(
        check=_shell_command(table, "check"),
        branch=values.branch(table["branch"], "`branch`") if "branch" in table else None,
        copy=_labels(table, "copy"),
        prepare=_shell_command(table, "prepare"),
        tests=_labels(table, "tests") if "tests" in table else None,
        changelogs=_labels(table, "changelogs"),
        notify=notify if isinstance(notify, bool) else _notifier(notify, top),
        grants=_grants(table.get("sandbox", {}), top),
        pools=pools,
        programs=tuple(shlex.join(each) for each in commands if isinstance(each, list)),
    )


def _worker(table: Table, prefix: str, top: str) -> Worker:
    _require_known(table, _POOL_KEYS, prefix)
    preset = values.label(table["agent"], f"`{prefix}agent`").lower() if "agent" in table else None
    words = _words(table["command"], f"{prefix}command") if "command" in table else []
    given = table.get("concurrency")
    return Worker(
        preset,
        tuple(_from_top(words, top) if words and not preset else words),
        None if given is None else values.count(given, f"`{prefix}concurrency`", most=MOST_AT_ONCE),
    )


def _grants(value: object, top: str) -> Grants:
    table = _table(
        value, "sandbox", 'Write [sandbox], and under it read = ["~/data"]. For none: --no-sandbox'
    )
    _require_known(table, _SANDBOX_KEYS, "sandbox.")
    if not isinstance(network := table.get("network", False), bool):
        raise InvalidInput(
            f"`sandbox.network` cannot be {quoted(network)}", "Write true or false, without quotes."
        )
    read, write = (
        tuple(Path(os.path.normpath(Path(top, os.path.expanduser(each)))) for each in _labels(table, key))
        for key in ("read", "write")
    )
    for name in (env := _labels(table, "env")):
        if "=" in name:
            # The value is not repeated, since it may be a secret.
            raise InvalidInput(
                "`sandbox.env` lists names, not values", "Export the variable, and list its name."
            )
    return Grants(read, write, env, network)


def _labels(table: Table, key: str) -> tuple[str, ...]:
    given = table.get(key, [])
    return tuple(values.label(each, f"`{key}`") for each in (given if isinstance(given, list) else [given]))


def _notifier(value: object, top: str) -> list[str]:
    if not isinstance(value, list) or (value and "://" in str(value[0])):
        # The value is not repeated, since a URL holds a secret.
        raise InvalidInput(
            "`notify` must be true, false or a command",
            'Write notify = true and put the URLs in INBOX_NOTIFY_URLS, or write notify = ["./tell-me"].',
        )
    return _from_top(_words(value, "notify"), top)


def _require_known(table: Table, known: tuple[str, ...], prefix: str) -> None:
    for key in table:
        if key in known:
            continue
        word = _MEANT.get(key.lower(), key.lower())
        if word in _KEYS and prefix:
            advice = f"Put `{word}` above the first [TABLE]. "
        elif word in _POOL_KEYS and not prefix:
            advice = f"Put `{word}` under [pools.NAME]. "
        elif word in _SANDBOX_KEYS:
            advice = f"Put `{word}` under [sandbox]. "
        else:
            advice = "".join(f"Did you mean `{near}`? " for near in nearest(word, known)[:1])
        raise InvalidInput(
            f"unknown key {quoted(prefix + key)}", f"{advice}The keys are: {', '.join(known)}."
        )


def _table(value: object, key: str, example: str) -> Table:
    if not isinstance(value, dict):
        raise InvalidInput(f"`{key}` is not a table", example)
    return value


def _shell_command(table: Table, key: str) -> str | None:
    value = table.get(key)
    if value is not None and not (isinstance(value, str) and values.text(value, f"`{key}`", 1 << 16).strip()):
        raise InvalidInput(
            f"`{key}` cannot be {quoted(value)}", f'Write a shell command: {key} = "make {key}".'
        )
    return None if value is None else values.shell_command(value, key)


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
