"""Threads' dependencies, drawn as a tree or as a Mermaid flowchart."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from inbox._errors import InvalidInput
from inbox._text.records import SUBJECT_BYTES, owner, thread_line, thread_name
from inbox._text.safe import line

if TYPE_CHECKING:
    from inbox._text.records import Data

# Deeper levels are not indented further, so a long chain stays readable and linear in size.
_DEEPEST = 12
_FILLS = {
    "pending": "#e5e7eb",
    "claimed": "#bfdbfe",
    "in_progress": "#93c5fd",
    "blocked": "#fde68a",
    "done": "#bbf7d0",
    "failed": "#fecaca",
    "cancelled": "#d4d4d8",
}


def _in_order(threads: list[Data]) -> list[Data]:
    """Oldest first. A plan's threads are all of one age, so their keys keep the drawing steady."""
    return sorted(threads, key=lambda each: (each["created_at"], len(each["key"] or ""), each["key"] or ""))


def tree_rows(threads: list[Data]) -> Iterator[tuple[str, Data, str]]:
    """Each thread once, under its deepest dependency, with the branches before it and a note after it."""
    by_id = {thread["thread_id"]: thread for thread in threads}
    children: dict[str | None, list[Data]] = {}
    needs = {name: [each for each in by_id[name]["depends_on"] if each in by_id] for name in by_id}
    depths: dict[str, int] = {}
    for name in TopologicalSorter(needs).static_order():
        depths[name] = 1 + max(map(depths.__getitem__, needs[name]), default=0)
    for thread in _in_order(threads):
        parent = max(reversed(needs[thread["thread_id"]]), key=depths.__getitem__, default=None)
        children.setdefault(parent, []).append(thread)
    todo: list[tuple[Data, str, str, str | None]] = [
        (root, "", "", None) for root in reversed(children.get(None, []))
    ]
    while todo:
        thread, branch, indent, parent = todo.pop()
        others = [by_id.get(each, {}).get("key") or each for each in thread["depends_on"] if each != parent]
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
        yield branch, thread, f" ({'also ' if parent else ''}after {line(listed)})" if others else ""
        for at, child in enumerate(reversed(children.get(thread["thread_id"], []))):
            corner, below = ("└─ ", "   ") if at == 0 else ("├─ ", "│  ")
            deeper = indent + below if len(indent) < 3 * _DEEPEST else indent
            todo.append((child, indent + corner, deeper, thread["thread_id"]))


def tree_text(threads: list[Data]) -> str:
    return (
        "\n".join(branch + thread_line(thread) + note for branch, thread, note in tree_rows(threads))
        or "no threads"
    )


def plan_lines(threads: list[Data], added: set[str]) -> Iterator[str]:
    """A dry run's tree, by key, since its ids are not kept."""
    for branch, thread, note in tree_rows(threads):
        priority = "" if thread["priority"] == "normal" else f" {thread['priority']}"
        subject = line(thread["subject"], SUBJECT_BYTES)
        note += "" if thread["key"] in added else " (already there)"
        yield f"{branch}{line(thread['key'])} {owner(thread)}{priority}: {subject}{note}"


def proposed_plan(thread: Data, message: Data) -> Data | None:
    """The plan that a message holds, if it is one that a goal's planner handed in."""
    from inbox._input.plan_split import for_goal

    if thread["key"] == "plan" and not (thread.get("commit") or thread.get("land")):
        with suppress(InvalidInput):  # any task may have that key
            return for_goal(message["payload_json"]).data
    return None


def proposal_text(plan: Data) -> str:
    """The criteria and the graph of a plan that a planner has handed in."""
    drawn = [
        {"thread_id": each["key"], "created_at": at, "depends_on": [], **each}
        for at, each in enumerate(plan["tasks"])
    ]
    lines = ["It is met when:", *(f"  {at}. {line(each)}" for at, each in enumerate(plan["criteria"], 1))]
    lines.append("Tasks:")
    for branch, task, note in tree_rows(drawn):
        subject = line(task.get("subject") or task.get("summary") or task["body"], SUBJECT_BYTES)
        check = f" [check: {line(task['check'])}]" if task.get("check") else ""
        lines.append(f"  {branch}{line(task['key'])}: {subject}{note}{check}")
    return "\n".join(lines)


def mermaid_text(threads: list[Data]) -> str:
    ordered = _in_order(threads)
    lines = ["flowchart TD"]
    for thread in ordered:
        label = f"{_escaped(thread_name(thread))}<br>{_escaped(line(thread['subject'], 60))}"
        lines.append(f'  {thread["thread_id"]}["{label}"]:::{thread["status"]}')
    lines += [f"  {other} --> {thread['thread_id']}" for thread in ordered for other in thread["depends_on"]]
    used = {thread["status"] for thread in threads}
    lines += [
        f"  classDef {status} fill:{fill},color:#111" for status, fill in _FILLS.items() if status in used
    ]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() or each in " _-.,/" else f"#{ord(each)};" for each in text)
