"""Makes docs/images/board.png: plays an hour of a made-up team, then opens the board on it.

Needs the [test] extra, and Chromium on PATH. With --db it only fills that new inbox, to look round by hand.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from inbox import Inbox
from inbox._store import Store

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "board.png"
TASKS = {
    "design": ("Design the payment retry API", []),
    "schema": ("Add the payment_attempts table", ["design"]),
    "client": ("Retry declined charges in the gateway client", ["design"]),
    "webhooks": ("Make the webhook handler idempotent", ["design"]),
    "backfill": ("Backfill attempts from the ledger", ["schema"]),
    "banner": ("Show retry status on the invoice page", ["client"]),
    "alerts": ("Alert when retries run out", ["client"]),
    "e2e": ("End-to-end tests for failed payments", ["backfill", "banner", "webhooks"]),
    "notes": ("Write the release notes", ["e2e", "alerts"]),
}
BRIEF = """Customers lose their subscription when one charge fails. Retry it instead.

- Keep `GatewayClient.charge()` as it is for callers
- Never charge twice: send an **idempotency key** with each attempt
- Done when `pytest tests/billing` passes"""
QUESTION = """A `soft_decline` often clears within a day, but each retry costs a gateway fee. \
Of last month's 412 soft declines, **71%** would have cleared within 3 days and **78%** within 7."""


class Story:
    """Writes at chosen moments of the past hour."""

    def __init__(self, db: str, stack: ExitStack) -> None:
        self.now, self.minutes_ago = time.time(), 60.0
        stack.enter_context(
            patch.object(Store, "clock", lambda *_: int((self.now - 60 * self.minutes_ago) * 1e6))
        )
        names = ("leader", "claude-1", "claude-2", "codex-1", "codex-2")
        self.agents = {name: stack.enter_context(Inbox(db, agent=name)) for name in names}

    def at(self, minutes_ago: float, agent: str) -> Inbox:
        self.minutes_ago = minutes_ago
        return self.agents[agent]


def play(story: Story) -> None:
    at = story.at
    tasks = [
        {"key": key, "summary": summary, "body": BRIEF, "pool": "backend", "depends_on": needs}
        for key, (summary, needs) in TASKS.items()
    ]
    plan = at(58, "leader").plan({"run": "payment-retries", "tasks": tasks})
    ids = {thread.key: thread.thread_id for thread in plan.threads}
    upgrade = (
        at(58, "leader").send(to="codex-2", run="upkeep", summary="Upgrade the PDF renderer").thread.thread_id
    )
    flaky = (
        at(58, "leader")
        .send(to="codex-2", run="upkeep", summary="Fix the flaky export test")
        .thread.thread_id
    )
    at(57, "claude-1").claim(ids["design"])
    at(56, "codex-2").claim(flaky)
    at(53, "claude-1").update(ids["design"], status="blocked", summary="Is a new endpoint acceptable?")
    at(49, "leader").reply(ids["design"], summary="Yes, under `/v2/invoices`.")
    at(48.8, "claude-1").wait_reply(ids["design"])
    at(48.5, "claude-1").update(ids["design"], status="in_progress", summary="Drafting the endpoint")
    Path("retry-api.md").write_text(BRIEF * 20)
    at(43, "claude-1").done(ids["design"], summary="One endpoint, three states", artifact="retry-api.md")
    at(42, "codex-1").claim(ids["schema"])
    at(42, "claude-2").claim(ids["client"], lease_seconds=480)
    at(41, "claude-1").claim(ids["webhooks"], lease_seconds=3600)
    at(38, "codex-2").done(flaky, summary="It depended on the time zone")
    at(33.9, "codex-2").claim(upgrade)
    at(32, "claude-2").claim(ids["client"])
    at(29, "codex-1").done(ids["schema"], summary="Migration 0042 adds the table")
    at(28, "codex-1").claim(ids["backfill"])
    at(21, "claude-2").update(ids["client"], status="in_progress", summary="Backoff works; 14 tests pass")
    at(17, "claude-1").done(ids["webhooks"], summary="Repeated events are dropped by their id")
    at(12, "codex-2").fail(upgrade, summary="Version 4 drops the font API that `invoice_pdf.py` uses")
    at(6, "claude-2").update(
        ids["client"],
        status="blocked",
        summary="How long should we keep retrying a declined card?",
        body=QUESTION,
        payload={"options": ["3 days", "7 days", "Make it a setting"]},
    )
    at(2, "codex-1").update(
        ids["backfill"],
        status="blocked",
        summary="38 ledger rows have no invoice. Skip them?",
        payload={"options": ["Skip and list them", "Stop the backfill"]},
    )
    docs = at(1.5, "leader").send(to="claude-1", run="upkeep", summary="Document the export format")
    at(1, "claude-1").claim(docs.thread.thread_id)


def fill(db: str, scratch: str) -> None:
    with ExitStack() as stack, chdir(scratch):
        play(Story(db, stack))


def photograph(db: str) -> None:
    command = [
        sys.executable,
        "-m",
        "inbox",
        "board",
        "--db",
        db,
        "--agent",
        "leader",
        "--port",
        "0",
        "--no-open",
    ]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as board,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-quic"]
            )
            page = browser.new_page(viewport={"width": 1160, "height": 900}, device_scale_factor=1.5)
            page.goto(board.stdout.readline().strip())
            page.get_by_text("Live", exact=True).wait_for()
            bottom = page.evaluate("document.getElementById('home').getBoundingClientRect().bottom")
            page.screenshot(path=IMAGE, clip={"x": 0, "y": 0, "width": 1160, "height": bottom + 28})
        finally:
            board.terminate()
    print(f"{IMAGE}: {IMAGE.stat().st_size // 1024} KB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", type=Path, help="only fill this new inbox")
    kept = parser.parse_args().db
    with tempfile.TemporaryDirectory() as scratch:
        db = str((kept or Path(scratch, "inbox.db")).absolute())
        fill(db, scratch)
        if not kept:
            photograph(db)


if __name__ == "__main__":
    main()
