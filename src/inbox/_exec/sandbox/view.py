"""The files that one launch can reach, in the form that every back end enforces."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from inbox._exec.sandbox.paths import carved, innermost, is_hidden, is_within_any, resolved
from inbox._exec.sandbox.policy import Mount


@dataclass
class View:
    """All paths are real ones. The innermost of `allowed` and `closed` decides."""

    clone: Path
    checkout: Path
    home: Path
    tmp: Path
    has_network: bool
    # Closed even to the user's grants.
    hidden: list[Path]
    closed: list[Path]
    # Where programs can make links, which must never lead inbox to open something else.
    untrusted: list[Path]
    # Whether it matters how exactly the program ended, as by which signal.
    is_watched: bool = True
    # Whether each is writable.
    allowed: dict[Path, bool] = field(default_factory=dict)
    links: dict[Path, str] = field(default_factory=dict)
    mounts: list[Mount] = field(default_factory=list)
    # Parts of the checkout that a program needs, and that must not show up in its clone.
    aside: set[Path] = field(default_factory=set)

    def allow(self, paths: Iterable[Path], is_writable: bool = False, is_ours: bool = False) -> list[Path]:
        """Returns the real paths that were allowed. Only what `is_ours` may lie in a hidden folder."""
        done = []
        for given in paths:
            path, links = resolved(given)
            if not os.path.exists(path) or path == self.checkout:
                continue
            if path in self.hidden or (not is_ours and is_hidden(path, self.hidden)):
                continue
            if not any(is_within_any(link.parent, self.untrusted) for link in links):
                self.allowed[path] = is_writable or self.allowed.get(path, False)
                self.links |= links
                done.append(path)
        return done

    def needed(self) -> dict[Path, bool]:
        """`allowed`, less what a folder above it gives already."""
        kept: dict[Path, bool] = {}
        for path in sorted(self.allowed, key=str):
            above = innermost(path, [*kept, *self.closed])
            if above not in kept or kept[above] != self.allowed[path] or path in self.closed:
                kept[path] = self.allowed[path]
        return kept

    def rules(self) -> Iterator[str]:
        """For a back end that can only allow: each path, after `r` to read, `w` to write or `l` to list."""
        closed = [each for each in self.closed if each not in self.allowed]
        for path, is_writable in self.needed().items():
            for part, is_whole in carved(path, closed):
                yield f"{'l' if not is_whole else 'w' if is_writable else 'r'}{part}"
