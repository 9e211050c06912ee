"""The terms of a run that ends in a pull request."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from inbox._api.records import Delivering
from inbox._errors import InvalidInput, quoted
from inbox._git.command import try_git
from inbox._results import Route, Terms
from inbox._wording import option

_ANOTHER_RUN = f"Start another run for that, with {option('run', 'NAME')}."


def for_request(terms: Terms, run: str, is_asked: bool, known: Delivering, folder: str) -> Terms:
    """With a request, the branch that was named is its base, and the run lands on a branch of its own."""
    kept = known if known.base and (is_asked or not known.is_over) else None
    if not (is_asked or kept):
        return terms
    base = terms.land or (kept.base if kept else None)
    if not base:
        raise InvalidInput("--pr needs the branch to merge into", "Name it, as in: --land main")
    if kept and kept.base != base:
        raise InvalidInput(f"the run {quoted(run)} is for {kept.base}, and not for {base}", _ANOTHER_RUN)
    push = terms.push or (kept.push if kept else None) or "origin"
    if kept and kept.push != push:
        raise InvalidInput(f"the run {quoted(run)} is at {kept.push}, and not at {push}", _ANOTHER_RUN)
    land = kept.land if kept else _branch(run, base, try_git(folder, "config", "user.email").out)
    return Terms(**{**vars(terms), "base": base, "land": land, "push": push})


def require_one_way(terms: Terms, routes: Sequence[Route]) -> None:
    if terms.base and any(each.land == terms.base for each in routes):
        hint = f"Take `land` out of the plan, and pass --land {terms.base}."
        raise InvalidInput(f"some tasks would land on {terms.base} itself, past the pull request", hint)


def _branch(run: str, base: str, user: str) -> str:
    """The same after a kill, and another for a colleague whose plan has the same name."""
    digest = hashlib.sha256(repr((run, base, user)).encode()).hexdigest()[:6]
    return "inbox-pr/" + "-".join([*re.findall(r"[a-z0-9]+", run.lower()[:40]), digest])
