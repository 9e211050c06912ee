"""An inbox from before schema 3 does not say which bodies are a program's output."""

import io
import json

from inbox._api.session import Session
from support import Team
from support.upkeep import exported, imported, records


def test_what_a_runners_plain_command_wrote_is_marked(db, tmp_path):
    with Team(old := str(tmp_path / "old.db")) as team:
        runner = Session(team.a)

        def attempt(preset=None):
            claim = runner.claim(thread := team.sent(body="task"))
            runner.begin_attempt(thread, lease_token=claim.lease.lease_token, preset=preset)
            return {"thread": thread, "lease_token": claim.lease.lease_token}

        runner.conclude(**attempt(), body="output")
        runner.fail(**attempt("claude"), body="stderr")
        runner.conclude(**attempt("claude"), body="an agent's words")
        team.a.done(**(held := attempt()), body="the command's own words")
        runner.conclude(**held)
        team.a.done(team.held(), body="by hand")
    header, *rest = records(exported(old).decode())
    lines = (json.dumps(each) + "\n" for each in ({**header, "version": 2}, *rest))
    imported(db, io.BytesIO("".join(lines).encode()))
    with Team(db) as team:
        marked = team.sql("SELECT body FROM messages WHERE printed = 1 ORDER BY event_id")
    assert [row["body"] for row in marked] == ["output", "stderr"]
