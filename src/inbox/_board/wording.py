"""Records in the words and units that a person reads."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable
from datetime import UTC, datetime

from inbox._api.records import Entry
from inbox._model import CLOSED, Artifact, Message, Thread, Usage
from inbox._results import Pause
from inbox._text.options import options
from inbox._text.records import changes_words, counted, own_body
from inbox._text.safe import line, name
from inbox._text.status import age
from inbox._text.usage import dollars, duration, tokens
from inbox._wording import shell_word

# What moves comes first.
STATUS_ORDER = ("blocked", "in_progress", "claimed", "pending", "failed", "done", "cancelled")
# Characters of a body or payload on a page; the whole is a link away.
LONGEST_TEXT = 20_000
_HUES = 8
EVENTS = {
    "sent": "sent",
    "progress": "reported on",
    "blocked": "asked about",
    "replied": "answered",
    "message": "wrote on",
    "broadcast": "wrote on",
    "done": "finished",
    "retry": "will retry",
    "released": "handed back",
    "expired": "Lease lapsed:",
    "ready": "Ready:",
    "cannot_start": "Cannot start:",
    "handed_in": "handed in",
    "review_wanted": "To review:",
    "rejected": "sent back",
    "conflict": "found a conflict in",
    "check_failed": "saw the check fail on",
    "stacked": "sent back",
    "landing": "is landing",
    "finished_no_changes": "finished",
    "rewritten": "changed",
    "escalated": "passed up the review of",
    "split": "split up",
    "met": "found the goal met in",
    "unmet": "found the goal unmet in",
    "given_back": "had to put off",
    "notice": "gave notice on",
    "resumed": "went on with",
    "merged": "saw the merge of",
    "withdrawn": "withdrew",
    **{each: each for each in ("claimed", "approved", "landed", "failed", "cancelled")},
    **{each: each for each in ("reassigned", "reopened", "edited", "adopted")},
    "finished": "finished",
    **dict.fromkeys(("dismissed", "paused", "unpaused"), ""),
}
_NOT_READY = {
    "dependencies": "Waits for other work",
    "cannot_start": "Cannot start",
    "backoff": "Waits to retry",
    "paths": "Waits for its files",
    "paused": "Paused",
    "unserved": "Nobody serves its pool",
    "runner_gone": "Its runner is gone",
}
_SIGNS = {"cannot_start": "cannot_start", "paused": "paused", "unserved": "lapsed", "runner_gone": "lapsed"}
# For a thread that is pending there, and for one that is held.
_AT_STEP = {"review": ("Waits for review", "In review"), "land": ("Waits to land", "Being checked")}
_PAUSES = {
    "pool": "The pool {} is paused",
    "runner": "The runner for {} takes no work",
    "branch": "Landing on {} is held up",
    "run": "The run {} has stopped",
}
# By a message's event, where its kind says too little.
_ENTRY_LABELS = {
    "retry": "Failed attempt",
    "failed": "Failed",
    "released": "Handed back",
    "cancelled": "Cancelled",
    "reassigned": "Reassigned",
    "reopened": "Reopened",
    "notice": "Notice",
    "adopted": "Notice",
    "rewritten": "Task changed",
    "finished": "Finished",
    "finished_no_changes": "Finished",
    "handed_in": "Handed in",
    "approved": "Approved",
    "rejected": "Sent back",
    "conflict": "Conflict",
    "check_failed": "Check failed",
    "stacked": "Sent back",
    "review_wanted": "To review",
    "escalated": "Passed up",
    "split": "Split",
    "given_back": "Put off",
}
# By the event that ended an attempt: its words, and the status whose sign it gets.
_OUTCOMES = {
    None: ("under way", "in_progress"),
    "done": ("done", "done"),
    "failed": ("failed", "failed"),
    "retry": ("failed, then retried", "failed"),
    "expired": ("lease lapsed", "lapsed"),
    "released": ("handed back", "cancelled"),
    "handed_in": ("handed in", "done"),
    "approved": ("approved", "done"),
    "rejected": ("sent it back", "done"),
    "conflict": ("found a conflict", "failed"),
    "check_failed": ("the check failed", "failed"),
    "stacked": ("sent it back", "failed"),
    "review_wanted": ("asked for a review", "done"),
    "escalated": ("passed it up", "done"),
    "split": ("split it up", "done"),
    "given_back": ("put off by an outage", "cancelled"),
}
_CHECKS = {
    "base": "The branch by itself",
    "work": "The work as handed in",
    "land": "The merged code",
    "own": "The task's own check",
    "recheck": "An earlier check, on the finished run",
    "canary": "The check with false assertions, which should fail",
    "earlier_tests": "The earlier tests",
    "hooks": "The commit hooks",
}
_FINDINGS = {
    "protected": "Protected files",
    "tests_changed": "Tests changed",
    "incomplete": "An edit is missing",
    "check_broken": "An earlier check does not hold",
    "check_lapsed": "A check no longer holds",
    "not_undone": "Not all reverted",
    "tests_dropped": "Tests were removed or skipped",
    "passed_before": "Its check proves little",
    "flaky": "Flaky check",
    "no_changes": "Nothing changed",
    "left_out": "Files left out",
    "outside_paths": "Outside its paths",
}


def ago(timestamp: str) -> str:
    since = age(timestamp)
    return "just now" if since.endswith("s") else f"{since} ago"


def time_left(timestamp: str) -> str:
    seconds = max((datetime.fromisoformat(timestamp) - datetime.now(UTC)).total_seconds(), 0)
    return duration(seconds if seconds < 60 else round(seconds / 60) * 60)


def utc_time(timestamp: str, layout: str = "%a %d %b %Y, %H:%M:%S") -> str:
    """The page's script puts the reader's own zone in its place."""
    return datetime.fromisoformat(timestamp).strftime(f"{layout} UTC")


def initials(agent: str) -> str:
    """Return those of the first and last word, since a team's names often differ only at the end."""
    words: list[str] = re.findall(r"[^\W_]+", agent)
    first, *others = words or [agent]
    last = others[-1] if others else ""
    return (first[0] + (last[-2:] if last.isdecimal() else last[:1])).upper()


