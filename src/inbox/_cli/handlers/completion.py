"""Tab completion. Each shell's script passes the words typed so far, and prints what `_offers` finds."""

from __future__ import annotations

import os
import re
import shlex
import sys
import threading

from inbox._api.inbox import Inbox
from inbox._api.mail_session import MailSession
from inbox._cli.call import Call, write
from inbox._cli.parse import Line
from inbox._commands import GLOBAL_OPTIONS, Option, all_commands
from inbox._errors import InboxError, InvalidInput, quoted
from inbox._text.safe import line

# The first line of an answer says whether files fit too. The others are offers.
_SCRIPTS = {
    "bash": """\
_inbox() {
  local files offer
  COMPREPLY=()
  {
    read -r files
    while IFS= read -r offer; do COMPREPLY+=("$offer"); done
  } < <(inbox completion bash -- "${COMP_WORDS[@]:0:COMP_CWORD}" "${COMP_WORDS[COMP_CWORD]}" 2>/dev/null)
  if [[ $files == files ]]; then compopt -o default 2>/dev/null; fi
}
complete -F _inbox inbox""",
    "zsh": """\
_inbox() {
  local -a offers
  offers=("${(@f)$(inbox completion zsh -- "${(@)words[1,CURRENT]}" 2>/dev/null)}")
  if [[ $offers[1] == files ]]; then
    compset -P '--[^=]#='
    _files
  else
    compadd -- "${(@)offers[2,-1]}"
  fi
}
compdef _inbox inbox""",
    "fish": """\
function __inbox_offers
  set -l typed (commandline -ct)
  set -l offers (inbox completion fish -- (commandline -opc) "$typed" 2>/dev/null)
  if test "$offers[1]" = files
    __fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed")
  else
    string join \\n -- $offers[2..]
  end
end
complete -c inbox -f -a '(__inbox_offers)'""",
}
_KINDS = {
    **dict.fromkeys(("thread", "depends_on"), "thread"),
    "run": "run",
    **dict.fromkeys(("pool", "review_pool"), "pool"),
    **dict.fromkeys(
        ("agent", "to", "from_agent", "from_leader", "reviewer", "assigned_to", "created_by"), "agent"
    ),
}
_PATHS = ("FILE", "FOLDER", "TARGET", "PLAN")
# A database that does not answer must not freeze the shell.
_PATIENCE_SECONDS = 4


def completion(call: Call) -> None:
    shell = call.arguments["shell"].strip().lower()
    if shell not in _SCRIPTS:
        raise InvalidInput(f"there is no completion for {quoted(shell)}", "Use one of: bash, zsh, fish.")
    if words := call.arguments.get("words"):
        write(sys.stdout, "".join(f"{each}\n" for each in _answer(shell, words[1:] or [""])))
    else:
        call.report({"shell": shell, "script": _SCRIPTS[shell]}, _SCRIPTS[shell])


def _answer(shell: str, words: list[str]) -> list[str]:
    last_piece = words[-1]
    *before, typed = map(_unquoted, _rejoined(words) if shell == "bash" else words)
    offers = _offers(before, typed)
    if offers is None:
        return ["files"]
    fitting = {name: about for name, about in offers.items() if name.startswith(typed) and name.isprintable()}
    if shell == "bash":
        # bash replaces only what follows the last = or :, and does no quoting of its own.
        kept = len(typed) - (0 if last_piece in ("=", ":") else len(_unquoted(last_piece)))
        return ["words", *(_quoted_for_bash(name[kept:], last_piece[:1]) for name in fitting)]
    return [
        "words",
        *(f"{name}\t{line(about)}" if shell == "fish" else name for name, about in fitting.items()),
    ]


def _rejoined(pieces: list[str]) -> list[str]:
    """The words as typed. bash splits them at each = and :."""
    words: list[str] = []
    for at, piece in enumerate(pieces):
        if at and (piece in ("=", ":") or pieces[at - 1] in ("=", ":")):
            words[-1] += piece
        else:
            words.append(piece)
    return words


def _unquoted(word: str) -> str:
    for closing in ("", "'", '"'):
        try:
            return " ".join(shlex.split(word + closing))
        except ValueError:
            continue
    return word


def _quoted_for_bash(name: str, opening: str) -> str:
    if opening == "'":
        return name.replace("'", "'\\''")
    if opening == '"':
        return re.sub(r'["$`\\]', r"\\\g<0>", name).replace("!", '"\\!"')
    return re.sub(r"[^\w/.,@%+-]", r"\\\g<0>", name)


def _offers(before: list[str], typed: str) -> dict[str, str] | None:
    """What can stand where `typed` is, each with a description. None stands for files."""
    if "--" in before:
        return None
    parsed = Line(before)
    own = parsed.command.options if parsed.command else ()
    flags = {each.name: each for each in (*GLOBAL_OPTIONS, *own) if not each.is_positional}
    flag, equals, value = typed.partition("=")
    if before and (option := flags.get(before[-1])) and option.value:
        return _values(parsed, option, "", typed)
    if equals and flag in flags:
        return _values(parsed, flags[flag], flag + equals, value)
    if not typed.startswith("-"):
        if parsed.name is None:
            return {each.name: each.summary for each in all_commands()}
        positional = [each for each in own if each.is_positional] or [
            each for each in own if each.name == "--thread"
        ]
        for option in positional:
            if option.keyword not in parsed.arguments or (option.is_positional and option.type != "text"):
                return _values(parsed, option, "", typed)
    extras = (
        {"--help": "Show help"} if parsed.name else {"--help": "Show help", "--version": "Show the version"}
    )
    return {**{name: each.help for name, each in flags.items()}, **extras}


def _values(parsed: Line, option: Option, lead: str, typed: str) -> dict[str, str] | None:
    if option.value in _PATHS or option.type in ("file", "files"):
        return None
    if option.type == "list":
        earlier, comma, typed = typed.rpartition(",")
        lead += earlier + comma
    names = dict.fromkeys(option.choices, "")
    if option.keyword in _KINDS:
        lookup = threading.Thread(
            target=_look_up, args=(parsed, _KINDS[option.keyword], typed, names), daemon=True
        )
        lookup.start()
        lookup.join(_PATIENCE_SECONDS)
    return {lead + name: about for name, about in names.copy().items()}


def _look_up(parsed: Line, kind: str, start: str, names: dict[str, str]) -> None:
    db = parsed.settings.get("db")
    try:
        with Inbox(db and os.path.expanduser(os.path.expandvars(db))) as inbox:
            names.update(MailSession(inbox).names_starting(kind, start))
    except InboxError:
        pass  # without an inbox there is nothing to offer
