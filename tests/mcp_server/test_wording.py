"""One piece of advice names flags in the shell, and tools and arguments in MCP."""

import pytest

from inbox import InvalidInput
from inbox._mcp.wording import for_tools
from inbox._wording import TEXT, command, option, worded


@pytest.mark.parametrize(
    ("advice", "shell", "tools"),
    [
        (
            command("claim", pool=["a b", "c"], wait=True),
            "inbox claim --pool 'a b',c --wait",
            'claim(pool=["a b", "c"], wait=true)',
        ),
        (
            command("reply", thread="thr_1", summary=TEXT),
            'inbox reply --thread thr_1 --summary "..."',
            'reply(thread="thr_1", summary="...")',
        ),
        (command("wait-reply", after_event=0), "inbox wait-reply --after-event 0", "read(wait=true)"),
        (command("doctor"), "inbox doctor", "`inbox doctor` (in a shell)"),
        (f"Pass {option('to', 'AGENT')}.", "Pass --to AGENT.", "Pass to."),
        ("run: inbox done --force", "run: inbox done --force", "run: inbox done --force"),
    ],
)
def test_each_front_end_words_it(advice, shell, tools):
    assert (worded(advice), for_tools(worded(advice))) == (shell, tools)


def test_an_error_carries_its_next_step_as_data():
    error = InvalidInput("no", f"Try: {command('show', thread='thr_1', last=1)}")
    assert error.to_dict()["next"] == [{"command": "show", "arguments": {"thread": "thr_1", "last": 1}}]
