"""Writes docs/reference.md from the command table and reference_answers.md. Run it with: make docs"""

import html
from pathlib import Path

import inbox
from inbox._cli.help import description, spelling, usage
from inbox._commands import GLOBAL_OPTIONS, ROLES, Command, Option, all_commands
from inbox._commands.options import CONTENT

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
ANSWERS = Path(__file__).with_name("reference_answers.md")
INTRODUCTION = """\
# Command reference

<!-- Generated from the command table and scripts/reference_answers.md: change those, then `make docs`. -->

`inbox [--db TARGET] [--agent NAME] [--json] COMMAND ...`

The global options work before or after the command. `--flag value` and `--flag=value` both work, also when
the value starts with a dash. Flags are never abbreviated. [Answers](#answers) describes the output."""


def table(options: list[Option] | tuple[Option, ...]) -> str:
    rows = (
        f"| `{spelling(each)}` | {html.escape(description(each), quote=False).replace('|', '&#124;')} |"
        for each in options
    )
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def exit_codes() -> str:
    errors = sorted(inbox.InboxError.__subclasses__(), key=lambda error: error.exit_code)
    rows = (
        f"| {each.exit_code} | `{each.code}` | `{each.__name__}` | {each.__doc__} |"
        for each in errors
        if each.__name__ in inbox.__all__
    )
    return "\n".join(
        [
            "| Exit | `error.code` | Python class | When |",
            "|---|---|---|---|",
            *rows,
            "| 130 | | | Ctrl-C. |",
            "| 141 | | | Nobody read the output. Its messages stay unread, and a claim is handed back. |",
        ]
    )


def section(command: Command) -> str:
    has_content = all(option in command.options for option in CONTENT)
    own = [option for option in command.options if not (has_content and option in CONTENT)]
    parts = [f"### {command.name}", f"`{usage(command)}`", f"{command.summary}. {command.details}".strip()]
    parts += [table(own)] if own else []
    parts += ["Also takes the [content options](#content-options)."] if has_content else []
    return "\n\n".join([*parts, "\n".join(["```sh", *command.examples, "```"])])


def page() -> str:
    by_role = {role: [command for command in all_commands() if command.role == role] for role in ROLES}
    index = (
        f"- **{role}:** " + ", ".join(f"[{each.name}](#{each.name})" for each in commands)
        for role, commands in by_role.items()
    )
    parts = [INTRODUCTION, table(GLOBAL_OPTIONS), "\n".join(index)]
    parts += ["## Content options", "Every command that writes a message takes these.", table(CONTENT)]
    parts += ["## Exit codes", exit_codes()]
    for role, commands in by_role.items():
        parts += [f"## {role}", *map(section, commands)]
    return "\n\n".join([*parts, ANSWERS.read_text(encoding="utf-8")])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
