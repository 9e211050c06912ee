"""Lends Python environments through a layer: an empty one that imports from them.

Whatever is installed goes into the layer. It has its own copy of each script and of each file that makes an
install editable, with the paths in them moved to the clone.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from inbox._clones.dependencies.paths import Unprovided, moved, names, write
from inbox._exec.sandbox.paths import read, real
from inbox._exec.sandbox.toolchains import is_broad, of_program

# With -I and -S it runs nothing from the checkout or from the packages.
_ASK = """import json, site, sys, sysconfig
print(json.dumps([sys.executable, "%d.%d.%d" % sys.version_info[:3],
    [site.getusersitepackages(), *site.getsitepackages()],
    [site.getuserbase() + "/bin", sysconfig.get_path("scripts")]]))"""
_NOT_SCRIPTS = re.compile(r"(python|pypy|𝜋thon)[\d.]*t?|(de)?activate.*", re.IGNORECASE)


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@dataclass(frozen=True)
class Environment:
    python: Path
    version: str
    sites: tuple[Path, ...]
    bins: tuple[Path, ...]
    # None for an interpreter's own packages.
    venv: Path | None = None

    @staticmethod
    def at(folder: Path, is_users: bool = True) -> Environment | None:
        """The virtual environment in a folder. Only the user's own may make inbox run its Python."""
        config = dict(re.findall(r"^(\S+) *= *(.*?)\s*$", read(folder / "pyvenv.cfg"), re.MULTILINE))
        if not config:
            return None
        folder, python = real(folder), real(folder / "bin/python")
        if python.is_relative_to(folder):  # a copy, which cannot find its library from elsewhere
            python = real(config.get("executable") or Path(config.get("home", "/"), "python3"))
        sites = (*folder.glob("lib/*/site-packages"), *folder.glob("Lib/site-packages"))
        has_system = is_users and config.get("include-system-site-packages") == "true"
        if has_system and (base := Environment.of(python, folder)):
            sites += base.sites
        version = config.get("version_info") or config.get("version", "")
        return Environment(python, version, sites, (folder / "bin",), folder)

    @staticmethod
    def of(python: Path, checkout: Path) -> Environment | None:
        """An interpreter's environment. A version manager's shim picks one by the folder that it runs in."""
        if venv := Environment.at(python.parent.parent):
            return venv
        try:
            asked = subprocess.run([python, "-ISc", _ASK], cwd=checkout, capture_output=True, timeout=60)
            found, version, sites, bins = json.loads(asked.stdout)
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        sites, bins = (tuple(filter(Path.is_dir, map(real, each))) for each in (sites, bins))
        return Environment.at(Path(found).parent.parent) or Environment(real(found), version, sites, bins)

    @cached_property
    def installed(self) -> dict[str, Path]:
        """The folder of each package's metadata."""
        found = [each for site in reversed(self.sites) for each in site.glob("*.*-info")]
        return {canonical(each.stem.split("-")[0]): each for each in found}

    @cached_property
    def pointers(self) -> dict[str, str]:
        """The text of each file by which Python finds code elsewhere."""
        found = {}
        for site in reversed(self.sites):
            for file in (*site.glob("*.egg-link"), *site.glob("_*.py"), *site.glob("*.pth")):
                if file.suffix == ".pth" and not file.name.endswith("-nspkg.pth"):
                    lines = [each for each in read(file).splitlines() if each.strip() and each[0] != "#"]
                    whole = [each if each.split()[0] == "import" else real(site / each) for each in lines]
                    found[file.name] = "".join(f"{each}\n" for each in whole)
                elif file.suffix == ".egg-link" or "editable" in file.name:
                    found[file.name] = read(file)
        return found

    @cached_property
    def scripts(self) -> dict[Path, str | None]:
        """The text of each of its programs, or None for a binary."""
        found: dict[Path, str | None] = {}
        for file in (each for folder in reversed(self.bins) for each in folder.glob("*")):
            if not _NOT_SCRIPTS.fullmatch(file.name) and file.is_file():
                line = re.match(r"#! ?(\S+)", read(file, 300))
                if self.venv or (line and real(line[1]) == self.python):
                    found[file] = read(file) if line else None
        return found

    def leads_to(self, checkout: Path) -> bool:
        return any(names(each, checkout) for each in self.pointers.values())

    def copy_of(self, checkout: Path, projects: set[str]) -> str | None:
        """The name of a package here that is the project itself, and that no layer could move."""
        for name, info in self.installed.items():
            origin = read(info / "direct_url.json")
            is_ours = names(unquote(origin).replace("file://", ""), checkout)
            is_editable = re.search(r'"editable": *true', origin)
            if is_ours and not re.search(r'"archive_info"', origin):
                if not (is_editable and self.leads_to(checkout)):
                    return name
            elif name in projects:
                return name
        return None

    @property
    def needs(self) -> tuple[Path, ...]:
        """The folders that a layer over it reads, among them other projects that are installed editable."""
        found = re.findall(r"""^(/.*)$|['"](/[^'"\n]{2,})['"]""", "\n".join(self.pointers.values()), re.M)
        others = [path for each in found if not is_broad(path := Path("".join(each)))]
        return tuple(filter(Path.exists, (*of_program(self.python), *self.sites, *self.bins, *others)))


