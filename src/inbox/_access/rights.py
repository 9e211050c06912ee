"""Which role may make which call. A call that is not listed here is refused to everyone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from inbox._access.identity import Identity
from inbox._api.observer import Observer
from inbox._errors import Forbidden, quoted
from inbox._input import values
from inbox._rules.mail.tokens import COMMAND

# How a caller that does not see everything must stand to the thread that a call names.
OWN = "own"  # it is in its pools, or for its name, its branch or its lease
ONCE_OWN = "once own"  # or it was: the rule then explains that the lease is gone
CLAIMABLE = "claimable"  # its present step is for the caller's name or pools
HELD = "held"
ASKED = "asked"  # held, with a question for the holder
OWN_OR_NEEDED = "own or needed"  # or one of its own threads depends on it


@dataclass(frozen=True)
class Right:
    roles: tuple[str, ...]
    thread: str = OWN
    # Its reads see only the caller's own threads.
    narrowed: bool = False
    # The same for a runner's command only, which shares its name and so its mail with others.
    is_mail: bool = False
    # Running it twice does no harm, so its answer is not stored for a retry.
    repeatable: bool = False
    # It may look many times, and only a look that adds an event counts as its write.
    waits: bool = False


_LEADERS = ("leader", "admin")
_OVERSEERS = ("viewer", *_LEADERS)
_CLAIMERS = ("worker", *_LEADERS)
_HOLDERS = (COMMAND, *_CLAIMERS)
_LANDERS = ("lander", "admin")
_EVERYONE = (COMMAND, "worker", "lander", *_OVERSEERS)

_LOOK = Right(_EVERYONE, narrowed=True, repeatable=True)
_OVERSEE = Right(_OVERSEERS, repeatable=True)
_MAIL = Right((*_HOLDERS, "lander"), ONCE_OWN, is_mail=True, repeatable=True)
_LEAD = Right(_LEADERS)
_HOLD = Right(_HOLDERS, ONCE_OWN)
_RUN = Right(_CLAIMERS, ONCE_OWN)
_LAND = Right(_LANDERS)


def _each(names: str, right: Right) -> dict[str, Right]:
    return dict.fromkeys(names.split(), right)


RIGHTS = {
    **_each("init own_name list fetch status search watch wait wait_reply names_starting", _LOOK),
    "show": Right(_EVERYONE, OWN_OR_NEEDED, repeatable=True),
    **_each("artifact logs own_commits", Right(_EVERYONE, repeatable=True)),
    **_each("report run_progress new_needs", _OVERSEE),
    **_each("read hook_look hook_report hook_wait confirm_delivery", _MAIL),
    "take_mail": replace(_MAIL, repeatable=False),
    "claim": Right(_CLAIMERS, CLAIMABLE, waits=True),
    **_each("update done fail release approve reject", _HOLD),
    **_each("ask renew", replace(_HOLD, repeatable=True)),
    "send": Right(_HOLDERS, HELD),
    "reply": Right(_HOLDERS, ASKED),
    **_each("plan broadcast cancel cancel_run edit reassign reopen reopen_run dismiss adopt", _LEAD),
    **_each("pause resume start_notifying notified", _LEAD),
    # The runner's.
    **_each("begin_attempt record_attempt give_back_attempt pause_runner resume_runner", _RUN),
    "release_quietly": _RUN,
    **_each(
        "check_in wait_for_work thread_to_try claim_state rewind_questions spending token_for_lease",
        replace(_RUN, repeatable=True),
    ),
    **_each("work_origins brief_outline brief_messages", Right(_CLAIMERS, repeatable=True)),
    "record_check": Right(("worker", "lander", *_LEADERS), repeatable=True),
    "check_output": _OVERSEE,
    # The lander's.
    **_each("take_landings begin_landing finish_landing call_off_landing", _LAND),
    **_each("return_landing release_landings report_troubles", _LAND),
    **_each("wait_to_land renew_landings hand_ins_among", replace(_LAND, repeatable=True)),
    "landed_commits": replace(_LAND, narrowed=True, repeatable=True),
    # It hands back what others hold, as `inbox run` acts under several names.
    "take_over": Right(("admin",)),
    "export": Right(("admin",), repeatable=True),
    **dict.fromkeys((name for name in vars(Observer) if name.startswith("board_")), _OVERSEE),
}


def forbidden(identity: Identity, what: str, hint: str = "") -> Forbidden:
    role = "a runner's command" if identity.role == COMMAND else identity.role
    return Forbidden(
        f"{identity.name} ({role}) may not {what}",
        hint or "Leave it to someone who may, or ask for a token that allows it.",
        {"agent": identity.name, "role": identity.role},
    )


def right_to(identity: Identity, name: str) -> Right:
    right = RIGHTS.get(name)
    if right is None or identity.role not in right.roles:
        raise forbidden(identity, f"use {name.replace('_', '-')}")
    return right


def require_name(identity: Identity, given: object, keyword: str) -> None:
    if given is not None and identity.role != "admin" and values.name(given, keyword) != identity.name:
        hint = "The name comes from the token. Give none, and unset INBOX_AGENT."
        raise forbidden(identity, f"act as {quoted(given)}", hint)


def require_arguments(identity: Identity, name: str, keywords: dict[str, Any]) -> None:
    """Refuses arguments that reach beyond the token, as far as that shows without the database."""
    if identity.role == "viewer" and keywords.get("mark_read"):
        raise forbidden(identity, "mark messages read")
    if identity.sees_everything:
        return
    for pool in values.names(keywords.get("pool"), "pool") + values.names(keywords.get("pools"), "pool"):
        if pool not in identity.pools and not RIGHTS[name].narrowed:
            own = f"Its pools are: {', '.join(identity.pools)}." if identity.pools else "It has no pool."
            raise forbidden(identity, f"use the pool {pool}", f"The token does not allow it. {own}")
    if identity.role == "lander" and "branch" in keywords:
        branch = values.branch(keywords["branch"], "branch")
        if branch != identity.branch:
            raise forbidden(identity, f"land on {branch}", f"The token is for the branch {identity.branch}.")
    if identity.role == COMMAND and keywords.get("lease_token") not in (None, identity.lease_token):
        raise forbidden(identity, "act under another lease")
    if name in ("send", "reply"):
        if keywords.get("thread") is None:
            raise forbidden(identity, "open threads")
        kind = keywords.get("kind")
        allowed = ("progress", "question", "control", "answer" if name == "reply" else None)
        if keywords.get("to") is not None or not (kind is None or kind in allowed):
            raise forbidden(identity, "choose a message's recipient or give it that kind", "Leave those out.")
