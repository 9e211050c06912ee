"""`inbox diff`."""

from __future__ import annotations

from inbox._api.session import Session
from inbox._cli.call import Call
from inbox._git.diff import MOST_BYTES, own_diff
from inbox._text.safe import block


def diff(call: Call) -> None:
    own = Session(call.inbox).own_commits(call.arguments["thread"])
    found = own_diff(".", own.thread_id, own.commit, own.beyond, bool(call.arguments.get("stat")))
    since, commit = found.since[:12], found.commit[:12]
    text = f"{found.thread_id} at {commit}, against {since}\n{block(found.diff or 'no changes', '')}"
    if found.is_cut:
        text += f"\n[cut after {MOST_BYTES >> 20} MiB; all of it: git diff {since} {commit}]"
    call.report(found.to_dict(), text)
