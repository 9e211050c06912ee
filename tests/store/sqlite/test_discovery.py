import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from inbox import Inbox, StorageError
from inbox._api.checkouts import database_folder
from inbox._git.files import head
from inbox._store.sqlite import mounts
from inbox._store.sqlite.locate import discover
from support import InProcess, git, new_repository


@pytest.fixture
def cli(tmp_path):
    with InProcess(None, tmp_path.resolve()) as cli:
        yield cli


@pytest.mark.parametrize("bare", [False, True])
def test_all_worktrees_of_a_repository_share_one_inbox(cli, bare):
    sender = new_repository(cli.folder / "main")
    repository, common = sender, sender / ".git"
    if bare:
        repository = common = cli.folder / "bare.git"
        git(cli.folder, "clone", "-q", "--bare", sender, repository)
        git(repository, "worktree", "add", "-q", sender := cli.folder / "first")
    git(repository, "worktree", "add", "-q", cli.folder / "linked")
    (deep := cli.folder / "linked" / "a" / "b").mkdir(parents=True)
    sent = cli("send", "--from", "leader", "--to", "w", "--summary", "s", cwd=sender)
    assert str(common / "inbox" / "inbox.db") in sent.warnings["created_database"]
    assert cli("fetch", "--agent", "w", cwd=deep).data["threads"] == [sent.data["thread"]]
    assert git(sender, "status", "--porcelain") == ""


def test_the_nearest_inbox_or_repository_wins_and_nothing_falls_back(cli):
    outer = cli("init").data["db"]
    assert outer == str(cli.folder / ".inbox" / "inbox.db")
    (below := cli.folder / "below").mkdir()
    assert cli("init", cwd=below).data["db"] == outer
    new_repository(below)
    assert (
        str(below / ".git" / "inbox" / "inbox.db") in cli("list", cwd=below).error(40, "not_found")["message"]
    )
    assert not (below / ".git" / "inbox").exists()


def found_in(folder):
    return Path(discover(str(folder)))


def test_an_empty_dot_git_is_passed_over_unless_it_holds_an_inbox(cli):
    team = new_repository(cli.folder / "main") / ".git" / "inbox" / "inbox.db"
    (folder := cli.folder / "main" / "app" / ".git").mkdir(parents=True)
    (file := cli.folder / "main" / "web" / ".git").parent.mkdir()
    file.touch()
    assert found_in(folder.parent) == found_in(file.parent) == team
    assert head(str(folder.parent)).branch == "main"
    cli("init", "--db", folder / "inbox" / "inbox.db")
    assert found_in(folder.parent) == folder / "inbox" / "inbox.db"


def test_a_submodule_shares_its_superprojects_inbox_unless_it_has_one(cli):
    main, library = new_repository(cli.folder / "main"), new_repository(cli.folder / "library")
    local = ("-c", "protocol.file.allow=always", "submodule", "-q")
    git(library, *local, "add", new_repository(cli.folder / "inner"), "inner")
    git(library, "commit", "-qm", "Add a submodule")
    git(main, *local, "add", library, "modules/library")
    git(main, "commit", "-qm", "Add a submodule")
    git(main, "worktree", "add", "-q", linked := cli.folder / "linked")
    for checkout in (main, linked):
        git(checkout, *local, "update", "--init", "--recursive")
    git(main, *local, "add", library, new_repository(main / "in place").name)
    inside = ["main/modules/library", "main/modules/library/inner", "linked/modules/library", "main/in place"]
    assert {found_in(cli.folder / each) for each in inside} == {main / ".git" / "inbox" / "inbox.db"}
    own = main / ".git" / "modules" / "modules" / "library" / "inbox" / "inbox.db"
    cli("init", "--db", own)
    assert found_in(main / "modules" / "library") == own


def test_a_bare_repositorys_folder_has_its_worktrees_inbox_unless_it_has_another(cli):
    git(cli.folder, "init", "-q", "--bare", bare := cli.folder / "bare.git")
    assert found_in(bare) == found_in(bare / "hooks") == bare / "inbox" / "inbox.db"
    cli("init", "--db", bare / ".inbox" / "inbox.db")
    assert found_in(bare) == bare / ".inbox" / "inbox.db"


def test_a_worktree_whose_repository_is_gone_is_an_error(cli):
    (cli.folder / ".git").write_text("gitdir: /no/such/folder\n")
    assert "git worktree repair" in cli("init").error(50, "storage_error")["hint"]


def test_the_flag_wins_over_the_variable_and_odd_paths_work(cli):
    env = {"INBOX_DB": "from env/a?b#c%41 完.db"}
    assert cli("init", env=env).data["db"] == str(cli.folder / env["INBOX_DB"])
    assert (cli.folder / env["INBOX_DB"]).exists()
    assert cli("init", "--db", "flag.db", env=env).data["db"] == str(cli.folder / "flag.db")


def test_the_library_reads_only_inbox_db(monkeypatch, sqlite_db):
    monkeypatch.setenv("INBOX_DB", sqlite_db)
    monkeypatch.setenv("INBOX_AGENT", "someone")
    with Inbox() as inbox:
        assert (inbox.init().db, inbox.agent) == (sqlite_db, None)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "9p", "fuse.sshfs"])
