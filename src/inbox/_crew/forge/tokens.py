"""Keeps the forges' tokens from every program that a run starts."""

from __future__ import annotations

import ctypes
import os

GITHUB, ENTERPRISE = ("GH_TOKEN", "GITHUB_TOKEN"), ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
GITEA = "GITEA_TOKEN"


def take_tokens() -> dict[str, str]:
    """Removes them from the environment."""
    found = {name: os.environ[name] for name in (*GITHUB, *ENTERPRISE, GITEA) if name in os.environ}
    for name, value in found.items():
        if os.name == "posix":
            # Otherwise `ps` and /proc would go on showing it.
            getenv = ctypes.CDLL(None).getenv
            getenv.restype = ctypes.c_void_p
            ctypes.memset(getenv(name.encode()), ord("x"), len(os.fsencode(value)))
        del os.environ[name]
    return {name: value.strip() for name, value in found.items() if value.strip()}
