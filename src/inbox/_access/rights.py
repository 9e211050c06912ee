"""Refuses a call that lies beyond the caller's role, or whose arguments do."""

from __future__ import annotations

from typing import Any

from inbox._access.identity import Identity
from inbox._api.door import RULES
from inbox._api.right import Right
from inbox._errors import Forbidden, quoted
from inbox._input import values
from inbox._model import COMMAND

# The other kinds speak for a branch.
_WORKERS_CHECKS = ("work", "own", "recheck", "canary", "earlier_tests", "hooks")
_SPLIT = "To have parts of this task done by others, name them with: inbox split"


def forbidden(identity: Identity, what: str, hint: str = "") -> Forbidden:
    role = "a runner's command" if identity.role == COMMAND else identity.role
    return Forbidden(
        f"{identity.name} ({role}) may not {what}",
        hint or "Leave it to someone who may, or ask for a token that allows it.",
        {"agent": identity.name, "role": identity.role},
    )


def right_to(identity: Identity, name: str) -> Right:
    if name not in RULES or identity.role not in RULES[name].right.roles:
        hint = _SPLIT if (identity.role, name) == (COMMAND, "plan") else ""
        raise forbidden(identity, f"use {name.replace('_', '-')}", hint)
    return RULES[name].right


def require_name(identity: Identity, given: object, keyword: str) -> None:
    if given is not None and identity.role != "admin" and values.name(given, keyword) != identity.name:
        source = "the claim" if identity.role == COMMAND else "the token"
        hint = f"The name comes from {source}. Give none, and unset INBOX_AGENT."
        raise forbidden(identity, f"act as {quoted(given)}", hint)


def require_arguments(identity: Identity, name: str, keywords: dict[str, Any]) -> None:
    """Refuses arguments that reach beyond the token, as far as that shows without the database."""
    if identity.role == "viewer" and keywords.get("mark_read"):
        raise forbidden(identity, "mark messages read")
    if identity.sees_everything:
        return
    if name in ("send", "reply") and keywords.get("thread") is None:
        raise forbidden(identity, "open threads", _SPLIT if identity.role == COMMAND else "")
    for pool in values.names(keywords.get("pool"), "pool") + values.names(keywords.get("pools"), "pool"):
        if pool not in identity.pools and not RULES[name].right.narrowed:
            own = f"Its pools are: {', '.join(identity.pools)}." if identity.pools else "It has no pool."
            raise forbidden(identity, f"use the pool {pool}", f"The token does not allow it. {own}")
    if identity.role == "lander" and "branch" in keywords:
        branch = values.branch(keywords["branch"], "branch")
        if branch != identity.branch:
            raise forbidden(identity, f"land on {branch}", f"The token is for the branch {identity.branch}.")
    checked = getattr(keywords.get("check"), "branch", None)
    if identity.role == "lander" and checked not in (None, identity.branch):
        raise forbidden(identity, f"check {checked}", f"The token is for the branch {identity.branch}.")
    if identity.role == "worker" and name == "record_check":
        is_of_work = getattr(keywords["check"], "kind", None) in _WORKERS_CHECKS
        if not (is_of_work and values.labels(keywords["thread_ids"], "thread_ids")):
            raise forbidden(identity, "record any check but one of its own work")
    if identity.role == COMMAND and keywords.get("lease_token") not in (None, identity.lease_token):
        raise forbidden(identity, "act under another lease")
    if name in ("send", "reply"):
        kind = keywords.get("kind")
        allowed = ("progress", "question", "control", "answer" if name == "reply" else None)
        if keywords.get("to") is not None or not (kind is None or kind in allowed):
            raise forbidden(identity, "choose a message's recipient or give it that kind", "Leave those out.")
