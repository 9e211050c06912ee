"""The policy: what an agent, a set-up and a check each get. A back end only enforces the `View`."""

from __future__ import annotations

import os
import shlex
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from inbox._exec import environment as variables
from inbox._exec.folders import put_link
from inbox._exec.process import Launch, run
from inbox._exec.sandbox import home, toolchains
from inbox._exec.sandbox.base import Sandbox, records
from inbox._exec.sandbox.paths import innermost, is_within, is_within_any, real
from inbox._exec.sandbox.policy import Mount, Place, Reach, Role
from inbox._exec.sandbox.view import View
from inbox._exec.trace import MARK, Trace

# The script that starts each confined program, and the Python that runs it with the standard library alone.
ENTER = real(Path(__file__).with_name("enter.py"))
PYTHON = real(getattr(sys, "_base_executable", sys.executable))
_PACKAGE = ENTER.parents[2]
_TRIAL_SECONDS = 60
_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar")


class Confining(Sandbox):
    confines = True
    gaps = ""

    def remedy(self) -> str:
        """What would make this back end work, as a clause."""
        raise NotImplementedError

    def _wrapped(self, words: list[str], folder: str, view: View, trace: Trace) -> list[str]:
        """The command that starts `words` in `folder`, confined to the view."""
        raise NotImplementedError

    def _scratch_in(self, place: Place) -> Path | None:
        """By default the system's temporary folder, since the path of a socket must be short."""
        return None

    def _aside(self, path: Path) -> Path:
        """Where a program finds one of the view's `aside` paths."""
        return path

    def trial(self) -> str | None:
        """Start a program for real. Returns why that failed."""
        with tempfile.TemporaryDirectory(prefix="inbox-") as folder:
            place = Place(Path(folder, "clone"), Path(folder, "admin"))
            place.root.mkdir()
            finished = run(self.launch("echo > made", Role.CHECK, place), timeout_seconds=_TRIAL_SECONDS)
            return None if finished.ok and (place.root / "made").exists() else finished.summary

    def launch(
        self,
        command: list[str] | str,
        role: Role,
        place: Place,
        more: Reach | None = None,
        subfolder: str = "",
    ) -> Launch:
        reach, outside = place.reach | (more or Reach()), variables.inherited()
        trace = Trace(records(place))
        # A namespace ends its daemons by itself.
        trace.ends_daemons = not self.can_mount
        scratch = real(tempfile.mkdtemp(prefix="inbox-", dir=self._scratch_in(place)))
        trace.add_folder(scratch)
        view = self._view(role, place, reach, scratch)
        given = self._given(reach, {name: outside[name] for name in outside.keys() - {"HOME", "TMPDIR"}})
        env = self._furnish(role, reach, view, outside) | given
        path = [str(self.inside(place) / each) for each in reach.path]
        if role is Role.AGENT:
            path.append(str(self._lend_inbox(view, scratch)))
        env["PATH"] = os.pathsep.join([*path, env.get("PATH", os.defpath)])
        env["PWD"], env[MARK] = os.path.normpath(self.inside(place) / subfolder), trace.name
        if reach.with_named_files and not reach.is_own_git:
            self._allow_named(command, view)
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        if role is Role.AGENT:
            words = [self._from_checkout(word, view) for word in self._found(words, place, subfolder)]
        hide = variables.secrets_in(variables.matching(env, variables.PROXIES) | given)
        # Not in the clone: an empty entry in LD_LIBRARY_PATH would load its files before they are confined.
        return Launch(self._wrapped(words, env["PWD"], view, trace), "/", env, hide, trace)

    def _view(self, role: Role, place: Place, reach: Reach, scratch: Path) -> View:
        own = [real(each) for each in (place.root, reach.home or scratch / "home", scratch / "tmp")]
        for each in own:
            each.mkdir(parents=True, exist_ok=True)
        checkout = real(self.checkout)
        hidden = [real(each) for each in (*self.hidden, place.admin, *_git_folders(checkout))]
        secrets = [each for each in toolchains.SYSTEM_SECRETS if os.access(each, os.R_OK)]
        # A home may lie in a folder of the system, such as /opt.
        users = [each for each in [real(Path.home())] if innermost(each, toolchains.SYSTEM)]
        has_network = role is not Role.CHECK or reach.network or self.grants.network
        view = View(
            own[0],
            checkout,
            own[1],
            own[2],
            has_network=has_network and not reach.is_own_git,
            hidden=hidden,
            closed=[*hidden, checkout, *users, *secrets],
            untrusted=[*own, *map(real, (*reach.write, *self.grants.write))],
            is_watched=not reach.is_own_git,
        )
        found, links, credentials = self._toolchains
        view.allowed |= {path: False for path in found if not is_within_any(path, hidden)}
        view.links |= links
        view.closed += credentials
        if not reach.is_own_git:
            view.allow(self.grants.read)
            view.allow(self.grants.write, is_writable=True)
        view.allow(reach.read, is_ours=True)
        view.allow([*own, *reach.write], is_writable=True, is_ours=True)
        for mount in reach.mounts:
            before = dict(view.allowed)
            for source in view.allow([mount.source], is_ours=True):
                view.mounts.append(Mount(source, mount.target))
            if self.can_mount:
                view.allowed = before
        return view

    @cached_property
    def _named_toolchains(self) -> list[Path]:
        """By the names that the user knows them by, links and all."""
        outside = variables.inherited()
        named = variables.matching(outside, (*variables.CERTIFICATES, *variables.INSTALLATIONS))
        paths = [*_paths_in(named | toolchains.managers(outside)), *toolchains.of_program(PYTHON)]
        paths += [Path.home() / each for each in toolchains.IN_HOME]
        for folder in _paths_in({"PATH": outside.get("PATH", "")}):
            paths += toolchains.of_folder(folder)
        return self._apart_from_checkout(paths)

    @cached_property
    def _toolchains(self) -> tuple[list[Path], dict[Path, str], list[Path]]:
        """The system and the toolchains, the links that lead to them, and the credentials in them."""
        nowhere, checkout = Path(os.devnull), real(self.checkout)
        closed = [checkout, real(Path.home())]
        view = View(nowhere, checkout, nowhere, nowhere, False, list(map(real, self.hidden)), closed, [])
        view.allow([*toolchains.SYSTEM, *self._named_toolchains])
        folders = [each for each in view.allowed if not is_within_any(each, toolchains.SYSTEM[:1])]
        credentials = [file for each in folders for file in home.credentials_in(each)]
        return list(view.needed()), view.links, credentials

    @property
    def readable(self) -> list[Path]:
        """What every program can read without a grant."""
        return self._toolchains[0]

    def _apart_from_checkout(self, paths: list[Path]) -> list[Path]:
        return [each for each in dict.fromkeys(paths) if toolchains.is_apart(each, self.checkout)]

    def _furnish(self, role: Role, reach: Reach, view: View, outside: dict[str, str]) -> dict[str, str]:
        """Fill the home for the role. Returns the role's variables."""
        env = variables.without_credentials(variables.matching(outside, variables.EVERYONES))
        if view.has_network:
            proxies = variables.matching(outside, variables.PROXIES)
            # An agent could not reach its provider without the proxy's password.
            env |= proxies if role is Role.AGENT else variables.without_credentials(proxies)
        granted = [*self.grants.read, *self.grants.write]
        if role is not Role.CHECK:
            indexes = variables.without_credentials(variables.matching(outside, variables.INDEXES))
            theirs = variables.matching(indexes, home.USERS_FOLDERS)
            env |= {name: value for name, value in indexes.items() if name not in theirs}
            files = variables.matching(indexes, variables.INSTALLERS_FILES)
            view.allow(self._apart_from_checkout(list(_paths_in(files))))
            home.copy_settings(outside, view.home, granted)
        if role is Role.CHECK and not reach.home:
            view.allow(home.lend_hook_cache(outside, view.home))
        # So that `~/.pyenv`, or a granted `~/data`, is found under that name.
        users, linked = Path.home(), list[Path]()
        for path in sorted([*self._named_toolchains, *granted], key=str):
            if path != users and is_within(path, users) and not is_within_any(path, linked):
                put_link(view.home, path.relative_to(users).parts, path)
                linked.append(path)
        tmp = "/tmp" if self.can_mount and view.allowed.get(Path("/tmp"), True) else str(view.tmp)
        return env | toolchains.managers(outside) | {"HOME": str(view.home), "TMPDIR": tmp}

    @cached_property
    def _own_python(self) -> list[Path]:
        return list(toolchains.of_program(Path(sys.executable)))

    def _lend_inbox(self, view: View, scratch: Path) -> Path:
        """Returns a folder with an `inbox` that is this very one, however it was installed."""
        sites = [*site.getsitepackages(), *[site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)]
        source = [_PACKAGE.parent] * (_PACKAGE.parent.name == "src")
        self._lend([*self._own_python, _PACKAGE, *source, *map(Path, sites)], view)
        folder = scratch / "bin"
        (folder / "lib").mkdir(parents=True)
        (folder / "lib/inbox").symlink_to(self._aside(_PACKAGE))
        search = [str(folder / "lib"), *(str(self._aside(real(each))) for each in sites)]
        code = f"import sys; sys.path += {search!a}; from inbox._cli.main import run; run()"
        python = shlex.join([str(self._aside(PYTHON)), "-I", "-S", "-c", code])
        (folder / "inbox").write_bytes(os.fsencode(f'#!/bin/sh\nexec {python} "$@"\n'))
        (folder / "inbox").chmod(0o755)
        view.allow([folder], is_ours=True)
        return folder

    def _lend(self, paths: list[Path], view: View) -> None:
        """Allow them, even if they lie in the checkout."""
        wanted = [each for each in dict.fromkeys(paths) if not is_within(view.checkout, real(each))]
        before = set(view.allowed)
        for path in view.allow(wanted):
            if is_within(path, view.checkout):
                view.aside.add(path)
                if self.can_mount and path not in before:
                    view.allowed.pop(path, None)

    def _allow_named(self, command: list[str] | str, view: View) -> None:
        for file in _named_files(command):
            if not is_within(real(file), view.checkout):
                needs = toolchains.of_program(file) if os.access(file, os.X_OK) else [file]
                view.allow(self._apart_from_checkout(list(needs)))

    def _from_checkout(self, word: str, view: View) -> str:
        """An agent's own program may lie in the checkout. A check never gets anything from there."""
        if not (os.path.isabs(word) and os.path.isfile(word)):
            return word
        # The last link stays, since a virtual environment's Python is known by it.
        file = real(Path(word).parent) / Path(word).name
        if not is_within(file, view.checkout) and not is_within(real(file), view.checkout):
            return word
        self._lend(list(toolchains.of_program(file)), view)
        return str(self._aside(real(file) if is_within(real(file), view.checkout) else file))


