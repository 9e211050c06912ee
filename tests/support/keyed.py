"""One write of each kind that stores a hash of its request: run by one release, and repeated by later ones.

Leave the calls of a released format as they are.
"""

import io

from inbox import Inbox, NoMatchingWork

CONTENT = {"summary": "Grüße ✓", "body": "Line\r\n", "payload": {"b": [1, 2.5, None], "a": "é"}}
OPTIONS = {"subject": "Keyed", "priority": "high", "max_attempts": 5}
STEPS = {"review_pool": "critics", "land": "main", "max_rounds": 2, "paths": ["src/*.py", "docs"]}


def keyed_writes(db, version):
    """Returns, for each write of that format's release, whether it was answered as a replay."""
    replayed = {}

    def keyed(key, method, *thread, **options):
        result = method(*thread, **{**CONTENT, **options}, idempotency_key=key)
        replayed[key] = result.replayed
        return result

    def held(key, **options):
        sent = keyed(f"send for {key}", leader.send, to="worker", **options)
        if not sent.replayed:
            worker.claim(sent.thread.thread_id)
        return sent.thread.thread_id

    with Inbox(db, "leader") as leader, Inbox(db, "worker") as worker:
        first = held("update", run="keyed", artifact=[io.BytesIO(b"bytes"), "https://example.com/1"])
        keyed("send", leader.send, pool="crew", run="keyed", depends_on=[first], **OPTIONS)
        keyed("update", worker.update, first, status="in_progress")
        asked = keyed("block", worker.update, first, status="blocked").message.message_id
        keyed("reply", leader.reply, first, to="worker", in_reply_to=asked)
        keyed("instruct", leader.send, thread=first)
        keyed("broadcast", leader.broadcast, run="keyed")
        keyed("done", worker.done, finished := held("done"), force=True)
        keyed("reopen", leader.reopen, finished, pool="others")
        keyed("fail", worker.fail, held("fail"))
        keyed("retry", worker.fail, held("retry"), retry=True)
        keyed("release", worker.release, held("release"))
        keyed("reassign", leader.reassign, held("reassign"), to="other")
        keyed("cancel", leader.cancel, held("cancel"))

        keyed("send for claim", leader.send, pool="claimed")
        claimer = Inbox(db, "claimer")
        replayed["claim"] = claimer.claim(
            pool="claimed,more", lease_seconds=90.5, idempotency_key="c"
        ).replayed
        claimer.close()

        asking, before = held("ask"), leader.list(limit=1).threads
        try:
            worker.ask(asking, **CONTENT, idempotency_key="ask", timeout_seconds=0)
        except NoMatchingWork:
            replayed["ask"] = leader.list(limit=1).threads == before

        tasks = [
            {"key": "bare", "summary": "Bare", "to": "other"},
            {"key": "full", "pool": "crew", "depends_on": ["bare", first], **CONTENT, **OPTIONS},
            {"key": "linked", "summary": "Linked", "pool": "crew", "artifact": "https://example.com/2"},
        ]
        if version >= 2:
            tasks.append({"key": "steps", "summary": "Steps", "pool": "crew", **STEPS})
            keyed("send with steps", leader.send, pool="crew", **STEPS)
            for verdict in (leader.approve, leader.reject):
                name = verdict.__name__
                reviewed = held(name, reviewer="leader", max_rounds=1)
                keyed(f"done for {name}", worker.done, reviewed, no_changes=True)
                keyed(name, verdict, reviewed)
        before = leader.list(limit=1).threads
        leader.plan({"run": "planned", "tasks": tasks})
        replayed["plan"] = leader.list(limit=1).threads == before
    return replayed
