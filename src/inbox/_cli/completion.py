"""Tab-completion scripts, from the command table."""

from __future__ import annotations

from shlex import quote

from inbox._cli.call import Call
from inbox._commands import GLOBAL_OPTIONS, Command, Option, all_commands
from inbox._errors import InvalidInput, quoted

# Finds the command among the words before the cursor. {words} and {count} differ by shell.
_FIND_COMMAND = """\
  for ((i = {first}; i < {count}; i++)); do
    case "${{{words}[i]}}" in
      --db|--agent) ((i++)); [[ "${{{words}[i]}}" == "=" ]] && ((i++)) ;;
      -*) ;;
      *) command="${{{words}[i]}}"; break ;;
    esac
  done"""


def completion(call: Call) -> None:
    shell = call.arguments["shell"].strip().lower()
    writers = {"bash": _bash, "zsh": _zsh, "fish": _fish}
    if shell not in writers:
        raise InvalidInput(f"there is no completion for {quoted(shell)}", "Use one of: bash, zsh, fish.")
    script = writers[shell](all_commands())
    call.report({"shell": shell, "script": script}, script)


def _flags(command: Command) -> list[Option]:
    return [option for option in command.options if not option.is_positional]


def _takes_path(option: Option) -> bool:
    return option.value in ("FILE", "FOLDER", "TARGET")


def _cases(commands: list[Command]) -> str:
    """A `case`, for bash and zsh, over the command and the previous word. It sets `choices` or `files`."""
    lines = ['  case "$command:$previous" in', "    *:--db) files=1 ;;", "    *:--agent) ;;"]
    common = " ".join([*(option.name for option in GLOBAL_OPTIONS), "--help"])
    for command in commands:
        for option in _flags(command):
            if option.type != "switch":
                action = "files=1" if _takes_path(option) else f"choices={quote(' '.join(option.choices))}"
                lines.append(f"    {command.name}:{option.name}) {action} ;;")
        positional = [option for option in command.options if option.is_positional]
        words = [
            *(choice for each in positional for choice in each.choices),
            *(each.name for each in _flags(command)),
        ]
        files = "; files=1" if any(map(_takes_path, positional)) else ""
        lines.append(f"    {command.name}:*) choices={quote(' '.join([*words, common]))}{files} ;;")
    names = " ".join(command.name for command in commands)
    return "\n".join([*lines, f"    :*) choices={quote(f'{names} {common} --version')} ;;", "  esac"])


def _bash(commands: list[Command]) -> str:
    return f"""\
_inbox() {{
  local current="${{COMP_WORDS[COMP_CWORD]}}" previous="${{COMP_WORDS[COMP_CWORD-1]}}"
  local command= choices= files= i
{_FIND_COMMAND.format(first=1, count="COMP_CWORD", words="COMP_WORDS")}
{_cases(commands)}
  COMPREPLY=($(compgen -W "$choices" -- "$current"))
  if [[ -n $files ]]; then
    compopt -o filenames 2>/dev/null
    while IFS= read -r i; do COMPREPLY+=("$i"); done < <(compgen -f -- "$current")
  fi
}}
complete -F _inbox inbox"""


def _zsh(commands: list[Command]) -> str:
    return f"""\
_inbox() {{
  local previous="${{words[CURRENT-1]}}" command= choices= files= i
{_FIND_COMMAND.format(first=2, count="CURRENT", words="words")}
{_cases(commands)}
  compadd -- ${{=choices}}
  [[ -z $files ]] || _files
}}
compdef _inbox inbox"""


def _fish(commands: list[Command]) -> str:
    names = " ".join(command.name for command in commands)
    lines = ["complete -c inbox -f", *(_fish_option("true", option) for option in GLOBAL_OPTIONS)]
    for command in commands:
        first = quote(f"not __fish_seen_subcommand_from {names}")
        lines.append(f"complete -c inbox -n {first} -a {command.name} -d {quote(command.summary)}")
        lines += [
            _fish_option(f"__fish_seen_subcommand_from {command.name}", each) for each in command.options
        ]
    return "\n".join(lines)


def _fish_option(condition: str, option: Option) -> str:
    words = ["complete -c inbox -n", quote(condition)]
    if not option.is_positional:
        words += ["-l", option.name[2:], "-d", quote(option.help), *(["-r"] if option.value else [])]
    words.append("-F" if _takes_path(option) else "-f")
    return " ".join([*words, *(["-a", quote(" ".join(option.choices))] if option.choices else [])])
