"""`inbox land`: its options, and what it prints."""

from __future__ import annotations

from inbox._api.inbox import Inbox
from inbox._cli.call import Call
from inbox._cli.service import Log, serve
from inbox._crew.land.lander import Lander
from inbox._crew.land.settings import settings_from
from inbox._crew.old_config import read_config
from inbox._text.safe import line


def land(call: Call) -> int:
    from_file: list[str] = []
    settings = settings_from(read_config().for_land(call.arguments, from_file.append))
    # Not the worktree's name, which is that of the agent who works there.
    with Inbox(call.db, call.given_agent) as inbox:
        log = Log()
        lander = Lander(inbox, settings, log.say, call.given_agent)
        for each in (*from_file, f"landing on {settings.branch} from {inbox.db}"):
            log.say(line(each))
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
