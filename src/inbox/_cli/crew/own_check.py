"""`inbox done` by hand, on a task that has a check of its own and does not land."""

from __future__ import annotations

from typing import Any

from inbox._api.session import Session
from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.by_hand import OwnCheck
from inbox._crew.settings import settings_from
from inbox._input.config import read_config


def run_own_check(call: Call, needed: dict[str, Any]) -> int:
    """Returns 0 if it has passed, or the exit code of a stop. `needed` are the details of the refusal."""
    log = Log()
    settings = settings_from({"no_check": True}, read_config(), log.tell)
    try:
        check = OwnCheck(
            Session(call.inbox), settings, log.tell, needed["thread_id"], needed["commit"], needed["check"]
        )
        code = serve(check, log)
    finally:
        log.flush()
    check.join()
    return code