def installed_in(state: Path) -> Environment:
    """An install runs other people's code, whose links must not choose what inbox reads."""
    folder = state / "tree/.venv"
    parts = (path for each in ("*", "*/*", "[Ll]ib/*/*", "lib/*/*/*") for path in folder.glob(each))
    read_parts = (
        each
        for each in (folder, *parts)
        if each.parent != folder / "bin" or not _NOT_SCRIPTS.fullmatch(each.name)
    )
    is_whole = all(real(each).is_relative_to(real(state)) for each in read_parts)
    if not (is_whole and (found := Environment.at(folder, is_users=False))):
        raise Unprovided("The install left no environment that can be lent. Install them with `prepare`.")
    return found


def layer(
    target: Path, seen: Path, below: Sequence[Environment], moves: Mapping[Path, Path], listed: bool = False
) -> None:
    """Make a layer in `target`, which programs see at `seen`. The first of `below` gives the Python.

    With `listed`, installers take the packages below for its own, and so add only what is missing.
    """
    top, python = below[0], seen / "bin/python"
    short = ".".join(top.version.split(".")[:2])
    library = next(iter(top.venv.glob("lib/*/site-packages")), None) if top.venv else None
    site = target / "lib" / (library.parent.name if library else f"python{short}") / "site-packages"
    write(target / ".gitignore", "*\n")
    config = f"home = {top.python.parent}\ninclude-system-site-packages = false\nversion = {top.version}\n"
    write(target / "pyvenv.cfg", config)
    activate = f'export VIRTUAL_ENV={shlex.quote(str(seen))}\nexport PATH="$VIRTUAL_ENV/bin:$PATH"\n'
    write(target / "bin/activate", activate + "deactivate() { :; }\n")
    for name in ("python", "python3", f"python{short}"):
        (target / "bin" / name).symlink_to(top.python)
    # Python reads these files in the order of their names, and the others may import from below.
    if sites := "".join(f"{moved(str(folder), moves)}\n" for each in below for folder in each.sites):
        write(site / "!lent.pth", sites)
    for each in reversed(below):
        for name, text in each.pointers.items():
            # What is lent may be a layer itself, as when inbox runs in a clone.
            write(site / name.replace("!", "!below-"), moved(text, moves))
        for file, script in each.scripts.items():
            if script is None:
                (target / "bin" / file.name).unlink(missing_ok=True)
                (target / "bin" / file.name).symlink_to(moved(str(file), moves))
            else:
                write(target / "bin" / file.name, _run_by(python, script), 0o755)
        if each.venv and (each.venv / "share").is_dir():
            shutil.copytree(each.venv / "share", target / "share", dirs_exist_ok=True, ignore=_links)
        for info in each.installed.values() if listed else ():
            shutil.copytree(info, site / info.name, ignore=_links)


def _links(folder: str, entries: list[str]) -> list[str]:
    return [each for each in entries if os.path.islink(os.path.join(folder, each))]


def _run_by(python: Path, script: str) -> str:
    """A #! line holds no space and no long path, so installers have a second form, which a shell starts."""
    head = re.match(r"#!/bin/sh\n'''exec' .*\n' '''\n|#! ?/.*/(python|pypy)[^/\n]*\n", script)
    if not head:
        return script
    if re.fullmatch(r"\S{,120}", str(python)):
        return f"#!{python}\n{script[head.end() :]}"
    return f"#!/bin/sh\n'''exec' {shlex.quote(str(python))} \"$0\" \"$@\"\n' '''\n{script[head.end() :]}"
