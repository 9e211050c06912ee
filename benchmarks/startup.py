"""Everyday commands as whole processes"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator

from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, expect, interleaved, milliseconds
from benchmarks.programs import Finished, Programs
from inbox import Inbox

_EVERYDAY = ["`send`", "`fetch`", "`update`", "idle `hook`"]
_PEER = ["SimpleBroker's `write`", "SimpleBroker's `peek`"]
_BARE = "bare Python"


def measure(run: Run) -> Iterator[Figure]:
    subprocess.run(["git", "init", "--quiet", run.folder], check=True)
    db = run.folder / ".git" / "inbox" / "inbox.db"
    # Closed again, so that each command pays for opening the log and for folding it back in.
    with Inbox(db, "leader") as leader, Inbox(db, "holder") as holder:
        for _ in range(30):
            leader.send(to="worker", summary=TEXT)
        held = leader.send(to="holder", summary=TEXT).thread.thread_id
        holder.claim(held)
    event = run.folder / "event.json"
    fields = {
        "hook_event_name": "PostToolUse",
        "session_id": "s1",
        "cwd": str(run.folder),
        "tool_name": "Bash",
    }
    event.write_text(
        json.dumps({**fields, "tool_input": {"command": "ls"}, "tool_response": {"stdout": TEXT}})
    )

    with Programs(run.folder) as programs:

        def inbox(agent: str, *words: str) -> Finished:
            return programs.run("inbox", *words, stdin=event, INBOX_AGENT=agent)

        # A hook is silent when it fails too, so see it deliver first.
        inbox("leader", "send", "--thread", held, "--summary", "Change of plan")
        expect("Change of plan" in inbox("holder", "hook").output, "the hook to deliver mail")
        programs.run("broker", "write", "tasks", TEXT)
        commands = [
            lambda: inbox("leader", "send", "--to", "worker", "--summary", TEXT),
            lambda: inbox("worker", "fetch"),
            lambda: inbox("holder", "update", "--thread", held, "--status", "in_progress", "--summary", TEXT),
            lambda: inbox("holder", "hook"),
            lambda: programs.run("broker", "write", "tasks", TEXT),
            lambda: programs.run("broker", "peek", "tasks"),
            lambda: programs.run("python", "-c", "import sqlite3, json"),
        ]
        samples = interleaved(dict(zip([*_EVERYDAY, *_PEER, _BARE], commands, strict=True)), run.size(200, 5))
    expect(not any(each.output for each in samples["idle `hook`"]), "an idle hook to print nothing")

    def time_of(name: str) -> float:
        return milliseconds([each.seconds for each in samples[name]])

    def peak_of(*names: str) -> float:
        return max(each.megabytes for name in names for each in samples[name])

    for name in _EVERYDAY:
        yield Figure(name, time_of(name), "ms", _BARE, time_of(_BARE), Target("≤", 1.25, limit=1.4))
    memory = Target("<", 20, absolute=True)
    yield Figure("Peak memory, largest of the four", peak_of(*_EVERYDAY), "MB", _BARE, peak_of(_BARE), memory)
    for name in _PEER:
        yield Figure(name, time_of(name), "ms", _BARE, time_of(_BARE))
    yield Figure("SimpleBroker's peak memory", peak_of(*_PEER), "MB", _BARE, peak_of(_BARE))
