"""The report as a page of text."""

from __future__ import annotations

from typing import Any

from inbox._text.records import SUBJECT_BYTES, changes_words, thread_name, to_the_second
from inbox._text.safe import line
from inbox._text.usage import duration, usage_text
from inbox._wording import shell_word

Data = dict[str, Any]

_SUMMARY_BYTES = 300
# For each reason to need a person: the words for it, and the command that comes next.
_NEEDS = {
    "question": ("asks", 'inbox reply {} "..."'),
    "review": ("waits for review", "inbox diff {}"),
    "cannot_start": ("cannot start", "inbox show {}"),
    "lapsed": ("lost its worker", "inbox show {}"),
    "unclaimed": ("has no worker", "inbox reassign {} --pool POOL"),
}


def report_text(data: Data) -> str:
    scope = f"Run {line(data['run_id'])}" if data["run_id"] else "All threads"
    since = f" since {to_the_second(data['since'])}" if data["since"] else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in data["counts"].items() if count)
    lines = [f"{scope}{since}: {counts or 'none'}"]
    if data["usage"]["seconds"]:
        lines.append(
            f"Took {duration(data['elapsed_seconds'])}. Its attempts used {usage_text(data['usage'])}."
        )
    if request := data.get("pull_request"):
        lines.append(line(f"Pull request ({request['state']}): {request['url']}"))
    sections = {
        "Needs you": [
            *map(_pause, data["pauses"]),
            *map(_need, data["attention"]),
        ],
        "Failed": list(map(_ending, data["failed"])),
        "Done": list(map(_ending, data["done"])),
    }
    for title, entries in sections.items():
        lines += ["", f"{title}:", *entries] if entries else []
    if data["failed"]:
        again = f"--run {shell_word(line(data['run_id']))} --status failed" if data["run_id"] else "THREAD"
        lines += ["", f"See what a failed one printed: inbox logs THREAD. Try again: inbox reopen {again}"]
    if data["more"]:
        lines += ["", "Some are left out. For more, raise --limit."]
    return "\n".join(lines)


def _pause(pause: Data) -> str:
    step = f"\n    inbox resume --pool {shell_word(line(pause['name']))}" if pause["scope"] == "pool" else ""
    # The summary's "tries again in 15m" counts from when it was written.
    until = f" (next try at {to_the_second(pause['until'])})" if pause["until"] else ""
    return f"  {line(pause['summary'])}{until}{step}"


def _need(item: Data) -> str:
    words, step = _NEEDS.get(item["reason"], (item["reason"], "inbox show {}"))
    summary = line(item["summary"], _SUMMARY_BYTES)
    return f"  {thread_name(item)} {words}: {summary}\n    {step.format(item['thread_id'])}"


def _ending(ending: Data) -> str:
    thread = ending["thread"]
    facts = [changes_words(ending["changes"])] if ending["changes"] else []
    if thread["landed_commit"]:
        facts.append(f"landed as {thread['landed_commit'][:12]}")
    if thread.get("round", 1) > 1:
        facts.append(f"{thread['round']} rounds")
    if thread.get("usage"):
        facts.append(usage_text(thread["usage"]))
    head = f"  {thread_name(thread)} {line(thread['subject'], SUBJECT_BYTES)}"
    about = f" ({line('; '.join(facts))})" if facts else ""
    return f"{head}{about}\n    {line(ending['summary'], _SUMMARY_BYTES)}"
