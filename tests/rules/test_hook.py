"""The hook's rules on every back end. tests/harness has the hook itself."""

import json

from inbox._api.session import Session


def test_mail_is_read_only_once_the_holders_session_has_shown_it(clock, team):
    thread = team.held()
    hook = Session(team.a)
    hook.hook_report("own", main="own")
    team.leader.send(thread=thread, summary="Keep the ledger")
    found = hook.hook_look("own", main="own", at_stop=True)
    assert (found.is_pressing, found.unfinished) == (True, [thread])
    shown = [each.message_id for each in found.mail.messages]
    assert hook.hook_wait("own").thread_id == thread

    other = hook.hook_look("other", main="other", with_mail=True, at_stop=True)
    assert (other.is_pressing, other.held_elsewhere, len(other.mail.messages)) == (False, [thread], 1)
    hook.hook_report("other", main="other", shown=shown)
    assert hook.hook_look("own", main="own", shown=shown, with_mail=True).still_unread == shown

    before = team.thread(thread).lease.expires_at
    clock.advance(5)
    hook.hook_report("own", main="own", shown=shown)
    assert team.a.status().unread == 0
    assert team.thread(thread).lease.expires_at > before


def test_the_command_delivers_mail(team, cli, tmp_path):
    team.sent()
    event = json.dumps({"hook_event_name": "PostToolUse"}).encode()
    answer = cli.text("hook", "--agent", "worker-a", stdin=event, env={"TMPDIR": str(tmp_path)})
    assert "A task" in answer.json["hookSpecificOutput"]["additionalContext"]
