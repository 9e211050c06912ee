"""The coding agents that `inbox work --with` can run. To add one, write its file and list it here."""

from inbox._crew.presets.base import Preset, Request
from inbox._crew.presets.claude import Claude
from inbox._crew.presets.codex import Codex
from inbox._crew.presets.gemini import Gemini
from inbox._crew.presets.opencode import OpenCode

__all__ = ["PRESETS", "Preset", "Request"]

PRESETS: dict[str, type[Preset]] = {each.name: each for each in (Claude, Codex, Gemini, OpenCode)}
