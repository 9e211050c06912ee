"""Repositories that are made once and then copied, which is quicker than running git."""

import tempfile
from functools import cache
from pathlib import Path

from support import git, new_repository


@cache
def _template(files):
    with tempfile.TemporaryDirectory() as folder:
        root = new_repository(Path(folder))
        # Or else each commit starts another git, only to find nothing to do.
        git(root, "config", "maintenance.auto", "false")
        for sample in root.glob(".git/hooks/*"):
            if sample.name != "pre-commit.sample":
                sample.unlink()
        for name, text in files:
            (root / name).write_text(text)
        if files:
            git(root, "add", "-A")
            git(root, "commit", "-qm", "Change")
        return [
            (each.relative_to(root), each.stat().st_mode, each.read_bytes() if each.is_file() else None)
            for each in sorted(root.rglob("*"))
        ]


def copy_repository(folder, files=None):
    """Like `new_repository`, with a second commit if there are files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, mode, content in _template(tuple((files or {}).items())):
        if content is None:
            (folder / name).mkdir()
        else:
            (folder / name).write_bytes(content)
            (folder / name).chmod(mode)
    return folder
