"""Gives a clone the packages that its code needs, none of which may lead to the user's checkout."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from inbox._clones.clone import Clone
from inbox._clones.dependencies.checkout import Checkout
from inbox._clones.dependencies.installs import Execute, InstallFailed, Installs
from inbox._clones.dependencies.managers import Kind
from inbox._clones.dependencies.manifests import Manifests
from inbox._clones.dependencies.paths import Unprovided
from inbox._clones.dependencies.sources import sources
from inbox._clones.dependencies.supply import Supply
from inbox._errors import InvalidInput
from inbox._exec.process import Finished
from inbox._exec.sandbox import Reach, Role, Sandbox
from inbox._exec.sandbox.paths import real
from inbox._git.repository import Repository

__all__ = ["Dependencies", "Execute"]


class Dependencies:
    def __init__(
        self,
        repository: Repository,
        sandbox: Sandbox,
        home: Path,
        has_prepare: bool,
        commands: Sequence[str] = (),
    ) -> None:
        """Raises `InvalidInput`, with the remedy, if one of the `commands` could only test the checkout."""
        self._repository, self._sandbox, self._commands = repository, sandbox, commands
        self._checkout = checkout = Checkout(repository, sandbox, commands)
        self._installs, self._has_prepare = Installs(sandbox, home / "dependencies"), has_prepare
        # Where the packages come from, as sentences for the start of a run.
        self.notes: list[str] = []
        locked = set()
        for each in sources(checkout, checkout.manifests):
            if each.kind is Kind.NODE and real(home).is_relative_to(checkout.root) and not sandbox.can_mount:
                raise InvalidInput(
                    f"{home} lies in your checkout, so Node would find the checkout's packages from a clone",
                    "Keep the clones in a folder outside it.",
                )
            if each.manager and not has_prepare:
                lock = os.path.join(each.folder, each.manager.lock)
                self.notes.append(f"dependencies: installed from {lock}, with {each.manager.tool}")
                locked.add(os.path.join(each.folder, ".venv"))
            elif each.kind is Kind.PYTHON and (base := checkout.environment(each.folder)):
                checkout.refuse_copy(base, folder=each.folder)
                self.notes.append(f"dependencies: lent from {base.venv or base.python}")
            elif each.kind is Kind.NODE and each.is_installed and not has_prepare:
                self.notes.append(f"dependencies: copied from {checkout.root / each.folder / 'node_modules'}")
        for path in checkout.venvs.keys() - locked:
            checkout.refuse_copy(checkout.venvs[path], can_move=sys.platform != "win32")

    def refusal(self, command: str) -> Finished | None:
        """Why a command that was not known at the start, as a task's own check, would test the checkout."""
        try:
            if command not in self._commands:
                Checkout(self._repository, self._sandbox, [command], is_users=False)
        except InvalidInput as error:
            return Finished(1, "Refusal", f"{error.message}. {error.hint}")
        return None

    def provide(self, clone: Clone, execute: Execute) -> Finished | None:
        """Install or lend the packages, adding to the clone's reach. Returns an install that failed.

        With a `prepare`, which the caller runs next, it only keeps the user's checkout out of the way.
        """
        if clone.unfilled:
            # With no more than an agent has. If it fails, the check says whether that matters.
            words = ["git", "--literal-pathspecs", "submodule", "update", "--init", "--recursive", "--"]
            reach = Reach(env={"GIT_TERMINAL_PROMPT": "0"})
            execute(
                clone.launch([*words, *clone.unfilled], Role.PREPARE, reach, True), "git submodule update"
            )
        manifests = Manifests(self._checkout.root, clone.commit)
        supply = Supply(self._checkout, self._installs, clone, manifests, execute)
        try:
            supply.give(sources(self._checkout, manifests), self._has_prepare)
        except InstallFailed as failure:
            return failure.finished
        except Unprovided as error:
            return Finished(1, "Refusal", str(error))
        except OSError as error:
            return Finished(1, "Failure", f"{error}. Put that right, or install the packages with `prepare`.")
        return None
