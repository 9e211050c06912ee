import os

from inbox._store.sqlite import wake
from support import sleepers, until_asleep


def test_a_write_wakes_only_those_it_concerns(tmp_path):
    concerned, other = (wake.subscribe(str(tmp_path / "db"), [topic]) for topic in ("thread:a", "thread:b"))
    wake.notify(str(tmp_path / "db"), ["thread:a", "mail:x"])
    assert [bool(each._poll.poll(0)) for each in (concerned, other)] == [True, False]
    concerned.close(), other.close()
    assert os.listdir(tmp_path / "db-wake") == []


def test_no_pipe_lies_in_git_and_each_repository_wakes_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(wake, "_SHARED", str(tmp_path))
    ours, theirs = (str(tmp_path / name / ".git/inbox/inbox.db") for name in ("ours", "theirs"))
    waiters = [wake.subscribe(db, ["thread:a"]) for db in (ours, theirs)]
    wake.notify(ours, ["thread:a"])
    assert [bool(each._poll.poll(0)) for each in waiters] == [True, False]
    assert os.listdir(tmp_path) == [f"inbox-wake-{os.getuid()}"]
    for each in waiters:
        each.close()


def test_a_waiter_polls_if_the_shared_folder_is_not_the_users_own(tmp_path, monkeypatch):
    monkeypatch.setattr(wake, "_SHARED", str(tmp_path))
    db = str(tmp_path / ".git/inbox/inbox.db")
    os.symlink(tmp_path, wake.folder_of(db))
    assert isinstance(wake.subscribe(db, ["thread:a"]), wake._Polling)


def test_a_dead_waiters_pipe_is_cleared_away(sqlite_cli):
    sqlite_cli("init")
    waiter = sqlite_cli.start("--agent", "worker-a", "read", "--wait")
    until_asleep(sqlite_cli.db)
    waiter.kill(), waiter.wait()
    assert sqlite_cli("--agent", "other", "read", "--timeout-seconds", "0.01").code == 10
    assert sleepers(sqlite_cli.db) == 0


def test_without_pipes_a_waiter_polls(sqlite_team, monkeypatch):
    monkeypatch.setattr("inbox._core.wait.SAFETY_POLL_SECONDS", 3600)
    open(sqlite_team.db + "-wake", "w").close()
    wait = sqlite_team.waiting(sqlite_team.a.claim)
    assert sqlite_team.sent() == wait.result(timeout=30).thread.thread_id


def test_every_name_for_the_file_shares_the_pipes(sqlite_cli, tmp_path):
    sqlite_cli("init")
    os.symlink(sqlite_cli.db, tmp_path / "alias.db")
    sqlite_cli.start("--db", "alias.db", "--agent", "worker-a", "read", "--wait")
    until_asleep(sqlite_cli.db)
    assert not (tmp_path / "alias.db-wake").exists()
