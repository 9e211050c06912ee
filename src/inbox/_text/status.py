"""`status` as text: what needs the caller first, and under 2 KB however large the team."""

from __future__ import annotations

from inbox._text.records import clock_time, lease_words, thread_name
from inbox._text.safe import line, name
from inbox._wording import for_shell, next_steps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

REASONS = {
    "question": "question",
    "review": "review",
    "unclaimed": "unclaimed",
    "failed": "failed",
    "lapsed": "lease lapsed",
    "cannot_start": "cannot start",
}
_COMMAND_BYTES = 220
_STEPS = {"review": "in review", "land": "to land"}
_HOLDING_BYTES, _NOTICE_BYTES, _ATTENTION_BYTES, _AGENTS_BYTES = 300, 320, 750, 330


def age(timestamp: str) -> str:
    from datetime import UTC, datetime

    seconds = max((datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds(), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{int(seconds // size)}{unit}"
    return f"{int(seconds)}s"


def counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count) or "none yet"


def status_text(data: Data, whole: bool = False) -> str:
    def within(budget: int, entries: list[str], more: bool = False) -> list[str]:
        return entries if whole else _within(budget, entries, more)

    lines = []
    if "next" in data:
        lines.append(
            f"you: {data['unread']} unread, holding {len(data['holding'])}; next: {next_words(data)}"
        )
        lines += within(_HOLDING_BYTES, [_held(thread) for thread in data["holding"]])
    lines += within(_NOTICE_BYTES, notices(data))
    lines += within(_ATTENTION_BYTES, [_attention(item) for item in data["attention"]], data["more"])
    lines.append(f"threads: {counts_text(data['counts'])}{steps_words(data)}")
    if agents := sorted(data["agents"], key=lambda agent: not agent["holding"]):
        lines.append("agents: " + ", ".join(within(_AGENTS_BYTES, list(map(_agent, agents)))))
    return "\n".join(lines)


def next_words(data: Data) -> str:
    """A name that has done nothing yet may as well belong to a leader."""
    is_guess = next_steps(data["next"]) == [{"command": "claim", "arguments": {"wait": True}}]
    return str(data["next"]) + (" (or, to lead: inbox send --to NAME)" if is_guess else "")


def steps_words(data: Data) -> str:
    steps = [f"{count} {_STEPS[step]}" for step, count in sorted(data.get("steps", {}).items(), reverse=True)]
    return f" ({', '.join(steps)})" if steps else ""


def notices(data: Data) -> list[str]:
    """What holds up more than one thread."""
    lines = [
        f"paused: {each['scope']} {name(each['name'], 40)} ({age(each['since'])}"
        + (f", until {clock_time(each['until'])}" if each["until"] else "")
        + f"): {line(each['summary'], 200)}"
        for each in data.get("pauses", ())
        if each["scope"] != "run"
    ]
    lines += [
        f"{line(each['summary'], 120)}. To carry on: {_command(each)}"
        for each in data.get("pauses", ())
        if each["scope"] == "run"
    ]
    for leader in data.get("quiet_leaders", ()):
        adopt = for_shell({"command": "adopt", "arguments": {"from_leader": leader}})
        lines.append(f"threads wait on {name(leader)}, who has gone quiet; to take over: {line(adopt)}")
    return lines


def _command(pause: Data) -> str:
    """A command that was cut could not be pasted."""
    remedy = line(pause["remedy"] or "inbox run")
    return remedy if len(remedy.encode()) <= _COMMAND_BYTES else "see inbox report"


def _within(budget: int, entries: list[str], more: bool) -> list[str]:
    kept = []
    for entry in entries:
        budget -= len(entry.encode()) + 2
        if budget < 0:
            break
        kept.append(entry)
    left = len(entries) - len(kept)
    if left or more:
        kept.append(f"and {'' if more else f'{left} '}more (inbox status --all)")
    return kept


def _held(thread: Data) -> str:
    state = f"{thread['status']}, {lease_words(thread['lease'])}"
    return f"holding {thread_name(thread)} {state}: {line(thread['subject'], 60)}"


def item_words(item: Data) -> str:
    if item["reason"] == "unclaimed":
        return f"{item['summary']}; reassign it: {item['subject']}"
    if item["reason"] == "cannot_start":
        return f"{item['summary']}: {item['subject']}"
    return str(item["summary"] if item["message_id"] else item["subject"])


def _attention(item: Data) -> str:
    who = f" {name(item['agent'], 30)}" if item["agent"] else ""
    if item["reason"] in ("question", "review"):
        who += f" asks {name(item['to_agent'] or 'the pool', 30)}"
    what = line(item_words(item), 90)
    return f"{REASONS[item['reason']]} {thread_name(item)}{who} ({age(item['since'])}): {what}"


def agent_facts(agent: Data) -> list[str]:
    facts = [f"pool {name(','.join(agent['pools']), 40)}"] if agent.get("pools") else []
    facts += ["dismissed"] * agent.get("dismissed", False) + ["waits for work"] * agent.get("waiting", False)
    return [*facts, f"seen {age(agent['last_seen'])} ago" if agent["last_seen"] else "never seen"]


def _agent(agent: Data) -> str:
    held = agent["holding"]
    holds = [f"holds {held[0] if len(held) == 1 else len(held)}"] if held else []
    return f"{name(agent['agent'], 40)} ({'; '.join([*holds, *agent_facts(agent)])})"