def standing(thread: Thread) -> str:
    """Return the status or, for a thread that does not go on, the reason."""
    if thread.not_ready:
        return _NOT_READY.get(thread.not_ready, "Not ready")
    if thread.status not in CLOSED and thread.step != "work":
        waits, goes_on = _AT_STEP[thread.step]
        return {"pending": waits, "blocked": "Blocked"}.get(thread.status, goes_on)
    return "Landed" if thread.landed_commit else status_words(thread.status)


def sign(thread: Thread) -> str:
    """Return the name of the icon and the colour that go with `standing`."""
    if thread.not_ready:
        return _SIGNS.get(thread.not_ready, "waiting")
    return thread.status


def pause_title(pause: Pause) -> str:
    title = "The run {} was killed" if pause.reason == "killed" else _PAUSES[pause.scope]
    return title.format(name(pause.name if pause.scope == "run" else pause.name.replace(",", ", ")))


def pause_id(pause: Pause) -> str:
    return f"pause-{zlib.crc32(f'{pause.scope} {pause.name} {pause.reason} {pause.since}'.encode()):x}"


def status_words(status: str) -> str:
    return status.replace("_", " ").capitalize()


def entry_label(entry: Entry) -> str:
    kind = entry.message.kind
    return _ENTRY_LABELS.get(entry.event) or ("Instruction" if kind == "control" else kind.capitalize())


def usage_words(usage: Usage) -> str:
    """Leave out its time, which counts waits too. The attempts beside it tell work and waits apart."""
    used = tokens(usage.to_dict())
    parts = (used and counted(used, "token"), usage.cost_usd is not None and dollars(usage.cost_usd))
    return ", ".join(each for each in parts if isinstance(each, str))


def file_name(artifact: Artifact) -> str:
    return line(re.split(r"[/\\]", artifact.path)[-1]).lstrip(" -").rstrip(". ") or artifact.artifact_id


def payload_text(message: Message) -> str:
    if message.payload_json == {}:
        return ""
    text = json.dumps(message.payload_json, ensure_ascii=False, indent=2)
    # JSON's own escapes for whatever is invisible, so that the text stays valid.
    return re.sub(
        r"[^\n -~]",
        lambda found: found[0] if line(found[0]) == found[0] else json.dumps(found[0])[1:-1],
        text,
    )


def summary_and_body(message: Message) -> tuple[str, str]:
    """Return both without saying anything twice: a summary is often just the body's first line."""
    if message.printed and message.body:
        return "" if message.summary.removesuffix("…") in message.body else message.summary, message.body
    body = own_body({"body": message.body, "summary": message.summary})
    first_line = body.lstrip().partition("\n")[0].rstrip()
    is_clipped = message.summary.endswith("…") and first_line.startswith(message.summary[:-1])
    is_derived = is_clipped or first_line == message.summary
    return "" if is_derived else message.summary, body


FILTERS: dict[str, Callable[..., object]] = {
    "age": age,
    "ago": ago,
    "changes_words": lambda changes: changes_words(changes.to_dict()),
    "check_title": lambda check: _CHECKS.get(check.kind, check.kind),
    "counted": counted,
    "dollars": dollars,
    "duration": duration,
    "entry_label": entry_label,
    "event_words": lambda event_type: EVENTS.get(event_type, event_type),
    "file_name": file_name,
    "finding_title": lambda finding: _FINDINGS.get(finding.kind, finding.kind),
    "hue": lambda agent: zlib.crc32(agent.encode()) % _HUES,
    "initials": initials,
    "utc_time": utc_time,
    "name": name,
    "number": "{:,}".format,
    "options": options,
    "outcome_status": lambda outcome: _OUTCOMES.get(outcome, ("", "cancelled"))[1],
    "outcome_words": lambda outcome: _OUTCOMES.get(outcome, (outcome, ""))[0],
    "pause_id": pause_id,
    "pause_title": pause_title,
    # A run's summary says what its title does.
    "pause_words": lambda pause: "Its tasks wait." if pause.scope == "run" else pause.summary,
    "payload_text": payload_text,
    "shell_word": shell_word,
    "sign": sign,
    "standing": standing,
    "status_words": status_words,
    "summary_and_body": summary_and_body,
    "time_left": time_left,
    "tokens": lambda usage: tokens(usage.to_dict()),
    "usage_words": usage_words,
}
