"""Two workers as asyncio tasks. For a server, pass its URL in place of the path, and set INBOX_TOKEN."""

import asyncio
import math
import tempfile
from pathlib import Path

from inbox import AsyncInbox


async def work(db, name):
    async with AsyncInbox(db, agent=name) as inbox:
        while True:
            claim = await inbox.claim(pool="shouters", timeout_seconds=math.inf)
            await inbox.done(claim.thread.thread_id, summary=claim.thread.subject.upper())


async def main(db):
    async with AsyncInbox(db, agent="leader") as leader:
        for word in ("alpha", "beta", "gamma"):
            await leader.send(pool="shouters", run="words", summary=word)
        workers = [asyncio.create_task(work(db, name)) for name in ("worker-a", "worker-b")]
        for finished in (await leader.wait(run="words")).threads:
            print(finished.result.summary)

        # A cancelled claim takes nothing with it.
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
        late = (await leader.send(pool="shouters", summary="delta")).thread.thread_id
        print("delta is still", (await leader.show(late)).thread.status)


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(Path(scratch, "inbox.db")))
