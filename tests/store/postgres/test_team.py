"""Whole teams, as real processes."""

import os

from support import INBOX, InProcess, Team, until_asleep
from support.postgres import PASSWORD

PLAN = """
run: report
tasks:
  - {key: draft, pool: writers, subject: Draft it}
  - {key: check, pool: checkers, subject: Check it, depends_on: [draft]}
"""
WRITER = """
set -e
cat > brief.md
inbox ask --summary "Which colour?" > answer.txt
grep -o Blue answer.txt > colour.txt
inbox done --summary Drafted --artifact colour.txt
"""
CHECKER = """
set -e
cat > brief.md
inbox artifact "$(grep -o 'art_[a-z0-9]*' brief.md | head -1)" --output fetched.txt > /dev/null
echo "It says $(cat fetched.txt)"
"""


def test_a_leader_and_two_runners_finish_a_plan_across_a_restart(login, cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.path.dirname(INBOX)}{os.pathsep}{os.environ['PATH']}")
    db, folders = login(), [tmp_path / name for name in ("leader", "writer", "checker")]
    for folder in folders:
        folder.mkdir()
    with (
        InProcess(db, folders[0]) as leader,
        InProcess(db, folders[1]) as writer,
        InProcess(db, folders[2]) as checker,
    ):
        assert leader("init").data["created"]
        assert leader("plan", "-", "--agent", "leader", stdin=PLAN.encode()).code == 0
        runners = [
            machine.start("work", "--pool", pool, "--until-idle", "--", "sh", "-c", script)
            for machine, pool, script in ((writer, "writers", WRITER), (checker, "checkers", CHECKER))
        ]
        asked = leader("wait", "--run", "report", "--agent", "leader").error(10, "no_matching_work")
        assert asked["details"]["messages"][0]["summary"] == "Which colour?"
        finished = leader.start("wait", "--run", "report")
        until_asleep(db, 4)  # two runners, the command that asks, and the leader

        cluster.restart()

        thread = asked["details"]["thread_id"]
        assert leader("reply", "--agent", "leader", "--thread", thread, "--summary", "Blue").code == 0
        threads = finished.answer().data["threads"]
        answers = [runner.answer() for runner in runners]
    assert [(each["attempts"], each["result"]["summary"]) for each in threads] == [
        (1, "Drafted"),
        (1, "It says Blue"),
    ]
    assert [answer.data["counts"]["done"] for answer in answers] == [1, 1]
    shown = [each.stdout + each.stderr for each in answers] + [
        (folder / "brief.md").read_text() for folder in folders[1:]
    ]
    assert not any(PASSWORD in text for text in shown)


def move(source, target, folder):
    with InProcess(source, folder) as old, InProcess(target, folder) as new:
        export = old.text("export").raw
        assert new("init").data["created"]
        assert new("import", "-", stdin=export).code == 0
        assert new("doctor").code == 0
        assert new.text("export").raw.splitlines()[1:] == export.splitlines()[1:]


def test_a_live_team_moves_to_postgres_and_back(sqlite_db, postgres_db, tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes(range(256)))
    with Team(sqlite_db) as team:
        sent = team.leader.send(
            to="worker-a", summary="Été", artifact=tmp_path / "data.bin", idempotency_key="k"
        )
        thread, artifact = sent.thread.thread_id, sent.message.artifacts[0].artifact_id
        token = team.a.claim().lease.lease_token
        later = team.sent(pool="p", depends_on=thread)
        cursor = team.a.update(thread, status="blocked", summary="Which?").event_id
        team.leader.read()

    move(sqlite_db, postgres_db, tmp_path)
    with Team(postgres_db) as team:
        again = team.leader.send(
            to="worker-a", summary="Été", artifact=tmp_path / "data.bin", idempotency_key="k"
        )
        assert again.replayed
        assert team.leader.status().unread == 0
        assert team.leader.reply(thread, summary="Blue").event_id == cursor + 1
        assert team.a.wait_reply(thread, after_event=cursor).message.summary == "Blue"
        assert team.b.artifact(artifact).content == bytes(range(256))
        team.a.done(thread, lease_token=token, summary="Painted")

    move(postgres_db, back := str(tmp_path / "back.db"), tmp_path)
    with Team(back) as team:
        assert [each.summary for each in team.leader.read().messages] == ["Painted"]
        assert [each.type for each in team.nobody.watch(after_event=cursor).events] == [
            "replied",
            "done",
            "ready",
        ]
        assert team.b.claim(pool="p").thread.thread_id == later
        assert team.b.artifact(artifact).content == bytes(range(256))
        assert team.b.search("été").messages[0].thread_id == thread
