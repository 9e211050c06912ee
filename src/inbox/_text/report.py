"""The report as a page of text. What a careful person would look at comes first."""

from __future__ import annotations

import re
from typing import Any

from inbox._text.records import SUBJECT_BYTES, changes_words, to_the_second
from inbox._text.safe import line
from inbox._text.usage import duration, usage_text
from inbox._wording import shell_word

Data = dict[str, Any]

_SUMMARY_BYTES = 300
_MADE_UP_NAME = re.compile(r"(reviewer|runner)-[0-9a-f]{6}")
_NEEDS = {
    "question": "asks",
    "review": "waits for review",
    "cannot_start": "cannot start",
    "lapsed": "lost its worker",
    "unclaimed": "has no worker",
}


def report_text(data: Data) -> str:
    scope = f"Run {line(data['run_id'])}" if data["run_id"] else "All threads"
    since = f" since {to_the_second(data['since'])}" if data["since"] else ""
    counts = ", ".join(f"{count:,} {status}" for status, count in data["counts"].items() if count)
    lines = [*_verdict(data), f"{scope}{since}: {counts or 'none'}"]
    if data["usage"]["seconds"]:
        lines.append(
            f"Took {duration(data['elapsed_seconds'])}. Its attempts used {usage_text(data['usage'])}."
        )
    if request := data.get("pull_request"):
        lines.append(line(f"Pull request ({request['state']}): {request['url']}"))
    run = data["run_id"]
    sections = {
        "Look at": [_finding(each, run) for each in data["findings"]],
        "Needs you": [*map(_pause, data["pauses"]), *(_need(each, run) for each in data["attention"])],
        "Failed": [_ending(each, run) for each in data["failed"]],
        "Cancelled": [_ending(each, run) for each in data["cancelled"]],
        "Withdrawn": [_ending(each, run) for each in data["withdrawn"]],
        "Done": [_ending(each, run) for each in data["done"]],
    }
    for title, entries in sections.items():
        lines += ["", f"{title}:", *entries] if entries else []
    if data["failed"]:
        again = f"--run {shell_word(line(run))} --status failed" if run else "TASK"
        lines += ["", f"See what a failed one printed: inbox logs TASK. Try again: inbox reopen {again}"]
    if data["more"]:
        lines += ["", "Some are left out. For more, raise --limit."]
    return "\n".join(lines)


def _verdict(data: Data) -> list[str]:
    goal = [f"Goal: {line(' '.join(data['goal'].split()), _SUMMARY_BYTES)}"] if data.get("goal") else []
    if not (verdict := data.get("verdict")):
        return [*goal, "No verifier has judged the whole.", ""] if goal else []
    found = f"{'met' if verdict['met'] else 'not met'}"
    found += f" at {verdict['commit'][:12]}" if verdict["commit"] else ""
    if verdict["void"]:
        found = f"none on the run as it is now. It was {found}"
    said = line(verdict["summary"].strip().partition("\n")[0], _SUMMARY_BYTES)
    lines = [*goal, f"Verdict: {found}. {said}"]
    for each in verdict["criteria"]:
        evidence = line(" ".join(each["evidence"].split()), _SUMMARY_BYTES)
        lines += [f"  [{each['verdict']}] {line(each['text'], _SUMMARY_BYTES)}", f"    {evidence}"]
    return [*lines, ""]


def _name(thread: Data, run: str | None) -> str:
    """Its key, behind its run's name in a report of several. Only a thread without one shows its id."""
    if not thread["key"]:
        return str(thread["thread_id"])
    return line(thread["key"] if run else f"{thread['run_id']}/{thread['key']}", 128)


def _who(agent: str) -> str:
    return "a reviewing agent" if _MADE_UP_NAME.fullmatch(agent) else line(agent)


def _finding(finding: Data, run: str | None) -> str:
    allowed = f" (allowed by {_who(finding['allowed_by'])})" if finding["allowed_by"] else ""
    output = f"\n    inbox logs {finding['check_id']}" if finding["check_id"] else ""
    return f"  {_name(finding, run)}: {line(finding['summary'], 2 * _SUMMARY_BYTES)}{allowed}{output}"


def _pause(pause: Data) -> str:
    step = f"\n    {line(pause['remedy'])}" if pause["remedy"] else ""
    # The summary's "tries again in 15m" counts from when it was written.
    until = f" (next try at {to_the_second(pause['until'])})" if pause["until"] else ""
    return f"  {line(pause['summary'])}{until}{step}"


def _need(need: Data, run: str | None) -> str:
    summary = line(need["summary"], _SUMMARY_BYTES)
    return f"  {_name(need, run)} {_NEEDS[need['reason']]}: {summary}\n    {line(need['remedy'])}"


def _ending(ending: Data, run: str | None) -> str:
    thread = ending["thread"]
    facts = [changes_words(ending["changes"])] if ending["changes"] else []
    if thread.get("round", 1) > 1:
        facts.append(f"{thread['round']} rounds")
    if thread.get("usage"):
        facts.append(usage_text(thread["usage"]))
    about = f" ({line('; '.join(facts))})" if facts else ""
    lines = [f"  {_name(thread, run)} {line(thread['subject'], SUBJECT_BYTES)}{about}"]
    lines += [f"    {each}" for each in (line(ending["summary"], _SUMMARY_BYTES), _evidence(ending)) if each]
    return "\n".join(lines)


def _evidence(ending: Data) -> str:
    thread, facts = ending["thread"], []
    then = ", and its revert may have left some of it" if ending["remains"] else ", then reverted"
    if ending.get("is_gone"):
        facts.append(f"landed as {thread['landed_commit'][:12]}, but its branch no longer has that work")
    elif thread["landed_commit"]:
        facts.append(f"landed as {thread['landed_commit'][:12]}" + then * ending["reverted"])
    elif ending["reverted"]:
        facts.append(f"landed in parts{then}")
    elif ending["branch"] and (ending["changes"] or {}).get("files") != 0:
        facts.append(f"on the branch {ending['branch']}")
    if ending["checks"]:
        facts.append("passed " + " and ".join(f"`{line(each, 80)}`" for each in ending["checks"]))
    if thread["status"] == "done" and thread.get("approved_by"):
        facts.append(f"approved by {_who(thread['approved_by'])}")
    return line("; ".join(facts))
