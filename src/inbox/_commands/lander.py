"""The commands that land code."""

from __future__ import annotations

from inbox._commands import Command

COMMANDS: list[Command] = []
