"""Words one notice for everything that has come up since the last."""

from __future__ import annotations

from collections import Counter
from typing import Any

from inbox._api.records import Need
from inbox._text.records import counted
from inbox._text.safe import block, line

Notice = dict[str, Any]

_MOST_LINES = 10
# For what a service puts between a title and its text.
_FRAME_BYTES = 16
# For each kind, the most pressing first: its noun, its headline, and the command to run next.
_KINDS = {
    "question": ("question", "{thread} has a question", "inbox answer"),
    "review": ("review", "{thread} waits for a review", "inbox answer"),
    "failure": ("failure", "{thread} failed", "inbox status"),
    "budget": ("spent budget", "The budget for {name} is spent", "inbox report"),
    "pause": ("pause", "Work on {name} is paused", "inbox status"),
    "run_finished": ("finished run", "The run {name} has finished", "inbox report"),
}
_FIELDS = dict.fromkeys(Need.__annotations__)

TEST: Notice = {"title": "inbox: a test", "text": "Notices will reach you here.", "items": []}


def notice_of(needs: list[Need]) -> Notice:
    """`title` and `text` are for a person. `items` has every need, each with the same fields."""
    needs = sorted(needs, key=lambda need: list(_KINDS).index(need.kind))
    kinds = Counter(need.kind for need in needs)
    if len(needs) == 1:
        title, lines = _headline(needs[0]), [block(needs[0].summary, "")]
    else:
        title = ", ".join(counted(count, _KINDS[kind][0]) for kind, count in kinds.items())
        lines = [_in_brief(need) for need in needs[:_MOST_LINES]]
        if len(needs) > len(lines):
            lines.append(f"and {len(needs) - len(lines):,} more")
    return {
        "title": f"inbox: {title}",
        "text": "\n".join([*lines, f"Next: {_KINDS[needs[0].kind][2]}"]),
        "items": [{**_FIELDS, **need.to_dict()} for need in needs],
    }


def text_within(notice: Notice, limit: int) -> str:
    """Its text, cut so that it fits `limit` bytes beside the title. The last line, the next step, stays."""
    text: str = notice["text"]
    room = limit - len(notice["title"].encode()) - _FRAME_BYTES
    if len(text.encode()) <= room:
        return text
    items, _, last = text.rpartition("\n")
    kept = items.encode()[: max(room - len(f"...\n{last}"), 0)].decode(errors="ignore")
    return f"{kept}...\n{last}" if kept else last


def _in_brief(need: Need) -> str:
    """A pause's summary says by itself what is paused."""
    summary = line(" ".join(need.summary.split()), 160)
    return summary if need.scope else f"{_headline(need)}: {summary}"


def _headline(need: Need) -> str:
    thread = f"{need.run_id}/{need.key}" if need.key else f"{need.thread_id} ({line(need.subject or '', 60)})"
    form = "Landing on {name} is held up" if need.scope == "branch" else _KINDS[need.kind][1]
    return form.format(thread=line(thread, 100), name=line(need.name or need.run_id or "", 60))
