"""The message of a task's commit, and the seal by which the gate knows a commit of its own."""

from __future__ import annotations

import hashlib
import os
import re
import textwrap
from dataclasses import dataclass

from inbox._exec.output import storable
from inbox._gate.objects import Objects
from inbox._git.repository import commit_message
from inbox._text.safe import block, line
from inbox._text.screen import as_shown

_SUBJECT_BYTES = 1000
_BODY_CHARACTERS = 4000
# Hooks may add to it.
_MESSAGE_CHARACTERS = 20_000
_WIDTH = 72
_SEAL = "inbox-gate"
_OUR_TRAILER = re.compile(r"\binbox-(?=[\w-]{1,40}\s*:)", re.IGNORECASE)
# An agent's account cannot sign for anybody, or keep CI from running.
_ATTESTATION = re.compile(r"^[\w-]+-by(?=\s*:)|^skip-checks(?=:)", re.IGNORECASE | re.MULTILINE)
_SKIP_CI = re.compile(r"\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", re.IGNORECASE)
# To git, these begin a comment or a patch.
_NOT_PROSE = re.compile(r"^(?=#|---|diff -|Index: )", re.MULTILINE)


def compose(subject: str, account: str) -> str:
    account = as_shown(account[: 4 * _BODY_CHARACTERS])
    lines = block(storable(account.strip()[:_BODY_CHARACTERS]), indent="").split("\n")
    body = "\n".join(textwrap.fill(each, _WIDTH - 1, break_on_hyphens=False) for each in lines)
    cut = "\n..." if len(account.strip()) > _BODY_CHARACTERS else ""
    title = line(" ".join(storable(subject).split()), _SUBJECT_BYTES) or "Untitled"
    # A long subject goes on in the body, and an agent may have written that too.
    title, _, body = commit_message(title, body + cut).partition("\n")
    body = _ATTESTATION.sub(lambda found: found[0].replace("-", " "), _NOT_PROSE.sub(" ", body))
    return tidy(f"{title}\n{body}")


def tidy(message: str) -> str:
    """Bounded, safe to print, and with nothing that could pass for one of the lander's trailers."""
    text = block(storable(message.strip()[:_MESSAGE_CHARACTERS]), indent="")
    title, _, body = _SKIP_CI.sub(r"(\1)", text).partition("\n")
    # A subject such as "inbox-cli: add a flag" is not where git looks for trailers.
    title = _OUR_TRAILER.sub(lambda found: "Inbox " if found[0][0] == "I" else found[0], title)
    body = _OUR_TRAILER.sub(lambda found: f"{found[0][:-1]} ", body)
    text = "\n".join(each.rstrip() for each in f"{title}\n{body}".split("\n"))
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


@dataclass(frozen=True)
class Draft:
    """What a commit will hold. `is_final` once the message hooks have had their say."""

    tree: str
    message: str
    is_final: bool = False


def sealed_draft(objects: Objects, commit: str, base: str, subject: str) -> Draft | None:
    """The commit's content, if the gate made it for this base and subject, and nobody has amended it."""
    headers, message = _parsed(objects, commit)
    drafts = (Draft(headers["tree"], message, each) for each in (False, True))
    is_on_base = headers.get("parent") == base
    return next((each for each in drafts if is_on_base and headers.get(_SEAL) == _seal(each, subject)), None)


def seal(objects: Objects, draft: Draft, base: str, subject: str, who: tuple[str, str], work: str) -> str:
    """Commit the draft, unsigned. It has the date of the `work`, so that one offer gives one commit."""
    date = re.search(r"> (\d{1,11} [+-]\d{4})$", _parsed(objects, work)[0].get("committer", ""))
    author, committer = (f"{each} {date[1] if date else '0 +0000'}" for each in who)
    headers = f"tree {draft.tree}\nparent {base}\nauthor {author}\ncommitter {committer}\n"
    return objects.write(f"{headers}{_SEAL} {_seal(draft, subject)}\n\n{draft.message}", "commit")


def _seal(draft: Draft, subject: str) -> str:
    text = "\0".join([draft.tree, draft.message, str(draft.is_final), subject])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _parsed(objects: Objects, commit: str) -> tuple[dict[str, str], str]:
    headers, _, message = os.fsdecode(objects.read(commit)).partition("\n\n")
    return dict(each.partition(" ")[::2] for each in headers.split("\n")), message
