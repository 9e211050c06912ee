"""`inbox done` by hand, on a task that has a check of its own and does not land."""

from __future__ import annotations

from typing import Any

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._cli.service import Log, serve
from inbox._crew.by_hand import OwnCheck
from inbox._crew.settings import settings_from
from inbox._input.config import read_config


def run_own_check(inbox: Inbox, needed: dict[str, Any]) -> None:
    """Returns only if it has passed. `needed` are the details of the refusal."""
    log = Log()
    settings = settings_from({"no_check": True}, read_config(), log.tell)
    try:
        check = OwnCheck(
            Session(inbox), settings, log.tell, needed["thread_id"], needed["commit"], needed["check"]
        )
        code = serve(check, log)
    finally:
        log.flush()
    check.join()
    if code:
        raise SystemExit(code)
