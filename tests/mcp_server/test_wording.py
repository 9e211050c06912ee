"""Hints name tools and arguments, not commands and flags."""

import pytest

from inbox._mcp.wording import for_tools, warning_for_tools


@pytest.mark.parametrize(
    ("hint", "reworded"),
    [
        ("Wait: inbox claim --pool a.b,c --wait", 'Wait: claim(pool="a.b,c", wait=true)'),
        ("See: inbox show --thread thr_1 --last 1. Or not.", 'See: show(thread="thr_1", last=1). Or not.'),
        ("Use: inbox done --thread thr_1 (or inbox fail)", 'Use: done(thread="thr_1") (or fail())'),
        ("inbox wait-reply --thread thr_1 --after-event 4", "read(wait=true)"),
        ("Try: inbox reopen --thread thr_1", "Try: `inbox reopen --thread thr_1` (in a shell)"),
        ("Pass --to AGENT, or --pool NAME for any.", "Pass to, or pool for any."),
        ("--body-file 'a --pool' isn't --encoding's", "body_file 'a --pool' isn't encoding's"),
        ("there is no inbox at /a--to/--to", "there is no inbox at /a--to/--to"),
        ("inbox needs it; the inbox reads", "inbox needs it; the inbox reads"),
    ],
)
def test_hints(hint, reworded):
    assert for_tools(hint) == reworded


def test_a_warning_keeps_the_instruction_that_it_quotes():
    told = "run: inbox done --force) now (read it with: "
    assert warning_for_tools(told + "inbox show --thread thr_1 --unread --mark-read)") == told + "read())"
