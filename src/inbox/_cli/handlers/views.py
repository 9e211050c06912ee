"""Handlers for the commands whose output is more than one answer: streams, graphs, bars and bytes."""

from __future__ import annotations

import sys

from inbox._cli.call import Call, is_terminal, print_json, write
from inbox._errors import NoMatchingWork

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_ALL = 2**31 - 2
# `status --watch` shows ages, so it redraws this often even when nothing happens.
_REDRAW_SECONDS = 5


def list_threads(call: Call) -> None:
    mermaid = call.arguments.get("mermaid")
    if not mermaid and not call.arguments.get("graph"):
        call.answer(call.inbox.list(**call.keywords()))
        return
    from inbox._text.graph import mermaid_text, tree_text

    data = call.inbox.list(**{"limit": _ALL, **call.keywords()}).to_dict()
    if not mermaid and not call.json and is_terminal(sys.stdout):
        from inbox._cli.terminal import print_tree

        print_tree(data["threads"])
        return
    graph = (mermaid_text if mermaid else tree_text)(data["threads"])
    call.report({**data, "graph": graph}, graph)


def watch(call: Call) -> None:
    if not call.arguments.get("follow"):
        call.answer(call.inbox.watch(**call.keywords()))
        return
    from inbox._text.records import event_line

    for batch in call.inbox.follow(**call.keywords()):
        call.warn(batch.warnings)
        for event in batch.events:
            if call.json:
                print_json(event.to_dict())
            else:
                write(sys.stdout, event_line(event.to_dict()) + "\n")


def status(call: Call) -> None:
    if call.arguments.get("all") and not call.arguments.get("watch"):
        from inbox._text.status import status_text

        data = call.inbox.status(**{"limit": _ALL, **call.keywords()}).to_dict()
        call.report(data, status_text(data, whole=True))
    elif not call.arguments.get("watch"):
        call.answer(call.inbox.status(**call.keywords()))
    elif not call.json and is_terminal(sys.stdout):
        from inbox._cli.terminal import live_status

        with live_status() as draw:
            for _ in _changes(call, _REDRAW_SECONDS):
                draw(call.inbox.status(**call.keywords()).to_dict())
    else:
        for _ in _changes(call, float("inf")):
            call.answer(call.inbox.status(**call.keywords()))
            if not call.json:
                write(sys.stdout, "\n")


def _changes(call: Call, at_least_every: float) -> Iterator[None]:
    """Yields at once, and then whenever anything in the inbox has changed."""
    import time

    from inbox._api.mail_session import MailSession

    everyone = MailSession(call.inbox, anonymous=True)
    while True:
        try:
            cursor = everyone.watch(timeout_seconds=0).next_event_id
        except NoMatchingWork as nothing:
            cursor = nothing.details["next_event_id"]
        yield
        time.sleep(0.1)  # a burst of changes is drawn once
        try:
            everyone.watch(after_event=cursor, limit=1, timeout_seconds=at_least_every)
        except NoMatchingWork:
            pass


def wait(call: Call) -> None:
    if call.json:
        result = call.inbox.wait(**call.keywords())
    elif not is_terminal(sys.stderr):
        result = call.session().wait(**call.keywords())  # a session's results are only their summaries
    else:
        from inbox._cli.terminal import progress_bar

        with progress_bar("done") as advance:
            result = call.session(on_progress=advance).wait(**call.keywords())
    call.answer(result)


def search(call: Call) -> None:
    keywords = call.keywords()
    call.answer(call.inbox.search(" ".join(keywords.pop("text")), **keywords))


def artifact(call: Call) -> None:
    from inbox._text.safe import block, line

    output = call.arguments.get("output")
    result = call.inbox.artifact(call.arguments["artifact_id"], output=None if output == "-" else output)
    data = {"artifact": result.artifact.to_dict(), "output": result.output}
    if result.output:
        call.report(data, f"wrote {len(result.content)} bytes to {line(result.output)}")
    elif call.json:
        from base64 import b64encode

        call.report({**data, "content_base64": b64encode(result.content).decode()}, "")
    elif sys.stdout is not None and sys.stdout.isatty():
        call.report(data, block(result.content.decode(errors="backslashreplace"), indent=""))
    else:
        write(sys.stdout, result.content)
