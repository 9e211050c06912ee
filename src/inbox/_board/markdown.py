"""Agents' text as HTML that can neither run nor load anything."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from inbox._text.safe import block, line


def is_outside_link(url: str) -> bool:
    """Anything else stays the text it was: a script, a file, or a path that would mean the board."""
    return bool(re.match(r"https?://|mailto:", url, re.IGNORECASE))


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_outside_link(url)


_BODY = _Markdown("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
# A summary is plain text, where __init__.py must not turn bold.
_SUMMARY = MarkdownIt("zero").enable("backticks")


@lru_cache(maxsize=512)
def body(text: str) -> Markup:
    tokens = _BODY.parse(block(text, indent=""))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"  # below the page's own
        # The content security policy forbids style attributes.
        if alignment := token.attrs.pop("style", None):
            token.attrSet("class", str(alignment).replace("text-align:", "align-"))
        if token.children:
            token.children = list(_without_images(token.children))
            for child in token.children:
                if child.type == "link_open":
                    child.attrs.update(rel="noopener noreferrer", target="_blank", title=child.attrs["href"])
    return Markup(_BODY.renderer.render(tokens, _BODY.options, {}))


def summary(text: str) -> Markup:
    return Markup(_SUMMARY.renderInline("\n".join(map(line, text.splitlines()))))


def highlighted(text: str, search: str) -> Markup:
    """Plain text with the words of `search` marked."""
    words = "|".join(map(re.escape, search.split()))
    pieces = re.split(f"({words})", line(text), flags=re.IGNORECASE) if words else [line(text)]
    return Markup().join(
        Markup("<mark>%s</mark>") % each if at % 2 else each for at, each in enumerate(pieces)
    )


def _without_images(tokens: list[Token]) -> Iterator[Token]:
    """An image becomes a link to it."""
    in_link = False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type != "image":
            yield token
            continue
        label = Token("text", "", 0, content=f"[image: {token.content or token.attrs['src']}]")
        if in_link:
            yield label
        else:
            yield Token("link_open", "a", 1, attrs={"href": token.attrs["src"]})
            yield from (label, Token("link_close", "a", -1))
