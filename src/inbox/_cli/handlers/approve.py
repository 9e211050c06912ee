"""`inbox approve`, which may bring a plan to take the place of the one under review."""

from __future__ import annotations

from inbox._cli.call import Call
from inbox._commands import find
from inbox._commands.environment import run_method
from inbox._input import values


def approve(call: Call) -> None:
    session, keywords, command = call.session(), call.keywords(), find("approve")
    assert command is not None
    if (file := call.arguments.get("plan")) is not None:
        from inbox._input.plan_split import read_split

        values.at_most_one(
            {"plan": file, **{each: keywords.get(each) for each in ("payload_json", "payload_file")}}
        )
        source = call._stdin("--plan") if file == "-" else file
        keywords["payload"], warnings = read_split(session._backend.caller, source, keywords.get("encoding"))
        call.warn(warnings)
    call.answer(run_method(session, command, keywords))
