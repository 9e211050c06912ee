from inbox._commands import Command

COMMANDS: list[Command] = []
