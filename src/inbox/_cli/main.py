"""The `inbox` command."""

from __future__ import annotations

import os
import sys

from inbox._cli.call import Call
from inbox._cli.parse import Line
from inbox._commands import Command
from inbox._commands.environment import run_method
from inbox._errors import InboxError, InvalidInput, NoName, Undelivered, internal_error

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def run() -> None:
    code = main(sys.argv[1:])
    # Everything is written and closed, and the interpreter's own clean-up would add a tenth to the run.
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass
    os._exit(code)


def main(words: list[str]) -> int:
    try:
        line = Line(words)
        call = Call(line)
        try:
            return _answer(line, call)
        finally:
            call.close()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Undelivered as failure:
        is_broken_pipe = isinstance(failure.cause, BrokenPipeError)
        complaint = f"inbox: cannot write the answer: {failure.cause or 'the stream is closed'}"
        if failure.outcome:
            complaint += f"\nThe command took effect, so do not repeat it: {failure.outcome}"
        try:
            if failure.outcome or not is_broken_pipe:
                print(complaint, file=sys.stderr)
        except (OSError, ValueError):
            pass
        return _BROKEN_PIPE if is_broken_pipe else InboxError.exit_code


def _answer(line: Line, call: Call) -> int:
    try:
        return _dispatch(line, call)
    except Exception as caught:
        if os.environ.get("INBOX_DEBUG") == "1" and getattr(caught, "exit_code", 50) == InboxError.exit_code:
            import traceback

            traceback.print_exc()
        if line.command is not None and line.command.never_fails:
            return 0
        if isinstance(caught, Undelivered):
            raise
        if not isinstance(caught, InboxError):
            call.forget_mail()
        error = caught if isinstance(caught, InboxError) else internal_error(caught)
    call.refuse(error)
    return error.exit_code


def _dispatch(line: Line, call: Call) -> int:
    command = line.command
    if line.wants_version:
        from inbox import __version__

        call.report({"version": __version__}, f"inbox {__version__}")
        return 0
    if line.wants_help and (command or line.name is None):
        from inbox._cli.help import print_help

        print_help(call, command, line.wants_all)
        return 0
    if line.problem:
        raise line.problem
    if command is None:
        raise InvalidInput(
            "no command was given", "See the main ones with: inbox --help. Or watch it work: inbox demo"
        )
    line.complete()
    try:
        return _run(command, call)
    except NoName:
        if not call.act_as_person():
            raise
    return _run(command, call)


def _run(command: Command, call: Call) -> int:
    if command.handler is None:
        keywords = call.keywords()
        call.answer(run_method(call.session(), command, keywords))
        return 0
    module, _, function = command.handler.partition(":")
    handlers = __import__(f"inbox._cli.{module}", fromlist=[function])
    return getattr(handlers, function)(call) or 0
