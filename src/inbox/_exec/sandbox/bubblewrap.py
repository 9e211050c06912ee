"""Linux's namespaces: the program gets a file system, processes and a network of its own."""

from __future__ import annotations

import os
import shutil
import sys
from functools import cached_property
from pathlib import Path

from inbox._exec.folders import ensure
from inbox._exec.sandbox import toolchains
from inbox._exec.sandbox.base import records
from inbox._exec.sandbox.confining import ENTER, PYTHON, Confining
from inbox._exec.sandbox.paths import children, innermost, is_hidden, is_within, is_within_any, real
from inbox._exec.sandbox.policy import Place
from inbox._exec.sandbox.view import View
from inbox._exec.trace import Trace

_OURS = Path("/.inbox")
_TMP = Path("/tmp")
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_INSTALLERS = ("apt-get install", "dnf install", "pacman -S", "zypper install", "apk add")
# For each path inside, the option that makes it, and that option's source if it has one.
Layout = dict[Path, tuple[str, ...]]


class Bubblewrap(Confining):
    name = "bubblewrap"
    can_mount = True
    # For root, parts of /proc are covered, and then the kernel refuses an inner sandbox its own /proc.
    can_nest = sys.platform == "linux" and os.geteuid() != 0

    @cached_property
    def _program(self) -> str | None:
        return (found := shutil.which("bwrap")) and os.path.abspath(found)

    def trial(self) -> str | None:
        return super().trial() if self._program else "not installed"

    def remedy(self) -> str:
        sudo = "sudo " * (os.geteuid() != 0)
        if not self._program:
            installer = next((each for each in _INSTALLERS if shutil.which(each.split()[0])), _INSTALLERS[0])
            return f"run `{sudo}{installer} bubblewrap`"
        if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
            profile = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
            return f"run `{sudo}apt-get install apparmor-profiles && {sudo}apparmor_parser -r {profile}`"
        if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
            return "start the container with `--privileged`, so that bubblewrap can make namespaces"
        return f"run `{sudo}sysctl user.max_user_namespaces=15000`"

    def _scratch_in(self, place: Place) -> Path:
        return records(place)

    def _aside(self, path: Path) -> Path:
        checkout = real(self.checkout)
        return _OURS / "checkout" / path.relative_to(checkout) if is_within(path, checkout) else path

    def _wrapped(self, words: list[str], folder: str, view: View, trace: Trace) -> list[str]:
        trace.status.touch()
        if is_within(PYTHON, view.checkout):
            self._lend(list(toolchains.of_program(PYTHON)), view)
        layout, sealed = self._layout(view, trace)
        options = ["--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        options += ["--unshare-net"] * (not view.has_network)
        for target in sorted(layout, key=lambda each: each.parts):
            options += [*layout[target], str(target)]
        for target in sealed:
            options += ["--remount-ro", str(target)]
        if not view.is_watched:
            return [str(self._program), *options, "--chdir", folder, "--", *words]
        enter = [str(self._aside(PYTHON)), "-I", "-S", str(_OURS / "enter.py")]
        mode = ["watch", str(_OURS / "status"), *["networked"] * view.has_network]
        return [str(self._program), *options, "--", *enter, folder, *mode, "--", *words]

    def _layout(self, view: View, trace: Trace) -> tuple[Layout, list[Path]]:
        """Also returns the folders that become read-only once they are filled."""
        if (is_writable := view.allowed.pop(Path("/"), None)) is not None:
            # The top must stay ours, to hold the mount points.
            view.allow(set(children(Path("/"))) - {_TMP, Path("/proc"), Path("/dev")}, is_writable)
        allowed = view.needed()
        layout: Layout = {path: _bind(path, is_writable) for path, is_writable in allowed.items()}
        sealed = _cover(view, allowed, layout)
        # The clone takes the checkout's place. What the user keeps in `.git` has no place in its own.
        for path in [each for each in layout if is_within_any(each, (view.clone, view.checkout / ".git"))]:
            step = layout.pop(path)
            if is_within(path, view.clone):
                layout[view.checkout / path.relative_to(view.clone)] = step
        layout[view.checkout] = _bind(view.clone, True)
        if _TMP not in layout:
            layout[_TMP] = layout.pop(view.tmp, _bind(view.tmp, True))
        layout |= {Path("/proc"): ("--proc",), Path("/dev"): ("--dev",)}
        layout |= {_OURS / "enter.py": _bind(ENTER, False), _OURS / "status": _bind(trace.status, True)}
        layout |= {self._aside(path): _bind(path, False) for path in view.aside}
        for mount in view.mounts:
            layout[Path(os.path.normpath(view.checkout / mount.target))] = _bind(mount.source, False)
        links = view.links | ({self.checkout: str(view.checkout)} if self.checkout != view.checkout else {})
        for link in sorted(links, key=lambda each: each.parts):
            above = innermost(link, layout)
            if link not in layout and (above is None or layout[above][-1] in (str(view.tmp), "--tmpfs")):
                layout[link] = ("--symlink", links[link])
        for target in sorted(layout, key=lambda each: each.parts):
            if not _has_mount_point(target, layout, view, trace):
                del layout[target]
        return layout, [each for each in sealed if layout.get(each) == ("--tmpfs",)]


def _bind(source: Path, is_writable: bool) -> tuple[str, ...]:
    return "--bind" if is_writable else "--ro-bind", str(source)


def _cover(view: View, allowed: dict[Path, bool], layout: Layout) -> list[Path]:
    """Cover what is closed wherever an allowed folder would show it."""
    sealed = []
    for path in sorted(set(view.closed) - {view.checkout, *allowed}, key=lambda each: each.parts):
        above = innermost(path, [*allowed, *view.closed])
        if above is None or above not in allowed:
            continue
        if path.is_dir():
            layout[path] = ("--tmpfs",)
        elif path not in view.hidden:
            layout[path] = ("--ro-bind", os.devnull)
        elif path.parent.is_dir() and path.parent not in sealed:
            # A database's journal comes and goes, so its folder is built anew without it.
            layout[path.parent] = ("--tmpfs",)
            sealed.append(path.parent)
            for child in children(path.parent):
                if child in layout or is_hidden(child, view.hidden):
                    continue
                is_link = child.is_symlink()
                layout[child] = ("--symlink", os.readlink(child)) if is_link else _bind(child, allowed[above])
    return sealed


def _has_mount_point(target: Path, layout: Layout, view: View, trace: Trace) -> bool:
    """Make one that lies in a real folder, where bubblewrap would follow links and leave it behind."""
    above = innermost(target, layout)
    if above is None or layout[above][0] not in ("--bind", "--ro-bind") or layout[above][1] == str(view.tmp):
        return True
    root, parts, step = Path(layout[above][1]), target.relative_to(above).parts, layout[target]
    is_folder = step == ("--tmpfs",) or os.path.isdir(step[-1])
    if layout[above][0] == "--ro-bind":
        return os.path.exists(root.joinpath(*parts)) and real(root.joinpath(*parts)) == root.joinpath(*parts)
    for depth in range(1, len(parts) + 1):
        try:
            is_new = ensure(root, parts[:depth], is_folder or depth < len(parts))
        except OSError:
            return False
        # Elsewhere, as in a granted folder, other programs may be using the same point.
        if is_new and root == view.clone:
            trace.add_mount_point(root, parts[:depth])
    return True
