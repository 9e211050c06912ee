"""The coding agents that `inbox work --with` can run. To add one, write its file and list it here."""

from inbox._runner.agents.base import Agent, Launch, Limit
from inbox._runner.agents.claude import Claude
from inbox._runner.agents.codex import Codex
from inbox._runner.agents.gemini import Gemini
from inbox._runner.agents.opencode import OpenCode

__all__ = ["AGENTS", "Agent", "Launch", "Limit"]

AGENTS: dict[str, type[Agent]] = {each.name: each for each in (Claude, Codex, Gemini, OpenCode)}
