"""What a message carries, gathered from the content flags that every writing command shares."""

from __future__ import annotations

from inbox._errors import InvalidInput
from inbox._input import values
from inbox._model import MAX_BODY_BYTES, MAX_SUMMARY_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Sequence
    from typing import Any, BinaryIO, TypedDict

    from inbox._core.context import Context
    from inbox._input.files import Attachment
    from inbox._model import Git

    File = str | os.PathLike[str] | BinaryIO

    class ContentArguments(TypedDict, total=False):
        summary: str | None
        body: str | None
        body_file: File | None
        payload: Any
        payload_json: str | None
        payload_file: File | None
        artifact: File | Sequence[File] | None
        artifact_kind: str | Sequence[str] | None
        encoding: str | None
        idempotency_key: str | None


CONTENT_ARGUMENTS = frozenset(
    (
        *("summary", "body", "body_file", "payload", "payload_json", "payload_file"),
        *("artifact", "artifact_kind", "encoding", "idempotency_key"),
    )
)
_DERIVED_SUMMARY_BYTES = 500


class Content:
    body = ""
    payload = "{}"  # as JSON text
    attachments: Sequence[Attachment] = ()
    idempotency_key: str | None = None
    git: Git | None = None
    summary_is_derived = False

    def __init__(self, summary: str) -> None:
        self.summary = summary


def note(summary: str) -> Content:
    """The content of a message that inbox words itself."""
    return Content(values.clipped(summary, MAX_SUMMARY_BYTES))


def gather(context: Context, given: ContentArguments, fallback: str | None = None) -> Content:
    """Reads and checks it all before any lock is taken. Without `fallback`, a summary or body is needed."""
    if not CONTENT_ARGUMENTS.issuperset(given):
        raise TypeError(f"unexpected keyword argument {min(given.keys() - CONTENT_ARGUMENTS)!r}")
    content = Content("")
    if (summary := given.get("summary")) is not None:
        content.summary = values.text(summary, "--summary", too_long="Put the detail in --body.")
    if (key := given.get("idempotency_key")) is not None:
        content.idempotency_key = values.label(key, "--idempotency-key")
    if given.keys() - {"summary", "idempotency_key"}:
        _gather_rest(context, given, content)
    if not content.summary.strip():
        first_line = content.body.lstrip()[: _DERIVED_SUMMARY_BYTES + 1].splitlines()[:1]
        if first_line:
            content.summary = values.clipped(first_line[0].rstrip(), _DERIVED_SUMMARY_BYTES)
            content.summary_is_derived = True
        elif fallback is not None:
            content.summary = fallback
        else:
            raise InvalidInput("the message has no summary", 'Say it in one line: --summary "..."')
    return content


def _gather_rest(context: Context, given: ContentArguments, content: Content) -> None:
    body, body_file = given.get("body"), given.get("body_file")
    values.at_most_one({"--body": body, "--body-file": body_file})
    if body_file is not None:
        from inbox._input.files import read_text

        body = read_text(context, body_file, "--body-file", MAX_BODY_BYTES, given.get("encoding"))
    if body is not None:
        content.body = values.text(body, "the body", MAX_BODY_BYTES, "Attach it with --artifact instead.")
    if any(given.get(name) is not None for name in ("payload", "payload_json", "payload_file")):
        from inbox._input.payloads import gather_payload

        content.payload = gather_payload(context, given)
    if given.get("artifact") is not None or given.get("artifact_kind"):
        from inbox._input.files import gather_attachments

        content.attachments = gather_attachments(context, given.get("artifact"), given.get("artifact_kind"))
