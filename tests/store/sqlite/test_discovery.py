from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inbox import Inbox, StorageError
from inbox._git.files import head
from inbox._store.sqlite import mounts
from inbox._store.sqlite.locate import discover
from support import PATIENCE, Cli, git, new_repository


@pytest.fixture
def cli(tmp_path):
    with Cli(None, tmp_path.resolve()) as cli:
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


def test_an_inbox_from_before_git_init_outlives_git_clean_while_in_use(cli):
    old = cli("init").data["db"]
    with Inbox(old, "leader") as leader, Inbox(old, "w") as worker, ThreadPoolExecutor() as threads:
        leader.send(to="other", summary="Before")
        waiting = threads.submit(worker.claim, timeout_seconds=PATIENCE)
        git(cli.folder, "init", "-q")
        for running in [cli.start("list") for _ in range(3)]:
            assert len(running.answer().data["threads"]) == 1
        assert git(cli.folder, "status", "--porcelain") == ""
        git(cli.folder, "clean", "-qffdx")
        assert cli("init").data["db"] == str(cli.folder / ".git" / "inbox" / "inbox.db")
        cli("send", "--from", "leader", "--to", "w", "--summary", "After")
        assert waiting.result(PATIENCE).thread.subject == "After"
        git(cli.folder, "clean", "-qffdx")
        leader.send(to="other", summary="By the old path")
    assert len(cli("list").data["threads"]) == 3


def test_an_early_inbox_never_replaces_the_repositorys_own(cli):
    early = cli("init").data["db"]
    git(cli.folder, "init", "-q")
    own = cli.folder / ".git" / "inbox" / "inbox.db"
    cli("send", "--from", "leader", "--to", "w", "--summary", "s", "--db", own)
    assert cli("init").data["db"] == early
    assert len(cli("list", "--db", own).data["threads"]) == 1
