"""The program or the coding agent that a runner starts, and whether it can work at all."""

from __future__ import annotations

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._crew.events import News, Tell, Tone
from inbox._crew.presets import PRESETS, Preset, Request
from inbox._crew.presets.home import home_of
from inbox._crew.settings import NO_LIMIT, Settings
from inbox._crew.site import Site
from inbox._errors import InvalidInput, quoted
from inbox._exec.environment import inherited
from inbox._exec.process import Finished, Launch, run
from inbox._exec.sandbox import Place, Reach, Role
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
        self._own_sandbox_failed = False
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
        self,
        agent: Preset | None = None,
        clone: Clone | None = None,
        writable: tuple[Path, ...] = (),
        cap_usd: float | None = None,
    ) -> list[str]:
        """The command line. Without `agent`, that of a preset's first start."""
        settings = self._settings
        if self.preset is None:
            return list(settings.worker.command)
        share = cap_usd or (settings.budget_usd and settings.budget_usd / settings.concurrency)
        is_confined = clone.sandbox.confines if clone else False
        if clone and is_confined:
            # Its own sandbox must let it commit and install. Ours makes that safe.
            writable += (clone.sandbox.inside(clone.place) / ".git", home_of(clone, self.name))
        uses_own = not self._own_sandbox_failed and (clone is None or clone.sandbox.can_nest)
        request = Request(settings.worker.command, list(map(str, writable)), share, is_confined, uses_own)
        return (agent or self.preset()).command(request)

    @contextmanager
    def launch(
        self, words: list[str], agent: Preset | None, clone: Clone | None, reach: Reach
    ) -> Iterator[Launch]:
        """How to start a command with all that the agent needs, until the block ends."""
        with ExitStack() as stack:
            if agent:
                reach |= stack.enter_context(agent.reach(clone))
            if clone:
                yield clone.launch(words, Role.AGENT, reach)
            else:
                yield Launch(words, None, {**inherited(), **reach.env})

    def path(self) -> str:
        """Where the program is. Absolute, since a clone is another working directory."""
        if found := shutil.which(self.name):
            return os.path.abspath(found)
        if self.preset:
            hint = f"Install it, log in, and check that `{self.name}` starts."
            raise InvalidInput(f"{self.name} is not on PATH", hint)
        raise cannot_start(self.name, "it is not executable" if os.path.exists(self.name) else "not found")

    def try_out(self, site: Site | None, stop: Callable[[], object], tell: Tell) -> None:
        """Raises `InvalidInput` if it cannot work. It spends no token."""
        path = self.path()
        if self.preset is None:
            _require_interpreter(self.name, path)
            return
        agent = self.preset()
        if self._settings.sandbox and not (site or agent.unconfined):
            raise InvalidInput(
                f"{self.name} has no sandbox of its own, and inbox confines it only in a git repository",
                "Make this folder one, with git init and a first commit. "
                f"Or pass {option('no_sandbox')}, to let it run any command with all your rights.",
            )
        with tempfile.TemporaryDirectory(prefix="inbox-") as folder:
            place = Place(Path(folder, "clone"), Path(folder, "admin"))
            place.root.mkdir()
            place.admin.mkdir()
            clone = Clone(site.sandbox, place, "", "") if site else None

            def tried(*words: str) -> Finished:
                with self.launch(list(words), agent, clone, Reach()) as launch:
                    return run(launch, timeout_seconds=_TRIAL_SECONDS, stop=stop)

            is_confined = bool(site and site.sandbox.confines)
            answer = tried(path, *agent.login_question or ["--version"])
            if not answer.ok and agent.login_question:
                # A program that cannot start at all may exit as one does that is logged out.
                asked, answer = answer, tried(path, "--version")
                if answer.ok:
                    self._require_login(agent, asked, is_confined)
            if not (answer.ok or answer.stopped):
                where = " in the sandbox" * is_confined
                grant = (
                    " If it does, grant its files with `read` under [sandbox] in inbox.toml." * is_confined
                )
                raise InvalidInput(
                    f"{self.name} cannot start{where}: {answer.summary}",
                    f"Install it again, and check that `{self.name} --version` works.{grant}",
                )
            if agent.unconfined and not stop():
                self._choose_sandbox(agent, site, tried, tell)

    def _is_given(self, flags: tuple[str, ...]) -> bool:
        return any(each.partition("=")[0] in flags for each in self._settings.worker.command)

    def _require_login(self, agent: Preset, answer: Finished, is_confined: bool) -> None:
        # The user's own arguments may name a provider that the question knows nothing of.
        if agent.is_logged_out(answer) and not self._is_given(agent.login_flags):
            keychain = " A login in the system's keychain cannot be read in the sandbox." * is_confined
            raise InvalidInput(
                f"{self.name} is not logged in", f"To log in, {agent.how_to_log_in}.{keychain}"
            )

    def _choose_sandbox(
        self, agent: Preset, site: Site | None, tried: Callable[..., Finished], tell: Tell
    ) -> None:
        """An agent whose own sandbox is broken can run no command, and still exits 0."""
        own = f"{self.name}'s own sandbox"
        if site and not site.sandbox.can_nest:
            tell(News(f"{own} is off, since it cannot start inside this one"))
            return
        trial = agent.sandbox_trial(self.path())
        failure = (
            outcome.summary if trial and not ((outcome := tried(*trial)).ok or outcome.stopped) else None
        )
        self._own_sandbox_failed = failure is not None
        if site and site.sandbox.confines:
            tell(
                News(
                    f"{own} is off, since it fails inside this one: {failure}"
                    if failure
                    else f"{own} is on too"
                )
            )
        elif failure is None:
            tell(News(f"{own} is on. Its commands have no network, and can read your files"))
        elif self._is_given(agent.sandbox_flags):
            tell(News(f"{own} does not work here: {failure}", Tone.WARNING))
        else:
            raise InvalidInput(
                f"{own} does not work here: {failure}",
                "Install bubblewrap and socat, and allow user namespaces. Or work in a git repository "
                "without --no-sandbox, where inbox confines it. To go with no sandbox at all, end with: "
                f"-- {agent.unconfined}",
            )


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
