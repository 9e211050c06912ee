"""`inbox notify`: its destinations, its signals and what it prints."""

from __future__ import annotations

import signal
import sys
import time
from contextlib import suppress

from inbox._cli.call import Call, write
from inbox._crew.notify import destinations, notices
from inbox._crew.notify.destinations import URLS_VARIABLE, DeliveryFailed, Destination
from inbox._crew.notify.notifier import Notifier
from inbox._errors import InvalidInput, Undelivered
from inbox._text.records import counted
from inbox._text.safe import line

_ONCE_SECONDS = 90


def notify(call: Call) -> int:
    targets = _destinations(call)
    if call.arguments.get("test"):
        _require_none([f"{each.name}: {reason}" for each in targets if (reason := each.send(notices.TEST))])
        return _report(call, len(targets))
    notifier = Notifier(call.inbox, targets, _say, run=call.arguments.get("run"))
    if call.arguments.get("once"):
        notifier.start(once=True)
        _require_none(notifier.finish(_ONCE_SECONDS))
        return _report(call, notifier.sent)
    caught: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: caught.append(number))
    notifier.start()
    _say(line(f"notifying {', '.join(each.name for each in targets)} of {call.inbox.db}"))
    while not caught:
        time.sleep(0.1)
    notifier.finish(timeout_seconds=3)
    _report(call, notifier.sent)
    return 128 + caught[0]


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


def _say(text: str) -> None:
    with suppress(Undelivered):  # the notices matter more than their log
        write(sys.stderr, f"{time.strftime('%H:%M:%S')} {text}\n")
