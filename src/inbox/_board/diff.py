"""A thread's changes as highlighted lines, cut so that no file hides the others.

unidiff cannot read these patches: it refuses one that was cut short, and a file whose name holds " b/".
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from markupsafe import Markup
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype

from inbox._api.records import Conversation
from inbox._api.session import Session
from inbox._board.advice import for_board, sentence
from inbox._gate.conventions import Conventions, is_setting
from inbox._git.command import GitFailed
from inbox._git.diff import CUT_MARK, fair_share, own_diff
from inbox._git.repository import Repository
from inbox._text.safe import line

LINES_ON_A_PAGE = 3000
_MOST_FILES = 1000
_GENERATED = re.compile(
    r'(?:[.-]lock(?:\.json|\.yaml|\.hcl|file)?|/go\.sum|shrinkwrap\.json|\.min\.(?:js|css))"?$'
)
_LONGEST_LINE, _LONGEST_HIGHLIGHTED = 1000, 200
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_KINDS = {"+": "added", "-": "removed", " ": "same"}
_STYLES = (
    (Comment, "comment"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
    *((kind, "name") for kind in (Name.Function, Name.Class, Name.Tag, Name.Decorator)),
)
# By the start of a line in a file's header.
_NOTES = {
    "new file": "new",
    "new file mode 120000": "link",
    "deleted file": "deleted",
    "rename from": "renamed",
    "old mode": "mode changed",
    "Binary files": "binary",
}


@dataclass
class Line:
    kind: str
    number: int | str
    html: Markup | str


@dataclass
class File:
    """`left_out` counts the lines after `lines`. The counts of a file that `is_huge` are not its whole."""

    name: str
    notes: list[str]
    added: int
    removed: int
    lines: list[Line]
    left_out: int
    is_huge: bool


@dataclass
class Diff:
    files: list[File] = field(default_factory=list)
    is_cut: bool = False
    problem: str = ""
    files_left_out: int = 0


def lines_on_a_card(cards: int) -> int:
    """Many reviews on one page share its room."""
    return max(60, min(400, 1200 // max(cards, 1)))


def read_diff(
    inbox: Session, conversation: Conversation, most_lines: int, since_review: bool = False
) -> Diff:
    """Ask the git checkout in which the board was started."""
    thread = conversation.thread
    if thread.round and not thread.commit:
        return Diff(problem="No commit was handed in, so there is no diff.")
    try:
        Repository()
    except GitFailed:
        return Diff(
            problem="This board has no git checkout, so it shows no diff. Start it in the repository."
        )
    own = inbox.own_commits(thread.thread_id)
    try:
        found = own_diff(".", own, since_review=since_review)
    except GitFailed as error:
        return Diff(problem=f"{sentence(error.message)} {for_board(error.hint)}")
    patches = f"\n{found.diff}".removesuffix("\n").split("\ndiff --git ")[1:]
    # Tests lead if they are what the review is about. What a tool wrote gets the room that the rest leaves.
    tests_lead = any(each.kind == "tests_changed" for each in conversation.findings)
    tests, source, made = groups = list[str](), list[str](), list[str]()
    for patch in patches:
        (made if _is_generated(patch) else tests if tests_lead and _is_test(patch) else source).append(patch)
    files: list[File] = []
    for group in groups:
        named = group[: min(most_lines, _MOST_FILES) - len(files)]
        share = fair_share(list(map(_length, named)), most_lines - sum(len(each.lines) for each in files))
        files += map(_file, named, share)
    is_cut = found.is_cut or len(files) < len(patches) or any(each.left_out for each in files)
    nothing = "Nothing has changed since the last review." if since_review else "The commit changes nothing."
    return Diff(files, is_cut, "" if files else nothing, len(patches) - len(files))


def _is_generated(patch: str) -> bool:
    return bool(_GENERATED.search(patch.partition("\n")[0]))


def _is_test(patch: str) -> bool:
    paths = _name(patch.partition("\n@@ ")[0]).split(" → ")
    return any(Conventions(None).is_test(each.strip('"')) or is_setting(each.strip('"')) for each in paths)


def _name(head: str) -> str:
    names, *facts = head.split("\n")
    # "a/NAME b/NAME" cannot be split at a space, since a name may have one.
    moved = [each.split(" ", 2)[2] for each in facts if each.startswith("rename ")]
    return " → ".join(moved) or names[len(names) // 2 + 1 :].replace("b/", "", 1)


def _length(patch: str) -> int:
    _, start, rest = patch.partition("\n@@ ")
    return (start + rest).count("\n")


def _file(patch: str, most_lines: int) -> File:
    head, start, rest = patch.partition("\n@@ ")
    hunks = (start + rest)[1:]
    name, facts = _name(head), head.split("\n")[1:]
    shown = hunks.split("\n", most_lines)[:most_lines] if hunks else []
    notes = [note for sign, note in _NOTES.items() if any(each.startswith(sign) for each in facts)]
    return File(
        name=name,
        notes=[*notes, "CRLF line ends"] if "\r\n" in f"{hunks}\n" else notes,
        added=hunks.count("\n+"),
        removed=hunks.count("\n-"),
        lines=list(_numbered(shown, name.rpartition("/")[2])),
        left_out=_length(patch) - len(shown),
        is_huge=patch.endswith(f"\n{CUT_MARK}"),
    )


def _numbered(rows: list[str], file_name: str) -> Iterator[Line]:
    old = new = 0
    for row in rows:
        sign, text = row[:1], row[1:].removesuffix("\r")
        if sign in _KINDS:
            html = sign + _highlighted(text[:_LONGEST_LINE], file_name)
            if len(text) > _LONGEST_LINE:
                html += Markup(' <span class="tag">%s more characters</span>') % (len(text) - _LONGEST_LINE)
            yield Line(_KINDS[sign], old if sign == "-" else new, html)
            old, new = old + (sign != "+"), new + (sign != "-")
        else:
            if hunk := _HUNK.match(row):
                old, new = int(hunk[1]), int(hunk[2])
            yield Line("hunk", "", row)


def _highlighted(text: str, file_name: str) -> Markup:
    """Each line stands alone: a hunk may begin inside a string, and all after it would be taken for one."""
    text = "\t".join(map(line, text.split("\t")))
    if len(text) > _LONGEST_HIGHLIGHTED:
        return Markup.escape(text)
    pieces = [
        (
            next((style for parent, style in _STYLES if is_token_subtype(kind, parent)), None),
            piece.replace("\n", ""),
        )
        for kind, piece in _lexer(file_name).get_tokens(text)
    ]
    # A reviewer must see the very text, and some lexers drop what they do not understand.
    if "".join(piece for _, piece in pieces) != text:
        return Markup.escape(text)
    styled = Markup('<span class="t-%s">%s</span>')
    return Markup().join(styled % (style, piece) if style else piece for style, piece in pieces)


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Lexer:
    return (find_lexer_class_for_filename(file_name) or TextLexer)()