def test_no_inbox_is_made_on_a_network_file_system_but_one_that_is_there_opens(monkeypatch, tmp_path, kind):
    folder, table = tmp_path.resolve() / "my share", "/dev/a / ext4 rw 0 0\n"
    table += f"host:/y {folder.parent}/my nfs rw 0 0\n"
    monkeypatch.setattr(mounts, "mount_table", lambda: mounts.parse_proc_mounts(table))
    with Inbox(folder / "old.db") as inbox:
        assert inbox.init().warnings == []
    table += f"host:/x {folder.parent}/my\\040share {kind} rw 0 0\n"
    with Inbox(folder / "old.db", "leader") as inbox:
        assert [each.code for each in inbox.init().warnings] == ["network_filesystem"]
        inbox.send(to="w", summary="s")
    with Inbox(folder / "new" / "x.db", "leader") as inbox:
        for creating in (inbox.init, lambda: inbox.send(to="w", summary="s")):
            with pytest.raises(StorageError, match=kind) as refused:
                creating()
            assert all(way in refused.value.hint for way in ("INBOX_DB", "inbox serve", "postgresql://"))
    assert not (folder / "new").exists()


def subjects(db):
    with Inbox(db) as inbox:
        return sorted(each.subject for each in inbox.list().threads)


def clean(folder):
    """Git must neither show nor add anything of the inbox, before or after."""
    for _ in range(2):
        git(folder, "add", "-A")
        assert git(folder, "status", "--porcelain") == ""
        git(folder, "clean", "-qfdx")


@pytest.mark.parametrize("below", ["", "a/b"])
def test_an_inbox_from_before_git_init_outlives_git_clean(tmp_path, monkeypatch, below):
    (folder := tmp_path.resolve() / below).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(folder)
    known, own = folder / ".inbox" / "inbox.db", tmp_path / ".git" / "inbox" / "inbox.db"
    with Inbox(agent="leader") as leader:
        leader.send(to="w", summary="Before")
        git(tmp_path, "init", "-q")
        with Inbox(own, "leader") as other:
            other.send(to="w", summary="The repository's")
        clean(tmp_path)
        leader.send(to="w", summary="Still open")
    for db in (None, known):
        assert subjects(db) == ["Before", "Still open"]
        assert database_folder(str(known)) == known.parent
        with closing(sqlite3.connect(known)) as outsider:
            assert outsider.execute("SELECT COUNT(*) FROM threads").fetchone() == (2,)
        clean(tmp_path)
    assert subjects(own) == ["The repository's"]


def test_an_inbox_that_lay_in_the_open_is_sheltered_while_in_use(cli):
    """Its writes are only in the log, as after a crash."""
    with Inbox(cli.folder / "old.db", "leader") as leader:
        leader.send(to="w", summary="Before")
    (cli.folder / ".inbox").mkdir()
    (cli.folder / "old.db-lock").unlink()
    known = (cli.folder / "old.db").rename(cli.folder / ".inbox" / "inbox.db")
    with closing(sqlite3.connect(known, isolation_level=None)) as outsider:
        outsider.execute("UPDATE threads SET subject = 'Logged'")
        for running in [cli.start("send", "--from", "leader", "--to", "w", "--summary", n) for n in "12"]:
            assert running.answer().code == 0
        outsider.execute("UPDATE threads SET subject = 'Seen' WHERE subject = '2'")
        git(cli.folder, "init", "-q")
        clean(cli.folder)
    assert subjects(known) == ["1", "Logged", "Seen"]


def test_a_move_lets_nobody_start_a_second_log_and_a_backup_can_still_be_restored(tmp_path):
    (known := tmp_path / ".inbox" / "inbox.db").parent.mkdir()
    for name in ("Moved", "Restored"):
        with Inbox(tmp_path / name, "leader") as leader:
            leader.send(to="w", summary=name)
    (tmp_path / "Moved").rename(known)
    with closing(sqlite3.connect(known)) as latecomer:
        assert subjects(known) == ["Moved"]
        with pytest.raises(sqlite3.OperationalError):
            latecomer.execute("UPDATE threads SET subject = 'Astray'")
    (tmp_path / "Restored").replace(known)
    with Inbox(known, "leader") as leader:
        leader.send(to="w", summary="Since")
    assert subjects(known) == ["Restored", "Since"]


def test_an_inbox_that_is_put_in_the_links_place_is_used_and_both_are_kept(tmp_path):
    known = tmp_path / ".inbox" / "inbox.db"
    for db, subject in ((known, "First"), (tmp_path / "restored.db", "Restored")):
        with Inbox(db, "leader") as leader:
            leader.send(to="w", summary=subject)
    (tmp_path / "restored.db").replace(known)
    assert subjects(known) == ["Restored"]
    git(tmp_path, "init", "-q")
    git(tmp_path, "clean", "-qfdx")
    assert [subjects(each) for each in sorted(tmp_path.rglob("inbox.db"))] == [["Restored"], ["First"]]


def test_an_inbox_opens_where_no_link_can_be_made(tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr(os, "symlink", refuse)
    new, old = (tmp_path / name / ".inbox" / "inbox.db" for name in ("new", "old"))
    for db in (new, tmp_path / "old.db"):
        with Inbox(db, "leader") as leader:
            leader.send(to="w", summary="Kept")
    old.parent.mkdir(parents=True)
    (tmp_path / "old.db").rename(old)
    assert subjects(found_in(tmp_path / "new")) == subjects(old) == ["Kept"]
