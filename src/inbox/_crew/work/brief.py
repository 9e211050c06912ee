"""What the command reads on stdin: all that someone new to the thread needs, or only what a session lacks."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from inbox._api.records import BriefEntry, Needed, Outline
from inbox._api.session import Session
from inbox._crew.work.base import Base
from inbox._crew.work.instructions import Situation, how_to_respond
from inbox._errors import StorageError
from inbox._model import Message
from inbox._text.records import message_extras, own_body, thread_name
from inbox._text.safe import block, fenced, line

Data = dict[str, Any]
# Gets event ids, and the bytes to cut each message to.
Loader = Callable[[list[int], int | None], list[Message]]

_BYTES_IN_MEMORY = 8 << 20
# About this much is in memory at a time.
_PAGE_BYTES, _PAGE_MESSAGES = 2 << 20, 200
# A model's context is limited: each section of background shares this much, and shows the latest entries.
_SECTION_BYTES, _SECTION_ENTRIES, _PROGRESS_NOTES = 60_000, 100, 5

# By the type of the message's event.
_HEADINGS = {
    "handed_in": "An earlier hand-in by {from_agent}",
    "done": "An earlier result by {from_agent}",
    "rejected": "Rejected in review by {from_agent}",
    "split": "Split into parts by {from_agent}",
    "review_wanted": "From the lander",
    "approved": "Approved in review by {from_agent}",
    **dict.fromkeys(("conflict", "check_failed", "stacked"), "It could not land"),
    **dict.fromkeys(("retry", "failed", "expired"), "A failed attempt"),
}


def written_brief(base: Base, thread_id: str, situation: Situation, after: int) -> tuple[IO[bytes], int]:
    """Returns a file with the brief, and the last event that it covers. Its mail then counts as read."""
    reader = Session(base.session, deferred=True)
    outline = reader.brief_outline(thread_id)
    brief = Brief(outline, lambda ids, room: reader.brief_messages(thread_id, ids, room), situation)
    file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115  # the caller closes it
    try:
        for piece in brief.as_json() if base.settings.json_brief else brief.as_markdown(after):
            file.write(piece.encode(errors="replace"))
        file.seek(0)
    except OSError as error:
        raise StorageError(
            f"there is no room for the brief of {thread_id} ({error.strerror})",
            "Free some space, or set TMPDIR to a folder that has some.",
        ) from None
    reader.delivered()
    return file, outline.last_event_id


class Brief:
    """Both forms come in pieces, so that a brief of any size needs little memory."""

    def __init__(self, outline: Outline, load: Loader, situation: Situation) -> None:
        self._outline, self._load, self._situation = outline, load, situation
        self._thread = outline.thread.to_dict()
        self._is_review = outline.thread.step == "review"

    def _having(self, *roles: str, after: int = 0) -> list[BriefEntry]:
        return [each for each in self._outline.entries if each.role in roles and each.event_id > after]

    def _messages(
        self, entries: Iterable[BriefEntry | Needed], cut_after: int | None = None
    ) -> Iterator[Data]:
        page: list[int] = []
        size = 0
        for entry in entries:
            if entry.event_id is not None:
                page.append(entry.event_id)
                size += min(entry.size, cut_after or entry.size)
            if size >= _PAGE_BYTES or len(page) >= _PAGE_MESSAGES:
                yield from (each.to_dict() for each in self._load(page, cut_after))
                page, size = [], 0
        if page:
            yield from (each.to_dict() for each in self._load(page, cut_after))

    def _dependencies(self, needed: list[Needed], cut_after: int | None = None) -> Iterator[Data]:
        results = self._messages(needed, cut_after)
        for each in needed:
            result = None if each.event_id is None else next(results)
            yield {"thread_id": each.thread_id, "subject": each.subject, "key": each.key, "result": result}

    def as_json(self) -> Iterator[str]:
        def latest(role: str) -> Data | None:
            return next(self._messages(self._having(role)[-1:]), None)

        fields: Data = {
            "thread": self._thread,
            "task": latest("task"),
            "reopened": latest("reopened"),
            "messages": self._messages(self._outline.entries),
            "dependencies": self._dependencies(self._outline.dependencies),
            "failures": self._messages(self._having("failure")),
            "new_messages": self._messages(self._having("new")),
        }
        around = self._outline.surroundings
        if around.goal or around.criteria or around.context or around.check or around.others:
            fields["plan"] = around.to_dict()
        if self._is_review:
            fields["handed_in"] = latest("handed_in")
        if self._having("asked"):
            fields["asked"] = latest("asked")
        if returned := self._having("returned"):
            fields["returned"] = self._messages(returned)
        if self._situation.notes:
            fields["notes"] = self._situation.notes
        for at, (name, value) in enumerate(fields.items()):
            yield f'{", " if at else "{"}"{name}": '
            if isinstance(value, Iterator):
                yield "["
                yield from (
                    f"{', ' if number else ''}{json.dumps(each)}" for number, each in enumerate(value)
                )
                yield "]"
            else:
                yield json.dumps(value)
        yield "}\n"

    def as_markdown(self, after: int = 0) -> Iterator[str]:
        """With `after`, only what came after that event, for a session that knows the rest."""
        for at, part in enumerate(self._parts(after)):
            yield f"\n{part}\n" if at else f"{part}\n"

    def _parts(self, after: int) -> Iterator[str]:
        yield from self._opening(is_resumed=bool(after))
        reopened = self._having("reopened")
        yield from self._section("Just in: bring the work in line with this", self._having("new"))
        yield from self._section(
            "Why it came back: deal with this first", self._having("returned", after=after)
        )
        yield from self._section("The one question of this review", self._having("asked")[-1:])
        newest = [each for each in reopened[-1:] if each.event_id > after]
        yield from self._section("Newest instruction: it overrides what came before", newest)
        for task in self._messages(self._having("task", after=after)):
            yield "## Original task" if reopened else "## Task"
            yield _content(task)
        for result in self._messages(self._having("handed_in")):
            yield f"## The work under review, by {line(result['from_agent'])}"
            yield _content(result)
            if paths := (result.get("changes") or {}).get("paths"):
                yield f"Among the files that it changes: {line(', '.join(paths))}"
        yield from () if after else self._plan()
        yield from self._results(after)
        talk = [
            *self._having("talk", after=after),
            *(each for each in reopened[:-1] if each.event_id > after),
        ]
        if not after:
            talk += self._having("progress")[-_PROGRESS_NOTES if self._situation.is_agent else 0 :]
        yield from self._background("Conversation", sorted(talk, key=lambda each: each.event_id))
        yield from self._background("Why earlier attempts failed", self._having("failure", after=after))
        if self._situation.notes:
            yield "## Your folder"
            yield "\n".join(map(_note, self._situation.notes))
        yield "## How to respond"
        yield from how_to_respond(self._outline, self._situation, is_resumed=bool(after))

    def _opening(self, is_resumed: bool) -> Iterator[str]:
        thread = self._thread
        run = f" of the run {line(thread['run_id'])}" if thread["run_id"] else ""
        parties = line(f"from {thread['created_by']} to you, {thread['assigned_to']}")
        rounds = f", round {thread['round']} of {thread['max_rounds']}" if thread.get("round") else ""
        yield f"# {'Review: ' if self._is_review else ''}{line(thread['subject'])}"
        yield (
            f"Thread {thread_name(thread)}{run}, {parties}. "
            f"Attempt {thread['attempts']} of {thread['max_attempts']}{rounds}."
        )
        if is_resumed:
            yield "Carry on with this thread. Only what is new to you follows."
        if thread.get("paths") and not is_resumed:
            yield f"The work is to stay within these paths: {line(', '.join(thread['paths']))}"

    def _section(self, title: str, entries: list[BriefEntry], cut_after: int | None = None) -> Iterator[str]:
        if entries:
            yield f"## {title}"
        for entry, message in zip(entries, self._messages(entries, cut_after), strict=True):
            usual = "{kind} from {from_agent} to " + ("{to_agent}" if message["to_agent"] else "the pool")
            yield f"### {line(_HEADINGS.get(entry.type, usual).format_map(message))}\n\n{_content(message)}"

    def _background(self, title: str, entries: list[BriefEntry]) -> Iterator[str]:
        shown = entries[-_SECTION_ENTRIES:] if self._situation.is_agent else entries
        yield from self._section(title, shown, self._share(shown))
        if len(shown) < len(entries):
            yield f"For the earlier ones: `inbox show --thread {self._thread['thread_id']}`"

    def _results(self, after: int) -> Iterator[str]:
        needed = [each for each in self._outline.dependencies if not after or (each.event_id or 0) > after]
        shown = needed[:_SECTION_ENTRIES] if self._situation.is_agent else needed
        if needed:
            yield "## Results that this builds on"
        for each in self._dependencies(shown, self._share(shown)):
            result = _content(each["result"]) if each["result"] else "It has no result."
            yield f"### {thread_name(each)}: {line(each['subject'])}\n\n{result}"
        if rest := needed[len(shown) :]:
            ids = " ".join(each.thread_id for each in rest)
            yield f"See each of the others with `inbox show --thread ID --last 1`: {ids}"

    def _share(self, entries: Sequence[BriefEntry | Needed]) -> int | None:
        """The size to cut each message to. What the short ones leave goes to the long ones."""
        room = _SECTION_BYTES
        for done, size in enumerate(
            sorted(each.size for each in entries) if self._situation.is_agent else ()
        ):
            if size > (share := room // (len(entries) - done)):
                return share
            room -= size
        return None

    def _plan(self) -> Iterator[str]:
        around = self._outline.surroundings
        if around.goal:
            yield from ("## The goal of the whole run", _quoted(around.goal))
        if around.criteria:
            yield "It is met when:\n\n" + "\n".join(
                f"{at}. {line(each)}" for at, each in enumerate(around.criteria, 1)
            )
        if around.context:
            yield from ("## What the plan says around this task", *map(_quoted, around.context))
        if around.others:
            yield "## The run's other tasks, which are not yours"
            yield "\n".join(
                f"- {line(each.key or 'a task', 64)} ({each.status}): {line(each.subject, 200)}"
                for each in around.others
            )
        if around.source:
            more = ", which lists more tasks" if around.more_others else ""
            yield f"The plan's file is {line(around.source)}{more}. Leave the other tasks in it as they are."


def _quoted(text: str) -> str:
    """Fenced unless it is one plain line, so that nobody's text can pass for the brief's own."""
    text = block(text, indent="")
    return fenced(text) if "\n" in text or not text[:1].isalpha() else text


def _note(text: str) -> str:
    """Any lines after the first are a program's output."""
    head, _, output = text.partition("\n")
    return f"- {line(head)}" + (f"\n\n{fenced(block(output, indent=''))}" if output.strip() else "")


def _content(message: Data) -> str:
    body = own_body(message).strip("\n")
    summary = "" if body.lstrip().startswith(message["summary"]) else message["summary"]
    text = _quoted("\n\n".join(part for part in (summary, body) if part))
    extras = "\n".join(f"- {each}" for each in message_extras(message))
    return f"{text}\n\n{extras}" if extras else text
