"""Words one notice for everything that has come up since the last."""

from __future__ import annotations

from collections import Counter
from typing import Any

from inbox._api.records import FinishedRun
from inbox._input.values import clipped
from inbox._results import Need, Pause
from inbox._text.records import counted
from inbox._text.safe import block, line

Notice = dict[str, Any]
Item = dict[str, Any]

_MOST_LINES = 10
# For what a service puts between a title and its text.
_FRAME_BYTES = 16
# For each kind, the most pressing first: its noun, its headline, and the command to run next.
_KINDS = {
    "question": ("question", "{thread} has a question", "inbox answer"),
    "review": ("review", "{thread} waits for a review", "inbox answer"),
    "failure": ("failure", "{thread} failed", "inbox status"),
    "lapsed": ("lapsed lease", "{thread} has lost its worker", "inbox status"),
    "budget": ("spent budget", "The budget for {name} is spent", "inbox report"),
    "pause": ("pause", "Work on {name} is paused", "inbox status"),
    "run_finished": ("finished run", "The run {name} has finished", "inbox report"),
}
_SUMMARY_BYTES = 500
_FIELDS = (
    *("kind", "summary", "since", "run_id", "thread_id", "key", "subject", "agent", "to_agent"),
    *("scope", "name", "reason", "counts", "remedy"),
)

TEST: Notice = {"title": "inbox: a test", "text": "Notices will reach you here.", "items": []}


def notice_of(needs: list[Need | Pause | FinishedRun]) -> Notice:
    """`title` and `text` are for a person. `items` has every need, each with the same fields."""
    items = sorted(map(item_of, needs), key=lambda item: list(_KINDS).index(item["kind"]))
    kinds = Counter(item["kind"] for item in items)
    if len(items) == 1:
        title, lines = _headline(items[0]), [block(items[0]["summary"], "")]
    else:
        title = ", ".join(counted(count, _KINDS[kind][0]) for kind, count in kinds.items())
        lines = [_in_brief(item) for item in items[:_MOST_LINES]]
        if len(items) > len(lines):
            lines.append(f"and {len(items) - len(lines):,} more")
    return {
        "title": f"inbox: {title}",
        "text": "\n".join([*lines, f"Next: {_KINDS[items[0]['kind']][2]}"]),
        "items": items,
    }


def item_of(need: Need | Pause | FinishedRun) -> Item:
    """A need as a notice's JSON has it."""
    given = need.to_dict()
    if isinstance(need, Need):
        given |= {"kind": need.reason.replace("failed", "failure"), "reason": None}
        given["subject"] = clipped(need.subject, _SUMMARY_BYTES)
    elif isinstance(need, Pause):
        given["kind"] = "budget" if need.reason == "budget" else "pause"
    else:
        counts = [f"{count} {status.replace('_', ' ')}" for status, count in need.counts.items() if count]
        given |= {"kind": "run_finished", "summary": ", ".join(counts)}
    given["summary"] = clipped(given["summary"], _SUMMARY_BYTES)
    return {name: given.get(name) for name in _FIELDS}


def text_within(notice: Notice, limit: int) -> str:
    """Its text, cut so that it fits `limit` bytes beside the title. The last line, the next step, stays."""
    text: str = notice["text"]
    room = limit - len(notice["title"].encode()) - _FRAME_BYTES
    if len(text.encode()) <= room:
        return text
    items, _, last = text.rpartition("\n")
    kept = items.encode()[: max(room - len(f"...\n{last}"), 0)].decode(errors="ignore")
    return f"{kept}...\n{last}" if kept else last


def _in_brief(item: Item) -> str:
    """A pause's summary says by itself what is paused."""
    summary = line(" ".join(item["summary"].split()), 160)
    return summary if item["scope"] else f"{_headline(item)}: {summary}"


def _headline(item: Item) -> str:
    thread = (
        "{run_id}/{key}".format(**item)
        if item["key"]
        else f"{item['thread_id']} ({line(item['subject'] or '', 60)})"
    )
    form = "Landing on {name} is held up" if item["scope"] == "branch" else _KINDS[item["kind"]][1]
    return form.format(thread=line(thread, 100), name=line(item["name"] or item["run_id"] or "", 60))
