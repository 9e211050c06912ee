"""`inbox pause` and `inbox resume`."""

from __future__ import annotations

from inbox._cli.call import Call
from inbox._text.safe import line
from inbox._wording import shell_word


def pause(call: Call) -> None:
    result = call.inbox.pause(**call.keywords())
    text = (
        f"paused {', '.join(result.pools)}: started work goes on, and nothing more is claimed "
        f"until: inbox resume --pool {shell_word(','.join(result.pools))}"
    )
    call.report(result.to_dict(), line(text), result.warnings)


def resume(call: Call) -> None:
    result = call.inbox.resume(**call.keywords())
    lines = [
        f"resumed {name}" if name in result.changed else f"{name} was not paused" for name in result.pools
    ]
    call.report(result.to_dict(), "\n".join(map(line, lines)), result.warnings)
