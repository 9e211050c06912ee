"""`AsyncInbox`, on every back end: nothing that is cancelled is lost."""

import asyncio
import inspect
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from inbox import AsyncInbox, Inbox, InvalidInput, NoMatchingWork
from support import PATIENCE, SERVERS, eventually, until_asleep


def public(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.01)


def asleep(inbox):
    return len(SERVERS[inbox.db].sleepers if inbox.db in SERVERS else inbox._inbox._context._sleepers)


def test_it_has_every_method_of_inbox_with_its_signature():
    assert public(AsyncInbox) == public(Inbox)
    for name in public(Inbox) - {"db", "agent"}:
        assert inspect.signature(getattr(AsyncInbox, name)) == inspect.signature(getattr(Inbox, name)), name


def test_a_cancelled_claim_takes_nothing_and_a_cancelled_read_swallows_nothing(team):
    async def main():
        async with AsyncInbox(team.db, "worker-a") as worker:
            waits = [asyncio.create_task(call(wait=True)) for call in (worker.claim, worker.read)]
            await until(lambda: asleep(worker) == 2)
            for wait in waits:
                wait.cancel()
            await until(lambda: not asleep(worker))
            thread = team.sent()

            # The loop is held up until each call has its answer, and only then is the call cancelled.
            for call in (worker.read, worker.claim):
                task = asyncio.create_task(call())
                await asyncio.sleep(0)
                eventually(lambda: asyncio.get_running_loop()._ready, "the answer to be offered")
                task.cancel()
                await asyncio.wait([task])
                assert task.cancelled()
            assert (await worker.read()).messages[0].summary == "A task"
            assert (await worker.claim()).thread.attempts == 1
            assert "released" in [
                each.type for each in team.nobody.watch(after_event=0, thread=thread).events
            ]
            with pytest.raises(NoMatchingWork):
                await worker.read()

    asyncio.run(main())


def test_waits_fill_no_executor_and_end_with_close(team):
    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with AsyncInbox(team.db, "worker-a") as worker:
            waits = [asyncio.create_task(worker.read(wait=True)) for _ in range(12)]
            await until(lambda: asleep(worker) == 12)
            assert await asyncio.to_thread(int, "1")
            thread = (await worker.send(to="worker-b", summary="A task")).thread.thread_id
            assert (await anext(worker.follow(after_event=0))).events[0].thread_id == thread
        ends = await asyncio.gather(*waits, return_exceptions=True)
        assert {each.details["reason"] for each in ends} == {"closed"}
        with pytest.raises(InvalidInput, match="closed"):
            await worker.list()

    asyncio.run(main())


def test_ctrl_c_ends_a_wait(team):
    script = "import asyncio, inbox, sys; asyncio.run(inbox.AsyncInbox(sys.argv[1], 'w').claim(wait=True))"
    with subprocess.Popen([sys.executable, "-c", script, team.db], stderr=subprocess.PIPE) as process:
        until_asleep(team.db)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith(b"KeyboardInterrupt\n")
