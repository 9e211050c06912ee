"""`inbox land`: its options, and what it prints."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.events import News
from inbox._crew.land.lander import Lander
from inbox._crew.settings import settings_from
from inbox._crew.site import Site
from inbox._errors import InvalidInput
from inbox._input.config import read_config
from inbox._text.safe import line
from inbox._wording import option


def land(call: Call) -> int:
    early: list[News] = []
    settings = settings_from(call.arguments, read_config(), early.append)
    if settings.branch is None:
        raise InvalidInput("the lander has no branch to serve", f"Name it: {option('branch', 'main')}")
    if settings.check is None and not call.arguments.get("no_check"):
        raise InvalidInput(
            "the lander has no check to run",
            f"Pass {option('check', 'COMMAND')}, or {option('no_check')} to land changes untested.",
        )
    # Not the worktree's name, which is that of the agent who works there.
    with Inbox(call.db, call.given_agent) as inbox:
        log = Log()
        lander = Lander(inbox, settings, Site(settings, inbox.db, early.append), log.tell, call.given_agent)
        for each in (*early, News(f"landing on {settings.branch} from {inbox.db}")):
            log.tell(each)
        code = serve(lander, log)
        result = lander.result()
    counts = ", ".join(
        f"{result.counts[each]} {each.replace('_', ' ')}"
        for each in ("landed", "sent_back", "waiting")
        if result.counts[each]
    )
    call.report(
        result.to_dict(),
        line(
            f"the lander {'is idle' if result.reason == 'idle' else 'stopped'}: {counts or 'nothing to land'}"
        ),
    )
    return code
