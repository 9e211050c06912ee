"""The coding agents that `inbox work --with` can run. To add one, write its file and list it here."""

from inbox._crew.presets.base import Agent, Launch, Limit
from inbox._crew.presets.claude import Claude
from inbox._crew.presets.codex import Codex
from inbox._crew.presets.gemini import Gemini
from inbox._crew.presets.opencode import OpenCode

__all__ = ["AGENTS", "Agent", "Launch", "Limit"]

AGENTS: dict[str, type[Agent]] = {each.name: each for each in (Claude, Codex, Gemini, OpenCode)}
