"""Each kind of wait, with a write that ends it."""

from concurrent.futures import wait

from support import eventually


def _reply(team, thread):
    team.leader.reply(thread, summary="This one")


def _finish(team, thread):
    team.a.done(thread)


# Who waits, with which keywords, and what ends it.
WAITS = {
    "wait_reply": ("worker-a", lambda thread: {"thread": thread}, _reply),
    "ask": ("worker-a", lambda thread: {"thread": thread, "summary": "Which?"}, _reply),
    "read": ("leader", lambda thread: {}, _finish),
    "wait": ("leader", lambda thread: {"thread": thread}, _finish),
    "watch": ("leader", lambda thread: {}, _finish),
    "claim": ("worker-b", lambda thread: {}, lambda team, thread: team.sent(to="worker-b")),
}


def check_woken(team, patch, command, seconds):
    agent, keywords, write = WAITS[command]
    thread, store, asleep = team.held(), team[agent]._context.store, []
    subscribe = store.subscribe

    def observed(topics):
        subscription = subscribe(topics)
        sleep = subscription.sleep
        subscription.sleep = lambda seconds: (asleep.append(True), sleep(seconds))
        return subscription

    patch.setattr(store, "subscribe", observed)
    patch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)
    waiter = team.in_background(getattr(team[agent], command), **keywords(thread), timeout_seconds=3600)
    eventually(lambda: asleep, "the wait's first sleep")
    write(team, thread)
    assert wait([waiter], seconds).done, f"{command} was left asleep"
    waiter.result()
