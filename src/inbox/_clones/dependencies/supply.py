"""Gives one clone its packages."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from inbox._clones.clone import Clone, WorkClone
from inbox._clones.dependencies.checkout import Checkout
from inbox._clones.dependencies.installs import Execute, InstallFailed, Installs, must
from inbox._clones.dependencies.managers import (
    LIFECYCLE,
    UNLOCKED_NPM,
    Kind,
    Manager,
    Order,
    cargo_settings,
    staged,
    variables,
)
from inbox._clones.dependencies.manifests import USUAL, Manifests, name_of, table
from inbox._clones.dependencies.node import copy_modules
from inbox._clones.dependencies.paths import Unprovided, clear, moved, write
from inbox._clones.dependencies.python import Environment, installed_in, layer
from inbox._clones.dependencies.sources import Source
from inbox._exec.sandbox import Mount, Place, Reach, Role
from inbox._exec.sandbox.paths import overlap, read, real
from inbox._exec.sandbox.toolchains import of_program

_NO_LOCK = "Commit a lock file (`uv lock` makes one), or install the dependencies with `prepare`."


class Supply:
    def __init__(
        self, checkout: Checkout, installs: Installs, clone: Clone, manifests: Manifests, execute: Execute
    ) -> None:
        self._checkout, self._installs, self._clone = checkout, installs, clone
        self._manifests, self._execute = manifests, execute
        self._root, self._inside = clone.place.root, clone.sandbox.inside(clone.place)
        # What belongs to this clone alone, and need not lie in it.
        self._own = clone.place.admin / "dependencies"
        self._is_work = isinstance(clone, WorkClone)
        self._moves = {checkout.root: self._inside}
        self._reach = Reach()
        # Where programs see the layer over each lent environment, and the ones that go before all others.
        self._layers: dict[Environment, Path] = {}
        self._first: list[Path] = []
        # What must run in the clone itself, with the folder for each.
        self._builds: list[tuple[str, str]] = []
        self._stamps: dict[Path, str] = {}
        self._failure: Exception | None = None

    def give(self, sources: Sequence[Source], has_prepare: bool) -> None:
        for source in sources:
            with self._despite_failure():
                if source.kind in (Kind.CARGO, Kind.GO):
                    self._download(source, has_prepare)
                elif has_prepare:
                    # Poetry would otherwise install into a home that the check does not get.
                    if source.tool == "poetry":
                        self._reach |= Reach(env={"POETRY_VIRTUALENVS_IN_PROJECT": "true"})
                elif source.kind is Kind.NODE:
                    self._node(source)
                elif source.manager:
                    self._locked_python(source.folder, source.manager)
        if sys.platform != "win32":
            with self._despite_failure():
                self._lend_python(sources, has_prepare)
        self._redirect()
        if (self._first or self._layers) and not (self._is_work or has_prepare):
            self._reach |= Reach(env={"UV_NO_SYNC": "1"})  # or `uv run` would want the network
        self._clone.place.reach |= self._reach
        if self._failure:
            raise self._failure
        for folder, command in self._builds:
            launch = self._clone.launch_in(folder, command, Role.PREPARE)
            must(self._execute(launch, command))
        for file, stamp in self._stamps.items():
            write(file, stamp)

    @contextmanager
    def _despite_failure(self) -> Iterator[None]:
        """An agent goes on to mend a failed set-up, and must not be left in the user's environment."""
        try:
            yield
        except (InstallFailed, Unprovided, OSError) as failure:
            self._failure = self._failure or failure

    def _is_due(self, target: Path, *made_from: object) -> bool:
        """Makes room at `target`, unless it is as wanted already: an agent keeps what it has added."""
        stamp = repr((*made_from, self._inside))
        file = self._clone.place.admin / "provided" / hashlib.sha256(bytes(target)).hexdigest()[:20]
        if self._is_work and read(file) == stamp and os.path.lexists(target):
            return False
        file.unlink(missing_ok=True)
        self._stamps[file] = stamp
        clear(self._root if target.is_relative_to(self._root) else self._clone.place.admin, target)
        return True

    def _private(self, name: str) -> Path:
        self._own.mkdir(parents=True, exist_ok=True)
        if self._own not in self._reach.write:
            self._reach |= Reach(write=(self._own,))
        return self._own / name

    def _install(
        self, manager: Manager, folder: str, flags: str = "", reach: Callable[[Place], Reach] | None = None
    ) -> Path:
        files, blanks = staged(manager, self._manifests, folder)
        base = self._checkout.environment(folder) if manager.kind is Kind.PYTHON else None
        found = filter(None, map(shutil.which, (manager.tool, str(base.python) if base else manager.kind)))
        tools = tuple(f"{real(each)} {os.stat(each).st_mtime}" for each in found)
        order = Order(manager.kind, folder, manager.install + flags, files, tools, blanks)
        return self._installs.get(order, self._clone.place, reach or (lambda _: Reach()), self._execute)

    def _download(self, source: Source, has_prepare: bool) -> None:
        """Cargo and Go build in the clone from a store of downloads."""
        assert source.manager
        store = shared = None if has_prepare else self._install(source.manager, source.folder) / "store"
        if store is None or self._is_work:
            is_due = self._is_due(store := self._private(source.kind), shared)
            if is_due and shared:
                shutil.copytree(shared, store, symlinks=True)
            elif is_due and source.kind is Kind.CARGO:
                write(store / "config.toml", cargo_settings())
        env = variables(source.kind, store)
        if source.kind is Kind.CARGO:
            # Cargo goes by the files' times, so in a shared folder one clone's build passes for another's.
            target = str(self._inside / source.folder / "target")
            env |= {"CARGO_TARGET_DIR": target, "CARGO_BUILD_BUILD_DIR": target}
            if store == shared:
                env["CARGO_NET_OFFLINE"] = "true"
        self._reach |= Reach(read=(store,) if store == shared else (), env=env)

    def _node(self, source: Source) -> None:
        folder, manager, mine = source.folder, source.manager or UNLOCKED_NPM, self._checkout.manifests
        origin, needs = self._checkout.root / folder, self._manifests.node_needs(folder)
        packages = self._manifests.parsed("package.json", folder)
        if any(each.startswith(os.path.join(folder, "node_modules/")) for each in self._manifests.files):
            return
        if manager.tool == "pnpm":
            # pnpm adds a package only if the store is where node_modules says that it is.
            self._reach |= Reach(env=_pnpm_store(self._inside / folder))
        names = {name for lists in needs.get("", [])[:2] for name in table(lists)}
        is_lent = not source.manager and needs == mine.node_needs(folder) and source.is_installed
        own = (origin / "node_modules" / str(each.get("name")) for each in packages.values())
        has_copy = any(each.is_dir() and not each.is_symlink() for each in own)
        if is_lent and not has_copy and all((origin / "node_modules" / each).exists() for each in names):
            moves = self._moves
        elif not needs and not packages.get("", {}).get("workspaces"):
            return
        elif not source.manager and (source.lock or not shutil.which("npm")):
            raise Unprovided(f"Its dependencies have changed, and {source.tool} is not on PATH. Install it.")
        elif re.search(manager.copies, "\n".join(self._manifests.find(manager.reads, folder).values())):
            self._builds.append((folder, manager.install))
            return
        else:
            seen = self._clone.sandbox.inside
            store = _pnpm_store if manager.tool == "pnpm" else lambda _: {}
            state = self._install(manager, folder, reach=lambda place: Reach(env=store(seen(place))))
            origin = state / "tree"
            moves = {seen(Place(origin, state)): self._inside / folder}
            if any((state / "store").iterdir()):
                self._reach |= Reach(read=(state / "store",), env=variables(Kind.NODE, state / "store"))
            self._reach |= Reach(env={"YARN_NODE_LINKER": "node-modules"})
        # A package's scripts may need those of the packages in it.
        for path in sorted(packages, key=lambda each: (not each, each)):
            modules, target = origin / path / "node_modules", self._root / folder / path / "node_modules"
            # An install ran other people's code, whose links inbox must not follow.
            is_there = modules.is_dir() and (
                moves is self._moves or real(modules).is_relative_to(real(origin))
            )
            if is_there and self._is_due(target, origin):
                copy_modules(modules, target, origin, moves)
            is_member = not path or os.path.lexists(origin / "node_modules" / str(packages[path].get("name")))
            if (is_member or modules.is_dir()) and shutil.which(manager.tool):
                scripts = (each for each in LIFECYCLE if each in table(packages[path], "scripts"))
                self._builds += [(os.path.join(folder, path), f"{manager.tool} run {e}") for e in scripts]

    def _locked_python(self, folder: str, manager: Manager) -> None:
        project, words = self._manifests.pyproject(folder), self._checkout.words
        extras = {
            *table(project, "project", "optional-dependencies"),
            *table(project, "tool", "poetry", "extras"),
        }
        groups = {*table(project, "dependency-groups"), *table(project, "tool", "poetry", "group")}
        extra, group = ("--extra", "--group") if manager.tool == "uv" else ("--extras", "--with")
        flags = ""
        for flag, known, every in ((extra, extras, "--all-extras"), (group, groups, "--all-groups")):
            wanted = known if every in words else known & (USUAL | words)
            flags += "".join(f" {flag}={shlex.quote(each)}" for each in sorted(wanted))
        flags += " --all-packages" if table(project, "tool", "uv", "workspace") else ""
        base = self._checkout.environment(folder)
        state = self._install(manager, folder, flags, partial(self._empty_venv, base))
        installed, venv = self._installed_in(state), Path(folder, ".venv")
        if self._is_due(self._root / venv, state):
            layer(self._root / venv, self._inside / venv, [installed], {}, listed=True)
        self._first.append(self._inside / venv)
        self._builds.append((folder, manager.build + flags))
        self._reach |= Reach(read=tuple(of_program(base.python)) if base else ())

    def _empty_venv(self, base: Environment | None, place: Place) -> Reach:
        seen = self._clone.sandbox.inside(place) / ".venv"
        env = {"VIRTUAL_ENV": str(seen), "UV_PROJECT_ENVIRONMENT": ".venv"}
        if base is None:
            return Reach(env=env)
        layer(place.root / ".venv", seen, [Environment(base.python, base.version, (), ())], {})
        return Reach(read=tuple(of_program(base.python)), env=env, path=(str(base.python.parent),))

    def _installed_in(self, state: Path) -> Environment:
        installed = installed_in(state)  # first, since it refuses links that lead out
        self._reach |= Reach(read=(state / "tree/.venv", state / "store"))
        return installed

    def _lend_python(self, sources: Sequence[Source], has_prepare: bool) -> None:
        checkout = self._checkout
        unlocked = [each.folder for each in sources if each.kind is Kind.PYTHON and not each.manager]
        bases = {base: folder for folder in unlocked if (base := self._checkout.environment(folder))}
        leading = (each for each in checkout.on_path.values() if each.leads_to(checkout.root))
        paths = {each: path for path, each in checkout.venvs.items()}
        for number, each in enumerate(dict.fromkeys([*paths, *bases, *leading, *checkout.linked])):
            path, below = paths.get(each), [each]
            if path and self._inside / path in self._first:
                continue
            if each in bases and not has_prepare:
                with self._despite_failure():
                    below[:0] = self._changed_requirements(bases[each], each)
            moves = dict(self._moves)
            if each.venv and each.venv.is_relative_to(checkout.root):
                # Where the clone covers the checkout, the environment is shown beside it.
                shown = self._clone.place.admin / f"lent-{number}"
                moves[each.venv] = shown if self._clone.sandbox.can_mount else each.venv
                self._reach |= Reach(mounts=(Mount(each.venv, str(shown)),))
            self._reach |= Reach(read=tuple(e for e in each.needs if not overlap(real(e), checkout.root)))
            # A `prepare` may want to make its own there.
            if path and not has_prepare:
                target, seen = self._root / path, self._inside / path
            else:
                target = seen = self._private(f"python-{number}")
            if self._is_due(target, below, sorted(each.installed)):
                layer(target, seen, below, moves)
            self._layers[each] = seen
            if each in bases and path and not has_prepare and self._is_meant(each):
                self._first.append(seen)

    def _is_meant(self, environment: Environment) -> bool:
        """Whether the project's own environment has the check's tool, though nobody has activated one."""
        tools = {each.name for folder in environment.bins for each in folder.glob("*")} & self._checkout.words
        return "VIRTUAL_ENV" not in os.environ and any(not each.startswith("python") for each in tools)

    def _changed_requirements(self, folder: str, lent: Environment) -> list[Environment]:
        """Without a lock file: an install of what the commit asks for, if the lent one may not have it."""
        before, now = self._checkout.manifests.requirements(folder), self._manifests.requirements(folder)
        own = {"", self._manifests.python_name(folder)}
        old, new = set[str]().union(*before.values()), set[str]().union(*now.values())
        if before["?"] != now["?"] or any(not name_of(each) for each in old ^ new):
            raise Unprovided(f"Its dependencies have changed in a way that pip cannot be told. {_NO_LOCK}")
        if gone := sorted({*map(name_of, old)} - {*map(name_of, new)} & {*lent.installed} - own):
            raise Unprovided(f"It drops {gone[0]}, which the lent environment would still have. {_NO_LOCK}")
        always = {name_of(each) for each in now[""] if ";" not in each} - own
        if new <= old and always <= {*lent.installed}:
            return []
        wanted = (new - old).union(
            *(now[each] for each in now if each in {"", *USUAL, *self._checkout.words})
        )
        options = ("--index-url", "--extra-index-url", "--find-links", "--no-index", "-i ", "-f ")
        lines = sorted(each for each in wanted if name_of(each) not in own or each.startswith(options))
        pip = "uv pip" if shutil.which("uv") else ".venv/bin/python -m ensurepip && .venv/bin/python -m pip"
        files = self._manifests.find(["*.whl"], folder) | {"requirements.txt": "\n".join(lines)}
        order = Order(Kind.PYTHON, folder, f"{pip} install -r requirements.txt", files, (str(lent.python),))
        state = self._installs.get(order, self._clone.place, partial(self._empty_venv, lent), self._execute)
        return [self._installed_in(state)]

    def _redirect(self) -> None:
        """Set the variables, and PATH above all, so that none leads to the checkout or past a layer."""
        checkout = self._checkout
        moves = self._moves | {each.venv: seen for each, seen in self._layers.items() if each.venv}
        env, path = checkout.variables(moves), [str(each / "bin") for each in self._first]
        if checkout.links:
            clear(self._clone.place.admin, folder := self._private("bin"))
            folder.mkdir()
            for name, target in checkout.links.items():
                (folder / name).symlink_to(moved(str(target), moves))
            path.append(str(folder))
        for entry in checkout.path:
            there = moved(entry, self._moves) if os.path.isabs(entry) else entry
            seen = self._layers.get(checkout.on_path[entry]) if entry in checkout.on_path else None
            lent = [str(seen / "bin")] if seen else []
            path += [there, *lent] if real(entry).is_relative_to(checkout.root) else [*lent, there]
        if path != checkout.path:
            env["PATH"] = os.pathsep.join(dict.fromkeys(path))
        active = os.environ.get("VIRTUAL_ENV")
        if self._first or (active and real(active) in moves):
            env["VIRTUAL_ENV"] = str(self._first[0] if self._first else moves[real(active or "")])
        # Each of these would share one folder between the checkout and the clones.
        private = {"PYTHONPYCACHEPREFIX": "", "UV_PROJECT_ENVIRONMENT": ".venv", "CARGO_TARGET_DIR": "target"}
        env |= {name: value for name, value in private.items() if name in os.environ}
        self._reach = Reach(env=env) | self._reach


def _pnpm_store(project: Path) -> dict[str, str]:
    return dict.fromkeys(
        ("npm_config_store_dir", "pnpm_config_store_dir"), f"{project}/node_modules/.cache/pnpm"
    )
