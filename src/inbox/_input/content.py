"""What a message carries, gathered from the content flags that every writing command shares."""

from __future__ import annotations

from inbox._errors import InvalidInput
from inbox._input import values
from inbox._model import MAX_BODY_BYTES, MAX_PAYLOAD_BYTES, MAX_SUMMARY_BYTES, Checkout, Git
from inbox._wording import TEXT, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Protocol, TypedDict

    from inbox._input.caller import Caller
    from inbox._input.values import File
    from inbox._model import Artifact, Changes

    class Attachable(Protocol):
        kind: str
        path: str
        size: int | None
        sha256: str | None

        def content(self) -> bytes: ...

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

    # No rule sees these two: the caller's side turns them into the caller's name and the summary.
    class SenderArguments(ContentArguments, total=False):
        from_agent: str | None

    class ReasonArguments(ContentArguments, total=False):
        reason: str | None


_FILE_ARGUMENTS = frozenset(("body_file", "payload_file", "artifact", "artifact_kind", "encoding"))
# What a rule gets, once the caller's side has read the files and the checkout.
_CONTENT_ARGUMENTS = frozenset(
    ("summary", "body", "payload", "payload_json", "attachments", "checkout", "printed", "idempotency_key")
)
_DERIVED_SUMMARY_BYTES = 500


class Content:
    body = ""
    payload = "{}"  # as JSON text
    attachments: Sequence[Attachable] = ()
    idempotency_key: str | None = None
    git: Git | None = None
    changes: Changes | None = None
    summary_is_derived = False
    is_printed = False

    def __init__(self, summary: str) -> None:
        self.summary = summary


class StoredAttachment:
    """An artifact that the inbox already holds, to be attached to another message."""

    def __init__(self, artifact: Artifact) -> None:
        self.kind, self.path = artifact.kind, artifact.path
        self.size, self.sha256 = artifact.size, artifact.sha256

    def content(self) -> bytes:
        raise LookupError(f"the bytes of {self.path} are no longer stored")


def note(summary: str) -> Content:
    """The content of a message that inbox words itself."""
    return Content(values.clipped(summary, MAX_SUMMARY_BYTES))


def with_files_read(caller: Caller, keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords with each file replaced by what it holds. This runs on the caller's side."""
    if _FILE_ARGUMENTS.isdisjoint(keywords):
        return keywords
    from inbox._input import files

    read = {name: value for name, value in keywords.items() if name not in _FILE_ARGUMENTS}
    given, encoding = keywords.get, keywords.get("encoding")
    values.at_most_one({name: given(name) for name in ("body", "body_file")})
    values.at_most_one({name: given(name) for name in ("payload", "payload_json", "payload_file")})
    if (file := given("body_file")) is not None:
        read["body"] = files.read_text(caller, file, "body_file", MAX_BODY_BYTES, encoding)
    if (file := given("payload_file")) is not None:
        read["payload_json"] = files.read_text(caller, file, "payload_file", MAX_PAYLOAD_BYTES, encoding)
    if given("artifact") is not None or given("artifact_kind"):
        read["attachments"] = files.gather_attachments(caller, given("artifact"), given("artifact_kind"))
    return read


def gather(given: Mapping[str, Any], fallback: str | None = None) -> Content:
    """Checks it all before any lock is taken. Without `fallback`, a summary or a body is needed."""
    if not _CONTENT_ARGUMENTS.issuperset(given):
        raise TypeError(f"unexpected keyword argument {min(given.keys() - _CONTENT_ARGUMENTS)!r}")
    content = Content("")
    if (summary := given.get("summary")) is not None:
        content.summary = values.text(summary, "summary", rest_goes_in="body")
    if (key := given.get("idempotency_key")) is not None:
        content.idempotency_key = values.label(key, "idempotency_key")
    if (body := given.get("body")) is not None:
        content.body = values.text(body, "the body", MAX_BODY_BYTES, rest_goes_in="artifact")
    if given.get("payload") is not None or given.get("payload_json") is not None:
        from inbox._input.payloads import gather_payload

        content.payload = gather_payload(given)
    content.attachments, content.is_printed = given.get("attachments", ()), bool(given.get("printed"))
    if not content.summary.strip():
        first_line = content.body.lstrip()[: _DERIVED_SUMMARY_BYTES + 1].splitlines()[:1]
        if first_line:
            content.summary = values.clipped(first_line[0].rstrip(), _DERIVED_SUMMARY_BYTES)
            content.summary_is_derived = True
        elif fallback is not None:
            content.summary = fallback
        else:
            raise InvalidInput("the message has no summary", f"Say it in one line: {option('summary', TEXT)}")
    return content


def checkout_of(given: Mapping[str, Any]) -> Checkout:
    """The caller's checkout. Its commit ends up in git's arguments, so anything but an id is dropped."""
    checkout: Checkout = given.get("checkout") or Checkout(git=None, changes=None)
    if checkout.git and checkout.git.commit and not values.is_commit(checkout.git.commit):
        return Checkout(git=Git(branch=checkout.git.branch, commit=None), changes=None)
    if checkout.changes and not all(map(values.is_commit, checkout.changes.starts)):
        raise InvalidInput("the checkout's changes do not start from a commit", "Send a full commit id.")
    return checkout
