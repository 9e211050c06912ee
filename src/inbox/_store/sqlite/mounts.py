"""Tells whether a path lies on a network file system, where SQLite's WAL mode is unsafe."""

from __future__ import annotations

import re
import sys

from inbox._model import Notice

# 9p and drvfs are how WSL mounts Windows drives; 9p, virtiofs and vboxsf share folders with a VM.
_NETWORK_TYPES = {
    *("nfs", "nfs4", "cifs", "smb", "smb2", "smb3", "smbfs", "afpfs", "webdav", "davfs", "afs"),
    *("9p", "v9fs", "drvfs", "vboxsf", "virtiofs", "ceph", "glusterfs", "lustre", "gpfs"),
    *("sshfs", "s3fs", "gcsfuse", "rclone", "grpcfuse", "osxfs"),
}
REMEDY = (
    "Put the database on a local disk with --db or INBOX_DB. To share it between machines, "
    "run `inbox serve` beside it, or use PostgreSQL: --db postgresql://HOST/DATABASE"
)


def network_risk(path: str) -> str | None:
    kind = "smb" if path.startswith("\\\\") else file_system_type(path, mount_table())
    if kind.removeprefix("fuse.") not in _NETWORK_TYPES:
        return None
    return f"{path} is on a network or shared file system ({kind}), where SQLite can lose or corrupt data"


def network_warnings(path: str) -> list[Notice]:
    risk = network_risk(path)
    return [Notice(code="network_filesystem", message=f"{risk}. {REMEDY}")] if risk else []


def file_system_type(path: str, mounts: list[tuple[str, str]]) -> str:
    """The type of the deepest, and then latest, mount that holds the path."""
    holding = [mount for mount in mounts if path.startswith(mount[0].rstrip("/") + "/")]
    return max(reversed(holding), key=lambda mount: len(mount[0]), default=("", ""))[1]


def mount_table() -> list[tuple[str, str]]:
    """Each mount's folder and type."""
    try:
        if sys.platform == "darwin":
            import subprocess

            listing = subprocess.run(["/sbin/mount"], capture_output=True, text=True, check=False).stdout
            return re.findall(r"^.* on (.*) \((\w+)", listing, re.MULTILINE)
        with open("/proc/self/mounts", encoding="utf-8", errors="surrogateescape") as file:
            return parse_proc_mounts(file.read())
    except OSError:
        return []


def parse_proc_mounts(text: str) -> list[tuple[str, str]]:
    entries = (line.split(" ") for line in text.splitlines())
    return [
        (re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), entry[1]), entry[2])
        for entry in entries
        if len(entry) > 2
    ]
