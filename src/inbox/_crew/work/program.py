"""The program or the coding agent that a runner starts, and whether it can work at all."""

from __future__ import annotations

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from contextlib import suppress

from inbox._crew.presets import PRESETS, Preset, Request
from inbox._crew.settings import NO_LIMIT, Settings
from inbox._crew.site import Site
from inbox._errors import InvalidInput, quoted
from inbox._exec.process import Launch, run
from inbox._input import values
from inbox._wording import option

_TRIAL_SECONDS = 60
_FIRST_LINE_BYTES = 512


def cannot_start(program: str, cause: str) -> InvalidInput:
    return InvalidInput(
        f"cannot start {quoted(program)}: {cause}",
        "Name a program on PATH or an executable file (a script needs a #! line). No shell is involved; "
        "for one, use: inbox work -- sh -c '...'",
    )


class Program:
    def __init__(self, settings: Settings) -> None:
        """Raises `InvalidInput` if the settings do not fit it."""
        self._settings, worker = settings, settings.worker
        if not worker.words:
            raise InvalidInput(
                "the runner has nothing to run",
                "Name a coding agent, as in --with claude, or end the line with: -- COMMAND",
            )
        self.name = worker.words[0]
        self.preset = PRESETS[values.choice(worker.preset, "agent", list(PRESETS))] if worker.preset else None
        self.idle_seconds = settings.idle_timeout_seconds or (
            self.preset.idle_seconds if self.preset else NO_LIMIT
        )
        self._refuse_unfit()

    def _refuse_unfit(self) -> None:
        settings, preset = self._settings, self.preset
        if settings.budget_usd and not (preset and preset.reports_cost):
            with_cost = ", ".join(name for name, each in PRESETS.items() if each.reports_cost)
            instead = f"Use {option('budget_tokens', 'N')}, or" if preset else "Leave it out, or use"
            raise InvalidInput(
                f"{self.name if preset else 'a command'} reports no cost, so "
                f"{option('budget_usd')} could not stop it",
                f"{instead} an agent that does: {with_cost}.",
            )
        if settings.budget_tokens and not preset:
            raise InvalidInput(
                f"a command reports no tokens, so {option('budget_tokens')} could not stop it",
                f"Leave it out, or run a coding agent with {option('with', 'AGENT')}.",
            )
        if preset and settings.json_brief:
            raise InvalidInput(f"{self.name} takes its brief in Markdown", f"Leave out {option('brief')}.")

    def words(
        self, agent: Preset | None = None, writable: tuple[str, ...] = (), cap_usd: float | None = None
    ) -> list[str]:
        """The command line. Without `agent`, that of a preset's first start."""
        settings = self._settings
        if self.preset is None:
            return list(settings.worker.command)
        share = cap_usd or (settings.budget_usd and settings.budget_usd / settings.concurrency)
        return (agent or self.preset()).command(Request(settings.worker.command, writable, share))

    def path(self) -> str:
        """Where the program is. Absolute, since a clone is another working directory."""
        if found := shutil.which(self.name):
            return os.path.abspath(found)
        if self.preset:
            hint = f"Install it, log in, and check that `{self.name}` starts."
            raise InvalidInput(f"{self.name} is not on PATH", hint)
        raise cannot_start(self.name, "it is not executable" if os.path.exists(self.name) else "not found")

    def try_out(self, site: Site | None, stop: Callable[[], object]) -> None:
        """Raises `InvalidInput` if it cannot work. It spends no token."""
        path = self.path()
        if self.preset is None:
            return _require_interpreter(self.name, path)
        with tempfile.TemporaryDirectory() as folder:
            outcome = run(Launch([path, "--version"], folder), timeout_seconds=_TRIAL_SECONDS, stop=stop)
        if not (outcome.ok or outcome.stopped):
            raise InvalidInput(
                f"{self.name} cannot start: {outcome.summary}",
                f"Install it again, and check that `{self.name} --version` works.",
            )
        return None


def _require_interpreter(program: str, found: str) -> None:
    """Running a command to try it could do anything, so only a script's first line is looked at."""
    start = b"\0"
    with suppress(OSError), open(found, "rb") as file:
        start = file.read(_FIRST_LINE_BYTES)
    if sys.platform == "win32" or b"\0" in start:
        return
    words = re.findall(r"[^ \t]+", os.fsdecode(start.partition(b"\n")[0][2:]))
    if not (start.startswith(b"#!") and words):
        raise cannot_start(program, "it has no #! line")
    is_env = os.path.basename(words[0]) == "env" and len(words) == 2 and not words[1].startswith("-")
    # A runner may add the folder of `inbox` to PATH, and `--prepare` may install one at a relative path.
    path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    for each in words[: 2 if is_env else 1]:
        if (os.path.isabs(each) or not os.path.dirname(each)) and not shutil.which(each, path=path):
            cause = "it has Windows line endings" if each.endswith("\r") else f"{quoted(each)} is not found"
            raise cannot_start(program, cause)
