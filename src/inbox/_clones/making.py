"""Makes a clone that shares a repository's objects and nothing else. No program has run in it yet."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
import sys
from collections.abc import Mapping
from pathlib import Path

from inbox._clones.files import copy_in
from inbox._exec.sandbox import Mount, Reach
from inbox._git.command import fields, git, try_git
from inbox._git.linked import files_under, read_line

# So that no filter, hook or template of the user's runs on files that an agent may have written.
NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DEFAULT_REF_FORMAT": "files"}
FETCH_SECONDS = 600
_WORTH_BACKDATING = 100
# On Windows only some users may make links, and no sandbox needs them.
_HAS_LINKS = sys.platform != "win32"
_INHERITED = re.compile(
    r"(user|author|committer)\.(name|email)|core\.(autocrlf|eol|whitespace|commentchar)|i18n\..*"
)
_OWN = {
    "user.name": "inbox",
    "user.email": "inbox@localhost",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "core.sparsecheckout": "false",
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_LFS = {
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
    "lfs.skipdownloaderrors": "true",
}


class Source:
    """A repository to make clones of: the user's, or a submodule's. `folder` is where git finds it.

    The clone names the shared objects through `links`, since a sandbox may put it in the checkout's place.
    """

    def __init__(self, folder: Path, common: Path, home: Path, links: Path) -> None:
        self.folder, self.common, self.home, self.links = folder, common, home, links
        listed = fields(git(folder, "config", "--list", "-z"))
        self.settings = {key: value for key, _, value in (each.partition("\n") for each in listed)}
        self.has_lfs = "filter.lfs.clean" in self.settings or "filter.lfs.process" in self.settings
        self.lfs = common / self.settings.get("lfs.storage", "lfs")
        self._stores = _with_alternates((common / "objects").resolve())

    def reach(self) -> Reach:
        """Point the links at the shared objects, and return what a program needs to read those."""
        mounts = [Mount(each, str(self._link(each) / "objects")) for each in self._stores]
        if (self.lfs / "objects").is_dir():
            mounts.append(Mount(self.lfs / "objects", str(self._link(self._stores[0]) / "lfs/objects")))
        for each in mounts if _HAS_LINKS else ():
            link = Path(each.target)
            if link.resolve() != each.source.resolve():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(each.source, target_is_directory=True)
        # Git also follows the chain by the paths that the user's repository has for it.
        return Reach(read=tuple(self._stores[1:]), mounts=tuple(mounts))

    def clone(self, root: Path, commit: str, branch: str | None, refs: Mapping[str, str]) -> None:
        """Check the commit out in a new repository, on `branch` or on none."""
        root.mkdir(parents=True, exist_ok=True)
        self.init(root, commit, branch, refs)
        self.fetch_files(commit)
        self._git_in(root, "read-tree", "--reset", "-u", commit)

    def backdate(self, root: Path) -> None:
        """Make a new clone's files older than its index.

        Otherwise git cannot trust their times, and reads them again for each `status`. For `commit -a` it
        would even store them again, since it may not touch the shared objects.
        """
        second = int((root / ".git/index").stat().st_mtime)
        new = [
            path
            for path, about in files_under(root, ".git")
            if about.st_mtime >= second and stat.S_ISREG(about.st_mode)
        ]
        if len(new) >= _WORTH_BACKDATING:
            for path in new:
                os.utime(path, (second - 2, second - 2))
            self._git_in(root, "update-index", "-q", "--refresh")

    def _git_in(self, root: Path, *words: str) -> None:
        # This is not confined, so the commit's own files must choose neither a server nor a program.
        settings = (f"lfs.storage={self.lfs}", f"lfs.url={root.as_uri()}", "checkout.workers=0")
        env = {**NO_SETTINGS, "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))}
        git(root, *(x for each in settings for x in ("-c", each)), *words, env=env)

    def init(self, root: Path, commit: str, branch: str | None, refs: Mapping[str, str]) -> None:
        kind = self.settings.get("extensions.objectformat", "sha1")
        git(root, "init", "--quiet", "--template=", f"--object-format={kind}", env=NO_SETTINGS)
        own = root / ".git"
        inherited = {key: value for key, value in self.settings.items() if _INHERITED.fullmatch(key)}
        add_settings(own, {**_OWN, **inherited, **(_LFS if self.has_lfs else {})})
        self._share_with(own)
        # By this, a command that has lost its runner knows not to make an inbox here.
        (own / "inbox-private").touch()
        (own / "info").mkdir()
        for name, setting, usual in (("exclude", "excludes", "ignore"), ("attributes",) * 3):
            rules = (self._global_file(f"core.{setting}file", usual), self.common / "info" / name)
            (own / "info" / name).write_bytes(
                b"".join(each.read_bytes() + b"\n" for each in rules if each.is_file())
            )
        tags = git(self.folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        lines = [*(f"{each} {name}" for name, each in refs.items()), *filter(None, tags.split("\n"))]
        (own / "packed-refs").write_bytes(os.fsencode("".join(f"{each}\n" for each in lines)))
        (own / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n"))

    def _share_with(self, own: Path) -> None:
        links = (os.fsencode(self._link(each) / "objects") + b"\n" for each in self._stores)
        (own / "objects/info/alternates").write_bytes(b"".join(links))
        if (self.common / "shallow").is_file():
            shutil.copyfile(self.common / "shallow", own / "shallow")

    def fetch_files(self, commit: str) -> None:
        """Get what is missing of a commit's files, since a clone has no remote to get them from."""
        if any(key.endswith(".promisor") for key in self.settings):
            # A partial clone fetches the files that it lacks when it has to compare them.
            empty = git(self.folder, "hash-object", "-t", "tree", "--stdin")
            try_git(self.folder, "diff", "--shortstat", "--no-ext-diff", "--no-textconv", empty, commit)
        remotes = [key[7:-4] for key in self.settings if re.fullmatch(r"remote\.[^-].*\.url", key)]
        if self.has_lfs and remotes and self.lfs.is_dir():
            remote = "origin" if "origin" in remotes else remotes[0]
            try_git(self.folder, "lfs", "fetch", remote, commit, timeout_seconds=FETCH_SECONDS)

    def copy_hooks(self, root: Path) -> list[str]:
        """Give a clone working copies of the hooks. Returns the paths of those among its files."""
        named = self.settings.get("core.hookspath")
        hooks = Path(os.path.normpath(self.folder / os.path.expanduser(named or self.common / "hooks")))
        is_among_files = hooks.is_relative_to(self.folder) and not hooks.is_relative_to(self.common)
        if named and is_among_files:
            inner = hooks.relative_to(self.folder).as_posix()
            add_settings(root / ".git", {"core.hookspath": inner})
            listed = try_git(self.folder, "--literal-pathspecs", "ls-files", "--others", "-z", "--", inner)
            return [each for each in fields(listed.out) if copy_in(self.folder / each, root, each)]
        add_settings(root / ".git", {"core.hookspath": ".git/hooks"} if named else {})
        for each in hooks.rglob("*") if hooks.is_dir() else ():
            path = f".git/hooks/{each.relative_to(hooks).as_posix()}"
            if each.is_file() and each.suffix != ".sample" and not self._link_hook(each, root, path):
                copy_in(each, root, path)
        return []

    def _link_hook(self, hook: Path, root: Path, path: str) -> bool:
        """A link to a tracked script stays one, since the script may look for others beside itself."""
        script = hook.resolve()
        if not hook.is_symlink() or not script.is_relative_to(self.folder):
            return False
        own = root / script.relative_to(self.folder)
        if script.is_relative_to(self.common) or not os.path.lexists(own):
            return False
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).symlink_to(os.path.relpath(own, (root / path).parent))
        return True

    def _link(self, store: Path) -> Path:
        return self.links / str(self._stores.index(store)) if _HAS_LINKS else store.parent

    def _global_file(self, setting: str, usual: str) -> Path:
        folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        return self.folder / os.path.expanduser(self.settings.get(setting) or f"{folder}/git/{usual}")


def digest(named: object) -> str:
    return hashlib.sha256(os.fsencode(str(named))).hexdigest()[:12]


def add_settings(own: Path, settings: Mapping[str, str]) -> None:
    """Append to a git folder's configuration, without starting git for each line."""
    lines = []
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        inner, _, name = rest.rpartition(".")
        lines.append(f"[{section}{f' {_quoted(inner)}' if inner else ''}]\n\t{name} = {_quoted(value)}\n")
    with open(own / "config", "ab") as file:
        file.write(os.fsencode("".join(lines)))


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'


def _with_alternates(objects: Path) -> list[Path]:
    found = [objects]
    for store in found:
        for line in read_line(store / "info/alternates").split("\n"):
            if line and not line.startswith("#") and (other := (store / line).resolve()) not in found:
                found += [other] if other.is_dir() else []
    return found
