"""The folder from which tools may read files."""

from __future__ import annotations

import os
from typing import Any

from inbox._errors import InvalidInput
from inbox._git import files as git_files
from inbox._mcp.tools import Tool


def project_root(folder: str) -> str:
    """The nearest checkout or folder with an inbox, as for the database; failing that, the folder itself."""
    for up in git_files.ancestors(folder):
        is_marked = any(os.path.lexists(os.path.join(up, mark)) for mark in (".git", ".inbox"))
        if is_marked and not _is_too_wide(up):
            return up
    return folder


def refuse_files_without_project(root: str, tool: Tool, keywords: dict[str, Any]) -> None:
    """Desktop clients start servers in / or the home folder, which must not lay everything there open."""
    for name, value in keywords.items():
        if tool.options[name].type in ("file", "files") and _is_too_wide(root):
            paths = value if isinstance(value, list) else [value]
            if name != "artifact" or not all(
                path.lower().startswith(("http://", "https://")) for path in paths
            ):
                raise InvalidInput(
                    f"{name} cannot name a file, since the server runs in {root} and not in a project",
                    "Pass the text as body, or have the server started with --project.",
                )


def _is_too_wide(folder: str) -> bool:
    return os.path.realpath(folder) in git_files.ancestors(os.path.realpath(os.path.expanduser("~"))) or (
        os.path.dirname(folder) == folder
    )