def _named_files(command: list[str] | str) -> Iterator[Path]:
    """Of a shell command's words, only programs and scripts count."""
    if isinstance(command, str):
        with suppress(ValueError):
            words = shlex.shlex(command, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            files = _named_files([word for word in words if word != "-c"])
            yield from (each for each in files if each.suffix in _SCRIPTS or os.access(each, os.X_OK))
        return
    for before, word in zip(["", *command], command, strict=False):
        path = word.partition("=")[2] if word.startswith("-") else word
        if before == "-c":
            yield from _named_files(word)
        if os.path.isabs(path) and os.path.isfile(path) and not path.startswith(("/proc/", "/dev/")):
            yield Path(path)


def _paths_in(env: Mapping[str, str]) -> Iterator[Path]:
    for value in env.values():
        words = [value] if os.path.exists(value) else value.split(os.pathsep)
        words += [part for word in words if not os.path.exists(word) for part in word.split()]
        yield from (Path(word) for word in dict.fromkeys(words) if os.path.isabs(word))


def _git_folders(checkout: Path) -> Iterator[Path]:
    """In a linked worktree or a submodule, `.git` is a file that names the folder with the config."""
    yield checkout / ".git"
    with suppress(OSError):
        own = checkout / os.fsdecode((checkout / ".git").read_bytes()).removeprefix("gitdir:").strip()
        yield own
        yield own / os.fsdecode((own / "commondir").read_bytes()).strip()
