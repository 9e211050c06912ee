"""Agents' text as HTML that can neither run nor load anything, and that keeps paths and commands whole."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from inbox._board import terminal
from inbox._text.safe import block, line

# It ends before any punctuation that closes the sentence around it.
_ADDRESS = re.compile(r"""(https?://(?:[^\s<>"'`()\\]|\([^\s<>"'`()\\]*\))+(?<![.,;:!?\]*]))""")
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)")
_BARE_BAR = re.compile(r"(?<!\\)\|")
# A table's short rows are filled up, so a small text could make a huge page.
_MOST_CELLS = 20_000


def is_outside_link(url: str) -> bool:
    """Anything else stays the text it was: a script, a file, or a path that would mean the board."""
    return bool(re.match(r"https?://|mailto:", url, re.IGNORECASE))


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_outside_link(url)


# Off: the rules that make text vanish, such as "[WARNING]: address" or the backslash in "dir\*.txt".
_PROSE, _BODY = (
    _Markdown("commonmark", {"html": False, "breaks": True})
    .enable(rules)
    .disable(["reference", "escape", "entity"])
    for rules in (["strikethrough"], ["strikethrough", "table"])
)
_SUMMARY = MarkdownIt("zero").enable("backticks")


@lru_cache(maxsize=512)
def body(text: str) -> Markup:
    rows = block(_COLOURS.sub("", text), indent="").split("\n")
    is_small = len(rows) * max(row.count("|") for row in rows) <= _MOST_CELLS
    tokens = _with_whole_tables(rows) if is_small else _PROSE.parse("\n".join(rows))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own
        # The content security policy forbids style attributes.
        if alignment := token.attrs.pop("style", None):
            token.attrSet("class", str(alignment).replace("text-align:", "align-"))
        if token.children:
            token.children = list(_with_links(_without_false_emphasis(token.children)))
    return Markup(_BODY.renderer.render(tokens, _BODY.options, {}))


def _with_whole_tables(rows: list[str]) -> list[Token]:
    """Tables drop surplus cells, so a bar in code ends no cell, and a ragged table stays text."""
    text = "\n".join(rows)
    tokens = _BODY.parse(text)
    tables = [token.map for token in tokens if token.type == "table_open" and token.map]
    for start, end in tables:
        rows[start:end] = [_CODE_SPAN.sub(_with_bars_escaped, row) for row in rows[start:end]]
        cells = [
            len(_BARE_BAR.split(row.strip("> \t").removeprefix("|").removesuffix("|")))
            for row in rows[start:end]
        ]
        if max(cells) > cells[1]:
            return _PROSE.parse(text)
    return _BODY.parse("\n".join(rows)) if tables else tokens


def _with_bars_escaped(code: re.Match[str]) -> str:
    return _BARE_BAR.sub(r"\\|", code[0])


def output(text: str) -> Markup:
    """Return a program's output with every sign and space, its colours, and links of its addresses."""
    anchor = Markup('<a href="{0}" rel="noopener noreferrer" target="_blank">{0}</a>')
    html = []
    for classes, pieces in groupby(terminal.styled(text), key=lambda piece: piece[1]):
        words = "".join(piece for piece, _ in pieces)
        parts = _ADDRESS.split(block(f"{words}.", indent="")[:-1])  # `block` drops line breaks at the end
        linked = Markup().join(anchor.format(each) if at % 2 else each for at, each in enumerate(parts))
        html.append(Markup('<span class="%s">%s</span>') % (classes, linked) if classes else linked)
    return Markup().join(html)


def printed(text: str) -> Markup:
    return Markup('<pre class="printed">\n%s</pre>') % output(text.rstrip("\r\n"))


def summary(text: str) -> Markup:
    """Render plain text in which only code spans and addresses stand out."""
    (inline,) = _SUMMARY.parseInline("\n".join(map(line, _COLOURS.sub("", text).splitlines())))
    inline.children = list(_with_links(inline.children or []))
    return Markup(_SUMMARY.renderer.render([inline], _SUMMARY.options, {}))


def highlighted(text: str, search: str) -> Markup:
    """Return plain text with the words of `search` marked."""
    text, words = _COLOURS.sub("", text), "|".join(map(re.escape, search.split()))
    pieces = re.split(f"({words})", line(text), flags=re.IGNORECASE) if words else [line(text)]
    return Markup().join(
        Markup("<mark>%s</mark>") % each if at % 2 else each for at, each in enumerate(pieces)
    )


def _without_false_emphasis(tokens: list[Token]) -> list[Token]:
    """Keep emphasis only for stars around whole words, so that __main__.py and build/*.o dist/*.o survive."""
    tokens = [token for token in tokens if token.type != "text" or token.content]
    opened: list[int] = []
    for at, token in enumerate(tokens):
        if token.type in ("em_open", "strong_open"):
            opened.append(at)
        elif token.type in ("em_close", "strong_close"):
            start = opened.pop()
            before = tokens[start - 1].content[-1:] if start and tokens[start - 1].type == "text" else ""
            after = "".join(each.content[:2] for each in tokens[at + 1 : at + 2] if each.type == "text")
            in_word = re.match(r"[!-~](?<![(\[\"'])", before) or re.match(r"\.?[A-Za-z0-9_/]", after)
            if "_" in token.markup or in_word:
                for each in (tokens[start], token):
                    each.type, each.content = "text", each.markup
    joined: list[Token] = []
    for token in tokens:
        if joined and token.type == joined[-1].type == "text":
            joined[-1].content += token.content
        else:
            joined.append(token)
    return joined


def _with_links(tokens: list[Token]) -> Iterator[Token]:
    """Make links of bare addresses and of images, and have every link open apart from the board."""
    in_link = False
    for token in tokens:
        if token.type == "image":
            label = f"[image: {token.content or token.attrs['src']}]"
            yield from [_text(label)] if in_link else _link(str(token.attrs["src"]), label)
        elif token.type == "text" and not in_link:
            for at, piece in enumerate(_ADDRESS.split(token.content)):
                yield from _link(piece, piece) if at % 2 else [_text(piece)]
        else:
            in_link = token.type == "link_open" or (in_link and token.type != "link_close")
            yield _link_start(str(token.attrs["href"])) if token.type == "link_open" else token


def _text(content: str) -> Token:
    return Token("text", "", 0, content=content)


def _link_start(url: str) -> Token:
    attributes = {"href": url, "rel": "noopener noreferrer", "target": "_blank", "title": url}
    return Token("link_open", "a", 1, attrs={**attributes})


def _link(url: str, label: str) -> list[Token]:
    return [_link_start(url), _text(label), Token("link_close", "a", -1)]
