"""Takes secrets out of a text that is about to be stored or shown."""

from __future__ import annotations

from collections.abc import Mapping


def hidden(text: str, hide: Mapping[str, str]) -> str:
    """`hide` gives each secret, longest first, with what stands for it."""
    for secret, instead in hide.items():
        text = text.replace(secret, instead)
    return text
