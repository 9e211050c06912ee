"""`inbox work`: its options, and what it prints."""

from __future__ import annotations

import shlex

from inbox._api.inbox import Inbox
from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.old_config import read_config
from inbox._crew.work.runner import Runner
from inbox._crew.work.settings import settings_from
from inbox._crew.work.shared import command_line
from inbox._errors import InvalidInput, WorkFailed
from inbox._text.safe import line

_ENDINGS = {"budget": "has spent its budget", "outage": "gave up after an outage of a day"}


def work(call: Call) -> int:
    from_file: list[str] = []
    settings = settings_from(read_config().for_work(call.arguments, from_file.append))
    # The worktree's name is that of the agent who works there, often the pool's own leader.
    name = call.given_agent if settings.pools else call.agent
    log = Log()
    for each in from_file:
        log.say(line(each))
    with Inbox(call.db, name) as inbox:
        if call.arguments.get("dry_run"):
            words = command_line(settings, inbox.db)
            log.flush()
            call.report({"command": words}, line(shlex.join(words)))
            return 0
        if not (settings.pools or inbox.agent):
            raise InvalidInput(
                "the runner has nowhere to take work from",
                "Pass --pool NAME, or --agent NAME for the threads that are sent to that name.",
            )
        runner = Runner(inbox, settings, log.say, name)
        sources = ", ".join([f"@{runner.name}", *(f"pool:{each}" for each in settings.pools)])
        log.say(line(f"taking work for {sources} from {inbox.db}"))
        code = serve(runner, log)
        result = runner.result()
    counts = ", ".join(
        f"{number} {what.replace('_', ' ')}" for what, number in result.counts.items() if number
    )
    ending = _ENDINGS.get(result.reason, f"is {result.reason}")
    text = line(f"{result.agent} {ending}: {counts or 'it took no threads'}")
    if result.reason == "outage":
        raise WorkFailed(text, "See the cause with: inbox status. Then start it again.", result.to_dict())
    call.report(result.to_dict(), text)
    return code
