"""A leader and a pool of three workers. They are threads here; separate processes would look the same."""

import math
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inbox import Inbox, NoMatchingWork


def work(db, name):
    with Inbox(db, agent=name) as inbox:
        while True:
            try:
                claim = inbox.claim(pool="roots", timeout_seconds=math.inf)
            except NoMatchingWork:  # dismissed
                return
            thread, number = claim.thread.thread_id, claim.messages[0].payload_json["number"]
            if number < 0:
                reply = inbox.ask(thread, summary=f"{number} is negative. Which number did you mean?")
                number = reply.message.payload_json["number"]
            inbox.done(thread, summary=f"The root of {number} is {math.isqrt(number)}")


def lead(inbox):
    for number in (4, 9, -16, 25):
        inbox.send(pool="roots", summary=f"Find the root of {number}", payload={"number": number})
    inbox.dismiss(pool="roots")  # the workers leave once the queue is empty
    while True:
        mail = inbox.read(wait=True)
        for message in mail.messages:
            print(f"{message.from_agent}: {message.summary}")
            if message.kind == "question":
                inbox.reply(message.thread_id, summary="16", payload={"number": 16})
        if not mail.open_threads and not mail.more:
            return


with tempfile.TemporaryDirectory() as scratch, Inbox(Path(scratch, "inbox.db"), agent="leader") as leader:
    leader.init()
    with ThreadPoolExecutor(3) as threads:
        workers = [threads.submit(work, leader.db, f"worker-{number}") for number in (1, 2, 3)]
        lead(leader)
    for worker in workers:
        worker.result()
