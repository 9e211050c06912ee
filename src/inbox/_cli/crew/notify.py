"""`inbox notify`: its destinations and what it prints."""

from __future__ import annotations

import sys

from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.events import News
from inbox._crew.notify import destinations, notices
from inbox._crew.notify.destinations import URLS_VARIABLE, DeliveryFailed, Destination
from inbox._crew.notify.notifier import Notifier
from inbox._errors import InvalidInput
from inbox._text.records import counted

_ONCE_SECONDS = 90


def notify(call: Call) -> int:
    targets = _destinations(call)
    if call.arguments.get("test"):
        _require_none([f"{each.name}: {reason}" for each in targets if (reason := each.send(notices.TEST))])
        return _report(call, len(targets))
    log = Log()
    notifier = Notifier(call.inbox, targets, log.tell, run=call.arguments.get("run"))
    if call.arguments.get("once"):
        notifier.parting_seconds = _ONCE_SECONDS
        notifier.stop()
    else:
        log.tell(News(f"notifying {', '.join(each.name for each in targets)} of {call.inbox.db}"))
    code = serve(notifier, log)
    notifier.join()
    if not code:
        _require_none(notifier.problems)
    _report(call, notifier.sent)
    return code


def _destinations(call: Call) -> list[Destination]:
    from_environment = destinations.take_urls_from_environment()
    words = call.arguments.get("destination")
    if words and "://" not in words[0]:
        return [destinations.program(words, sys.stderr.fileno() if call.json else None)]
    if not (words or from_environment):
        raise InvalidInput(
            "notify needs a destination",
            f"Pass a URL such as ntfys://USER:PASSWORD@HOST/TOPIC, set {URLS_VARIABLE}, or pass -- COMMAND.",
        )
    return destinations.services(words or from_environment)


def _require_none(problems: list[str]) -> None:
    if problems:
        raise DeliveryFailed(
            f"cannot notify {'; '.join(problems)}",
            "Check the destination, and run this again: nothing is lost.",
        )


def _report(call: Call, sent: int) -> int:
    call.report({"sent": sent}, f"sent {counted(sent, 'notice')}")
    return 0
