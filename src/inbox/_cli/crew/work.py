"""`inbox work`: its options, and what it prints."""

from __future__ import annotations

import shlex
from contextlib import closing
from dataclasses import replace

from inbox._api.inbox import Inbox
from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.events import News
from inbox._crew.settings import settings_from
from inbox._crew.work.program import Program
from inbox._crew.work.runner import Runner
from inbox._errors import InvalidInput, WorkFailed
from inbox._git.files import checkout_root
from inbox._input.config import read_config
from inbox._text.safe import line

_ENDINGS = {
    "budget": "has spent its budget",
    "outage": "gave up after an outage of a day",
    "broken": "stopped, since its program fails on every thread",
}
_FAILURES = {
    "outage": "See the cause with: inbox status. Then start it again.",
    "broken": "Mend the program, and start it again. If the threads are to blame, pass --max-failures 0.",
}


def work(call: Call) -> int:
    from_file: list[News] = []
    settings = settings_from(call.arguments, read_config(), from_file.append)
    settings = settings.serving(settings.pools, settings.pools, from_file.append)
    if settings.worker.preset and checkout_root(settings.folder):
        settings = replace(settings, worktree=True)
    words = Program(settings).words()
    # The worktree's name is that of the agent who works there, often the pool's own leader.
    name = call.given_agent if settings.pools else call.agent
    log = Log()
    for each in from_file:
        log.tell(each)
    if call.arguments.get("dry_run"):
        log.flush()
        call.report({"command": words}, line(shlex.join(words)))
        return 0
    with Inbox(call.db, name) as inbox, closing(log):
        if not (settings.pools or inbox.agent):
            raise InvalidInput(
                "the runner has nowhere to take work from",
                "Pass --pool NAME, or --agent NAME for the threads that are sent to that name.",
            )
        runner = Runner(inbox, settings, log.tell, name)
        runner.try_out()
        sources = ", ".join([f"@{runner.name}", *(f"pool:{each}" for each in settings.pools)])
        log.tell(News(f"taking work for {sources} from {inbox.db}"))
        code = serve(runner, log)
        result = runner.result()
    counts = ", ".join(
        f"{number} {what.replace('_', ' ')}" for what, number in result.counts.items() if number
    )
    ending = _ENDINGS.get(result.reason, f"is {result.reason}")
    text = line(f"{result.agent} {ending}: {counts or 'it took no threads'}")
    if result.reason in _FAILURES:
        raise WorkFailed(text, _FAILURES[result.reason], result.to_dict())
    call.report(result.to_dict(), text)
    return code
