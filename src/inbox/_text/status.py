"""`status` as text: what needs the caller first, and under 2 KB however large the team."""

from __future__ import annotations

from datetime import UTC, datetime

from inbox._text.records import lease_words, thread_name
from inbox._text.safe import line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

REASONS = {
    "question": "question",
    "failed": "failed",
    "lapsed": "lease lapsed",
    "cannot_start": "cannot start",
}
_HOLDING_BYTES, _ATTENTION_BYTES, _AGENTS_BYTES = 350, 850, 330


def age(timestamp: str) -> str:
    seconds = max((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds(), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "none yet"


def status_text(data: Data) -> str:
    lines = []
    if "next" in data:
        lines.append(f"you: {data['unread']} unread, holding {len(data['holding'])}; next: {data['next']}")
        lines += _within(
            _HOLDING_BYTES, [_held(thread) for thread in data["holding"]], "inbox list --assigned-to NAME"
        )
    items = [_attention(item) for item in data["attention"]]
    lines += _within(_ATTENTION_BYTES, items, "inbox list --status blocked,failed", data["more"])
    lines.append(f"threads: {counts_text(data['counts'])}")
    if agents := sorted(data["agents"], key=lambda agent: not agent["holding"]):
        lines.append("agents: " + ", ".join(_within(_AGENTS_BYTES, list(map(_agent, agents)), "--json")))
    return "\n".join(lines)


def _within(budget: int, entries: list[str], to_see_all: str, more: bool = False) -> list[str]:
    kept = []
    for entry in entries:
        budget -= len(entry.encode()) + 2
        if budget < 0:
            break
        kept.append(entry)
    left = len(entries) - len(kept)
    if left or more:
        kept.append(f"and {'' if more else f'{left} '}more ({to_see_all})")
    return kept


def _held(thread: Data) -> str:
    state = f"{thread['status']}, {lease_words(thread['lease'])}"
    return f"holding {thread_name(thread)} {state}: {line(thread['subject'], 60)}"


def _attention(item: Data) -> str:
    who = f" {line(item['agent'], 30)}" if item["agent"] else ""
    if item["reason"] == "question":
        who += f" asks {line(item['to_agent'] or 'the pool', 30)}"
    what = item["summary"] if item["message_id"] else item["subject"]
    return f"{REASONS[item['reason']]} {thread_name(item)}{who} ({age(item['since'])}): {line(what, 90)}"


def _agent(agent: Data) -> str:
    held = agent["holding"]
    holds = "" if not held else f"holds {held[0] if len(held) == 1 else len(held)}; "
    seen = f"seen {age(agent['last_seen'])} ago" if agent["last_seen"] else "never seen"
    return f"{line(agent['agent'], 40)} ({holds}{seen})"
