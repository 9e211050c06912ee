"""`inbox diff`."""

from __future__ import annotations

from inbox._api.session import Session
from inbox._cli.call import Call
from inbox._git.diff import MOST_BYTES, own_diff
from inbox._text.safe import block


def diff(call: Call) -> None:
    own = Session(call.inbox).own_commits(call.arguments["thread"])
    stat, since_review = (bool(call.arguments.get(each)) for each in ("stat", "since_review"))
    found = own_diff(".", own, stat, since_review=since_review)
    since, commit = found.since[:12], found.commit[:12]
    nothing = "nothing has changed since the last verdict" if since_review else "no changes"
    text = f"{found.thread_id} at {commit}, against {since}\n{block(found.diff or nothing, '')}"
    if found.is_cut:
        text += f"\n[cut after {MOST_BYTES >> 20} MiB; all of it: git diff {since} {commit}]"
    call.report(found.to_dict(), text)
