"""The package managers, and what each is given to install from. The project's own code never is."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from inbox._clones.dependencies.manifests import Manifests, table
from inbox._exec.sandbox.home import without_secrets
from inbox._exec.sandbox.paths import read


class Kind(StrEnum):
    PYTHON = "python"
    NODE = "node"
    CARGO = "cargo"
    GO = "go"


@dataclass(frozen=True)
class Manager:
    kind: Kind
    # The file that tells that a project uses it.
    lock: str
    install: str
    reads: tuple[str, ...]
    # Installs the project itself, in each clone.
    build: str = ""
    # What says, in the files that it reads, that it copies a part of the project among the packages.
    copies: str = "(?!)"

    @property
    def tool(self) -> str:
        return self.install.split()[0]


_WHEELS = ("pyproject.toml", ".python-version", "*.whl")
_NODE = ("package.json", ".npmrc", ".nvmrc", ".node-version", ".tool-versions", "*.tgz", "patches/*")
_NPM = (*_NODE, "package-lock.json", "npm-shrinkwrap.json")
_PNPM = (*_NODE, "pnpm-lock.yaml", "pnpm-workspace.yaml", ".pnpmfile.cjs")
_YARN = (*_NODE, "yarn.lock", ".yarnrc", ".yarnrc.yml", ".yarn/*/*", ".yarn/*/*/*")
_CARGO = ("Cargo.toml", "Cargo.lock", ".cargo/config", ".cargo/config.toml", "rust-toolchain*")
_LINKS = r"install-links *= *true"

# Of each kind, the first that fits is taken.
MANAGERS = (
    Manager(
        Kind.PYTHON,
        "uv.lock",
        "uv sync --frozen --no-install-local",
        (*_WHEELS, "uv.lock", "uv.toml"),
        build="uv sync --locked",
    ),
    Manager(
        Kind.PYTHON,
        "poetry.lock",
        "poetry install --no-interaction --no-root --no-directory",
        (*_WHEELS, "poetry.lock", "poetry.toml"),
        build="poetry install --no-interaction",
    ),
    Manager(Kind.NODE, "pnpm-lock.yaml", "pnpm install --frozen-lockfile", _PNPM, copies="type: directory"),
    Manager(Kind.NODE, "yarn.lock", "yarn install --frozen-lockfile", _YARN, copies="@file:"),
    Manager(Kind.NODE, "package-lock.json", "npm ci --no-audit --no-fund", _NPM, copies=_LINKS),
    Manager(Kind.NODE, "npm-shrinkwrap.json", "npm ci --no-audit --no-fund", _NPM, copies=_LINKS),
    Manager(Kind.CARGO, "Cargo.toml", "cargo fetch", _CARGO),
    Manager(Kind.GO, "go.mod", "go mod download", ("go.mod", "go.sum", "go.work", "go.work.sum")),
)
UNLOCKED_NPM = Manager(
    Kind.NODE, "package.json", "npm install --no-package-lock --no-audit --no-fund", _NODE, copies=_LINKS
)
# A package's own scripts that an install would run.
LIFECYCLE = ("preinstall", "install", "postinstall", "prepare")


def variables(kind: Kind, store: Path) -> dict[str, str]:
    """Where a kind's tools keep what they download, so that a check finds it without a network."""
    if kind is Kind.CARGO:
        return {"CARGO_HOME": str(store)}
    if kind is Kind.GO:
        # Go otherwise makes folders that cannot be removed.
        return {"GOMODCACHE": str(store), "GOFLAGS": f"-modcacherw {os.environ.get('GOFLAGS', '')}".strip()}
    if kind is Kind.NODE:
        return {"COREPACK_HOME": str(store), "YARN_NODE_LINKER": "node-modules"}
    return {"UV_PYTHON_INSTALL_DIR": str(store)}


def cargo_settings() -> str:
    """The user's mirrors and build settings, which Cargo looks for in its home, less their tokens."""
    return without_secrets(read(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo", "config.toml")))


@dataclass(frozen=True)
class Order:
    """One install. Equal orders share it."""

    kind: Kind
    # Its project's, in the repository.
    folder: str
    command: str
    files: dict[str, str]
    # What else decides the outcome, such as the tools' versions.
    tools: tuple[str, ...] = ()
    # Empty files in place of the code that a tool wants to find.
    blanks: tuple[str, ...] = field(default=(), repr=False)


def staged(manager: Manager, manifests: Manifests, folder: str) -> tuple[dict[str, str], tuple[str, ...]]:
    """An order's files and blanks."""
    files, blanks = manifests.find(manager.reads, folder), []
    if manager.kind is Kind.CARGO:
        start = f"{folder}/" if folder else ""
        sources = (each for each in manifests.files if each.startswith(start) and each.endswith(".rs"))
        blanks = [each.removeprefix(start) for each in sources]
    if manager.kind is Kind.NODE:
        for path, package in manifests.parsed("package.json", folder).items():
            files[os.path.join(path, "package.json")] = json.dumps({**package, "scripts": {}}, indent=2)
            # A workspace's program is linked only if it exists.
            programs = [package.get("bin"), *table(package, "bin").values()]
            blanks += [os.path.normpath(os.path.join(path, e)) for e in programs if isinstance(e, str)]
    return files, tuple(each for each in blanks if not each.startswith(("/", "..")) and each not in files)
