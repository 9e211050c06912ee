"""Every command, declared once as plain data for parsing, help, completion, MCP and the reference."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# The module of this package that declares each command, so that running one loads few.
_DECLARED_IN = {
    "leading": "send reply read wait plan broadcast edit cancel reassign reopen dismiss approve reject adopt",
    "working": "claim update ask done fail release renew fetch wait-reply split",
    "looking": "status list show watch search artifact",
    "runner": "work pause resume logs report",
    "lander": "land diff revert escalate",
    "run": "demo run",
    "person": "completion answer notify",
    "setup": "init guide setup name hook",
    "serving": "mcp serve token",
    "board": "board",
    "upkeep": "doctor export import prune",
}

LEADING = "Leading"
WORKING = "Working"
LOOKING = "Looking"
CODING = "Running coding agents"
CONNECTING = "Setting up"
UPKEEP = "Upkeep"
ROLES = (LEADING, WORKING, LOOKING, CODING, CONNECTING, UPKEEP)


class Option:
    """A flag or, if its name has no dashes in front, a positional argument.

    `type` is `text`, `int`, `number`, `switch`, `file` (where `-` is stdin), `list` (commas or repeats),
    `texts` or `files` (repeats), or `words` (all the remaining positional arguments).
    `default` is for display: the value itself lives in `Inbox`'s signature, or in the handler.
    A `cli_only` option is no argument of the library's method.
    """

    def __init__(
        self,
        name: str,
        value: str,
        help: str,
        type: str = "text",
        *,
        default: object = None,
        required: bool = False,
        choices: Sequence[str] = (),
        env: str | None = None,
        keyword: str | None = None,
        cli_only: bool = False,
    ) -> None:
        self.name, self.value, self.help = name, value, help
        self.type = type if value else "switch"
        self.default, self.required, self.choices, self.env = default, required, choices, env
        self.keyword = keyword or name.lstrip("-").replace("-", "_")
        self.cli_only = cli_only

    @property
    def is_positional(self) -> bool:
        return not self.name.startswith("-")


class Command:
    """`handler` is `module:function` within `inbox._cli`. Without one, the method is called.

    A command that `never_fails` exits 0 in silence whatever goes wrong, even in its arguments.
    """

    def __init__(
        self,
        name: str,
        role: str,
        summary: str,
        options: Sequence[Option],
        examples: Sequence[str],
        details: str = "",
        *,
        handler: str | None = None,
        never_fails: bool = False,
    ) -> None:
        self.name, self.role, self.summary, self.details = name, role, summary, details
        self.options, self.examples = options, examples
        self.handler, self.never_fails = handler, never_fails
        self.method = name.replace("-", "_")


GLOBAL_OPTIONS = (
    Option(
        "--db",
        "TARGET",
        "A SQLite file, a postgresql:// URL or a server's https:// URL",
        default="the repository's",
        env="INBOX_DB",
    ),
    Option("--agent", "NAME", "Who you are", default="the worktree's name", env="INBOX_AGENT"),
    Option("--json", "", "Answer with one line of JSON"),
)


def _declared_in(module: str) -> list[Command]:
    commands: list[Command] = __import__(f"inbox._commands.{module}", fromlist=["COMMANDS"]).COMMANDS
    return commands


def find(name: str) -> Command | None:
    for module, names in _DECLARED_IN.items():
        if name in names.split():
            return next((command for command in _declared_in(module) if command.name == name), None)
    return None


def all_commands() -> list[Command]:
    return [command for module in _DECLARED_IN for command in _declared_in(module)]
