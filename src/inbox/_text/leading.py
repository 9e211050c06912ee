"""The answers to a leader's commands that concern many threads, as text."""

from __future__ import annotations

from inbox._text import records
from inbox._text.records import owner, thread_line, thread_name
from inbox._text.safe import line, name
from inbox._wording import shell_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

_MOST_PLAN_LINES = 50


def init_text(data: Data) -> str:
    return (
        f"{'created' if data['created'] else 'ready'}: {line(data['db'])} (schema {data['schema_version']})"
    )


def wait_text(data: Data) -> str:
    lines = [
        f"{thread_name(each)} done {owner(each)}: {line(each['result']['summary'], 200)}"
        + (f" (landed as {each['landed_commit'][:12]})" if each["landed_commit"] else "")
        for each in data["threads"]
    ]
    return "\n".join([*lines, f"all {len(lines)} done"])


def watch_text(data: Data) -> str:
    return "\n".join(
        [*map(records.event_line, data["events"]), f"next: --after-event {data['next_event_id']}"]
    )


def plan_text(data: Data) -> str:
    added = set(data["added"])
    new = [thread for thread in data["threads"] if thread["key"] in added]
    verb = "would add" if data["dry_run"] else "added"
    head = [f"run {line(data['run_id'])}: {verb} {len(new)} thread(s)"]
    for count, words in (
        (len(data["threads"]) - len(new), "{} already there"),
        (data.get("finished"), "left out {} finished"),
        (data.get("skipped"), "skipped {} (deferred, or not tasks)"),
    ):
        head += [words.format(count)] if count else []
    if data["dry_run"]:
        from inbox._text.graph import plan_lines

        return "\n".join([", ".join(head), *plan_lines(data["threads"], added)])
    lines = [f"{thread_name(each)} {records.standing(each)} {owner(each)}" for each in new[:_MOST_PLAN_LINES]]
    if len(new) > len(lines):
        run = line(shell_word(data["run_id"]))
        lines.append(f"and {len(new) - len(lines)} more (see inbox list --run {run} --graph)")
    return "\n".join([", ".join(head), *lines])


def broadcast_text(data: Data) -> str:
    return f"sent to {len(data['messages'])} held thread(s)" + ("; replayed" if data.get("replayed") else "")


def adopt_text(data: Data) -> str:
    former = ", ".join(map(name, data["former_leaders"])) or "nobody"
    return f"adopted {len(data['threads'])} thread(s) from {former}; next: inbox read"


def dismiss_text(data: Data) -> str:
    return line(
        " ".join(
            [
                "dismissed",
                *(f"@{each}" for each in data["agents"]),
                *(f"pool:{each}" for each in data["pools"]),
            ]
        )
    )


def search_text(data: Data) -> str:
    lines = [
        f"{each['thread_id']} {each['kind']} {each['message_id']} from {name(each['from_agent'])}: "
        + line(each["snippet"])
        for each in data["messages"]
    ]
    return (
        "\n".join([*lines, *(["more: raise --limit or add words"] if data["more"] else [])]) or "no matches"
    )


def revert_text(data: Data) -> str:
    lines = [thread_line(each) for each in data["threads"]]
    for field, words in (
        ("landed_dependents", "these depend on it and stay landed; revert them first if they should go too"),
        ("started_dependents", "these depend on it and are under way; cancel them if they should stop"),
        ("cancelled", "these depend on it and had not started, so they are cancelled"),
    ):
        lines += [f"{words}:", *(f"  {thread_line(each)}" for each in data[field])] if data[field] else []
    if data["command"]:
        lines.append(f"no run is live; to land it: {line(data['command'])}")
    return "\n".join(lines)
